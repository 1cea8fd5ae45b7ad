//! Capability strings, read and written. A string that does not parse whole is refused.

use std::fmt;
use std::path::{Component, PathBuf};
use std::str::FromStr;

use url::Host;

use super::{Capability, Endpoint, FsMode, HostPattern, NetScope};
use crate::name::{check_label, check_tool_name, is_own_setting};
use crate::suggest::did_you_mean;

const MAX_LENGTH: usize = 2048;
const KINDS: [&str; 9] = ["net", "fs", "child_process", "env", "secret", "tool", "sql", "mcp", "browser"];

impl FromStr for Capability {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text.trim()).map_err(|reason| format!("Invalid capability {:?}: {reason}", crate::shorten(text, 200)))
    }
}

impl TryFrom<String> for Capability {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Capability> for String {
    fn from(capability: Capability) -> String {
        capability.to_string()
    }
}

fn parse(text: &str) -> Result<Capability, String> {
    if text.len() > MAX_LENGTH || text.contains(char::is_control) {
        return Err(format!("write it on one line of at most {MAX_LENGTH} characters."));
    }
    let (kind, scope) = text.split_once(':').unwrap_or((text, ""));
    let scope = scope.trim();
    match kind.trim() {
        "browser" if scope.is_empty() || scope.starts_with('+') || scope.contains(['#', '/']) => {
            Err("name its sites alone, as in browser:example.com,*.example.com".into())
        }
        "browser" => parse_net(scope).map(Capability::Browser),
        "net" => parse_net(scope).map(Capability::Net),
        "net+private" if scope.is_empty() => parse_net("+private").map(Capability::Net),
        "fs" => parse_fs(scope),
        "child_process" => parse_child_process(scope),
        "child_process+net" if scope.is_empty() => parse_child_process("+net"),
        "env" => Ok(Capability::Env { variables: parse_list(scope, parse_variable)? }),
        "secret" => parse_secret(scope),
        "tool" => check_tool_name(scope).map(|()| Capability::Tool { name: scope.into() }),
        "sql" => {
            let form =
                "write sql:read:CONNECTION or sql:write:CONNECTION, where CONNECTION is a secret that holds the URL.";
            let (mode, connection) = scope.split_once(':').ok_or(form)?;
            let connection = label("secret", connection).map_err(|_| form)?;
            Ok(Capability::Sql { mode: mode.trim().parse().map_err(|_| form)?, connection })
        }
        "mcp" => {
            let (server, tools) = scope.split_once('#').unwrap_or((scope, ""));
            Ok(Capability::Mcp {
                server: label("MCP server", server)?,
                tools: parse_list(tools, |tool| label("MCP tool", tool))?,
            })
        }
        unknown => Err(format!("the kinds are {}.{}", KINDS.join(", "), did_you_mean(unknown, KINDS))),
    }
}

fn label(kind: &str, text: &str) -> Result<String, String> {
    check_label(kind, text.trim()).map(|()| text.trim().to_owned())
}

fn parse_list<T>(text: &str, parse_item: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let parse_trimmed = |item: &str| match item.trim() {
        "" => Err("its list has an empty item. Remove the extra comma.".to_owned()),
        item => parse_item(item),
    };
    text.split(',').map(parse_trimmed).collect()
}

fn strip_flag<'a>(text: &'a str, flag: &str) -> (&'a str, bool) {
    text.strip_suffix(flag).map_or((text, false), |rest| (rest.trim_end(), true))
}

fn parse_net(scope: &str) -> Result<NetScope, String> {
    let (scope, private) = strip_flag(scope, "+private");
    let (hosts, limits) = scope.split_once('#').unwrap_or((scope, ""));
    let (methods, path) = limits.split_at(limits.find('/').unwrap_or(limits.len()));
    if path.contains(['?', '#', ' ']) || path.ends_with("+private") {
        return Err(
            "a path pattern has no query, fragment or spaces. Use * within a segment and ** across them.".into()
        );
    }
    let mut endpoints = parse_list(hosts, parse_endpoint)?;
    if endpoints.is_empty() {
        endpoints.push(Endpoint { host: HostPattern::Any, port: None });
    }
    let methods = parse_list(methods, |method| match method.chars().all(|c| c.is_ascii_alphabetic()) {
        true => Ok(method.to_ascii_uppercase()),
        false => Err(format!("'{method}' is not an HTTP method. Write net:host#GET,POST/path/**")),
    })?;
    Ok(NetScope { endpoints, methods, path: (!path.is_empty()).then(|| path.into()), private })
}

pub(super) fn parse_endpoint(text: &str) -> Result<Endpoint, String> {
    if text.contains('/') {
        return Err("name the host alone, as in api.example.com. Methods and a path go after #, as in \
             net:api.example.com#GET/v1/**"
            .into());
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => {
            let number =
                port.parse().ok().filter(|number| *number != 0 && port.bytes().all(|byte| byte.is_ascii_digit()));
            (host, Some(number.ok_or_else(|| format!("'{port}' is not a port. An IPv6 address goes in brackets."))?))
        }
        _ => (text, None),
    };
    let host = match host.strip_prefix("*.") {
        _ if host == "*" => HostPattern::Any,
        None => HostPattern::Exact(parse_host(host)?),
        Some(parent) => match parse_host(parent)? {
            Host::Domain(parent) => HostPattern::Subdomains(parent),
            _ => return Err("*. goes before a domain name, not an address.".into()),
        },
    };
    Ok(Endpoint { host, port })
}

fn parse_host(text: &str) -> Result<Host, String> {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    match Host::parse(text.trim_suffix('.')) {
        Ok(Host::Domain(name)) if !name.split('.').all(is_label) => None,
        parsed => parsed.ok(),
    }
    .ok_or_else(|| {
        format!("'{text}' is not a host. Write example.com, *.example.com or an address, with an optional :port.")
    })
}

fn parse_fs(scope: &str) -> Result<Capability, String> {
    let (mode, paths) = scope.split_once(':').unwrap_or((scope, ""));
    let mode = match mode.trim() {
        "" => FsMode::Read,
        mode => mode.parse().map_err(|_| "write fs:read:/folder, fs:write:/folder or fs:read_write:/folder.")?,
    };
    let paths = parse_list(paths, |text| {
        let path = PathBuf::from(text).components().collect::<PathBuf>();
        let shown = path.to_string_lossy();
        if text.starts_with('~')
            || text.contains('*')
            || shown.trim() != shown
            || path.components().any(|part| part == Component::ParentDir)
        {
            return Err(format!(
                "write '{text}' as a full path, without ~, * or '..'. A folder includes all below it."
            ));
        }
        Ok(path)
    })?;
    Ok(Capability::Fs { mode, paths })
}

fn parse_child_process(scope: &str) -> Result<Capability, String> {
    let (commands, network) = strip_flag(scope, "+net");
    let commands = parse_list(commands, |command| {
        if command.contains([' ', ':', '*']) || command.starts_with('-') || command.ends_with("+net") {
            return Err(format!(
                "'{command}' is not a program name. List programs without arguments, as in child_process:git,jq"
            ));
        }
        Ok(command.to_owned())
    })?;
    Ok(Capability::ChildProcess { commands, network })
}

fn parse_variable(name: &str) -> Result<String, String> {
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(format!("'{name}' is not a variable name."));
    }
    if is_own_setting(name) {
        return Err(format!("{name} is one of Architect's own settings, which no tool may read."));
    }
    Ok(name.to_owned())
}

fn parse_secret(scope: &str) -> Result<Capability, String> {
    if scope.is_empty() || scope.contains(',') {
        return Err("write one capability for each secret and host: secret:NAME or secret:NAME@host.".into());
    }
    let (name, host) = scope.split_once('@').map_or((scope, None), |(name, host)| (name, Some(host.trim())));
    let towards = host.map(parse_endpoint).transpose()?;
    if towards.as_ref().is_some_and(|endpoint| endpoint.host == HostPattern::Any) {
        return Err("a secret that may go to any host is not protected. Name the host.".into());
    }
    Ok(Capability::Secret { name: label("secret", name)?, towards })
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            HostPattern::Any => write!(formatter, "*")?,
            HostPattern::Subdomains(parent) => write!(formatter, "*.{parent}")?,
            HostPattern::Exact(host) => write!(formatter, "{host}")?,
        }
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

/// `items` joined by commas after `lead`, or nothing if there are none.
fn suffix(lead: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { String::new() } else { format!("{lead}{}", items.join(",")) }
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Net(NetScope { endpoints, methods, path, private }) => {
                let limits = format!("{}{}", methods.join(","), path.as_deref().unwrap_or_default());
                let scope = suffix(":", endpoints) + &suffix("#", Some(limits).filter(|limits| !limits.is_empty()));
                write!(
                    formatter,
                    "net{}{}",
                    if scope == ":*" { "" } else { &scope },
                    if *private { "+private" } else { "" }
                )
            }
            Self::Browser(NetScope { endpoints, private, .. }) => {
                write!(formatter, "browser{}{}", suffix(":", endpoints), if *private { "+private" } else { "" })
            }
            Self::Fs { mode, paths } => {
                write!(formatter, "fs:{mode}{}", suffix(":", paths.iter().map(|path| path.display())))
            }
            Self::ChildProcess { commands, network } => {
                write!(formatter, "child_process{}{}", suffix(":", commands), if *network { "+net" } else { "" })
            }
            Self::Env { variables } => write!(formatter, "env{}", suffix(":", variables)),
            Self::Secret { name, towards } => write!(formatter, "secret:{name}{}", suffix("@", towards)),
            Self::Tool { name } => write!(formatter, "tool:{name}"),
            Self::Sql { mode, connection } => write!(formatter, "sql:{mode}:{connection}"),
            Self::Mcp { server, tools } => write!(formatter, "mcp:{server}{}", suffix("#", tools)),
        }
    }
}
