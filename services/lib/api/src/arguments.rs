//! Reads an action's arguments as clients really send them, and says what was meant when they are wrong.

use architect_model::schema::{self, Unstring};
use architect_model::suggest::did_you_mean;
use serde_json::{Map, Value};

use crate::catalog::Action;
use crate::{Error, Result};

pub fn parse<A: Action>(args: Value) -> Result<A> {
    parse_with(args, &A::SPEC.args_schema())
}

/// For a caller that keeps the action's [`args_schema`](crate::catalog::ActionSpec::args_schema).
pub fn parse_with<A: Action>(mut args: Value, schema: &Value) -> Result<A> {
    let invalid = |problem: String| {
        let takes = parameters(schema).iter().map(Parameter::label).collect::<Vec<_>>().join(", ");
        let takes = if takes.is_empty() { "no arguments" } else { &takes };
        Error::invalid(format!("Invalid args for '{}': {problem} It takes: {takes}.", A::SPEC.name))
    };
    schema::unstring(&mut args, schema, Unstring::NumbersAndFlagsToo);
    let mut args = match args {
        Value::Object(args) => args,
        Value::Null => Map::new(),
        other => return Err(invalid(format!("args must be an object.{}", why_not_json(&other)))),
    };
    args.retain(|_, value| !value.is_null());
    let declared = schema::properties_of(schema, schema, &[]);
    if let Some(unknown) = args.keys().find(|given| declared.iter().all(|(name, _)| name != given)) {
        let suggestion = did_you_mean(unknown, declared.iter().map(|(name, _)| name.as_str()));
        return Err(invalid(format!("unknown argument '{}'.{suggestion}", architect_model::shorten(unknown, 80))));
    }
    let wants_json = |property: &Value| schema::types_of(property).any(|name| name == "object" || name == "array");
    let left_as_text = declared.iter().find_map(|(name, property)| {
        let text = args.get(*name).filter(|given| given.is_string() && wants_json(property))?;
        Some(format!("{name} must be {}.{}", type_name(property), why_not_json(text)))
    });
    if let Some(problem) = left_as_text {
        return Err(invalid(problem));
    }
    serde_path_to_error::deserialize(Value::Object(args)).map_err(|error| {
        let place = if error.path().iter().len() == 0 { String::new() } else { format!("{}: ", error.path()) };
        invalid(format!("{place}{}.", architect_model::shorten(&error.inner().to_string(), 600).trim_end_matches('.')))
    })
}

fn why_not_json(value: &Value) -> String {
    let error = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).err());
    error.map_or_default(|error| format!(" The string given is not valid JSON: {error}."))
}

/// One argument of an action, for help and for the CLI.
pub struct Parameter {
    pub name: String,
    pub required: bool,
    pub type_name: String,
    pub description: String,
}

impl Parameter {
    pub fn label(&self) -> String {
        format!("{}{}", self.name, if self.required { "" } else { "?" })
    }
}

pub fn parameters(schema: &Value) -> Vec<Parameter> {
    let required = schema["required"].as_array().map_or_default(Vec::as_slice);
    let describe = |(name, property): (&String, &Value)| Parameter {
        name: name.clone(),
        required: required.iter().any(|listed| listed == name),
        type_name: type_name(property),
        description: property["description"].as_str().unwrap_or_default().replace('\n', " "),
    };
    schema::properties_of(schema, schema, &[]).into_iter().map(describe).collect()
}

fn type_name(schema: &Value) -> String {
    let alternatives = schema::expand(schema, schema, &schema::COMBINATORS);
    let listed = alternatives.iter().filter_map(|schema| schema["enum"].as_array()).flatten();
    let words: Vec<_> =
        listed.chain(alternatives.iter().map(|schema| &schema["const"])).filter_map(Value::as_str).collect();
    match alternatives.iter().flat_map(|schema| schema::types_of(schema)).find(|name| *name != "null") {
        _ if !words.is_empty() => words.join("|"),
        Some("array") => format!("{}[]", type_name(&schema["items"])),
        name => name.unwrap_or("any").to_owned(),
    }
}
