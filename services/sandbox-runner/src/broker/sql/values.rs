//! Between a tool's JSON and a database's parameters and rows, as far as all the databases agree.

use architect_api::sandbox::Refusal;
use architect_model::limits::{SQL_ROWS, TRANSFER_BYTES, size_text};
use architect_model::testing::as_base64;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, TryStreamExt};
use serde_json::{Map, Value, json};
use sqlx::query::Query;
use sqlx::{Column, Database, Either, Encode, Type};

use super::failed;
use crate::broker::{Answer, Result};

/// JavaScript's numbers are exact up to here. Larger integers come back as strings.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub fn check_parameter_count(wanted: usize, given: &[Value]) -> Result<()> {
    if wanted == given.len() {
        return Ok(());
    }
    Err(Refusal::failed(format!("The statement takes {wanted} parameters, but got {}.", given.len())))
}

pub fn integer(number: i128) -> Value {
    if number.unsigned_abs() <= MAX_SAFE_INTEGER.into() { (number as i64).into() } else { number.to_string().into() }
}

pub fn float(number: f64) -> Value {
    if number.is_finite() { number.into() } else { number.to_string().replace("inf", "Infinity").into() }
}

/// By way of its shortest text, so that 0.1 stays 0.1.
pub fn short_float(number: f32) -> Value {
    float(number.to_string().parse().unwrap_or(f64::NAN))
}

pub fn binary(bytes: impl AsRef<[u8]>) -> Value {
    json!({ "base64": BASE64_STANDARD.encode(bytes) })
}

pub fn bytes_of(param: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(as_base64(param)?).ok()
}

/// For the databases that convert a parameter to the type that they need.
pub fn bind_by_value<'q, Db: Database>(
    query: Query<'q, Db, Db::Arguments>,
    param: &Value,
) -> Query<'q, Db, Db::Arguments>
where
    for<'t> Option<String>: Encode<'t, Db> + Type<Db>,
    for<'t> i64: Encode<'t, Db> + Type<Db>,
    for<'t> f64: Encode<'t, Db> + Type<Db>,
    for<'t> Vec<u8>: Encode<'t, Db> + Type<Db>,
{
    match (param, param.as_i64(), param.as_f64(), bytes_of(param)) {
        (_, Some(whole), ..) => query.bind(whole),
        (_, _, Some(number), _) => query.bind(number),
        (.., Some(bytes)) => query.bind(bytes),
        (Value::Null, ..) => query.bind(None::<String>),
        (Value::Bool(flag), ..) => query.bind(i64::from(*flag)),
        (Value::String(text), ..) => query.bind(Some(text.clone())),
        (json, ..) => query.bind(Some(json.to_string())),
    }
}

/// Reads a statement's rows into `{rows, rowCount}`, up to the limits.
pub async fn collect<Done, Row: sqlx::Row>(
    mut results: impl Stream<Item = sqlx::Result<Either<Done, Row>>> + Unpin,
    rows_affected: impl Fn(&Done) -> u64,
    cell: impl Fn(&Row, usize) -> sqlx::Result<Value>,
) -> Result<Answer> {
    let (mut json, mut rows, mut affected) = (String::from(r#"{"rows":["#), 0, 0);
    while let Some(result) = results.try_next().await.map_err(failed)? {
        let row = match result {
            Either::Left(done) => {
                affected += rows_affected(&done);
                continue;
            }
            Either::Right(row) => row,
        };
        let mut object = Map::new();
        for column in row.columns() {
            let name = column.name();
            let unreadable = |error| {
                Refusal::failed(format!("The column {name} cannot be read ({error}). Cast it to text in the query."))
            };
            if object.insert(name.into(), cell(&row, column.ordinal()).map_err(unreadable)?).is_some() {
                return Err(Refusal::failed(format!(
                    "Two columns are named {name}, so one would be lost. Rename one with AS."
                )));
            }
        }
        json.extend([if rows == 0 { "" } else { "," }, &Value::Object(object).to_string()]);
        rows += 1;
        if rows > SQL_ROWS || json.len() > TRANSFER_BYTES {
            return Err(Refusal::failed(format!(
                "The result is over the limit of {SQL_ROWS} rows or {}. Page it with LIMIT.",
                size_text(TRANSFER_BYTES)
            )));
        }
    }
    json += &format!(r#"],"rowCount":{}}}"#, if rows > 0 { rows as u64 } else { affected });
    Ok(Answer { json, bytes: Default::default() })
}
