//! Whole copies of the database. A backup is a SQLite file, so one from an older release is migrated like any other.

use std::path::Path;

use architect_model::time::Timestamp;
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;

use crate::sql::{Arg, Cell};
use crate::{Location, Queries, Result, Revision, Store};

pub struct Backup {
    store: Store,
    /// Those that others refer to come first.
    tables: Vec<String>,
}

pub struct BackupLabel {
    pub taken_at: Timestamp,
    /// In hex, unless it is kept apart.
    pub master_key: Option<String>,
}

impl Backup {
    /// Creates the file if there is none, and writes to it in any case.
    pub async fn open(path: &Path) -> Result<Self> {
        let store = Store::open(&Location::Sqlite(path.into())).await?;
        store.check_file().await?;
        let mut queries = store.begin().await?;
        queries.execute("CREATE TABLE IF NOT EXISTS _backup (taken_at BIGINT NOT NULL, master_key TEXT)", &[]).await?;
        let sql =
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*' AND name NOT GLOB 'sqlite_*'
            AND name NOT GLOB '*[^a-z_]*' ORDER BY rowid";
        let tables = queries.all(sql, &[], |row| row.get("name")).await?;
        queries.commit().await?;
        Ok(Self { store, tables })
    }

    /// `None` if the file is not a backup.
    pub async fn label(&self) -> Result<Option<BackupLabel>> {
        let read = |row: crate::sql::Row| {
            Ok(BackupLabel { taken_at: row.time("taken_at")?, master_key: row.get("master_key")? })
        };
        self.store.read().optional("SELECT * FROM _backup", &[], read).await
    }

    /// Copies all that `snapshot` sees, and closes the file.
    pub async fn fill(self, snapshot: &mut Queries, master_key: Option<&str>) -> Result<()> {
        let mut queries = self.store.begin().await?;
        queries.replace_tables(&self.tables, snapshot).await?;
        queries.execute("INSERT INTO _backup VALUES ($1, $2)", args![Timestamp::now(), master_key]).await?;
        queries.commit().await?;
        self.store.close().await;
        Ok(())
    }

    /// A transaction on `target` in which nobody else writes.
    pub async fn begin_restore(&self, target: &Store) -> Result<Queries> {
        target.begin_alone(&self.tables).await
    }

    /// Its unfinished runs may have run since it was taken, so they are closed and not run again.
    pub async fn restore_into(&self, target: &mut Queries) -> Result<()> {
        let mut revisions = Vec::new();
        for revision in Revision::ALL {
            revisions.push((revision, target.revision(revision).await?));
        }
        target.replace_tables(&self.tables, &mut self.store.snapshot().await?).await?;
        // Replicas notice a change only if its counter goes up.
        for (revision, before) in revisions {
            target
                .execute("UPDATE revisions SET value = value + $2 + 1 WHERE name = $1", args![revision.name(), before])
                .await?;
        }
        target.execute("UPDATE runs SET status = 'running' WHERE status = 'queued'", &[]).await?;
        target.close_abandoned_runs(Timestamp(i64::MAX), "it had not ended when the backup was taken").await?;
        target.delete_ended_jobs().await
    }
}

impl Queries {
    /// Whether anyone has saved anything.
    pub async fn has_content(&mut self) -> Result<bool> {
        let sql = "SELECT 1 FROM tool_versions UNION ALL SELECT 1 FROM secrets UNION ALL SELECT 1 FROM tokens
            UNION ALL SELECT 1 FROM mcp_servers UNION ALL SELECT 1 FROM entries WHERE kind <> 'chore' LIMIT 1";
        Ok(self.optional(sql, &[], Ok).await?.is_some())
    }

    async fn replace_tables(&mut self, tables: &[String], source: &mut Queries) -> Result<()> {
        for table in tables.iter().rev() {
            self.execute(AssertSqlSafe(format!("DELETE FROM {table}")), &[]).await?;
        }
        for table in tables {
            // Its rows are numbered by the database that takes them.
            let is_serial = table == "audit_log";
            let mut rows =
                source.stream(format!("SELECT * FROM {table} {}", if is_serial { "ORDER BY id" } else { "" }));
            while let Some(row) = rows.try_next().await? {
                let cells = row.cells()?;
                let (mut columns, mut args) = (Vec::new(), Vec::new());
                for (column, cell) in cells.iter().filter(|(column, _)| !(is_serial && *column == "id")) {
                    args.push(match cell {
                        Cell::Null => continue,
                        Cell::Integer(number) => Arg::from(*number),
                        Cell::Real(number) => Arg::from(*number as i64),
                        Cell::Text(text) => text.into(),
                        Cell::Bytes(bytes) => bytes.as_slice().into(),
                    });
                    columns.push(format!("\"{}\"", column.replace('"', "\"\"")));
                }
                let numbers: Vec<_> = (1..=args.len()).map(|number| format!("${number}")).collect();
                let sql = format!("INSERT INTO {table} ({}) VALUES ({})", columns.join(","), numbers.join(","));
                self.execute(AssertSqlSafe(sql), &args).await?;
            }
        }
        Ok(())
    }
}
