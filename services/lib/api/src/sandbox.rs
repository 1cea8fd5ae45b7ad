//! What gateways and sandbox runners say to each other.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use architect_model::automation::WebRequest;
use architect_model::capability::Grants;
use architect_model::mcp_server::McpServer;
use architect_model::run::{Activity, FailureKind, Verdict};
use architect_model::testing::Mocks;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// A runner sends [`Progress`] at least this often while it has a run.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

messages! {
    Run on "runner.run" -> RunReply;
    Cancel on "runner.cancel" -> ();
    McpServerChanged on "runner.mcp-server-changed" -> ();
    CheckRunner on "runner.check" -> RunnerHealth;
    Starting on "gateway.starting" -> bool;
    Progress on "gateway.progress" -> ();
    Callback on "gateway.callback" -> Result<Box<RawValue>, Refusal>;
    FetchBundle on "gateway.bundle" -> Result<String, String>;
}

/// All that a runner learns of a tool. It has no database to look anything up in.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    /// The replica that answers this run's callbacks.
    pub gateway: String,
    /// A nested run is never turned away as busy, since its parent already holds a place.
    pub nested: bool,
    /// Whose share of the runner it takes.
    pub caller: String,
    /// Its code may start only once its gateway has agreed to [`Starting`].
    pub asks_to_start: bool,
    pub script: Arc<str>,
    /// The hash of its npm packages.
    pub bundle: Option<String>,
    pub params: Box<RawValue>,
    /// The webhook delivery that started it.
    pub request: Option<Arc<WebRequest>>,
    pub timeout_ms: u64,
    pub grants: Grants,
    pub rights: Rights,
}

/// What happens when a run uses one of its grants.
#[derive(Debug, Serialize, Deserialize)]
pub enum Rights {
    Real(Provisions),
    Mocked(Mocks),
    /// A test without mocks, before approval.
    Withheld,
}

/// What the broker needs to carry a run's grants out.
#[derive(Default, Serialize, Deserialize)]
pub struct Provisions {
    pub secrets: BTreeMap<String, String>,
    /// The URL of each SQL connection, or why it may not be used.
    pub connections: BTreeMap<String, Result<String, String>>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub off_limits: OffLimits,
}

impl std::fmt::Debug for Provisions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Provisions").finish_non_exhaustive()
    }
}

/// Architect's own services and files, which no grant reaches.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OffLimits {
    pub services: Vec<(String, u16)>,
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RunReply {
    Busy,
    /// Nothing in it has been redacted yet.
    Finished {
        result: Result<Box<RawValue>, RunFailure>,
        activity: Activity,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunFailure {
    pub kind: FailureKind,
    pub message: String,
    /// In terms of the compiled script.
    pub stack: String,
}

impl RunFailure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), stack: String::new() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cancel {
    pub run_id: String,
}

/// A queued run has its turn and its process. Until this is agreed to, it can be given to another runner.
#[derive(Debug, Serialize, Deserialize)]
pub struct Starting {
    pub run_id: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    pub run_id: String,
    /// All of it so far, if there is anything new.
    pub activity: Option<Activity>,
}

/// Something that a run asked for and that only its gateway can do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Callback {
    pub run_id: String,
    /// The replica that is asking.
    pub runner: String,
    pub ask: Ask,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ask {
    CallTool {
        name: String,
        params: Value,
    },
    State(StateRequest),
    /// `action` is without its prefix.
    Browse {
        action: String,
        args: Value,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum StateRequest {
    Get { key: String },
    Set { key: String, value: Value },
    Delete { key: String },
    List { prefix: String },
}

/// Why a run did not get what it asked for. The tool sees it as an exception.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub message: String,
    /// `Allowed` if it was allowed, and then failed.
    pub verdict: Verdict,
    /// As in Node's errors.
    pub code: Option<String>,
}

impl Refusal {
    pub fn denied(message: impl ToString) -> Self {
        Self { message: message.to_string(), verdict: Verdict::Refused, code: Some("ERR_ACCESS_DENIED".into()) }
    }

    pub fn failed(message: impl ToString) -> Self {
        Self { message: message.to_string(), verdict: Verdict::Allowed, code: None }
    }

    /// `mocks` is what the test would need, as an example.
    pub fn unmocked(what: &str, mocks: Value) -> Self {
        let message =
            format!("This test has no real rights, and no mock for {what}. Add to the test: \"mocks\": {mocks}");
        Self { message, verdict: Verdict::Unmocked, code: Some("ERR_UNMOCKED".into()) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FetchBundle {
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckRunner;

#[derive(Debug, Serialize, Deserialize)]
pub struct RunnerHealth {
    /// The JavaScript engine's name, or the cause and the fix.
    pub jail: Result<String, String>,
    pub runs: usize,
    pub pool: usize,
    pub memory_mb: usize,
}

/// Runners need not keep their connection to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct McpServerChanged {
    pub name: String,
}
