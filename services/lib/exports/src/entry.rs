//! A marketplace's entry: an export, with the fields around it that the original's layout has.

use std::collections::BTreeSet;

use architect_model::sharing::Listing;
use architect_model::shorten;
use serde_json::{Map, Value, json};

use crate::Export;

pub fn write(id: &str, export: Map<String, Value>) -> Value {
    let tool = &export["tool"];
    json!({
        "id": id,
        "name": tool["name"],
        "description": tool["description"],
        "author": tool["author"],
        "version": tool["version"].to_string(),
        "category": tool["category"],
        "tags": tool.get("tags").unwrap_or(&json!([])),
        "exportedAt": export["exportedAt"],
        "exportedTool": export,
    })
}

/// The listing is made from the export itself, since no signature covers the fields around it.
pub fn read(id: &str, entry: &Value) -> Result<(Listing, Export), String> {
    let export = Export::read(&entry["exportedTool"])?;
    export.tools().try_for_each(|tool| tool.definition.check_limits())?;
    let (definition, about) = (&export.tool.definition, &export.tool.definition.about);
    let capabilities = export.tools().flat_map(|tool| &tool.definition.behaviour.capabilities).map(ToString::to_string);
    let listing = Listing {
        id: id.into(),
        name: shorten(&definition.name, 80),
        description: shorten(&about.description, 300),
        author: shorten(about.author.as_deref().or(entry["author"].as_str()).unwrap_or_default(), 100),
        version: export.tool.version.to_string(),
        category: about.category,
        tags: about.tags.iter().take(10).map(|tag| shorten(tag, 40)).collect(),
        capabilities: capabilities.collect::<BTreeSet<_>>().into_iter().collect(),
        signer: export.signer.clone(),
        sha256: export.sha256(),
        failure_reports: entry["failureReports"].as_u64(),
        usage: serde_json::from_value(entry["usageStats"].clone()).ok(),
    };
    Ok((listing, export))
}
