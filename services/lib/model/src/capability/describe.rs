//! Capabilities in plain words, for the person who approves them.

use super::{Capability, Endpoint, FsMode, Grants, HostPattern, NetScope, SqlMode};

fn list_or(items: impl IntoIterator<Item = impl ToString>, when_empty: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        None => when_empty.to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}

fn describe_endpoint(endpoint: &Endpoint) -> String {
    let host = match &endpoint.host {
        HostPattern::Any => "any host on the internet".to_owned(),
        HostPattern::Subdomains(parent) => format!("any subdomain of {parent}"),
        HostPattern::Exact(host) => host.to_string(),
    };
    endpoint.port.map_or(host.clone(), |port| format!("{host} (port {port})"))
}

impl Capability {
    pub fn describe(&self) -> String {
        match self {
            Self::Net(NetScope { endpoints, methods, path, private }) => format!(
                "Send {} requests to {}{}{}.",
                list_or(methods, "any HTTP"),
                list_or(endpoints.iter().map(describe_endpoint), ""),
                path.as_ref().map_or_default(|path| format!(", at paths that match {path}")),
                if *private { ", even on this machine or your private network" } else { "" },
            ),
            Self::Browser(NetScope { endpoints, private, .. }) => format!(
                "Open {} in a browser, and act there as a visitor can{}.",
                list_or(endpoints.iter().map(describe_endpoint), ""),
                if *private { ", even on this machine or your private network" } else { "" }
            ),
            Self::Fs { mode, paths } => {
                let verb = match mode {
                    FsMode::Read => "Read",
                    FsMode::Write => "Create, overwrite and delete",
                    FsMode::ReadWrite => "Read, create, overwrite and delete",
                };
                format!("{verb} files in {}.", list_or(paths.iter().map(|path| path.display()), "any folder"))
            }
            Self::ChildProcess { commands, network } => format!(
                "Run {}, with any arguments and with the programs that those start, on the files granted to this tool, {}.",
                list_or(commands, "any installed program"),
                if *network { "with access to the hosts granted to it" } else { "without a network" },
            ),
            Self::Env { variables } if variables.is_empty() => {
                "Read every environment variable of the server, except Architect's settings.".into()
            }
            Self::Env { variables } => format!("Read {} from the server's environment.", list_or(variables, "")),
            Self::Secret { name, towards: None } => format!("Read the value of the secret {name}."),
            Self::Secret { name, towards: Some(endpoint) } => {
                format!(
                    "Send the secret {name} to {}, and sign with it, without seeing its value.",
                    describe_endpoint(endpoint)
                )
            }
            Self::Tool { name } => format!("Call the tool {name}, which runs with its own capabilities."),
            Self::Sql { mode: SqlMode::Read, connection } => format!("Read from the database {connection}."),
            Self::Sql { mode: SqlMode::Write, connection } => {
                format!("Read, change and delete data in the database {connection}.")
            }
            Self::Mcp { server, tools } => format!("Call {} of the MCP server {server}.", list_or(tools, "every tool")),
        }
    }
}

/// Warnings about what the capabilities allow together, or what one of them allows unexpectedly.
pub fn risks(grants: &Grants) -> Vec<String> {
    let has = |test: fn(&Capability) -> bool| grants.0.iter().any(test);
    let is_open = |scope: &NetScope| scope.endpoints.iter().any(|endpoint| endpoint.host == HostPattern::Any);
    let open_network = grants.net_scopes().chain(grants.browser_sites()).any(is_open);
    let folders = grants.folders();
    let whole_disk = |needed| folders.iter().any(|(mode, path)| mode.covers(needed) && path.parent().is_none());
    let reads_data = folders.iter().any(|(mode, _)| mode.covers(FsMode::Read))
        || has(|grant| matches!(grant, Capability::Sql { .. } | Capability::Env { .. } | Capability::Mcp { .. }));
    let checks = [
        (
            open_network && has(|grant| matches!(grant, Capability::Secret { towards: None, .. })),
            "It can read a secret and send it to any host. Ask for secret:NAME@host, which never shows the value.",
        ),
        (open_network && reads_data, "It can read your data and send it to any host."),
        (
            grants.net_scopes().chain(grants.browser_sites()).any(|scope| scope.private && is_open(scope)),
            "It can reach every service on this machine and your private network.",
        ),
        (whole_disk(FsMode::Read), "It can read every file that the server can, SSH keys and browser data included."),
        (
            whole_disk(FsMode::Write),
            "It can overwrite every file that the server can, which is enough to take over the account.",
        ),
        (
            has(|grant| matches!(grant, Capability::Env { variables } if variables.is_empty())),
            "Environment variables often hold credentials, and it can read them all.",
        ),
        (
            has(|grant| matches!(grant, Capability::ChildProcess { commands, .. } if commands.is_empty())),
            "It can run any installed program, shells included.",
        ),
    ];
    checks.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
}
