//! A call that takes a while: its progress, its cancellation, and the handle that it turns into before a client gives up.

use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::run::{RunRecord, RunStatus};
use architect_model::time::Timestamp;
use rmcp::RoleServer;
use rmcp::model::*;
use rmcp::service::RequestContext;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::render;
use crate::dispatch::{Context, Glimpse};

const POLL_INTERVAL_MS: u64 = 1000;

/// `call` must do its work in a task of its own, as the dispatcher does, so that it goes on once it is handed off.
pub async fn wait_for<Call>(
    context: Context,
    request: &RequestContext<RoleServer>,
    call: impl FnOnce(Context) -> Call,
) -> Result<CallToolResponse>
where
    Call: Future<Output = Result<CallToolResponse>>,
{
    let ((sender, mut glimpses), cancelled) = (watch::channel(None), CancellationToken::new());
    let hand_off_at = Instant::now() + context.options.reply_within;
    let mut calling =
        std::pin::pin!(call(Context { cancelled: cancelled.clone(), glimpses: Some(sender), ..context.clone() }));
    for reports in 1_u32.. {
        tokio::select! {
            biased;
            response = &mut calling => return response,
            () = request.ct.cancelled(), if !cancelled.is_cancelled() => cancelled.cancel(),
            Ok(()) = glimpses.changed() => {
                let Some(Glimpse { run_id, last_log }) = glimpses.borrow_and_update().clone() else { continue };
                if Instant::now() >= hand_off_at {
                    return hand_off(&context, request, run_id).await;
                }
                if let Some(token) = request.meta.get_progress_token() {
                    let mut progress = ProgressNotificationParam::new(token, reports.into());
                    progress.message = last_log.map(|line| architect_model::shorten(&line, 200));
                    request.peer.notify_progress(progress).await.ok();
                }
            }
        }
    }
    unreachable!("no call reports four billion times")
}

async fn hand_off(context: &Context, request: &RequestContext<RoleServer>, run_id: String) -> Result<CallToolResponse> {
    // The handle names a row, so the row comes first.
    let record = context.find_run(&run_id).await?;
    if request.client_capabilities().is_some_and(|client| client.supports_tasks()) {
        return Ok(CallToolResponse::Task(CreateTaskResult::new(task_of(&record))));
    }
    Ok(render::run(context, &RunOutcome::unfinished(run_id, RunStatus::Running)).await.into())
}

fn task_of(record: &RunRecord) -> Task {
    let mut task = Task::new(
        &record.summary.id,
        TaskStatus::Working,
        record.summary.started_at.to_string(),
        Timestamp::now().to_string(),
    );
    task.poll_interval_ms = Some(POLL_INTERVAL_MS);
    task
}

/// A task is a run, so any replica can answer for it.
pub async fn get_task(context: &Context, id: &str) -> Result<GetTaskResult> {
    let record = context.find_run(id).await?;
    let task = task_of(&record);
    let payload = match record.summary.status {
        RunStatus::Queued | RunStatus::Running => TaskPayload::Working,
        RunStatus::Cancelled | RunStatus::Skipped => TaskPayload::Cancelled,
        status => {
            let result = record.result.map(RawValue::from_string).transpose().map_err(Error::unavailable)?;
            let outcome = RunOutcome {
                result,
                failure: record.failure,
                logs: record.activity.logs,
                notes: Vec::new(),
                ..RunOutcome::unfinished(id.into(), status)
            };
            TaskPayload::Completed { result: object(serde_json::json!(render::run(context, &outcome).await)) }
        }
    };
    Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
}
