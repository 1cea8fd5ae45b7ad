//! Tools, their immutable versions, and the pointer to the version that runs.

use architect_model::sharing::Origin;
use architect_model::time::Timestamp;
use architect_model::version::ToolVersion;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::entries::{AnomalyMarks, CachedResult, Key};
use crate::sql::{Row, json};
use crate::{Queries, Result};

#[derive(Debug, Clone)]
pub struct ToolRow {
    pub name: String,
    pub latest_version: u32,
    pub live_version: Option<u32>,
    pub latest_is_approved: bool,
    pub live_is_approved: bool,
    pub revoked: bool,
    /// The reason, which may be empty.
    pub deprecation: Option<String>,
    pub failing_since: Option<Timestamp>,
    pub created_at: Timestamp,
    /// Read in the same query, so that a call needs no other.
    pub secrets_revision: i64,
    pub restores: i64,
}

#[derive(Debug, Clone)]
pub struct VersionRow {
    pub number: u32,
    pub digest: String,
    pub approved: bool,
    pub created_at: Timestamp,
    pub created_by: String,
}

macro_rules! select_tools {
    ($rest:literal) => {
        concat!(
            "SELECT t.*, (SELECT value FROM revisions WHERE name = 'secrets') AS secrets_revision,
                (SELECT value FROM revisions WHERE name = 'restores') AS restores,
               (SELECT COUNT(*) FROM tool_versions v JOIN approvals a ON a.tool_name = v.tool_name AND a.digest = v.digest
                 WHERE v.tool_name = t.name AND v.version = t.latest_version) AS latest_is_approved,
               (SELECT COUNT(*) FROM tool_versions v JOIN approvals a ON a.tool_name = v.tool_name AND a.digest = v.digest
                 WHERE v.tool_name = t.name AND v.version = t.live_version) AS live_is_approved
             FROM tools t ",
            $rest
        )
    };
}

/// A version number that cannot be read becomes 0, which no version has. The tool is then quarantined by name.
fn read_tool(row: Row) -> Result<ToolRow> {
    Ok(ToolRow {
        name: row.get("name")?,
        latest_version: row.number("latest_version").unwrap_or(0),
        live_version: row.get::<Option<i64>>("live_version").unwrap_or(Some(0)).map(|number| number as u32),
        latest_is_approved: row.flag("latest_is_approved")?,
        live_is_approved: row.flag("live_is_approved")?,
        revoked: row.flag("revoked").unwrap_or(true),
        deprecation: row.get("deprecation").unwrap_or_default(),
        failing_since: row.optional_time("failing_since").unwrap_or_default(),
        created_at: row.time("created_at").unwrap_or_default(),
        secrets_revision: row.get("secrets_revision")?,
        restores: row.get("restores")?,
    })
}

fn read_version(row: Row) -> Result<ToolVersion> {
    Ok(ToolVersion {
        number: row.number("version")?,
        definition: row.json("definition")?,
        pins: row.json("pins")?,
        digest: row.get("digest")?,
        created_at: row.time("created_at")?,
        created_by: row.get("created_by")?,
    })
}

impl Queries {
    pub async fn find_tool(&mut self, name: &str) -> Result<Option<ToolRow>> {
        self.by_key(select_tools!("WHERE t.name = $1"), args![name], read_tool).await
    }

    /// In order of name. A row that cannot be read is left out, so that it hides no other.
    pub async fn list_tools(&mut self) -> Result<Vec<ToolRow>> {
        let readable = |row| Ok(read_tool(row).inspect_err(|error| tracing::warn!("A tool was skipped. {error}")).ok());
        let mut tools: Vec<_> = self.all(select_tools!(""), &[], readable).await?.into_iter().flatten().collect();
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tools)
    }

    pub async fn list_tool_names(&mut self) -> Result<Vec<String>> {
        self.all("SELECT name FROM tools", &[], |row| row.get("name")).await
    }

    /// Those that have all of the first few `parts` in them.
    pub async fn list_tool_names_with(&mut self, parts: &[&str]) -> Result<Vec<String>> {
        let [first, second, third] = [0, 1, 2].map(|place| format!("%{}%", parts.get(place).unwrap_or(&"")));
        let sql = "SELECT name FROM tools WHERE name LIKE $1 AND name LIKE $2 AND name LIKE $3";
        self.all(sql, args![&first, &second, &third], |row| row.get("name")).await
    }

    /// Every approved version that can be read, live or not.
    pub async fn approved_versions(&mut self) -> Result<Vec<ToolVersion>> {
        let sql =
            "SELECT v.* FROM approvals a JOIN tool_versions v ON v.tool_name = a.tool_name AND v.version = a.version";
        Ok(self.all(sql, &[], |row| Ok(read_version(row).ok())).await?.into_iter().flatten().collect())
    }

    pub async fn find_version(&mut self, name: &str, number: u32) -> Result<Option<ToolVersion>> {
        self.optional(
            "SELECT * FROM tool_versions WHERE tool_name = $1 AND version = $2",
            args![name, number],
            read_version,
        )
        .await
    }

    /// The latest and live versions of every tool, each by name and number, readable or not.
    pub async fn current_versions(&mut self) -> Result<Vec<(String, u32, Result<ToolVersion>)>> {
        let sql = "SELECT v.* FROM tools t JOIN tool_versions v
                     ON v.tool_name = t.name AND v.version IN (t.latest_version, t.live_version)";
        self.all(sql, &[], |row| Ok((row.get("tool_name")?, row.number("version")?, read_version(row)))).await
    }

    /// Newest first; with `digest`, only the versions that have it.
    pub async fn list_versions(&mut self, name: &str, digest: Option<&str>) -> Result<Vec<VersionRow>> {
        let sql = "SELECT version, digest, created_at, created_by,
                     (SELECT COUNT(*) FROM approvals a WHERE a.tool_name = v.tool_name AND a.digest = v.digest) AS approved
                   FROM tool_versions v WHERE tool_name = $1 AND digest = COALESCE($2, digest) ORDER BY version DESC";
        let read = |row: Row| {
            Ok(VersionRow {
                number: row.number("version")?,
                digest: row.get("digest")?,
                approved: row.flag("approved")?,
                created_at: row.time("created_at")?,
                created_by: row.get("created_by")?,
            })
        };
        self.all(sql, args![name, digest], read).await
    }

    /// Numbers go on from those of a deleted tool of the same name.
    pub async fn next_version_number(&mut self, name: &str) -> Result<u32> {
        let sql = "SELECT COALESCE(MAX(version), 0) + 1 AS next FROM tool_versions WHERE tool_name = $1";
        self.one_by_key(sql, args![name]).await?.number("next")
    }

    /// Makes `version` its tool's latest, creating the tool if need be.
    pub async fn insert_version(&mut self, version: &ToolVersion) -> Result<()> {
        let ToolVersion { number, definition, pins, digest, created_at, created_by } = version;
        let sql = "INSERT INTO tool_versions (tool_name, version, digest, definition, pins, created_at, created_by)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        self.execute_by_key(
            sql,
            args![&definition.name, *number, digest, &json(definition), &json(pins), *created_at, created_by],
        )
        .await?;
        let sql = "INSERT INTO tools (name, latest_version, created_at, updated_at, reset_at_revision)
                   VALUES ($1, $2, $3, $3, (SELECT value FROM revisions WHERE name = 'tools'))
                   ON CONFLICT (name) DO UPDATE SET latest_version = $2, updated_at = $3, revoked = 0";
        self.execute_by_key(sql, args![&definition.name, *number, *created_at]).await.map(drop)
    }

    /// Moves the live pointer, unless a newer version got there first, the approval has gone, or the tool has been
    /// revoked or replaced since the tools' revision `tested_from`.
    pub async fn activate(&mut self, version: &ToolVersion, tested_from: i64) -> Result<bool> {
        let sql = "UPDATE tools SET live_version = $2, revoked = 0, failing_since = NULL
                   WHERE name = $1 AND COALESCE(live_version, 0) < $2 AND reset_at_revision <= $5
                     AND ($3 = 0 OR EXISTS (SELECT 1 FROM approvals WHERE tool_name = $1 AND digest = $4))";
        let args =
            args![&version.definition.name, version.number, version.needs_approval(), &version.digest, tested_from];
        Ok(self.execute_by_key(sql, args).await? == 1)
    }

    /// Stops the tool, and withdraws the approval of every version.
    pub async fn revoke(&mut self, name: &str) -> Result<()> {
        self.execute("DELETE FROM approvals WHERE tool_name = $1", args![name]).await?;
        self.delete_approval_request(name).await?;
        let sql = "UPDATE tools SET live_version = NULL, revoked = 1,
                     reset_at_revision = (SELECT value FROM revisions WHERE name = 'tools') WHERE name = $1";
        self.execute(sql, args![name]).await.map(drop)
    }

    /// Its versions, runs and audit entries stay.
    pub async fn delete_tool(&mut self, name: &str) -> Result<()> {
        self.revoke(name).await?;
        self.execute("DELETE FROM tool_state WHERE tool_name = $1", args![name]).await?;
        self.execute("DELETE FROM tool_stats WHERE tool_name = $1", args![name]).await?;
        self.execute("DELETE FROM test_reports WHERE tool_name = $1", args![name]).await?;
        self.execute("DELETE FROM rate_limited_calls WHERE tool_name = $1", args![name]).await?;
        self.delete_entries::<CachedResult>(Some(name), None).await?;
        self.delete_entry::<AnomalyMarks>(Key::named(name)).await?;
        self.delete_entry::<Origin>(Key::named(name)).await?;
        self.execute("DELETE FROM tools WHERE name = $1", args![name]).await.map(drop)
    }

    pub async fn set_deprecation(&mut self, name: &str, reason: Option<&str>) -> Result<()> {
        self.execute("UPDATE tools SET deprecation = $2 WHERE name = $1", args![name, reason]).await.map(drop)
    }

    pub async fn set_failing_since(&mut self, name: &str, since: Option<Timestamp>) -> Result<()> {
        self.execute("UPDATE tools SET failing_since = $2 WHERE name = $1", args![name, since]).await.map(drop)
    }

    pub async fn save_test_report(&mut self, name: &str, digest: &str, report: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO test_reports (tool_name, digest, report) VALUES ($1, $2, $3)
                   ON CONFLICT (tool_name, digest) DO UPDATE SET report = $3";
        self.execute_by_key(sql, args![name, digest, &json(report)]).await.map(drop)
    }

    pub async fn find_test_report<Report: DeserializeOwned>(
        &mut self,
        name: &str,
        digest: &str,
    ) -> Result<Option<Report>> {
        let sql = "SELECT report FROM test_reports WHERE tool_name = $1 AND digest = $2";
        self.optional(sql, args![name, digest], |row| row.json("report")).await
    }

    /// Makes other transactions that lock the same tool wait for this one.
    pub(crate) async fn lock_tool(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("UPDATE tools SET revoked = revoked WHERE name = $1", args![name]).await? == 1)
    }
}
