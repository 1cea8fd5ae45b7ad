//! Something that only a person may do, and that an agent has asked for.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::capability::Capability;
use crate::sharing::Usage;
use crate::time::Timestamp;
use crate::word_enum;

/// Starts every request's id. No tool's name has a hyphen.
pub const ID_START: &str = "request-";

word_enum! {
    ConsentStatus {
        Pending = "pending",
        /// And being carried out.
        Approved = "approved",
        Done = "done",
        Rejected = "rejected",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Consent {
    pub wish: Wish,
    pub status: ConsentStatus,
    pub requested_by: String,
    pub requested_at: Timestamp,
    pub answered_by: Option<String>,
    /// What came of it, or the note with which it was rejected.
    pub outcome: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    EditEntry {
        marketplace: String,
        id: String,
        edit: EntryEdit,
    },
    /// Sites for a caller's browser, or a secret to fill in on one.
    Browse {
        holder: String,
        capabilities: Vec<Capability>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryEdit {
    Publish { entry: Value, sha256: String },
    Remove,
    Report,
    SetUsage(Usage),
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BrowserGrant {
    /// The caller who has it.
    pub holder: String,
    pub capability: Capability,
    pub granted_by: String,
    pub granted_at: Timestamp,
}

impl Wish {
    /// The same wish has the same id, so asking again gives the answer, and an answer fits nothing else.
    pub fn id(&self) -> String {
        let content = match self {
            Self::EditEntry { marketplace, id, edit: EntryEdit::Publish { sha256, .. } } => {
                json!([marketplace, id, sha256])
            }
            other => json!(other),
        };
        format!("{ID_START}{}", &crate::sha256_hex(content.to_string())[..40])
    }

    /// What it is about.
    pub fn subject(&self) -> String {
        match self {
            Self::EditEntry { marketplace, id, .. } => format!("{marketplace} {id}"),
            Self::Browse { .. } => self.id(),
        }
    }

    pub fn summary(&self) -> String {
        match self {
            Self::Browse { holder, capabilities } => {
                let describe = |capability: &Capability| match capability {
                    Capability::Secret { name, towards: Some(site) } => {
                        format!("Sign in to {site} with the secret {name}, and use that session.")
                    }
                    other => other.describe(),
                };
                format!(
                    "Let {holder} do this from now on: {}",
                    capabilities.iter().map(describe).collect::<Vec<_>>().join(" ")
                )
            }
            Self::EditEntry { marketplace, id, edit } => match edit {
                EntryEdit::Publish { .. } => format!("Publish the tool '{id}', with its code, in {marketplace}."),
                EntryEdit::Remove => format!("Remove '{id}' from {marketplace}."),
                EntryEdit::Report => format!("Report a failure of '{id}' in {marketplace}."),
                EntryEdit::SetUsage(_) => format!("Publish usage statistics for '{id}' in {marketplace}."),
            },
        }
    }
}
