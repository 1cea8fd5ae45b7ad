//! Who did what. An entry is written in the same transaction as the change that it describes.

use architect_model::time::Timestamp;
use serde_json::Value;

use crate::sql::{Filter, Row, json};
use crate::{Queries, Result};

#[derive(Debug, Clone)]
pub struct AuditRow {
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub tool_name: Option<String>,
    pub details: Value,
}

impl Queries {
    /// Drops the oldest entries beyond `max_rows`.
    pub async fn append_audit(&mut self, entry: &AuditRow, max_rows: u32) -> Result<()> {
        let sql =
            "INSERT INTO audit_log (at, actor, action, tool_name, details) VALUES ($1, $2, $3, $4, $5) RETURNING id";
        let inserted = self
            .one_by_key(sql, args![entry.at, &entry.actor, &entry.action, &entry.tool_name, &json(&entry.details)])
            .await?;
        let newest_to_drop = inserted.get::<i64>("id")? - i64::from(max_rows);
        if newest_to_drop > 0 {
            self.execute("DELETE FROM audit_log WHERE id <= $1", args![newest_to_drop]).await?;
        }
        Ok(())
    }

    /// Moves with every change that anyone makes.
    pub async fn last_audit_id(&mut self) -> Result<i64> {
        self.one_by_key("SELECT COALESCE(MAX(id), 0) AS last FROM audit_log", &[]).await?.get("last")
    }

    /// Newest first.
    pub async fn list_audit(
        &mut self,
        tool_name: Option<&str>,
        action: Option<&str>,
        limit: u32,
    ) -> Result<Vec<AuditRow>> {
        let filter = Filter::default().and("tool_name = ?", tool_name).and("action = ?", action);
        let read = |row: Row| {
            Ok(AuditRow {
                at: row.time("at")?,
                actor: row.get("actor")?,
                action: row.get("action")?,
                tool_name: row.get("tool_name")?,
                details: row.json("details")?,
            })
        };
        self.all(filter.newest("SELECT * FROM audit_log", limit), &filter.args, read).await
    }
}
