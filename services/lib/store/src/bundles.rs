//! The npm packages of tools, bundled and kept by their hash.

use crate::sql::Row;
use crate::{Error, Queries, Result};

pub struct BundleRow {
    pub sha256: String,
    pub bytes: i64,
    /// Some version of some tool names it.
    pub is_used: bool,
}

impl Queries {
    pub async fn save_bundle(&mut self, sha256: &str, source: &str) -> Result<()> {
        let sql = "INSERT INTO bundles (sha256, source) VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE SET source = $2";
        self.execute(sql, args![sha256, source.as_bytes()]).await.map(drop)
    }

    pub async fn find_bundle(&mut self, sha256: &str) -> Result<Option<String>> {
        let read = |row: Row| String::from_utf8(row.get("source")?).map_err(|error| Error::Damaged(error.to_string()));
        self.optional("SELECT source FROM bundles WHERE sha256 = $1", args![sha256], read).await
    }

    pub async fn has_bundle(&mut self, sha256: &str) -> Result<bool> {
        Ok(self.optional("SELECT sha256 FROM bundles WHERE sha256 = $1", args![sha256], Ok).await?.is_some())
    }

    pub async fn list_bundles(&mut self) -> Result<Vec<BundleRow>> {
        let sql = "SELECT sha256, CAST(LENGTH(source) AS BIGINT) AS bytes,
                     (SELECT COUNT(*) FROM tool_versions WHERE pins LIKE '%' || sha256 || '%') AS uses FROM bundles";
        self.all(sql, &[], |row| {
            Ok(BundleRow { sha256: row.get("sha256")?, bytes: row.get("bytes")?, is_used: row.get::<i64>("uses")? > 0 })
        })
        .await
    }

    pub async fn delete_bundle(&mut self, sha256: &str) -> Result<()> {
        self.execute("DELETE FROM bundles WHERE sha256 = $1", args![sha256]).await.map(drop)
    }
}
