//! The MCP server, for every revision and both transports. Whatever arrives here has at most an agent's rights.

mod approval_link;
mod changes;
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
use tracing::Instrument;

pub(crate) use changes::Changes;
pub(crate) use stdio::MAX_MESSAGE_BYTES;
pub use stdio::serve_stdio;

use crate::Gateway;
use crate::dispatch::Context;

const MAX_RESOURCES_PER_LISTEN: usize = 1000;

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
    changes: Changes,
}

impl Server {
    pub fn for_http(gateway: Arc<Gateway>) -> Self {
        Self { changes: Changes::from_now(gateway.clone()), gateway, is_stdio: false }
    }

    /// Before 2026-07-28, a subscription belongs to a session, and over HTTP there is none.
    fn session_changes(&self) -> Answer<&Changes> {
        let message = "Over HTTP, subscribing to a resource needs the revision 2026-07-28.";
        self.is_stdio.then_some(&self.changes).ok_or_else(|| ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None))
    }

    fn context(&self, request: &RequestContext<RoleServer>) -> Answer<Context> {
        let actor = if self.is_stdio {
            let client = request.client_info().map_or_default(|client| client.name);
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
                .enable_completions()
                .enable_prompts()
                .enable_prompts_list_changed()
                .enable_resources()
                .enable_resources_list_changed()
                .enable_resources_subscribe()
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

    async fn initialize(
        &self,
        client: InitializeRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Answer<InitializeResult> {
        request.peer.set_peer_info(client.clone());
        let mut answer = self.negotiate_initialize(&client)?;
        if let Some(resources) = &mut answer.capabilities.resources {
            resources.subscribe = Some(self.session_changes().is_ok());
        }
        Ok(answer)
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

    /// No task asks for input, and answers that nobody waits for are to be ignored.
    async fn update_task(&self, task: UpdateTaskParams, request: RequestContext<RoleServer>) -> Answer<()> {
        self.context(&request)?.find_run(&task.task_id).await.map(drop).map_err(protocol_error)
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

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Answer<ListResourceTemplatesResult> {
        saved::list_resource_templates(&self.context(&request)?).await.map_err(protocol_error)
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Answer<ReadResourceResponse> {
        match saved::read_resource(&self.context(&request)?, read.uri.clone()).await {
            Err(error) if error.code == architect_api::ErrorCode::NotFound => {
                Err(ErrorData::resource_not_found(error.message, Some(serde_json::json!({ "uri": read.uri }))))
            }
            outcome => outcome.map(Into::into).map_err(protocol_error),
        }
    }

    async fn subscribe(&self, resource: SubscribeRequestParams, _: RequestContext<RoleServer>) -> Answer<()> {
        self.session_changes()?.follow(resource.uri).await;
        Ok(())
    }

    async fn unsubscribe(&self, resource: UnsubscribeRequestParams, _: RequestContext<RoleServer>) -> Answer<()> {
        self.session_changes()?.unfollow(&resource.uri);
        Ok(())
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

    async fn complete(
        &self,
        asked: CompleteRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Answer<CompleteResult> {
        saved::complete(&self.context(&request)?, asked).await.map_err(protocol_error)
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

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = requested.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            uris.truncate(MAX_RESOURCES_PER_LISTEN);
        }
        Some(accepted)
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Answer<()> {
        let uris = subscription.accepted().resource_subscriptions.clone().unwrap_or_default();
        let mut changes = self.changes.following(uris);
        let notify = async {
            while let Some(notifications) = changes.next_notifications().await {
                for notification in notifications {
                    // The sink refuses the kinds that the client did not ask for.
                    subscription.sink().send(notification).await.ok();
                }
            }
        };
        tokio::select! {
            () = notify => {}
            () = subscription.cancelled() => {}
        }
        Ok(())
    }

    /// Only older revisions get here. Over HTTP they are told on a stream of their own.
    async fn on_initialized(&self, client: NotificationContext<RoleServer>) {
        let Ok(mut changes) = self.session_changes().cloned() else { return };
        tokio::spawn(async move {
            while let Some(notifications) = changes.next_notifications().await {
                for notification in notifications {
                    client.peer.send_notification(notification).await.ok();
                }
            }
        });
    }
}
