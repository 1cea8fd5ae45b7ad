//! Running totals of calls, for each tool and for each minute.

use std::collections::BTreeMap;

use architect_model::run::{RunStatus, RunSummary};
use architect_model::time::Timestamp;

use crate::runs::microseconds;
use crate::sql::Row;
use crate::{Queries, Result};

const MINUTE_MS: i64 = 60_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub calls: i64,
    pub failures: i64,
    pub duration_us: i64,
}

impl Totals {
    pub fn average_ms(&self) -> f64 {
        (self.duration_us / self.calls.max(1)) as f64 / 1000.0
    }

    fn of(runs: &[&RunSummary]) -> Self {
        let failures = runs.iter().filter(|run| run.status != RunStatus::Succeeded).count() as i64;
        Self { calls: runs.len() as i64, failures, duration_us: runs.iter().map(|run| microseconds(run)).sum() }
    }

    fn read(row: &Row) -> Result<Self> {
        Ok(Self { calls: row.get("calls")?, failures: row.get("failures")?, duration_us: row.get("duration_us")? })
    }
}

#[derive(Debug, Clone)]
pub struct ToolStatsRow {
    pub tool_name: String,
    pub totals: Totals,
    pub last_run_at: Timestamp,
    pub last_failure_at: Option<Timestamp>,
    pub last_failure: Option<String>,
}

#[derive(Debug, Clone)]
pub struct PeriodRow {
    pub start: Timestamp,
    pub totals: Totals,
    pub slowest_us: i64,
}

/// In order of key, so that replicas lock rows in the same order and cannot deadlock.
fn group_by<'a, Key: Ord>(
    runs: &[&'a RunSummary],
    key: impl Fn(&'a RunSummary) -> Key,
) -> BTreeMap<Key, Vec<&'a RunSummary>> {
    let mut groups = BTreeMap::<Key, Vec<_>>::new();
    runs.iter().for_each(|run| groups.entry(key(run)).or_default().push(*run));
    groups
}

impl Queries {
    pub async fn count_runs(&mut self, finished: &[&RunSummary]) -> Result<()> {
        for (tool_name, runs) in group_by(finished, |run| run.tool_name.as_str()) {
            let Totals { calls, failures, duration_us } = Totals::of(&runs);
            let last_run_at = runs.iter().map(|run| run.started_at).max();
            let failed = runs.iter().filter(|run| run.status != RunStatus::Succeeded).max_by_key(|run| run.started_at);
            let (failed_at, failure) = failed.map(|run| (run.started_at, run.preview.as_str())).unzip();
            let sql = "INSERT INTO tool_stats (tool_name, calls, failures, duration_us, last_run_at, last_failure_at, last_failure)
                       VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tool_name) DO UPDATE SET
                         calls = tool_stats.calls + $2, failures = tool_stats.failures + $3,
                         duration_us = tool_stats.duration_us + $4, last_run_at = $5,
                         last_failure_at = COALESCE($6, tool_stats.last_failure_at),
                         last_failure = COALESCE($7, tool_stats.last_failure)";
            self.execute(sql, args![tool_name, calls, failures, duration_us, last_run_at, failed_at, failure]).await?;
        }
        for (minute, runs) in group_by(finished, |run| run.started_at.0 / MINUTE_MS * MINUTE_MS) {
            let Totals { calls, failures, duration_us } = Totals::of(&runs);
            let slowest_us = runs.iter().map(|run| microseconds(run)).max().unwrap_or_default();
            let sql = "INSERT INTO minute_stats (minute, calls, failures, duration_us, slowest_us) VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (minute) DO UPDATE SET calls = minute_stats.calls + $2,
                         failures = minute_stats.failures + $3, duration_us = minute_stats.duration_us + $4,
                         slowest_us = CASE WHEN $5 > minute_stats.slowest_us THEN $5 ELSE minute_stats.slowest_us END";
            self.execute(sql, args![minute, calls, failures, duration_us, slowest_us]).await?;
        }
        Ok(())
    }

    pub async fn count_cache_lookups(&mut self, hits: u32, misses: u32) -> Result<()> {
        self.execute("UPDATE cache_lookups SET hits = hits + $1, misses = misses + $2", args![hits, misses])
            .await
            .map(drop)
    }

    /// Hits and misses.
    pub async fn cache_lookups(&mut self) -> Result<(i64, i64)> {
        let row = self.one("SELECT * FROM cache_lookups", &[]).await?;
        Ok((row.get("hits")?, row.get("misses")?))
    }

    /// Busiest first.
    pub async fn list_tool_stats(&mut self, tool_name: Option<&str>) -> Result<Vec<ToolStatsRow>> {
        let sql = "SELECT * FROM tool_stats WHERE tool_name = COALESCE($1, tool_name) ORDER BY calls DESC, tool_name";
        let read = |row: Row| {
            Ok(ToolStatsRow {
                tool_name: row.get("tool_name")?,
                totals: Totals::read(&row)?,
                last_run_at: row.time("last_run_at")?,
                last_failure_at: row.optional_time("last_failure_at")?,
                last_failure: row.get("last_failure")?,
            })
        };
        self.all(sql, args![tool_name], read).await
    }

    /// Totals for each period of `period_ms` since `since` in which anything ran, oldest first.
    pub async fn list_periods(&mut self, since: Timestamp, period_ms: i64) -> Result<Vec<PeriodRow>> {
        let sql = "SELECT minute / $2 * $2 AS start, CAST(SUM(calls) AS BIGINT) AS calls, CAST(SUM(failures) AS BIGINT) AS failures,
                     CAST(SUM(duration_us) AS BIGINT) AS duration_us, MAX(slowest_us) AS slowest_us
                   FROM minute_stats WHERE minute >= $1 GROUP BY 1 ORDER BY 1";
        let read = |row: Row| {
            Ok(PeriodRow { start: row.time("start")?, totals: Totals::read(&row)?, slowest_us: row.get("slowest_us")? })
        };
        self.all(sql, args![since, period_ms], read).await
    }
}
