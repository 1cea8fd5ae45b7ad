//! One table for everything that is small and kept by name: schedules, memory, cached results and their like.

use architect_model::automation::{Continuous, Schedule, Webhook};
use architect_model::consent::{BrowserGrant, Consent};
use architect_model::pipeline::{FinishedStep, Pipeline};
use architect_model::saved::{Alias, Memory, Persona, Prompt, Resource};
use architect_model::sharing::{Listing, Origin, Peer, TrustedSigner};
use architect_model::time::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sqlx::AssertSqlSafe;

use crate::sql::{Row, json};
use crate::{Queries, Result};

/// Stored as JSON, under a group and a name.
pub trait Stored: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

macro_rules! stored {
    ($($type:ty = $kind:literal,)+) => {$(
        impl Stored for $type {
            const KIND: &'static str = $kind;
        }
    )+};
}

stored! {
    Alias = "alias",
    AnomalyMarks = "anomaly_marks",
    BrowserGrant = "browser_grant",
    CachedResult = "cached_result",
    Chore = "chore",
    Consent = "request",
    Continuous = "continuous",
    Delivery = "delivery",
    FinishedStep = "finished_step",
    LocalEntry = "marketplace_entry",
    Memory = "memory",
    Origin = "origin",
    Peer = "peer",
    Persona = "persona",
    Pipeline = "pipeline",
    PipelineState = "pipeline_state",
    Prompt = "prompt",
    Resource = "resource",
    Schedule = "schedule",
    Sealed = "sealed",
    StoredWebhook = "webhook",
    TrustedSigner = "signer",
}

/// Grouped by tool, and named by the hash of the version and the input.
#[derive(Serialize, Deserialize)]
pub struct CachedResult(pub Box<RawValue>);

/// Work that some replica does now and then. Its entry expires when the work is next due.
#[derive(Serialize, Deserialize)]
pub struct Chore;

/// Grouped by webhook, and named by the hash of the sender's id for it.
#[derive(Serialize, Deserialize)]
pub enum Delivery {
    Running,
    Done,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PipelineState(pub Map<String, Value>);

/// Grouped by method, and named by path.
#[derive(Serialize, Deserialize)]
pub struct StoredWebhook {
    pub webhook: Webhook,
    /// Its own secret, sealed under its id.
    pub sealed_secret: Option<Vec<u8>>,
}

impl StoredWebhook {
    pub fn key(&self) -> Key<'_> {
        Key { group: self.webhook.method.as_str(), name: &self.webhook.path }
    }
}

/// A credential of Architect's own, which no tool can ask for.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    pub label: String,
    pub bytes: Vec<u8>,
}

impl Sealed {
    pub fn key(&self) -> Key<'_> {
        Key::named(&self.label)
    }
}

#[derive(Serialize, Deserialize)]
pub struct LocalEntry {
    pub listing: Listing,
    pub entry: Value,
}

/// Ids of runs.
#[derive(Default, Serialize, Deserialize)]
pub struct AnomalyMarks {
    /// Runs up to this one no longer count as recent.
    pub cleared_through: String,
    /// Runs before this one no longer count at all.
    pub baseline_from: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Key<'a> {
    pub group: &'a str,
    pub name: &'a str,
}

impl<'a> Key<'a> {
    /// For the kinds that have no groups.
    pub fn named(name: &'a str) -> Self {
        Self { group: "", name }
    }
}

pub struct Timed<T> {
    pub value: T,
    pub due_at: Option<Timestamp>,
}

/// One damaged entry must not hide the others.
fn read_listed<T: Stored>(row: Row) -> Result<Option<Timed<T>>> {
    let due_at = row.optional_time("due_at")?;
    let value = row.json("body").inspect_err(|error| tracing::warn!("A {} was skipped. {error}", T::KIND));
    Ok(value.ok().map(|value| Timed { value, due_at }))
}

impl Queries {
    pub async fn find_entry<T: Stored>(&mut self, key: Key<'_>) -> Result<Option<T>> {
        let sql = "SELECT body FROM entries WHERE kind = $1 AND group_name = $2 AND name = $3 AND (expires_at IS NULL OR expires_at > $4)";
        self.by_key(sql, args![T::KIND, key.group, key.name, Timestamp::now()], |row| row.json("body")).await
    }

    pub async fn find_timed<T: Stored>(&mut self, name: &str) -> Result<Option<Timed<T>>> {
        let sql = "SELECT body, due_at FROM entries WHERE kind = $1 AND group_name = '' AND name = $2";
        Ok(self.by_key(sql, args![T::KIND, name], read_listed).await?.flatten())
    }

    /// In order of group and name.
    pub async fn list_timed<T: Stored>(&mut self, group: Option<&str>) -> Result<Vec<Timed<T>>> {
        // Spelled out, so that the index is seen to apply.
        let in_group = if group.is_some() { "group_name = $2" } else { "$2 IS NULL" };
        let sql = format!(
            "SELECT body, due_at FROM entries WHERE kind = $1 AND {in_group}
            AND (expires_at IS NULL OR expires_at > $3) ORDER BY group_name, name"
        );
        Ok(self
            .all(AssertSqlSafe(sql), args![T::KIND, group, Timestamp::now()], read_listed)
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    pub async fn list_entries<T: Stored>(&mut self, group: Option<&str>) -> Result<Vec<T>> {
        Ok(self.list_timed(group).await?.into_iter().map(|entry| entry.value).collect())
    }

    /// How many there are in each group.
    pub async fn count_entries<T: Stored>(&mut self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT group_name, COUNT(*) AS count FROM entries WHERE kind = $1 AND (expires_at IS NULL OR expires_at > $2) GROUP BY group_name";
        self.all(sql, args![T::KIND, Timestamp::now()], |row| Ok((row.get("group_name")?, row.get("count")?))).await
    }

    /// Leaves its due time as it is.
    pub async fn put_entry<T: Stored>(&mut self, key: Key<'_>, value: &T, expires_at: Option<Timestamp>) -> Result<()> {
        let sql = "INSERT INTO entries (kind, group_name, name, body, expires_at) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (kind, group_name, name) DO UPDATE SET body = $4, expires_at = $5";
        self.execute(sql, args![T::KIND, key.group, key.name, &json(value), expires_at]).await.map(drop)
    }

    /// False if one of that key exists and has not expired.
    pub async fn insert_entry<T: Stored>(
        &mut self,
        key: Key<'_>,
        value: &T,
        expires_at: Option<Timestamp>,
    ) -> Result<bool> {
        let sql = "INSERT INTO entries (kind, group_name, name, body, expires_at) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (kind, group_name, name) DO UPDATE SET body = $4, expires_at = $5 WHERE entries.expires_at <= $6";
        Ok(self.execute(sql, args![T::KIND, key.group, key.name, &json(value), expires_at, Timestamp::now()]).await?
            == 1)
    }

    /// Reads an entry so that others who do the same wait for this transaction.
    pub async fn lock_entry<T: Stored>(&mut self, key: Key<'_>) -> Result<Option<T>> {
        let sql = "UPDATE entries SET body = body WHERE kind = $1 AND group_name = $2 AND name = $3 RETURNING body";
        self.optional(sql, args![T::KIND, key.group, key.name], |row| row.json("body")).await
    }

    /// Deletes and counts those that have the given group and name. Expired ones are left to the sweep.
    pub async fn delete_entries<T: Stored>(&mut self, group: Option<&str>, name: Option<&str>) -> Result<u64> {
        let sql = "DELETE FROM entries WHERE kind = $1 AND group_name = COALESCE($2, group_name) AND name = COALESCE($3, name)
                     AND (expires_at IS NULL OR expires_at > $4)";
        self.execute(sql, args![T::KIND, group, name, Timestamp::now()]).await
    }

    pub async fn delete_entry<T: Stored>(&mut self, key: Key<'_>) -> Result<bool> {
        let sql = "DELETE FROM entries WHERE kind = $1 AND group_name = $2 AND name = $3";
        Ok(self.execute(sql, args![T::KIND, key.group, key.name]).await? == 1)
    }

    pub async fn delete_expired_entries(&mut self) -> Result<()> {
        self.execute("DELETE FROM entries WHERE expires_at <= $1", args![Timestamp::now()]).await.map(drop)
    }

    pub async fn set_due<T: Stored>(&mut self, name: &str, due_at: Option<Timestamp>) -> Result<()> {
        self.execute(
            "UPDATE entries SET due_at = $3 WHERE kind = $1 AND group_name = '' AND name = $2",
            args![T::KIND, name, due_at],
        )
        .await
        .map(drop)
    }

    /// In order of name, so that replicas that claim them cannot deadlock.
    pub async fn list_due<T: Stored>(&mut self, now: Timestamp) -> Result<Vec<Timed<T>>> {
        let sql = "SELECT body, due_at FROM entries WHERE kind = $1 AND due_at <= $2 ORDER BY name";
        Ok(self.all(sql, args![T::KIND, now], read_listed).await?.into_iter().flatten().collect())
    }

    /// Moves the due time on, and gives the entry as it is now. Of all who saw the same time, one succeeds.
    pub async fn claim_due<T: Stored>(
        &mut self,
        name: &str,
        seen: Option<Timestamp>,
        next: Option<Timestamp>,
    ) -> Result<Option<T>> {
        let sql = "UPDATE entries SET due_at = $4 WHERE kind = $1 AND group_name = '' AND name = $2 AND due_at = $3 RETURNING body";
        self.optional(sql, args![T::KIND, name, seen, next], |row| row.json("body")).await
    }
}
