//! Credentials. None of this is offered over MCP.

use architect_model::actor::{Actor, Role};
use architect_model::time::Timestamp;

use super::Done;

actions! {
    /// Make a bearer token. It is shown once, and only its hash is kept.
    create_token in None for Admin: CreateToken {
        /// peer reads the local marketplace and nothing else; viewer reads; agent also builds and runs tools; approver also approves; admin also manages access.
        role: Role,
        /// What the audit log calls its holder. Default: the role and a random suffix.
        name: Option<String>,
        /// Its holder sees and runs only this persona's tools.
        persona: Option<String>,
    } -> NewToken;

    /// List tokens by name.
    list_tokens in None for Admin: ListTokens {} -> TokenList;

    /// End a token, and the browser sessions made from it.
    revoke_token in None for Admin: RevokeToken {
        name: String,
    } -> Done;

    /// Show who you are signed in as, and how clients connect to this server.
    get_connection in None for Viewer: GetConnection {} -> Connection;
}

outputs! {
    NewToken {
        name: String,
        role: Role,
        token: String,
    }

    TokenList {
        tokens: Vec<TokenSummary>,
    }

    TokenSummary {
        name: String,
        role: Role,
        persona: Option<String>,
        created_by: String,
        created_at: Timestamp,
    }

    Connection {
        actor: Actor,
        mcp_url: String,
        /// The program that a stdio client starts, with the argument `stdio`.
        stdio_command: String,
        /// What that program needs as ARCHITECT_DATA_DIR.
        data_dir: String,
    }
}
