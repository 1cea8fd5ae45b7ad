//! Runs tools in jails, and brokers all that they ask of the outside world.
//!
//! It must never reach Architect's database or keys: a run's message holds all that it may know.

mod activity;
mod broker;
mod bundles;
mod doctor;
mod drive;
mod jail;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use architect_api::sandbox::{
    Cancel, CheckRunner, HEARTBEAT, McpServerChanged, Progress, Run, RunFailure, RunReply, RunnerHealth,
};
use architect_bus::{Bus, Delivery, Subscription};
use architect_model::run::FailureKind;
use architect_wire::Kind;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use doctor::{Finding, examine};

use crate::activity::ActivityLog;
use crate::broker::Broker;
use crate::drive::Job;

/// Runs that one runner holds at once, computing or waiting, before it answers "busy".
const MAX_RUNS: usize = 512;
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
    _subscriptions: [Subscription; 4],
}

struct Runner {
    options: Options,
    bus: Bus,
    processes: jail::Supply,
    /// A run holds one of these while it computes, and none while it waits.
    turns: Semaphore,
    runs: Mutex<HashMap<String, CancellationToken>>,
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
            turns: Semaphore::new(options.pool),
            runs: Mutex::default(),
            bundles: bundles::Cache::new(),
            shared: broker::Shared::new(),
            bus: bus.clone(),
            options,
        });
        let (for_runs, for_checks, for_servers) = (runner.clone(), runner.clone(), runner.clone());
        let forget_server = move |McpServerChanged { name }| {
            for_servers.shared.mcp_clients.forget(&name);
            async {}
        };
        let cancel = move |Cancel { run_id }| {
            runner.runs.lock().get(&run_id).inspect(|token| token.cancel());
            async {}
        };
        Ok(Self {
            _subscriptions: [
                bus.serve(None, Delivery::Everyone, cancel).await?,
                bus.serve(None, Delivery::Everyone, forget_server).await?,
                bus.serve(None, Delivery::OneOf, move |run| for_runs.clone().answer(run)).await?,
                bus.serve(None, Delivery::OneOf, move |CheckRunner| for_checks.clone().health()).await?,
            ],
        })
    }
}

impl Runner {
    async fn health(self: Arc<Self>) -> RunnerHealth {
        let jail = self.processes.health().await;
        RunnerHealth { jail, runs: self.runs.lock().len(), pool: self.options.pool, memory_mb: self.options.memory_mb }
    }

    async fn answer(self: Arc<Self>, run: Run) -> RunReply {
        let cancelled = CancellationToken::new();
        {
            let mut runs = self.runs.lock();
            if runs.len() >= MAX_RUNS && !run.nested {
                return RunReply::Busy;
            }
            runs.insert(run.id.clone(), cancelled.clone());
        }
        let activity = ActivityLog::default();
        let result = tokio::select! {
            biased;
            result = self.execute(&run, &activity) => result,
            () = cancelled.cancelled() => Err(RunFailure::new(FailureKind::Cancelled, "The run was cancelled.")),
            never = self.report_progress(&run, &activity) => never,
        };
        self.runs.lock().remove(&run.id);
        RunReply::Finished { result, activity: activity.into_inner() }
    }

    async fn execute(&self, run: &Run, activity: &ActivityLog) -> Result<Box<RawValue>, RunFailure> {
        let mut job = Job::new(Duration::from_millis(run.timeout_ms));
        if let Some(sha256) = &run.bundle {
            let bundle = self.bundles.get(self, &run.gateway, sha256).await?;
            job.add(Kind::Bundle, 0, bundle.source.as_bytes(), &bundle.compiled);
        }
        job.add(Kind::Script, 0, run.script.as_bytes(), &[]);
        job.add(Kind::Start, 0, run.params.get().as_bytes(), &[]);
        let done = self.drive(job, Some(&Broker::new(self, run, activity))).await?;
        let result = String::from_utf8(done.text.into()).ok().and_then(|json| RawValue::from_string(json).ok());
        result.ok_or_else(|| drive::broke_protocol("its result is not JSON"))
    }

    async fn drive(&self, job: Job, broker: Option<&Broker<'_>>) -> Result<drive::Frame, RunFailure> {
        let turn = self.turns.acquire().await.expect("the semaphore is never closed");
        let process = self.processes.take().await.map_err(|cause| RunFailure::new(FailureKind::Unavailable, cause))?;
        drive::drive(process, job, (&self.turns, turn), broker, self.options.memory_mb).await
    }

    async fn report_progress<Never>(&self, run: &Run, activity: &ActivityLog) -> Never {
        let mut last_report = None::<Instant>;
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let activity = activity.snapshot_if_changed();
            if activity.is_some() || last_report.is_none_or(|at| at.elapsed() >= HEARTBEAT) {
                self.bus.publish(Some(&run.gateway), &Progress { run_id: run.id.clone(), activity }).await;
                last_report = Some(Instant::now());
            }
        }
    }
}
