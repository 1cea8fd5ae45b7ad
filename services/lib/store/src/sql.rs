//! Runs one query text on either database. Values are only text, integers and bytes, which both treat alike.

use std::str::FromStr;
use std::sync::Arc;

use architect_model::time::Timestamp;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use rusqlite::types::{FromSql, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{Column, Decode, PgPool, Postgres, Row as _, SqlSafeStr, SqlStr, Transaction, Type};

use crate::sqlite::{self, Pace};
use crate::{Error, Result};

macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::sql::Arg::from($value)),*] };
}

/// PostgreSQL wants to know the type of a NULL too.
#[derive(Clone, Copy)]
pub(crate) enum Arg<'a> {
    Text(Option<&'a str>),
    Integer(Option<i64>),
    Bytes(&'a [u8]),
}

macro_rules! arg_from {
    ($($source:ty => |$value:ident| $arg:expr;)+) => {$(
        impl<'a> From<$source> for Arg<'a> {
            fn from($value: $source) -> Self {
                $arg
            }
        }
    )+};
}

arg_from! {
    &'a str => |text| Arg::Text(Some(text));
    &'a String => |text| Arg::Text(Some(text));
    Option<&'a str> => |text| Arg::Text(text);
    &'a Option<String> => |text| Arg::Text(text.as_deref());
    &'a [u8] => |bytes| Arg::Bytes(bytes);
    i64 => |number| Arg::Integer(Some(number));
    u32 => |number| Arg::Integer(Some(number.into()));
    bool => |flag| Arg::Integer(Some(flag.into()));
    Timestamp => |time| Arg::Integer(Some(time.0));
    Option<Timestamp> => |time| Arg::Integer(time.map(|time| time.0));
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain JSON")
}

/// Every query of the store is a method of this. In a transaction, nothing is kept until [`Queries::commit`].
pub struct Queries(pub(crate) Target);

pub(crate) enum Target {
    Sqlite(Arc<sqlite::Pool>),
    SqliteTransaction(sqlite::Lease),
    Postgres(PgPool),
    PostgresTransaction(Transaction<'static, Postgres>),
}

/// PostgreSQL refuses NUL in text. What must come back exactly is stored as JSON, which escapes it.
pub(crate) fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn for_postgres(sql: SqlStr, args: &[Arg<'_>]) -> Query<'static, Postgres, PgArguments> {
    args.iter().fold(sqlx::query(sql), |query, arg| match *arg {
        Arg::Text(Some(text)) if text.contains('\0') => query.bind(without_nul(text)),
        Arg::Text(text) => query.bind(text),
        Arg::Integer(number) => query.bind(number),
        Arg::Bytes(bytes) => query.bind(bytes),
    })
}

/// Otherwise the statements that follow a failed one would each be committed alone.
fn unless_rolled_back(open: &sqlite::Lease) -> Result<&sqlite::Lease> {
    open.is_in_transaction().then_some(open).ok_or_else(|| Error::Database("the transaction was rolled back".into()))
}

impl Queries {
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Target::SqliteTransaction(open) => Ok(open.execute("COMMIT", &[], Pace::Any).map(drop)?),
            Target::PostgresTransaction(open) => Ok(open.commit().await?),
            Target::Sqlite(_) | Target::Postgres(_) => Ok(()),
        }
    }

    /// The number of rows changed.
    pub(crate) async fn execute(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<u64> {
        self.change(sql.into_sql_str(), args, Pace::Any).await
    }

    /// The same, for a statement that goes straight to its row.
    pub(crate) async fn execute_by_key(&mut self, sql: &'static str, args: &[Arg<'_>]) -> Result<u64> {
        self.change(sql.into_sql_str(), args, Pace::Quick).await
    }

    async fn change(&mut self, sql: SqlStr, args: &[Arg<'_>], pace: Pace) -> Result<u64> {
        Ok(match &mut self.0 {
            Target::Sqlite(pool) => pool.lease().await?.execute(sql.as_str(), args, pace)?,
            Target::SqliteTransaction(open) => unless_rolled_back(open)?.execute(sql.as_str(), args, pace)?,
            Target::Postgres(pool) => for_postgres(sql, args).execute(&*pool).await?.rows_affected(),
            Target::PostgresTransaction(open) => for_postgres(sql, args).execute(&mut **open).await?.rows_affected(),
        })
    }

    pub(crate) async fn all<T>(
        &mut self,
        sql: impl SqlSafeStr,
        args: &[Arg<'_>],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.rows(sql.into_sql_str(), args, Pace::Any).await?.into_iter().map(read).collect()
    }

    pub(crate) async fn optional<T>(
        &mut self,
        sql: impl SqlSafeStr,
        args: &[Arg<'_>],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, args, read).await?.pop())
    }

    /// The same, for a statement that goes straight to its row.
    pub(crate) async fn by_key<T>(
        &mut self,
        sql: &'static str,
        args: &[Arg<'_>],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.rows(sql.into_sql_str(), args, Pace::Quick).await?.pop().map(read).transpose()
    }

    pub(crate) async fn one_by_key(&mut self, sql: &'static str, args: &[Arg<'_>]) -> Result<Row> {
        self.by_key(sql, args, Ok).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    pub(crate) async fn one(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Row> {
        self.optional(sql, args, Ok).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    /// For more rows than should be in memory at once, in a transaction.
    pub(crate) fn stream(&mut self, sql: String) -> BoxStream<'_, Result<Row>> {
        match &mut self.0 {
            Target::SqliteTransaction(open) => open.stream(sql).map_ok(Row::Sqlite).boxed(),
            Target::PostgresTransaction(open) => {
                sqlx::query(sqlx::AssertSqlSafe(sql)).fetch(&mut **open).map_ok(Row::Postgres).err_into().boxed()
            }
            Target::Sqlite(_) | Target::Postgres(_) => unreachable!("only snapshots are copied"),
        }
    }

    async fn rows(&mut self, sql: SqlStr, args: &[Arg<'_>], pace: Pace) -> Result<Vec<Row>> {
        let of_sqlite = |rows: Vec<_>| rows.into_iter().map(Row::Sqlite).collect();
        let of_postgres = |rows: Vec<_>| rows.into_iter().map(Row::Postgres).collect();
        Ok(match &mut self.0 {
            Target::Sqlite(pool) => of_sqlite(pool.lease().await?.rows(sql.as_str(), args, pace)?),
            Target::SqliteTransaction(open) => of_sqlite(unless_rolled_back(open)?.rows(sql.as_str(), args, pace)?),
            Target::Postgres(pool) => of_postgres(for_postgres(sql, args).fetch_all(&*pool).await?),
            Target::PostgresTransaction(open) => of_postgres(for_postgres(sql, args).fetch_all(&mut **open).await?),
        })
    }
}

pub(crate) enum Row {
    Sqlite(sqlite::Row),
    Postgres(PgRow),
}

impl Row {
    /// For columns whose types are not known beforehand.
    pub fn cells(&self) -> Result<Vec<(&str, Value)>> {
        let cell = |column| {
            let text = self.get::<Option<String>>(column).map(Value::from);
            text.or_else(|_| self.get(column).map(Value::Integer)).or_else(|_| self.get(column).map(Value::Blob))
        };
        match self {
            Self::Sqlite(row) => Ok(row.columns.iter().map(String::as_str).zip(row.values.iter().cloned()).collect()),
            Self::Postgres(row) => row.columns().iter().map(Column::name).map(|name| Ok((name, cell(name)?))).collect(),
        }
    }

    pub fn get<T: FromSql + for<'r> Decode<'r, Postgres> + Type<Postgres>>(&self, column: &str) -> Result<T> {
        let damaged = |error: &dyn std::fmt::Display| Error::Damaged(format!("{column}: {error}"));
        match self {
            Self::Sqlite(row) => {
                let place =
                    row.columns.iter().position(|name| name == column).ok_or_else(|| damaged(&"it is missing"))?;
                T::column_result((&row.values[place]).into()).map_err(|error| damaged(&error))
            }
            Self::Postgres(row) => row.try_get(column).map_err(|error| damaged(&error)),
        }
    }

    pub fn number(&self, column: &str) -> Result<u32> {
        Ok(self.get::<i64>(column)? as u32)
    }

    pub fn flag(&self, column: &str) -> Result<bool> {
        Ok(self.get::<i64>(column)? != 0)
    }

    pub fn time(&self, column: &str) -> Result<Timestamp> {
        self.get(column).map(Timestamp)
    }

    pub fn optional_time(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.get::<Option<i64>>(column)?.map(Timestamp))
    }

    pub fn word<T: FromStr<Err = String>>(&self, column: &str) -> Result<T> {
        self.get::<String>(column)?.parse().map_err(Error::Damaged)
    }

    /// NULL reads as JSON's null.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let text: Option<String> = self.get(column)?;
        serde_json::from_str(text.as_deref().unwrap_or("null"))
            .map_err(|error| Error::Damaged(format!("{column}: {error}")))
    }
}

/// A `WHERE` clause of only the conditions that apply, which lets both databases pick the right index.
#[derive(Default)]
pub(crate) struct Filter<'a> {
    conditions: Vec<String>,
    pub args: Vec<Arg<'a>>,
}

impl<'a> Filter<'a> {
    /// `?` in `condition` stands for `value`.
    pub fn and(mut self, condition: &'static str, value: Option<impl Into<Arg<'a>>>) -> Self {
        if let Some(value) = value {
            self.args.push(value.into());
            self.conditions.push(condition.replace('?', &format!("${}", self.args.len())));
        }
        self
    }

    pub fn and_if(mut self, applies: bool, condition: &'static str) -> Self {
        self.conditions.extend(applies.then(|| condition.to_owned()));
        self
    }

    /// The newest `limit` rows of `select` that pass.
    pub fn newest(&self, select: &'static str, limit: u32) -> sqlx::AssertSqlSafe<String> {
        let conditions = if self.conditions.is_empty() { "1 = 1".to_owned() } else { self.conditions.join(" AND ") };
        sqlx::AssertSqlSafe(format!("{select} WHERE {conditions} ORDER BY id DESC LIMIT {limit}"))
    }
}

/// `values` in lists of one length, each with its parameters joined by commas, so that one prepared statement serves.
/// The last list is filled up with repeats.
pub(crate) fn in_lists<'a>(
    values: &'a [&'a str],
    each: fn(usize) -> String,
) -> impl Iterator<Item = (String, Vec<Arg<'a>>)> {
    const LENGTH: usize = 32;
    let list = (1..=LENGTH).map(each).collect::<Vec<_>>().join(",");
    values
        .chunks(LENGTH)
        .map(move |chunk| (list.clone(), chunk.iter().cycle().take(LENGTH).map(|value| (*value).into()).collect()))
}
