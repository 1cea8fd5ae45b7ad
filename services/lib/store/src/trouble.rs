//! The failures that an operator can put right, and how.

use std::io::ErrorKind;

use rusqlite::ffi;
use sqlx::migrate::MigrateError;

use crate::sql::Target;
use crate::{Error, Result, Store};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    DiskFull,
    Unwritable,
    Corrupt,
}

impl Trouble {
    /// `code` is one of SQLite's extended result codes, or PostgreSQL's SQLSTATE.
    fn of_code(code: &str) -> Option<Self> {
        match code {
            // FULL, IOERR_SHMSIZE, disk_full
            "13" | "4874" | "53100" => Some(Self::DiskFull),
            // READONLY, CANTOPEN, READONLY_DIRECTORY
            "8" | "14" | "1544" => Some(Self::Unwritable),
            // CORRUPT, NOTADB, CORRUPT_INDEX
            "11" | "26" | "779" => Some(Self::Corrupt),
            _ => None,
        }
    }

    fn of_sqlx(error: &sqlx::Error) -> Option<Self> {
        Self::of_code(&error.as_database_error()?.code()?)
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::DiskFull => "Free some space on that disk, and try again.",
            Self::Unwritable => "Make the data folder and its files writable for this user, or set ARCHITECT_DATA_DIR.",
            Self::Corrupt => {
                "The file is damaged. Stop Architect, move the database and its -wal and -shm files to another \
                 folder, and run `architect restore` with your latest backup."
            }
        }
    }
}

impl Error {
    /// Damage to a SQLite file that no query has met.
    pub(crate) fn corrupt(finding: Option<&str>) -> Self {
        rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), finding.map(Into::into)).into()
    }

    pub fn trouble(&self) -> Option<Trouble> {
        match self {
            Self::Database(cause) => match cause.downcast_ref::<rusqlite::Error>() {
                Some(error) => Trouble::of_code(&error.sqlite_error()?.extended_code.to_string()),
                None => Trouble::of_sqlx(cause.downcast_ref::<sqlx::Error>()?),
            },
            Self::Migration(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => {
                Trouble::of_sqlx(error)
            }
            Self::File { source, .. } => match source.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some(Trouble::DiskFull),
                ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied => Some(Trouble::Unwritable),
                _ => None,
            },
            _ => None,
        }
    }

    /// For the installation's own database. The remedies would mislead about a backup, or the original's.
    pub fn with_remedy(&self) -> String {
        self.trouble().map_or_else(|| self.to_string(), |trouble| format!("{self}. {}", trouble.remedy()))
    }
}

impl Store {
    /// Reads all of a SQLite file. Otherwise damage shows only once a query meets it.
    pub async fn check_file(&self) -> Result<()> {
        let mut queries = self.read();
        if !matches!(queries.0, Target::Sqlite(_)) {
            return Ok(());
        }
        let verdict: String = queries.one("PRAGMA quick_check(1)", &[]).await?.get("quick_check")?;
        match verdict.lines().last() {
            Some("ok") => Ok(()),
            finding => Err(Error::corrupt(finding)),
        }
    }
}
