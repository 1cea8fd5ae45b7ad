//! What differs between two versions of a tool.

use std::time::Duration;

use architect_api::actions::tools::FieldChange;
use architect_model::actor::Actor;
use serde_json::{Map, Value, json};

use super::Tool;
use super::pins::visible_pins;

pub fn between(old: &Tool, new: &Tool, viewer: &Actor) -> Vec<FieldChange> {
    let fields = |tool: &Tool| -> Map<String, Value> {
        let parts = [json!(tool.definition()), json!(visible_pins(tool, viewer))];
        parts.into_iter().filter_map(|part| serde_json::from_value::<Map<_, _>>(part).ok()).flatten().collect()
    };
    let (old, new) = (fields(old), fields(new));
    let as_text = |value: Option<&Value>| match value {
        None => String::new(),
        Some(Value::String(text)) => format!("{}\n", text.trim_suffix('\n')),
        Some(other) => format!("{other:#}\n"),
    };
    let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
    let change = |name: &String| {
        let (before, after) = (as_text(old.get(name)), as_text(new.get(name)));
        // Past the timeout it gives a longer diff that is still right.
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_millis(500))
            .diff_lines(&before, &after)
            .unified_diff()
            .to_string();
        FieldChange { field: name.clone(), diff }
    };
    names.filter(|name| old.get(*name) != new.get(*name)).map(change).collect()
}
