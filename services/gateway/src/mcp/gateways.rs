//! The MCP tools that take `{action, args}`.

use std::sync::Arc;

use architect_api::actions::approvals::ApproveTool;
use architect_api::actions::browser::NAME_START;
use architect_api::catalog::{self, Action, ActionSpec, Gateway};
use architect_api::{Error, Result};
use architect_model::shorten;
use architect_model::suggest::closest;
use rmcp::model::{CallToolResponse, JsonObject, Tool, ToolAnnotations, object};
use serde_json::{Value, json};

use super::approval_link::Client;
use super::{help, render};
use crate::dispatch::Context;

/// All of the browser's would add a third to the list that every model reads.
const USUAL_BROWSER_ACTIONS: &str = "browser_open browser_snapshot browser_click browser_fill…";

fn action_names(gateway: Gateway) -> String {
    if gateway == Gateway::Browser {
        return USUAL_BROWSER_ACTIONS.into();
    }
    gateway.actions().map(|action| action.name).collect::<Vec<_>>().join(" ")
}

pub fn listed(gateway: Gateway) -> Tool {
    let schema = json!({
        "type": "object",
        "properties": { "action": { "type": "string" }, "args": { "type": "object" } },
        "required": ["action"],
    });
    let tool = Tool::new(
        gateway.name(),
        format!("{} Actions: help {}", gateway.summary(), action_names(gateway)),
        Arc::new(object(schema)),
    );
    // Clients ask the user less often about a tool that says it only reads.
    let only_reads = gateway.actions().all(|action| action.role == architect_model::actor::Role::Viewer);
    if only_reads { tool.with_annotations(ToolAnnotations::new().read_only(true)) } else { tool }
}

pub fn belongs_to(action: &str, gateway: Gateway) -> String {
    format!(
        "'{action}' is an action of the gateway '{0}'. Call {0} with {{\"action\":\"{action}\",\"args\":{{…}}}}.",
        gateway.name()
    )
}

pub async fn call(
    context: &Context,
    gateway: Gateway,
    mut arguments: JsonObject,
    client: Client<'_>,
) -> Result<CallToolResponse> {
    let Some(Value::String(name)) = arguments.shift_remove("action") else {
        return Err(Error::invalid(format!(
            "Give an action, as in {{\"action\":\"help\"}}. Available: {}",
            action_names(gateway)
        )));
    };
    let args =
        match (arguments.shift_remove("args").filter(|args| !args.is_null() && args != ""), arguments.keys().next()) {
            (Some(args), None) => args,
            (Some(_), Some(stray)) => {
                return Err(Error::invalid(format!(
                    "Unknown argument '{}'. An action's arguments all go inside args.",
                    shorten(stray, 80)
                )));
            }
            // With no `args` at all, what stands beside `action` can only be meant as them.
            (None, _) => arguments.into(),
        };
    if name == "help" {
        return Ok(render::text(help::answer(gateway, args)?).into());
    }
    let is_named = |action: &&ActionSpec| action.name == name || action.name.strip_prefix(NAME_START) == Some(&name);
    let Some(action) = gateway.actions().find(is_named) else {
        return Err(unknown_action(context, gateway, &name).await);
    };
    if action.name == ApproveTool::SPEC.name {
        return client.approve_tool(context, args).await;
    }
    Ok(render::reply(context, &*context.dispatch(action, args).await?).await?.into())
}

async fn unknown_action(context: &Context, gateway: Gateway, name: &str) -> Error {
    if let Some(action) = catalog::find(name) {
        return action.gateway.map_or_else(
            || Error::forbidden(format!("Only a person can use {name}, in the dashboard or the CLI.")),
            |home| Error::invalid(belongs_to(name, home)),
        );
    }
    if context.library.find(name).await.is_ok_and(|found| found.is_some()) {
        return Error::invalid(format!(
            "'{name}' is a tool. Call run with {{\"action\":\"run_tool\",\"args\":{{\"name\":\"{name}\",\"params\":{{…}}}}}}."
        ));
    }
    let offered = catalog::all().filter(|action| action.gateway.is_some());
    let meant = closest(name, gateway.actions().map(|action| action.name))
        .or_else(|| closest(name, offered.map(|action| action.name)));
    let suggestion = meant.and_then(|meant| {
        Some(format!(" Did you mean '{meant}', of the gateway '{}'?", catalog::find(meant)?.gateway?.name()))
    });
    Error::invalid(format!(
        "Unknown action '{}'.{} Available: {}",
        shorten(name, 80),
        suggestion.unwrap_or_default(),
        action_names(gateway)
    ))
}
