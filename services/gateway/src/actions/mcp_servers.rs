//! The register of MCP servers that tools may call.

use architect_api::actions::Done;
use architect_api::actions::secrets::{AddMcpServer, ListMcpServers, McpServerList, McpServerSummary, RemoveMcpServer};
use architect_api::sandbox::McpServerChanged;
use architect_api::{Error, Result};
use architect_model::mcp_server::McpServer;
use architect_model::name::check_label;
use architect_model::time::Timestamp;
use architect_store::Revision;
use architect_store::secrets::{McpServerRow, mcp_server_label};
use serde_json::json;
use url::Url;

use super::users_of;
use crate::dispatch::Context;

fn target_of(server: &McpServer) -> String {
    match server {
        McpServer::Http { url, .. } => Url::parse(url).map_or_default(|url| url.origin().ascii_serialization()),
        McpServer::Stdio { command, .. } => command.clone(),
    }
}

pub async fn add_mcp_server(
    context: Context,
    AddMcpServer { name, url, headers, command, args, env }: AddMcpServer,
) -> Result<Done> {
    check_label("MCP server", &name).map_err(Error::invalid)?;
    let server = match (url, command) {
        (Some(url), None) if args.is_none() && env.is_none() => {
            let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            McpServer::Http {
                url: url.ok_or_else(|| Error::invalid("The url starts with http:// or https://."))?.into(),
                headers: headers.unwrap_or_default(),
            }
        }
        (None, Some(command)) if headers.is_none() && !command.trim().is_empty() => {
            McpServer::Stdio { command, args: args.unwrap_or_default(), env: env.unwrap_or_default() }
        }
        _ => return Err(Error::invalid("Give either a url, with any headers, or a command, with any args and env.")),
    };
    let mut change = context.begin().await?;
    let sealed = change.seal(&mcp_server_label(&name), &json!(server).to_string()).await?;
    change
        .save_mcp_server(&McpServerRow {
            name: name.clone(),
            sealed,
            added_by: context.actor.name.clone(),
            added_at: Timestamp::now(),
        })
        .await?;
    change.commit_as("mcp_server_added", None, json!({ "name": name, "target": target_of(&server) })).await?;
    Ok(Done::new(format!("Tools can now ask for mcp:{name}.")))
}

pub async fn remove_mcp_server(context: Context, RemoveMcpServer { name }: RemoveMcpServer) -> Result<Done> {
    let mut change = context.begin().await?;
    change.advance(Revision::Secrets).await?;
    if !change.delete_mcp_server(&name).await? {
        return Err(Error::not_found("There is no such MCP server. See list_mcp_servers."));
    }
    change.commit_as("mcp_server_removed", None, json!({ "name": name })).await?;
    context.bus.publish(None, &McpServerChanged { name: name.clone() }).await;
    Ok(Done::new(format!("The MCP server {name} is removed.")))
}

pub async fn list_mcp_servers(context: Context, _: ListMcpServers) -> Result<McpServerList> {
    let (entries, rows) = (context.library.all().await?, context.store.read().list_mcp_servers().await?);
    let secrets = context.vault.current().await?;
    let servers = rows.into_iter().map(|row| McpServerSummary {
        target: secrets.mcp_servers.get(&row.name).map_or_default(target_of),
        used_by: users_of(&entries, |grants| grants.mcp_servers().any(|used| used == row.name)),
        name: row.name,
        added_by: row.added_by,
        added_at: row.added_at,
    });
    Ok(McpServerList { servers: servers.collect() })
}
