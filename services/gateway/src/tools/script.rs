//! One-off code, for `execute_code` and for a pipeline's conditions.

use std::sync::Arc;

use architect_api::{Error, Result};
use architect_model::definition::{About, Behaviour, Category, Definition, check_timeout};
use architect_model::time::Timestamp;
use architect_model::version::{Pins, ToolVersion};
use serde_json::json;

use super::{Prepared, Tool};
use crate::dispatch::Context;
use crate::invoke::SCRIPT_NAME;

impl Context {
    /// Code as a tool that is stored nowhere and has no capabilities.
    pub(crate) async fn script(&self, code: String, timeout_ms: Option<u64>) -> Result<Arc<Tool>> {
        check_timeout(timeout_ms).map_err(Error::invalid)?;
        let behaviour = Behaviour { code, schema: json!({}), timeout_ms, ..Behaviour::default() };
        let prepared = Prepared::of(&behaviour).await.map_err(Error::invalid)?;
        let about = About { description: String::new(), category: Category::Other, tags: Vec::new(), author: None };
        let version = ToolVersion {
            number: 0,
            definition: Definition { name: SCRIPT_NAME.into(), about, behaviour },
            pins: Pins { bundle: self.resolve_packages(&prepared.compiled, None, &[]).await?, ..Pins::default() },
            digest: String::new(),
            created_at: Timestamp::now(),
            created_by: self.actor.name.clone(),
        };
        Ok(Tool::new(version, Some(prepared)))
    }
}
