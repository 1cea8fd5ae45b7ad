//! Health, statistics and the audit log.

use std::time::Duration;

use architect_api::Result;
use architect_api::actions::status::*;
use architect_api::background::{CheckScheduler, CheckWebhooks};
use architect_api::sandbox::CheckRunner;
use architect_model::automation::{Continuous, Schedule};
use architect_model::run::{RunStatus, RunSummary};
use architect_model::time::Timestamp;
use architect_store::Revision;
use architect_store::audit::AuditRow;
use architect_store::entries::StoredWebhook;
use architect_store::runs::RunFilter;
use architect_store::stats::ToolStatsRow;
use serde_json::json;

use crate::Gateway;
use crate::dispatch::Context;

const MAX_AUDIT_ENTRIES: u32 = 20_000;
const PATIENCE: Duration = Duration::from_secs(5);
const EXECUTED: &str = "tool_executed";
const EXECUTION_FAILED: &str = "tool_execution_failed";

fn health(name: &str, outcome: std::result::Result<String, String>) -> ServiceHealth {
    ServiceHealth { name: name.into(), healthy: outcome.is_ok(), detail: outcome.unwrap_or_else(|cause| cause) }
}

impl Gateway {
    pub async fn check_services(&self) -> Vec<ServiceHealth> {
        let database = self
            .store
            .read()
            .revision(Revision::Tools)
            .await
            .map(|_| self.store.kind().into())
            .map_err(|error| error.to_string());
        let bus = if self.bus.is_connected() {
            Ok("connected".into())
        } else {
            Err("NATS cannot be reached. Check ARCHITECT_NATS_URL.".into())
        };
        let (runner, jail) = match self.bus.request(None, &CheckRunner, PATIENCE).await {
            Ok(runner) => (
                Ok(format!("{} runs going; {} compute at once", runner.runs, runner.pool)),
                runner.jail.map(|engine| format!("nsjail with {engine}; {} MB for each run", runner.memory_mb)),
            ),
            Err(error) => (
                Err(format!("{error}. Start one: architect serve sandbox-runner")),
                Err("There is no runner to ask.".into()),
            ),
        };
        let gateway = Ok(format!("up for {} s", self.started.elapsed().as_secs()));
        vec![
            health("gateway", gateway),
            health("database", database),
            health("bus", bus),
            health("sandbox-runner", runner),
            health("jail", jail),
        ]
    }

    /// Each is listed where it is a process of its own, and something needs it.
    async fn check_triggers(&self) -> Result<Vec<ServiceHealth>> {
        let (mut queries, mut services) = (self.store.read(), Vec::new());
        if !self.options.checks_triggers {
            return Ok(services);
        }
        if !queries.count_entries::<Schedule>().await?.is_empty()
            || !queries.count_entries::<Continuous>().await?.is_empty()
        {
            let answer = self.bus.request(None, &CheckScheduler, PATIENCE).await;
            let advice = "No schedule fires. Start one: architect serve scheduler";
            services.push(health("scheduler", answer.map(|()| "up".into()).map_err(|_| advice.into())));
        }
        if !queries.count_entries::<StoredWebhook>().await?.is_empty() {
            let answer = self.bus.request(None, &CheckWebhooks, PATIENCE).await;
            let advice = "No delivery is taken. Start one, on a free port: architect serve webhook";
            services.push(health("webhook", answer.map(|()| "up".into()).map_err(|_| advice.into())));
        }
        Ok(services)
    }
}

pub async fn get_system_status(context: Context, _: GetSystemStatus) -> Result<SystemStatus> {
    let entries = context.library.all().await?;
    let quarantined = entries
        .iter()
        .filter_map(|entry| Some(Quarantined { name: entry.row.name.clone(), reason: entry.quarantine()?.clone() }));
    Ok(SystemStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        uptime_seconds: context.started.elapsed().as_secs(),
        quarantined: quarantined.collect(),
        tools: entries.len(),
        active_tools: entries.iter().filter(|entry| entry.live().is_some()).count(),
        pending_approvals: context.store.read().list_pending_requests().await?.len(),
        secrets: context.vault.current().await?.secrets.len(),
        services: [context.check_services().await, context.check_triggers().await?].concat(),
    })
}

fn describe_stats(row: ToolStatsRow) -> ToolStats {
    ToolStats {
        name: row.tool_name,
        total_calls: row.totals.calls,
        successful_calls: row.totals.calls - row.totals.failures,
        failed_calls: row.totals.failures,
        average_duration_ms: row.totals.average_ms(),
        last_run_at: row.last_run_at,
        last_failure_at: row.last_failure_at,
        last_failure: row.last_failure,
    }
}

pub async fn get_tool_stats(context: Context, GetToolStats { name, limit }: GetToolStats) -> Result<ToolStatsList> {
    context.recorder.flush().await;
    let rows = context.store.read().list_tool_stats(name.as_deref()).await?;
    if let Some(name) = name.filter(|_| rows.is_empty()) {
        context.library.get(&name).await?;
    }
    Ok(ToolStatsList { stats: rows.into_iter().take(limit.unwrap_or(100)).map(describe_stats).collect() })
}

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

    if !changes_only && action.is_none_or(|action| [EXECUTED, EXECUTION_FAILED].contains(&action)) {
        context.recorder.flush().await;
        let status = action.map(|action| if action == EXECUTED { RunStatus::Succeeded } else { RunStatus::Failed });
        let runs = context
            .store
            .read()
            .list_runs(&RunFilter { tool_name, status, without_tests: true, ..RunFilter::default() }, wanted)
            .await?;
        // In front, so that a run stays ahead of a change made in the same millisecond before it.
        entries.splice(..0, runs.into_iter().filter(has_executed).map(describe_run));
    }
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.timestamp));
    Ok(AuditLog { entries: entries.into_iter().take(wanted as usize).skip(offset as usize).collect() })
}

fn has_executed(run: &RunSummary) -> bool {
    !matches!(run.status, RunStatus::Queued | RunStatus::Running | RunStatus::Skipped)
}

fn describe_run(run: RunSummary) -> AuditEntry {
    AuditEntry {
        timestamp: run.started_at,
        action: if run.status == RunStatus::Succeeded { EXECUTED } else { EXECUTION_FAILED }.into(),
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

pub async fn get_overview(context: Context, GetOverview { hours }: GetOverview) -> Result<Overview> {
    const PERIODS: i64 = 60;
    // An hour has as many minutes as the span has periods.
    let period_minutes = hours.unwrap_or(24).clamp(1, 24 * 90);
    let period_ms = i64::from(period_minutes) * 60_000;
    let since = Timestamp((Timestamp::now().0 / period_ms + 1 - PERIODS) * period_ms);
    let rows = context.store.read().list_periods(since, period_ms).await?;
    let periods = (0..PERIODS).map(|number| Timestamp(since.0 + number * period_ms)).map(|start| {
        let (totals, slowest_us) =
            rows.iter().find(|row| row.start == start).map(|row| (row.totals, row.slowest_us)).unwrap_or_default();
        Period {
            start,
            calls: totals.calls,
            failures: totals.failures,
            average_ms: totals.average_ms(),
            slowest_ms: slowest_us as f64 / 1000.0,
        }
    });
    let mut failing = context.store.read().list_tool_stats(None).await?;
    failing.retain(|row| {
        row.last_failure_at >= Some(since)
            && row.tool_name != crate::invoke::SCRIPT_NAME
            && !row.tool_name.starts_with("browser:")
    });
    failing.sort_by_key(|row| std::cmp::Reverse(row.last_failure_at));
    Ok(Overview {
        period_minutes,
        periods: periods.collect(),
        failing_tools: failing.into_iter().take(10).map(describe_stats).collect(),
    })
}
