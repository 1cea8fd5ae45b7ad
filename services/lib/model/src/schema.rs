//! Reading a JSON Schema in order to repair and complete arguments before they are validated.

use serde_json::{Map, Value};

/// Schemas that one value is looked up in, at most. References can make a small schema branch without end.
const MAX_ALTERNATIVES: usize = 64;

/// Which strings [`unstring`] parses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unstring {
    ObjectsAndArrays,
    NumbersAndFlagsToo,
}

pub fn follow_reference<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

/// `schema`, and all that it leads to through `$ref` and the named combinators.
pub fn expand<'a>(schema: &'a Value, root: &'a Value, combinators: &[&str]) -> Vec<&'a Value> {
    let mut found = vec![schema];
    let mut next = 0;
    while let Some(&current) = found.get(next).filter(|_| found.len() < MAX_ALTERNATIVES) {
        found.extend(follow_reference(current, root));
        found.extend(combinators.iter().filter_map(|name| current.get(name)?.as_array()).flatten());
        next += 1;
    }
    found
}

pub const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The names in `type`, which may be one or a list.
pub fn types_of(schema: &Value) -> impl Iterator<Item = &str> {
    let listed = match schema.get("type") {
        Some(Value::Array(names)) => names.as_slice(),
        name => name.map_or_default(std::slice::from_ref),
    };
    listed.iter().filter_map(Value::as_str)
}

/// Parses JSON that a client sent as a string where the schema wants something else. Strings that may be stay so.
pub fn unstring(value: &mut Value, schema: &Value, mode: Unstring) {
    unstring_under(value, &[schema], schema, mode);
}

fn unstring_under(value: &mut Value, schemas: &[&Value], root: &Value, mode: Unstring) {
    if schemas.is_empty() || !(value.is_string() || value.is_object() || value.is_array()) {
        return;
    }
    let schemas: Vec<&Value> =
        schemas.iter().flat_map(|schema| expand(schema, root, &COMBINATORS)).take(MAX_ALTERNATIVES).collect();
    let allows = |name: &str| schemas.iter().any(|schema| types_of(schema).any(|listed| listed == name));
    if let Value::String(text) = value
        && !allows("string")
        && let Ok(parsed) = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'))
    {
        let is_wanted = match parsed {
            Value::Object(_) => allows("object"),
            Value::Array(_) => allows("array"),
            Value::Number(_) => mode == Unstring::NumbersAndFlagsToo && (allows("integer") || allows("number")),
            Value::Bool(_) => mode == Unstring::NumbersAndFlagsToo && allows("boolean"),
            _ => false,
        };
        if is_wanted {
            *value = parsed;
        }
    }
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                let under: Vec<_> = schemas.iter().filter_map(|schema| schema.get("properties")?.get(name)).collect();
                unstring_under(member, &under, root, mode);
            }
        }
        Value::Array(items) => {
            let under: Vec<_> = schemas.iter().filter_map(|schema| schema.get("items")).collect();
            items.iter_mut().for_each(|item| unstring_under(item, &under, root, mode));
        }
        _ => {}
    }
}

/// Fills in the `default` of each property that is missing, at any depth.
pub fn apply_defaults(value: &mut Value, schema: &Value) {
    apply_defaults_under(value, schema, schema);
}

fn apply_defaults_under(value: &mut Value, schema: &Value, root: &Value) {
    match value {
        Value::Object(members) => {
            for (name, property) in properties_of(schema, root, &["allOf"]) {
                if let Some(member) = members.get_mut(name) {
                    apply_defaults_under(member, property, root);
                } else if let Some(default) =
                    expand(property, root, &["allOf"]).into_iter().find_map(|schema| schema.get("default"))
                {
                    members.insert(name.clone(), default.clone());
                }
            }
        }
        Value::Array(items) => {
            if let Some(item_schema) =
                expand(schema, root, &["allOf"]).into_iter().find_map(|schema| schema.get("items"))
            {
                items.iter_mut().for_each(|item| apply_defaults_under(item, item_schema, root));
            }
        }
        _ => {}
    }
}

/// The properties that `schema` declares, itself or through the named combinators. The first of each name counts.
pub fn properties_of<'a>(schema: &'a Value, root: &'a Value, combinators: &[&str]) -> Vec<(&'a String, &'a Value)> {
    let declared =
        expand(schema, root, combinators).into_iter().filter_map(|schema| schema.get("properties")?.as_object());
    let mut seen = std::collections::HashSet::new();
    declared.flat_map(Map::iter).filter(|(name, _)| seen.insert(*name)).collect()
}
