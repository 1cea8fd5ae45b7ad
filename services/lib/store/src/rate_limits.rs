//! The recent calls of tools that have a rate limit.

use architect_model::time::Timestamp;

use crate::{Queries, Result};

impl Queries {
    /// Counts a call, unless one of the `(window in ms, calls allowed)` is full: then it gives the time to retry at.
    pub async fn admit_call(
        &mut self,
        name: &str,
        windows: &[(i64, u32)],
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        self.lock_tool(name).await?;
        let mut retry_at = None;
        for &(window_ms, allowed) in windows {
            let sql = "SELECT called_at FROM rate_limited_calls WHERE tool_name = $1 AND called_at > $2
                       ORDER BY called_at DESC LIMIT 1 OFFSET $3";
            let blocking = self
                .optional(sql, args![name, now.0 - window_ms, allowed.saturating_sub(1)], |row| row.time("called_at"))
                .await?;
            retry_at = retry_at.max(blocking.map(|called_at| Timestamp(called_at.0 + window_ms)));
        }
        if retry_at.is_none() {
            let longest_ms = windows.iter().map(|(window_ms, _)| *window_ms).max().unwrap_or_default();
            self.execute(
                "DELETE FROM rate_limited_calls WHERE tool_name = $1 AND called_at <= $2",
                args![name, now.0 - longest_ms],
            )
            .await?;
            self.execute("INSERT INTO rate_limited_calls (tool_name, called_at) VALUES ($1, $2)", args![name, now])
                .await?;
        }
        Ok(retry_at)
    }

    pub async fn forget_call(&mut self, name: &str, called_at: Timestamp) -> Result<()> {
        self.execute("DELETE FROM rate_limited_calls WHERE tool_name = $1 AND called_at = $2", args![name, called_at])
            .await
            .map(drop)
    }
}
