//! What a tool asks to touch. A capability is written, stored and approved as one string.

mod describe;
mod net;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub use describe::risks;
pub use net::{Endpoint, HostPattern, NetScope, Reach, wildcard_matches};

use crate::word_enum;

/// In every variant, an empty list means "any".
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Capability {
    Net(NetScope),
    Fs {
        mode: FsMode,
        paths: Vec<PathBuf>,
    },
    ChildProcess {
        commands: Vec<String>,
        network: bool,
    },
    Env {
        variables: Vec<String>,
    },
    /// With `towards`, the tool gets only a stand-in, which works for that endpoint.
    Secret {
        name: String,
        towards: Option<Endpoint>,
    },
    Tool {
        name: String,
    },
    Sql {
        mode: SqlMode,
        connection: String,
    },
    Mcp {
        server: String,
        tools: Vec<String>,
    },
    /// It has no methods and no path, since a page's requests cannot be seen.
    Browser(NetScope),
}

impl Capability {
    /// The word that its string starts with.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Net(_) => "net",
            Self::Fs { .. } => "fs",
            Self::ChildProcess { .. } => "child_process",
            Self::Env { .. } => "env",
            Self::Secret { .. } => "secret",
            Self::Tool { .. } => "tool",
            Self::Sql { .. } => "sql",
            Self::Mcp { .. } => "mcp",
            Self::Browser(_) => "browser",
        }
    }
}

word_enum! {
    FsMode {
        Read = "read",
        Write = "write",
        ReadWrite = "read_write",
    }
}

impl FsMode {
    pub fn covers(self, needed: FsMode) -> bool {
        self == needed || self == FsMode::ReadWrite
    }
}

word_enum! {
    SqlMode {
        Read = "read",
        Write = "write",
    }
}

impl JsonSchema for Capability {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Capability".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

/// All that one tool version may do. Each question that the broker asks is a method here.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants(pub Vec<Capability>);

fn is_listed(list: &[String], item: &str) -> bool {
    list.is_empty() || list.iter().any(|listed| listed == item)
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn net_scopes(&self) -> impl Iterator<Item = &NetScope> {
        self.0.iter().filter_map(|capability| match capability {
            Capability::Net(scope) => Some(scope),
            _ => None,
        })
    }

    pub fn browser_sites(&self) -> impl Iterator<Item = &NetScope> {
        self.0.iter().filter_map(|capability| match capability {
            Capability::Browser(sites) => Some(sites),
            _ => None,
        })
    }

    /// Every granted folder with its mode. A grant with no list is the root.
    pub fn folders(&self) -> Vec<(FsMode, PathBuf)> {
        let mut folders = Vec::new();
        for capability in &self.0 {
            match capability {
                Capability::Fs { mode, paths } if paths.is_empty() => folders.push((*mode, "/".into())),
                Capability::Fs { mode, paths } => folders.extend(paths.iter().map(|path| (*mode, path.clone()))),
                _ => {}
            }
        }
        folders
    }

    /// `None` if `command` may not run; otherwise whether it gets the egress proxy.
    pub fn command_network(&self, command: &str) -> Option<bool> {
        let granted = self.0.iter().filter_map(|capability| match capability {
            Capability::ChildProcess { commands, network } if is_listed(commands, command) => Some(*network),
            _ => None,
        });
        granted.max()
    }

    pub fn allows_variable(&self, name: &str) -> bool {
        !crate::name::is_own_setting(name)
            && self.0.iter().any(|grant| matches!(grant, Capability::Env { variables } if is_listed(variables, name)))
    }

    pub fn allows_reading_secret(&self, secret: &str) -> bool {
        self.0.iter().any(|grant| matches!(grant, Capability::Secret { name, towards: None } if name == secret))
    }

    /// The endpoints for which a stand-in for `secret` is swapped.
    pub fn secret_endpoints<'a>(&'a self, secret: &'a str) -> impl Iterator<Item = &'a Endpoint> {
        self.0.iter().filter_map(move |capability| match capability {
            Capability::Secret { name, towards } if name == secret => towards.as_ref(),
            _ => None,
        })
    }

    /// Every stored secret that these grants lead to, SQL connections included.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|capability| match capability {
            Capability::Secret { name, .. } | Capability::Sql { connection: name, .. } => Some(name.as_str()),
            _ => None,
        })
    }

    pub fn allows_tool(&self, callee: &str) -> bool {
        self.0.iter().any(|grant| matches!(grant, Capability::Tool { name } if name == callee))
    }

    pub fn sql_mode(&self, name: &str) -> Option<SqlMode> {
        let modes = self.0.iter().filter_map(|capability| match capability {
            Capability::Sql { mode, connection } if connection == name => Some(*mode),
            _ => None,
        });
        modes.max_by_key(|mode| *mode == SqlMode::Write)
    }

    pub fn mcp_servers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|capability| match capability {
            Capability::Mcp { server, .. } => Some(server.as_str()),
            _ => None,
        })
    }

    pub fn allows_mcp_tool(&self, name: &str, tool: &str) -> bool {
        self.0
            .iter()
            .any(|grant| matches!(grant, Capability::Mcp { server, tools } if server == name && is_listed(tools, tool)))
    }
}
