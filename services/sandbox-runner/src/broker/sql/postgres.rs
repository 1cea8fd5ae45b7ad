//! PostgreSQL, whose protocol wants each parameter in the very type that the statement implies.

use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use architect_api::sandbox::Refusal;
use architect_model::capability::SqlMode;
use serde_json::Value;
use sqlx::postgres::types::PgInterval;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgHasArrayType, PgQueryResult, PgRow, PgTypeInfo, PgTypeKind};
use sqlx::types::chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use sqlx::types::{BigDecimal, Uuid};
use sqlx::{
    Arguments, AssertSqlSafe, ConnectOptions, Connection, Decode, Either, Encode, Executor, PgConnection, Postgres, Row,
};
use sqlx::{SqlSafeStr, Statement, Type, TypeInfo, ValueRef};

use super::failed;
use super::values::{binary, bytes_of, check_parameter_count, collect, float, integer, short_float};
use crate::broker::{Answer, Result};

pub async fn connect(options: PgConnectOptions, address: IpAddr, timeout: Duration) -> Result<PgConnection> {
    let mut connection = options.hostaddr(address).disable_statement_logging().connect().await.map_err(failed)?;
    // The server would otherwise go on working after the run has ended.
    connection
        .execute(AssertSqlSafe(format!("SET statement_timeout = {}", timeout.as_millis())))
        .await
        .map_err(failed)?;
    // From version 14 on, it can also notice that the run has gone.
    connection.execute("SET client_connection_check_interval = 250").await.ok();
    Ok(connection)
}

pub async fn query(connection: &mut PgConnection, mode: SqlMode, text: &str, params: &[Value]) -> Result<Answer> {
    if mode == SqlMode::Write {
        return run(connection, text, params).await;
    }
    // After its first query, a transaction can no longer be made writable.
    connection.execute("BEGIN READ ONLY; SELECT 1").await.map_err(failed)?;
    let answer = run(connection, text, params).await;
    connection.execute("ROLLBACK").await.map_err(failed)?;
    answer
}

async fn run(connection: &mut PgConnection, text: &str, params: &[Value]) -> Result<Answer> {
    // A prepared statement is exactly one statement.
    let mut statement = connection.prepare(AssertSqlSafe(text).into_sql_str()).await.map_err(failed)?;
    let mut types = statement.parameters().and_then(Either::left).unwrap_or_default().to_vec();
    check_parameter_count(types.len(), params)?;
    // A type that we cannot encode is sent as text, which the statement's own cast converts, as in `$1::interval`.
    let is_known = |wanted: &PgTypeInfo| bind(&mut PgArguments::default(), &Value::Null, name_of(wanted)).is_some();
    if !types.iter().all(is_known) {
        types
            .iter_mut()
            .filter(|wanted| !is_known(wanted))
            .for_each(|wanted| *wanted = <str as Type<Postgres>>::type_info());
        connection.clear_cached_statements().await.map_err(failed)?;
        statement = connection.prepare_with(AssertSqlSafe(text).into_sql_str(), &types).await.map_err(failed)?;
    }
    let mut arguments = PgArguments::default();
    for (number, (param, name)) in (1..).zip(params.iter().zip(types.iter().map(name_of))) {
        bind(&mut arguments, param, name).ok_or_else(|| {
            Refusal::failed(format!("Parameter ${number} cannot be passed as {name}. Check its value, or pass a string and write ${number}::text::{name}."))
        })?;
    }
    collect(connection.fetch_many(statement.query_with(arguments)), PgQueryResult::rows_affected, cell).await
}

/// The type whose binary form this one shares.
fn name_of(type_info: &PgTypeInfo) -> &str {
    match type_info.kind() {
        PgTypeKind::Enum(_) => "TEXT",
        PgTypeKind::Domain(base) => name_of(base),
        _ => type_info.name(),
    }
}

fn text_of(param: &Value) -> String {
    param.as_str().map_or_else(|| param.to_string(), str::to_owned)
}

fn parsed<T: FromStr>(param: &Value) -> Option<T> {
    text_of(param).parse().ok()
}

/// A time with no zone is taken as UTC, which is the connection's zone.
fn instant(param: &Value) -> Option<DateTime<Utc>> {
    let naive = || param.as_str()?.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok();
    parsed(param).or_else(|| naive().or_else(|| parsed::<NaiveDate>(param).map(Into::into)).map(|time| time.and_utc()))
}

fn bind(arguments: &mut PgArguments, param: &Value, type_name: &str) -> Option<()> {
    fn add<T>(
        arguments: &mut PgArguments,
        param: &Value,
        is_array: bool,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Option<()>
    where
        T: for<'q> Encode<'q, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        let nullable = |item: &Value| if item.is_null() { Some(None) } else { convert(item).map(Some) };
        match is_array && !param.is_null() {
            true => arguments.add(param.as_array()?.iter().map(nullable).collect::<Option<Vec<_>>>()?).ok(),
            false => arguments.add(nullable(param)?).ok(),
        }
    }
    let is_array = type_name.ends_with("[]");
    match type_name.trim_end_matches("[]") {
        "BOOL" => add::<bool>(arguments, param, is_array, parsed),
        "INT2" => add::<i16>(arguments, param, is_array, parsed),
        "INT4" => add::<i32>(arguments, param, is_array, parsed),
        "INT8" => add::<i64>(arguments, param, is_array, parsed),
        "FLOAT4" => add::<f32>(arguments, param, is_array, parsed),
        "FLOAT8" => add::<f64>(arguments, param, is_array, parsed),
        "NUMERIC" => add::<BigDecimal>(arguments, param, is_array, |item| {
            parsed::<f64>(item).filter(|number| number.is_finite()).and(parsed(item))
        }),
        "UUID" => add::<Uuid>(arguments, param, is_array, parsed),
        "TIME" => add::<NaiveTime>(arguments, param, is_array, parsed),
        "DATE" => add(arguments, param, is_array, |item| instant(item).map(|time| time.date_naive())),
        "TIMESTAMP" => add(arguments, param, is_array, |item| instant(item).map(|time| time.naive_utc())),
        "TIMESTAMPTZ" => add(arguments, param, is_array, instant),
        "BYTEA" => add(arguments, param, is_array, bytes_of),
        // As in node-postgres, a string is JSON text already.
        "JSONB" => add(arguments, param, is_array, |item| Some(parsed::<Value>(item).unwrap_or_else(|| item.clone()))),
        "JSON" | "TEXT" | "VARCHAR" | "CHAR" | "NAME" | "citext" => {
            add(arguments, param, is_array, |item| Some(text_of(item)))
        }

        _ => None,
    }
}

fn cell(row: &PgRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    if raw.is_null() {
        return Ok(Value::Null);
    }
    let kind = raw.type_info();
    let name = name_of(&kind);
    let cell = Cell { row, index, is_array: name.ends_with("[]") };
    match name.trim_end_matches("[]") {
        "BOOL" => cell.read::<bool>(Value::from),
        "INT2" => cell.read::<i16>(Value::from),
        "INT4" => cell.read::<i32>(Value::from),
        "INT8" => cell.read(|number: i64| integer(number.into())),
        "OID" => cell.read(|oid: sqlx::postgres::types::Oid| oid.0.into()),
        "FLOAT4" => cell.read(short_float),
        "FLOAT8" => cell.read(float),
        "NUMERIC" => {
            // The driver pads the digits to groups of four. The column's own scale is the fourth word of the value.
            let scale = raw
                .as_bytes()
                .ok()
                .filter(|_| !cell.is_array)
                .and_then(|bytes| Some(u16::from_be_bytes(*bytes.get(6..)?.first_chunk()?)));
            cell.read(|number: BigDecimal| {
                scale
                    .map_or_else(|| number.normalized(), |scale| number.with_scale(scale.into()))
                    .to_plain_string()
                    .into()
            })
        }
        "UUID" => cell.read(|id: Uuid| id.to_string().into()),
        // The driver panics on the infinite dates.
        "DATE" | "TIMESTAMP" | "TIMESTAMPTZ"
            if is_beyond_calendar(raw.as_bytes().unwrap_or_default(), cell.is_array) =>
        {
            Err(sqlx::Error::Decode("it is infinite, or a list of dates".into()))
        }
        "DATE" => cell.read(|date: NaiveDate| date.to_string().into()),
        "TIME" => cell.read(|time: NaiveTime| time.to_string().into()),
        "TIMESTAMP" => cell.read(|time: NaiveDateTime| format!("{time:?}").into()),
        "TIMESTAMPTZ" => cell.read(|time: DateTime<Utc>| format!("{time:?}").into()),
        "INTERVAL" => cell.read(|span: PgInterval| {
            format!("P{}M{}DT{}S", span.months, span.days, span.microseconds as f64 / 1e6).into()
        }),
        "BYTEA" => cell.read::<Vec<u8>>(binary),
        "JSON" | "JSONB" => cell.read::<Value>(std::convert::identity),
        "TEXT" | "VARCHAR" | "CHAR" | "\"CHAR\"" | "NAME" | "UNKNOWN" | "VOID" | "citext" | "xml" => {
            cell.read::<String>(Value::from)
        }
        other => Err(sqlx::Error::Decode(format!("its type is {other}").into())),
    }
}

/// Dates are days, and times are microseconds, since 2000. Both limits are about 100,000 years.
fn is_beyond_calendar(bytes: &[u8], is_array: bool) -> bool {
    is_array
        || bytes.try_into().is_ok_and(|days| i32::from_be_bytes(days).unsigned_abs() > 36_500_000)
        || bytes.try_into().is_ok_and(|microseconds| i64::from_be_bytes(microseconds).unsigned_abs() > 3 << 60)
}

struct Cell<'r> {
    row: &'r PgRow,
    index: usize,
    is_array: bool,
}

impl Cell<'_> {
    fn read<T: for<'r> Decode<'r, Postgres> + Type<Postgres>>(
        &self,
        convert: impl Fn(T) -> Value,
    ) -> sqlx::Result<Value> {
        if !self.is_array {
            return self.row.try_get_unchecked(self.index).map(convert);
        }
        let items: Vec<Option<T>> = self.row.try_get_unchecked(self.index)?;
        Ok(items.into_iter().map(|item| item.map_or(Value::Null, &convert)).collect())
    }
}
