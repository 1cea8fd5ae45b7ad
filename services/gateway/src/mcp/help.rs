//! `help`. A model pays for every word of it, so it is short and teaches by one example.

use architect_api::arguments::{Parameter, parameters};
use architect_api::catalog::{self, ActionSpec, Gateway};
use architect_api::{Error, Result};
use architect_model::suggest::did_you_mean;
use serde_json::Value;

const GUIDE: &str = include_str!("guide.txt");
const BROWSER_GUIDE: &str = include_str!("browser-guide.txt");
const TYPES: &str = include_str!("../../../../sandbox-image/tool-globals.d.ts");

pub fn answer(gateway: Gateway, args: Value) -> Result<String> {
    let args = match &args {
        Value::String(text) => serde_json::from_str(text).unwrap_or(args),
        _ => args,
    };
    let topic = args.as_str().or_else(|| args.as_object()?.values().find_map(Value::as_str));
    match topic {
        None => Ok(overview(gateway)),
        Some("types") => Ok(TYPES.into()),
        Some(name) => catalog::find(name).and_then(describe).ok_or_else(|| {
            let topics =
                catalog::all().filter(|action| action.gateway.is_some()).map(|action| action.name).chain(["types"]);
            Error::invalid(format!("There is no help on that.{}", did_you_mean(name, topics)))
        }),
    }
}

fn overview(gateway: Gateway) -> String {
    let line = |action: &ActionSpec| {
        let all = parameters(&action.args_schema());
        // A long list is mostly options, which the action's own help has.
        let shown: Vec<_> =
            all.iter().filter(|parameter| parameter.required || all.len() <= 3).map(Parameter::label).collect();
        format!(
            "{}({}{}) {}\n",
            action.name,
            shown.join(","),
            if shown.len() < all.len() { "…" } else { "" },
            action.summary()
        )
    };
    let lines: String = gateway.actions().map(line).collect();
    format!(
        "{}{lines}help with args {{\"action\":NAME}} details one.",
        match gateway {
            Gateway::Tool => GUIDE,
            Gateway::Browser => BROWSER_GUIDE,
            _ => "",
        }
    )
}

fn describe(action: &ActionSpec) -> Option<String> {
    let line = |parameter: &Parameter| {
        format!("\n{}: {}. {}", parameter.label(), parameter.type_name, parameter.description)
            .trim_end_matches(['.', ' '])
            .to_owned()
    };
    let lines: String = parameters(&action.args_schema()).iter().map(line).collect();
    Some(format!("{} (gateway {}): {}{lines}", action.name, action.gateway?.name(), action.description()))
}
