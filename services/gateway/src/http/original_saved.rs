//! The routes of the original's dashboard for automation and saved things, as mappings onto actions.

use std::collections::HashMap;

use architect_api::ErrorCode;
use architect_api::actions::{automation, composition, saved, sharing, upkeep};
use architect_api::catalog::Action;
use architect_store::entries::LocalEntry;
use axum::extract::Query;
use axum::response::Response;
use axum::routing::{MethodRouter, delete, get, post};
use serde_json::{Value, json};

use super::api::Route;
use super::body::JsonBody;
use super::{Refused, Result};
use crate::dispatch::Context;

type Params = Query<HashMap<String, String>>;

pub fn table() -> [Route; 17] {
    [
        (
            "get",
            "/schedules",
            "list_schedules, as the original gave it.",
            list::<automation::ListSchedules>("schedules", json!({ "limit": u32::MAX })),
        ),
        (
            "get",
            "/webhooks",
            "list_webhooks, as the original gave it, but without secrets.",
            list::<automation::ListWebhooks>("webhooks", json!({})),
        ),
        (
            "get",
            "/pipelines",
            "list_pipelines, as the original gave it.",
            list::<composition::ListPipelines>("pipelines", json!({})),
        ),
        (
            "get",
            "/aliases",
            "list_aliases, as the original gave it.",
            list::<composition::ListAliases>("aliases", json!({})),
        ),
        (
            "get",
            "/resources",
            "list_resources, as the original gave it.",
            list::<saved::ListResources>("resources", json!({})),
        ),
        ("get", "/prompts", "list_prompts, as the original gave it.", list::<saved::ListPrompts>("prompts", json!({}))),
        ("get", "/anomalies", "get_anomalies, as a list.", list::<upkeep::GetAnomalies>("anomalies", json!({}))),
        (
            "get",
            "/mutations",
            "get_mutation_proposals, as a list.",
            list::<upkeep::GetMutationProposals>("anomalies", json!({})),
        ),
        (
            "get",
            "/cache",
            "cache_stats.",
            get(async |context: Context| answer::<upkeep::CacheStats>(&context, json!({})).await),
        ),
        (
            "delete",
            "/cache",
            "clear_cache. Query: tool.",
            delete(async |context: Context, Query(query): Params| clear_cache(&context, json!(query)).await),
        ),
        (
            "post",
            "/cache",
            "clear_cache. Body: {tool}.",
            post(async |context: Context, JsonBody(given): JsonBody| clear_cache(&context, given).await),
        ),
        ("get", "/marketplace", "The entries of the local marketplace, as peers read them.", get(local_entries)),
        ("post", "/marketplace/install", "marketplace_import. Body: {id}.", post(install_local_entry)),
        ("get", "/memory", "list_memory. Query: namespace.", get(list_memory)),
        (
            "delete",
            "/memory",
            "clear_memory. Query: namespace.",
            delete(async |context: Context, Query(query): Params| {
                answer::<saved::ClearMemory>(&context, json!(query)).await
            }),
        ),
        ("post", "/memory/set", "set_memory. Body: {key, value, namespace, ttl_seconds}.", post(set_memory)),
        ("post", "/memory/delete", "delete_memory. Body: {key, namespace}.", post(delete_memory)),
    ]
}

fn list<A: Action>(field: &'static str, args: Value) -> MethodRouter<std::sync::Arc<crate::Gateway>> {
    get(move |context: Context| async move { answer_list::<A>(&context, field, args).await })
}

/// The original's own keys are camelCase, and its last run is a time. What users stored keeps its keys.
async fn answer_list<A: Action>(context: &Context, field: &str, args: Value) -> Result<Response> {
    let camel_case = |name: &str| {
        name.split('_')
            .enumerate()
            .map(|(place, word)| if place == 0 { word.into() } else { word[..1].to_uppercase() + &word[1..] })
            .collect::<String>()
    };
    let convert = |(name, member): (&String, &Value)| {
        (camel_case(name), if name == "last_run" { member["started_at"].clone() } else { member.clone() })
    };
    let reply = json!(context.perform_raw::<A>(args).await?);
    let items = reply[field].as_array().into_iter().flatten().filter_map(Value::as_object);
    context.respond(items.map(|item| Value::Object(item.iter().map(convert).collect())).collect()).await
}

async fn answer<A: Action>(context: &Context, args: Value) -> Result<Response> {
    context.respond(json!(context.perform_raw::<A>(args).await?)).await
}

async fn clear_cache(context: &Context, given: Value) -> Result<Response> {
    answer::<upkeep::ClearCache>(context, json!({ "tool_name": given["tool"] })).await
}

async fn list_memory(context: Context, Query(query): Params) -> Result<Response> {
    answer_list::<saved::ListMemory>(&context, "entries", json!({ "namespace": query.get("namespace"), "whole": true }))
        .await
}

async fn set_memory(context: Context, JsonBody(given): JsonBody) -> Result<Response> {
    context.perform_raw::<saved::SetMemory>(given.clone()).await?;
    context.respond(json!({ "key": given["key"], "namespace": given["namespace"].as_str().unwrap_or("default") })).await
}

async fn delete_memory(context: Context, JsonBody(given): JsonBody) -> Result<Response> {
    let deleted = match context.perform_raw::<saved::DeleteMemory>(given).await {
        Err(Refused(error)) if error.code == ErrorCode::NotFound => false,
        other => other.map(|_| true)?,
    };
    context.respond(json!({ "deleted": deleted })).await
}

async fn local_entries(context: Context) -> Result<Response> {
    context
        .respond(
            context.store.read().list_entries::<LocalEntry>(None).await?.into_iter().map(|local| local.entry).collect(),
        )
        .await
}

async fn install_local_entry(context: Context, JsonBody(given): JsonBody) -> Result<Response> {
    let tool = context.perform_raw::<sharing::MarketplaceImport>(given).await?.tool;
    context.respond(json!({ "installed": tool.name, "message": tool.message })).await
}
