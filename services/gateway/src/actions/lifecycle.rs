//! Actions on the versions that a tool already has.

use architect_api::actions::Done;
use architect_api::actions::tools::*;
use architect_api::{Error, Result};
use serde_json::json;

use crate::dispatch::Context;
use crate::tools::diff;
use crate::tools::gate::Tests;

pub async fn run_tests(context: Context, RunTests { name }: RunTests) -> Result<TestReport> {
    let tool = context.library.get(&name).await?.latest()?.clone();
    let report = context.test(&tool).await?;
    let mut change = context.begin().await?;
    change.save_test_report(&name, &tool.version.digest, &report).await?;
    change
        .commit_as(
            "tests_run",
            Some(&name),
            json!({ "version": tool.version.number, "passed": report.passed, "failed": report.failed }),
        )
        .await?;
    Ok(report)
}

pub async fn save_tool(context: Context, SaveTool { name }: SaveTool) -> Result<ToolChange> {
    let entry = context.library.get(&name).await?;
    if entry.awaits_approval() {
        return Err(Error::forbidden(entry.obstacle().unwrap_or_default()));
    }
    // Approval has just run the tests, with their real effects, and the original's prompts call this next.
    context
        .admit(entry.latest()?, if entry.status() == ToolStatus::Active { Tests::UnlessPassed } else { Tests::Run })
        .await
}

pub async fn delete_tool(context: Context, DeleteTool { name, force }: DeleteTool) -> Result<Done> {
    context.library.get(&name).await?;
    context.recorder.flush().await;
    if !force {
        let entries = context.library.all().await?;
        let callers = entries.iter().filter(|entry| entry.row.name != name && entry.calls(&name));
        let callers: Vec<_> = callers.map(|entry| entry.row.name.as_str()).collect();
        if !callers.is_empty() {
            return Err(Error::conflict(format!(
                "'{name}' is called by {}. Change those first, or pass force: true.",
                callers.join(", ")
            )));
        }
        if context
            .store
            .read()
            .list_tool_stats(Some(&name))
            .await?
            .iter()
            .any(|stats| stats.totals.failures == stats.totals.calls)
        {
            return Err(Error::conflict(format!(
                "'{name}' has only ever failed. Fix it with update_tool, or pass force: true."
            )));
        }
    }
    let mut change = context.begin_on_tools().await?;
    change.delete_tool(&name).await?;
    change.commit_as("tool_deleted", Some(&name), json!({})).await?;
    Ok(Done::new(format!("'{name}' is deleted.")))
}

pub async fn mark_tool_deprecated(
    context: Context,
    MarkToolDeprecated { name, deprecated, reason }: MarkToolDeprecated,
) -> Result<Done> {
    context.library.get(&name).await?;
    let mut change = context.begin_on_tools().await?;
    let reason = deprecated.then(|| change.clean(reason.as_deref()).unwrap_or_default());
    change.set_deprecation(&name, reason.as_deref()).await?;
    change
        .commit_as(
            if deprecated { "tool_deprecated" } else { "tool_undeprecated" },
            Some(&name),
            json!({ "reason": reason }),
        )
        .await?;
    Ok(Done::new(format!("'{name}' is {}deprecated.", if deprecated { "" } else { "no longer " })))
}

pub async fn reload_tools(context: Context, _: ReloadTools) -> Result<Reloaded> {
    context.library.forget_all().await;
    let mut reloaded = Reloaded { loaded: 0, skipped: 0, failed: Vec::new() };
    for entry in context.library.all().await?.iter() {
        for tool in entry.current() {
            tool.prepared().await.ok();
        }
        let status = match entry.status() {
            ToolStatus::TestsFailing => context.admit(entry.latest()?, Tests::Run).await?.status,
            other => other,
        };
        match status {
            ToolStatus::Active => reloaded.loaded += 1,
            ToolStatus::NeedsApproval | ToolStatus::Revoked => reloaded.skipped += 1,
            ToolStatus::TestsFailing | ToolStatus::Quarantined => reloaded.failed.extend(entry.obstacle()),
        }
    }
    Ok(reloaded)
}

pub async fn list_versions(context: Context, ListVersions { name }: ListVersions) -> Result<VersionList> {
    let rows = context.store.read().list_versions(&name, None).await?;
    if rows.is_empty() {
        return Err(context.library.not_found(&name).await?);
    }
    let live = context.store.read().find_tool(&name).await?.and_then(|tool| tool.live_version);
    let versions = rows.into_iter().map(|row| VersionSummary {
        version: row.number,
        digest: row.digest,
        live: live == Some(row.number),
        approved: row.approved,
        saved_at: row.created_at,
        saved_by: row.created_by,
    });
    Ok(VersionList { versions: versions.collect() })
}

pub async fn diff_versions(context: Context, DiffVersions { name, v1, v2 }: DiffVersions) -> Result<VersionDiff> {
    let (old, new) = (context.library.version(&name, v1).await?, context.library.version(&name, v2).await?);
    Ok(VersionDiff { changes: diff::between(&old, &new, &context.actor) })
}
