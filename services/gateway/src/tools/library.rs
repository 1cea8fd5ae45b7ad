//! Loads tools from the store. Versions never change, so they are kept; which one is live is read afresh each time.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use architect_api::actions::find::ToolSummary;
use architect_api::actions::tools::ToolStatus;
use architect_api::{Error, Result};
use architect_model::definition::Category;
use architect_model::suggest::did_you_mean;
use architect_model::version::{ToolVersion, digest};
use architect_store::tools::ToolRow;
use architect_store::{Revision, Store};
use tokio::sync::Mutex;

use super::Tool;

const VERSIONS_KEPT: usize = 30_000;
/// When more versions than this are missing, one query for all of them is quicker than one for each.
const FEW: usize = 8;

/// A version, or the reason for its quarantine.
type Loaded = std::result::Result<Arc<Tool>, String>;

pub struct Library {
    store: Store,
    versions: quick_cache::sync::Cache<(String, u32), Loaded>,
    /// How many restores the kept versions come after.
    restores: AtomicI64,
    /// Every tool, as of a revision.
    everything: Mutex<Option<(i64, Arc<Vec<Entry>>)>>,
}

/// A tool with the versions that matter now.
pub struct Entry {
    pub row: ToolRow,
    pub latest: Loaded,
    pub live: Option<Loaded>,
}

fn check(name: &str, number: u32, read: architect_store::Result<ToolVersion>) -> Loaded {
    let version = read.map_err(|error| format!("v{number}: {error}"))?;
    if version.definition.name != name || digest(&version.definition, &version.pins) != version.digest {
        return Err(format!("v{number} does not match its digest, so it was changed outside Architect."));
    }
    Ok(Tool::new(version, None))
}

impl Library {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            versions: quick_cache::sync::Cache::new(VERSIONS_KEPT),
            restores: AtomicI64::default(),
            everything: Mutex::default(),
        }
    }

    pub async fn forget_all(&self) {
        self.versions.clear();
        *self.everything.lock().await = None;
    }

    pub fn remember(&self, tool: Arc<Tool>) {
        self.versions.insert((tool.name().into(), tool.version.number), Ok(tool));
    }

    async fn load(&self, name: &str, number: u32) -> Result<Option<Loaded>> {
        let key = (name.to_owned(), number);
        if let Some(loaded) = self.versions.get(&key) {
            return Ok(Some(loaded));
        }
        let loaded = match self.store.read().find_version(name, number).await.transpose() {
            None => return Ok(None),
            Some(Err(error @ architect_store::Error::Database(_))) => return Err(error.into()),
            Some(read) => check(name, number, read),
        };
        self.versions.insert(key, loaded.clone());
        Ok(Some(loaded))
    }

    pub async fn version(&self, name: &str, number: u32) -> Result<Arc<Tool>> {
        let Some(loaded) = self.load(name, number).await? else {
            self.get(name).await?;
            return Err(Error::not_found(format!("Tool '{name}' has no version {number}. See list_versions.")));
        };
        loaded.map_err(|reason| quarantined(name, &reason))
    }

    pub fn note_restores(&self, restores: i64) {
        if self.restores.load(Ordering::Acquire) < restores {
            self.versions.clear();
            self.restores.fetch_max(restores, Ordering::Release);
        }
    }

    async fn entry_of(&self, row: ToolRow) -> Result<Entry> {
        self.note_restores(row.restores);
        let load = async |number| {
            Ok::<_, Error>(self.load(&row.name, number).await?.unwrap_or_else(|| Err(format!("v{number} is missing."))))
        };
        let latest = load(row.latest_version).await?;
        let live = match row.live_version {
            Some(number) => Some(load(number).await?),
            None => None,
        };
        Ok(Entry { row, latest, live })
    }

    pub async fn find(&self, name: &str) -> Result<Option<Entry>> {
        match self.store.read().find_tool(name).await? {
            Some(row) => self.entry_of(row).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn get(&self, name: &str) -> Result<Entry> {
        match self.find(name).await? {
            Some(entry) => Ok(entry),
            None => Err(self.not_found(name).await?),
        }
    }

    pub async fn not_found(&self, name: &str) -> Result<Error> {
        let names = self.store.read().list_tool_names().await?;
        let suggestion = did_you_mean(name, names.iter().map(String::as_str));
        Ok(Error::not_found(format!("Tool '{}' not found.{suggestion}", architect_model::shorten(name, 80))))
    }

    /// In order of name.
    pub async fn all(&self) -> Result<Arc<Vec<Entry>>> {
        let revision = self.store.read().revision(Revision::Tools).await?;
        let mut everything = self.everything.lock().await;
        if let Some((_, entries)) = everything.as_ref().filter(|(seen, _)| *seen >= revision) {
            return Ok(entries.clone());
        }
        let rows = self.store.read().list_tools().await?;
        rows.iter().take(1).for_each(|row| self.note_restores(row.restores));
        if rows.iter().filter(|row| !self.versions.contains_key(&(row.name.clone(), row.latest_version))).count() > FEW
        {
            let mut read: HashMap<_, _> = self
                .store
                .read()
                .current_versions()
                .await?
                .into_iter()
                .map(|(name, number, read)| ((name, number), read))
                .collect();
            read.retain(|key, _| !self.versions.contains_key(key));
            read.into_iter().for_each(|(key, read)| self.versions.insert(key.clone(), check(&key.0, key.1, read)));
        }
        let mut entries = Vec::with_capacity(rows.len());
        for row in rows {
            entries.push(self.entry_of(row).await?);
        }
        Ok(everything.insert((revision, Arc::new(entries))).1.clone())
    }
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
            description: about.map(|about| architect_model::shorten(&about.description, 300)).unwrap_or_default(),
            version: self.row.latest_version,
            status: self.status(),
            live_version: self.live().map(|live| live.version.number),
            category: about.map_or(Category::Other, |about| about.category),
            tags: about.map(|about| about.tags.clone()).unwrap_or_default(),
            capabilities: tool.map(|tool| tool.grants.0.clone()).unwrap_or_default(),
            deprecated: self.row.deprecation.clone(),
            quarantine: self.quarantine().cloned(),
        }
    }
}
