//! Export files, and the signers whom a person trusts.

use architect_api::actions::sharing::{
    DistrustSigner, ExportTool, ImportTool, Imported, ListSigners, Signers, TrustSigner,
};
use architect_api::actions::{Done, JsonObject};
use architect_api::{Error, Result};
use architect_exports::Export;
use architect_model::limits::{EXPORT_BYTES, check_size};
use architect_model::name::check_label;
use architect_model::sharing::TrustedSigner;
use architect_model::time::Timestamp;
use serde_json::{Value, json};

use crate::dispatch::Context;

pub async fn export_tool(
    context: Context,
    ExportTool { name, include_dependencies, .. }: ExportTool,
) -> Result<JsonObject> {
    let file = context.export(&name, None, include_dependencies.unwrap_or(true)).await?;
    check_size("The export", json!(file).to_string().len(), EXPORT_BYTES).map_err(Error::invalid)?;
    context
        .begin()
        .await?
        .commit_as("tool_exported", Some(&name), json!({ "version": file["tool"]["version"] }))
        .await?;
    Ok(file)
}

pub async fn import_tool(context: Context, ImportTool { json, overwrite }: ImportTool) -> Result<Imported> {
    let read = move || {
        let file = match json {
            Value::String(text) => architect_exports::parse(&text)?,
            file => file,
        };
        check_size("The export", file.to_string().len(), EXPORT_BYTES)?;
        // A file from a marketplace has its export inside.
        Export::read(file.get("exportedTool").filter(|_| file.get("tool").is_none()).unwrap_or(&file))
    };
    let export = read().map_err(|problem| Error::invalid(format!("Import REFUSED: {problem}")))?;
    context.import(export, None, overwrite).await
}

pub async fn trust_signer(context: Context, TrustSigner { fingerprint, name }: TrustSigner) -> Result<Done> {
    let (fingerprint, trusted_by) = (fingerprint.trim().to_owned(), context.actor.name.clone());
    architect_exports::check_fingerprint(&fingerprint).and(check_label("signer", &name)).map_err(Error::invalid)?;
    context
        .save_entry(
            &fingerprint.clone(),
            &TrustedSigner { fingerprint, name, trusted_by, trusted_at: Timestamp::now() },
        )
        .await
}

pub async fn distrust_signer(context: Context, DistrustSigner { fingerprint }: DistrustSigner) -> Result<Done> {
    context.remove_entry::<TrustedSigner>(fingerprint.trim()).await
}

pub async fn list_signers(context: Context, _: ListSigners) -> Result<Signers> {
    let own_fingerprint = context.find_signing_key().await?.map(|key| key.fingerprint());
    Ok(Signers { own_fingerprint, trusted: context.store.read().list_entries(None).await? })
}
