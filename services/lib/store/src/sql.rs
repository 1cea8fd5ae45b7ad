//! Runs one query text on either database. Values are only text, integers and bytes, which both treat alike.

use std::str::FromStr;

use architect_model::time::Timestamp;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Column, Decode, PgPool, Postgres, Row as _, SqlSafeStr, Sqlite, SqlitePool, Transaction, Type};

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
    Sqlite(SqlitePool),
    SqliteTransaction(Transaction<'static, Sqlite>),
    Postgres(PgPool),
    PostgresTransaction(Transaction<'static, Postgres>),
}

/// Binds the arguments, calls `$method` on whichever database this is, and converts what it gives.
macro_rules! run {
    ($self:ident, $sql:ident, $args:ident, $method:ident, $from_sqlite:expr, $from_postgres:expr) => {
        match &mut $self.0 {
            Target::Sqlite(pool) => run!(@bind $sql, $args).$method(&*pool).await.map($from_sqlite),
            Target::SqliteTransaction(open) => run!(@bind $sql, $args).$method(&mut **open).await.map($from_sqlite),
            Target::Postgres(pool) => run!(@bind $sql, $args).$method(&*pool).await.map($from_postgres),
            Target::PostgresTransaction(open) => run!(@bind $sql, $args).$method(&mut **open).await.map($from_postgres),
        }
    };
    (@bind $sql:ident, $args:ident) => {
        $args.iter().fold(sqlx::query($sql), |query, arg| match *arg {
            // PostgreSQL refuses NUL in text. What must come back exactly is stored as JSON, which escapes it.
            Arg::Text(Some(text)) if text.contains('\0') => query.bind(text.replace('\0', "\u{fffd}")),
            Arg::Text(text) => query.bind(text),
            Arg::Integer(number) => query.bind(number),
            Arg::Bytes(bytes) => query.bind(bytes),
        })
    };
}

impl Queries {
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Target::SqliteTransaction(open) => Ok(open.commit().await?),
            Target::PostgresTransaction(open) => Ok(open.commit().await?),
            Target::Sqlite(_) | Target::Postgres(_) => Ok(()),
        }
    }

    /// The number of rows changed.
    pub(crate) async fn execute(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<u64> {
        Ok(run!(self, sql, args, execute, |done| done.rows_affected(), |done| done.rows_affected())?)
    }

    pub(crate) async fn all<T>(
        &mut self,
        sql: impl SqlSafeStr,
        args: &[Arg<'_>],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.rows(sql.into_sql_str(), args).await?.into_iter().map(read).collect()
    }

    pub(crate) async fn optional<T>(
        &mut self,
        sql: impl SqlSafeStr,
        args: &[Arg<'_>],
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, args, read).await?.pop())
    }

    pub(crate) async fn one(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Row> {
        self.optional(sql, args, Ok).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    /// For more rows than should be in memory at once.
    pub(crate) fn stream(&mut self, sql: String) -> BoxStream<'_, sqlx::Result<Row>> {
        let sql = sqlx::AssertSqlSafe(sql);
        match &mut self.0 {
            Target::Sqlite(pool) => sqlx::query(sql).fetch(&*pool).map_ok(Row::Sqlite).boxed(),
            Target::SqliteTransaction(open) => sqlx::query(sql).fetch(&mut **open).map_ok(Row::Sqlite).boxed(),
            Target::Postgres(pool) => sqlx::query(sql).fetch(&*pool).map_ok(Row::Postgres).boxed(),
            Target::PostgresTransaction(open) => sqlx::query(sql).fetch(&mut **open).map_ok(Row::Postgres).boxed(),
        }
    }

    async fn rows(&mut self, sql: sqlx::SqlStr, args: &[Arg<'_>]) -> sqlx::Result<Vec<Row>> {
        run!(self, sql, args, fetch_all, |rows| rows.into_iter().map(Row::Sqlite).collect(), |rows| rows
            .into_iter()
            .map(Row::Postgres)
            .collect())
    }
}

pub(crate) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// A value of a column whose type is not known beforehand.
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Row {
    pub fn cells(&self) -> Result<Vec<(&str, Cell)>> {
        let columns: Vec<_> = match self {
            Self::Sqlite(row) => row.columns().iter().map(Column::name).collect(),
            Self::Postgres(row) => row.columns().iter().map(Column::name).collect(),
        };
        let cell = |column| {
            let text = self.get::<Option<String>>(column).map(|text| text.map_or(Cell::Null, Cell::Text));
            text.or_else(|_| self.get(column).map(Cell::Integer))
                .or_else(|_| self.get(column).map(Cell::Bytes))
                .or_else(|_| self.get(column).map(Cell::Real))
        };
        columns.into_iter().map(|column| Ok((column, cell(column)?))).collect()
    }

    pub fn get<T>(&self, column: &str) -> Result<T>
    where
        T: for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>,
    {
        let value = match self {
            Self::Sqlite(row) => row.try_get(column),
            Self::Postgres(row) => row.try_get(column),
        };
        value.map_err(|error| Error::Damaged(error.to_string()))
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
