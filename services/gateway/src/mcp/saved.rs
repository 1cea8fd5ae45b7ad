//! Saved resources and prompts, as MCP's own.

use architect_api::Result;
use architect_api::actions::saved::{GetResource, ListPrompts, ListResources, RenderPrompt};
use rmcp::model::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::dispatch::Context;

/// By way of JSON, which is what the redactor takes.
async fn redacted<T: DeserializeOwned>(context: &Context, mut value: Value) -> Result<T> {
    context.vault.current().await?.redactor.json(&mut value);
    serde_json::from_value(value).map_err(architect_api::Error::unavailable)
}

pub async fn list_resources(context: &Context) -> Result<ListResourcesResult> {
    let resources = context.perform(ListResources {}).await?.resources.into_iter();
    let listed = resources.map(|each| json!({ "uri": each.uri, "name": each.name, "description": each.description, "mimeType": each.mime_type }));
    redacted(context, listed.collect()).await.map(ListResourcesResult::with_all_items)
}

pub async fn read_resource(context: &Context, uri: String) -> Result<ReadResourceResult> {
    let resource = context.perform(GetResource { uri }).await?;
    redacted(context, json!([{ "uri": resource.uri, "mimeType": resource.mime_type, "text": resource.content }]))
        .await
        .map(ReadResourceResult::new)
}

pub async fn list_prompts(context: &Context) -> Result<ListPromptsResult> {
    let prompts = context.perform(ListPrompts {}).await?.prompts.into_iter();
    let listed =
        prompts.map(|each| json!({ "name": each.name, "description": each.description, "arguments": each.arguments }));
    redacted(context, listed.collect()).await.map(ListPromptsResult::with_all_items)
}

pub async fn get_prompt(context: &Context, name: String, args: JsonObject) -> Result<GetPromptResult> {
    let text = context.perform(RenderPrompt { name, args }).await?;
    redacted(context, json!([{ "role": "user", "content": { "type": "text", "text": text } }]))
        .await
        .map(GetPromptResult::new)
}
