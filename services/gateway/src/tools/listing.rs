//! A tool as `tools/list` shows it. One schema that a client dislikes can hide every tool, so each is reduced to
//! what all major clients accept. Params are still validated against the full one.

use std::sync::Arc;

use architect_model::name::listed_name;
use architect_model::redact::Redactor;
use architect_model::schema::{COMBINATORS, expand, properties_of, types_of};
use serde_json::{Map, Value, json};

use super::Tool;

const KEPT_AS_THEY_ARE: [&str; 11] = [
    "description",
    "default",
    "enum",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
/// Past either, a part is listed as "anything". That also ends a recursive schema.
const MAX_DEPTH: usize = 6;
const MAX_NODES: usize = 1_000;

impl Tool {
    pub fn listed(&self, redactor: &Redactor) -> rmcp::model::Tool {
        let (schema, text) = self.listed_schema.get_or_init(|| {
            let schema = reduce_root(&self.behaviour().schema);
            (Arc::new(schema.clone()), Value::Object(schema).to_string())
        });
        let redacted = redactor.finds_any(text).then(|| redactor.json_text(text.clone()));
        let schema = redacted
            .and_then(|json| Some(Arc::new(reduce_root(&serde_json::from_str(&json).ok()?))))
            .unwrap_or_else(|| schema.clone());
        rmcp::model::Tool::new(
            listed_name(self.name()),
            redactor.text(&self.definition().about.description).into_owned(),
            schema,
        )
    }
}

/// Always a plain object: the properties of every alternative, and only what all of them require.
fn reduce_root(root: &Value) -> Map<String, Value> {
    let is_accepted = |name: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let mut reducer = Reducer { root, nodes_left: MAX_NODES };
    let mut reduced = Map::from_iter([("type".into(), "object".into()), ("properties".into(), json!({}))]);
    let properties =
        properties_of(root, root, &COMBINATORS).into_iter().filter(|(name, _)| is_accepted(name)).collect();
    reducer.add_properties(&mut reduced, root, properties, 0);
    reduced
}

struct Reducer<'a> {
    root: &'a Value,
    nodes_left: usize,
}

impl<'a> Reducer<'a> {
    fn reduce(&mut self, schema: &'a Value, depth: usize) -> Map<String, Value> {
        let mut reduced = Map::new();
        if depth > MAX_DEPTH || self.nodes_left == 0 {
            return reduced;
        }
        self.nodes_left -= 1;
        let parts = expand(schema, self.root, &["allOf"]);
        let keyword = |name: &str| parts.iter().find_map(|part| part.get(name));
        let types: Vec<&str> = parts
            .iter()
            .find(|part| part.get("type").is_some())
            .into_iter()
            .flat_map(|part| types_of(part))
            .filter(|name| *name != "null")
            .collect();
        let of_type =
            |name: &str| if name == "array" { json!({ "type": name, "items": {} }) } else { json!({ "type": name }) };
        match types[..] {
            [] => {}
            [only] => drop(reduced.insert("type".into(), only.into())),
            _ => drop(reduced.insert("anyOf".into(), types.iter().map(|name| of_type(name)).collect())),
        }
        reduced.extend(KEPT_AS_THEY_ARE.into_iter().filter_map(|name| Some((name.into(), keyword(name)?.clone()))));
        reduced.extend(keyword("const").map(|only| ("enum".into(), json!([only]))));
        reduced.extend(
            ["exclusiveMinimum", "exclusiveMaximum"]
                .into_iter()
                .filter_map(|name| Some((name.into(), keyword(name).filter(|bound| bound.is_number())?.clone()))),
        );
        if let Some(Value::Array(alternatives)) = keyword("anyOf").or(keyword("oneOf")).filter(|_| types.is_empty()) {
            reduced.insert(
                "anyOf".into(),
                alternatives.iter().map(|alternative| self.reduce(alternative, depth + 1)).collect(),
            );
        }
        if types == ["array"] {
            let items = keyword("items").filter(|_| keyword("prefixItems").is_none());
            reduced.insert("items".into(), items.map_or_default(|items| self.reduce(items, depth + 1)).into());
        }
        if let Some(more) = keyword("additionalProperties").filter(|more| more.is_object()) {
            reduced.insert("additionalProperties".into(), self.reduce(more, depth + 1).into());
        }
        self.add_properties(&mut reduced, schema, properties_of(schema, self.root, &["allOf"]), depth);
        reduced
    }

    fn add_properties(
        &mut self,
        reduced: &mut Map<String, Value>,
        schema: &'a Value,
        properties: Vec<(&'a String, &'a Value)>,
        depth: usize,
    ) {
        let parts = expand(schema, self.root, &["allOf"]);
        let is_required = |name: &str| {
            parts.iter().filter_map(|part| part["required"].as_array()).flatten().any(|listed| listed == name)
        };
        let required: Vec<_> =
            properties.iter().map(|(name, _)| name.as_str()).filter(|name| is_required(name)).collect();
        if !properties.is_empty() {
            let reduced_properties =
                properties.iter().map(|(name, property)| ((*name).clone(), self.reduce(property, depth + 1).into()));
            reduced.insert("properties".into(), Value::Object(reduced_properties.collect()));
        }
        if !required.is_empty() {
            reduced.insert("required".into(), required.into());
        }
    }
}
