//! Runs a pipeline's steps in turn, each as an ordinary run below the pipeline's own.

use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::automation::Job;
use architect_model::limits::{RESULT_BYTES, STATE_VALUE_BYTES, check_size};
use architect_model::pipeline::{self, FinishedStep, Outputs, Pipeline, Plan, Step, StepState, StepStatus};
use architect_model::run::{Activity, Failure, FailureKind, Trigger};
use architect_store::entries::{Key, PipelineState};
use parking_lot::Mutex;
use serde_json::json;

use super::step::{Attempt, Execution, Scope, failure_of};
use crate::dispatch::Context;
use crate::invoke::{Launch, Recording};

pub async fn find_pipeline(context: &Context, name: &str) -> Result<Pipeline> {
    context.entry_or_suggest(Key::named(name), "Pipeline", |pipeline: &Pipeline| &pipeline.name).await
}

/// What outlasts a step: the pipeline's state and, for a queued run, how far it has got.
struct Progress<'a> {
    name: &'a str,
    job: &'a Job,
    plan: &'a Plan,
    queued_as: Option<&'a str>,
}

impl Context {
    pub(super) async fn run_pipeline(&self, name: &str, job: &Job, launch: &Launch) -> Result<RunOutcome> {
        let steps = find_pipeline(self, name).await?.steps;
        let (plan, finished) = match job.plan.clone().zip(launch.queued_as.as_deref()) {
            Some((plan, id)) => (plan, self.store.read().list_entries::<FinishedStep>(Some(id)).await?),
            None => {
                let PipelineState(state) = self.store.read().find_entry(Key::named(name)).await?.unwrap_or_default();
                (Plan { steps, state }, Vec::new())
            }
        };
        let (params, secrets) = (json!(job.params).to_string(), self.vault.current().await?);
        let mut recording = Recording::start(self, &job.target.run_name(), 0, launch, &params, secrets);
        if let Some(id) = &launch.queued_as
            && !self.recorder.mark_started(id).await
        {
            return Err(Error::unavailable("The run's start was not recorded."));
        }
        let pending = |(step, each): (String, &Step)| StepState {
            step,
            tool: each.tool.clone(),
            status: StepStatus::Pending,
            run_id: None,
            error: None,
        };
        let execution = Execution {
            context: recording.context.clone(),
            launch: Launch {
                parent_id: Some(recording.id().clone()),
                request: launch.request.clone(),
                caller: launch.caller.clone(),
                is_queued_step: launch.queued_as.is_some(),
                ..Launch::by(Trigger::Pipeline)
            },
            states: Mutex::new(pipeline::numbered(&plan.steps).map(pending).collect()),
        };
        let progress = Progress { name, job, plan: &plan, queued_as: launch.queued_as.as_deref() };
        let activity = || Some(Activity { steps: execution.states.lock().clone(), ..Activity::default() });
        let result = recording.report_during(execution.run(progress, finished), activity).await;
        let is_interrupted = |failure: &Failure| {
            failure.never_started() || (failure.kind == FailureKind::Cancelled && self.stopping.is_cancelled())
        };
        if let Some(failure) =
            result.as_ref().err().filter(|failure| launch.queued_as.is_some() && is_interrupted(failure))
        {
            return Err(Error::unavailable(failure));
        }
        let steps: Vec<_> = execution
            .states
            .lock()
            .iter()
            .map(|state| format!("{} {}: {}", state.step, state.tool.as_deref().unwrap_or("parallel"), state.status))
            .collect();
        Ok(recording.finish(result, vec![format!("Steps of '{name}': {}.", steps.join(", "))]).await)
    }
}

impl Execution {
    async fn run(&self, progress: Progress<'_>, finished: Vec<FinishedStep>) -> Attempt<String> {
        let scope = [
            ("input", json!(progress.job.params)),
            ("prev", json!({ "result": null })),
            ("state", json!(progress.plan.state)),
        ];
        let (mut scope, mut finished): (Scope, _) =
            (scope.into_iter().map(|(name, value)| (name.into(), value)).collect(), finished.into_iter());
        for (number, step) in (1..).zip(&progress.plan.steps) {
            let Outputs { own, named, for_state } = match finished.next() {
                Some(FinishedStep { outputs, states }) => {
                    states.into_iter().for_each(|stored| self.update(&stored.step.clone(), |state| *state = stored));
                    outputs
                }
                None => {
                    let outputs = self.run_step(step, number.to_string(), &scope).await?;
                    self.save(&progress, number, outputs).await.map_err(failure_of)?
                }
            };
            scope.extend(own.map(|output| ("prev".into(), output)).into_iter().chain(named));
            for_state.into_iter().for_each(|(key, value)| scope["state"][key] = value);
        }
        let result = scope["prev"]["result"].to_string();
        check_size("The result", result.len(), RESULT_BYTES)
            .map(|()| result)
            .map_err(|problem| Failure::new(FailureKind::ResultLimit, problem))
    }

    /// In one transaction, so that a cursor never gets ahead of the step that moved it, or behind it.
    async fn save(
        &self,
        Progress { name, job, plan, queued_as }: &Progress<'_>,
        number: usize,
        outputs: Outputs,
    ) -> Result<Outputs> {
        if queued_as.is_none() && outputs.for_state.is_empty() {
            return Ok(outputs);
        }
        let (mut queries, key) = (self.context.store.begin().await?, Key::named(name));
        if !outputs.for_state.is_empty() && queries.lock_entry::<Pipeline>(key).await?.is_some() {
            let PipelineState(mut state) = queries.find_entry(key).await?.unwrap_or_default();
            state.extend(outputs.for_state.clone());
            check_size("The pipeline's state", json!(state).to_string().len(), STATE_VALUE_BYTES)
                .map_err(Error::invalid)?;
            queries.put_entry(key, &PipelineState(state), None).await?;
        }
        let is_its =
            |state: &&StepState| state.step.split('.').next().and_then(|step| step.parse().ok()) == Some(number);
        let finished = FinishedStep { outputs, states: self.states.lock().iter().filter(is_its).cloned().collect() };
        if let Some(id) = queued_as {
            if number == 1 {
                queries.save_job(id, &Job { plan: Some(Plan::clone(plan)), ..Job::clone(job) }).await?;
            }
            queries.put_entry(Key { group: id, name: &format!("{number:05}") }, &finished, None).await?;
        }
        Ok(queries.commit().await.map(|()| finished.outputs)?)
    }
}
