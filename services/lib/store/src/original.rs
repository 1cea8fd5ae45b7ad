//! Reads the original's database, without touching its files.

use std::path::Path;
use std::sync::Arc;

use rusqlite::types::Value as Cell;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use tempfile::TempDir;

use crate::sql::{Row, Target};
use crate::sqlite::Pool;
use crate::{Error, Queries, Result};

pub struct OriginalDatabase {
    pool: Arc<Pool>,
    _copy: TempDir,
}

impl OriginalDatabase {
    /// The original leaves its newest rows in the WAL, and opening that in place would rewrite both files.
    pub async fn open(file: &Path) -> Result<Self> {
        let failed = |source| Error::File { path: file.into(), source };
        let folder = tempfile::tempdir().map_err(failed)?;
        let (copy, wal) = (folder.path().join("original.db"), file.with_extension("db-wal"));
        for (from, to) in
            [(file, &copy), (&wal, &copy.with_extension("db-wal"))].into_iter().filter(|(from, _)| from.exists())
        {
            // Not `fs::copy`, which would keep a read-only mode.
            std::io::copy(
                &mut std::fs::File::open(from).map_err(failed)?,
                &mut std::fs::File::create(to).map_err(failed)?,
            )
            .map_err(failed)?;
        }
        Ok(Self { pool: Pool::of_one_writer(&copy), _copy: folder })
    }

    pub async fn has_table(&self, table: &str) -> Result<bool> {
        Ok(self.queries().optional("SELECT name FROM sqlite_master WHERE name = $1", args![table], Ok).await?.is_some())
    }

    /// Oldest first, each as an object. Older releases lack some tables, which then have no rows.
    pub async fn rows(&self, table: &'static str) -> Result<Vec<Value>> {
        let value = |cell| match cell {
            Cell::Null => Value::Null,
            Cell::Integer(number) => number.into(),
            Cell::Real(number) => number.into(),
            Cell::Text(text) => text.into(),
            Cell::Blob(bytes) => String::from_utf8_lossy_owned(bytes).into(),
        };
        let read = |row: Row| Ok(row.cells()?.into_iter().map(|(column, cell)| (column, value(cell))).collect());
        if !self.has_table(table).await? {
            return Ok(Vec::new());
        }
        let rows = self.queries().all(AssertSqlSafe(format!("SELECT * FROM {table} ORDER BY rowid")), &[], read).await;
        rows.map_err(|error| Error::Damaged(format!("the original's table {table} cannot be read. {error}")))
    }

    fn queries(&self) -> Queries {
        Queries(Target::Sqlite(self.pool.clone()))
    }
}
