//! Answers what a run asks for. Each request is checked against the run's grants, then carried out or mocked.

mod browser;
mod env;
mod exec;
mod fetch;
mod files;
mod mcp;
mod mocks;
mod secrets;
mod signing;
mod sql;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use architect_api::sandbox::{Ask, Callback, Provisions, Refusal, Rights, Run, StateRequest};
use architect_egress::{Egress, OwnService};
use architect_model::limits::{PARAMS_BYTES, check_size};
use architect_model::run::Verdict;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Runner;
use crate::activity::ActivityLog;

type Result<T> = std::result::Result<T, Refusal>;

/// What all runs of a runner share.
pub struct Shared {
    egress: Egress,
    pub mcp_clients: mcp::Clients,
}

impl Shared {
    pub fn new() -> Self {
        Self { egress: Egress::new(architect_egress::system_resolver()), mcp_clients: mcp::Clients::default() }
    }
}

/// One run's broker. Whatever it has open is closed when it is dropped.
pub struct Broker<'a> {
    runner: &'a Runner,
    run: &'a Run,
    pub activity: &'a ActivityLog,
    /// Calls on files, state and the browser take effect in the order in which they were made.
    in_order: tokio::sync::Mutex<()>,
    bodies: fetch::OpenBodies,
    stand_ins: OnceLock<secrets::StandIns>,
    databases: sql::Connections,
    programs: exec::Slots,
    mock_turns: mocks::Turns,
    scratch_files: files::Scratch,
}

pub struct Answer {
    pub json: String,
    pub bytes: Bytes,
}

impl Answer {
    fn of(value: impl Serialize) -> Self {
        Self::with_bytes(value, Bytes::new())
    }

    fn with_bytes(value: impl Serialize, bytes: impl Into<Bytes>) -> Self {
        Self { json: serde_json::to_string(&value).expect("an answer is plain JSON"), bytes: bytes.into() }
    }
}

/// As `sandbox-image/js` sends them.
#[derive(Deserialize)]
#[serde(tag = "op", content = "args", rename_all = "snake_case")]
enum Operation {
    Fetch(fetch::Request),
    FetchRead { stream: u32 },
    FetchClose { stream: u32 },
    FsRead(files::Request),
    FsWrite(files::Request),
    FsList(files::Request),
    FsStat(files::Request),
    FsMkdir(files::Request),
    FsRename(files::Request),
    FsRemove(files::Request),
    Cwd {},
    WebRequest {},
    Exec(exec::Request),
    EnvGet { name: String },
    EnvList {},
    SecretGet { name: String },
    SecretHandle { name: String },
    SecretSign(signing::SignRequest),
    Sql(sql::Request),
    McpCall { server: String, tool: String, args: Value },
    McpList { server: String },
    Browser { action: String, args: Value },
    CallTool { name: String, params: Value },
    StateGet { key: String },
    StateSet { key: String, value: Value },
    StateDelete { key: String },
    StateList { prefix: String },
}

/// Records a request when it ends, also if that is because the run ended first.
struct Pending<'a> {
    activity: &'a ActivityLog,
    kind: &'static str,
    target: String,
    verdict: Verdict,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.activity.record(self.kind, &self.target, self.verdict);
    }
}

impl<'a> Broker<'a> {
    pub(crate) fn new(runner: &'a Runner, run: &'a Run, activity: &'a ActivityLog) -> Self {
        Self {
            runner,
            run,
            activity,
            in_order: Default::default(),
            bodies: Default::default(),
            stand_ins: Default::default(),
            databases: Default::default(),
            programs: Default::default(),
            mock_turns: Default::default(),
            scratch_files: Default::default(),
        }
    }

    pub async fn answer(&self, text: Bytes, bytes: Bytes) -> Result<Answer> {
        let call = serde_json::from_slice(&text).map_err(|error| {
            let problem = error.to_string();
            Refusal::failed(format!("Wrong arguments: {}.", problem.split(" at line ").next().unwrap_or_default()))
        })?;
        match call {
            Operation::Fetch(request) => self.recorded("net", request.describe(), self.fetch(request, bytes)).await,
            Operation::FetchRead { stream } => self.read_body(stream).await,
            Operation::FetchClose { stream } => Ok(self.close_body(stream)),
            Operation::FsRead(request) => self.on_files(files::Operation::Read, request, bytes).await,
            Operation::FsWrite(request) => self.on_files(files::Operation::Write, request, bytes).await,
            Operation::FsList(request) => self.on_files(files::Operation::List, request, bytes).await,
            Operation::FsStat(request) => self.on_files(files::Operation::Stat, request, bytes).await,
            Operation::FsMkdir(request) => self.on_files(files::Operation::Mkdir, request, bytes).await,
            Operation::FsRename(request) => self.on_files(files::Operation::Rename, request, bytes).await,
            Operation::FsRemove(request) => self.on_files(files::Operation::Remove, request, bytes).await,
            Operation::WebRequest {} => Ok(Answer::of(&self.run.request)),
            Operation::Cwd {} => Ok(self.working_folder()),
            Operation::Exec(request) => {
                self.recorded("child_process", request.describe(), self.exec(request, bytes)).await
            }
            Operation::EnvGet { name } => self.recorded("env", name.clone(), async { self.variable(&name) }).await,
            Operation::EnvList {} => self.variables(),
            Operation::SecretGet { name } => {
                self.recorded("secret", format!("read {name}"), async { self.secret(&name) }).await
            }
            Operation::SecretHandle { name } => {
                self.recorded("secret", format!("handle {name}"), async { self.secret_handle(&name) }).await
            }
            Operation::SecretSign(request) => {
                self.recorded("secret", format!("sign with {}", request.name), async { self.sign(&request, &bytes) })
                    .await
            }
            Operation::Sql(request) => self.recorded("sql", request.describe(), self.sql(request)).await,
            Operation::McpCall { server, tool, args } => {
                self.recorded("mcp", format!("{server}/{tool}"), self.call_mcp_tool(&server, &tool, args)).await
            }
            Operation::McpList { server } => {
                self.recorded("mcp", format!("list {server}"), self.list_mcp_tools(&server)).await
            }
            Operation::Browser { action, args } => {
                let place = args.get("url").or(args.get("selector")).unwrap_or(&args).as_str().unwrap_or_default();
                self.recorded("browser", format!("{action} {place}").trim_end().into(), self.browse(action, args)).await
            }
            Operation::CallTool { name, params } => {
                check_size("The params", text.len(), PARAMS_BYTES).map_err(Refusal::failed)?;
                self.call_tool(name, params).await
            }
            Operation::StateGet { key } => self.on_state(StateRequest::Get { key }).await,
            Operation::StateSet { key, value } => self.on_state(StateRequest::Set { key, value }).await,
            Operation::StateDelete { key } => self.on_state(StateRequest::Delete { key }).await,
            Operation::StateList { prefix } => self.on_state(StateRequest::List { prefix }).await,
        }
    }

    /// Puts the request, and what came of it, in the run's record.
    fn recorded<'b>(
        &'b self,
        kind: &'static str,
        target: String,
        work: impl Future<Output = Result<Answer>> + Send + 'b,
    ) -> impl Future<Output = Result<Answer>> + Send + 'b {
        let verdict = if self.provisions().is_some() { Verdict::Allowed } else { Verdict::Mocked };
        self.recorded_as(verdict, kind, target, Box::pin(work))
    }

    async fn recorded_as(
        &self,
        verdict: Verdict,
        kind: &'static str,
        target: String,
        work: impl Future<Output = Result<Answer>>,
    ) -> Result<Answer> {
        let mut pending = Pending { activity: self.activity, kind, target, verdict };
        work.await.inspect_err(|refusal| {
            if refusal.verdict != Verdict::Allowed {
                pending.verdict = refusal.verdict;
            }
            // The tool may catch the exception, and the author still needs to see which mock to add.
            if refusal.verdict == Verdict::Unmocked {
                self.activity.log(format!("[WARN] {}", refusal.message));
            }
        })
    }

    /// `None` in a test that has no real rights.
    fn provisions(&self) -> Option<&'a Provisions> {
        match &self.run.rights {
            Rights::Real(provisions) => Some(provisions),
            Rights::Mocked(_) | Rights::Withheld => None,
        }
    }

    fn own_services(&self, provisions: &Provisions) -> Vec<OwnService> {
        let services = provisions.off_limits.services.iter().chain(&self.runner.options.own_services);
        services.map(|(host, port)| OwnService { host: host.clone(), port: *port }).collect()
    }

    fn own_paths(&self, provisions: &Provisions) -> files::OwnPaths {
        files::OwnPaths::new(
            provisions.off_limits.paths.iter().chain(&self.runner.options.own_paths).map(PathBuf::as_path),
        )
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.run.timeout_ms)
    }

    /// The gateway checks the right, since only it knows what the callee holds.
    async fn call_tool(&self, name: String, params: Value) -> Result<Answer> {
        match self.mocked_call(|mocks| &mocks.tools, &name, &params) {
            Some(mocked) => self.recorded_as(Verdict::Mocked, "tool", name, async { mocked }).await,
            None => {
                self.recorded_as(
                    Verdict::Allowed,
                    "tool",
                    name.clone(),
                    self.ask_gateway(Ask::CallTool { name, params }),
                )
                .await
            }
        }
    }

    async fn on_state(&self, request: StateRequest) -> Result<Answer> {
        let _turn = self.in_order.lock().await;
        self.ask_gateway(Ask::State(request)).await
    }

    async fn ask_gateway(&self, ask: Ask) -> Result<Answer> {
        let callback = Callback { run_id: self.run.id.clone(), runner: self.runner.replica.clone(), ask };
        let reply = self.runner.bus.request(Some(&self.run.gateway), &callback, self.timeout()).await;
        let json: Box<str> =
            reply.map_err(|error| Refusal::failed(format!("The gateway did not answer: {error}.")))??.into();
        Ok(Answer { json: json.into(), bytes: Bytes::new() })
    }
}

/// A refusal that shows the capability to ask for.
fn not_granted(what: &str, capability: &str) -> Refusal {
    Refusal::denied(format!(
        "This tool may not {what}. It needs the capability \"{capability}\", which a person then approves."
    ))
}

fn from_egress(error: &architect_egress::Error) -> Refusal {
    if error.is_refusal() { Refusal::denied(error) } else { Refusal::failed(error) }
}

/// An error with its causes, each said once.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
