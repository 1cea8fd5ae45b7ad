//! The small things that agents save by name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::time::Timestamp;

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

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Resource {
    pub uri: String,
    pub name: String,
    pub description: String,
    pub mime_type: String,
    pub content: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    pub template: String,
    pub arguments: Vec<PromptArgument>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PromptArgument {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
}

impl Prompt {
    /// In one pass, so that a value that holds `{{other}}` stays as it is.
    pub fn render(&self, args: &Map<String, Value>) -> Result<String, String> {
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
        let fill = |found: &regex::Captures<'_>| match given(found[1].trim()) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None if names().any(|name| name == found[1].trim()) => String::new(),
            None => found[0].to_owned(),
        };
        Ok(regex::Regex::new(r"\{\{([^{}]+)\}\}")
            .expect("a valid pattern")
            .replace_all(&self.template, fill)
            .into_owned())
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
