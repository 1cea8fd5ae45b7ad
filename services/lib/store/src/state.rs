//! Each tool's small private store.

use crate::{Queries, Result};

/// Whose state, and whether the version asking was approved by a person.
#[derive(Debug, Clone, Copy)]
pub struct StateOwner<'a> {
    pub tool_name: &'a str,
    pub approved: bool,
}

impl Queries {
    /// The value as JSON text.
    pub async fn get_state(&mut self, owner: StateOwner<'_>, key: &str) -> Result<Option<String>> {
        let sql = "SELECT value FROM tool_state WHERE tool_name = $1 AND key = $2 AND approved = $3";
        self.by_key(sql, args![owner.tool_name, key, owner.approved], |row| row.get("value")).await
    }

    pub async fn list_state_keys(&mut self, owner: StateOwner<'_>) -> Result<Vec<String>> {
        let sql = "SELECT key FROM tool_state WHERE tool_name = $1 AND approved = $2";
        self.all(sql, args![owner.tool_name, owner.approved], |row| row.get("key")).await
    }

    /// The bytes that the tool's state then takes. `None` if the tool is gone.
    pub async fn set_state(&mut self, owner: StateOwner<'_>, key: &str, value: &str) -> Result<Option<usize>> {
        let sql = "INSERT INTO tool_state (tool_name, key, value, size, approved) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tool_name, approved, key) DO UPDATE SET value = $3, size = $4";
        let size = (key.len() + value.len()) as i64;
        if !self.lock_tool(owner.tool_name).await? {
            return Ok(None);
        }
        self.execute(sql, args![owner.tool_name, key, value, size, owner.approved]).await?;
        let sql = "SELECT CAST(SUM(size) AS BIGINT) AS total FROM tool_state WHERE tool_name = $1 AND approved = $2";
        Ok(Some(self.one(sql, args![owner.tool_name, owner.approved]).await?.get::<i64>("total")? as usize))
    }

    /// A tool that is approved for the first time starts from the state that it had.
    pub(crate) async fn carry_state_over(&mut self, tool_name: &str) -> Result<()> {
        let sql = "INSERT INTO tool_state (tool_name, approved, key, value, size)
                   SELECT tool_name, 1, key, value, size FROM tool_state WHERE tool_name = $1
                     AND NOT EXISTS (SELECT 1 FROM tool_state WHERE tool_name = $1 AND approved = 1)
                     AND NOT EXISTS (SELECT 1 FROM approvals WHERE tool_name = $1)";
        self.execute(sql, args![tool_name]).await.map(drop)
    }

    pub async fn delete_state(&mut self, owner: StateOwner<'_>, key: &str) -> Result<bool> {
        let sql = "DELETE FROM tool_state WHERE tool_name = $1 AND key = $2 AND approved = $3";
        Ok(self.execute(sql, args![owner.tool_name, key, owner.approved]).await? == 1)
    }
}
