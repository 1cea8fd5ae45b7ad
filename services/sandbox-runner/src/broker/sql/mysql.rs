//! MySQL and MariaDB.

use std::net::IpAddr;
use std::time::Duration;

use architect_model::capability::SqlMode;
use serde_json::Value;
use sqlx::mysql::types::MySqlTime;
use sqlx::mysql::{MySqlConnectOptions, MySqlQueryResult, MySqlRow, MySqlSslMode};
use sqlx::types::chrono::{NaiveDate, NaiveDateTime};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySql, MySqlConnection, Row, Type, TypeInfo, ValueRef};

use super::failed;
use super::values::{binary, bind_by_value, collect, float, integer, short_float};
use crate::broker::{Answer, Result};

pub async fn connect(options: MySqlConnectOptions, address: IpAddr, timeout: Duration) -> Result<MySqlConnection> {
    // Checking the certificate's name needs the name, and then ties the connection to it anyway.
    let checks_name = matches!(options.get_ssl_mode(), MySqlSslMode::VerifyIdentity);
    let options = if checks_name { options } else { options.host(&address.to_string()) };
    let mut connection = options.disable_statement_logging().connect().await.map_err(failed)?;
    // The server would otherwise go on working after the run has ended. Each of the two knows one of these.
    for setting in [
        format!("max_execution_time = {}", timeout.as_millis()),
        format!("max_statement_time = {}", timeout.as_secs_f64()),
    ] {
        connection.execute(AssertSqlSafe(format!("SET SESSION {setting}"))).await.ok();
    }
    Ok(connection)
}

pub async fn query(
    connection: &mut MySqlConnection,
    mode: SqlMode,
    text: &str,
    params: &[Value],
    dates: &[usize],
) -> Result<Answer> {
    if mode == SqlMode::Read {
        connection.execute("SET SESSION TRANSACTION READ ONLY").await.map_err(failed)?;
    }
    // MySQL cannot prepare these.
    if ["begin", "start transaction"].contains(&text.trim().trim_end_matches(';').to_lowercase().as_str()) {
        return collect(connection.fetch_many("START TRANSACTION"), MySqlQueryResult::rows_affected, cell).await;
    }
    // MySQL refuses the Z of ISO 8601. The connection's zone is UTC.
    let mut params = params.to_vec();
    for &index in dates {
        if let Some(Value::String(date)) = params.get_mut(index) {
            *date = date.replace('T', " ").replace('Z', "");
        }
    }
    let query = params.iter().fold(sqlx::query(AssertSqlSafe(text)), bind_by_value);
    collect(connection.fetch_many(query), MySqlQueryResult::rows_affected, cell).await
}

fn cell(row: &MySqlRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    let is_text = <str as Type<MySql>>::compatible(&raw.type_info());
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        name if name.ends_with("UNSIGNED") || name == "YEAR" || name == "BIT" => {
            integer(row.try_get_unchecked::<u64, _>(index)?.into())
        }
        name if name.ends_with("INT") || name == "BOOLEAN" => integer(row.try_get_unchecked::<i64, _>(index)?.into()),
        // The driver gives these names to text with a binary collation too. Only the character set tells them apart.
        name if (name.ends_with("BLOB") || name.ends_with("BINARY") || name == "GEOMETRY") && !is_text => {
            binary(row.try_get_unchecked::<&[u8], _>(index)?)
        }
        "FLOAT" => short_float(row.try_get(index)?),
        "DOUBLE" => float(row.try_get(index)?),
        "DATE" => row.try_get::<NaiveDate, _>(index)?.to_string().into(),
        "TIME" => {
            let time = row.try_get::<MySqlTime, _>(index)?.to_string();
            (if time.find(':') == Some(1) { format!("0{time}") } else { time }).into()
        }
        "DATETIME" => format!("{:?}", row.try_get_unchecked::<NaiveDateTime, _>(index)?).into(),
        // The driver sets the connection's zone to UTC.
        "TIMESTAMP" => format!("{:?}Z", row.try_get_unchecked::<NaiveDateTime, _>(index)?).into(),
        "JSON" => row.try_get(index)?,
        _ => row.try_get_unchecked::<String, _>(index)?.into(),
    })
}
