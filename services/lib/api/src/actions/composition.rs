//! Ways to combine tools: aliases, batches and pipelines.

use architect_model::automation::Continuous;
use architect_model::pipeline::{Pipeline, Step};
use architect_model::run::RunSummary;
use architect_model::saved::Alias;
use architect_model::time::Timestamp;

use super::runs::RunOutcome;
use super::{Done, JsonObject};

actions! {
    /// Run a tool for each of many inputs. A failure does not stop the rest.
    /// The result is {total, succeeded, failed, results}, in the order of the inputs.
    batch_execute in Run for Agent: BatchExecute {
        tool_name: String,
        inputs: Vec<JsonObject>,
        /// 1 to 20. Default 5
        concurrency: Option<usize>,
    } -> RunOutcome;

    /// Save a tool with preset params under a name, or replace one.
    create_alias in Run for Agent: CreateAlias {
        alias: String,
        target_tool: String,
        #[serde(default)]
        preset_params: JsonObject,
        description: Option<String>,
    } -> Done;

    /// Run an alias. Params given here win over its presets.
    execute_alias in Run for Agent: ExecuteAlias {
        alias: String,
        #[serde(default)]
        params: JsonObject,
    } -> RunOutcome;

    /// Delete an alias.
    delete_alias in Run for Agent: DeleteAlias {
        alias: String,
    } -> Done;

    /// List aliases.
    list_aliases in Run for Viewer: ListAliases {} -> AliasList;

    /// Save steps that call tools in turn, or replace a pipeline.
    create_pipeline in Run for Agent: CreatePipeline {
        name: String,
        description: String,
        /// Each is {tool, params, outputAs?, condition?, forEach?, concurrency?, retry?: {maxAttempts}, onError?: "continue", saveToState?}
        /// or {parallel: [steps]}. In params, at any depth, "$input.x", "$prev.result.0", "$NAME.result", "$state.KEY",
        /// "$item" and "$index" are references; "$$" starts plain text. A condition is JavaScript: ctx.prev.result.n > 10
        steps: Vec<Step>,
    } -> Done;

    /// Run a pipeline. Its result is that of its last step.
    execute_pipeline in Run for Agent: ExecutePipeline {
        name: String,
        #[serde(default)]
        input: JsonObject,
        /// Queue it and return a run id. After a crash it then goes on from its last finished step
        #[serde(default)]
        background: bool,
    } -> RunOutcome;

    /// Delete a pipeline, with its state.
    delete_pipeline in Run for Agent: DeletePipeline {
        name: String,
    } -> Done;

    /// List pipelines, with their steps and last runs.
    list_pipelines in Run for Viewer: ListPipelines {} -> PipelineList;

    /// Run a pipeline again whenever it ends, waiting longer after each failure.
    /// Keep a cursor with saveToState and "$state.KEY".
    start_pipeline in Automate for Agent: StartPipeline {
        name: String,
        #[serde(default)]
        input: JsonObject,
        /// Between runs. Default 5
        pause_seconds: Option<u32>,
    } -> Done;

    /// Stop a continuous pipeline after its current run.
    stop_pipeline in Automate for Agent: StopPipeline {
        name: String,
    } -> Done;
}

outputs! {
    AliasList {
        aliases: Vec<Alias>,
    }

    PipelineInfo {
        #[serde(flatten)]
        pipeline: Pipeline,
        /// Its runs have this as their `tool_name`.
        run_name: String,
        state: JsonObject,
        continuous: Option<Continuous>,
        next_run: Option<Timestamp>,
        last_run: Option<RunSummary>,
    }

    PipelineList {
        pipelines: Vec<PipelineInfo>,
    }
}
