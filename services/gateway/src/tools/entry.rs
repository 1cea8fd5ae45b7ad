//! Where a tool stands: which version runs, and what keeps the latest from running.

use std::sync::Arc;

use architect_api::actions::find::ToolSummary;
use architect_api::actions::tools::ToolStatus;
use architect_api::{Error, Result};
use architect_model::definition::Category;
use architect_store::tools::ToolRow;

use super::Tool;

/// A version, or the reason for its quarantine.
pub type Loaded = std::result::Result<Arc<Tool>, String>;

/// A tool with the versions that matter now.
pub struct Entry {
    pub row: ToolRow,
    pub latest: Loaded,
    pub live: Option<Loaded>,
}

pub fn quarantined(name: &str, reason: &str) -> Error {
    Error::conflict(format!(
        "Tool '{name}' is quarantined: {reason} Use rollback_tool, or delete_tool and create it again."
    ))
}

impl Entry {
    pub fn latest(&self) -> Result<&Arc<Tool>> {
        self.latest.as_ref().map_err(|reason| quarantined(&self.row.name, reason))
    }

    /// The version that calls run, if there is one and it can be loaded.
    pub fn live(&self) -> Option<&Arc<Tool>> {
        self.live.as_ref()?.as_ref().ok().filter(|tool| self.row.live_is_approved || !tool.version.needs_approval())
    }

    pub fn live_or_latest(&self) -> Result<&Arc<Tool>> {
        self.live().map_or_else(|| self.latest(), Ok)
    }

    /// The versions that matter now, each once.
    pub fn current(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.latest.iter().chain(self.live().filter(|_| self.row.live_version != Some(self.row.latest_version)))
    }

    pub fn calls(&self, name: &str) -> bool {
        self.current().any(|tool| tool.callees().any(|callee| callee == name))
    }

    /// A version that does not compile shows here once something has tried to run it.
    pub fn quarantine(&self) -> Option<&String> {
        let mut versions = self.live.iter().chain([&self.latest]);
        versions.find_map(|loaded| loaded.as_ref().map_or_else(Some, |tool| tool.prepared.get()?.as_ref().err()))
    }

    pub fn awaits_approval(&self) -> bool {
        self.latest.as_ref().is_ok_and(|latest| latest.version.needs_approval()) && !self.row.latest_is_approved
    }

    pub fn status(&self) -> ToolStatus {
        match () {
            () if self.quarantine().is_some() => ToolStatus::Quarantined,
            () if self.row.revoked && !self.row.latest_is_approved => ToolStatus::Revoked,
            () if self.awaits_approval() => ToolStatus::NeedsApproval,
            () if self.row.live_version == Some(self.row.latest_version) => ToolStatus::Active,
            () => ToolStatus::TestsFailing,
        }
    }

    /// Why the latest version is not the one that runs, and what to do about it.
    pub fn obstacle(&self) -> Option<String> {
        let (name, latest) = (&self.row.name, self.row.latest_version);
        Some(match self.status() {
            ToolStatus::Active => return None,
            ToolStatus::Quarantined => quarantined(name, self.quarantine()?).message,
            ToolStatus::NeedsApproval => {
                format!("v{latest} of '{name}' needs a person's approval. Ask for it with approve_tool.")
            }
            ToolStatus::TestsFailing => {
                format!("v{latest} of '{name}' has not passed its tests. See run_tests, then update_tool or save_tool.")
            }
            ToolStatus::Revoked if self.awaits_approval() => {
                format!("'{name}' was revoked. Ask for a new approval with approve_tool.")
            }
            ToolStatus::Revoked => format!("'{name}' was revoked. Activate it again with save_tool."),
        })
    }

    pub fn summary(&self) -> ToolSummary {
        let tool = self.current().next();
        let about = tool.map(|tool| &tool.definition().about);
        ToolSummary {
            name: self.row.name.clone(),
            description: about.map_or_default(|about| architect_model::shorten(&about.description, 300)),
            version: self.row.latest_version,
            status: self.status(),
            live_version: self.live().map(|live| live.version.number),
            category: about.map_or(Category::Other, |about| about.category),
            tags: about.map_or_default(|about| about.tags.clone()),
            capabilities: tool.map_or_default(|tool| tool.grants.0.clone()),
            deprecated: self.row.deprecation.clone(),
            quarantine: self.quarantine().cloned(),
        }
    }
}
