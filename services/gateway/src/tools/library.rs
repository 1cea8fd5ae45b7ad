//! Loads tools from the store. Versions never change, so they are kept; which one is live is read afresh each time.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use architect_api::{Error, Result};
use architect_model::suggest::did_you_mean;
use architect_model::version::{ToolVersion, digest};
use architect_store::tools::ToolRow;
use architect_store::{Revision, Store};
use tokio::sync::Mutex;

use super::Tool;
use super::entry::{Entry, Loaded, quarantined};

const VERSIONS_KEPT: usize = 30_000;
/// When more versions than this are missing, one query for all of them is quicker than one for each.
const FEW: usize = 8;

pub struct Library {
    store: Store,
    versions: quick_cache::sync::Cache<(String, u32), Loaded>,
    /// How many restores the kept versions come after.
    restores: AtomicI64,
    /// The tools' revision at which old versions were last dropped.
    pruned_at: AtomicI64,
    /// Every tool, as of a revision.
    everything: Mutex<Option<(i64, Arc<Vec<Entry>>)>>,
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
            pruned_at: AtomicI64::default(),
            everything: Mutex::default(),
        }
    }

    pub async fn forget_all(&self) {
        self.versions.clear();
        *self.everything.lock().await = None;
    }

    /// Drops the versions that are neither latest nor live. One that a caller has pinned is loaded again when needed.
    pub async fn prune(&self, revision: i64) -> Result<()> {
        if self.pruned_at.swap(revision, Ordering::Relaxed) != revision && !self.versions.is_empty() {
            let rows = self.store.read().list_tools().await?;
            self.versions.retain(|(name, number), _| {
                let row = rows.binary_search_by(|row| row.name.cmp(name)).map(|place| &rows[place]);
                row.is_ok_and(|row| row.latest_version == *number || row.live_version == Some(*number))
            });
        }
        Ok(())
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
