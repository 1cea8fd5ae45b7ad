//! Saves the tools of an export. They pass the same checks, tests and approval as any that an agent writes.

use std::collections::{HashMap, HashSet};

use architect_api::actions::sharing::{Imported, Signer, Trust};
use architect_api::actions::tools::ToolChange;
use architect_api::{Error, Result};
use architect_exports::Export;
use architect_model::definition::Definition;
use architect_model::sharing::{InstalledEntry, Origin, SharedTool, TrustedSigner};
use architect_model::version::Bundle;
use architect_store::entries::Key;
use serde_json::json;

use crate::dispatch::Context;
use crate::tools::Prepared;
use crate::tools::gate::Tests;
use crate::tools::save::{Draft, check_new_name, with_real_folders};

/// The names of the trusted keys, by fingerprint.
pub struct Signers(HashMap<String, String>);

impl Signers {
    pub fn describe(&self, fingerprint: Option<String>) -> Signer {
        let name = fingerprint.as_ref().and_then(|fingerprint| self.0.get(fingerprint)).cloned();
        let trust = match (&fingerprint, &name) {
            (None, _) => Trust::Unsigned,
            (_, None) => Trust::UnknownSigner,
            _ => Trust::Trusted,
        };
        Signer { trust, fingerprint, name }
    }
}

/// A tool that has passed every check that needs none of the others to be saved.
struct Checked {
    definition: Definition,
    bundle: Option<Bundle>,
    /// The latest version of the tool that it replaces.
    follows: Option<u32>,
}

impl Context {
    pub(crate) async fn signers(&self) -> Result<Signers> {
        let trusted = self.store.read().list_entries::<TrustedSigner>(None).await?;
        let own = self.find_signing_key().await?.map(|key| (key.fingerprint(), "this installation".into()));
        Ok(Signers(trusted.into_iter().map(|signer| (signer.fingerprint, signer.name)).chain(own).collect()))
    }

    pub(crate) async fn origin_of(&self, tool_name: &str) -> Result<Option<Origin>> {
        Ok(self.store.read().find_entry(Key::named(tool_name)).await?)
    }

    /// Nothing is saved until every tool of the export has been checked.
    pub(crate) async fn import(
        &self,
        export: Export,
        entry: Option<InstalledEntry>,
        overwrite: bool,
    ) -> Result<Imported> {
        let Export { tool, dependencies, signer, unsigned_fields } = export;
        let (mut known, mut bundled) = (HashSet::from_iter(self.store.read().list_tool_names().await?), Vec::new());
        let name = tool.definition.name.clone();
        if known.contains(&name) && !overwrite {
            return Err(Error::conflict(format!("Tool '{name}' already exists. To replace it, pass overwrite: true.")));
        }
        let mut names = HashSet::from([name]);
        for dependency in dependencies {
            if !names.insert(dependency.definition.name.clone()) {
                return Err(Error::invalid("The export holds two tools of one name."));
            }
            let checked = self.check_shared(dependency, &mut known).await?;
            if self.needs_saving(&checked, signer.as_deref(), overwrite).await? {
                bundled.push(checked);
            }
        }
        let checked = self.check_shared(tool, &mut known).await?;

        let origin_for = |checked: &Checked, entry| Origin {
            tool_name: checked.definition.name.clone(),
            signer: signer.clone(),
            is_partly_signed: unsigned_fields.is_some(),
            entry,
            version: 0,
        };
        let mut dependencies = Vec::new();
        for dependency in bundled {
            let its_entry = self.origin_of(&dependency.definition.name).await?.and_then(|origin| origin.entry);
            let origin = origin_for(&dependency, its_entry);
            dependencies.push(self.save_checked(dependency, origin).await?);
        }
        let origin = origin_for(&checked, entry);
        let (mut tool, signer) = (self.save_checked(checked, origin).await?, self.signers().await?.describe(signer));
        tool.message += &match (&signer.name, &signer.fingerprint) {
            (Some(name), _) => format!(" It has a trusted signer: {name}."),
            (None, Some(fingerprint)) => format!(" It has an unknown signer: {fingerprint}."),
            (None, None) => " It is unsigned and untrusted.".into(),
        };
        tool.message.extend(
            unsigned_fields.as_ref().map(|_| " The original's signature does not cover the fields in unsigned_fields."),
        );
        Ok(Imported {
            tool,
            signer,
            unsigned_fields,
            dependencies: Some(dependencies).filter(|saved| !saved.is_empty()),
        })
    }

    /// `known` has the tools that will exist by then, and gains this one.
    async fn check_shared(
        &self,
        SharedTool { mut definition, packages, .. }: SharedTool,
        known: &mut HashSet<String>,
    ) -> Result<Checked> {
        let name = definition.name.clone();
        check_new_name(&name)?;
        let invalid = |problem: String| Error::invalid(format!("'{name}' cannot be imported. {problem}"));
        definition.check_limits().map_err(invalid)?;
        definition.behaviour.capabilities = with_real_folders(definition.behaviour.capabilities)?;
        known.insert(name.clone());
        if let Some(missing) = definition.behaviour.required_tools().find(|callee| !known.contains(*callee)) {
            return Err(invalid(format!(
                "A dependency is missing: import the tool '{}' first.",
                architect_model::shorten(missing, 80)
            )));
        }
        let prepared = Prepared::of(&definition.behaviour).await.map_err(invalid)?;
        let bundle =
            self.resolve_packages(&prepared.compiled, None, &packages).await.map_err(|error| invalid(error.message))?;
        let mut resolved = bundle.iter().flat_map(|bundle| &bundle.packages);
        if let Some(other) = resolved.find(|package| !packages.is_empty() && !packages.contains(package)) {
            return Err(invalid(format!(
                "The registry's {}@{} is not the package that it was exported with: the version or the integrity \
                 hash differs.",
                other.name, other.version
            )));
        }
        let follows = self.store.read().find_tool(&name).await?.map(|row| row.latest_version);
        Ok(Checked { definition, bundle, follows })
    }

    /// Nobody asked for a bundled tool by name, so it replaces only its own signer's earlier version.
    async fn needs_saving(
        &self,
        Checked { definition, follows, .. }: &Checked,
        signer: Option<&str>,
        overwrite: bool,
    ) -> Result<bool> {
        let name = &definition.name;
        let Some(latest) = follows else { return Ok(true) };
        if self.library.version(name, *latest).await.is_ok_and(|ours| *ours.behaviour() == definition.behaviour) {
            return Ok(false);
        }
        let is_theirs = signer.is_some()
            && self.unchanged_origin(name).await?.is_some_and(|origin| origin.signer.as_deref() == signer);
        if is_theirs && overwrite {
            return Ok(true);
        }
        let advice = if is_theirs {
            "To update it, pass overwrite: true."
        } else {
            "That one is not from this signer. Delete it first, if it may go."
        };
        Err(Error::conflict(format!(
            "The export bundles '{name}', which differs from the tool of that name here. Nothing was saved. {advice}"
        )))
    }

    /// Where a tool came from, if it still does what it did then.
    pub(crate) async fn unchanged_origin(&self, name: &str) -> Result<Option<Origin>> {
        let Some(origin) = self.origin_of(name).await? else { return Ok(None) };
        let (imported, now) = (self.library.version(name, origin.version).await, self.library.get(name).await?);
        Ok(imported
            .is_ok_and(|imported| now.latest.is_ok_and(|latest| latest.behaviour() == imported.behaviour()))
            .then_some(origin))
    }

    async fn save_checked(
        &self,
        Checked { definition, bundle, follows }: Checked,
        origin: Origin,
    ) -> Result<ToolChange> {
        let (name, details) = (definition.name.clone(), json!({ "signer": origin.signer, "entry": origin.entry }));
        let draft = Draft { origin: Some(origin), ..self.draft(definition, bundle.as_ref()).await? };
        let saved = self.save(draft, follows, "tool_imported", details).await?;
        let tool = saved
            .ok_or_else(|| Error::conflict(format!("Someone else has just changed '{name}'. Import it again.")))?;
        // Tests with real rights are not repeated for a digest that has passed them.
        self.admit(&tool, Tests::UnlessPassed).await
    }
}
