//! Saved resources and prompts, as MCP's own.

use architect_api::actions::saved::{GetResource, ListPrompts, ListResources, RenderPrompt};
use architect_api::{Error, Result};
use architect_model::saved::Resource as SavedResource;
use rmcp::model::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::dispatch::Context;

/// By way of JSON, which is what the redactor takes.
async fn redacted<T: DeserializeOwned>(context: &Context, mut value: Value) -> Result<T> {
    context.vault.current().await?.redactor.json(&mut value);
    serde_json::from_value(value).map_err(Error::unavailable)
}

async fn resource_list<T: DeserializeOwned>(context: &Context, wants_templates: bool) -> Result<Vec<T>> {
    let mut resources = context.perform(ListResources {}).await?.resources;
    resources.retain(|each| each.is_template() == wants_templates);
    let uri_field = if wants_templates { "uriTemplate" } else { "uri" };
    let entry = |resource: SavedResource| {
        let SavedResource { uri, name, description, mime_type, .. } = resource;
        json!({ uri_field: uri, "name": name, "description": description, "mimeType": mime_type })
    };
    let entries: Value = resources.into_iter().map(entry).collect();
    redacted(context, entries).await
}

pub async fn list_resources(context: &Context) -> Result<ListResourcesResult> {
    resource_list(context, false).await.map(ListResourcesResult::with_all_items)
}

pub async fn list_resource_templates(context: &Context) -> Result<ListResourceTemplatesResult> {
    resource_list(context, true).await.map(ListResourceTemplatesResult::with_all_items)
}

fn contents(resource: &SavedResource) -> Value {
    let content_field = if resource.base64 { "blob" } else { "text" };
    json!({ "uri": resource.uri, "mimeType": resource.mime_type, content_field: resource.content })
}

pub async fn read_resource(context: &Context, uri: String) -> Result<ReadResourceResult> {
    let resource = context.perform(GetResource { uri }).await?;
    redacted(context, json!([contents(&resource)])).await.map(ReadResourceResult::new)
}

pub async fn list_prompts(context: &Context) -> Result<ListPromptsResult> {
    let prompts = context.perform(ListPrompts {}).await?.prompts.into_iter();
    let listed =
        prompts.map(|each| json!({ "name": each.name, "description": each.description, "arguments": each.arguments }));
    redacted(context, listed.collect()).await.map(ListPromptsResult::with_all_items)
}

fn attachment(resource: &SavedResource) -> Value {
    match resource.mime_type.split_once('/') {
        Some((kind @ ("image" | "audio"), _)) if resource.base64 => {
            json!({ "type": kind, "mimeType": resource.mime_type, "data": resource.content })
        }
        _ => json!({ "type": "resource", "resource": contents(resource) }),
    }
}

/// A message for each of its resources, and then its text.
pub async fn get_prompt(context: &Context, name: String, args: JsonObject) -> Result<GetPromptResult> {
    let text = context.perform(RenderPrompt { name: name.clone(), args: args.clone() }).await?;
    let uris = context.prompt_named(&name).await?.resource_uris(&args).map_err(Error::invalid)?;
    let mut blocks = Vec::new();
    for uri in uris {
        let resource = context.perform(GetResource { uri }).await?;
        blocks.push(attachment(&resource));
    }
    blocks.push(json!({ "type": "text", "text": text }));
    let messages: Value = blocks.into_iter().map(|content| json!({ "role": "user", "content": content })).collect();
    redacted(context, messages).await.map(GetPromptResult::new)
}

/// The suggestions of a prompt's argument that start with what was typed. A template's variables have none.
pub async fn complete(context: &Context, asked: CompleteRequestParams) -> Result<CompleteResult> {
    let Reference::Prompt(reference) = asked.r#ref else { return Ok(CompleteResult::default()) };
    let prompt = context.prompt_named(&reference.name).await?;
    let argument = prompt.arguments.into_iter().find(|argument| argument.name == asked.argument.name);
    let suggestions = argument.map_or_default(|argument| argument.suggestions);
    // Redacted first, or typing would spell a secret out.
    let mut values: Vec<String> = redacted(context, suggestions.into()).await?;
    let typed = asked.argument.value.to_lowercase();
    values.retain(|value| value.to_lowercase().starts_with(&typed));
    let total = values.len();
    values.truncate(CompletionInfo::MAX_VALUES);
    let completion = CompletionInfo::with_pagination(values, total.try_into().ok(), total > CompletionInfo::MAX_VALUES);
    completion.map(CompleteResult::new).map_err(Error::unavailable)
}
