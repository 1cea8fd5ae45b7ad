//! The routes of the original's dashboard, in its shapes, as mappings onto actions.

use std::collections::HashMap;

use architect_api::actions::find::{GetToolSource, ListTools, MatchIntent, ToolSource};
use architect_api::actions::{approvals, automation, composition, runs, secrets, status, tools, upkeep};
use architect_api::catalog::Action;
use architect_api::{Error, arguments};
use architect_model::original::capability_object;
use axum::extract::{Path, Query};
use axum::response::Response;
use axum::routing::{get, post, put};
use serde_json::{Map, Value, json};

use super::api::Route;
use super::body::JsonBody;
use super::{Result, json_response};
use crate::dispatch::Context;

pub fn table() -> [Route; 12] {
    [
        ("get", "/overview", "The original's totals.", get(overview)),
        ("get", "/tools", "Every tool's definition, as the original gave it.", get(list_tools)),
        ("get", "/stats", "get_tool_stats, as the original gave it.", get(stats)),
        ("get", "/audit", "get_audit_logs, as the original gave it. Query: limit, offset, tool.", get(audit)),
        ("get", "/permissions", "list_permissions, as the original gave it.", get(permissions)),
        ("get", "/secrets", "list_secrets, as the original gave it.", get(list_secrets)),
        ("post", "/tools/{name}/run", "run_tool. Body: {params}.", post(run)),
        ("post", "/tools/{name}/approve", "grant_approval. Body: {digest}.", post(approve)),
        ("put", "/tools/{name}/code", "update_tool. Body: {code}.", put(set_code)),
        ("post", "/tools/{name}/deprecate", "mark_tool_deprecated. Body: {deprecated, reason}.", post(deprecate)),
        ("post", "/tools/reload", "reload_tools.", post(reload)),
        ("post", "/tools/match", "match_intent. Body: {query}.", post(match_intent)),
    ]
}

impl Context {
    pub(super) async fn perform_raw<A: Action>(&self, args: Value) -> Result<A::Output> {
        Ok(self.perform(arguments::parse::<A>(args)?).await?)
    }

    /// With the body's members as the arguments, beside the name from the path.
    async fn perform_on<A: Action>(&self, name: &str, body: Value) -> Result<A::Output> {
        let Value::Object(mut args) = body else {
            return Err(Error::invalid("The body is a JSON object.").into());
        };
        args.insert("name".into(), name.into());
        self.perform_raw::<A>(args.into()).await
    }

    /// The original leaves out what is not set.
    pub(super) async fn respond(&self, mut value: Value) -> Result<Response> {
        let objects = match &mut value {
            Value::Array(items) => items.as_mut_slice(),
            other => std::slice::from_mut(other),
        };
        objects
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|object| object.retain(|name, member| name == "result" || !member.is_null()));
        Ok(json_response(self.visible(value.to_string()).await?))
    }

    async fn all_stats(&self) -> Result<Vec<status::ToolStats>> {
        Ok(self.perform(status::GetToolStats { name: None, limit: Some(usize::MAX) }).await?.stats)
    }
}

async fn overview(context: Context) -> Result<Response> {
    let (status, stats) = (context.perform(status::GetSystemStatus {}).await?, context.all_stats().await?);
    let total = |count: fn(&status::ToolStats) -> i64| stats.iter().map(count).sum::<i64>();
    let totals = json!({
        "totalTools": status.tools,
        "activeTools": status.active_tools,
        "totalCalls": total(|tool| tool.total_calls),
        "totalSuccess": total(|tool| tool.successful_calls),
        "totalFailed": total(|tool| tool.failed_calls),
        "cacheHitRate": context.perform(upkeep::CacheStats {}).await?.hit_rate,
        "schedulesCount": context.perform(automation::ListSchedules { limit: Some(0), offset: None }).await?.total,
        "webhooksCount": context.perform(automation::ListWebhooks {}).await?.webhooks.len(),
        "pipelinesCount": context.perform(composition::ListPipelines {}).await?.pipelines.len(),
        "aliasesCount": context.perform(composition::ListAliases {}).await?.aliases.len(),
        "anomaliesCount": context.perform(upkeep::GetAnomalies {}).await?.anomalies.len(),
    });
    context.respond(totals).await
}

async fn list_tools(context: Context) -> Result<Response> {
    let mut definitions = Vec::new();
    for summary in context
        .perform_raw::<ListTools>(json!({ "limit": usize::MAX }))
        .await?
        .tools
        .into_iter()
        .filter(|tool| tool.quarantine.is_none())
    {
        definitions.push(definition_of(context.perform(GetToolSource { name: summary.name, version: None }).await?));
    }
    context.respond(definitions.into()).await
}

fn definition_of(source: ToolSource) -> Value {
    let (about, behaviour) = (source.definition.about, source.definition.behaviour);
    json!({
        "name": source.definition.name,
        "description": about.description,
        "code": behaviour.code,
        "schema": behaviour.schema,
        "capabilities": behaviour.capabilities.iter().map(capability_object).collect::<Value>(),
        "category": about.category,
        "tags": about.tags,
        "dependencies": behaviour.dependencies,
        "version": source.version,
        "author": about.author,
        "createdAt": source.created_at,
        "updatedAt": source.updated_at,
        "cache": behaviour.cache,
        "retry": behaviour.retry,
        "deprecated": source.deprecated.map(|_| true),
        "rateLimit": behaviour.rate_limit.map(|limit| json!({ "maxCallsPerMinute": limit.per_minute, "maxCallsPerHour": limit.per_hour })),
        "tests": Some(behaviour.tests).filter(|tests| !tests.is_empty()),
        "imports": Some(behaviour.imports).filter(|imports| !imports.is_empty()),
        "returnsSchema": behaviour.returns_schema,
        "timeoutMs": behaviour.timeout_ms,
        "active": source.live_version.is_some(),
        "digest": source.digest,
    })
}

async fn stats(context: Context) -> Result<Response> {
    let by_name = context.all_stats().await?.into_iter().map(|tool| {
        let totals = json!({
            "totalCalls": tool.total_calls,
            "successfulCalls": tool.successful_calls,
            "failedCalls": tool.failed_calls,
            "totalDurationMs": (tool.average_duration_ms * tool.total_calls as f64).round(),
            "averageDurationMs": tool.average_duration_ms,
            "lastExecutedAt": tool.last_run_at,
        });
        (tool.name, totals)
    });
    context.respond(Map::from_iter(by_name).into()).await
}

async fn audit(context: Context, Query(query): Query<HashMap<String, String>>) -> Result<Response> {
    let args = json!({ "limit": query.get("limit").map_or("100", String::as_str), "offset": query.get("offset"), "tool_name": query.get("tool") });
    let entries = context.perform_raw::<status::GetAuditLogs>(args).await?.entries.into_iter().map(|entry| {
        let status::AuditEntry { timestamp, actor, action, tool_name, details } = entry;
        json!({ "timestamp": timestamp, "action": action, "toolName": tool_name, "duration": details["duration_ms"], "details": details, "actor": actor })
    });
    context.respond(entries.collect()).await
}

async fn permissions(context: Context) -> Result<Response> {
    let permissions = context.perform(approvals::ListPermissions {}).await?.permissions.into_iter().map(|permission| {
        json!({
            "toolName": permission.tool_name,
            "toolVersion": permission.version,
            "approvedCapabilities": permission.capabilities.iter().map(capability_object).collect::<Value>(),
            "approvedAt": permission.approved_at,
            "codeHash": permission.digest,
        })
    });
    context.respond(permissions.collect()).await
}

async fn list_secrets(context: Context) -> Result<Response> {
    let secrets = context.perform(secrets::ListSecrets {}).await?.secrets;
    context
        .respond(secrets.iter().map(|secret| json!({ "name": secret.name, "updatedAt": secret.updated_at })).collect())
        .await
}

async fn run(context: Context, Path(name): Path<String>, JsonBody(body): JsonBody) -> Result<Response> {
    let runs::RunOutcome { result, failure, logs, duration_ms, .. } =
        context.perform_on::<runs::RunTool>(&name, body).await?;
    let outcome = match failure {
        None => json!({ "success": true, "result": result, "logs": logs, "durationMs": duration_ms }),
        Some(failure) => json!({ "success": false, "error": failure.message, "logs": logs, "durationMs": duration_ms }),
    };
    context.respond(outcome).await
}

async fn approve(context: Context, Path(name): Path<String>, JsonBody(body): JsonBody) -> Result<Response> {
    let change = context.perform_on::<approvals::GrantApproval>(&name, body).await?;
    context.respond(json!({ "success": change.status == tools::ToolStatus::Active, "message": change.message })).await
}

async fn set_code(context: Context, Path(name): Path<String>, JsonBody(body): JsonBody) -> Result<Response> {
    let change = context.perform_on::<tools::UpdateTool>(&name, body).await?;
    context.respond(json!({ "success": true, "version": change.version, "message": change.message })).await
}

async fn deprecate(context: Context, Path(name): Path<String>, JsonBody(body): JsonBody) -> Result<Response> {
    context.perform_on::<tools::MarkToolDeprecated>(&name, body.clone()).await?;
    context.respond(json!({ "name": name, "deprecated": body["deprecated"], "reason": body["reason"] })).await
}

async fn reload(context: Context) -> Result<Response> {
    context.perform(tools::ReloadTools {}).await?;
    context.respond(json!({ "reloaded": true })).await
}

async fn match_intent(context: Context, JsonBody(body): JsonBody) -> Result<Response> {
    context.respond(json!(context.perform_raw::<MatchIntent>(body).await?)).await
}
