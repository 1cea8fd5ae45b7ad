//! Runs one step of a pipeline: its condition, and then its branches, its loop or its one call.

use architect_api::{Error, ErrorCode};
use architect_model::limits::BATCH_INPUTS;
use architect_model::pipeline::{self, OnError, Outputs, Step, StepState, StepStatus};
use architect_model::run::{Failure, FailureKind};
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::concurrency::map_concurrently;
use crate::dispatch::Context;
use crate::invoke::{Launch, Target};

pub type Scope = Map<String, Value>;
pub type Attempt<T> = Result<T, Failure>;

/// A condition is a one-off script, so that it runs in the jail.
pub fn condition_code(condition: &str) -> String {
    format!("const ctx = params; return Boolean(({condition}\n));")
}

/// One run of a pipeline.
pub struct Execution {
    pub context: Context,
    /// How each step is launched.
    pub launch: Launch,
    pub states: Mutex<Vec<StepState>>,
}

fn refused(problem: impl ToString) -> Failure {
    Failure::new(FailureKind::Refused, problem.to_string())
}

/// What is only unavailable has not run, so a queued pipeline goes back in the queue.
pub fn failure_of(error: Error) -> Failure {
    Failure::new(
        if error.code == ErrorCode::Unavailable { FailureKind::NoRunner } else { FailureKind::Refused },
        error.message,
    )
}

fn lookup<'a>(scope: &'a Scope, extra: &'a Scope) -> impl Fn(&str, &[&str]) -> Option<Value> + 'a {
    |root, path| pipeline::follow(extra.get(root).or(scope.get(root))?, path)
}

impl Execution {
    pub fn update(&self, number: &str, change: impl FnOnce(&mut StepState)) {
        self.states.lock().iter_mut().find(|state| state.step == number).map(change);
    }

    pub fn run_step<'s>(&'s self, step: &'s Step, number: String, scope: &'s Scope) -> BoxFuture<'s, Attempt<Outputs>> {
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
                results.push(own.map_or_default(|mut output| output["result"].take()));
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
        map_concurrently(items, step.concurrency, for_item).await.into_iter().collect::<Attempt<Value>>().map(Some)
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
