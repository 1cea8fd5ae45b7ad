//! Connections to a SQLite file.
//!
//! A statement runs on the thread that asks for it. sqlx gives each connection a thread of its own, and the trip there
//! and back takes several times as long as most statements do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{CachedStatement, Connection, OpenFlags, Result, ToSql};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::{block_in_place, spawn_blocking};

use crate::open::PATIENCE;
use crate::sql::Arg;

const STATEMENTS_KEPT: usize = 128;

/// Shared only with the thread that feeds a stream.
type Shared = Arc<Mutex<Connection>>;

pub struct Pool {
    path: PathBuf,
    access: OpenFlags,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<Shared>>,
}

/// Dropping it rolls back what it has not committed.
pub struct Lease {
    connection: Shared,
    pool: Arc<Pool>,
    _place: OwnedSemaphorePermit,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// The statement goes straight to a few rows, so other tasks can wait for it.
    Quick,
    /// Other tasks move to another thread meanwhile, which costs more than a quick statement.
    Any,
}

pub struct Row {
    pub columns: Arc<[String]>,
    pub values: Vec<Value>,
}

impl Pool {
    pub fn of_readers(path: &Path) -> Arc<Self> {
        Self::new(path, OpenFlags::SQLITE_OPEN_READ_ONLY, 4)
    }

    /// SQLite has one writer at a time. Queueing for one connection is quicker than retrying on its lock.
    pub fn of_one_writer(path: &Path) -> Arc<Self> {
        Self::new(path, OpenFlags::SQLITE_OPEN_READ_WRITE, 1)
    }

    fn new(path: &Path, access: OpenFlags, size: usize) -> Arc<Self> {
        Arc::new(Self { path: path.into(), access, places: Semaphore::new(size).into(), idle: Mutex::default() })
    }

    pub async fn lease(self: &Arc<Self>) -> crate::Result<Lease> {
        let place = tokio::time::timeout(PATIENCE, self.places.clone().acquire_owned()).await;
        let _place = place.map_err(|_| sqlx::Error::PoolTimedOut)?.expect("it is never closed");
        let idle = self.idle.lock().pop();
        Ok(Lease {
            connection: idle.map_or_else(|| block_in_place(|| self.connect()), Ok)?,
            pool: self.clone(),
            _place,
        })
    }

    fn connect(&self) -> Result<Shared> {
        let connection = Connection::open_with_flags(&self.path, self.access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
        Ok(Arc::new(connection.into()))
    }

    pub fn close_idle(&self) {
        self.idle.lock().clear();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let connection = self.connection.lock();
        if connection.is_autocommit() || connection.execute_batch("ROLLBACK").is_ok() {
            self.pool.idle.lock().push(self.connection.clone());
        }
    }
}

impl Lease {
    /// The number of rows changed.
    pub fn execute(&self, sql: &str, args: &[Arg<'_>], pace: Pace) -> Result<u64> {
        self.rows(sql, args, pace).map(|_| self.connection.lock().changes())
    }

    pub fn rows(&self, sql: &str, args: &[Arg<'_>], pace: Pace) -> Result<Vec<Row>> {
        let run = || rows_of(&mut prepare(&self.connection.lock(), sql, args)?).collect();
        match pace {
            Pace::Quick => run(),
            Pace::Any => block_in_place(run),
        }
    }

    /// After some errors, such as a full disk, SQLite rolls a transaction back by itself.
    pub fn is_in_transaction(&self) -> bool {
        !self.connection.lock().is_autocommit()
    }

    pub fn stream(&self, sql: String) -> impl Stream<Item = crate::Result<Row>> {
        let ((sender, mut rows), connection) = (mpsc::channel(16), self.connection.clone());
        let feeding = spawn_blocking(move || {
            for row in rows_of(&mut prepare(&connection.lock(), &sql, &[])?) {
                let Ok(()) = sender.blocking_send(row?) else { break };
            }
            crate::Result::Ok(())
        });
        let failure = async { feeding.await.unwrap_or_else(|panic| Err(crate::Error::Database(panic.into()))).err() };
        stream::poll_fn(move |context| rows.poll_recv(context))
            .map(Ok)
            .chain(stream::once(failure).flat_map(stream::iter).map(Err))
    }
}

fn prepare<'c>(connection: &'c Connection, sql: &str, args: &[Arg<'_>]) -> Result<CachedStatement<'c>> {
    // To SQLite, `$2` is a name, and `?2` the second parameter. No query has a `$` for anything else.
    let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
    for (number, arg) in (1..).zip(&args[..statement.parameter_count()]) {
        statement.raw_bind_parameter(number, arg)?;
    }
    Ok(statement)
}

fn rows_of<'s>(statement: &'s mut CachedStatement<'_>) -> impl Iterator<Item = Result<Row>> + 's {
    let columns: Arc<[String]> = statement.column_names().map(Into::into).collect();
    // Text that is not UTF-8 becomes bytes, so that it spoils its own row and no other.
    let own = |value: ValueRef<'_>| value.try_into().or_else(|_| value.as_bytes().map(|bytes| bytes.to_vec().into()));
    statement.raw_query().mapped(move |row| {
        let values = (0..columns.len()).map(|column| Ok(own(row.get_ref(column)?)?)).collect::<Result<_>>()?;
        Ok(Row { columns: columns.clone(), values })
    })
}

impl ToSql for Arg<'_> {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(match self {
            Arg::Text(Some(text)) if text.contains('\0') => crate::sql::without_nul(text).into(),
            Arg::Text(text) => ToSqlOutput::Borrowed((*text).into()),
            Arg::Integer(number) => ToSqlOutput::Owned((*number).into()),
            Arg::Bytes(bytes) => (*bytes).into(),
        })
    }
}
