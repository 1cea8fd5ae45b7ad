//! A tool as its author wrote it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::capability::Capability;
use crate::limits::{self, check_size};
use crate::policy::{Cache, Retry};
use crate::testing::TestCase;
use crate::word_enum;

word_enum! {
    Category {
        Api = "api",
        File = "file",
        Data = "data",
        Utility = "utility",
        Automation = "automation",
        Integration = "integration",
        Other = "other",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Definition {
    pub name: String,
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub behaviour: Behaviour,
}

/// The fields that change without a new approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub description: String,
    pub category: Category,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

/// The fields that an approval covers. Unset ones are not written, so a new field leaves old digests as they are.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Behaviour {
    pub code: String,
    pub schema: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<Capability>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    /// npm packages that the code finds as globals.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<Cache>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestCase>,
}

/// Calls allowed in any sliding minute and hour.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RateLimit {
    pub per_minute: Option<u32>,
    pub per_hour: Option<u32>,
}

impl Behaviour {
    /// The tools that must exist before it can be saved: its dependencies, and those that it asks to call.
    pub fn required_tools(&self) -> impl Iterator<Item = &String> {
        let granted = self.capabilities.iter().filter_map(|capability| match capability {
            Capability::Tool { name } => Some(name),
            _ => None,
        });
        self.dependencies.iter().chain(granted)
    }

    pub fn timeout_ms(&self) -> u64 {
        self.timeout_ms.unwrap_or(limits::DEFAULT_TIMEOUT_MS)
    }
}

pub fn check_timeout(timeout_ms: Option<u64>) -> Result<(), String> {
    match timeout_ms {
        Some(ms) if !(1..=limits::MAX_TIMEOUT_MS).contains(&ms) => {
            Err(format!("A timeout is between 1 and {} milliseconds, not {ms}.", limits::MAX_TIMEOUT_MS))
        }
        _ => Ok(()),
    }
}

impl Definition {
    pub fn check_limits(&self) -> Result<(), String> {
        fn json_size(value: &impl Serialize) -> usize {
            serde_json::to_vec(value).map_or(0, |json| json.len())
        }
        let Behaviour { code, schema, returns_schema, tests, capabilities, dependencies, imports, .. } =
            &self.behaviour;
        check_size("The description", self.about.description.len(), limits::DESCRIPTION_BYTES)?;
        check_size("The list of tags", json_size(&self.about.tags), limits::DESCRIPTION_BYTES)?;
        check_size("The author", json_size(&self.about.author), limits::KIB)?;
        check_size("The code", code.len(), limits::CODE_BYTES)?;
        check_size("The schema", json_size(schema), limits::SCHEMA_BYTES)?;
        check_size("returns_schema", json_size(returns_schema), limits::SCHEMA_BYTES)?;
        check_size("The tool with its tests", json_size(self), limits::DEFINITION_BYTES)?;
        for (what, count, limit) in [
            ("tests", tests.len(), limits::TESTS_PER_TOOL),
            ("capabilities", capabilities.len(), limits::CAPABILITIES_PER_TOOL),
            ("dependencies", dependencies.len(), limits::CAPABILITIES_PER_TOOL),
            ("imports", imports.len(), limits::CAPABILITIES_PER_TOOL),
        ] {
            if count > limit {
                return Err(format!("A tool has at most {limit} {what}; this one has {count}."));
            }
        }
        check_timeout(self.behaviour.timeout_ms)?;
        self.behaviour.cache.iter().try_for_each(|cache| cache.check(schema))?;
        self.behaviour.retry.iter().try_for_each(Retry::check)?;
        tests.iter().try_for_each(TestCase::check)
    }
}
