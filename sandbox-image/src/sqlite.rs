//! SQLite in memory, for `node:sqlite`. It runs inside the jail and under its memory cap, so it needs no capability.

use std::cell::RefCell;

use deno_core::{GarbageCollected, op2, v8};
use deno_error::JsErrorBox;
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, MAIN_DB};
use serde_json::{Map, Value, json};

const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// The two bytes of a database's header that say it has a write-ahead log, which a copy in memory cannot.
const JOURNAL_MODE: std::ops::Range<usize> = 18..20;

pub struct Database(RefCell<Connection>);

// SAFETY: it holds no reference that the collector would have to follow.
unsafe impl GarbageCollected for Database {
    fn trace(&self, _: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static std::ffi::CStr {
        c"Database"
    }
}

fn failed(error: impl ToString) -> JsErrorBox {
    JsErrorBox::generic(error.to_string())
}

#[op2]
#[cppgc]
pub fn op_sqlite_open(#[buffer(copy)] mut image: Vec<u8>) -> Result<Database, JsErrorBox> {
    let mut connection = Connection::open_in_memory().map_err(failed)?;
    if !image.is_empty() {
        image.get_mut(JOURNAL_MODE).into_iter().for_each(|mode| mode.fill(1));
        connection.deserialize_read_exact(MAIN_DB, image.as_slice(), image.len(), false).map_err(failed)?;
    }
    // A large sort would otherwise look for a temporary file.
    connection.execute_batch("PRAGMA temp_store = MEMORY").map_err(failed)?;
    Ok(Database(connection.into()))
}

#[op2(fast)]
pub fn op_sqlite_exec(#[cppgc] database: &Database, #[string] sql: &str) -> Result<(), JsErrorBox> {
    database.0.borrow().execute_batch(sql).map_err(failed)
}

#[op2]
#[string]
pub fn op_sqlite_query(
    #[cppgc] database: &Database,
    #[string] sql: &str,
    #[string] params: &str,
) -> Result<String, JsErrorBox> {
    let (positional, named): (Vec<Value>, Map<String, Value>) = serde_json::from_str(params).map_err(failed)?;
    let connection = database.0.borrow();
    let mut statement = connection.prepare_cached(sql).map_err(failed)?;
    let mut positional = positional.iter();
    for index in 1..=statement.parameter_count() {
        let given = match statement.parameter_name(index).filter(|name| !name.starts_with('?')) {
            Some(name) => named.get(name).or_else(|| named.get(&name[1..])).or_else(|| positional.next()),
            None => positional.next(),
        };
        statement.raw_bind_parameter(index, given.map_or(SqlValue::Null, to_sql)).map_err(failed)?;
    }
    if positional.next().is_some() {
        return Err(failed("There are more values than the statement has parameters."));
    }
    let columns: Vec<String> = statement.column_names().map(Into::into).collect();
    let rows =
        statement.raw_query().mapped(|row| (0..columns.len()).map(|index| row.get_ref(index).map(to_json)).collect());
    let rows: Vec<Vec<Value>> = rows.collect::<Result<_, _>>().map_err(failed)?;
    let last_id = to_json(ValueRef::Integer(connection.last_insert_rowid()));
    Ok(json!({ "columns": columns, "rows": rows, "changes": connection.changes(), "lastInsertRowid": last_id })
        .to_string())
}

fn to_sql(value: &Value) -> SqlValue {
    let whole = value.as_i64().or_else(|| value["bigint"].as_str()?.parse().ok()).map(SqlValue::Integer);
    let bytes = || hex::decode(value["hex"].as_str()?).ok().map(SqlValue::Blob);
    let other =
        || value.as_f64().map(SqlValue::Real).or_else(|| value.as_str().map(|text| SqlValue::Text(text.into())));
    whole.or_else(bytes).or_else(other).unwrap_or(SqlValue::Null)
}

fn to_json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) if number.unsigned_abs() > MAX_SAFE_INTEGER => {
            json!({ "bigint": number.to_string() })
        }
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => json!({ "hex": hex::encode(bytes) }),
    }
}
