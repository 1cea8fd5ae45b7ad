//! A run while it is going: sent to a runner, watched, and cancelled if need be.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use architect_api::browser::EndSessions;
use architect_api::sandbox::{Cancel, HEARTBEAT, Run, RunFailure, RunReply};
use architect_bus::Error as BusError;
use architect_model::run::{Activity, FailureKind, Trigger};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, watch};

use tokio_util::sync::CancellationToken;

use super::rights::{Admitted, Tree};
use super::{Launch, Recording};
use crate::dispatch::Context;
use crate::tools::Tool;

/// A runner that has been silent for this many heartbeats has gone.
const MISSED_HEARTBEATS: u32 = 5;
/// Beyond its own timeout, for waiting its turn on a runner that is alive.
const QUEUE_PATIENCE: Duration = Duration::from_secs(120);
/// Between tries, when no runner can take the run. Nothing has run yet, so trying again is safe.
const PAUSES_MS: [u64; 8] = [0, 5, 20, 75, 200, 700, 1000, 1000];
/// After this many, a caller is told at once. Waiting here would only move the runners' queue.
const BUSY_ANSWERS: usize = 3;

pub struct LiveRun {
    pub id: String,
    pub tool: Arc<Tool>,
    pub is_script: bool,
    pub tree: Arc<Tree>,
    pub chain: Vec<String>,
    pub pinned_by: Option<Arc<Tool>>,
    /// Its cancellation fires when the run ends, and so ends the runs below it.
    pub context: Context,
    /// Every run may always have one callee going, so a tree at its limit still moves.
    pub own_branch: Semaphore,
    /// The newest activity that the runner has sent. Each heartbeat counts as a change.
    pub news: watch::Sender<Activity>,
    pub caller: String,
    pub uses_browser: AtomicBool,
    is_queued: bool,
    /// For a run that asks: true once it has been let start, and false once it never will be.
    may_start: OnceLock<bool>,
}

impl LiveRun {
    pub(super) async fn end_browser_sessions(&self) {
        if self.uses_browser.load(Ordering::Relaxed) {
            self.context.bus.publish(None, &EndSessions { owner: self.id.clone() }).await;
        }
    }

    pub(super) async fn allow_start(&self) -> bool {
        (!self.is_queued || self.context.recorder.mark_started(&self.id).await) && self.may_start.set(true).is_ok()
    }
}

#[derive(Default)]
pub struct LiveRuns {
    on_runners: Mutex<HashMap<String, Arc<LiveRun>>>,
    /// Pipelines, batches and runs between two tries are here too.
    cancellable: Mutex<HashMap<String, CancellationToken>>,
}

impl LiveRuns {
    pub fn get(&self, id: &str) -> Option<Arc<LiveRun>> {
        self.on_runners.lock().get(id).cloned()
    }

    pub(super) fn remember(&self, id: &str, cancelled: CancellationToken) {
        self.cancellable.lock().insert(id.into(), cancelled);
    }

    pub(super) fn forget(&self, id: &str) {
        self.cancellable.lock().remove(id);
    }

    pub fn is_empty(&self) -> bool {
        self.cancellable.lock().is_empty()
    }

    pub fn cancel(&self, id: &str) -> bool {
        self.cancellable.lock().get(id).inspect(|cancelled| cancelled.cancel()).is_some()
    }

    /// Waits a moment for them to end.
    pub async fn cancel_all(&self) {
        for _ in 0..100 {
            if self.cancellable.lock().values().inspect(|cancelled| cancelled.cancel()).count() == 0 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

type Finished = (Result<Box<RawValue>, RunFailure>, Option<Activity>);

/// Keeps the record up to date, and writes it while a slow run is going.
pub(super) async fn run_on_a_runner(
    run: &Run,
    admitted: &Admitted<'_>,
    launch: &Launch,
    recording: &mut Recording,
) -> Result<Box<RawValue>, RunFailure> {
    let context = recording.context.clone();
    let cancelled = context.cancelled.child_token();
    let _end_callees = cancelled.clone().drop_guard();
    let (news, mut heard) = watch::channel(Activity::default());
    let live = Arc::new(LiveRun {
        id: run.id.clone(),
        tool: admitted.tool.clone(),
        is_script: admitted.trigger == Trigger::Script,
        tree: admitted.tree.clone(),
        chain: admitted.chain.clone(),
        pinned_by: admitted.pinned_by.clone(),
        context: Context { cancelled: cancelled.clone(), ..context.clone() },
        own_branch: Semaphore::new(1),
        news,
        caller: run.caller.clone(),
        uses_browser: AtomicBool::new(false),
        is_queued: launch.queued_as.is_some(),
        may_start: OnceLock::new(),
    });
    context.live_runs.on_runners.lock().insert(run.id.clone(), live.clone());

    let cancel = async || context.bus.publish(None, &Cancel { run_id: run.id.clone() }).await;
    let sending = context.send_to_runner(run, launch.parents_runner.as_deref());
    let (mut finished, mut cancel_sent) = (std::pin::pin!(sending), false);
    let (result, activity) = loop {
        tokio::select! {
            biased;
            finished = &mut finished => break finished,
            () = cancelled.cancelled(), if !cancel_sent => {
                cancel().await;
                cancel_sent = true;
            }
            Ok(()) = heard.changed() => {
                let activity = heard.borrow_and_update().clone();
                recording.set_activity(activity);
                recording.report().await;
                // A cancellation can overtake the run that it is for.
                cancel_sent = false;
            }
            () = tokio::time::sleep(HEARTBEAT * MISSED_HEARTBEATS) => {
                cancel().await;
                break (Err(outcome_unknown("its runner stopped answering")), None);
            }
        }
    };
    context.live_runs.on_runners.lock().remove(&run.id);
    cancelled.cancel();
    live.end_browser_sessions().await;
    if let Some(activity) = activity {
        recording.set_activity(activity);
    }
    result.map_err(|failure| {
        let is_cut_off = failure.kind == FailureKind::OutcomeUnknown
            || (failure.kind == FailureKind::Cancelled && context.stopping.is_cancelled());
        match run.asks_to_start.then(|| *live.may_start.get_or_init(|| false)) {
            Some(false) if is_cut_off => {
                RunFailure::new(FailureKind::NoRunner, "Its runner went before the tool started.")
            }
            _ => failure,
        }
    })
}

impl Context {
    async fn send_to_runner(&self, run: &Run, parents_runner: Option<&str>) -> Finished {
        let not_run = |kind, message: &str| (Err(RunFailure::new(kind, message)), None);
        let (patience, mut runner, mut busy_answers) =
            (Duration::from_millis(run.timeout_ms) + QUEUE_PATIENCE, None, 0);
        for pause_ms in PAUSES_MS {
            if pause_ms > 0 {
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            }
            if self.cancelled.is_cancelled() {
                return not_run(FailureKind::Cancelled, "The run was cancelled.");
            }
            match self.bus.request(runner, run, patience).await {
                Ok(RunReply::Finished { result, activity }) => return (result, Some(activity)),
                Ok(RunReply::Busy) => busy_answers += 1,
                Err(BusError::NoResponder(_)) => runner = parents_runner.filter(|_| runner.is_none()),
                Err(error @ BusError::TooLarge(_)) => {
                    return not_run(FailureKind::Unavailable, &format!("The tool did not run: {error}."));
                }
                Err(error) => return (Err(outcome_unknown(&error.to_string())), None),
            }
            if busy_answers == BUSY_ANSWERS {
                return not_run(FailureKind::Busy, super::BUSY);
            }
        }
        if !self.bus.is_connected() {
            return not_run(
                FailureKind::NoRunner,
                "NATS cannot be reached, so the tool did not run. Try again shortly.",
            );
        }
        not_run(
            FailureKind::NoRunner,
            "No sandbox runner is connected, so the tool did not run. Start one: architect serve sandbox-runner",
        )
    }
}

fn outcome_unknown(why: &str) -> RunFailure {
    RunFailure::new(
        FailureKind::OutcomeUnknown,
        format!("Outcome unknown: {why}. The tool may have had its effects, so it was not run again."),
    )
}
