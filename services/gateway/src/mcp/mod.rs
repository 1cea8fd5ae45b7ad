//! The MCP server, for every revision and both transports. Whatever arrives here has at most an agent's rights.

mod approval_link;
mod gateways;
mod help;
mod render;
mod saved;
mod stdio;
mod waiting;

use std::sync::Arc;

use architect_api::actions::runs::{CancelRun, RunTool};
use architect_api::catalog::{self, Gateway as GatewayName};
use architect_api::{Error, Result};
use architect_bus::trace;
use architect_model::actor::{Actor, Role};
use architect_model::name::listed_name;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::watch;
use tracing::Instrument;

pub(crate) use stdio::MAX_MESSAGE_BYTES;
pub use stdio::serve_stdio;

use crate::Gateway;
use crate::dispatch::Context;

type Answer<T> = std::result::Result<T, ErrorData>;

fn protocol_error(error: Error) -> ErrorData {
    match error.code {
        architect_api::ErrorCode::Unavailable => ErrorData::internal_error(error.message, None),
        _ => ErrorData::invalid_params(error.message, None),
    }
}

#[derive(Clone)]
pub struct Server {
    gateway: Arc<Gateway>,
    /// Over HTTP, each request carries its own caller instead.
    is_stdio: bool,
    /// From before the client was heard, so that no change falls between its request and our listening.
    tool_changes: watch::Receiver<i64>,
}

impl Server {
    pub fn for_http(gateway: Arc<Gateway>) -> Self {
        Self { tool_changes: gateway.tools_revision.subscribe(), gateway, is_stdio: false }
    }

    fn context(&self, request: &RequestContext<RoleServer>) -> Answer<Context> {
        let actor = if self.is_stdio {
            let client = request.client_info().map(|client| client.name).unwrap_or_default();
            let client: String =
                client.chars().filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c)).take(40).collect();
            let personas = self
                .gateway
                .options
                .stdio_persona
                .clone()
                .into_iter()
                .chain(self.gateway.active_stdio_persona.lock().clone());
            Actor {
                personas: personas.collect(),
                ..Actor::new(format!("stdio:{client}").trim_end_matches(':'), Role::Agent)
            }
        } else {
            let actor =
                request.extensions.get::<http::request::Parts>().and_then(|parts| parts.extensions.get::<Actor>());
            actor.ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))?.clone().at_most_agent()
        };
        Ok(Context { cancelled: request.ct.clone(), ..self.gateway.context(actor) })
    }
}

async fn call_custom_tool(context: &Context, listed_as: &str, params: JsonObject) -> Result<CallToolResult> {
    let name = match listed_as.contains('-') {
        true => context.store.read().list_tool_names().await?.into_iter().find(|name| listed_name(name) == listed_as),
        false => None,
    };
    let outcome = context
        .perform(RunTool { name: name.unwrap_or_else(|| listed_as.into()), params, background: false })
        .await
        .map_err(|error| match catalog::find(listed_as).and_then(|action| action.gateway) {
            Some(gateway) => Error::not_found(gateways::belongs_to(listed_as, gateway)),
            None => error,
        })?;
    Ok(render::run(context, &outcome).await)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_prompts()
                .enable_resources()
                .enable_tasks()
                .enable_tools()
                .enable_tool_list_changed()
                .build(),
        )
        .with_server_info(Implementation::new("architect", env!("CARGO_PKG_VERSION")))
        .with_instructions(
            "When you lack a tool, search with find, then build it with tool. Any active tool runs through run.",
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Answer<ListToolsResult> {
        let entries = self.gateway.library.all().await.map_err(protocol_error)?;
        let reach = self.context(&request)?.reach().await.map_err(protocol_error)?;
        let secrets = self.gateway.vault.latest().await;
        let custom = entries
            .iter()
            .filter_map(|entry| entry.live())
            .filter(|tool| reach.includes(tool.name()))
            .map(|tool| tool.listed(&secrets.redactor));
        Ok(ListToolsResult::with_all_items(GatewayName::ALL.into_iter().map(gateways::listed).chain(custom).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Answer<CallToolResponse> {
        let (context, arguments) = (self.context(&request)?, call.arguments.unwrap_or_default());
        let client = approval_link::Client { request: &request, responses: call.input_responses };
        let answer = |context: Context| async move {
            match GatewayName::named(&call.name) {
                Some(gateway) => gateways::call(&context, gateway, arguments, client).await,
                None => call_custom_tool(&context, &call.name, arguments).await.map(Into::into),
            }
        };
        let in_header = || request.extensions.get::<http::request::Parts>()?.headers.get(trace::HEADER)?.to_str().ok();
        let traceparent = request.meta.get(trace::HEADER).and_then(|parent| parent.as_str()).or_else(in_header);
        let answering = waiting::wait_for(context, &request, answer).instrument(trace::span("tools/call", traceparent));
        Ok(answering.await.unwrap_or_else(|error| render::error(&error).into()))
    }

    async fn get_task(&self, task: GetTaskParams, request: RequestContext<RoleServer>) -> Answer<GetTaskResult> {
        waiting::get_task(&self.context(&request)?, &task.task_id).await.map_err(protocol_error)
    }

    async fn cancel_task(&self, task: CancelTaskParams, request: RequestContext<RoleServer>) -> Answer<()> {
        match self.context(&request)?.perform(CancelRun { id: task.task_id }).await {
            Err(error) if error.code != architect_api::ErrorCode::Conflict => Err(protocol_error(error)),
            _ => Ok(()),
        }
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Answer<ListResourcesResult> {
        saved::list_resources(&self.context(&request)?).await.map_err(protocol_error)
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Answer<ReadResourceResponse> {
        saved::read_resource(&self.context(&request)?, read.uri).await.map(Into::into).map_err(protocol_error)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Answer<ListPromptsResult> {
        saved::list_prompts(&self.context(&request)?).await.map_err(protocol_error)
    }

    async fn get_prompt(
        &self,
        prompt: GetPromptRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Answer<GetPromptResponse> {
        saved::get_prompt(&self.context(&request)?, prompt.name, prompt.arguments.unwrap_or_default())
            .await
            .map(Into::into)
            .map_err(protocol_error)
    }

    async fn on_custom_request(&self, request: CustomRequest, _: RequestContext<RoleServer>) -> Answer<CustomResult> {
        match request
            .params
            .as_ref()
            .and_then(|params| params["reason"].as_str())
            .filter(|_| request.method == stdio::UNREADABLE)
        {
            Some(reason) => Err(ErrorData::parse_error(reason.to_owned(), None)),
            None => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None)),
        }
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Answer<()> {
        let mut changes = self.tool_changes.clone();
        let is_wanted = subscription.accepted().tools_list_changed == Some(true);
        let notify = async {
            while changes.changed().await.is_ok() && subscription.sink().notify_tool_list_changed().await.is_ok() {}
        };
        tokio::select! {
            () = notify, if is_wanted => {}
            () = subscription.cancelled() => {}
            () = self.gateway.stopping.cancelled() => {}
        }
        Ok(())
    }

    /// Only older revisions get here. Over HTTP they are told on a stream of their own.
    async fn on_initialized(&self, notification: NotificationContext<RoleServer>) {
        let mut changes = self.tool_changes.clone();
        if self.is_stdio {
            tokio::spawn(async move {
                while changes.changed().await.is_ok() && notification.peer.notify_tool_list_changed().await.is_ok() {}
            });
        }
    }
}
