//! A run while it is going: sent to a runner, watched, and cancelled if need be.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::sandbox::{Cancel, HEARTBEAT, Run, RunFailure, RunReply};
use architect_bus::Error as BusError;
use architect_model::run::{Activity, FailureKind, RunRecord, Trigger};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, watch};

use super::rights::{Admitted, Tree};
use super::{milliseconds, redacted};
use crate::dispatch::Context;
use crate::tools::Tool;

/// A runner that has been silent for this many heartbeats has gone.
const MISSED_HEARTBEATS: u32 = 5;
/// Beyond its own timeout, for waiting its turn on a runner that is alive.
const QUEUE_PATIENCE: Duration = Duration::from_secs(120);
/// Between tries, when no runner can take the run. Nothing has run yet, so trying again is safe.
const PAUSES_MS: [u64; 7] = [0, 5, 20, 75, 200, 700, 2000];

/// Larger params are recorded only at the end, not again with each new log line.
const LARGE_PARAMS_BYTES: usize = 32 * 1024;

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
}

#[derive(Default)]
pub struct LiveRuns(Mutex<HashMap<String, Arc<LiveRun>>>);

impl LiveRuns {
    pub fn get(&self, id: &str) -> Option<Arc<LiveRun>> {
        self.0.lock().get(id).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn cancel(&self, id: &str) -> bool {
        self.get(id).inspect(|run| run.context.cancelled.cancel()).is_some()
    }

    /// Waits a moment for them to end.
    pub async fn cancel_all(&self) {
        for _ in 0..100 {
            if self.0.lock().values().inspect(|run| run.context.cancelled.cancel()).count() == 0 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

type Finished = (Result<Box<RawValue>, RunFailure>, Option<Activity>);

impl Context {
    /// Keeps `record` up to date, and writes it while a slow run is going.
    pub(super) async fn run_on_a_runner(
        &self,
        run: Run,
        admitted: &Admitted<'_>,
        record: &mut RunRecord,
        clock: Instant,
    ) -> Result<Box<RawValue>, RunFailure> {
        let cancelled = self.cancelled.child_token();
        let _end_callees = cancelled.clone().drop_guard();
        let (news, mut heard) = watch::channel(Activity::default());
        let live = LiveRun {
            id: run.id.clone(),
            tool: admitted.tool.clone(),
            is_script: admitted.trigger == Trigger::Script,
            tree: admitted.tree.clone(),
            chain: admitted.chain.clone(),
            pinned_by: admitted.pinned_by.clone(),
            context: Context { cancelled: cancelled.clone(), ..self.clone() },
            own_branch: Semaphore::new(1),
            news,
        };
        self.live_runs.0.lock().insert(run.id.clone(), Arc::new(live));

        let cancel = async || self.bus.publish(None, &Cancel { run_id: run.id.clone() }).await;
        let (mut finished, mut cancel_sent) = (std::pin::pin!(self.send_to_runner(&run)), false);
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
                    record.activity = redacted(activity, &admitted.secrets.redactor);
                    record.summary.duration_ms = milliseconds(clock.elapsed());
                    let params = if record.params.len() > LARGE_PARAMS_BYTES { "null".into() } else { record.params.clone() };
                    let RunRecord { summary, activity, code, .. } = &*record;
                    self.recorder.record(RunRecord { summary: summary.clone(), params, result: None, failure: None, activity: activity.clone(), code: code.clone() }).await;
                    // A cancellation can overtake the run that it is for.
                    cancel_sent = false;
                }
                () = tokio::time::sleep(HEARTBEAT * MISSED_HEARTBEATS) => {
                    cancel().await;
                    break (Err(outcome_unknown("its runner stopped answering")), None);
                }
            }
        };
        self.live_runs.0.lock().remove(&run.id);
        if let Some(activity) = activity {
            record.activity = redacted(activity, &admitted.secrets.redactor);
        }
        result
    }

    async fn send_to_runner(&self, run: &Run) -> Finished {
        let unavailable = |message: &str| (Err(RunFailure::new(FailureKind::Unavailable, message)), None);
        let mut obstacle = "";
        for pause_ms in PAUSES_MS {
            if pause_ms > 0 {
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            }
            if self.cancelled.is_cancelled() {
                return (Err(RunFailure::new(FailureKind::Cancelled, "The run was cancelled.")), None);
            }
            obstacle = match self.bus.request(None, run, Duration::from_millis(run.timeout_ms) + QUEUE_PATIENCE).await {
                Ok(RunReply::Finished { result, activity }) => return (result, Some(activity)),
                Ok(RunReply::Busy) => {
                    "Every sandbox runner is busy, so the tool did not run. Try again in a few seconds."
                }
                Err(BusError::NoResponder(_)) => {
                    "No sandbox runner is connected, so the tool did not run. Start one: architect serve sandbox-runner"
                }
                Err(error @ BusError::TooLarge(_)) => return unavailable(&format!("The tool did not run: {error}.")),
                Err(error) => return (Err(outcome_unknown(&error.to_string())), None),
            };
        }
        unavailable(obstacle)
    }
}

fn outcome_unknown(why: &str) -> RunFailure {
    RunFailure::new(
        FailureKind::OutcomeUnknown,
        format!("Outcome unknown: {why}. The tool may have had its effects, so it was not run again."),
    )
}
