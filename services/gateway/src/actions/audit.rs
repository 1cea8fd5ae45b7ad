//! The audit log, with the runs among its entries.

use architect_api::Result;
use architect_api::actions::status::{AuditEntry, AuditLog, GetAuditLogs};
use architect_model::run::{RunStatus, RunSummary};
use architect_store::audit::AuditRow;
use architect_store::runs::RunFilter;
use serde_json::json;

use crate::dispatch::Context;

const MAX_AUDIT_ENTRIES: u32 = 20_000;
const ENDINGS: [RunStatus; 4] = [RunStatus::Succeeded, RunStatus::Failed, RunStatus::Cancelled, RunStatus::Unknown];

/// Runs are read from their own records. In the capped log, a busy tool would push every approval out.
pub async fn get_audit_logs(
    context: Context,
    GetAuditLogs { tool_name, action, limit, offset, changes_only }: GetAuditLogs,
) -> Result<AuditLog> {
    let (tool_name, action, offset) = (tool_name.as_deref(), action.as_deref(), offset.unwrap_or(0));
    let wanted = offset.saturating_add(limit.unwrap_or(50)).min(MAX_AUDIT_ENTRIES);
    let changes = context.store.read().list_audit(tool_name, action, wanted).await?;
    let mut entries: Vec<_> = changes
        .into_iter()
        .map(|AuditRow { at, actor, action, tool_name, details }| AuditEntry {
            timestamp: at,
            actor,
            action,
            tool_name,
            details,
        })
        .collect();

    let mut runs = Vec::new();
    if !changes_only {
        context.recorder.flush().await;
        for status in ENDINGS.into_iter().filter(|status| action.is_none_or(|action| action == action_for(*status))) {
            let filter = RunFilter { tool_name, status: Some(status), without_tests: true, ..RunFilter::default() };
            runs.extend(context.store.read().list_runs(&filter, wanted).await?);
        }
    }
    runs.sort_by(|a, b| b.id.cmp(&a.id));
    // In front, so that a run stays ahead of a change made in the same millisecond before it.
    entries.splice(..0, runs.into_iter().map(describe_run));
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.timestamp));
    Ok(AuditLog { entries: entries.into_iter().take(wanted as usize).skip(offset as usize).collect() })
}

fn action_for(status: RunStatus) -> &'static str {
    if status == RunStatus::Succeeded { "tool_executed" } else { "tool_execution_failed" }
}

fn describe_run(run: RunSummary) -> AuditEntry {
    AuditEntry {
        timestamp: run.started_at,
        action: action_for(run.status).into(),
        details: json!({
            "run_id": run.id,
            "version": run.version,
            "trigger": run.trigger,
            "duration_ms": run.duration_ms,
        }),
        actor: run.actor,
        tool_name: Some(run.tool_name),
    }
}
