//! Pipelines: steps that call tools, and the references by which they use each other's results.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::policy::Retry;
use crate::suggest::did_you_mean;
use crate::word_enum;

const MAX_STEPS: usize = 200;
const ALWAYS_IN_SCOPE: [&str; 3] = ["input", "prev", "state"];
const IN_A_LOOP: [&str; 2] = ["item", "index"];
const QUOTES: [char; 2] = ['"', '\''];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pipeline {
    pub name: String,
    pub description: String,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    /// A step has either this or `parallel`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// An object, or a reference to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Value>,
    /// Steps that run side by side. The result is the list of theirs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parallel: Vec<Step>,
    #[serde(default, alias = "output_as", skip_serializing_if = "Option::is_none")]
    pub output_as: Option<String>,
    /// A JavaScript expression over `ctx`. If it is false, the step is skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// A list, or a reference to one. The tool runs for each `$item`, and the result is the list of its results.
    #[serde(default, alias = "for_each", skip_serializing_if = "Option::is_none")]
    pub for_each: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    #[serde(default, alias = "on_error", skip_serializing_if = "Option::is_none")]
    pub on_error: Option<OnError>,
    /// Keeps the result, between runs, as `$state.NAME`.
    #[serde(default, alias = "save_to_state", skip_serializing_if = "Option::is_none")]
    pub save_to_state: Option<String>,
}

word_enum! {
    /// With `continue`, the step's output is `{result: null, error}`.
    OnError {
        Stop = "stop",
        Continue = "continue",
    }
}

word_enum! {
    StepStatus {
        Pending = "pending",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Skipped = "skipped",
    }
}

/// Where one step of a run stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepState {
    /// Counted from 1. The second branch of the third step is "3.2".
    pub step: String,
    /// Absent for a parallel step, whose branches follow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub status: StepStatus,
    /// Its latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What a run started with. It has its own copy of the steps, so that an edit cannot shift it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub state: Map<String, Value>,
}

/// What a step leaves for those after it.
#[derive(Default, Serialize, Deserialize)]
pub struct Outputs {
    /// `{result}`, unless the step was skipped.
    pub own: Option<Value>,
    pub named: Map<String, Value>,
    pub for_state: Map<String, Value>,
}

/// A queued run stores one for each step that it finishes, and after a crash goes on from the last.
#[derive(Serialize, Deserialize)]
pub struct FinishedStep {
    pub outputs: Outputs,
    /// Its own, and its branches'.
    pub states: Vec<StepState>,
}

/// Every step and branch, with its number.
pub fn numbered(steps: &[Step]) -> impl Iterator<Item = (String, &Step)> {
    (1..).zip(steps).flat_map(|(number, step)| {
        let branches = (1..).zip(&step.parallel).map(move |(branch, step)| (format!("{number}.{branch}"), step));
        [(format!("{number}"), step)].into_iter().chain(branches)
    })
}

/// The parts of a reference such as `$prev.result.items.0`. Other text, such as `$5`, is only text.
fn reference(text: &str) -> Option<Vec<&str>> {
    let path = text.strip_prefix('$')?;
    let parts: Vec<_> = path.split(['.', '[']).map(|part| part.trim_end_matches(']')).collect();
    is_name(parts[0]).then_some(parts)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// `template` with its references filled in, at any depth. One that leads nowhere is absent, as `undefined` is.
pub fn resolve(template: &Value, lookup: &impl Fn(&str, &[&str]) -> Option<Value>) -> Option<Value> {
    match template {
        Value::String(text) => match reference(text) {
            Some(parts) => lookup(parts[0], &parts[1..]),
            None => Some(text.strip_prefix('$').filter(|rest| rest.starts_with('$')).unwrap_or(text).into()),
        },
        Value::Array(items) => Some(items.iter().map(|item| resolve(item, lookup).unwrap_or_default()).collect()),
        Value::Object(members) => Some(Value::Object(
            members.iter().filter_map(|(name, member)| Some((name.clone(), resolve(member, lookup)?))).collect(),
        )),
        other => Some(other.clone()),
    }
}

/// What lies at `path` below `value`.
pub fn follow(value: &Value, path: &[&str]) -> Option<Value> {
    match (value, path) {
        (_, []) => Some(value.clone()),
        (Value::Array(items), ["length"]) => Some(items.len().into()),
        (Value::String(text), ["length"]) => Some(text.encode_utf16().count().into()),
        (Value::Array(items), [index, rest @ ..]) => follow(items.get(index.parse::<usize>().ok()?)?, rest),
        (_, [name, rest @ ..]) => follow(value.get(name)?, rest),
    }
}

/// Checks all that can be known without looking at the tools.
pub fn check(steps: &[Step]) -> Result<(), String> {
    if !(1..=MAX_STEPS).contains(&numbered(steps).count()) {
        return Err(format!("A pipeline has between 1 and {MAX_STEPS} steps."));
    }
    let mut outputs = BTreeSet::from(["prev"]);
    for (number, step) in (1..).zip(steps) {
        let with_branches = || [step].into_iter().chain(&step.parallel);
        let checked = match step.parallel.iter().any(|branch| !branch.parallel.is_empty()) {
            true => Err("parallel steps do not nest.".to_owned()),
            false => with_branches().try_for_each(|step| check_step(step, &outputs)),
        };
        checked.map_err(|problem| format!("Step {number}: {problem}"))?;
        outputs.extend(with_branches().filter_map(|step| step.output_as.as_deref()));
    }
    Ok(())
}

fn check_step(step: &Step, outputs: &BTreeSet<&str>) -> Result<(), String> {
    let has_tool_options = step.params.is_some() || step.for_each.is_some() || step.retry.is_some();
    if step.tool.is_some() != step.parallel.is_empty() || (step.tool.is_none() && has_tool_options) {
        return Err("give either a tool, with any params, forEach and retry, or a list of parallel steps.".into());
    }
    let is_reference = |value: &Value| value.as_str().and_then(reference).is_some();
    if step.params.as_ref().is_some_and(|params| !params.is_object() && !is_reference(params)) {
        return Err("params is an object, or a reference such as \"$input\".".into());
    }
    if step.for_each.as_ref().is_some_and(|list| !list.is_array() && !is_reference(list)) {
        return Err("forEach is a list, or a reference such as \"$prev.result\".".into());
    }
    let is_taken = |name: &str| ALWAYS_IN_SCOPE.contains(&name) || IN_A_LOOP.contains(&name);
    if step.output_as.as_deref().is_some_and(|name| !is_name(name) || is_taken(name))
        || step.save_to_state.as_deref().is_some_and(|name| !is_name(name))
    {
        return Err(
            "outputAs and saveToState are single words, and outputAs is not input, prev, state, item or index.".into(),
        );
    }
    step.retry.iter().try_for_each(Retry::check)?;

    let problem = std::cell::RefCell::new(Ok(()));
    for (template, in_loop) in [(&step.for_each, false), (&step.params, step.for_each.is_some())] {
        let known = || {
            ALWAYS_IN_SCOPE.into_iter().chain(outputs.iter().copied()).chain(IN_A_LOOP.into_iter().filter(|_| in_loop))
        };
        let check_reference = |root: &str, path: &[&str]| {
            if !known().any(|name| name == root) {
                let suggestion = did_you_mean(root, known());
                *problem.borrow_mut() = Err(format!(
                    "${root} names nothing that comes before it.{suggestion} For plain text, write $${root}."
                ));
            } else if path.iter().any(|part| part.starts_with(QUOTES)) {
                let plain = path.join(".").replace(QUOTES, "");
                *problem.borrow_mut() = Err(format!("a reference has no quotes. Write ${root}.{plain}."));
            } else if outputs.contains(root) && path.first().is_some_and(|first| !["result", "error"].contains(first)) {
                *problem.borrow_mut() =
                    Err(format!("a step's value is under result. Write ${root}.result.{}.", path.join(".")));
            }
            None
        };
        template.iter().for_each(|template| drop(resolve(template, &check_reference)));
    }
    problem.into_inner()
}
