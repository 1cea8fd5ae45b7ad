//! A run of a tool and its record. A tool that throws is an outcome, not an error of the server.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pipeline::StepState;
use crate::time::Timestamp;
use crate::word_enum;

/// These start the `tool_name` of runs that are no tool's. No tool's name has a colon.
pub const BATCH_START: &str = "batch:";
pub const BROWSER_START: &str = "browser:";
pub const PIPELINE_START: &str = "pipeline:";

word_enum! {
    /// What started a run.
    Trigger {
        Call = "call",
        Test = "test",
        CallTool = "call_tool",
        Script = "script",
        Background = "background",
        Alias = "alias",
        Batch = "batch",
        Pipeline = "pipeline",
        Schedule = "schedule",
        Webhook = "webhook",
        Continuous = "continuous",
    }
}

word_enum! {
    RunStatus {
        Queued = "queued",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Skipped = "skipped",
        Unknown = "outcome_unknown",
    }
}

word_enum! {
    FailureKind {
        Thrown = "thrown",
        InvalidParams = "invalid_params",
        InvalidResult = "invalid_result",
        RateLimit = "rate_limit",
        Timeout = "timeout",
        MemoryLimit = "memory_limit",
        ResultLimit = "result_limit",
        Crashed = "crashed",
        Cancelled = "cancelled",
        Unavailable = "unavailable",
        NoRunner = "no_runner",
        Busy = "busy",
        Refused = "refused",
        OutcomeUnknown = "outcome_unknown",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// A place in the code as its author wrote it. Both numbers start at 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub source_line: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), location: None }
    }

    /// No runner took the run, so none of its code ran.
    pub fn never_started(&self) -> bool {
        matches!(self.kind, FailureKind::NoRunner | FailureKind::Busy)
    }

    pub fn status(&self) -> RunStatus {
        match self.kind {
            FailureKind::Cancelled => RunStatus::Cancelled,
            FailureKind::OutcomeUnknown => RunStatus::Unknown,
            _ => RunStatus::Failed,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "at line {}, column {}: {}", self.line, self.column, self.source_line)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.location.as_ref().map_or(Ok(()), |location| write!(formatter, "\n  {location}"))
    }
}

word_enum! {
    Verdict {
        Allowed = "allowed",
        Refused = "refused",
        Mocked = "mocked",
        Unmocked = "unmocked",
    }
}

/// One thing that a run asked the broker to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokeredRequest {
    /// The kind of capability: net, fs, and so on.
    pub kind: String,
    pub target: String,
    pub verdict: Verdict,
}

/// What a run has said and asked for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub logs: Vec<String>,
    pub requests: Vec<BrokeredRequest>,
    /// Of a pipeline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepState>,
}

/// A run without its bulky parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    /// Ids sort by the time at which they were made.
    pub id: String,
    pub tool_name: String,
    pub version: u32,
    pub trigger: Trigger,
    pub actor: String,
    /// The batch, the pipeline or the run whose `callTool` started this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// The id of its schedule or webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The time for which a schedule started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    pub status: RunStatus,
    pub started_at: Timestamp,
    pub duration_ms: f64,
    /// The start of the result, or of the failure's message.
    pub preview: String,
}

/// Everything here has passed the redactor.
#[derive(Debug, Clone)]
pub struct RunRecord {
    pub summary: RunSummary,
    /// JSON text.
    pub params: String,
    /// JSON text.
    pub result: Option<String>,
    pub failure: Option<Failure>,
    pub activity: Activity,
    /// The code of a one-off script, which is stored nowhere else.
    pub code: Option<String>,
    /// Set if its tool has a cache. It is counted, not stored.
    pub cache_hit: Option<bool>,
}

impl RunRecord {
    pub fn new(summary: RunSummary, params: String) -> Self {
        Self {
            summary,
            params,
            result: None,
            failure: None,
            activity: Activity::default(),
            code: None,
            cache_hit: None,
        }
    }
}

pub fn new_run_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
