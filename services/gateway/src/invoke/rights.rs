//! Decides which version a caller gets, and with what rights. It reads the database for every run.

use std::sync::Arc;

use architect_api::sandbox::{Provisions, Rights};
use architect_api::{Error, ErrorCode, Result};
use architect_model::limits::{CALL_DEPTH, PARALLEL_BRANCHES};
use architect_model::run::Trigger;
use architect_model::testing::{Mocks, TestCase};
use tokio::sync::Semaphore;

use super::live::LiveRun;
use super::state::Scratch;
use crate::dispatch::Context;
use crate::tools::{Entry, Tool};
use crate::vault::Contents;

/// What one-off scripts are recorded as. No tool can have an action's name.
pub const SCRIPT_NAME: &str = "execute_code";

pub enum Target<'a> {
    /// The live version of the tool with this name.
    Named(&'a str),
    /// What a running tool's `callTool` names.
    Callee {
        name: &'a str,
        caller: &'a LiveRun,
    },
    Test {
        tool: Arc<Tool>,
        case: &'a TestCase,
    },
    Script(Arc<Tool>),
    /// A script that only computes. It runs as whoever runs its pipeline, who need not be its author.
    Condition(Arc<Tool>),
}

/// What all the runs below one first tool share.
pub struct Tree {
    pub branches: Semaphore,
    /// Set in a test, whose state is its own.
    pub scratch: Option<Scratch>,
    pub has_real_rights: bool,
    may_call_tools: bool,
}

impl Tree {
    fn new() -> Self {
        Self { branches: Semaphore::new(PARALLEL_BRANCHES), scratch: None, has_real_rights: true, may_call_tools: true }
    }
}

pub struct Admitted<'a> {
    pub tool: Arc<Tool>,
    pub secrets: Arc<Contents>,
    pub trigger: Trigger,
    pub timeout_ms: u64,
    pub tree: Arc<Tree>,
    pub parent_id: Option<String>,
    /// The tools from the first to this one.
    pub chain: Vec<String>,
    /// The nearest approved tool in the chain, whose pins say which versions its callees are.
    pub pinned_by: Option<Arc<Tool>>,
    pub notes: Vec<String>,
    mocks: Option<&'a Mocks>,
}

impl Admitted<'_> {
    fn first(tool: Arc<Tool>, secrets: Arc<Contents>, trigger: Trigger) -> Self {
        Self {
            timeout_ms: tool.behaviour().timeout_ms(),
            tree: Arc::new(Tree::new()),
            parent_id: None,
            chain: vec![tool.name().into()],
            pinned_by: tool.version.needs_approval().then(|| tool.clone()),
            notes: Vec::new(),
            mocks: None,
            tool,
            secrets,
            trigger,
        }
    }
}

fn live_version(entry: &Entry) -> Result<Arc<Tool>> {
    let refused = || {
        Error::forbidden(format!("Tool '{}' is not active: {}", entry.row.name, entry.obstacle().unwrap_or_default()))
    };
    entry.live().cloned().ok_or_else(refused)
}

impl Context {
    pub(super) async fn admit_caller<'a>(&self, target: Target<'a>) -> Result<Admitted<'a>> {
        match target {
            Target::Named(name) => {
                self.check_persona(name).await?;
                let entry = self.library.get(name).await?;
                let tool = live_version(&entry)?;
                let failing =
                    entry.row.failing_since.map(|since| format!("This tool's tests have been failing since {since}."));
                let newer = entry.obstacle().map(|obstacle| format!("This ran v{}. {obstacle}", tool.version.number));
                let deprecated = entry
                    .row
                    .deprecation
                    .as_ref()
                    .map(|reason| format!("This tool is deprecated. {reason}").trim().to_owned());
                let secrets = self.vault.at_least(entry.row.secrets_revision).await?;
                Ok(Admitted {
                    notes: newer.into_iter().chain(deprecated).chain(failing).collect(),
                    ..Admitted::first(tool, secrets, Trigger::Call)
                })
            }
            Target::Script(tool) => Ok(Admitted::first(tool, self.vault.current().await?, Trigger::Script)),
            Target::Condition(tool) => Ok(Admitted {
                tree: Arc::new(Tree { may_call_tools: false, ..Tree::new() }),
                ..Admitted::first(tool, self.vault.current().await?, Trigger::Script)
            }),
            Target::Test { tool, case } => {
                let has_real_rights = case.mocks.is_none() && self.is_cleared(&tool).await?;
                if has_real_rights && tool.version.needs_approval() {
                    self.check_persona(tool.name()).await?;
                }
                let scratch = Some(Scratch::new(tool.name(), case.mocks.as_ref()));
                Ok(Admitted {
                    timeout_ms: case.timeout.unwrap_or(tool.behaviour().timeout_ms()),
                    tree: Arc::new(Tree { scratch, has_real_rights, ..Tree::new() }),
                    mocks: case.mocks.as_ref(),
                    ..Admitted::first(tool, self.vault.current().await?, Trigger::Test)
                })
            }
            Target::Callee { name, caller } => self.admit_callee(name, caller).await,
        }
    }

    pub(crate) async fn runnable_version(&self, name: &str) -> Result<Arc<Tool>> {
        Ok(self.admit_caller(Target::Named(name)).await?.tool)
    }

    pub(super) async fn is_still_cleared(&self, tool: &Tool) -> Result<bool> {
        let is_active = self.library.find(tool.name()).await?.is_some_and(|entry| entry.live().is_some());
        Ok(is_active && self.is_cleared(tool).await?)
    }

    /// Whether this exact version may use its capabilities now.
    async fn is_cleared(&self, tool: &Tool) -> Result<bool> {
        if !tool.version.needs_approval() {
            return Ok(true);
        }
        Ok(self
            .store
            .read()
            .list_versions(tool.name(), Some(&tool.version.digest))
            .await?
            .iter()
            .any(|version| version.approved))
    }

    async fn admit_callee<'a>(&self, name: &str, caller: &'a LiveRun) -> Result<Admitted<'a>> {
        if !caller.tree.may_call_tools {
            return Err(Error::forbidden("A condition cannot call tools. Make that call a step, and test its result."));
        }
        let chain = [&caller.chain[..], &[name.to_owned()]].concat();
        if chain.len() > CALL_DEPTH + 1 {
            return Err(Error::invalid(format!(
                "callTool is nested past the depth limit of {CALL_DEPTH}: {}",
                chain.join(" → ")
            )));
        }
        let entry = self.library.get(name).await?;
        // What a person approved may call what it needs. Any other code is the caller's own.
        if caller.pinned_by.is_none() {
            self.check_persona(name).await?;
        }
        let is_recursion = name == caller.tool.name();
        let pinned = caller.pinned_by.as_ref().and_then(|approved| approved.version.pins.callees.get(name));
        let tool = match pinned {
            // A test calls the version under test, which is not live yet.
            _ if is_recursion && caller.tree.scratch.is_some() => caller.tool.clone(),
            _ if is_recursion => live_version(&entry).map(|_| caller.tool.clone())?,
            Some(digest) => self.pinned_version(&entry, digest, caller.tree.has_real_rights).await?,
            None if caller.pinned_by.is_some() && caller.tool.callees().any(|named| named == name) => {
                return Err(Error::forbidden(format!(
                    "'{name}' did not exist when its caller was saved, so the approval does not cover it. Run update_tool on '{}'.",
                    caller.pinned_by.as_ref().map_or("", |approved| approved.name())
                )));
            }
            None => live_version(&entry)?,
        };
        if tool.version.needs_approval() && !is_recursion {
            if !(caller.is_script || (caller.tool.grants.allows_tool(name) && pinned.is_some())) {
                return Err(Error::forbidden(format!(
                    "'{name}' holds capabilities, so '{}' needs the capability \"tool:{name}\" to call it. Add that with update_tool.",
                    caller.tool.name()
                )));
            }
            if !caller.tree.has_real_rights {
                return Err(Error::new(ErrorCode::NeedsMock, format!("the tool {name}")));
            }
        }
        let is_known_approved = entry.live().is_some_and(|live| live.version.digest == tool.version.digest);
        if caller.tree.has_real_rights && !is_known_approved && !self.is_cleared(&tool).await? {
            return Err(Error::forbidden(format!(
                "The version of '{name}' that this tool calls is not approved. Run update_tool on the caller, to call the live one."
            )));
        }
        let first = Admitted::first(tool, self.vault.at_least(entry.row.secrets_revision).await?, Trigger::CallTool);
        Ok(Admitted {
            trigger: if caller.tree.scratch.is_some() { Trigger::Test } else { Trigger::CallTool },
            tree: caller.tree.clone(),
            parent_id: Some(caller.id.clone()),
            pinned_by: first.pinned_by.clone().or(caller.pinned_by.clone()),
            chain,
            ..first
        })
    }

    /// A revoked or deleted tool stops in every version, pinned ones too.
    async fn pinned_version(&self, entry: &Entry, digest: &str, has_real_rights: bool) -> Result<Arc<Tool>> {
        if has_real_rights || entry.live().is_some() {
            let live = live_version(entry)?;
            if live.version.digest == digest {
                return Ok(live);
            }
        }
        let versions = self.store.read().list_versions(&entry.row.name, Some(digest)).await?;
        self.library.version(&entry.row.name, versions.first().map_or(0, |version| version.number)).await
    }

    pub(super) fn rights_for(&self, admitted: &Admitted<'_>) -> Rights {
        let Admitted { tool, secrets, .. } = admitted;
        if !admitted.tree.has_real_rights {
            return admitted.mocks.cloned().map_or(Rights::Withheld, Rights::Mocked);
        }
        if tool.grants.is_empty() {
            return Rights::Real(Provisions::default());
        }
        let is_granted =
            |name: &str| tool.grants.allows_reading_secret(name) || tool.grants.secret_endpoints(name).next().is_some();
        let granted_secrets = tool.grants.secret_names().filter(|name| is_granted(name));
        let connections = tool.version.pins.sql_targets.iter().filter_map(|(name, approved_target)| {
            let url = secrets.secrets.get(name)?.clone();
            let moved = || format!("The connection {name} was set or changed after this version was approved. Run update_tool, then approve_tool.");
            Some((name.clone(), if secrets.sql_target(name) == *approved_target { Ok(url) } else { Err(moved()) }))
        });
        Rights::Real(Provisions {
            secrets: granted_secrets
                .filter_map(|name| Some((name.into(), secrets.secrets.get(name)?.clone())))
                .collect(),
            connections: connections.collect(),
            mcp_servers: tool
                .grants
                .mcp_servers()
                .filter_map(|name| Some((name.into(), secrets.mcp_servers.get(name)?.clone())))
                .collect(),
            off_limits: self.options.off_limits.clone(),
        })
    }
}
