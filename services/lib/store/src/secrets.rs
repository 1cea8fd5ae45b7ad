//! Sealed values: secrets, and the MCP servers whose settings may hold credentials.

use architect_model::actor::Actor;
use architect_model::time::Timestamp;

use crate::sql::Row;
use crate::{Queries, Result};

#[derive(Debug, Clone)]
pub struct SecretRow {
    pub name: String,
    pub sealed: Vec<u8>,
    pub entered_by: String,
    pub by_person: bool,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct SecretRequestRow {
    pub name: String,
    pub reason: Option<String>,
    pub requested_by: String,
    pub requested_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct McpServerRow {
    pub name: String,
    pub sealed: Vec<u8>,
    pub added_by: String,
    pub added_at: Timestamp,
}

/// What a secret's value is sealed under, so that it opens as no other.
pub fn secret_label(name: &str) -> String {
    format!("secret:{name}")
}

pub fn mcp_server_label(name: &str) -> String {
    format!("mcp:{name}")
}

fn read_secret(row: Row) -> Result<SecretRow> {
    Ok(SecretRow {
        name: row.get("name")?,
        sealed: row.get("sealed")?,
        entered_by: row.get("entered_by")?,
        by_person: row.flag("by_person")?,
        updated_at: row.time("updated_at")?,
    })
}

impl Queries {
    pub async fn list_secrets(&mut self) -> Result<Vec<SecretRow>> {
        self.all("SELECT * FROM secrets ORDER BY name", &[], read_secret).await
    }

    pub async fn find_secret(&mut self, name: &str) -> Result<Option<SecretRow>> {
        self.optional("SELECT * FROM secrets WHERE name = $1", args![name], read_secret).await
    }

    pub async fn save_secret(&mut self, name: &str, sealed: &[u8], actor: &Actor) -> Result<()> {
        self.delete_secret_request(name).await?;
        let sql = "INSERT INTO secrets (name, sealed, entered_by, by_person, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $5)
                   ON CONFLICT (name) DO UPDATE SET sealed = $2, entered_by = $3, by_person = $4, updated_at = $5";
        self.execute(sql, args![name, sealed, &actor.name, actor.is_person(), Timestamp::now()]).await.map(drop)
    }

    pub async fn reseal_secret(&mut self, name: &str, sealed: &[u8]) -> Result<()> {
        self.execute("UPDATE secrets SET sealed = $2 WHERE name = $1", args![name, sealed]).await.map(drop)
    }

    pub async fn delete_secret(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM secrets WHERE name = $1", args![name]).await? == 1)
    }

    pub async fn list_secret_requests(&mut self) -> Result<Vec<SecretRequestRow>> {
        let read = |row: Row| {
            Ok(SecretRequestRow {
                name: row.get("name")?,
                reason: row.get("reason")?,
                requested_by: row.get("requested_by")?,
                requested_at: row.time("requested_at")?,
            })
        };
        self.all("SELECT * FROM secret_requests ORDER BY requested_at", &[], read).await
    }

    pub async fn save_secret_request(&mut self, request: &SecretRequestRow) -> Result<()> {
        let sql = "INSERT INTO secret_requests (name, reason, requested_by, requested_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (name) DO UPDATE SET reason = $2, requested_by = $3, requested_at = $4";
        self.execute(sql, args![&request.name, &request.reason, &request.requested_by, request.requested_at])
            .await
            .map(drop)
    }

    pub async fn delete_secret_request(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM secret_requests WHERE name = $1", args![name]).await? == 1)
    }

    pub async fn list_mcp_servers(&mut self) -> Result<Vec<McpServerRow>> {
        let read = |row: Row| {
            Ok(McpServerRow {
                name: row.get("name")?,
                sealed: row.get("sealed")?,
                added_by: row.get("added_by")?,
                added_at: row.time("added_at")?,
            })
        };
        self.all("SELECT * FROM mcp_servers ORDER BY name", &[], read).await
    }

    pub async fn save_mcp_server(&mut self, server: &McpServerRow) -> Result<()> {
        let sql = "INSERT INTO mcp_servers (name, sealed, added_by, added_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (name) DO UPDATE SET sealed = $2, added_by = $3, added_at = $4";
        self.execute(sql, args![&server.name, server.sealed.as_slice(), &server.added_by, server.added_at])
            .await
            .map(drop)
    }

    pub async fn delete_mcp_server(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM mcp_servers WHERE name = $1", args![name]).await? == 1)
    }
}
