//! Signs a tool, with those that it calls.

use std::collections::HashSet;
use std::sync::Arc;

use architect_api::actions::JsonObject;
use architect_api::{Error, Result};
use architect_exports::SigningKey;
use architect_model::limits::{BUNDLED_TOOLS, MARKETPLACE_ENTRY_BYTES, check_size};
use architect_model::sharing::{Listing, SharedTool};
use serde_json::{Value, json};

use crate::dispatch::Context;
use crate::tools::Tool;

/// What the key is sealed under.
const SIGNING_KEY: &str = "signing-key";

fn shared(tool: &Tool) -> SharedTool {
    let packages = tool.version.pins.bundle.iter().flat_map(|bundle| bundle.packages.clone()).collect();
    SharedTool { definition: tool.definition().clone(), version: tool.version.number, packages }
}

impl Context {
    pub(crate) async fn find_signing_key(&self) -> Result<Option<SigningKey>> {
        self.vault
            .open_own(SIGNING_KEY)
            .await?
            .map(|pem| SigningKey::from_pem(&pem))
            .transpose()
            .map_err(Error::unavailable)
    }

    /// Made on first use, and kept in the database so that every replica signs alike.
    pub(crate) async fn signing_key(&self) -> Result<SigningKey> {
        if self.find_signing_key().await?.is_none() {
            self.offer_signing_key(&SigningKey::generate_pem()).await?;
        }
        self.find_signing_key().await?.ok_or_else(|| Error::unavailable("The signing key was removed. Try again."))
    }

    /// False if there is one already.
    pub(crate) async fn offer_signing_key(&self, pem: &str) -> Result<bool> {
        let mut change = self.begin().await?;
        let sealed = change.seal_own(SIGNING_KEY, pem).await?;
        let is_new = change.insert_entry(sealed.key(), &sealed, None).await?;
        change.commit().await.map(|()| is_new)
    }

    pub(crate) async fn export(&self, name: &str, author: Option<String>, with_callees: bool) -> Result<JsonObject> {
        let latest = self.library.get(name).await?.latest()?.clone();
        let dependencies = if with_callees { self.callees_below(&latest).await? } else { Vec::new() };
        let mut tool = shared(&latest);
        tool.definition.about.author = author.or(tool.definition.about.author);
        let file = architect_exports::write(&tool, &dependencies, &self.signing_key().await?);
        self.check_for_secrets(&json!(file)).await.map(|()| file)
    }

    /// The marketplace entry for a tool.
    pub(crate) async fn export_entry(&self, id: &str, name: &str, author: String) -> Result<(Listing, Value)> {
        let entry = architect_exports::entry::write(id, self.export(name, Some(author), true).await?);
        check_size("The entry", format!("{entry:#}\n").len(), MARKETPLACE_ENTRY_BYTES).map_err(Error::invalid)?;
        Ok((architect_exports::entry::read(id, &entry).map_err(Error::invalid)?.0, entry))
    }

    pub(crate) async fn check_for_secrets(&self, outgoing: &Value) -> Result<()> {
        let mut redacted = outgoing.clone();
        self.vault.current().await?.redactor.json(&mut redacted);
        if redacted == *outgoing {
            return Ok(());
        }
        Err(Error::invalid(
            "The tool, its tests or a tool that it calls holds the value of a stored secret, so it was not shared. \
             Read that from secrets instead. get_tool_source shows an agent the place as [REDACTED:NAME].",
        ))
    }

    /// The versions that it would call, each after those that it calls.
    async fn callees_below(&self, tool: &Arc<Tool>) -> Result<Vec<SharedTool>> {
        let (mut path, mut seen, mut found) = (vec![tool.clone()], HashSet::from([tool.name().to_owned()]), Vec::new());
        while let Some(caller) = path.last().cloned() {
            match caller.callees().find(|name| !seen.contains(*name)) {
                Some(name) => {
                    seen.insert(name.clone());
                    let pinned = path.iter().rev().find_map(|above| above.version.pins.callees.get(name)).cloned();
                    let versions = match &pinned {
                        Some(digest) => self.store.read().list_versions(name, Some(digest)).await?,
                        None => Vec::new(),
                    };
                    path.extend(match versions.first() {
                        Some(row) => Some(self.library.version(name, row.number).await?),
                        None => self.callee(name).await?,
                    });
                }
                None => found.extend(path.pop().filter(|_| !path.is_empty()).as_deref().map(shared)),
            }
        }
        if found.len() > BUNDLED_TOOLS {
            return Err(Error::invalid(format!(
                "An export bundles at most {BUNDLED_TOOLS} tools. Pass include_dependencies: false."
            )));
        }
        Ok(found)
    }
}
