//! The original's tools, with their earlier versions. It let agents approve themselves, so its grants become requests.

use std::collections::{BTreeMap, HashSet};

use architect_api::actions::approvals::ApproveTool;
use architect_api::actions::tools::{MarkToolDeprecated, ToolStatus};
use architect_api::{Error, ErrorCode, Result};
use architect_model::definition::Definition;
use serde_json::{Value, json};

use super::{ACTOR, Move, exists, json_in, text};
use crate::tools::gate::Tests;
use crate::tools::save::{Draft, check_new_name, with_real_folders};

/// The columns that hold JSON, each with its name in an export.
const JSON_COLUMNS: [(&str, &str); 10] = [
    ("schema", "schema"),
    ("capabilities", "capabilities"),
    ("tags", "tags"),
    ("dependencies", "dependencies"),
    ("rate_limit", "rateLimit"),
    ("cache_config", "cache"),
    ("retry_config", "retry"),
    ("tests", "tests"),
    ("imports", "imports"),
    ("returns_schema", "returnsSchema"),
];

fn definition_of(row: &Value) -> Result<Definition> {
    let mut tool = row.clone();
    tool["timeoutMs"] = row["timeout_ms"].clone();
    for (column, field) in JSON_COLUMNS {
        tool[field] = json_in(row, column)?;
    }
    architect_exports::original::definition(&tool).map_err(Error::invalid)
}

/// Each after the tools that it names, so that it can be pinned to them and its tests can call them.
fn callees_first(rows: &[Value]) -> Vec<&Value> {
    let by_name: BTreeMap<_, _> = rows.iter().map(|row| (text(row, "name"), row)).collect();
    let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
    let mut unvisited: Vec<_> = rows.iter().rev().map(|row| (row, false)).collect();
    while let Some((row, is_ready)) = unvisited.pop() {
        if is_ready {
            ordered.push(row);
        } else if seen.insert(text(row, "name")) {
            let quoted =
                ["code", "dependencies"].into_iter().flat_map(|column| text(row, column).split(['"', '\'', '`']));
            unvisited.push((row, true));
            unvisited.extend(quoted.filter_map(|word| by_name.get(word)).map(|callee| (*callee, false)));
        }
    }
    ordered
}

impl Move<'_> {
    pub(super) async fn tools(&mut self) -> Result<()> {
        let (rows, snapshots) = (self.database.rows("tools").await?, self.database.rows("tool_versions").await?);
        let grants = self.database.rows("permissions").await?;
        for row in callees_first(&rows) {
            let is_its = |other: &&Value| other["tool_name"] == row["name"];
            // Marking a tool as deprecated made a snapshot too, so numbers repeat.
            let earlier =
                snapshots.iter().filter(is_its).filter_map(|snapshot| Some((snapshot["version"].as_i64()?, snapshot)));
            let earlier = earlier.filter(|(number, _)| Some(*number) != row["version"].as_i64()).collect();
            let imported = self.tool(row, earlier, grants.iter().any(|grant| is_its(&grant))).await;
            self.note("tool", text(row, "name"), imported)?;
        }
        Ok(())
    }

    /// With the dependencies that it had to do without.
    async fn draft(&self, mut definition: Definition) -> Result<(Draft, Vec<String>)> {
        let names = self.context.store.read().list_tool_names().await?;
        let missing = definition.behaviour.dependencies.extract_if(.., |name| !names.contains(name)).collect();
        definition.behaviour.capabilities = with_real_folders(definition.behaviour.capabilities)?;
        Ok((self.context.draft(definition, None).await?, missing))
    }

    async fn tool(&self, row: &Value, earlier: BTreeMap<i64, &Value>, was_granted: bool) -> Result<String> {
        let (context, name, definition) = (&self.context, text(row, "name"), definition_of(row)?);
        check_new_name(name)?;
        let mut follows = None;
        if let Some(entry) = context.library.find(name).await? {
            // An import that was cut short has left a version that nobody has tested.
            let is_unfinished = match &entry.latest {
                Ok(latest)
                    if latest.version.created_by == ACTOR && entry.row.live_version.is_none() && !entry.row.revoked =>
                {
                    context.store.read().find_test_report::<Value>(name, &latest.version.digest).await?.is_none()
                        && !entry.row.latest_is_approved
                }
                _ => false,
            };
            follows = Some(is_unfinished.then_some(entry.row.latest_version).ok_or_else(exists)?);
        }
        let ((latest, missing), mut remarks) = (self.draft(definition).await?, Vec::new());
        for (number, snapshot) in if follows.is_none() { earlier } else { BTreeMap::new() } {
            let drafted = async {
                let definition = architect_exports::original::definition(&json_in(snapshot, "tool_snapshot")?)
                    .map_err(Error::invalid)?;
                self.draft(Definition { name: name.into(), ..definition }).await
            };
            match drafted.await {
                Ok((draft, _)) => {
                    follows = Some(
                        context
                            .save(draft, follows, "tool_imported", json!({}))
                            .await?
                            .ok_or_else(exists)?
                            .version
                            .number,
                    )
                }
                Err(error) if error.code == ErrorCode::Unavailable => return Err(error),
                Err(error) => remarks.push(format!("Its earlier v{number} was skipped: {error}")),
            }
        }
        let tool = context.save(latest, follows, "tool_imported", json!({})).await?.ok_or_else(exists)?;
        if row["deprecated"] == 1 {
            context.perform(MarkToolDeprecated { name: name.into(), deprecated: true, reason: None }).await?;
        }
        let status = context.admit(&tool, Tests::Run).await?.status;
        if status == ToolStatus::NeedsApproval && was_granted {
            let reason = Some("It held a grant in the original, where an agent could give itself one.".into());
            context.perform(ApproveTool { name: name.into(), reason, wait_seconds: None, capabilities: None }).await?;
        }
        let standing = match status {
            ToolStatus::Active => "is active.".into(),
            ToolStatus::NeedsApproval => format!("awaits your approval: architect approve {name}"),
            _ => format!(
                "is saved but not active, because its tests fail. See: architect action run_tests --name {name}"
            ),
        };
        remarks.extend(
            (!missing.is_empty())
                .then(|| format!("Not here, so no longer listed as its dependencies: {}.", missing.join(", "))),
        );
        remarks.push(format!("v{} {standing}", tool.version.number));
        Ok(remarks.join(" "))
    }
}
