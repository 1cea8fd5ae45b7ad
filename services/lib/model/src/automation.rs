//! Work that goes on when no agent is there: schedules, webhooks, and the queued runs that they make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::actor::Actor;
use crate::pipeline::Plan;
use crate::run::{PIPELINE_START, RunStatus, RunSummary, Trigger};
use crate::time::Timestamp;
use crate::word_enum;

/// What to run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Runnable {
    #[serde(rename = "tool_name")]
    Tool(String),
    #[serde(rename = "pipeline")]
    Pipeline(String),
}

impl Runnable {
    /// What its runs are recorded as.
    pub fn run_name(&self) -> String {
        match self {
            Self::Tool(name) => name.clone(),
            Self::Pipeline(name) => format!("{PIPELINE_START}{name}"),
        }
    }
}

/// All that a gateway needs in order to start a run for someone else.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub target: Runnable,
    pub params: Map<String, Value>,
    pub actor: Actor,
    pub trigger: Trigger,
    /// The schedule, webhook or continuous pipeline that it came from.
    pub source: Option<String>,
    pub due_at: Option<Timestamp>,
    pub request: Option<WebRequest>,
    /// Of a pipeline that has finished a step.
    pub plan: Option<Plan>,
    /// How often its gateway has vanished under it.
    pub interruptions: u32,
    /// The trace that its run goes on with.
    pub traceparent: Option<String>,
}

impl Job {
    /// Nobody watches such a run, so it has at most an agent's rights, whoever set it up.
    pub fn new(
        target: Runnable,
        params: Map<String, Value>,
        actor: Actor,
        trigger: Trigger,
        source: Option<String>,
    ) -> Self {
        Self {
            target,
            params,
            actor: actor.at_most_agent(),
            trigger,
            source,
            due_at: None,
            request: None,
            plan: None,
            interruptions: 0,
            traceparent: None,
        }
    }

    /// Who takes turns with others in the queue, and has a limit in it.
    pub fn caller(&self) -> &str {
        self.source.as_deref().unwrap_or(&self.actor.name)
    }

    /// The record of this job before it has run.
    pub fn summary(&self, id: String, status: RunStatus, preview: &str) -> RunSummary {
        RunSummary {
            id,
            tool_name: self.target.run_name(),
            version: 0,
            trigger: self.trigger,
            actor: self.actor.name.clone(),
            parent_id: None,
            source: self.source.clone(),
            due_at: self.due_at,
            status,
            started_at: Timestamp::now(),
            duration_ms: 0.0,
            preview: preview.into(),
        }
    }
}

/// A webhook's delivery, as its tool can see it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WebRequest {
    pub method: String,
    pub path: String,
    pub headers: Map<String, Value>,
    pub query: Map<String, Value>,
    pub body_base64: String,
    /// The params came from a form or a query, where numbers and flags are text too.
    pub has_text_params: bool,
}

word_enum! {
    /// What a schedule does about the times at which nothing was up to run it.
    Missed {
        CatchUp = "catch_up",
        Skip = "skip",
    }
}

word_enum! {
    /// What a schedule does when its last run has not ended.
    Overlap {
        Skip = "skip",
        Allow = "allow",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    pub id: String,
    #[serde(flatten)]
    pub target: Runnable,
    pub cron: String,
    pub timezone: String,
    pub params: Map<String, Value>,
    pub missed: Missed,
    pub overlap: Overlap,
    pub enabled: bool,
    /// It runs as this caller, and is paused when that token is revoked.
    pub owner: Actor,
    pub created_at: Timestamp,
}

word_enum! {
    WebhookMethod {
        Get = "GET",
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

word_enum! {
    /// When a webhook answers: with the run's result, or with 202 once the run is queued.
    Respond {
        Result = "result",
        Queued = "queued",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Webhook {
    pub id: String,
    #[serde(flatten)]
    pub target: Runnable,
    /// Below `/webhook`, with a leading slash.
    pub path: String,
    pub method: WebhookMethod,
    pub respond: Respond,
    pub rate_limit_per_minute: u32,
    /// The stored secret that deliveries are checked against, unless it has one of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    pub enabled: bool,
    /// It runs as this caller, and is switched off when that token is revoked.
    pub owner: Actor,
    pub created_at: Timestamp,
}

/// A pipeline that runs again whenever it ends.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Continuous {
    pub pipeline: String,
    pub input: Map<String, Value>,
    pub pause_seconds: u32,
    /// Failures in a row. Each doubles the pause.
    pub failures: u32,
    pub owner: Actor,
}

impl Continuous {
    const LONGEST_BACK_OFF_SECONDS: u64 = 900;

    pub fn source(&self) -> String {
        format!("continuous_{}", self.pipeline)
    }

    pub fn pause(&self) -> std::time::Duration {
        let usual = u64::from(self.pause_seconds);
        let backed_off = (usual.max(1) << self.failures.min(20)).min(Self::LONGEST_BACK_OFF_SECONDS).max(usual);
        std::time::Duration::from_secs(if self.failures == 0 { usual } else { backed_off })
    }
}

/// The form of the original's ids.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}_{}", Timestamp::now().0, &uuid::Uuid::new_v4().simple().to_string()[..6])
}
