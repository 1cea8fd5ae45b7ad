//! The `sql` capability. Each run has connections of its own, so no setting or transaction reaches another run.

mod mysql;
mod postgres;
mod read_only;
mod sqlite;
mod values;

use std::collections::HashMap;
use std::net::IpAddr;

use architect_api::sandbox::{Provisions, Refusal};
use architect_model::capability::{Reach, SqlMode};
use architect_model::testing::SqlMock;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Broker, Result, from_egress, not_granted};

#[derive(Deserialize)]
pub struct Request {
    connection: String,
    text: String,
    params: Vec<Value>,
    /// Which of the params were Dates, and are now ISO 8601 text.
    dates: Vec<usize>,
}

impl Request {
    pub fn describe(&self) -> String {
        format!("{}: {}", self.connection, self.text)
    }
}

/// Statements run one at a time, in the order in which they were made.
#[derive(Default)]
pub struct Connections(tokio::sync::Mutex<HashMap<String, Connection>>);

enum Connection {
    Postgres(sqlx::PgConnection),
    MySql(sqlx::MySqlConnection),
    Sqlite(sqlite::Connection),
}

fn failed(error: sqlx::Error) -> Refusal {
    match error.as_database_error() {
        Some(error) => Refusal { code: error.code().map(Into::into), ..Refusal::failed(error.message()) },
        None => Refusal::failed(error),
    }
}

/// The parser's own error could quote the URL.
fn bad_url(_: sqlx::Error) -> Refusal {
    Refusal::failed("The connection's URL is not valid. Its form is postgres://user:password@host:5432/database.")
}

impl Broker<'_> {
    pub(super) async fn sql(&self, request: Request) -> Result<Answer> {
        let Request { connection: name, text, params, dates } = &request;
        let mode = self
            .run
            .grants
            .sql_mode(name)
            .ok_or_else(|| not_granted(&format!("use the database {name}"), &format!("sql:read:{name}")))?;
        if mode == SqlMode::Read && !read_only::is_query(text) {
            return Err(not_granted(&format!("run anything but a query on {name}"), &format!("sql:write:{name}")));
        }
        let Some(provisions) = self.provisions() else { return self.mocked_sql(text) };
        let mut open = self.databases.0.lock().await;
        if !open.contains_key(name) {
            let url = provisions
                .connections
                .get(name)
                .ok_or_else(|| Refusal::failed(format!("The secret {name} is not set.")))?;
            open.insert(name.clone(), self.connect(url.as_ref().map_err(Refusal::denied)?, mode, provisions).await?);
        }
        match open.get_mut(name).expect("just opened") {
            Connection::Postgres(connection) => postgres::query(connection, mode, text, params).await,
            Connection::MySql(connection) => mysql::query(connection, mode, text, params, dates).await,
            Connection::Sqlite(connection) => connection.query(text, params).await,
        }
    }

    async fn connect(&self, url: &str, mode: SqlMode, provisions: &Provisions) -> Result<Connection> {
        let check = async |host: &str, port: u16| -> Result<IpAddr> {
            let no_host = || Refusal::denied("A connection's URL must name a host. Unix sockets are not used.");
            let host = match host.parse() {
                Ok(address) => url::Host::Ipv6(address),
                Err(_) => url::Host::parse(host).map_err(|_| no_host())?,
            };
            let host = match &host {
                url::Host::Domain(name) => url::Host::Domain(name.as_str()),
                url::Host::Ipv4(address) => url::Host::Ipv4(*address),
                url::Host::Ipv6(address) => url::Host::Ipv6(*address),
            };
            let found =
                self.runner.shared.egress.resolve(host, port, Reach::Private, &self.own_services(provisions)).await;
            // A server that listens on `localhost` may well do so on IPv4 alone.
            let preferred =
                found.map_err(|error| from_egress(&error))?.into_iter().min_by_key(|address| address.is_ipv6());
            preferred.map(|address| address.ip()).ok_or_else(no_host)
        };
        match url.trim().split_once(':').unwrap_or_default() {
            ("postgres" | "postgresql", _) => {
                let options: sqlx::postgres::PgConnectOptions = url.trim().parse().map_err(bad_url)?;
                let address =
                    check(if options.get_socket().is_some() { "" } else { options.get_host() }, options.get_port())
                        .await?;
                postgres::connect(options, address, self.timeout()).await.map(Connection::Postgres)
            }
            ("mysql" | "mariadb", _) => {
                let options: sqlx::mysql::MySqlConnectOptions = url.trim().parse().map_err(bad_url)?;
                let address =
                    check(if options.get_socket().is_some() { "" } else { options.get_host() }, options.get_port())
                        .await?;
                mysql::connect(options, address, self.timeout()).await.map(Connection::MySql)
            }
            ("sqlite", path) => {
                sqlite::Connection::open(path, mode, &self.own_paths(provisions)).await.map(Connection::Sqlite)
            }
            _ => Err(Refusal::failed("A connection's URL starts with postgres://, mysql:// or sqlite://.")),
        }
    }

    fn mocked_sql(&self, text: &str) -> Result<Answer> {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let statement = words(text);
        let mock = self.pick_mock(
            |mocks| &mocks.sql,
            |mock: &SqlMock| statement.to_lowercase().contains(&words(&mock.query).to_lowercase()),
        );
        let start = &statement[..statement.floor_char_boundary(60)];
        match mock
            .ok_or_else(|| Refusal::unmocked("this statement", json!({ "sql": [{ "query": start, "rows": [] }] })))?
        {
            SqlMock { error: Some(error), .. } => Err(Refusal::failed(error)),
            SqlMock { rows, .. } => Ok(Answer::of(json!({ "rows": rows, "rowCount": rows.len() }))),
        }
    }
}
