//! Tools as the gateway holds them: loaded, checked, saved, tested and searched.

pub mod diff;
mod entry;
pub mod gate;
mod library;
pub mod listing;
pub mod pins;
pub mod save;
mod script;
pub mod search;
mod validation;

use std::sync::{Arc, OnceLock};

use architect_compiler::Compiled;
use architect_model::capability::Grants;
use architect_model::definition::{Behaviour, Definition};
use architect_model::version::ToolVersion;
use tokio::sync::OnceCell;

pub use entry::{Entry, quarantined};
pub use library::Library;
pub use validation::Validator;

/// One version, with what is worked out from it when that is first needed.
pub struct Tool {
    pub version: ToolVersion,
    pub grants: Grants,
    prepared: OnceCell<Result<Arc<Prepared>, String>>,
    terms: OnceLock<architect_model::search::Terms>,
    /// Reduced for `tools/list`, and the same as text.
    listed_schema: OnceLock<(Arc<rmcp::model::JsonObject>, String)>,
}

/// All that running a tool needs.
pub struct Prepared {
    pub compiled: Compiled,
    pub params: Validator,
    pub result: Option<Validator>,
}

impl Prepared {
    pub async fn of(behaviour: &Behaviour) -> Result<Arc<Self>, String> {
        let Behaviour { code, imports, schema, returns_schema, .. } = behaviour;
        let (code, imports, schema, returns_schema) =
            (code.clone(), imports.clone(), schema.clone(), returns_schema.clone());
        let prepare = move || {
            Ok(Arc::new(Self {
                compiled: architect_compiler::compile(&code, &imports).map_err(|error| error.to_string())?,
                params: Validator::for_params(schema)?,
                result: returns_schema.map(|schema| Validator::new("returns_schema", schema)).transpose()?,
            }))
        };
        tokio::task::spawn_blocking(prepare).await.map_err(|error| error.to_string())?
    }
}

impl Tool {
    pub fn new(version: ToolVersion, prepared: Option<Arc<Prepared>>) -> Arc<Self> {
        let prepared = OnceCell::new_with(prepared.map(Ok));
        Arc::new(Self {
            grants: version.grants(),
            version,
            prepared,
            terms: OnceLock::new(),
            listed_schema: OnceLock::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.version.definition.name
    }

    pub fn definition(&self) -> &Definition {
        &self.version.definition
    }

    pub fn behaviour(&self) -> &Behaviour {
        &self.version.definition.behaviour
    }

    /// The error is the reason for quarantine.
    pub async fn prepared(&self) -> Result<&Arc<Prepared>, String> {
        self.prepared.get_or_init(|| Prepared::of(self.behaviour())).await.as_ref().map_err(String::clone)
    }

    /// The tools that it names, declared or not.
    pub fn callees(&self) -> impl Iterator<Item = &String> {
        self.behaviour().dependencies.iter().chain(&self.version.pins.mentioned_callees)
    }
}
