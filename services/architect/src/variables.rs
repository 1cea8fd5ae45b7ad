//! Every setting, declared once with its default and its meaning. `architect settings` prints this table.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::Result;

use crate::environment;

pub struct Setting<Kind> {
    pub name: &'static str,
    pub default: Kind,
}

/// A default that is the same everywhere.
pub struct Fixed<T>(pub T);
/// The same, with the values that are allowed.
pub struct Number<T>(T, RangeInclusive<T>);
/// Words for what holds when the setting is left out.
pub struct Unset(&'static str);

macro_rules! declare {
    ($($heading:literal { $(#[doc = $meaning:literal] $name:ident: $kind:ty = $default:expr;)* })*) => {
        $($(pub const $name: Setting<$kind> = Setting { name: stringify!($name), default: $default };)*)*

        pub fn reference() -> String {
            [$(section($heading, &[$($name.describe($meaning)),*])),*].join("\n\n")
        }
    };
}

declare! {
    "Data" {
        /// The data folder.
        ARCHITECT_DATA_DIR: Unset = Unset("`architect` in `XDG_DATA_HOME` or `~/.local/share`");
        /// A `postgres://` or `sqlite://` URL.
        ARCHITECT_DATABASE_URL: Unset = Unset("`architect.db` in the data folder");
        /// The key for secrets, as 64 hex digits, or `NEW,OLD` while it is rotated.
        ARCHITECT_MASTER_KEY: Unset = Unset("`master.key` in the data folder");
        /// Changes kept in the audit log. Runs do not count.
        ARCHITECT_AUDIT_MAX_ROWS: Number<u32> = Number(10_000, 1..=100_000_000);
        /// How long the record of a run is kept. Statistics stay.
        ARCHITECT_RUN_RETENTION_DAYS: Number<u64> = Number(30, 1..=36_500);
    }
    "Addresses" {
        /// The address to listen on, for every port.
        ARCHITECT_BIND: Fixed<IpAddr> = Fixed(IpAddr::V4(Ipv4Addr::LOCALHOST));
        /// The port of the dashboard, `/mcp`, `/api` and `/health`.
        ARCHITECT_PORT: Number<u16> = Number(3001, 1..=u16::MAX);
        /// The address in links, with no path. `https` makes the cookie `Secure`.
        ARCHITECT_PUBLIC_URL: Unset = Unset("`http://localhost:PORT`");
        /// `Host` names to accept beside loopback and the public URL's.
        ARCHITECT_ALLOWED_HOSTS: Unset = Unset("None");
        /// The port of webhooks, opened once one exists.
        ARCHITECT_WEBHOOK_PORT: Number<u16> = Number(3002, 1..=u16::MAX);
        /// The address in webhooks' URLs, with no path.
        ARCHITECT_WEBHOOK_URL: Unset = Unset("`http://localhost:WEBHOOK_PORT`");
        /// The NATS server, with any `user:password@` or `token@`.
        ARCHITECT_NATS_URL: Unset = Unset("None: one process");
        /// More `HOST:PORT` pairs that no tool may reach. Runners must be able to resolve each.
        ARCHITECT_OWN_SERVICES: Unset = Unset("None");
        /// The marketplaces, each `owner/repo` or `https://HOST/owner/repo`, or `none`. The default is the original's.
        ARCHITECT_MARKETPLACES: Fixed<&str> = Fixed("ageborn-dev/architect-mcp-marketplace");
    }
    "Running tools" {
        /// nsjail's file.
        ARCHITECT_NSJAIL: Unset = Unset("On `PATH`, or beside `architect`");
        /// Runs computing at once on a runner. A run that waits does not count.
        ARCHITECT_SANDBOX_POOL: Unset = Unset("4 for each core");
        /// Runs before a jail is replaced.
        ARCHITECT_SANDBOX_MAX_EXEC: Number<usize> = Number(10_000, 1..=1_000_000_000);
        /// Memory for each run.
        ARCHITECT_SANDBOX_MEMORY_MB: Number<usize> = Number(128, 16..=65_536);
        /// How long an MCP call runs before it is answered with its run's id.
        ARCHITECT_REPLY_WITHIN_SECONDS: Number<u64> = Number(45, 1..=86_400);
        /// The persona that `architect stdio` is held to. It must exist.
        ARCHITECT_PERSONA: Unset = Unset("None");
        /// The time zone of tools, and the default of schedules.
        TZ: Unset = Unset("The machine's");
    }
    "Operations" {
        /// The port of `/live`, `/ready` and `/metrics`.
        ARCHITECT_OPS_PORT: Unset = Unset("None");
        /// How long a service that is stopping lets its work finish.
        ARCHITECT_SHUTDOWN_SECONDS: Number<u64> = Number(30, 0..=86_400);
        /// A `tracing` filter. Logs go to standard error.
        ARCHITECT_LOG: Fixed<&str> = Fixed("error,architect=info");
        /// `text` or `json`.
        ARCHITECT_LOG_FORMAT: Fixed<&str> = Fixed("text");
        /// The collector, for OTLP over HTTP.
        OTEL_EXPORTER_OTLP_ENDPOINT: Unset = Unset("None: no traces");
        /// The whole address for traces, in place of the collector's `/v1/traces`.
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: Unset = Unset("None");
        /// `http/protobuf` or `http/json`.
        OTEL_EXPORTER_OTLP_PROTOCOL: Fixed<&str> = Fixed("http/protobuf");
        /// The service's name in traces.
        OTEL_SERVICE_NAME: Unset = Unset("`architect`, or `architect-ROLE`");
    }
    "Signing in" {
        /// An admin's token. Changing it ends every session of the dashboard.
        DASHBOARD_SECRET: Unset = Unset("None");
        /// The OpenID provider: `https`, or `http` on loopback.
        ARCHITECT_OIDC_ISSUER: Unset = Unset("None");
        /// Architect's id there. Required with an issuer.
        ARCHITECT_OIDC_CLIENT_ID: Unset = Unset("None");
        /// Sent as `client_secret_basic`.
        ARCHITECT_OIDC_CLIENT_SECRET: Unset = Unset("None: a public client");
        /// Who gets which role, as in `admin=group:platform,viewer=*`. Required with an issuer.
        ARCHITECT_OIDC_ROLES: Unset = Unset("None");
        /// The scopes to ask for, separated by spaces.
        ARCHITECT_OIDC_SCOPES: Fixed<&str> = Fixed("openid email profile");
        /// The claim that lists a person's groups.
        ARCHITECT_OIDC_GROUPS_CLAIM: Fixed<&str> = Fixed("groups");
        /// The audience of access tokens. It may not be the client id.
        ARCHITECT_OIDC_AUDIENCE: Unset = Unset("`PUBLIC_URL/mcp`");
    }
    "The browser" {
        /// The program.
        ARCHITECT_CHROMIUM: Unset = Unset("Chromium or Chrome on `PATH`");
        /// More flags for it, separated by spaces.
        ARCHITECT_CHROMIUM_FLAGS: Unset = Unset("None");
        /// `true` shows its windows.
        ARCHITECT_BROWSER_HEADED: Fixed<bool> = Fixed(false);
        /// The `ws://` address of a Chromium on this machine, to use instead.
        ARCHITECT_BROWSER_CDP: Unset = Unset("None");
        /// The folder of uploads, downloads and saved state.
        ARCHITECT_BROWSER_DIR: Unset = Unset("The data folder's path with `-browser`");
        /// Sessions at once, for all callers.
        ARCHITECT_BROWSER_SESSIONS: Number<usize> = Number(16, 1..=1000);
        /// How long an unused session is kept.
        ARCHITECT_BROWSER_IDLE_SECONDS: Number<u64> = Number(600, 1..=86_400);
    }
}

impl<T: FromStr + PartialOrd + Display> Setting<Number<T>> {
    pub fn number(self) -> Result<T> {
        let Number(default, range) = self.default;
        Ok(environment::number(self.name, range)?.unwrap_or(default))
    }
}

impl<T: FromStr> Setting<Fixed<T>> {
    pub fn parsed(self, expected: &str) -> Result<T> {
        Ok(environment::parsed(self.name, expected)?.unwrap_or(self.default.0))
    }
}

impl Setting<Fixed<&'static str>> {
    pub fn text(self) -> Result<String> {
        Ok(environment::text(self.name)?.unwrap_or_else(|| self.default.0.to_owned()))
    }

    /// For a setting that has no `_FILE` form.
    pub fn variable(self) -> Result<String> {
        Ok(environment::variable(self.name)?.unwrap_or_else(|| self.default.0.to_owned()))
    }
}

fn section(heading: &str, settings: &[String]) -> String {
    format!("{heading}:\n{}", settings.join("\n"))
}

impl<Kind: Display> Setting<Kind> {
    fn describe(self, meaning: &str) -> String {
        format!("  {}\n      {}\n      Default: {}", self.name, meaning.trim(), self.default)
    }
}

impl<T: Display> Display for Fixed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.0)
    }
}

impl<T: Display> Display for Number<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({} to {})", self.0, self.1.start(), self.1.end())
    }
}

impl Display for Unset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
