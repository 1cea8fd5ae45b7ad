//! One immutable version of a tool, and the digest by which it is approved.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::capability::{Capability, Grants};
use crate::definition::{Behaviour, Definition};
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq)]
pub struct ToolVersion {
    pub number: u32,
    pub definition: Definition,
    pub pins: Pins,
    pub digest: String,
    pub created_at: Timestamp,
    pub created_by: String,
}

/// What the names in a definition stood for when it was saved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pins {
    /// Capabilities that the code shows it needs, beyond those declared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<Capability>,
    /// Tools that the code calls by a literal name, beyond its declared dependencies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mentioned_callees: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Bundle>,
    /// The digest of each tool that it calls. Only a tool that needs approval pins its callees.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub callees: BTreeMap<String, String>,
    /// Where each SQL connection leads: its URL without the password.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sql_targets: BTreeMap<String, String>,
}

/// A tool's npm imports, linked into one script that is stored under its hash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bundle {
    pub sha256: String,
    /// The imports that it answers, as the code spells them.
    pub specifiers: Vec<String>,
    pub packages: Vec<Package>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub integrity: String,
}

impl ToolVersion {
    pub fn grants(&self) -> Grants {
        grants_of(&self.definition, &self.pins)
    }

    pub fn needs_approval(&self) -> bool {
        !self.definition.behaviour.capabilities.is_empty() || !self.pins.inferred.is_empty()
    }
}

pub fn grants_of(definition: &Definition, pins: &Pins) -> Grants {
    Grants(definition.behaviour.capabilities.iter().chain(&pins.inferred).cloned().collect())
}

/// SHA-256 over the canonical JSON (RFC 8785) of all that shapes what the tool does.
pub fn digest(definition: &Definition, pins: &Pins) -> String {
    #[derive(Serialize)]
    struct Covered<'a> {
        name: &'a str,
        behaviour: &'a Behaviour,
        pins: &'a Pins,
    }
    let covered = Covered { name: &definition.name, behaviour: &definition.behaviour, pins };
    crate::sha256_hex(serde_json_canonicalizer::to_vec(&covered).expect("a definition is plain JSON"))
}
