//! The `mcp` capability: tools of the MCP servers that an admin registered.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;

use architect_api::sandbox::{Provisions, Refusal};
use architect_model::capability::Reach;
use architect_model::mcp_server::McpServer;
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Value, json};

use super::{Answer, Broker, Result, explain, from_egress, not_granted};

type Client = Arc<RunningService<RoleClient, ()>>;
/// A connection, with the settings that it was made under.
type Slot = Arc<tokio::sync::Mutex<Option<(McpServer, Client)>>>;

/// One connection for each server, kept between runs, since starting a server can take seconds.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<String, Slot>>);

impl Clients {
    /// Its process ends once no call is using it.
    pub fn forget(&self, server: &str) {
        self.0.lock().remove(server);
    }

    fn slot(&self, server: &str) -> Slot {
        self.0.lock().entry(server.into()).or_default().clone()
    }
}

impl Broker<'_> {
    pub(super) async fn call_mcp_tool(&self, server: &str, tool: &str, args: Value) -> Result<Answer> {
        if !self.run.grants.allows_mcp_tool(server, tool) {
            return Err(not_granted(
                &format!("call {tool} on the MCP server {server}"),
                &format!("mcp:{server}#{tool}"),
            ));
        }
        let Some(provisions) = self.provisions() else { return self.mocked_mcp(format!("{server}/{tool}"), &args) };
        let Value::Object(args) = args else { return Err(Refusal::failed("An MCP tool's arguments are an object.")) };
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(args);
        let called = self.mcp_client(server, provisions).await?.call_tool(request).await;
        result_of(self.unless_broken(server, called)?).map(Answer::of)
    }

    pub(super) async fn list_mcp_tools(&self, server: &str) -> Result<Answer> {
        if !self.run.grants.mcp_servers().any(|granted| granted == server) {
            return Err(not_granted(&format!("use the MCP server {server}"), &format!("mcp:{server}")));
        }
        let Some(provisions) = self.provisions() else { return self.mocked_mcp(server.into(), &Value::Null) };
        let mut tools =
            self.unless_broken(server, self.mcp_client(server, provisions).await?.list_all_tools().await)?;
        tools.retain(|tool| self.run.grants.allows_mcp_tool(server, &tool.name));
        Ok(Answer::of(tools))
    }

    fn mocked_mcp(&self, name: String, args: &Value) -> Result<Answer> {
        let unmocked = || Err(Refusal::unmocked(&name, json!({ "mcp": [{ "name": name, "result": {} }] })));
        self.mocked_call(|mocks| &mocks.mcp, &name, args).unwrap_or_else(unmocked)
    }

    /// A call is never repeated, since it may have had its effect. But the next one gets a new connection.
    fn unless_broken<T>(&self, server: &str, outcome: std::result::Result<T, ServiceError>) -> Result<T> {
        outcome.map_err(|error| {
            if !matches!(error, ServiceError::McpError(_)) {
                self.runner.shared.mcp_clients.forget(server);
            }
            Refusal::failed(format!("The MCP server {server} failed: {}", without_addresses(&error)))
        })
    }

    async fn mcp_client(&self, server: &str, provisions: &Provisions) -> Result<Client> {
        let unregistered = || {
            Refusal::failed(format!(
                "No MCP server named {server} is registered. An admin adds one with add_mcp_server."
            ))
        };
        let settings = provisions.mcp_servers.get(server).ok_or_else(unregistered)?;
        let slot = self.runner.shared.mcp_clients.slot(server);
        let mut slot = slot.lock().await;
        if let Some((_, client)) =
            slot.as_ref().filter(|(made_under, client)| made_under == settings && !client.is_transport_closed())
        {
            return Ok(client.clone());
        }
        let unreachable = |refusal: Refusal| Refusal {
            message: format!("The MCP server {server} cannot be reached: {}", refusal.message),
            ..refusal
        };
        let client = self.connect_mcp(settings, provisions).await.map_err(unreachable)?;
        Ok(slot.insert((settings.clone(), client)).1.clone())
    }

    async fn connect_mcp(&self, settings: &McpServer, provisions: &Provisions) -> Result<Client> {
        let lifecycle =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let connected = match settings {
            McpServer::Http { url, headers } => {
                let (address, own_services) = (url.parse().map_err(Refusal::failed)?, self.own_services(provisions));
                let client = self.runner.shared.egress.client_for(&address, Reach::Private, &own_services).await;
                let headers =
                    http::HeaderMap::try_from(&HashMap::<_, _>::from_iter(headers.clone())).map_err(Refusal::failed)?;
                let headers = headers.into_iter().filter_map(|(name, value)| Some((name?, value))).collect();
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
                ().serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(client.map_err(|error| from_egress(&error))?, config),
                    lifecycle,
                )
                .await
            }
            McpServer::Stdio { command, args, env } => {
                let mut program = tokio::process::Command::new(command);
                let inherited = ["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                program.args(args).env_clear().envs(inherited).envs(env).kill_on_drop(true);
                let (transport, _) =
                    TokioChildProcess::builder(program).stderr(Stdio::null()).spawn().map_err(Refusal::failed)?;
                ().serve_with_lifecycle(transport, lifecycle).await
            }
        };
        connected.map(Arc::new).map_err(|error| Refusal::failed(without_addresses(&error)))
    }
}

/// A registered URL may hold a credential. The client's errors quote it, among the names of its own types.
fn without_addresses(error: &(dyn std::error::Error + 'static)) -> String {
    let text = explain(error);
    text.split(' ').filter(|word| !word.contains("://") && !word.contains("::")).collect::<Vec<_>>().join(" ")
}

/// The structured result if there is one; else the one text, parsed if it is JSON; else the content as it came.
fn result_of(result: CallToolResult) -> Result<Value> {
    let texts: Vec<&str> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    match (result.structured_content.as_ref(), &texts[..]) {
        _ if result.is_error == Some(true) => Err(Refusal::failed(texts.join("\n"))),
        (Some(structured), _) => Ok(structured.clone()),
        (None, [text]) if result.content.len() == 1 => {
            Ok(serde_json::from_str(text).unwrap_or_else(|_| (*text).into()))
        }
        _ => Ok(json!(result.content)),
    }
}
