//! The small things that agents save by name.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::limits::{SAVED_BYTES, size_text};
use crate::time::Timestamp;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{([^{}]+)\}\}").expect("a valid pattern"));
static URI_VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([A-Za-z0-9_]+)\}").expect("a valid pattern"));

/// In one pass, so that a value that holds `{{other}}` stays as it is.
fn fill(template: &str, values: &HashMap<&str, String>) -> Result<String, String> {
    let mut added = 0;
    let value_of = |found: &Captures<'_>| {
        let Some(value) = values.get(found[1].trim()) else { return found[0].to_owned() };
        added += value.len();
        if added > SAVED_BYTES { String::new() } else { value.clone() }
    };
    let filled = PLACEHOLDER.replace_all(template, value_of).into_owned();
    if added > SAVED_BYTES {
        return Err(format!("The values would add over {} to the text. Give shorter ones.", size_text(SAVED_BYTES)));
    }
    Ok(filled)
}

/// A tool with some of its params filled in.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Alias {
    pub alias: String,
    pub target_tool: String,
    pub preset_params: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    pub namespace: String,
    pub key: String,
    pub value: String,
    pub updated_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Resource {
    pub uri: String,
    pub name: String,
    pub description: String,
    pub mime_type: String,
    pub content: String,
    /// The content is bytes, in base64.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base64: bool,
}

impl Resource {
    /// Clients that check what they get refuse a whole list for one bad entry.
    pub fn check(&self) -> Result<(), String> {
        let example = URI_VARIABLE.replace_all(&self.uri, "1");
        if url::Url::parse(&example).is_err() {
            return Err("A resource's uri has a scheme, as in notes://plan.".into());
        }
        if example.contains(['{', '}']) {
            return Err("Braces in a uri hold a name of letters, digits and _, as in notes://people/{name}.".into());
        }
        if self.base64 {
            BASE64_STANDARD.decode(&self.content).map_err(|error| format!("The content is not base64. {error}"))?;
        }
        Ok(())
    }

    pub fn is_template(&self) -> bool {
        URI_VARIABLE.is_match(&self.uri)
    }

    /// What this template gives for `uri`, if that fits it.
    pub fn filled_for(&self, uri: &str) -> Option<Result<Self, String>> {
        let literals: Vec<String> = URI_VARIABLE.split(&self.uri).map(regex::escape).collect();
        let pattern = Regex::new(&format!("^{}$", literals.join("([^/?#]+)"))).ok()?;
        let found = pattern.captures(uri)?;
        let names = URI_VARIABLE.find_iter(&self.uri).map(|variable| variable.as_str().trim_matches(['{', '}']));
        let parts = found.iter().skip(1).flatten();
        let values: HashMap<&str, String> =
            names.zip(parts.map(|part| percent_decode_str(part.as_str()).decode_utf8_lossy().into_owned())).collect();
        Some(fill(&self.content, &values).map(|content| Self { uri: uri.into(), content, ..self.clone() }))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    pub template: String,
    pub arguments: Vec<PromptArgument>,
    /// The URIs of the resources that go with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PromptArgument {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    /// Values that a client may offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<String>,
}

impl Prompt {
    pub fn render(&self, args: &Map<String, Value>) -> Result<String, String> {
        fill(&self.template, &self.values(args)?)
    }

    /// A URI that is only an optional argument is left out when that is.
    pub fn resource_uris(&self, args: &Map<String, Value>) -> Result<Vec<String>, String> {
        let values = self.values(args)?;
        let uris = self.resources.iter().map(|uri| fill(uri, &values));
        uris.filter(|uri| !uri.as_ref().is_ok_and(String::is_empty)).collect()
    }

    fn values(&self, args: &Map<String, Value>) -> Result<HashMap<&str, String>, String> {
        let names = || self.arguments.iter().map(|argument| argument.name.as_str());
        if let Some(unknown) = args.keys().find(|given| !names().any(|name| name == *given)) {
            return Err(format!(
                "The prompt has no argument '{unknown}'.{}",
                crate::suggest::did_you_mean(unknown, names())
            ));
        }
        let given = |name: &str| args.get(name).filter(|value| !value.is_null());
        if let Some(missing) =
            self.arguments.iter().find(|argument| argument.required && given(&argument.name).is_none())
        {
            return Err(format!("The prompt needs the argument '{}'.", missing.name));
        }
        let text_of = |name: &str| match given(name) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => String::new(),
        };
        Ok(names().map(|name| (name, text_of(name))).collect())
    }
}

/// A set of tools to which a caller can be narrowed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Persona {
    pub name: String,
    pub description: String,
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// A person has tied a token or a client to it, so only a person may change it.
    pub bound: bool,
}
