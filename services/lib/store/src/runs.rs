//! The record of every run.

use architect_model::run::{Failure, FailureKind, RunRecord, RunStatus, RunSummary, Trigger};
use architect_model::time::Timestamp;
use sqlx::AssertSqlSafe;

use crate::sql::{Arg, Filter, Row, in_lists, json};
use crate::{Queries, Result};

const SELECT_SUMMARIES: &str = "SELECT id, tool_name, version, trigger, actor, parent_id, source, due_at, status, started_at, duration_us, preview FROM runs";
const COLUMNS_WRITTEN: usize = 18;
/// Each size of batch is a statement to prepare and keep, so there are few.
const ROWS_PER_STATEMENT: usize = 16;

#[derive(Debug, Clone, Default)]
pub struct RunFilter<'a> {
    pub tool_name: Option<&'a str>,
    pub status: Option<RunStatus>,
    pub trigger: Option<Trigger>,
    pub parent_id: Option<&'a str>,
    pub source: Option<&'a str>,
    /// Only runs older than the one with this id.
    pub before: Option<&'a str>,
    pub without_tests: bool,
}

pub(crate) fn microseconds(summary: &RunSummary) -> i64 {
    (summary.duration_ms * 1000.0).round() as i64
}

fn read_summary(row: &Row) -> Result<RunSummary> {
    Ok(RunSummary {
        id: row.get("id")?,
        tool_name: row.get("tool_name")?,
        version: row.number("version")?,
        trigger: row.word("trigger")?,
        actor: row.get("actor")?,
        parent_id: row.get("parent_id")?,
        source: row.get("source")?,
        due_at: row.optional_time("due_at")?,
        status: row.word("status")?,
        started_at: row.time("started_at")?,
        duration_ms: row.get::<i64>("duration_us")? as f64 / 1000.0,
        preview: row.get("preview")?,
    })
}

impl Queries {
    /// Inserts the records, or updates those written while they were running. No id may occur twice.
    pub async fn save_runs(&mut self, records: &[RunRecord]) -> Result<()> {
        let now = Timestamp::now();
        for records in records.chunks(ROWS_PER_STATEMENT) {
            let encoded: Vec<_> =
                records.iter().map(|record| (record.failure.as_ref().map(json), json(&record.activity))).collect();
            let mut values: Vec<Arg<'_>> = Vec::new();
            let mut rows = Vec::new();
            for (record, (failure, activity)) in records.iter().zip(&encoded) {
                let RunRecord { summary: run, params, result, code, .. } = record;
                let numbers: Vec<_> =
                    (1..=COLUMNS_WRITTEN).map(|column| format!("${}", values.len() + column)).collect();
                rows.push(format!("({})", numbers.join(",")));
                values.extend(args![
                    &run.id,
                    &run.tool_name,
                    run.version,
                    run.trigger.as_str(),
                    &run.actor,
                    &run.parent_id
                ]);
                values.extend(args![run.status.as_str(), run.started_at, microseconds(run), now, &run.preview]);
                values.extend(args![failure, activity, code, params, result, &run.source, run.due_at]);
            }
            let sql = format!(
                "INSERT INTO runs (id, tool_name, version, trigger, actor, parent_id, status, started_at, duration_us, updated_at,
                                   preview, failure, activity, code, params, result, source, due_at)
                 VALUES {} ON CONFLICT (id) DO UPDATE SET status = excluded.status, duration_us = excluded.duration_us,
                   updated_at = excluded.updated_at, preview = excluded.preview, failure = excluded.failure,
                   activity = excluded.activity, params = excluded.params, result = excluded.result,
                   version = excluded.version, started_at = excluded.started_at",
                rows.join(",")
            );
            self.execute(AssertSqlSafe(sql), &values).await?;
        }
        Ok(())
    }

    pub async fn find_run(&mut self, id: &str) -> Result<Option<RunRecord>> {
        let read = |row: Row| {
            Ok(RunRecord {
                summary: read_summary(&row)?,
                params: row.get("params")?,
                result: row.get("result")?,
                failure: row.json("failure")?,
                activity: row.json("activity")?,
                code: row.get("code")?,
                cache_hit: None,
            })
        };
        self.optional("SELECT * FROM runs WHERE id = $1", args![id], read).await
    }

    /// Newest first.
    pub async fn list_runs(&mut self, wanted: &RunFilter<'_>, limit: u32) -> Result<Vec<RunSummary>> {
        let filter = Filter::default()
            .and("tool_name = ?", wanted.tool_name)
            .and("status = ?", wanted.status.map(RunStatus::as_str))
            // Spelled out, so that the partial index is seen to apply.
            .and_if(wanted.status.is_some_and(|status| status != RunStatus::Succeeded), "status <> 'succeeded'")
            .and("trigger = ?", wanted.trigger.map(Trigger::as_str))
            .and_if(wanted.trigger.is_some_and(|trigger| trigger != Trigger::Call), "trigger <> 'call'")
            .and_if(wanted.without_tests, "trigger <> 'test'")
            .and("parent_id = ?", wanted.parent_id)
            .and("source = ?", wanted.source)
            .and("id < ?", wanted.before);
        self.all(filter.newest(SELECT_SUMMARIES, limit), &filter.args, |row| read_summary(&row)).await
    }

    /// The newest run of each of these schedules or webhooks that has one.
    pub async fn last_runs_from(&mut self, sources: &[&str]) -> Result<Vec<RunSummary>> {
        let mut runs = Vec::new();
        for (list, args) in in_lists(sources, |number| format!("(SELECT MAX(id) FROM runs WHERE source = ${number})")) {
            runs.extend(
                self.all(AssertSqlSafe(format!("{SELECT_SUMMARIES} WHERE id IN ({list})")), &args, |row| {
                    read_summary(&row)
                })
                .await?,
            );
        }
        Ok(runs)
    }

    pub async fn request_cancel(&mut self, id: &str) -> Result<bool> {
        Ok(self.execute("UPDATE runs SET cancel_requested = 1 WHERE id = $1 AND status = 'running'", args![id]).await?
            == 1)
    }

    pub async fn list_runs_to_cancel(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT id FROM runs WHERE status <> 'succeeded' AND status = 'running' AND cancel_requested = 1";
        self.all(sql, &[], |row| row.get("id")).await
    }

    /// Deletes up to a batch of old runs, so that no writer waits long. Statistics stay.
    pub async fn delete_runs_before(&mut self, cutoff: Timestamp) -> Result<()> {
        // An id is a UUIDv7, which starts with its time.
        let first_id_kept = format!("{:08x}", cutoff.0.max(0) >> 16);
        let sql = "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE id < $1 AND id NOT IN (SELECT id FROM jobs) ORDER BY id LIMIT 10000)";
        self.execute(sql, args![&first_id_kept]).await.map(drop)
    }

    /// Closes the runs whose gateway has been silent since `silent_since`, and counts them.
    pub async fn close_abandoned_runs(&mut self, silent_since: Timestamp, why: &str) -> Result<u64> {
        let failure = Failure::new(FailureKind::OutcomeUnknown, format!("Outcome unknown: {why}."));
        let sql = "UPDATE runs SET status = $2, preview = $3, failure = $4
                   WHERE status <> 'succeeded' AND status = 'running' AND updated_at < $1";
        self.execute(sql, args![silent_since, failure.status().as_str(), &failure.message, &json(&failure)]).await
    }
}
