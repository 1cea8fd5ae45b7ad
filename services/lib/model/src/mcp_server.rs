//! Another MCP server, registered by an admin for tools to call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "transport", rename_all = "snake_case")]
pub enum McpServer {
    Http { url: String, headers: BTreeMap<String, String> },
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
}

impl McpServer {
    /// The values that may be credentials, for the redactor. A header's last word leaves out a scheme such as `Bearer`.
    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        let (Self::Http { headers: values, .. } | Self::Stdio { env: values, .. }) = self;
        let is_credential = |name: &str| {
            let name = name.to_lowercase();
            ["auth", "key", "token", "secret", "pass", "cookie", "credential"].iter().any(|word| name.contains(word))
        };
        values
            .iter()
            .filter(move |(name, _)| is_credential(name))
            .filter_map(|(_, value)| value.split_whitespace().last())
    }
}
