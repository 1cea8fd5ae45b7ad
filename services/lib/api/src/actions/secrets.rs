//! Secrets, and the MCP servers that tools may call.

use std::collections::BTreeMap;

use architect_model::time::Timestamp;

use super::Done;

actions! {
    /// Ask a person to enter a secret, so that its value never passes through you.
    request_secret in Store for Agent: RequestSecret {
        name: String,
        /// Shown to the person
        reason: Option<String>,
    } -> Done;

    /// Store a secret, encrypted.
    /// An agent cannot replace one that a person entered or an approved tool uses.
    set_secret in Store for Agent: SetSecret {
        name: String,
        value: String,
    } -> Done;

    /// Show that a secret exists, and which tools use it. Never its value.
    get_secret in Store for Viewer: GetSecret {
        name: String,
    } -> SecretSummary;

    /// Delete a secret, or a request for one.
    /// An agent cannot delete one that a person entered or an approved tool uses.
    delete_secret in Store for Agent: DeleteSecret {
        name: String,
    } -> Done;

    /// List secrets by name, and those requested.
    list_secrets in Store for Viewer: ListSecrets {} -> SecretList;

    /// List the MCP servers that tools may ask for with mcp:SERVER.
    list_mcp_servers in Admin for Viewer: ListMcpServers {} -> McpServerList;

    /// Register an MCP server for tools to call, or replace its settings. Give a url or a command.
    /// A command runs outside the jail, on the runner's machine.
    add_mcp_server in None for Admin: AddMcpServer {
        name: String,
        /// A Streamable HTTP endpoint.
        url: Option<String>,
        /// Sent with each request to the url. Stored encrypted.
        headers: Option<BTreeMap<String, String>>,
        /// A program that speaks MCP on standard input and output.
        command: Option<String>,
        args: Option<Vec<String>>,
        /// For the command, beside PATH and HOME. Stored encrypted.
        env: Option<BTreeMap<String, String>>,
    } -> Done;

    /// Remove a registered MCP server.
    remove_mcp_server in None for Admin: RemoveMcpServer {
        name: String,
    } -> Done;
}

outputs! {
    SecretSummary {
        name: String,
        entered_by: String,
        updated_at: Timestamp,
        used_by: Vec<String>,
    }

    SecretRequest {
        name: String,
        reason: Option<String>,
        requested_by: String,
        requested_at: Timestamp,
    }

    SecretList {
        secrets: Vec<SecretSummary>,
        requested: Vec<SecretRequest>,
    }

    McpServerList {
        servers: Vec<McpServerSummary>,
    }

    McpServerSummary {
        name: String,
        /// The URL's origin, or the program's name: the rest may hold a credential.
        target: String,
        added_by: String,
        added_at: Timestamp,
        used_by: Vec<String>,
    }
}
