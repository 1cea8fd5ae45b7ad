//! Runs a pipeline. Each step is an ordinary run below the pipeline's own.

use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, ErrorCode, Result};
use architect_model::automation::Job;
use architect_model::limits::{BATCH_INPUTS, RESULT_BYTES, STATE_VALUE_BYTES, check_size};
use architect_model::pipeline::{self, Checkpoint, OnError, Pipeline, Step, StepState, StepStatus};
use architect_model::run::{Activity, Failure, FailureKind, Trigger};
use architect_store::entries::{Key, PipelineState};
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::dispatch::Context;
use crate::invoke::{Launch, Recording, Target};

type Scope = Map<String, Value>;
type Attempt<T> = std::result::Result<T, Failure>;

/// A condition is a one-off script, so that it runs in the jail.
pub fn condition_code(condition: &str) -> String {
    format!("const ctx = params; return Boolean(({condition}\n));")
}

pub async fn find_pipeline(context: &Context, name: &str) -> Result<Pipeline> {
    context.entry_or_suggest(Key::named(name), "Pipeline", |pipeline: &Pipeline| &pipeline.name).await
}

struct Execution<'a> {
    context: Context,
    name: &'a str,
    /// How each step is launched.
    launch: Launch,
    states: Mutex<Vec<StepState>>,
}

/// What a step leaves for those after it.
#[derive(Default)]
struct Outputs {
    /// `{result}`, unless the step was skipped.
    own: Option<Value>,
    named: Scope,
    for_state: Scope,
}

impl Context {
    /// A queued run saves a checkpoint after each step, and goes on from the one in `job`.
    pub(super) async fn run_pipeline(&self, name: &str, job: &Job, launch: &Launch) -> Result<RunOutcome> {
        let steps = find_pipeline(self, name).await?.steps;
        let checkpoint = match job.checkpoint.clone() {
            Some(checkpoint) => checkpoint,
            None => {
                let PipelineState(state) = self.store.read().find_entry(Key::named(name)).await?.unwrap_or_default();
                let pending = |(step, each): (String, &Step)| StepState {
                    step,
                    tool: each.tool.clone(),
                    status: StepStatus::Pending,
                    run_id: None,
                    error: None,
                };
                let scope = [
                    ("input", job.params.clone().into()),
                    ("prev", json!({ "result": null })),
                    ("state", state.into()),
                ];
                let scope = scope.into_iter().map(|(name, value)| (name.into(), value)).collect();
                Checkpoint { states: pipeline::numbered(&steps).map(pending).collect(), steps, finished: 0, scope }
            }
        };
        let mut recording = Recording::start(
            self,
            &job.target.run_name(),
            0,
            launch,
            &json!(job.params).to_string(),
            self.vault.current().await?,
        );
        if let Some(id) = &launch.queued_as
            && !self.recorder.mark_started(id).await
        {
            return Err(Error::unavailable("The run's start was not recorded."));
        }
        let execution = Execution {
            context: recording.context.clone(),
            name,
            launch: Launch {
                parent_id: Some(recording.id().clone()),
                request: launch.request.clone(),
                caller: launch.caller.clone(),
                is_queued_step: launch.queued_as.is_some(),
                ..Launch::by(Trigger::Pipeline)
            },
            states: Mutex::new(checkpoint.states.clone()),
        };
        let activity = || Some(Activity { steps: execution.states.lock().clone(), ..Activity::default() });
        let result = recording
            .report_during(execution.run(checkpoint, launch.queued_as.as_deref().zip(Some(job))), activity)
            .await;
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

fn refused(problem: impl ToString) -> Failure {
    Failure::new(FailureKind::Refused, problem.to_string())
}

/// What is only unavailable has not run, so a queued pipeline goes back in the queue.
fn failure_of(error: Error) -> Failure {
    Failure::new(
        if error.code == ErrorCode::Unavailable { FailureKind::NoRunner } else { FailureKind::Refused },
        error.message,
    )
}

fn lookup<'a>(scope: &'a Scope, extra: &'a Scope) -> impl Fn(&str, &[&str]) -> Option<Value> + 'a {
    |root, path| pipeline::follow(extra.get(root).or(scope.get(root))?, path)
}

impl Execution<'_> {
    async fn run(&self, mut checkpoint: Checkpoint, queued: Option<(&str, &Job)>) -> Attempt<String> {
        while let Some(step) = checkpoint.steps.get(checkpoint.finished) {
            let Outputs { own, named, for_state } =
                self.run_step(step, (checkpoint.finished + 1).to_string(), &checkpoint.scope).await?;
            checkpoint.finished += 1;
            checkpoint.scope.extend(own.map(|output| ("prev".into(), output)).into_iter().chain(named));
            for_state.iter().for_each(|(key, value)| checkpoint.scope["state"][key] = value.clone());
            if queued.is_some() || !for_state.is_empty() {
                checkpoint.states = self.states.lock().clone();
                self.save(&checkpoint, for_state, queued).await.map_err(failure_of)?;
            }
        }
        let result = checkpoint.scope["prev"]["result"].to_string();
        check_size("The result", result.len(), RESULT_BYTES)
            .map(|()| result)
            .map_err(|problem| Failure::new(FailureKind::ResultLimit, problem))
    }

    /// In one transaction, so that a cursor never gets ahead of the step that moved it, or behind it.
    async fn save(&self, checkpoint: &Checkpoint, for_state: Scope, queued: Option<(&str, &Job)>) -> Result<()> {
        let (mut queries, key) = (self.context.store.begin().await?, Key::named(self.name));
        if !for_state.is_empty() && queries.lock_entry::<Pipeline>(key).await?.is_some() {
            let PipelineState(mut state) = queries.find_entry(key).await?.unwrap_or_default();
            state.extend(for_state);
            check_size("The pipeline's state", json!(state).to_string().len(), STATE_VALUE_BYTES)
                .map_err(Error::invalid)?;
            queries.put_entry(key, &PipelineState(state), None).await?;
        }
        if let Some((id, job)) = queued {
            queries.save_job(id, &Job { checkpoint: Some(checkpoint.clone()), ..job.clone() }).await?;
        }
        Ok(queries.commit().await?)
    }

    fn update(&self, number: &str, change: impl FnOnce(&mut StepState)) {
        self.states.lock().iter_mut().find(|state| state.step == number).map(change);
    }

    fn run_step<'s>(&'s self, step: &'s Step, number: String, scope: &'s Scope) -> BoxFuture<'s, Attempt<Outputs>> {
        Box::pin(async move {
            self.update(&number, |state| state.status = StepStatus::Running);
            let mut outputs = Outputs::default();
            let (status, output) = match self.evaluate(step, &number, scope, &mut outputs).await {
                Ok(None) => (StepStatus::Skipped, Ok(None)),
                Ok(Some(result)) => {
                    outputs.for_state.extend(step.save_to_state.clone().map(|key| (key, result.clone())));
                    (StepStatus::Succeeded, Ok(Some(json!({ "result": result }))))
                }
                Err(failure) => {
                    self.update(&number, |state| state.error = Some(failure.message.clone()));
                    let goes_on = step.on_error == Some(OnError::Continue)
                        && failure.kind != FailureKind::Cancelled
                        && !failure.never_started();
                    (
                        StepStatus::Failed,
                        if goes_on {
                            Ok(Some(json!({ "result": null, "error": failure.message })))
                        } else {
                            Err(failure)
                        },
                    )
                }
            };
            let is_ours = |state: &&mut StepState| {
                state.step == number
                    || (state.status == StepStatus::Pending && state.step.starts_with(&format!("{number}.")))
            };
            self.states
                .lock()
                .iter_mut()
                .filter(is_ours)
                .for_each(|state| state.status = if state.step == number { status } else { StepStatus::Skipped });
            outputs.own = output.map_err(|failure| match &step.tool {
                Some(tool) => {
                    Failure { message: format!("Step {number} ({tool}) failed: {}", failure.message), ..failure }
                }
                None => failure,
            })?;
            outputs.named.extend(step.output_as.clone().zip(outputs.own.clone()));
            Ok(outputs)
        })
    }

    /// The step's result, or `None` if its condition is false. What its branches name goes into `outputs`.
    async fn evaluate(
        &self,
        step: &Step,
        number: &str,
        scope: &Scope,
        outputs: &mut Outputs,
    ) -> Attempt<Option<Value>> {
        if let Some(condition) = &step.condition {
            let script = self.context.script(condition_code(condition), None).await.map_err(failure_of)?;
            let verdict =
                self.context.invoke(Target::Condition(script), scope.clone().into(), self.launch.clone()).await;
            let failed =
                |failure: Failure| Failure::new(failure.kind, format!("Its condition failed: {}", failure.message));
            if verdict.map_err(failure_of)?.outcome.into_value().map_err(failed)? != true {
                return Ok(None);
            }
        }
        let Some(tool) = &step.tool else {
            let branches = join_all(
                (1..)
                    .zip(&step.parallel)
                    .map(|(branch, step)| self.run_step(step, format!("{number}.{branch}"), scope)),
            )
            .await;
            let mut results = Vec::new();
            for Outputs { own, named, for_state } in branches.into_iter().collect::<Attempt<Vec<_>>>()? {
                results.push(own.map(|mut output| output["result"].take()).unwrap_or_default());
                outputs.named.extend(named);
                outputs.for_state.extend(for_state);
            }
            return Ok(Some(results.into()));
        };
        let Some(list) = &step.for_each else {
            return self.call(tool, step, number, scope, Scope::new()).await.map(Some);
        };
        let items = match pipeline::resolve(list, &lookup(scope, &Scope::new())) {
            Some(Value::Array(items)) if items.len() <= BATCH_INPUTS => items,
            _ => {
                return Err(refused(format!(
                    "forEach needs a list of at most {BATCH_INPUTS} items, which {} is not.",
                    architect_model::shorten(&list.to_string(), 80)
                )));
            }
        };
        // After a failure no further item starts, and those that have started are seen through.
        let has_failed = &std::sync::atomic::AtomicBool::new(false);
        let for_item = |index: usize, item: Value| async move {
            use std::sync::atomic::Ordering::Relaxed;
            if has_failed.load(Relaxed) {
                return Ok(Value::Null);
            }
            let called = self
                .call(
                    tool,
                    step,
                    number,
                    scope,
                    Scope::from_iter([("item".into(), item), ("index".into(), index.into())]),
                )
                .await;
            called
                .inspect_err(|_| has_failed.store(true, Relaxed))
                .map_err(|failure| Failure { message: format!("Item {index}: {}", failure.message), ..failure })
        };
        crate::actions::map_concurrently(items, step.concurrency, for_item)
            .await
            .into_iter()
            .collect::<Attempt<Value>>()
            .map(Some)
    }

    async fn call(&self, tool: &str, step: &Step, number: &str, scope: &Scope, in_loop: Scope) -> Attempt<Value> {
        let params =
            step.params.as_ref().map_or(Some(json!({})), |params| pipeline::resolve(params, &lookup(scope, &in_loop)));
        let params =
            params.filter(Value::is_object).ok_or_else(|| refused("Its params do not come out as an object."))?;
        for attempt in 1.. {
            if self.context.cancelled.is_cancelled() {
                return Err(Failure::new(FailureKind::Cancelled, "The run was cancelled."));
            }
            let outcome = self
                .context
                .invoke(Target::Named(tool), params.clone(), self.launch.clone())
                .await
                .map_err(failure_of)?
                .outcome;
            self.update(number, |state| state.run_id = Some(outcome.run_id.clone()));
            let result = outcome.into_value();
            match result.as_ref().err().zip(step.retry).and_then(|(failure, retry)| retry.pause_after(attempt, failure))
            {
                Some(pause) => self.context.cancelled.run_until_cancelled(tokio::time::sleep(pause)).await,
                None => return result,
            };
        }
        unreachable!("the attempts are limited")
    }
}
