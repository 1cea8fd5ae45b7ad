//! Connects to the database and brings its tables up to date.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::pool::PoolOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, SqlSafeStr, SqliteConnection};

use crate::sql::{Queries, Target};
use crate::sqlite::{Pace, Pool};
use crate::{Error, Result};

/// A released migration never changes: sqlx keeps its checksum.
const MIGRATIONS: [(&str, &str); 1] = [("initial", include_str!("../migrations/0001_initial.sql"))];

pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
/// sqlx pauses for up to a fifth of this between tries to connect, which delays service after a restart.
const POSTGRES_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres { url: String },
}

impl Location {
    /// The host and port of the database's server. One that is reached by a socket may listen on that port too.
    pub fn server(&self) -> Option<(String, u16)> {
        let Self::Postgres { url } = self else { return None };
        let options: sqlx::postgres::PgConnectOptions = url.parse().ok()?;
        let is_local = options.get_socket().is_some() || options.get_host().starts_with('/');
        Some((if is_local { "127.0.0.1" } else { options.get_host() }.into(), options.get_port()))
    }
}

#[derive(Clone)]
pub struct Store(Pools);

#[derive(Clone)]
enum Pools {
    Sqlite { readers: Arc<Pool>, writer: Arc<Pool> },
    Postgres(PgPool),
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        match location {
            Location::Sqlite(path) => open_sqlite(path).await,
            Location::Postgres { url } => open_postgres(url).await,
        }
        .map(Self)
    }

    /// For queries that change nothing.
    pub fn read(&self) -> Queries {
        Queries(match &self.0 {
            Pools::Sqlite { readers, .. } => Target::Sqlite(readers.clone()),
            Pools::Postgres(pool) => Target::Postgres(pool.clone()),
        })
    }

    /// Starts a transaction. It is on disk when `commit` returns.
    pub async fn begin(&self) -> Result<Queries> {
        Ok(Queries(match &self.0 {
            Pools::Sqlite { writer, .. } => begin_on(writer, "BEGIN IMMEDIATE").await?,
            Pools::Postgres(pool) => Target::PostgresTransaction(pool.begin().await?),
        }))
    }

    /// For queries that must all see the database as it was at one moment.
    pub async fn snapshot(&self) -> Result<Queries> {
        Ok(Queries(match &self.0 {
            Pools::Sqlite { readers, .. } => begin_on(readers, "BEGIN").await?,
            Pools::Postgres(pool) => {
                Target::PostgresTransaction(pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
            }
        }))
    }

    /// Starts a transaction during which nobody else writes to `tables`, as is always so on SQLite.
    pub(crate) async fn begin_alone(&self, tables: &[String]) -> Result<Queries> {
        let started = Instant::now();
        loop {
            let mut queries = self.begin().await?;
            let Pools::Postgres(_) = self.0 else { return Ok(queries) };
            // Waiting for one table while holding another could deadlock.
            match queries
                .execute(AssertSqlSafe(format!("LOCK TABLE {} IN EXCLUSIVE MODE NOWAIT", tables.join(","))), &[])
                .await
            {
                Err(_) if started.elapsed() < PATIENCE => drop(queries),
                locked => return locked.map(|_| queries),
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Leaves all of a SQLite database in its one file.
    pub(crate) fn close(self) {
        if let Pools::Sqlite { readers, writer } = self.0 {
            readers.close_idle();
            writer.close_idle();
        }
    }

    pub fn kind(&self) -> &'static str {
        match self.0 {
            Pools::Sqlite { .. } => "SQLite",
            Pools::Postgres(_) => "PostgreSQL",
        }
    }
}

async fn begin_on(pool: &Arc<Pool>, statement: &str) -> Result<Target> {
    let lease = pool.lease().await?;
    lease.execute(statement, &[], Pace::Any)?;
    Ok(Target::SqliteTransaction(lease))
}

async fn open_sqlite(path: &Path) -> Result<Pools> {
    // SQLite's migrations take no lock of their own, and several processes may start on one file.
    let lock_path = path.with_extension("lock");
    let lock = create_private(&lock_path)?;
    lock.lock().map_err(|source| Error::File { path: lock_path, source })?;
    // SQLite takes an empty file for a new database, and deletes its WAL. Only one that we left unfinished is new.
    let unfinished_mark = path.with_added_extension("new");
    if !path.exists() {
        create_private(&unfinished_mark)?;
        create_private(path)?;
    } else if path.metadata().is_ok_and(|file| file.len() == 0) && !unfinished_mark.exists() {
        return Err(Error::corrupt(Some("the file is empty")));
    }
    let writer = Pool::of_one_writer(path);
    writer.lease().await?.execute("PRAGMA journal_mode = WAL", &[], Pace::Any)?;
    std::fs::remove_file(unfinished_mark).ok();
    let options = SqliteConnectOptions::new().filename(path).busy_timeout(PATIENCE);
    let mut connection = SqliteConnection::connect_with(&options).await?;
    migrator("INTEGER PRIMARY KEY").run(&mut connection).await.map_err(migration_error)?;
    connection.close().await?;
    Ok(Pools::Sqlite { readers: Pool::of_readers(path), writer })
}

fn create_private(path: &Path) -> Result<std::fs::File> {
    OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map_err(|source| Error::File { path: path.into(), source })
}

async fn open_postgres(url: &str) -> Result<Pools> {
    // A pool would retry until its timeout, and then not say what was wrong.
    let mut connection = PgConnection::connect(url).await?;
    migrator("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY").run(&mut connection).await.map_err(migration_error)?;
    connection.close().await?;
    // Only a connection that has been idle is checked, since the server may have restarted meanwhile.
    let pool = PoolOptions::new().max_connections(10).acquire_timeout(POSTGRES_PATIENCE).test_before_acquire(false);
    let pool = pool.before_acquire(|connection: &mut PgConnection, usage| {
        Box::pin(async move { Ok(usage.idle_for < Duration::from_millis(250) || connection.ping().await.is_ok()) })
    });
    Ok(Pools::Postgres(pool.connect_lazy(url)?))
}

fn migrator(serial_key: &str) -> Migrator {
    let migrations = MIGRATIONS.iter().zip(1..).map(|((name, sql), version)| {
        let sql = AssertSqlSafe(sql.replace("SERIAL_KEY", serial_key)).into_sql_str();
        Migration::new(version, (*name).into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(migrations.collect())
}

fn migration_error(error: MigrateError) -> Error {
    match error {
        MigrateError::VersionMissing(_) => Error::NewerRelease,
        other => Error::Migration(other),
    }
}
