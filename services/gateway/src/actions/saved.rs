//! Memory, resources and prompts.

use std::time::Duration;

use architect_api::actions::Done;
use architect_api::actions::saved::*;
use architect_api::{Error, Result};
use architect_model::name::check_label;
use architect_model::saved::{Memory, Prompt, Resource};
use architect_model::shorten;
use architect_model::time::Timestamp;
use architect_store::entries::Key;
use serde_json::json;

use crate::dispatch::Context;

const LISTED_BYTES: usize = 120;

fn memory_key<'a>(namespace: &'a Option<String>, key: &'a str) -> Key<'a> {
    Key { group: namespace.as_deref().unwrap_or("default"), name: key }
}

pub async fn set_memory(context: Context, SetMemory { key, value, namespace, ttl_seconds }: SetMemory) -> Result<Done> {
    let (place, now) = (memory_key(&namespace, &key), Timestamp::now());
    let expires_at =
        ttl_seconds.filter(|seconds| *seconds > 0).map(|seconds| now.plus(Duration::from_secs(seconds.into())));
    let memory = Memory { namespace: place.group.into(), key: key.clone(), value, updated_at: now, expires_at };
    // Not audited: an agent's notes would push approvals out of the capped log.
    let mut change = context.begin().await?;
    change.check_storable(place, &memory)?;
    change.put_entry(place, &memory, expires_at).await?;
    change.commit().await?;
    Ok(Done::new(format!("'{key}' is remembered.")))
}

pub async fn get_memory(context: Context, GetMemory { key, namespace }: GetMemory) -> Result<String> {
    Ok(context.entry_or_suggest(memory_key(&namespace, &key), "Memory", |memory: &Memory| &memory.key).await?.value)
}

pub async fn delete_memory(context: Context, DeleteMemory { key, namespace }: DeleteMemory) -> Result<Done> {
    let mut change = context.begin().await?;
    if change.delete_entries::<Memory>(Some(memory_key(&namespace, &key).group), Some(&key)).await? == 0 {
        return Err(Error::not_found("Nothing is remembered under that key. See list_memory."));
    }
    change.commit().await?;
    Ok(Done::new(format!("'{key}' is forgotten.")))
}

pub async fn list_memory(context: Context, ListMemory { namespace, whole }: ListMemory) -> Result<MemoryList> {
    let mut entries = context.store.read().list_entries::<Memory>(namespace.as_deref()).await?;
    let secrets = context.vault.current().await?;
    // A value may have become a secret since, and a cut one would not be recognised.
    entries
        .iter_mut()
        .filter(|_| !whole)
        .for_each(|memory| memory.value = shorten(&secrets.redactor.text(&memory.value), LISTED_BYTES));
    Ok(MemoryList { entries })
}

pub async fn clear_memory(context: Context, ClearMemory { namespace }: ClearMemory) -> Result<Cleared> {
    let mut change = context.begin().await?;
    let cleared = change.delete_entries::<Memory>(namespace.as_deref(), None).await?;
    change.commit_as("memory_cleared", None, json!({ "namespace": namespace, "cleared": cleared })).await?;
    Ok(Cleared { cleared })
}

pub async fn create_resource(
    context: Context,
    CreateResource { uri, name, description, mut content, mime_type, base64 }: CreateResource,
) -> Result<Done> {
    if base64 {
        // Programs that write base64 break it into lines.
        content.retain(|character| !character.is_ascii_whitespace());
    }
    let usual_type = if base64 { "application/octet-stream" } else { "text/plain" };
    let mime_type = mime_type.unwrap_or_else(|| usual_type.into());
    let resource = Resource { uri, name, description, mime_type, content, base64 };
    resource.check().map_err(Error::invalid)?;
    context.save_entry(&resource.uri, &resource).await
}

pub async fn get_resource(context: Context, GetResource { uri }: GetResource) -> Result<Resource> {
    match context.find_resource(&uri).await? {
        Some(resource) => Ok(resource),
        None => context.entry_or_suggest(Key::named(&uri), "Resource", |resource: &Resource| &resource.uri).await,
    }
}

pub async fn delete_resource(context: Context, DeleteResource { uri }: DeleteResource) -> Result<Done> {
    context.remove_entry::<Resource>(&uri).await
}

pub async fn list_resources(context: Context, _: ListResources) -> Result<ResourceList> {
    let (mut resources, secrets) =
        (context.store.read().list_entries::<Resource>(None).await?, context.vault.current().await?);
    resources
        .iter_mut()
        .for_each(|resource| resource.content = shorten(&secrets.redactor.text(&resource.content), LISTED_BYTES));
    Ok(ResourceList { resources })
}

pub async fn create_prompt(
    context: Context,
    CreatePrompt { name, description, template, arguments, resources }: CreatePrompt,
) -> Result<Done> {
    check_label("prompt", &name).map_err(Error::invalid)?;
    context.save_entry(&name, &Prompt { name: name.clone(), description, template, arguments, resources }).await
}

pub async fn render_prompt(context: Context, RenderPrompt { name, args }: RenderPrompt) -> Result<String> {
    context.prompt_named(&name).await?.render(&args).map_err(Error::invalid)
}

pub async fn delete_prompt(context: Context, DeletePrompt { name }: DeletePrompt) -> Result<Done> {
    context.remove_entry::<Prompt>(&name).await
}

pub async fn list_prompts(context: Context, _: ListPrompts) -> Result<PromptList> {
    Ok(PromptList { prompts: context.store.read().list_entries(None).await? })
}
