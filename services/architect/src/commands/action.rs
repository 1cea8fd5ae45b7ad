//! `architect action NAME --argument value`: every action of the catalog, as a subcommand.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use architect_api::actions::sharing::ExportTool;
use architect_api::arguments::{Parameter, parameters};
use architect_api::catalog::{self, Action, ActionSpec};
use architect_gateway::Gateway;
use architect_model::text::reveal_hidden_characters;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use super::{as_operator, print};

pub const NAME: &str = "action";
const JSON_FLAG: &str = "print-json";

fn json_flag() -> Arg {
    Arg::new(JSON_FLAG).long("json").action(ArgAction::SetTrue).help("Print the result, or the error, as JSON")
}

pub fn command() -> Command {
    Command::new(NAME)
        .about("Carry out any action that MCP or the dashboard offers")
        .after_help(
            "Objects and lists are JSON. A list of words may also repeat its option. @FILE reads a value \
             from a file, and @@ starts one with @.",
        )
        .subcommand_required(true)
        .arg_required_else_help(true)
        .arg(json_flag())
        .subcommands(catalog::all().map(subcommand))
}

fn subcommand(action: &ActionSpec) -> Command {
    let option = |Parameter { name, required, type_name, description }| {
        let option = Arg::new(&name)
            .long(name.replace('_', "-"))
            .required(required)
            .help(description)
            .allow_negative_numbers(true);
        let option = if name.contains('_') { option.alias(name) } else { option };
        match type_name.as_str() {
            "boolean" => option.num_args(0..=1).default_missing_value("true").value_parser(["true", "false"]),
            "string[]" => option.action(ArgAction::Append).value_name("string").allow_hyphen_values(true),
            words if words.contains('|') => {
                option.value_parser(words.split('|').map(str::to_owned).collect::<Vec<_>>())
            }
            _ => option.value_name(type_name),
        }
    };
    let parameters = parameters(&action.args_schema());
    // An action with an argument of that name takes the flag before its own name only.
    let json_flag = parameters.iter().all(|parameter| parameter.name != "json").then(json_flag);
    Command::new(action.name)
        .args(json_flag)
        .alias(action.name.replace('_', "-"))
        .about(action.summary())
        .long_about(action.description())
        .args(parameters.into_iter().map(option))
}

fn read_value(text: &str) -> Result<String> {
    match text.strip_prefix('@') {
        Some(rest) if rest.starts_with('@') => Ok(rest.into()),
        Some(file) => std::fs::read_to_string(file)
            .map_err(|error| anyhow!("Cannot read {file} as UTF-8 text: {error}. To start a value with @, write @@.")),
        None => Ok(text.into()),
    }
}

pub async fn run(outer: &ArgMatches) -> Result<ExitCode> {
    let (name, matches) = outer.subcommand().expect("a subcommand is required");
    let wants_json = [outer, matches].iter().any(|given| matches!(given.try_get_one(JSON_FLAG), Ok(Some(true))));
    let action = Gateway::find_action(name)?;
    // Values stay strings here. The dispatcher parses those that the action wants as something else.
    let mut args = Map::new();
    for parameter in parameters(&action.args_schema()) {
        let values = matches
            .get_many::<String>(&parameter.name)
            .into_iter()
            .flatten()
            .map(|text| read_value(text))
            .collect::<Result<Vec<_>>>()?;
        match &values[..] {
            [] => {}
            [only]
                if parameter.type_name != "string[]"
                    || only.trim_start_matches('\u{feff}').trim_start().starts_with('[') =>
            {
                drop(args.insert(parameter.name, only.as_str().into()))
            }
            _ => drop(args.insert(parameter.name, values.into())),
        }
    }
    let reply = match as_operator(async |context| Ok(context.dispatch(action, args.into()).await)).await? {
        Ok(reply) => reply,
        Err(error) if wants_json => {
            return print(serde_json::json!(error)).map(|()| ExitCode::FAILURE);
        }
        Err(error) => return Err(error.into()),
    };
    let json = reply.to_json();
    // An export is a file, which only works whole.
    print(if wants_json || action.name == ExportTool::SPEC.name {
        json
    } else {
        reveal_hidden_characters(outline(&serde_json::from_str(&json)?, 0).trim())
    })?;
    Ok(if reply.reports_failure() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// JSON as an indented outline, in which code keeps its lines.
fn outline(value: &Value, depth: usize) -> String {
    let line_start = format!("\n{}", "  ".repeat(depth));
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().map(|(name, member)| format!("{line_start}{name}:{}", outline(member, depth + 1))).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("{line_start}- {}", outline(item, depth + 1).trim_start())).collect()
        }
        Value::String(text) if text.contains('\n') => text.lines().map(|line| format!("{line_start}{line}")).collect(),
        Value::String(text) => format!(" {text}"),
        other => format!(" {other}"),
    }
}
