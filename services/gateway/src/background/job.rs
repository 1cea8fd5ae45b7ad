//! Carries out one job, whether it was queued or a sender is waiting for it.

use std::sync::Arc;

use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, ErrorCode, Result};
use architect_model::automation::{Continuous, Job, Runnable};
use architect_model::run::{Failure, FailureKind, RunStatus, Trigger};
use architect_model::time::Timestamp;
use architect_store::entries::Key;
use serde_json::json;

use crate::dispatch::Context;
use crate::invoke::{Launch, Recording, Target};

impl Context {
    /// An error means that the job is still to be done. A refusal is an outcome, since nobody else would see it.
    pub async fn perform_job(&self, job: &Job, queued_as: Option<&str>) -> Result<RunOutcome> {
        let launch = Launch {
            queued_as: queued_as.map(Into::into),
            source: job.source.clone(),
            caller: Some(job.caller().into()),
            due_at: job.due_at,
            request: job.request.clone().map(Arc::new),
            ..Launch::by(job.trigger)
        };
        let performed = match &job.target {
            Runnable::Tool(name) => {
                self.invoke(Target::Named(name), job.params.clone().into(), launch.clone()).await.map(|ran| ran.outcome)
            }
            Runnable::Pipeline(name) => self.run_pipeline(name, job, &launch).await,
        };
        let outcome = match performed {
            Ok(outcome) => outcome,
            Err(error @ Error { code: ErrorCode::Unavailable, .. }) => return Err(error),
            Err(refusal) => {
                let recording = Recording::start(
                    self,
                    &job.target.run_name(),
                    0,
                    &launch,
                    &json!(job.params).to_string(),
                    self.vault.latest().await,
                );
                recording.finish(Err(Failure::new(FailureKind::Refused, refusal.message)), Vec::new()).await
            }
        };
        if let (Trigger::Continuous, Runnable::Pipeline(name)) = (job.trigger, &job.target)
            && let Err(error) = self.plan_next_round(name, outcome.status).await
        {
            tracing::warn!("The pipeline '{name}' will go on at its usual pace. {error}");
        }
        Ok(outcome)
    }

    async fn plan_next_round(&self, name: &str, status: RunStatus) -> architect_store::Result<()> {
        let mut queries = self.store.begin().await?;
        let Some(mut continuous) = queries.lock_entry::<Continuous>(Key::named(name)).await? else { return Ok(()) };
        continuous.failures = if status == RunStatus::Succeeded { 0 } else { continuous.failures.saturating_add(1) };
        queries.put_entry(Key::named(name), &continuous, None).await?;
        queries.set_due::<Continuous>(name, Some(Timestamp::now().plus(continuous.pause()))).await?;
        queries.commit().await
    }
}
