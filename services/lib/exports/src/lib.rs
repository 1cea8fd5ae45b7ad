//! The files in which tools are shared: our signed exports, the original's, and marketplace entries.
//!
//! It must never decide whom to trust. It says who signed a file, and refuses one that has changed since.

pub mod entry;
pub mod original;
mod signature;
#[cfg(test)]
mod tests;

use architect_model::definition::Definition;
use architect_model::limits::BUNDLED_TOOLS;
use architect_model::sharing::SharedTool;
use architect_model::time::Timestamp;
use architect_model::{sha256_hex, shorten};
use serde_json::{Map, Value, json};

pub use signature::{SigningKey, check_fingerprint};

const FORMAT_VERSION: u64 = 2;
/// Starts the signed bytes, so that they can pass for nothing else that the same key signs.
const SIGNED_AS: &[u8] = b"architect-export-v2\n";

/// An export whose signature, if it has one, holds.
pub struct Export {
    pub tool: SharedTool,
    /// Each comes after those that it calls.
    pub dependencies: Vec<SharedTool>,
    /// The fingerprint of the key that signed it.
    pub signer: Option<String>,
    /// For a signed export of the original.
    pub unsigned_fields: Option<Vec<String>>,
}

impl Export {
    pub fn read(file: &Value) -> Result<Self, String> {
        if !file["tool"].is_object() {
            return Err("This is not an export: it has no \"tool\". Give all that export_tool returned.".into());
        }
        let file = &with_whole_numbers(file);
        match file["formatVersion"].as_f64() {
            Some(version) if version == FORMAT_VERSION as f64 => read_ours(file),
            Some(version) if version > FORMAT_VERSION as f64 => {
                Err(format!("This export has the format version {version}, which needs a newer release of Architect."))
            }
            _ => original::read_export(file),
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = &SharedTool> {
        [&self.tool].into_iter().chain(&self.dependencies)
    }

    /// Names its tools and its signer, whenever it was exported and however it is laid out.
    pub fn sha256(&self) -> String {
        sha256_hex(canonical(&json!([self.tool, self.dependencies, self.signer])))
    }
}

/// JSON as editors save it.
pub fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| format!("It is not valid JSON: {error}."))
}

pub fn write(tool: &SharedTool, dependencies: &[SharedTool], key: &SigningKey) -> Map<String, Value> {
    let mut file = Map::from_iter([
        ("formatVersion".into(), FORMAT_VERSION.into()),
        ("exportedAt".into(), json!(Timestamp::now())),
        ("tool".into(), json!(tool)),
    ]);
    file.extend((!dependencies.is_empty()).then(|| ("dependencies".into(), json!(dependencies))));
    file.insert("signature".into(), json!({ "algorithm": signature::ALGORITHM, "publicKey": key.public_pem() }));
    file["signature"]["value"] = key.sign(&signed_bytes(file.clone().into())).into();
    file
}

/// Some programs save 1 as 1.0. The signature holds for both, so both are read alike.
fn with_whole_numbers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(with_whole_numbers).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), with_whole_numbers(field))).collect(),
        Value::Number(number) if number.is_f64() => {
            serde_json::from_slice(&canonical(value)).expect("canonical JSON is JSON")
        }
        _ => value.clone(),
    }
}

fn canonical(value: &Value) -> Vec<u8> {
    serde_json_canonicalizer::to_vec(value).expect("parsed JSON has a canonical form")
}

fn signed_bytes(mut file: Value) -> Vec<u8> {
    file["signature"].as_object_mut().map(|signature| signature.shift_remove("value"));
    [SIGNED_AS, &canonical(&file)].concat()
}

fn read_ours(file: &Value) -> Result<Export, String> {
    let signer =
        file.get("signature").map(|signed| signature::verify(signed, &signed_bytes(file.clone()))).transpose()?;
    let known = ["formatVersion", "exportedAt", "tool", "dependencies", "signature"];
    if let Some(unknown) = file.as_object().into_iter().flat_map(Map::keys).find(|key| !known.contains(&key.as_str())) {
        return Err(format!("An export has no field '{}'.", shorten(unknown, 80)));
    }
    let dependencies = match &file["dependencies"] {
        Value::Null => &[][..],
        Value::Array(tools) if tools.len() <= BUNDLED_TOOLS => tools,
        _ => return Err(format!("An export's dependencies are a list of at most {BUNDLED_TOOLS} tools.")),
    };
    let dependencies = dependencies.iter().map(read_tool).collect::<Result<_, _>>()?;
    Ok(Export { tool: read_tool(&file["tool"])?, dependencies, signer, unsigned_fields: None })
}

/// A field that we would ignore could be one that limits the tool, so it is refused.
fn read_tool(given: &Value) -> Result<SharedTool, String> {
    let tool: SharedTool = deserialize(given)?;
    let read = json!(tool);
    let is_lost =
        |(name, value): &(&String, &Value)| read.get(name).is_none() && !value.is_null() && **value != json!([]);
    match given.as_object().into_iter().flatten().find(is_lost) {
        Some((unknown, _)) => {
            Err(format!("A tool has no field '{}'. Is it from a newer release?", shorten(unknown, 80)))
        }
        None => Ok(tool),
    }
}

fn deserialize<T: serde::de::DeserializeOwned>(tool: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(tool)
        .map_err(|error| format!("The tool is not valid: {}.", shorten(error.to_string().trim_end_matches('.'), 600)))
}

fn unpinned(definition: Definition, version: u32) -> SharedTool {
    SharedTool { definition, version, packages: Vec::new() }
}
