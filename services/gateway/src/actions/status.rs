//! How the installation and its tools are doing.

use architect_api::Result;
use architect_api::actions::status::*;
use architect_model::run::BROWSER_START;
use architect_model::time::Timestamp;
use architect_store::stats::ToolStatsRow;

use crate::dispatch::Context;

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

pub async fn get_overview(context: Context, GetOverview { hours }: GetOverview) -> Result<Overview> {
    const PERIODS: i64 = 60;
    // An hour has as many minutes as the span has periods.
    let period_minutes = hours.unwrap_or(24).clamp(1, 24 * 90);
    let period_ms = i64::from(period_minutes) * 60_000;
    let since = Timestamp((Timestamp::now().0 / period_ms + 1 - PERIODS) * period_ms);
    let rows = context.store.read().list_periods(since, period_ms).await?;
    let periods = (0..PERIODS).map(|number| Timestamp(since.0 + number * period_ms)).map(|start| {
        let (totals, slowest_us) =
            rows.iter().find(|row| row.start == start).map_or_default(|row| (row.totals, row.slowest_us));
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
            && !row.tool_name.starts_with(BROWSER_START)
    });
    failing.sort_by_key(|row| std::cmp::Reverse(row.last_failure_at));
    Ok(Overview {
        period_minutes,
        periods: periods.collect(),
        failing_tools: failing.into_iter().take(10).map(describe_stats).collect(),
    })
}
