//! SQLite, which runs in the runner's own process and so is held to its one file.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::Arc;

use architect_api::sandbox::Refusal;
use architect_model::capability::SqlMode;
use architect_model::limits::TRANSFER_BYTES;
use libsqlite3_sys as ffi;
use serde_json::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteQueryResult, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, Row, SqlSafeStr, SqliteConnection, Statement, TypeInfo, ValueRef};

use super::failed;
use super::values::{binary, bind_by_value, check_parameter_count, collect, float, integer};
use crate::broker::files::OwnPaths;
use crate::broker::{Answer, Result};

/// Those that describe this database. Some others change settings of the whole process, or name files.
const HARMLESS_PRAGMAS: [&str; 11] = [
    "foreign_key_check",
    "foreign_key_list",
    "foreign_keys",
    "index_info",
    "index_list",
    "integrity_check",
    "page_count",
    "table_info",
    "table_list",
    "table_xinfo",
    "user_version",
];

pub struct Connection {
    connection: SqliteConnection,
    /// A statement is interrupted once this has been dropped, with its run.
    _alive: Arc<()>,
}

impl Connection {
    /// `location` is the URL after `sqlite:`.
    pub async fn open(location: &str, mode: SqlMode, own: &OwnPaths) -> Result<Self> {
        let path = location.trim_prefix("//").split('?').next().unwrap_or_default();
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        if !path.starts_with('/') {
            return Err(Refusal::failed("A SQLite URL holds a full path, as in sqlite:///var/data/app.db"));
        }
        let real_path = own.resolve(Path::new(&*path))?;
        let options = SqliteConnectOptions::new()
            .filename(real_path)
            .read_only(mode == SqlMode::Read)
            .create_if_missing(mode == SqlMode::Write);
        let mut connection = options.disable_statement_logging().connect().await.map_err(failed)?;

        let alive = Arc::new(());
        let mut handle = connection.lock_handle().await.map_err(failed)?;
        let watcher = Arc::downgrade(&alive);
        handle.set_progress_handler(10_000, move || watcher.strong_count() > 0);
        let database = handle.as_raw_handle().as_ptr();
        // SAFETY: the lock keeps the connection's thread out, and the authorizer is a plain function with no state.
        unsafe {
            ffi::sqlite3_set_authorizer(database, Some(authorize), std::ptr::null_mut());
            ffi::sqlite3_limit(database, ffi::SQLITE_LIMIT_ATTACHED, 0);
            ffi::sqlite3_limit(database, ffi::SQLITE_LIMIT_LENGTH, TRANSFER_BYTES as c_int);
            ffi::sqlite3_db_config(database, ffi::SQLITE_DBCONFIG_DEFENSIVE, 1, std::ptr::null_mut::<c_int>());
        }
        drop(handle);
        Ok(Self { connection, _alive: alive })
    }

    pub async fn query(&mut self, text: &str, params: &[Value]) -> Result<Answer> {
        // SQLite would take a missing value for NULL. A script whose statements build on each other cannot be prepared.
        let statement = self.connection.prepare(AssertSqlSafe(text).into_sql_str()).await;
        if let Some(wanted) = statement.ok().and_then(|statement| statement.parameters()?.right()) {
            check_parameter_count(wanted, params)?;
        }
        let query = params.iter().fold(sqlx::query(AssertSqlSafe(text)), bind_by_value);
        let answer = collect(self.connection.fetch_many(query), SqliteQueryResult::rows_affected, cell).await;
        answer.map_err(|refusal| match refusal.message.contains("authoriz") {
            true => Refusal::denied("A SQLite connection reaches its one file: no ATTACH, VACUUM, extensions, or PRAGMA that changes settings."),
            false => refusal,
        })
    }
}

/// `VACUUM INTO` attaches its target, so it is refused with `ATTACH`.
unsafe extern "C" fn authorize(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    _: *const c_char,
    _: *const c_char,
) -> c_int {
    let lower_case = |text: *const c_char| match text.is_null() {
        true => String::new(),
        // SAFETY: SQLite passes a C string that lasts for this call.
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy().to_lowercase(),
    };
    let is_allowed = match action {
        ffi::SQLITE_ATTACH => false,
        ffi::SQLITE_PRAGMA => HARMLESS_PRAGMAS.contains(&lower_case(first).as_str()),
        ffi::SQLITE_FUNCTION => !["load_extension", "fts3_tokenizer"].contains(&lower_case(second).as_str()),
        _ => true,
    };
    if is_allowed { ffi::SQLITE_OK } else { ffi::SQLITE_DENY }
}

/// By the value's own type, which need not be its column's.
fn cell(row: &SqliteRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        "INTEGER" => integer(row.try_get_unchecked::<i64, _>(index)?.into()),
        "REAL" => float(row.try_get_unchecked(index)?),
        "BLOB" => binary(row.try_get_unchecked::<&[u8], _>(index)?),
        _ => row.try_get_unchecked::<String, _>(index)?.into(),
    })
}
