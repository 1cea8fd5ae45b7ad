//! The page as an outline of its accessibility tree, which is what a model reads best.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use architect_api::actions::browser::LoadState;
use serde_json::{Value, json};
use similar::TextDiff;

use crate::Result;
use crate::session::{Session, text};

const INTERACTIVE: [&str; 21] = [
    "button",
    "checkbox",
    "combobox",
    "Date",
    "DateTime",
    "DisclosureTriangle",
    "Iframe",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];
/// What these hold is their value.
const FIELDS: [&str; 3] = ["searchbox", "spinbutton", "textbox"];
/// They stand for nothing but what is inside them.
const WRAPPERS: [&str; 7] =
    ["generic", "LabelText", "LayoutTable", "LayoutTableCell", "LayoutTableRow", "MenuListPopup", "none"];
const STATES: [&str; 7] = ["level", "checked", "selected", "expanded", "pressed", "disabled", "required"];
const MAX_LABELS: usize = 300;

#[derive(Default)]
pub struct Outline {
    pub interactive: bool,
    pub cursor: bool,
    pub compact: bool,
    pub depth: Option<usize>,
    pub selector: Option<String>,
}

fn role_of(node: &Value) -> &str {
    if node["ignored"] == true { "none" } else { text(&node["role"]["value"]) }
}

fn name_of(node: &Value) -> &str {
    text(&node["name"]["value"]).trim()
}

fn describe_states(node: &Value) -> String {
    let describe = |property: &Value| match (text(&property["name"]), &property["value"]["value"]) {
        (name, value) if !STATES.contains(&name) || value == false || value == "false" => None,
        ("level", _) if role_of(node) != "heading" => None,
        (name, value) if value == true || value == "true" => Some(format!(" [{name}]")),
        (name, value) => Some(format!(" [{name}={}]", value.to_string().trim_matches('"'))),
    };
    node["properties"].as_array().into_iter().flatten().filter_map(describe).collect()
}

/// Refs differ from one document to the next, so they are left out.
fn diff(before: &str, after: &str) -> Value {
    let refs = regex::Regex::new(r" \[ref=e\d+\]").expect("a valid pattern");
    let [before, after] =
        [before, after].map(|snapshot| refs.replace_all(snapshot, "").trim().replace("\r\n", "\n") + "\n");
    let diff =
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after).unified_diff().to_string();
    json!({ "changed": before != after, "diff": diff })
}

impl Session {
    /// The root comes first.
    async fn accessible_nodes(&self) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(
            self.call("Accessibility.getFullAXTree", json!({ "frameId": self.frame_id()? })).await?["nodes"].take(),
        )?)
    }

    /// The first in the page's order. A name that is the wanted one wins over one that only has it.
    pub(crate) async fn node_with_role(&self, role: &str, name: Option<&str>, exact: bool) -> Result<Option<i64>> {
        let document = self.element(":root").await?;
        let found = self
            .call(
                "Accessibility.queryAXTree",
                json!({ "objectId": document, "role": if role == "img" { "image" } else { role } }),
            )
            .await?;
        let nodes = found["nodes"].as_array().into_iter().flatten().filter(|node| node["ignored"] != true);
        let has_name = |node: &&Value| {
            !exact && name.is_some_and(|name| name_of(node).to_lowercase().contains(&name.to_lowercase()))
        };
        let node = nodes
            .clone()
            .find(|node| name.is_none_or(|name| name_of(node) == name))
            .or_else(|| nodes.clone().find(has_name));
        Ok(node.and_then(|node| node["backendDOMNodeId"].as_i64()))
    }

    /// For each element that can be acted on: its ref, role, name and place.
    pub(crate) async fn labels(&self) -> Result<Vec<Value>> {
        let mut labels = Vec::new();
        for node in
            self.accessible_nodes().await?.iter().filter(|node| INTERACTIVE.contains(&role_of(node))).take(MAX_LABELS)
        {
            let Some(id) = node["backendDOMNodeId"].as_i64() else { continue };
            let Ok([x, y, ..]) = self.corners_of(json!({ "backendNodeId": id })).await else { continue };
            labels.push(json!({
                "label": format!("e{}", self.ref_for(id)?),
                "role": role_of(node),
                "name": name_of(node),
                "x": x.round(),
                "y": y.round(),
            }));
        }
        Ok(labels)
    }

    async fn describe_clickable(&self) -> Result<Vec<String>> {
        let list = self.handle_from(None, "lookClickable", Value::Null).await?;
        let (members, mut lines) =
            (self.call("Runtime.getProperties", json!({ "objectId": list, "ownProperties": true })).await?, Vec::new());
        for element in members["result"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|member| member["value"]["objectId"].as_str())
            .map(String::from)
        {
            let name = architect_model::shorten(text(&self.on(&element, "text", Value::Null).await?).trim(), 200);
            lines.push(format!("- clickable {} [ref=e{}]", json!(name), self.ref_for(self.node_of(&element).await?)?));
        }
        Ok(lines)
    }

    pub(crate) async fn snapshot(&self, outline: Outline) -> Result<String> {
        let top = match &outline.selector {
            Some(selector) => Some(self.element(selector).await?),
            None => None,
        };
        let (nodes, hides_values) = (self.accessible_nodes().await?, self.holds_secret());
        let by_id: HashMap<_, _> = nodes.iter().map(|node| (text(&node["nodeId"]), node)).collect();
        let within = match top {
            Some(top) => Some(self.nodes_within(&top).await?),
            None => None,
        };
        // Each with its depth, and the name of what it is part of.
        let (mut unvisited, mut lines): (Vec<_>, _) =
            (nodes.first().map(|root| (root, 0, "")).into_iter().collect(), Vec::new());
        while let Some((node, depth, around)) = unvisited.pop() {
            let (role, id) = (role_of(node), node["backendDOMNodeId"].as_i64());
            let (name, is_interactive) = (name_of(node), INTERACTIVE.contains(&role));
            let is_shown = match role {
                _ if within.as_ref().is_some_and(|within| id.is_none_or(|id| !within.contains(&id))) => false,
                _ if is_interactive => true,
                _ if outline.interactive || WRAPPERS.contains(&role) => false,
                "RootWebArea" | "InlineTextBox" | "LineBreak" | "ListMarker" => false,
                "StaticText" => !around.contains(name),
                _ => !(outline.compact && name.is_empty()),
            };
            if is_shown {
                let role = if role == "StaticText" { "text".into() } else { role.to_lowercase() };
                let mut line = format!("{}- {role}", "  ".repeat(depth));
                line.extend((!name.is_empty()).then(|| format!(" {}", json!(name))));
                line += &describe_states(node);
                if let Some(id) = id.filter(|_| is_interactive || role == "heading") {
                    line += &format!(" [ref=e{}]", self.ref_for(id)?);
                }
                line.extend(
                    node["value"]
                        .get("value")
                        .filter(|value| !hides_values && *value != "")
                        .map(|value| format!(": {value}")),
                );
                lines.push(line);
            }
            let (depth, around) =
                if is_shown { (depth + usize::from(!outline.interactive), name) } else { (depth, around) };
            let is_editable =
                node["properties"].as_array().into_iter().flatten().any(|property| property["name"] == "editable");
            let holds_a_value = FIELDS.contains(&role) || (hides_values && is_editable);
            if !holds_a_value && outline.depth.is_none_or(|most| depth < most.max(1)) {
                let children =
                    node["childIds"].as_array().into_iter().flatten().rev().filter_map(|child| by_id.get(text(child)));
                unvisited.extend(children.map(|child| (*child, depth, around)));
            }
        }
        if outline.cursor {
            lines.extend(self.describe_clickable().await?);
        }
        Ok(self.tab()?.last_snapshot.insert(lines.join("\n")).clone())
    }

    async fn nodes_within(&self, element: &str) -> Result<HashSet<i64>> {
        let found = self.call("Accessibility.queryAXTree", json!({ "objectId": element })).await?;
        Ok(found["nodes"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|node| node["backendDOMNodeId"].as_i64())
            .collect())
    }

    pub(crate) async fn diff_snapshot(&self, baseline: Option<String>, outline: Outline) -> Result<Value> {
        let before = match baseline {
            Some(file) => String::from_utf8_lossy(&self.workspace.read(&file)?).trim_start_matches('\u{feff}').into(),
            None => self
                .tab()?
                .last_snapshot
                .clone()
                .ok_or("There is nothing to compare with. Take a browser_snapshot first.")?,
        };
        Ok(diff(&before, &self.snapshot(outline).await?))
    }

    pub(crate) async fn diff_pages(
        &self,
        [first, second]: [String; 2],
        with_pictures: bool,
        selector: Option<String>,
        wait_until: Option<LoadState>,
    ) -> Result<Value> {
        let look_at = async |url: String| {
            self.open(&url, wait_until).await?;
            self.snapshot(Outline { selector: selector.clone(), ..Outline::default() }).await
        };
        let before = look_at(first).await?;
        let picture = if with_pictures { Some(self.capture(false).await?) } else { None };
        let mut reply = diff(&before, &look_at(second).await?);
        if let Some(picture) = picture {
            reply["screenshot"] = self.diff_screenshot(picture, None, None).await?;
        }
        Ok(reply)
    }
}
