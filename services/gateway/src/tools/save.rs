//! Turns a definition into a tool's next version.

use std::sync::Arc;

use architect_api::{Error, Result, catalog};
use architect_model::capability::Capability;
use architect_model::definition::Definition;
use architect_model::name::check_tool_name;
use architect_model::path::resolve_links;
use architect_model::sharing::Origin;
use architect_model::time::Timestamp;
use architect_model::version::{Bundle, Pins, ToolVersion, digest};
use architect_store::entries::Key;
use serde_json::{Value, json};

use super::{Prepared, Tool};
use crate::dispatch::Context;

/// A version that has passed every check and has no number yet.
pub struct Draft {
    pub definition: Definition,
    pub pins: Pins,
    pub prepared: Arc<Prepared>,
    /// Set for an import.
    pub origin: Option<Origin>,
}

impl Draft {
    pub async fn copy_of(tool: &Tool) -> Result<Self> {
        let prepared = tool.prepared().await.map_err(Error::invalid)?.clone();
        Ok(Self { definition: tool.definition().clone(), pins: tool.version.pins.clone(), prepared, origin: None })
    }
}

pub fn check_new_name(name: &str) -> Result<()> {
    check_tool_name(name).map_err(Error::invalid)?;
    if catalog::is_reserved(name) {
        return Err(Error::invalid(format!("'{name}' is the name of a gateway or an action. Choose another.")));
    }
    Ok(())
}

/// A person approves the folder that a path really names, and the runner then follows no link to it.
pub fn with_real_folders(mut capabilities: Vec<Capability>) -> Result<Vec<Capability>> {
    for capability in &mut capabilities {
        if let Capability::Fs { paths, .. } = capability {
            for path in paths.iter_mut() {
                *path =
                    resolve_links(&std::path::absolute(&path).map_err(Error::invalid)?, std::path::Path::canonicalize);
            }
            let meant = capability.clone();
            if meant.to_string().parse() != Ok(meant) {
                return Err(Error::invalid(format!(
                    "{capability} leads to a folder whose name a capability cannot hold. Grant one above it."
                )));
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    capabilities.retain(|capability| seen.insert(capability.to_string()));
    Ok(capabilities)
}

impl Context {
    pub async fn draft(&self, definition: Definition, known_bundle: Option<&Bundle>) -> Result<Draft> {
        definition.check_limits().map_err(Error::invalid)?;
        let prepared = Prepared::of(&definition.behaviour).await.map_err(Error::invalid)?;
        let pins = self.resolve_pins(&definition, &prepared.compiled, known_bundle).await?;
        Ok(Draft { definition, pins, prepared, origin: None })
    }

    /// Saves `draft` as the version after `follows`, which is `None` for a new tool.
    /// Gives `None` if someone else has saved, created or deleted that tool meanwhile.
    pub async fn save(
        &self,
        draft: Draft,
        follows: Option<u32>,
        action: &str,
        mut details: Value,
    ) -> Result<Option<Arc<Tool>>> {
        let Draft { definition, pins, prepared, origin } = draft;
        let (name, digest) = (definition.name.clone(), digest(&definition, &pins));
        let mut change = self.begin_on_tools().await?;
        if change.find_tool(&name).await?.map(|row| row.latest_version) != follows {
            return Ok(None);
        }
        if let Some(bundle) = &pins.bundle
            && !change.has_bundle(&bundle.sha256).await?
        {
            return Err(Error::conflict("The package cache was cleared meanwhile. Save the tool again."));
        }
        let number = change.next_version_number(&name).await?;
        let version = ToolVersion {
            number,
            definition,
            pins,
            digest,
            created_at: Timestamp::now(),
            created_by: self.actor.name.clone(),
        };
        change.insert_version(&version).await?;
        if let Some(origin) = origin {
            change.put_entry(Key::named(&name), &Origin { version: number, ..origin }, None).await?;
        }
        if change.find_tool(&name).await?.is_some_and(|row| row.latest_is_approved || !version.needs_approval()) {
            change.delete_approval_request(&name).await?;
        }
        (details["version"], details["digest"]) = (json!(number), json!(version.digest));
        change.commit_as(action, Some(&name), details).await?;
        let tool = Tool::new(version, Some(prepared));
        self.library.remember(tool.clone());
        Ok(Some(tool))
    }

    /// For a version that nobody has approved: saves it again if a callee or a SQL target has changed since,
    /// so that a person is not asked to approve what is already out of date.
    pub async fn refresh_pins(&self, name: &str) -> Result<()> {
        let entry = self.library.get(name).await?;
        let Some(latest) = entry.latest.as_ref().ok().filter(|_| entry.awaits_approval()) else { return Ok(()) };
        let draft = self.draft(latest.definition().clone(), latest.version.pins.bundle.as_ref()).await?;
        if draft.pins != latest.version.pins
            && let Some(saved) = self
                .save(
                    draft,
                    Some(latest.version.number),
                    "tool_updated",
                    json!({ "reason": "what it refers to changed" }),
                )
                .await?
        {
            self.admit(&saved, super::gate::Tests::Run).await?;
        }
        Ok(())
    }
}
