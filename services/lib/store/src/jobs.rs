//! The queue of background runs. A job lives from before its run is acknowledged until that run's record is final.

use architect_model::automation::Job;
use architect_model::limits::QUEUED_RUNS;
use architect_model::pipeline::FinishedStep;
use architect_model::run::{Failure, FailureKind, RunRecord, RunStatus, new_run_id};
use architect_model::time::Timestamp;
use sqlx::AssertSqlSafe;

use crate::entries::Stored;
use crate::sql::{Row, in_lists, json};
use crate::{Queries, Result};

fn unstarted(job: &Job, status: RunStatus, preview: &str) -> RunRecord {
    // Params are recorded when the run starts, by the gateway, which can redact them.
    RunRecord::new(job.summary(new_run_id(), status, preview), "null".into())
}

fn read_job(row: Row) -> Result<(String, Result<Job>)> {
    Ok((row.get("id")?, row.json("body")))
}

impl Queries {
    /// Gives the id of the run.
    pub async fn enqueue(&mut self, job: &Job) -> Result<String> {
        let record = unstarted(job, RunStatus::Queued, "");
        self.save_runs(std::slice::from_ref(&record)).await?;
        let sql = "INSERT INTO jobs (id, caller, body, turn) VALUES ($1, $2, $3,
            1 + COALESCE((SELECT MAX(turn) FROM jobs WHERE caller = $2), (SELECT MIN(turn) FROM jobs), 0))";
        self.execute(sql, args![&record.summary.id, job.caller(), &json(job)]).await?;
        Ok(record.summary.id)
    }

    pub async fn is_queue_full_for(&mut self, job: &Job) -> Result<bool> {
        // The span of its turns is quick to read, and rules counting out for nearly every queue.
        let sql = "SELECT CASE WHEN (SELECT MAX(turn) FROM jobs WHERE caller = $1)
            - (SELECT MIN(turn) FROM jobs WHERE caller = $1) + 1 >= $2
            THEN (SELECT COUNT(*) FROM jobs WHERE caller = $1) ELSE 0 END AS waiting";
        Ok(self.one(sql, args![job.caller(), QUEUED_RUNS / 2]).await?.number("waiting")? >= QUEUED_RUNS)
    }

    pub async fn record_skipped(&mut self, job: &Job, reason: &str) -> Result<()> {
        self.save_runs(&[unstarted(job, RunStatus::Skipped, reason)]).await
    }

    /// Whether a run from `source` is queued or going.
    pub async fn has_job_from(&mut self, source: &str) -> Result<bool> {
        Ok(self.optional("SELECT id FROM jobs WHERE caller = $1 LIMIT 1", args![source], Ok).await?.is_some())
    }

    pub async fn has_queued_runs(&mut self) -> Result<bool> {
        let sql = "SELECT id FROM runs WHERE status <> 'succeeded' AND status = 'queued' LIMIT 1";
        Ok(self.optional(sql, &[], Ok).await?.is_some())
    }

    /// Marks the queued runs whose turn it is as running on `replica`. No other gets the same ones.
    pub async fn claim_jobs(&mut self, most: u32, replica: &str) -> Result<Vec<(String, Result<Job>)>> {
        let sql = "UPDATE runs SET status = 'running', updated_at = $2, claimed_by = $3, has_started = 0
            WHERE status = 'queued' AND id IN
            (SELECT id FROM jobs j WHERE (SELECT status FROM runs r WHERE r.id = j.id) = 'queued' ORDER BY turn, id LIMIT $1)
            RETURNING id, (SELECT body FROM jobs WHERE jobs.id = runs.id) AS body";
        let mut jobs = self.all(sql, args![most, Timestamp::now(), replica], read_job).await?;
        jobs.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(jobs)
    }

    /// Gives those of `ids` that `replica` still holds. From now on they are not repeated for nothing.
    pub async fn mark_started(&mut self, ids: &[&str], replica: &str) -> Result<Vec<String>> {
        let mut marked = Vec::new();
        for (list, mut args) in in_lists(ids, |number| format!("${number}")) {
            args.push(replica.into());
            let sql = format!(
                "UPDATE runs SET has_started = 1 WHERE id IN ({list}) AND status = 'running' AND claimed_by = ${} RETURNING id",
                args.len()
            );
            marked.extend(self.all(AssertSqlSafe(sql), &args, |row| row.get::<String>("id")).await?);
        }
        Ok(marked)
    }

    pub async fn save_job(&mut self, id: &str, job: &Job) -> Result<()> {
        self.execute("UPDATE jobs SET body = $2 WHERE id = $1", args![id, &json(job)]).await.map(drop)
    }

    /// Puts a run that `replica` holds back in the queue.
    pub async fn release(&mut self, id: &str, replica: &str) -> Result<()> {
        let sql = "UPDATE runs SET status = 'queued', claimed_by = NULL
            WHERE id = $1 AND status = 'running' AND cancel_requested = 0 AND claimed_by = $2";
        self.execute(sql, args![id, replica]).await.map(drop)
    }

    /// Puts back the runs that never started, and whose gateway has been silent since `silent_since`.
    pub async fn requeue_unstarted(&mut self, silent_since: Timestamp) -> Result<()> {
        let sql = "UPDATE runs SET status = 'queued', claimed_by = NULL
            WHERE status <> 'succeeded' AND status = 'running' AND updated_at < $1
            AND has_started = 0 AND cancel_requested = 0 AND id IN (SELECT id FROM jobs)";
        self.execute(sql, args![silent_since]).await.map(drop)
    }

    /// Puts a run back in the queue, unless it has been heard from since `silent_since`.
    pub async fn requeue(&mut self, id: &str, silent_since: Timestamp) -> Result<bool> {
        let sql = "UPDATE runs SET status = 'queued', claimed_by = NULL
            WHERE id = $1 AND status = 'running' AND cancel_requested = 0 AND updated_at <= $2";
        Ok(self.execute(sql, args![id, silent_since]).await? == 1)
    }

    /// Those that had started.
    pub async fn list_abandoned_jobs(&mut self, silent_since: Timestamp) -> Result<Vec<(String, Result<Job>)>> {
        let sql = "SELECT j.id, j.body FROM jobs j JOIN runs r ON r.id = j.id
            WHERE r.status <> 'succeeded' AND r.status = 'running' AND r.has_started = 1 AND r.updated_at < $1";
        self.all(sql, args![silent_since], read_job).await
    }

    /// Cancels the queued run with this id, or all those of this actor. Gives how many.
    pub async fn cancel_queued(&mut self, id: Option<&str>, actor: Option<&str>) -> Result<u64> {
        let failure = Failure::new(FailureKind::Cancelled, "The run was cancelled before it started.");
        let sql = "UPDATE runs SET status = 'cancelled', preview = $3, failure = $4
                   WHERE status <> 'succeeded' AND status = 'queued' AND (id = $1 OR actor = $2)";
        let cancelled = self.execute(sql, args![id, actor, &failure.message, &json(&failure)]).await?;
        self.delete_ended_jobs().await?;
        Ok(cancelled)
    }

    pub async fn delete_jobs(&mut self, ids: &[&str]) -> Result<()> {
        for (list, args) in in_lists(ids, |number| format!("${number}")) {
            self.execute(AssertSqlSafe(format!("DELETE FROM jobs WHERE id IN ({list})")), &args).await?;
        }
        Ok(())
    }

    pub async fn delete_ended_jobs(&mut self) -> Result<()> {
        let sql = "DELETE FROM jobs WHERE NOT EXISTS (SELECT 1 FROM runs r WHERE r.id = jobs.id AND r.status IN ('queued', 'running'))";
        self.execute(sql, &[]).await?;
        let sql = "DELETE FROM entries WHERE kind = $1
            AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = entries.group_name)";
        self.execute(sql, args![FinishedStep::KIND]).await.map(drop)
    }
}
