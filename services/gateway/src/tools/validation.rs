//! Checks params and results against a tool's own schemas.

use architect_model::schema::{self, COMBINATORS, Unstring};
use architect_model::shorten;
use jsonschema::PatternOptions;
use serde_json::Value;

const ERRORS_SHOWN: usize = 5;
/// Schemas that validating one value may visit. A few nested references can otherwise stand for billions.
const MAX_EXPANDED_NODES: usize = 200_000;

pub struct Validator {
    schema: Value,
    compiled: jsonschema::Validator,
}

impl Validator {
    pub fn new(field: &str, schema: Value) -> Result<Self, String> {
        if !expands_within(&schema, &schema, &mut Vec::new(), &mut { MAX_EXPANDED_NODES }) {
            return Err(format!(
                "The {field} is too complex: with its $refs followed, it has over {MAX_EXPANDED_NODES} parts."
            ));
        }
        // Patterns run in linear time, except those with look-around, which give up at this limit.
        let options =
            jsonschema::options().with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(100_000));
        let compiled = options.build(&schema).map_err(|error| {
            format!(
                "The {field} is not valid JSON Schema, at '{}': {}.",
                error.instance_path(),
                shorten(&error.to_string(), 400)
            )
        })?;
        Ok(Self { schema, compiled })
    }

    pub fn for_params(schema: Value) -> Result<Self, String> {
        if schema.get("type").is_some() && !schema::types_of(&schema).any(|name| name == "object") {
            return Err(
                r#"Params are always an object, so the schema starts {"type":"object","properties":{…}}."#.into()
            );
        }
        Self::new("schema", schema)
    }

    /// What is wrong with `value`, which errors call `subject`. They do not quote it, since it may be huge.
    pub fn check(&self, subject: &str, value: &Value) -> Result<(), String> {
        if self.compiled.is_valid(value) {
            return Ok(());
        }
        let describe = |error: jsonschema::ValidationError<'_>| {
            let place = format!("{subject}{}", error.instance_path().as_str().replace('/', "."));
            let text = error.masked_with(place.as_str()).to_string();
            shorten(&if text.contains(&place) { text } else { format!("{place}: {text}") }, 400)
        };
        Err(self.compiled.iter_errors(value).take(ERRORS_SHOWN).map(describe).collect::<Vec<_>>().join("; ") + ".")
    }

    /// Repairs and completes params as clients send them, then checks them.
    pub fn prepare_params(&self, params: &mut Value, mode: Unstring) -> Result<(), String> {
        self.check_for_typos(params)?;
        schema::unstring(params, &self.schema, mode);
        schema::apply_defaults(params, &self.schema);
        self.check("params", params)
    }

    /// JSON Schema lets unknown keys pass. One that is nearly an absent property would then be silently ignored.
    fn check_for_typos(&self, params: &Value) -> Result<(), String> {
        let declared = schema::properties_of(&self.schema, &self.schema, &COMBINATORS);
        let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        let is_typo = |given: &str, name: &str| {
            let (given, name) = (letters(given), letters(name));
            let is_near =
                || name.len() >= 5 && given.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(&given, &name) == 1;
            given == name || (!given.ends_with(char::is_numeric) && is_near())
        };
        let given = params
            .as_object()
            .into_iter()
            .flat_map(|params| params.keys())
            .filter(|_| self.schema.get("additionalProperties").is_none_or(|more| more == false));
        for unknown in given.filter(|key| key.len() <= 128 && declared.iter().all(|(name, _)| name != key)).take(100) {
            if let Some((meant, _)) =
                declared.iter().find(|(name, _)| params.get(name).is_none() && is_typo(unknown, name))
            {
                return Err(format!("unknown parameter '{unknown}'. Did you mean '{meant}'?"));
            }
        }
        Ok(())
    }
}

/// `open` holds the references being followed, so that a recursive one counts once.
fn expands_within<'a>(node: &'a Value, root: &'a Value, open: &mut Vec<&'a Value>, budget: &mut usize) -> bool {
    let Some(left) = budget.checked_sub(1).filter(|_| open.len() < 32) else { return false };
    *budget = left;
    if let Some(target) =
        schema::follow_reference(node, root).filter(|target| !open.iter().any(|other| std::ptr::eq(*other, *target)))
    {
        open.push(target);
        if !expands_within(target, root, open, budget) {
            return false;
        }
        open.pop();
    }
    match node {
        Value::Object(members) => members.values().all(|member| expands_within(member, root, open, budget)),
        Value::Array(items) => items.iter().all(|item| expands_within(item, root, open, budget)),
        _ => true,
    }
}
