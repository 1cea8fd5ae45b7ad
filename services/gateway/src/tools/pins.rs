//! Works out what the names in a definition stand for now: the capabilities it implies, its callees and its packages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use architect_api::{Error, Result};
use architect_compiler::Compiled;
use architect_model::actor::Actor;
use architect_model::capability::{Capability, Grants};
use architect_model::definition::Definition;
use architect_model::limits::CAPABILITIES_PER_TOOL;
use architect_model::name::{check_label, check_tool_name};
use architect_model::version::{Bundle, Package, Pins, grants_of};

use super::Tool;
use crate::Gateway;

/// A SQL target is part of a secret, so only people see it.
pub fn visible_pins(tool: &Tool, viewer: &Actor) -> Pins {
    let mut pins = tool.version.pins.clone();
    if !viewer.is_person() {
        pins.sql_targets.values_mut().for_each(|target| *target = "hidden".into());
    }
    pins
}

impl Gateway {
    /// `known_bundle` is kept if it answers the same imports, so that an edit does not quietly change packages.
    pub(crate) async fn resolve_pins(
        &self,
        definition: &Definition,
        compiled: &Compiled,
        known_bundle: Option<&Bundle>,
    ) -> Result<Pins> {
        if compiled.secrets.len().max(compiled.callees.len()) > CAPABILITIES_PER_TOOL {
            return Err(Error::invalid(format!(
                "A tool names at most {CAPABILITIES_PER_TOOL} secrets, and as many tools."
            )));
        }
        let declared = Grants(definition.behaviour.capabilities.clone());
        let mut pins = Pins::default();
        for name in compiled.secrets.iter().filter(|name| !declared.allows_reading_secret(name)) {
            check_label("secret", name).map_err(Error::invalid)?;
            pins.inferred.push(Capability::Secret { name: name.clone(), towards: None });
        }

        let must_exist: BTreeSet<&String> = definition.behaviour.required_tools().collect();
        let mentioned =
            compiled.callees.iter().filter(|name| check_tool_name(name).is_ok()).chain(must_exist.iter().copied());
        let mentioned: BTreeSet<&String> = mentioned.filter(|name| **name != definition.name).collect();
        pins.mentioned_callees = mentioned
            .iter()
            .filter(|name| !definition.behaviour.dependencies.contains(name))
            .map(|name| (*name).clone())
            .collect();
        let mut callees = Vec::new();
        for name in mentioned {
            match self.callee(name).await? {
                Some(callee) => callees.push(callee),
                None if must_exist.contains(name) => {
                    return Err(Error::invalid(format!(
                        "A dependency is missing. {}",
                        self.library.not_found(name).await?
                    )));
                }
                None => {}
            }
        }
        let holders =
            callees.iter().filter(|callee| callee.version.needs_approval() && !declared.allows_tool(callee.name()));
        pins.inferred.extend(holders.map(|callee| Capability::Tool { name: callee.name().into() }));

        let grants = grants_of(definition, &pins);
        if !grants.is_empty() {
            pins.callees = self.pin_callees(&definition.name, callees).await?;
        }
        for grant in &grants.0 {
            if let Capability::Sql { connection, .. } = grant {
                pins.sql_targets.insert(connection.clone(), self.vault.current().await?.sql_target(connection));
            }
        }
        pins.bundle = self.resolve_packages(compiled, known_bundle, &[]).await?;
        Ok(pins)
    }

    /// The version that a call would run or, if there is none yet, the one that is waiting.
    pub(crate) async fn callee(&self, name: &str) -> Result<Option<Arc<Tool>>> {
        let Some(entry) = self.library.find(name).await? else { return Ok(None) };
        entry.live_or_latest().cloned().map(Some)
    }

    /// A callee without capabilities has no pins of its own, so those that it calls are pinned here too.
    async fn pin_callees(&self, own_name: &str, mut unvisited: Vec<Arc<Tool>>) -> Result<BTreeMap<String, String>> {
        let mut pinned = BTreeMap::new();
        while let Some(callee) = unvisited.pop() {
            if pinned.insert(callee.name().to_owned(), callee.version.digest.clone()).is_some()
                || callee.version.needs_approval()
            {
                continue;
            }
            for name in callee.callees() {
                if name != own_name && !pinned.contains_key(name) {
                    unvisited.extend(self.callee(name).await?);
                }
            }
        }
        Ok(pinned)
    }

    /// A range that one of `preferred` is in resolves to that.
    pub(crate) async fn resolve_packages(
        &self,
        compiled: &Compiled,
        known: Option<&Bundle>,
        preferred: &[Package],
    ) -> Result<Option<Bundle>> {
        let specifiers: Vec<String> = compiled.packages.iter().cloned().collect();
        if specifiers.is_empty() || known.is_some_and(|bundle| bundle.specifiers == specifiers) {
            return Ok(known.filter(|_| !specifiers.is_empty()).cloned());
        }
        let linked = architect_compiler::npm::bundle(&self.options.executable, &specifiers, preferred)
            .await
            .map_err(Error::invalid)?;
        let sha256 = architect_model::sha256_hex(&linked.source);
        let mut queries = self.store.begin().await?;
        queries.save_bundle(&sha256, &linked.source).await?;
        queries.commit().await?;
        Ok(Some(Bundle { sha256, specifiers, packages: linked.packages }))
    }
}
