//! Saving pipelines, and starting them once or continuously. `background` runs their steps.

use architect_api::actions::Done;
use architect_api::actions::composition::*;
use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::automation::{Continuous, Job, Runnable};
use architect_model::limits::{PARAMS_BYTES, check_size};
use architect_model::name::check_label;
use architect_model::pipeline::{self, Pipeline};
use architect_model::run::Trigger;
use architect_model::time::Timestamp;
use architect_store::entries::{Key, PipelineState};
use architect_store::runs::RunFilter;
use serde_json::json;

use crate::background::{condition_code, find_pipeline};
use crate::dispatch::Context;

/// A schedule runs a pipeline as its own creator, so a caller could reach past its persona by editing one.
async fn check_within_persona(context: &Context, pipeline: &Pipeline) -> Result<()> {
    let tools: Vec<_> = pipeline::numbered(&pipeline.steps).filter_map(|(_, step)| step.tool.as_ref()).collect();
    for tool in tools {
        context.check_persona(tool).await?;
    }
    Ok(())
}

pub async fn create_pipeline(
    context: Context,
    CreatePipeline { name, description, steps }: CreatePipeline,
) -> Result<Done> {
    check_label("pipeline", &name).map_err(Error::invalid)?;
    pipeline::check(&steps).map_err(Error::invalid)?;
    let numbered: Vec<_> = pipeline::numbered(&steps).collect();
    for (number, step) in numbered {
        let in_step = |error: Error| Error::invalid(format!("Step {number}: {error}"));
        if let Some(tool) = &step.tool {
            context.library.get(tool).await.map_err(in_step)?;
        }
        if let Some(condition) = &step.condition {
            context.script(condition_code(condition), None).await.map_err(|error| {
                in_step(Error::invalid(format!("its condition is not a JavaScript expression. {error}")))
            })?;
        }
    }
    let pipeline = Pipeline { name, description, steps };
    check_within_persona(&context, &pipeline).await?;
    if let Some(old) = context.store.read().find_entry(Key::named(&pipeline.name)).await? {
        check_within_persona(&context, &old).await?;
    }
    context.save_entry(&pipeline.name, &pipeline).await
}

pub async fn execute_pipeline(
    context: Context,
    ExecutePipeline { name, input, background }: ExecutePipeline,
) -> Result<RunOutcome> {
    check_within_persona(&context, &find_pipeline(&context, &name).await?).await?;
    check_size("The input", json!(input).to_string().len(), PARAMS_BYTES).map_err(Error::invalid)?;
    let job = Job::new(
        Runnable::Pipeline(name),
        input,
        context.actor.clone(),
        if background { Trigger::Background } else { Trigger::Call },
        None,
    );
    if background { context.enqueue(job).await } else { context.perform_job(&job, None).await }
}

pub async fn delete_pipeline(context: Context, DeletePipeline { name }: DeletePipeline) -> Result<Done> {
    let mut change = context.begin().await?;
    change.lock_entry::<Pipeline>(Key::named(&name)).await?;
    change.delete_entry::<PipelineState>(Key::named(&name)).await?;
    change.delete_entry::<Continuous>(Key::named(&name)).await?;
    change.remove::<Pipeline>(&name).await
}

pub async fn list_pipelines(context: Context, _: ListPipelines) -> Result<PipelineList> {
    context.recorder.flush().await;
    let (mut queries, mut pipelines) = (context.store.read(), Vec::new());
    let continuous = queries.list_timed::<Continuous>(None).await?;
    for pipeline in queries.list_entries::<Pipeline>(None).await? {
        let run_name = Runnable::Pipeline(pipeline.name.clone()).run_name();
        let last_run =
            queries.list_runs(&RunFilter { tool_name: Some(&run_name), ..RunFilter::default() }, 1).await?.pop();
        let PipelineState(state) = queries.find_entry(Key::named(&pipeline.name)).await?.unwrap_or_default();
        let (continuous, next_run) = continuous
            .iter()
            .find(|each| each.value.pipeline == pipeline.name)
            .map(|each| (each.value.clone(), each.due_at))
            .unzip();
        pipelines.push(PipelineInfo { pipeline, run_name, state, continuous, next_run: next_run.flatten(), last_run });
    }
    Ok(PipelineList { pipelines })
}

pub async fn start_pipeline(
    context: Context,
    StartPipeline { name, input, pause_seconds }: StartPipeline,
) -> Result<Done> {
    check_within_persona(&context, &find_pipeline(&context, &name).await?).await?;
    let owner = context.actor.clone().at_most_agent();
    let mut change = context.begin().await?;
    change
        .put(
            Key::named(&name),
            &Continuous {
                pipeline: name.clone(),
                input,
                pause_seconds: pause_seconds.unwrap_or(5),
                failures: 0,
                owner,
            },
        )
        .await?;
    change.set_due::<Continuous>(&name, Some(Timestamp::now())).await?;
    change.commit_as("pipeline_started", None, json!({ "name": name })).await?;
    Ok(Done::new(format!("'{name}' now runs again whenever it ends, until stop_pipeline.")))
}

pub async fn stop_pipeline(context: Context, StopPipeline { name }: StopPipeline) -> Result<Done> {
    let mut change = context.begin().await?;
    if !change.delete_entry::<Continuous>(Key::named(&name)).await? {
        return Err(Error::not_found("No pipeline of that name is running continuously. See list_pipelines."));
    }
    change.commit_as("pipeline_stopped", None, json!({ "name": name })).await?;
    Ok(Done::new(format!("'{name}' will not start again. A run that is going can be stopped with cancel_run.")))
}
