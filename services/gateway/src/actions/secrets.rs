//! Storing secrets. No action returns any part of a value.

use architect_api::actions::Done;
use architect_api::actions::secrets::*;
use architect_api::{Error, Result};
use architect_model::limits::{SECRET_BYTES, check_size};
use architect_model::name::check_label;
use architect_model::redact::MIN_SECRET_BYTES;
use architect_model::suggest::did_you_mean;
use architect_model::time::Timestamp;
use architect_store::Revision;
use architect_store::secrets::{SecretRequestRow, SecretRow, secret_label};
use serde_json::json;

use super::users_of;
use crate::change::Change;
use crate::dispatch::Context;
use crate::tools::Entry;

/// An agent that could swap a secret could point an approved tool at an account of its own.
async fn begin_on_secret<'a>(context: &'a Context, name: &str) -> Result<Change<'a>> {
    let mut change = context.begin().await?;
    change.advance(Revision::Secrets).await?;
    let Some(existing) = change.find_secret(name).await?.filter(|_| !context.actor.is_person()) else {
        return Ok(change);
    };
    let user = change
        .approved_versions()
        .await?
        .into_iter()
        .find(|version| version.grants().secret_names().any(|used| used == name));
    let why = match user {
        _ if existing.by_person => "a person entered it".to_owned(),
        Some(version) => format!("the approved tool '{}' uses it", version.definition.name),
        None => return Ok(change),
    };
    Err(Error::forbidden(format!(
        "Only a person can replace or delete the secret {name}, because {why}. Ask with request_secret."
    )))
}

pub async fn set_secret(context: Context, SetSecret { name, value }: SetSecret) -> Result<Done> {
    check_label("secret", &name).map_err(Error::invalid)?;
    check_size("The secret", value.len(), SECRET_BYTES).map_err(Error::invalid)?;
    if value.trim().len() < MIN_SECRET_BYTES {
        return Err(Error::invalid(format!(
            "A secret has at least {MIN_SECRET_BYTES} characters. A shorter one could not be redacted."
        )));
    }
    let mut change = begin_on_secret(&context, &name).await?;
    let sealed = change.seal(&secret_label(&name), &value).await?;
    change.save_secret(&name, &sealed, &context.actor).await?;
    change.commit_as("secret_set", None, json!({ "name": name })).await?;

    // A tool that waits for approval should show its reviewer where this connection now leads.
    for entry in context
        .library
        .all()
        .await?
        .iter()
        .filter(|entry| entry.latest.iter().any(|tool| tool.version.pins.sql_targets.contains_key(&name)))
    {
        if let Err(error) = context.refresh_pins(&entry.row.name).await {
            tracing::warn!("'{}' still names the old address of {name}: {error}", entry.row.name);
        }
    }
    Ok(Done::new(format!("The secret {name} is stored.")))
}

pub async fn delete_secret(context: Context, DeleteSecret { name }: DeleteSecret) -> Result<Done> {
    let mut change = begin_on_secret(&context, &name).await?;
    if !(change.delete_secret_request(&name).await? | change.delete_secret(&name).await?) {
        return Err(Error::not_found("There is no such secret. See list_secrets."));
    }
    change.commit_as("secret_deleted", None, json!({ "name": name })).await?;
    Ok(Done::new(format!("The secret {name} is deleted.")))
}

pub async fn request_secret(context: Context, RequestSecret { name, reason }: RequestSecret) -> Result<Done> {
    check_label("secret", &name).map_err(Error::invalid)?;
    let mut change = context.begin().await?;
    let exists = change.find_secret(&name).await?.is_some();
    let request = SecretRequestRow {
        name: name.clone(),
        reason: change.clean(reason.as_deref()),
        requested_by: context.actor.name.clone(),
        requested_at: Timestamp::now(),
    };
    change.save_secret_request(&request).await?;
    change.commit_as("secret_requested", None, json!({ "name": name, "reason": request.reason })).await?;
    Ok(Done::new(format!(
        "{}Ask the user to enter it at {}, or to run `architect secret set '{name}'` in their own terminal.",
        if exists { "That secret is set already; this asks for a new value. " } else { "" },
        context.dashboard_link("secrets"),
    )))
}

fn summarize(row: SecretRow, entries: &[Entry]) -> SecretSummary {
    let used_by = users_of(entries, |grants| grants.secret_names().any(|used| used == row.name));
    SecretSummary { name: row.name, entered_by: row.entered_by, updated_at: row.updated_at, used_by }
}

pub async fn get_secret(context: Context, GetSecret { name }: GetSecret) -> Result<SecretSummary> {
    let Some(row) = context.store.read().find_secret(&name).await? else {
        let suggestion = did_you_mean(&name, context.vault.current().await?.secrets.keys().map(String::as_str));
        return Err(Error::not_found(format!(
            "That secret is not set.{suggestion} Ask a person for it with request_secret."
        )));
    };
    Ok(summarize(row, &context.library.all().await?))
}

pub async fn list_secrets(context: Context, _: ListSecrets) -> Result<SecretList> {
    let entries = context.library.all().await?;
    let secrets = context.store.read().list_secrets().await?.into_iter().map(|row| summarize(row, &entries)).collect();
    let requested = context.store.read().list_secret_requests().await?.into_iter().map(|row| SecretRequest {
        name: row.name,
        reason: row.reason,
        requested_by: row.requested_by,
        requested_at: row.requested_at,
    });
    Ok(SecretList { secrets, requested: requested.collect() })
}
