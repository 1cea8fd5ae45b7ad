//! Runs tools in jails, and brokers all that they ask of the outside world.
//!
//! It must never reach Architect's database or keys: a run's message holds all that it may know.

mod activity;
mod broker;
mod bundles;
mod doctor;
mod drive;
mod jail;
mod turns;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use architect_api::sandbox::{
    Cancel, CheckRunner, HEARTBEAT, McpServerChanged, Progress, Run, RunFailure, RunReply, RunnerHealth, Starting,
};
use architect_bus::{Bus, Delivery, Subscription};
use architect_model::limits::has_room;
use architect_model::run::FailureKind;
use architect_wire::Kind;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::value::RawValue;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use doctor::{Finding, examine};
pub use jail::JailHealth;

use crate::activity::ActivityLog;
use crate::broker::Broker;
use crate::drive::Job;
use crate::turns::{Lane, Turns};

const START_PATIENCE: Duration = Duration::from_secs(30);
/// How often new log lines go to the gateway.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct Options {
    /// `None` if it was not found, which is reported when a run needs it.
    pub nsjail: Option<PathBuf>,
    pub worker: PathBuf,
    /// Runs computing at once.
    pub pool: usize,
    /// Runs before a jail is replaced.
    pub runs_per_jail: usize,
    pub memory_mb: usize,
    /// This process's own files and folders, beside those that each gateway names.
    pub own_paths: Vec<PathBuf>,
    /// This process's own services, likewise.
    pub own_services: Vec<(String, u16)>,
}

/// Answers on the bus until it is dropped.
pub struct Service {
    runner: Arc<Runner>,
    new_work: [Subscription; 2],
    nested_runs: Subscription,
    _events: [Subscription; 2],
}

struct Runner {
    options: Options,
    bus: Bus,
    /// This process's name on the bus.
    replica: String,
    processes: jail::Supply,
    turns: Turns,
    runs: Mutex<HashMap<String, CancellationToken>>,
    stopped: CancellationToken,
    bundles: bundles::Cache,
    shared: broker::Shared,
}

impl Service {
    pub async fn start(options: Options, bus: Bus) -> Result<Self, architect_bus::Error> {
        // Each run takes two descriptors, and the usual soft limit is 1,024.
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();

        let runner = Arc::new(Runner {
            processes: jail::Supply::start(options.clone()),
            turns: Turns::new(options.pool),
            replica: uuid::Uuid::new_v4().simple().to_string(),
            runs: Mutex::default(),
            stopped: CancellationToken::new(),
            bundles: bundles::Cache::new(),
            shared: broker::Shared::new(),
            bus: bus.clone(),
            options,
        });
        let [for_runs, for_nested, for_checks, for_servers, for_cancels] = std::array::from_fn(|_| runner.clone());
        let forget_server = move |McpServerChanged { name }| {
            for_servers.shared.mcp_clients.forget(&name);
            async {}
        };
        let cancel = move |Cancel { run_id }| {
            for_cancels.runs.lock().get(&run_id).inspect(|token| token.cancel());
            async {}
        };
        Ok(Self {
            _events: [
                bus.serve(None, Delivery::Everyone, cancel).await?,
                bus.serve(None, Delivery::Everyone, forget_server).await?,
            ],
            nested_runs: bus
                .serve(Some(&runner.replica), Delivery::Everyone, move |run| for_nested.clone().answer(run))
                .await?,
            new_work: [
                bus.serve(None, Delivery::OneOf, move |run| for_runs.clone().answer(run)).await?,
                bus.serve(None, Delivery::OneOf, move |CheckRunner| for_checks.clone().health()).await?,
            ],
            runner,
        })
    }

    pub fn jail_health(&self) -> JailHealth {
        self.runner.processes.watch_health()
    }

    /// Takes no new runs, and gives those that it has `grace` to end. It still takes the calls that they make.
    pub async fn finish(self, grace: Duration) {
        let mut draining = std::pin::pin!(async {
            futures_util::future::join_all(self.new_work.map(Subscription::drain)).await;
            self.nested_runs.drain().await;
        });
        if tokio::time::timeout(grace, &mut draining).await.is_err() {
            self.runner.stopped.cancel();
            tokio::time::timeout(HEARTBEAT, draining).await.ok();
        }
    }
}

impl Runner {
    async fn health(self: Arc<Self>) -> RunnerHealth {
        let jail = self.processes.health().await;
        RunnerHealth { jail, runs: self.runs.lock().len(), pool: self.options.pool, memory_mb: self.options.memory_mb }
    }

    async fn answer(self: Arc<Self>, run: Run) -> RunReply {
        let (cancelled, lane) = (CancellationToken::new(), self.turns.lane(&run.caller));
        {
            let mut runs = self.runs.lock();
            if !has_room(lane.other_runs(), runs.len()) && !run.nested {
                metrics::counter!("architect_runner_refusals_total").increment(1);
                return RunReply::Busy;
            }
            runs.insert(run.id.clone(), cancelled.clone());
        }
        metrics::gauge!("architect_runner_runs").increment(1);
        let activity = ActivityLog::default();
        let result = tokio::select! {
            biased;
            result = self.execute(&run, &lane, &activity) => result,
            () = cancelled.cancelled() => Err(RunFailure::new(FailureKind::Cancelled, "The run was cancelled.")),
            () = self.stopped.cancelled() => Err(RunFailure::new(FailureKind::OutcomeUnknown, "Outcome unknown: its runner was stopped before it ended.")),
            never = self.report_progress(&run, &activity) => never,
        };
        self.runs.lock().remove(&run.id);
        metrics::gauge!("architect_runner_runs").decrement(1);
        RunReply::Finished { result, activity: activity.into_inner() }
    }

    async fn execute(&self, run: &Run, lane: &Lane<'_>, activity: &ActivityLog) -> Result<Box<RawValue>, RunFailure> {
        let mut job = Job::new(Duration::from_millis(run.timeout_ms));
        if let Some(sha256) = &run.bundle {
            let bundle = self.bundles.get(self, &run.gateway, sha256).await?;
            job.add(Kind::Bundle, 0, bundle.source.as_bytes(), &bundle.compiled);
        }
        job.add(Kind::Script, 0, run.script.as_bytes(), &[]);
        job.add(Kind::Start, 0, run.params.get().as_bytes(), &[]);
        let (turn, process) = (lane.take_turn().await, self.take_process().await?);
        if run.asks_to_start {
            let starting = Starting { run_id: run.id.clone() };
            if !self.bus.request(Some(&run.gateway), &starting, START_PATIENCE).await.unwrap_or(false) {
                return Err(RunFailure::new(
                    FailureKind::NoRunner,
                    "The run's start was not recorded, so it did not run.",
                ));
            }
        }
        activity.note_start();
        let broker = Broker::new(self, run, activity);
        let done = drive::drive(process, job, (lane, turn), Some(&broker), self.options.memory_mb).await?;
        let result = String::from_utf8(done.text.into()).ok().and_then(|json| RawValue::from_string(json).ok());
        result.ok_or_else(|| drive::broke_protocol("its result is not JSON"))
    }

    async fn take_process(&self) -> Result<jail::Process, RunFailure> {
        self.processes.take().await.map_err(|cause| RunFailure::new(FailureKind::Unavailable, cause))
    }

    /// For the runner's own work, which may ask for nothing.
    async fn compute(&self, job: Job) -> Result<drive::Frame, RunFailure> {
        let lane = self.turns.lane("");
        let (turn, process) = (lane.take_turn().await, self.take_process().await?);
        drive::drive(process, job, (&lane, turn), None, self.options.memory_mb).await
    }

    async fn report_progress<Never>(&self, run: &Run, activity: &ActivityLog) -> Never {
        let mut last_report = Instant::now();
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let activity = activity.snapshot_if_changed();
            if activity.is_some() || last_report.elapsed() >= HEARTBEAT {
                self.bus.publish(Some(&run.gateway), &Progress { run_id: run.id.clone(), activity }).await;
                last_report = Instant::now();
            }
        }
    }
}
