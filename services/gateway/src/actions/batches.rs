//! Runs one tool for each of many inputs.

use architect_api::actions::JsonObject;
use architect_api::actions::composition::BatchExecute;
use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::limits::{BATCH_INPUTS, PARAMS_BYTES, RESULT_BYTES, check_size};
use architect_model::run::{BATCH_START, Failure, FailureKind, Trigger};
use serde_json::{Value, json};

use crate::concurrency::map_concurrently;
use crate::dispatch::Context;
use crate::invoke::{Launch, Recording, Target};

pub async fn batch_execute(
    context: Context,
    BatchExecute { tool_name, inputs, concurrency }: BatchExecute,
) -> Result<RunOutcome> {
    if inputs.len() > BATCH_INPUTS {
        return Err(Error::invalid(format!(
            "A batch has at most {BATCH_INPUTS} inputs; this one has {}.",
            inputs.len()
        )));
    }
    context.runnable_version(&tool_name).await?;
    let params = json!({ "inputs": inputs }).to_string();
    check_size("The inputs", params.len(), PARAMS_BYTES).map_err(Error::invalid)?;
    let mut recording = Recording::start(
        &context,
        &format!("{BATCH_START}{tool_name}"),
        0,
        &Launch::by(Trigger::Batch),
        &params,
        context.vault.current().await?,
    );
    let (context, launch) =
        (&recording.context.clone(), &Launch { parent_id: Some(recording.id().clone()), ..Launch::by(Trigger::Batch) });
    let tool_name = &tool_name;
    let run_one = |_, input: JsonObject| async move {
        if context.cancelled.is_cancelled() {
            return Value::Null;
        }
        match context.invoke(Target::Named(tool_name), input.into(), launch.clone()).await.map(|ran| ran.outcome) {
            Ok(RunOutcome { failure: None, result, .. }) => json!({ "result": result }),
            Ok(RunOutcome { failure, run_id, .. }) => {
                json!({ "error": failure.map(|failure| failure.to_string()), "run_id": run_id })
            }
            Err(refusal) => json!({ "error": refusal.message }),
        }
    };
    let results = recording.report_during(map_concurrently(inputs, concurrency, run_one), || None).await;
    let failed = results.iter().filter(|each| each.get("result").is_none()).count();
    let report =
        json!({ "total": results.len(), "succeeded": results.len() - failed, "failed": failed, "results": results })
            .to_string();
    let result = match check_size("The batch's result", report.len(), RESULT_BYTES) {
        _ if context.cancelled.is_cancelled() => {
            Err(Failure::new(FailureKind::Cancelled, "The batch was cancelled. get_run lists the runs that it made."))
        }
        Err(problem) => Err(Failure::new(FailureKind::ResultLimit, problem + " get_run lists the runs that it made.")),
        Ok(()) => Ok(report),
    };
    Ok(recording.finish(result, Vec::new()).await)
}
