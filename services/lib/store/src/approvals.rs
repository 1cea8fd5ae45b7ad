//! What people have approved, and what agents have asked them to.

use architect_model::time::Timestamp;
use architect_model::version::ToolVersion;

use crate::sql::Row;
use crate::{Queries, Result};

#[derive(Debug, Clone)]
pub struct ApprovalRow {
    pub tool_name: String,
    pub digest: String,
    pub version: u32,
    pub approved_by: String,
    pub approved_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct RequestRow {
    pub tool_name: String,
    pub requested_by: String,
    pub requested_at: Timestamp,
    pub reason: Option<String>,
    pub rejected_digest: Option<String>,
    pub rejected_by: Option<String>,
    pub rejection_note: Option<String>,
}

fn read_request(row: Row) -> Result<RequestRow> {
    Ok(RequestRow {
        tool_name: row.get("tool_name")?,
        requested_by: row.get("requested_by")?,
        requested_at: row.time("requested_at")?,
        reason: row.get("reason")?,
        rejected_digest: row.get("rejected_digest")?,
        rejected_by: row.get("rejected_by")?,
        rejection_note: row.get("rejection_note")?,
    })
}

impl Queries {
    /// Newest first.
    pub async fn list_approvals(&mut self, tool_name: Option<&str>) -> Result<Vec<ApprovalRow>> {
        let sql = "SELECT * FROM approvals WHERE tool_name = COALESCE($1, tool_name) ORDER BY approved_at DESC";
        let read = |row: Row| {
            Ok(ApprovalRow {
                tool_name: row.get("tool_name")?,
                digest: row.get("digest")?,
                version: row.number("version")?,
                approved_by: row.get("approved_by")?,
                approved_at: row.time("approved_at")?,
            })
        };
        self.all(sql, args![tool_name], read).await
    }

    /// False if this digest was approved already. Otherwise its tests must pass anew, now with real rights.
    pub async fn insert_approval(&mut self, version: &ToolVersion, approved_by: &str) -> Result<bool> {
        let name = &version.definition.name;
        self.delete_approval_request(name).await?;
        self.carry_state_over(name).await?;
        let sql =
            "INSERT INTO approvals (tool_name, digest, version, approved_by, approved_at) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tool_name, digest) DO NOTHING";
        let is_new =
            self.execute(sql, args![name, &version.digest, version.number, approved_by, Timestamp::now()]).await? == 1;
        if is_new {
            self.execute("DELETE FROM test_reports WHERE tool_name = $1 AND digest = $2", args![name, &version.digest])
                .await?;
        }
        Ok(is_new)
    }

    pub async fn find_approval_request(&mut self, tool_name: &str) -> Result<Option<RequestRow>> {
        self.optional("SELECT * FROM approval_requests WHERE tool_name = $1", args![tool_name], read_request).await
    }

    /// Those not yet answered, oldest first.
    pub async fn list_pending_requests(&mut self) -> Result<Vec<RequestRow>> {
        self.all(
            "SELECT * FROM approval_requests WHERE rejected_digest IS NULL ORDER BY requested_at",
            &[],
            read_request,
        )
        .await
    }

    pub async fn save_approval_request(&mut self, request: &RequestRow) -> Result<()> {
        let RequestRow { tool_name, requested_by, requested_at, reason, rejected_digest, rejected_by, rejection_note } =
            request;
        self.delete_approval_request(tool_name).await?;
        let sql = "INSERT INTO approval_requests
                     (tool_name, requested_by, requested_at, reason, rejected_digest, rejected_by, rejection_note)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let args = args![tool_name, requested_by, *requested_at, reason, rejected_digest, rejected_by, rejection_note];
        self.execute(sql, args).await.map(drop)
    }

    pub async fn delete_approval_request(&mut self, tool_name: &str) -> Result<()> {
        self.execute_by_key("DELETE FROM approval_requests WHERE tool_name = $1", args![tool_name]).await.map(drop)
    }
}
