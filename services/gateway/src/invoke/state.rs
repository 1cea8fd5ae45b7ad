//! `state`: a tool's small private store. A test gets one that is thrown away.

use std::collections::BTreeMap;

use architect_api::sandbox::StateRequest;
use architect_api::{Error, Result};
use architect_model::limits::{STATE_BYTES_PER_TOOL, STATE_KEY_BYTES, STATE_VALUE_BYTES, check_size};
use architect_model::testing::Mocks;
use architect_store::state::StateOwner;
use parking_lot::Mutex;
use serde_json::json;
use serde_json::value::RawValue;

use super::live::LiveRun;

/// For each tool, its keys and their values as JSON text.
pub struct Scratch(Mutex<BTreeMap<String, BTreeMap<String, String>>>);

impl Scratch {
    pub fn new(tool_name: &str, mocks: Option<&Mocks>) -> Self {
        let seeded = mocks.iter().flat_map(|mocks| &mocks.state).map(|(key, value)| (key.clone(), value.to_string()));
        Self(Mutex::new([(tool_name.to_owned(), seeded.collect())].into()))
    }

    fn answer(&self, tool_name: &str, request: StateRequest) -> Result<Option<String>> {
        let mut tools = self.0.lock();
        let state = tools.entry(tool_name.into()).or_default();
        Ok(match request {
            StateRequest::Get { key } => state.get(&key).cloned(),
            StateRequest::Delete { key } => Some(state.remove(&key).is_some().to_string()),
            StateRequest::List { prefix } => Some(keys_with(&prefix, state.keys().cloned())),
            StateRequest::Set { key, value } => {
                let value = value.to_string();
                let others =
                    state.iter().filter(|(other, _)| **other != key).map(|(key, value)| key.len() + value.len());
                check_total(others.sum::<usize>() + key.len() + value.len())?;
                state.insert(key, value);
                None
            }
        })
    }
}

fn keys_with(prefix: &str, keys: impl IntoIterator<Item = String>) -> String {
    let mut keys: Vec<_> = keys.into_iter().filter(|key| key.starts_with(prefix)).collect();
    keys.sort();
    json!(keys).to_string()
}

fn check_total(bytes: usize) -> Result<()> {
    check_size("This tool's state", bytes, STATE_BYTES_PER_TOOL).map_err(Error::invalid)
}

impl LiveRun {
    pub(super) async fn on_state(&self, request: StateRequest) -> Result<Box<RawValue>> {
        if self.is_script {
            return Err(Error::invalid("A one-off script has no state. Save it as a tool to keep some."));
        }
        if let StateRequest::Set { key, value } = &request {
            check_size("A state key", key.len(), STATE_KEY_BYTES).map_err(Error::invalid)?;
            check_size("A state value", value.to_string().len(), STATE_VALUE_BYTES).map_err(Error::invalid)?;
            if key.contains('\0') {
                return Err(Error::invalid("A state key cannot hold a NUL character."));
            }
            // State is not encrypted, and redacting it would hand the tool back something else than it stored.
            if self.context.vault.current().await?.redactor.finds_any(json!([key, value]).to_string()) {
                return Err(Error::invalid(
                    "This holds the value of a stored secret, which state does not keep. Read it from secrets each time.",
                ));
            }
        }
        let json = match &self.tree.scratch {
            Some(scratch) => scratch.answer(self.tool.name(), request)?,
            None => self.on_stored_state(request).await?,
        };
        RawValue::from_string(json.unwrap_or_else(|| "null".into())).map_err(Error::unavailable)
    }

    async fn on_stored_state(&self, request: StateRequest) -> Result<Option<String>> {
        let (store, owner) = (
            &self.context.store,
            StateOwner { tool_name: self.tool.name(), approved: self.tool.version.needs_approval() },
        );
        match request {
            StateRequest::Get { key } => Ok(store.read().get_state(owner, &key).await?),
            StateRequest::List { prefix } => Ok(Some(keys_with(&prefix, store.read().list_state_keys(owner).await?))),
            StateRequest::Delete { key } => {
                let mut queries = store.begin().await?;
                let existed = queries.delete_state(owner, &key).await?;
                queries.commit().await?;
                Ok(Some(existed.to_string()))
            }
            StateRequest::Set { key, value } => {
                let mut queries = store.begin().await?;
                let total = queries.set_state(owner, &key, &value.to_string()).await?;
                check_total(total.ok_or_else(|| Error::not_found("The tool was deleted."))?)?;
                queries.commit().await?;
                Ok(None)
            }
        }
    }
}
