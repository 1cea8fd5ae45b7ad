//! Compares each tool's recent runs with those before them. A lifetime mean would hide a change for weeks.

use architect_api::Result;
use architect_api::actions::Done;
use architect_api::actions::find::GetToolSource;
use architect_api::actions::upkeep::*;
use architect_model::limits::KIB;
use architect_model::run::{RunStatus, RunSummary};
use architect_store::entries::{AnomalyMarks, Key};
use architect_store::runs::RunFilter;
use serde_json::json;

use crate::dispatch::Context;
use crate::preview;
use crate::tools::Entry;

const RECENT_RUNS: usize = 20;
const BASELINE_RUNS: usize = 200;
const FEWEST_RUNS: usize = 5;
/// Three times a millisecond is noise.
const NOTICEABLE_MS: f64 = 20.0;
const FAILURES_SHOWN: u32 = 5;

fn window(runs: &[RunSummary]) -> Window {
    let mut durations: Vec<_> = runs.iter().map(|run| run.duration_ms).collect();
    durations.sort_by(f64::total_cmp);
    let failures = runs.iter().filter(|run| run.status != RunStatus::Succeeded).count();
    Window { runs: runs.len(), failure_rate: failures as f64 / runs.len() as f64, median_ms: durations[runs.len() / 2] }
}

/// The runs that count, newest first, and how many of them are recent.
async fn history(context: &Context, tool_name: &str) -> Result<(Vec<RunSummary>, usize)> {
    let marks: AnomalyMarks = context.store.read().find_entry(Key::named(tool_name)).await?.unwrap_or_default();
    let filter = RunFilter { tool_name: Some(tool_name), without_tests: true, ..RunFilter::default() };
    let mut runs = context.store.read().list_runs(&filter, (RECENT_RUNS + BASELINE_RUNS) as u32).await?;
    runs.retain(|run| run.id >= marks.baseline_from && matches!(run.status, RunStatus::Succeeded | RunStatus::Failed));
    let recent =
        runs.iter().take(RECENT_RUNS.min(runs.len() / 2)).take_while(|run| run.id > marks.cleared_through).count();
    Ok((runs, recent))
}

async fn examine(context: &Context, entry: &Entry, everyone: &[Entry]) -> Result<Option<Anomaly>> {
    let name = &entry.row.name;
    let (runs, recent) = history(context, name).await?;
    let windows = (recent >= FEWEST_RUNS).then(|| (window(&runs[..recent]), window(&runs[recent..])));
    let mut findings = Vec::new();
    if let Some((recent, baseline)) = &windows {
        let (more_failures, slowdown) =
            (recent.failure_rate - baseline.failure_rate, recent.median_ms / baseline.median_ms.max(0.001));
        if more_failures > 0.2 {
            let reason = format!(
                "{:.0}% of its last {} runs failed, against {:.0}% before.",
                recent.failure_rate * 100.0,
                recent.runs,
                baseline.failure_rate * 100.0
            );
            findings.push((if more_failures > 0.4 { Priority::High } else { Priority::Medium }, reason));
        }
        if slowdown > 3.0 && recent.median_ms - baseline.median_ms > NOTICEABLE_MS {
            let reason = format!(
                "Its last {} runs took {:.0} ms, against {:.0} ms before.",
                recent.runs, recent.median_ms, baseline.median_ms
            );
            findings.push((if slowdown > 5.0 { Priority::High } else { Priority::Low }, reason));
        }
    }
    findings.extend(
        entry.row.failing_since.map(|since| (Priority::Medium, format!("Its mocked tests have failed since {since}."))),
    );
    let Some(priority) = findings.iter().map(|(priority, _)| *priority).min() else { return Ok(None) };
    let (recent, baseline) = windows.unzip();
    let dependents = everyone.iter().filter(|other| other.calls(name)).map(|other| other.row.name.clone()).collect();
    Ok(Some(Anomaly {
        tool_name: name.clone(),
        priority,
        reasons: findings.into_iter().map(|(_, reason)| reason).collect(),
        recent,
        baseline,
        dependents,
    }))
}

pub async fn get_anomalies(context: Context, _: GetAnomalies) -> Result<AnomalyList> {
    context.recorder.flush().await;
    let (entries, stats) = (context.library.all().await?, context.store.read().list_tool_stats(None).await?);
    let has_history: std::collections::HashSet<_> =
        stats.iter().filter(|row| row.totals.calls >= 2 * FEWEST_RUNS as i64).map(|row| &row.tool_name).collect();
    let mut anomalies = Vec::new();
    for entry in entries.iter() {
        if has_history.contains(&entry.row.name) || entry.row.failing_since.is_some() {
            anomalies.extend(examine(&context, entry, &entries).await?);
        }
    }
    Ok(AnomalyList { anomalies })
}

pub async fn run_anomaly_check(context: Context, _: RunAnomalyCheck) -> Result<AnomalyList> {
    context.retest().await?;
    get_anomalies(context, GetAnomalies {}).await
}

pub async fn get_mutation_proposals(context: Context, _: GetMutationProposals) -> Result<AnomalyList> {
    let mut list = get_anomalies(context, GetAnomalies {}).await?;
    list.anomalies.sort_by_key(|anomaly| (anomaly.priority, std::cmp::Reverse(anomaly.dependents.len())));
    Ok(list)
}

async fn mark(context: &Context, tool_name: &str, resets_baseline: bool, action: &str) -> Result<()> {
    context.library.get(tool_name).await?;
    context.recorder.flush().await;
    let (runs, recent) = history(context, tool_name).await?;
    let (mut change, key) = (context.begin_on_tools().await?, Key::named(tool_name));
    let mut marks: AnomalyMarks = change.find_entry(key).await?.unwrap_or_default();
    marks.cleared_through = runs.first().map(|run| run.id.clone()).unwrap_or(marks.cleared_through);
    if let Some(oldest_kept) = runs[..recent.max(FEWEST_RUNS).min(runs.len())].last().filter(|_| resets_baseline) {
        marks.baseline_from = oldest_kept.id.clone();
    }
    change.put_entry(key, &marks, None).await?;
    change.set_failing_since(tool_name, None).await?;
    change.commit_as(action, Some(tool_name), json!({})).await
}

pub async fn clear_anomaly(context: Context, ClearAnomaly { tool_name }: ClearAnomaly) -> Result<Done> {
    mark(&context, &tool_name, false, "anomaly_cleared").await?;
    Ok(Done::new(format!("'{tool_name}' is judged again once it has {FEWEST_RUNS} new runs.")))
}

pub async fn reset_anomaly_baseline(
    context: Context,
    ResetAnomalyBaseline { tool_name }: ResetAnomalyBaseline,
) -> Result<Done> {
    mark(&context, &tool_name, true, "anomaly_baseline_reset").await?;
    Ok(Done::new(format!("The recent runs of '{tool_name}' are its baseline now.")))
}

pub async fn get_mutation_context(
    context: Context,
    GetMutationContext { tool_name }: GetMutationContext,
) -> Result<MutationContext> {
    context.recorder.flush().await;
    let entry = context.library.get(&tool_name).await?;
    let filter = RunFilter {
        tool_name: Some(&tool_name),
        status: Some(RunStatus::Failed),
        without_tests: true,
        ..RunFilter::default()
    };
    let mut failures = Vec::new();
    for run in context.store.read().list_runs(&filter, FAILURES_SHOWN).await? {
        let Some(record) = context.store.read().find_run(&run.id).await? else { continue };
        let params = preview::of_json(&serde_json::from_str(&record.params).unwrap_or_default(), KIB);
        let logs = preview::of_logs(&record.activity.logs, KIB).0;
        failures.push(FailedRun {
            run_id: run.id,
            version: run.version,
            at: run.started_at,
            params,
            failure: record.failure,
            logs,
        });
    }
    let anomaly = examine(&context, &entry, &context.library.all().await?).await?;
    let source =
        super::find::get_tool_source(context, GetToolSource { name: tool_name, version: entry.row.live_version })
            .await?;
    Ok(MutationContext { anomaly, failures, source })
}
