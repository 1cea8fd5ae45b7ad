//! Making and deleting webhooks. The webhook service receives their deliveries.

use architect_api::actions::Done;
use architect_api::actions::automation::{CreateWebhook, DeleteWebhook, ListWebhooks, WebhookInfo, WebhookList};
use architect_api::background::WebhooksChanged;
use architect_api::{Error, Result};
use architect_model::automation::{Respond, Webhook, WebhookMethod, new_id};
use architect_model::limits::{SECRET_BYTES, check_size};
use architect_model::name::check_label;
use architect_model::time::Timestamp;
use architect_store::entries::{Delivery, StoredWebhook};
use serde_json::json;

use super::automation::{Standings, runnable};
use crate::dispatch::Context;
use crate::vault::Contents;

fn describe(context: &Context, standings: &Standings, secrets: &Contents, webhook: Webhook) -> WebhookInfo {
    let (last_run, mut warning) = (standings.last_run(&webhook.id), standings.warning(&webhook.target));
    if let Some(name) = webhook.secret_name.as_ref().filter(|name| !secrets.secrets.contains_key(*name)) {
        warning = Some(format!("The secret {name} is not set. Ask for it with request_secret."));
    }
    let mut url = context.options.webhook_url.clone();
    url.set_path(&format!("/webhook{}", webhook.path));
    WebhookInfo { url: url.into(), webhook, secret: None, last_run, warning }
}

pub fn normal_path(given: &str) -> Result<String> {
    let path = format!("/{}", given.trim().trim_start_matches('/'));
    if path.len() > 512
        || path.contains(['?', '#', '%', '\\', ' '])
        || path.split('/').any(|segment| segment == "." || segment == "..")
    {
        return Err(Error::invalid(
            "A path is up to 512 bytes, such as /github/push, with no query, spaces, % or dot segments.",
        ));
    }
    Ok(path)
}

pub async fn create_webhook(context: Context, args: CreateWebhook) -> Result<WebhookInfo> {
    save(&context, args, new_id("wh"), true).await
}

pub async fn save(context: &Context, args: CreateWebhook, id: String, enabled: bool) -> Result<WebhookInfo> {
    let path = normal_path(&args.path)?;
    let secret = match (args.secret.as_deref().map(str::trim).filter(|secret| !secret.is_empty()), &args.secret_name) {
        (Some(_), Some(_)) => return Err(Error::invalid("Give secret or secret_name, not both.")),
        (None, Some(name)) => check_label("secret", name).map(|()| None).map_err(Error::invalid)?,
        (Some(secret), None) => check_size("The secret", secret.len(), SECRET_BYTES)
            .map(|()| Some(secret.to_owned()))
            .map_err(Error::invalid)?,
        (None, None) => Some(architect_keys::random_hex::<32>()),
    };
    let is_generated = secret.as_deref() != args.secret.as_deref().map(str::trim);
    let webhook = Webhook {
        id,
        target: runnable(context, args.tool_name, args.pipeline).await?,
        path,
        method: args.method.unwrap_or(WebhookMethod::Post),
        respond: args.respond.unwrap_or(Respond::Result),
        rate_limit_per_minute: args.rate_limit_per_minute.unwrap_or(600).max(1),
        secret_name: args.secret_name,
        enabled,
        owner: context.actor.clone().at_most_agent(),
        created_at: Timestamp::now(),
    };
    let (mut change, mut stored) =
        (context.begin().await?, StoredWebhook { sealed_secret: None, webhook: webhook.clone() });
    if let Some(secret) = &secret {
        stored.sealed_secret = Some(change.seal(&webhook.id, secret).await?);
    }
    change.check_storable(stored.key(), &webhook)?;
    if !change.insert_entry(stored.key(), &stored, None).await? {
        return Err(Error::conflict(format!(
            "A webhook for {} {} exists. Delete it, or choose another path.",
            webhook.method, webhook.path
        )));
    }
    change
        .commit_as(
            "webhook_created",
            Some(&webhook.target.run_name()),
            json!({ "id": webhook.id, "path": webhook.path }),
        )
        .await?;
    context.bus.publish(None, &WebhooksChanged).await;
    let (standings, secrets) = (Standings::of(context, &[]).await?, context.vault.current().await?);
    Ok(WebhookInfo { secret: secret.filter(|_| is_generated), ..describe(context, &standings, &secrets, webhook) })
}

pub async fn delete_webhook(context: Context, DeleteWebhook { id }: DeleteWebhook) -> Result<Done> {
    let mut change = context.begin().await?;
    let stored = change.list_entries::<StoredWebhook>(None).await?.into_iter().find(|stored| stored.webhook.id == id);
    let stored = stored.ok_or_else(|| Error::not_found("There is no webhook with that id. See list_webhooks."))?;
    let webhook = &stored.webhook;
    change.delete_entry::<StoredWebhook>(stored.key()).await?;
    change.delete_entries::<Delivery>(Some(&id), None).await?;
    change
        .commit_as("webhook_deleted", Some(&webhook.target.run_name()), json!({ "id": id, "path": webhook.path }))
        .await?;
    Ok(Done::new(format!("The webhook at {} is deleted.", webhook.path)))
}

pub async fn list_webhooks(context: Context, _: ListWebhooks) -> Result<WebhookList> {
    let all = context.store.read().list_entries::<StoredWebhook>(None).await?;
    let ids: Vec<_> = all.iter().map(|stored| stored.webhook.id.as_str()).collect();
    let (standings, secrets) = (Standings::of(&context, &ids).await?, context.vault.current().await?);
    let webhooks = all.into_iter().map(|stored| describe(&context, &standings, &secrets, stored.webhook)).collect();
    Ok(WebhookList { webhooks })
}
