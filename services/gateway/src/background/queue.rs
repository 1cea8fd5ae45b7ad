//! Puts runs in the queue, claims them, and takes over those of a gateway that has vanished.

use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::actions::runs::RunOutcome;
use architect_api::background::JobsQueued;
use architect_api::sandbox::CheckRunner;
use architect_api::{Error, ErrorCode, Result};
use architect_bus::trace;
use architect_model::automation::{Job, Runnable};
use architect_model::limits::QUEUED_RUNS;
use architect_model::run::RunStatus;
use architect_model::time::Timestamp;
use tokio::sync::{Notify, Semaphore};
use tracing::Instrument;

use crate::Gateway;
use crate::dispatch::Context;

const RUNS_AT_ONCE: usize = 256;
/// No other gateway can take a claimed run, so few are claimed before they can start.
const STARTING_AT_ONCE: usize = 32;
/// A run that takes longer than this is waiting for something, and no longer holds the next ones back.
const STARTING_FOR: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(500);
const RUNNER_PATIENCE: Duration = Duration::from_secs(5);
/// A pipeline that brings its gateway down must not do so for ever.
const MAX_PIPELINE_INTERRUPTIONS: u32 = 10;

impl Context {
    /// The run is a row before this returns.
    pub async fn enqueue(&self, job: Job) -> Result<RunOutcome> {
        if self.store.read().is_queue_full_for(&job).await? {
            let message =
                format!("You have {QUEUED_RUNS} runs in the queue, which is the limit. Try again in a minute.");
            return Err(Error::new(ErrorCode::TooMany, message));
        }
        let mut queries = self.store.begin().await?;
        let run_id = queries.enqueue(&Job { traceparent: trace::current(), ..job }).await?;
        queries.advance(architect_store::Revision::Runs).await?;
        queries.commit().await?;
        self.bus.publish(None, &JobsQueued).await;
        Ok(RunOutcome::unfinished(run_id, RunStatus::Queued))
    }
}

/// Claims queued runs until the gateway stops.
pub async fn work(gateway: Arc<Gateway>, wake: Arc<Notify>) {
    let (places, starts) = (Arc::new(Semaphore::new(RUNS_AT_ONCE)), Arc::new(Semaphore::new(STARTING_AT_ONCE)));
    let mut runner_seen_at = None;
    while !gateway.stopping.is_cancelled() {
        let room = places.available_permits().min(starts.available_permits());
        let jobs = if room >= STARTING_AT_ONCE / 2 {
            gateway.claim_jobs(room as u32, &mut runner_seen_at).await
        } else {
            Ok(Vec::new())
        };
        for (id, job) in jobs.inspect_err(|error| tracing::debug!("{error}")).unwrap_or_default() {
            let (place, start) = (places.clone().try_acquire_owned(), starts.clone().try_acquire_owned());
            let (gateway, wake) = (gateway.clone(), wake.clone());
            gateway.work.clone().spawn(async move {
                let mut performing = std::pin::pin!(gateway.perform_queued(&id, job));
                let has_ended = tokio::time::timeout(STARTING_FOR, &mut performing).await.is_ok();
                drop(start);
                if !has_ended {
                    wake.notify_one();
                    performing.await;
                }
                drop(place);
                wake.notify_one();
            });
        }
        gateway.stopping.run_until_cancelled(tokio::time::timeout(TICK, wake.notified())).await;
    }
}

impl Gateway {
    /// Runs stay queued while there is no runner, so that they outlive this gateway.
    async fn claim_jobs(
        &self,
        most: u32,
        runner_seen_at: &mut Option<Instant>,
    ) -> architect_store::Result<Vec<(String, architect_store::Result<Job>)>> {
        if !self.store.read().has_queued_runs().await? {
            return Ok(Vec::new());
        }
        if runner_seen_at.is_none_or(|seen_at| seen_at.elapsed() > TICK) {
            if self.bus.request(None, &CheckRunner, RUNNER_PATIENCE).await.is_err() {
                return Ok(Vec::new());
            }
            *runner_seen_at = Some(Instant::now());
        }
        let mut queries = self.store.begin().await?;
        let jobs = queries.claim_jobs(most, &self.replica).await?;
        queries.commit().await.map(|()| jobs)
    }

    /// Whatever goes wrong here leaves the run marked as going, and the next sweep for abandoned runs deals with it.
    async fn perform_queued(self: &Arc<Self>, id: &str, job: architect_store::Result<Job>) {
        let performed = async {
            let job = job?;
            let (context, span) =
                (self.context(job.actor.clone()), trace::span("queued run", job.traceparent.as_deref()));
            let Err(error) = context.perform_job(&job, Some(id)).instrument(span).await else { return Ok(()) };
            tracing::debug!("Run {id} goes back in the queue. {error}");
            self.stopping.run_until_cancelled(tokio::time::sleep(TICK)).await;
            self.recorder.drain().await;
            let mut queries = self.store.begin().await?;
            queries.release(id, &self.replica).await?;
            queries.commit().await
        };
        if let Err(error) = performed.await {
            tracing::warn!("Run {id}: {error}");
        }
    }

    /// Queues again the started runs whose gateway vanished and that may be repeated. The others' outcome stays unknown.
    pub(crate) async fn resume_abandoned(&self, silent_since: Timestamp) -> Result<()> {
        for (id, job) in self.store.read().list_abandoned_jobs(silent_since).await? {
            let Ok(job) = job else { continue };
            let tries = match &job.target {
                Runnable::Pipeline(_) => MAX_PIPELINE_INTERRUPTIONS,
                Runnable::Tool(name) => {
                    let retry = self.library.find(name).await?.and_then(|entry| entry.live()?.behaviour().retry);
                    retry.map_or(1, |retry| retry.max_attempts)
                }
            };
            let (job, mut queries) = (Job { interruptions: job.interruptions + 1, ..job }, self.store.begin().await?);
            if job.interruptions < tries && queries.requeue(&id, silent_since).await? {
                queries.save_job(&id, &job).await?;
                queries.commit().await?;
            }
        }
        Ok(())
    }
}
