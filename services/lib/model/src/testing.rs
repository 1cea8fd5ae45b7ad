//! A tool's tests, and the mocked replies that let them run without any real right.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TestCase {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(default, alias = "params")]
    pub input: Map<String, Value>,
    /// The whole result. Key order does not count.
    #[serde(default, alias = "expected", deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub expect: Option<Value>,
    /// Like `expect`, but objects in the result may have more keys.
    #[serde(default, alias = "expect_partial", skip_serializing_if = "Option::is_none")]
    pub expect_partial: Option<Value>,
    /// Text that the failure's message contains.
    #[serde(default, alias = "expect_error", skip_serializing_if = "Option::is_none")]
    pub expect_error: Option<String>,
    /// Milliseconds. Default: the tool's timeout.
    #[serde(default, alias = "timeout_ms", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// With mocks, even `{}`, the test has no real rights and runs before approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mocks: Option<Mocks>,
}

/// Keeps `"expect": null` apart from no `expect` at all.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl TestCase {
    pub fn check(&self) -> Result<(), String> {
        if self.expect_error.is_some() && (self.expect.is_some() || self.expect_partial.is_some()) {
            return Err(format!("Test '{}' expects both a result and an error. Keep one.", self.name));
        }
        for mocks in self.mocks.iter() {
            let bodies = mocks.fetch.iter().filter_map(|mock| mock.body.as_ref());
            for content in bodies.chain(mocks.files.values()) {
                content_bytes(content)
                    .map_err(|error| format!("Test '{}' has bad base64 in a mock: {error}.", self.name))?;
            }
        }
        crate::definition::check_timeout(self.timeout)
    }
}

/// When several mocks in a list fit a call they answer in turn, and the last one keeps answering.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mocks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fetch: Vec<FetchMock>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exec: Vec<ExecMock>,
    /// Path to content: text, JSON, or `{"base64": "…"}`. Writes go to a scratch copy.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sql: Vec<SqlMock>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<CallMock>,
    /// `name` is "server/tool".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mcp: Vec<CallMock>,
    /// `name` is an action, such as "get_text".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub browser: Vec<CallMock>,
    /// A secret that is not listed reads as "mock-NAME".
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// What `state` holds at the start.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchMock {
    /// `*` stands for anything. Without a query, it fits any query.
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Default: 200.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Text, JSON, or `{"base64": "…"}`.
    #[serde(default, alias = "json", skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExecMock {
    pub command: String,
    /// The first arguments.
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub stdout: String,
    #[serde(default)]
    pub stderr: String,
    #[serde(default)]
    pub code: i32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlMock {
    /// Text that the statement contains, whatever its case and spacing.
    #[serde(default)]
    pub query: String,
    #[serde(default)]
    pub rows: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallMock {
    pub name: String,
    /// Part of the params.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Value>,
    #[serde(default)]
    pub result: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The base64 text, if `content` is exactly `{"base64": "…"}`.
pub fn as_base64(content: &Value) -> Option<&str> {
    content.as_object().filter(|object| object.len() == 1)?.get("base64")?.as_str()
}

/// The bytes that a mocked body or file stands for.
pub fn content_bytes(content: &Value) -> Result<Vec<u8>, base64::DecodeError> {
    match (content, as_base64(content)) {
        (_, Some(encoded)) => BASE64_STANDARD.decode(encoded),
        (Value::String(text), _) => Ok(text.clone().into_bytes()),
        (json, _) => Ok(json.to_string().into_bytes()),
    }
}
