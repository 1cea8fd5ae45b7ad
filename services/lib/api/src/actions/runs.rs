//! Running tools, and looking at their runs.

use architect_model::pipeline::StepState;
use architect_model::run::{BrokeredRequest, Failure, RunStatus, RunSummary, Trigger};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Done, JsonObject};

actions! {
    /// Run an active tool, whether or not your client lists it.
    run_tool in Run for Agent: RunTool {
        name: String,
        #[serde(default)]
        params: JsonObject,
        /// Queue it, and return its run_id at once
        #[serde(default)]
        background: bool,
    } -> RunOutcome;

    /// Run JavaScript once. It has no capabilities, but may callTool any active tool.
    execute_code in Run for Agent: ExecuteCode {
        code: String,
        #[serde(default)]
        params: JsonObject,
        /// Default 10000
        timeout_ms: Option<u64>,
    } -> RunOutcome;

    /// List runs, newest first.
    list_runs in Run for Viewer: ListRuns {
        tool_name: Option<String>,
        status: Option<RunStatus>,
        trigger: Option<Trigger>,
        /// The id of a schedule or webhook
        source: Option<String>,
        /// Only runs older than the one with this id
        before: Option<String>,
        /// Default 20
        limit: Option<u32>,
    } -> RunList;

    /// Show a run, or page through a part of it that was cut.
    get_run in Run for Viewer: GetRun {
        id: String,
        /// Return a page of this part as text. Default, with offset: result
        part: Option<RunPart>,
        offset: Option<usize>,
        /// The most to return of each part. The default suits a model
        max_bytes: Option<usize>,
    } -> RunDetail;

    /// Stop a run that is queued or going, and the calls below it.
    cancel_run in Run for Agent: CancelRun {
        id: String,
    } -> Done;

    /// Run a recorded run's tool or script again, with the same params.
    repeat_run in None for Agent: RepeatRun {
        id: String,
    } -> RunOutcome;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunPart {
    Result,
    Logs,
    Params,
}

outputs! {
    /// Once it has ended, it has a result or a failure.
    RunOutcome {
        run_id: String,
        status: RunStatus,
        #[schemars(with = "Option<Value>")]
        result: Option<Box<RawValue>>,
        failure: Option<Failure>,
        logs: Vec<String>,
        duration_ms: f64,
        /// What else the caller should know, such as that a newer version awaits approval.
        notes: Vec<String>,
    }

    RunList {
        runs: Vec<RunSummary>,
    }

    /// With `part` or `offset`, it has only `page` beside the summary.
    RunDetail {
        #[serde(flatten)]
        summary: RunSummary,
        page: Option<Page>,
        params: Option<Value>,
        result: Option<Value>,
        failure: Option<Failure>,
        logs: Option<Vec<String>>,
        requests: Option<Vec<BrokeredRequest>>,
        /// The runs that its `callTool`s started, oldest first.
        calls: Option<Vec<RunSummary>>,
        /// Of a pipeline.
        steps: Option<Vec<StepState>>,
        /// Of a one-off script.
        code: Option<String>,
        /// The parts that are only a preview here.
        cut: Option<Vec<RunPart>>,
    }

    /// Pages joined in order give the whole part: JSON text, or lines for the logs.
    Page {
        text: String,
        total_bytes: usize,
        next_offset: Option<usize>,
    }
}

impl RunOutcome {
    pub fn unfinished(run_id: String, status: RunStatus) -> Self {
        let notes = vec![format!("For its outcome: get_run {{\"id\":\"{run_id}\"}}")];
        Self { run_id, status, result: None, failure: None, logs: Vec::new(), duration_ms: 0.0, notes }
    }

    pub fn into_value(self) -> Result<Value, Failure> {
        let value = || self.result.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default();
        self.failure.map_or_else(|| Ok(value()), Err)
    }
}
