//! The original's tool definitions and exports.

use architect_model::definition::{Category, Definition};
use architect_model::limits::MAX_TIMEOUT_MS;
use architect_model::original::capability_strings;
use serde_json::{Map, Value, json};

use crate::{Export, canonical, deserialize, signature, unpinned};

/// In the order in which they are signed.
const SIGNED_FIELDS: [&str; 6] = ["name", "code", "schema", "capabilities", "imports", "version"];
const TEST_FIELDS: [&str; 5] = ["name", "input", "expect", "expectError", "timeout"];

pub(crate) fn read_export(file: &Value) -> Result<Export, String> {
    let tool = &file["tool"];
    let signed = Some(&file["signature"]).filter(|signed| !signed.is_null());
    let signer = signed.map(|signed| signature::verify(signed, signed_text(tool).as_bytes())).transpose().map_err(
        |problem| problem + " The original's signature also breaks if a formatter has sorted the file's keys.",
    )?;
    let fields = tool.as_object().into_iter().flat_map(Map::keys);
    let unsigned_fields =
        signed.map(|_| fields.filter(|name| !SIGNED_FIELDS.contains(&name.as_str())).cloned().collect());
    let version = tool["version"].as_u64().and_then(|number| number.try_into().ok()).unwrap_or(1);
    Ok(Export { tool: unpinned(definition(tool)?, version), dependencies: Vec::new(), signer, unsigned_fields })
}

fn signed_text(tool: &Value) -> String {
    let field = |name: &str| match tool.get(name) {
        None | Some(Value::Null) if ["capabilities", "imports"].contains(&name) => Some((name.into(), json!([]))),
        value => Some((name.into(), value?.clone())),
    };
    stringify(&Value::Object(SIGNED_FIELDS.into_iter().filter_map(field).collect()))
}

/// As JavaScript's `JSON.stringify` writes it: canonical JSON, except that only keys that are indexes get sorted.
fn stringify(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(stringify).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let index = |key: &str| key.parse::<u32>().ok().filter(|index| index.to_string() == key);
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| index(key).unwrap_or(u32::MAX));
            let members: Vec<_> =
                members.iter().map(|(key, member)| format!("{}:{}", json!(key), stringify(member))).collect();
            format!("{{{}}}", members.join(","))
        }
        scalar => String::from_utf8(canonical(scalar)).expect("JSON is text"),
    }
}

/// What the original ignored, or never limited, becomes the nearest thing that we accept.
pub fn definition(tool: &Value) -> Result<Definition, String> {
    let list = |name: &str| tool[name].as_array().cloned().unwrap_or_default();
    let capabilities = list("capabilities").iter().map(capability_strings).collect::<Result<Vec<_>, _>>()?.concat();
    let tests = list("tests").into_iter().map(|mut test| {
        if let Some(fields) = test.as_object_mut() {
            let expects_error =
                fields.get("expectError").is_some_and(|text| text.as_str().is_some_and(|text| !text.is_empty()));
            fields.retain(|name, value| match name.as_str() {
                "expect" => !expects_error,
                "expectError" => expects_error,
                name => TEST_FIELDS.contains(&name) && !value.is_null(),
            });
        }
        test
    });
    let has_params = tool["schema"].is_object() && tool["schema"].get("type").is_none_or(|name| name == "object");
    let limit = &tool["rateLimit"];
    let mut ours = json!({
        "name": tool["name"],
        "description": tool["description"].as_str().unwrap_or_default(),
        "category": tool["category"].as_str().and_then(|word| word.parse().ok()).unwrap_or(Category::Other),
        "tags": list("tags"),
        "author": tool["author"],
        "code": tool["code"],
        "schema": if has_params { without_stray_required(&tool["schema"]) } else { json!({}) },
        "capabilities": capabilities,
        "dependencies": list("dependencies"),
        "imports": list("imports"),
        "returns_schema": without_stray_required(&tool["returnsSchema"]),
        "timeout_ms": tool["timeoutMs"].as_f64().filter(|ms| *ms >= 1.0).map(|ms| (ms as u64).min(MAX_TIMEOUT_MS)),
        "rate_limit": limit.as_object().map(|_| json!({
            "per_minute": limit["maxCallsPerMinute"],
            "per_hour": limit["maxCallsPerHour"],
        })),
        "cache": tool["cache"],
        "retry": tool["retry"],
        "tests": tests.collect::<Value>(),
    });
    ours.as_object_mut().expect("it was just made one").retain(|_, value| !value.is_null());
    deserialize(&ours)
}

/// Models often write `"required": true` on a property. The original ignored that, and it is not valid JSON Schema.
fn without_stray_required(schema: &Value) -> Value {
    let mut schema = schema.clone();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match keyword.as_str() {
            "items" => *value = without_stray_required(value),
            "properties" => value
                .as_object_mut()
                .into_iter()
                .flatten()
                .for_each(|(_, property)| *property = without_stray_required(property)),
            _ => {}
        }
    }
    schema
        .as_object_mut()
        .into_iter()
        .for_each(|keywords| keywords.retain(|keyword, value| keyword != "required" || value.is_array()));
    schema
}
