//! What gateways say to the browser service.

use architect_model::capability::{Capability, Grants};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::actions::browser::Command;

messages! {
    Act on "browser.act" -> Result<Value, Obstacle>;
    EndSessions on "browser.end-sessions" -> ();
}

#[derive(Serialize, Deserialize)]
pub struct Act {
    /// Whose sessions: a caller's name, or a run's id.
    pub owner: String,
    /// Whose files: a caller's name, or a tool's.
    pub workspace: String,
    pub session: SessionOptions,
    pub command: Command,
    /// All that the owner may do now.
    pub grants: Grants,
    /// The value of the secret that the command names, if the owner may send it anywhere.
    pub secret: Option<String>,
    pub own_services: Vec<(String, u16)>,
}

/// What every action takes beside its own arguments.
#[derive(Default, Serialize, Deserialize)]
pub struct SessionOptions {
    pub session: Option<String>,
    /// Loads the saved state of this name when the session starts, and saves it when it ends.
    pub session_name: Option<String>,
    /// Narrows the sites that are granted.
    pub allowed_domains: Option<Capability>,
    pub ignore_https_errors: Option<bool>,
    pub user_agent: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Obstacle {
    NeedsGrants(Vec<Capability>),
    Failed(String),
}

impl<Cause: std::fmt::Display> From<Cause> for Obstacle {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// The owner's run has ended, or it has lost a grant.
#[derive(Serialize, Deserialize)]
pub struct EndSessions {
    pub owner: String,
}
