//! The `env` capability.

use std::collections::BTreeMap;

use architect_api::sandbox::{Refusal, Rights};
use architect_model::capability::Capability;
use architect_model::run::Verdict;
use serde_json::json;

use super::{Answer, Broker, Result, not_granted};

impl Broker<'_> {
    pub(super) fn variable(&self, name: &str) -> Result<Answer> {
        if architect_model::name::is_own_setting(name) {
            return Err(Refusal::denied(format!("{name} is one of Architect's own settings, which no tool may read.")));
        }
        if !self.run.grants.allows_variable(name) {
            return Err(not_granted(&format!("read the variable {name}"), &format!("env:{name}")));
        }
        Ok(Answer::of(self.granted_variables(name)?.get(name)))
    }

    /// For `process.env`, which packages read freely: without the capability it is simply empty.
    pub(super) fn variables(&self) -> Result<Answer> {
        if !self.run.grants.0.iter().any(|grant| matches!(grant, Capability::Env { .. })) {
            return Ok(Answer::of(json!({})));
        }
        let variables = self.granted_variables("NAME");
        let verdict = match self.run.rights {
            Rights::Real(_) => Verdict::Allowed,
            Rights::Mocked(_) => Verdict::Mocked,
            Rights::Withheld => Verdict::Unmocked,
        };
        self.activity.record("env", "process.env", verdict);
        variables.map(Answer::of)
    }

    pub(super) fn granted_variables(&self, example_name: &str) -> Result<BTreeMap<String, String>> {
        let mut variables = match &self.run.rights {
            Rights::Real(_) => std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
                .collect(),
            Rights::Mocked(mocks) => mocks.env.clone(),
            Rights::Withheld => {
                return Err(Refusal::unmocked("the environment", json!({ "env": { example_name: "value" } })));
            }
        };
        variables.retain(|name, _| self.run.grants.allows_variable(name));
        Ok(variables)
    }
}
