//! Everything that Architect keeps, in SQLite or PostgreSQL. Each query is written once, for both.
//!
//! It must never decide who may do what, nor see a secret in the clear.

#[macro_use]
mod sql;

pub mod approvals;
pub mod audit;
pub mod bundles;
pub mod copy;
pub mod credentials;
pub mod entries;
mod jobs;
mod open;
pub mod original;
mod rate_limits;
pub mod runs;
pub mod secrets;
mod sqlite;
pub mod state;
pub mod stats;
pub mod tools;
mod trouble;

pub use open::{Location, Store};
pub use sql::Queries;
pub use trouble::Trouble;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The database failed: {0}")]
    Database(Box<dyn std::error::Error + Send + Sync>),
    #[error("The database was written by a newer release of Architect. Upgrade Architect; nothing was changed.")]
    NewerRelease,
    #[error("The database could not be migrated: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("Cannot open {}: {source}", path.display())]
    File { path: std::path::PathBuf, source: std::io::Error },
    #[error("A stored row is damaged: {0}")]
    Damaged(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.into())
    }
}

impl From<Error> for architect_model::error::Error {
    fn from(error: Error) -> Self {
        Self::unavailable(error.with_remedy())
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// A counter that moves whenever its subject changes.
#[derive(Debug, Clone, Copy)]
pub enum Revision {
    Tools,
    /// Secrets and MCP servers: all that the redactor is built from.
    Secrets,
    Runs,
    /// A restore is the one thing that changes stored versions.
    Restores,
    /// Resources and prompts.
    Saved,
}

impl Revision {
    const ALL: [Self; 5] = [Self::Tools, Self::Secrets, Self::Runs, Self::Restores, Self::Saved];

    fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Secrets => "secrets",
            Self::Runs => "runs",
            Self::Restores => "restores",
            Self::Saved => "saved",
        }
    }
}

impl Queries {
    pub async fn revision(&mut self, revision: Revision) -> Result<i64> {
        self.one_by_key("SELECT value FROM revisions WHERE name = $1", args![revision.name()]).await?.get("value")
    }

    /// Also a lock: on PostgreSQL, transactions that start with this run one after another, as they do on SQLite.
    pub async fn advance(&mut self, revision: Revision) -> Result<()> {
        self.execute_by_key("UPDATE revisions SET value = value + 1 WHERE name = $1", args![revision.name()])
            .await
            .map(drop)
    }

    pub async fn setting(&mut self, name: &str) -> Result<Option<String>> {
        self.optional("SELECT value FROM settings WHERE name = $1", args![name], |row| row.get("value")).await
    }

    pub async fn set_setting(&mut self, name: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute(sql, args![name, value]).await.map(drop)
    }
}
