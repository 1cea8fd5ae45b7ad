//! Starting, repeating and cancelling runs.

use architect_api::actions::Done;
use architect_api::actions::composition::ExecutePipeline;
use architect_api::actions::runs::*;
use architect_api::sandbox::Cancel;
use architect_api::{Error, Result};
use architect_model::automation::{Job, Runnable};
use architect_model::limits::{PARAMS_BYTES, check_size};
use architect_model::run::{BATCH_START, BROWSER_START, PIPELINE_START, Trigger};
use architect_store::Revision;
use serde_json::json;

use crate::dispatch::Context;
use crate::invoke::{Launch, Target};

pub async fn run_tool(context: Context, RunTool { name, params, background }: RunTool) -> Result<RunOutcome> {
    if !background {
        return Ok(context.invoke(Target::Named(&name), params.into(), Launch::default()).await?.outcome);
    }
    context.runnable_version(&name).await?;
    check_size("The params", json!(params).to_string().len(), PARAMS_BYTES).map_err(Error::invalid)?;
    context.enqueue(Job::new(Runnable::Tool(name), params, context.actor.clone(), Trigger::Background, None)).await
}

pub async fn execute_code(
    context: Context,
    ExecuteCode { code, params, timeout_ms }: ExecuteCode,
) -> Result<RunOutcome> {
    let script = context.script(code, timeout_ms).await?;
    Ok(context.invoke(Target::Script(script), params.into(), Launch::default()).await?.outcome)
}

pub async fn repeat_run(context: Context, RepeatRun { id }: RepeatRun) -> Result<RunOutcome> {
    let record = context.find_run(&id).await?;
    if record.code.iter().chain([&record.params]).any(|text| text.contains("[REDACTED:")) {
        return Err(Error::invalid(
            "That run's params held a secret, which was not recorded. Run the tool with them yourself.",
        ));
    }
    if record.summary.tool_name.starts_with(BROWSER_START) {
        return Err(Error::invalid(
            "A browser's action belongs to its caller's session, so it is not repeated from here.",
        ));
    }
    if record.summary.tool_name.starts_with(BATCH_START) {
        return Err(Error::invalid("A batch is not repeated whole. Repeat one of its runs, or call batch_execute."));
    }
    let params = serde_json::from_str(&record.params)
        .map_err(|_| Error::conflict("That run's params were not recorded, since it has not ended."))?;
    match record.code {
        Some(code) => execute_code(context, ExecuteCode { code, params, timeout_ms: None }).await,
        None => match record.summary.tool_name.strip_prefix(PIPELINE_START) {
            Some(name) => {
                super::pipelines::execute_pipeline(
                    context,
                    ExecutePipeline { name: name.into(), input: params, background: false },
                )
                .await
            }
            None => run_tool(context, RunTool { name: record.summary.tool_name, params, background: false }).await,
        },
    }
}

pub async fn cancel_run(context: Context, CancelRun { id }: CancelRun) -> Result<Done> {
    let run = context.find_run(&id).await?.summary;
    let mut change = context.begin().await?;
    if change.cancel_queued(Some(&run.id), None).await? == 0 && !change.request_cancel(&run.id).await? {
        return Err(Error::conflict("That run has ended already."));
    }
    change.advance(Revision::Runs).await?;
    change.commit_as("run_cancelled", Some(&run.tool_name), json!({ "run_id": run.id })).await?;
    // The row reaches its gateway in any case. These are quicker.
    if !context.live_runs.cancel(&run.id) {
        context.bus.publish(None, &Cancel { run_id: run.id }).await;
    }
    Ok(Done::new("The run is being cancelled."))
}
