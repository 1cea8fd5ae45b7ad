//! The record of one run, from its start to its end. While it exists, the run can be cancelled by its id.

use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::actions::runs::RunOutcome;
use architect_bus::trace;
use architect_model::automation::WebRequest;
use architect_model::limits::KIB;
use architect_model::run::{Activity, Failure, RunRecord, RunStatus, RunSummary, Trigger, new_run_id};
use architect_model::shorten;
use architect_model::time::Timestamp;
use serde_json::value::RawValue;

use crate::dispatch::{Context, Glimpse};
use crate::vault::Contents;

const PREVIEW_BYTES: usize = 200;
/// Larger params are recorded only at the end, not again with each new log line.
const LARGE_PARAMS_BYTES: usize = 32 * KIB;
const REPORT_EVERY: Duration = Duration::from_millis(250);

/// Where a run comes from, if that is not a plain call.
#[derive(Clone, Default)]
pub struct Launch {
    /// The id under which it was queued.
    pub queued_as: Option<String>,
    /// It is a step of a queued pipeline, which goes back in the queue if the step does not start.
    pub is_queued_step: bool,
    pub trigger: Option<Trigger>,
    /// Whose share of the runners it takes, if not its actor's.
    pub caller: Option<String>,
    /// Takes it if no other runner does, even while it is stopping.
    pub parents_runner: Option<String>,
    /// The batch or pipeline that it is part of.
    pub parent_id: Option<String>,
    pub source: Option<String>,
    pub due_at: Option<Timestamp>,
    pub request: Option<Arc<WebRequest>>,
}

impl Launch {
    pub fn by(trigger: Trigger) -> Self {
        Self { trigger: Some(trigger), ..Self::default() }
    }
}

/// Everything that it is given passes the redactor.
pub struct Recording {
    /// For what the run starts in turn. It is cancelled with the run, and when the run ends.
    pub context: Context,
    pub record: RunRecord,
    secrets: Arc<Contents>,
    clock: Instant,
    glimpses: Option<tokio::sync::watch::Sender<Option<Glimpse>>>,
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.context.cancelled.cancel();
        self.context.live_runs.forget(&self.record.summary.id);
    }
}

impl Recording {
    pub fn start(
        context: &Context,
        name: &str,
        version: u32,
        launch: &Launch,
        params: &str,
        secrets: Arc<Contents>,
    ) -> Self {
        let summary = RunSummary {
            id: launch.queued_as.clone().unwrap_or_else(new_run_id),
            tool_name: name.into(),
            version,
            trigger: launch.trigger.unwrap_or(Trigger::Call),
            actor: context.actor.name.clone(),
            parent_id: launch.parent_id.clone(),
            source: launch.source.clone(),
            due_at: launch.due_at,
            status: RunStatus::Running,
            started_at: Timestamp::now(),
            duration_ms: 0.0,
            preview: String::new(),
        };
        // A test is not what its caller is waiting for.
        let glimpses = context.glimpses.clone().filter(|_| summary.trigger != Trigger::Test);
        let context = Context { cancelled: context.cancelled.child_token(), glimpses: None, ..context.clone() };
        context.live_runs.remember(&summary.id, context.cancelled.clone());
        let record = RunRecord::new(summary, secrets.redactor.json_text(params.into()));
        Self { context, record, secrets, clock: Instant::now(), glimpses }
    }

    pub fn id(&self) -> &String {
        &self.record.summary.id
    }

    /// Each text is redacted before it is cut, so that a cut cannot leave part of a secret unrecognised.
    fn clean(&self, text: &mut String, max_bytes: usize) {
        *text = shorten(&self.secrets.redactor.text(text), max_bytes);
    }

    pub fn set_activity(&mut self, mut activity: Activity) {
        activity.logs.iter_mut().for_each(|line| self.clean(line, 16 * KIB));
        activity.requests.iter_mut().for_each(|request| self.clean(&mut request.target, 500));
        activity.steps.iter_mut().filter_map(|step| step.error.as_mut()).for_each(|error| self.clean(error, 500));
        self.record.activity = activity;
    }

    /// Writes the record of a run that is still going, which also shows that its gateway is alive.
    pub async fn report(&mut self) {
        self.record.summary.duration_ms = milliseconds(self.clock.elapsed());
        let RunRecord { summary, params, activity, code, .. } = &self.record;
        let params = if params.len() > LARGE_PARAMS_BYTES { "null".into() } else { params.clone() };
        self.context
            .recorder
            .record(RunRecord {
                activity: activity.clone(),
                code: code.clone(),
                ..RunRecord::new(summary.clone(), params)
            })
            .await;
        if let Some(glimpses) = &self.glimpses {
            glimpses
                .send_replace(Some(Glimpse { run_id: summary.id.clone(), last_log: activity.logs.last().cloned() }));
        }
    }

    /// For the stretches in which no runner sends news. `activity` gives what there is to show, if that has changed.
    pub async fn report_during<T>(
        &mut self,
        work: impl Future<Output = T>,
        activity: impl Fn() -> Option<Activity>,
    ) -> T {
        let reporting = async {
            loop {
                tokio::time::sleep(REPORT_EVERY).await;
                activity().into_iter().for_each(|activity| self.set_activity(activity));
                self.report().await;
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            never = reporting => never,
        };
        activity().into_iter().for_each(|activity| self.set_activity(activity));
        outcome
    }

    /// `result` is JSON text.
    pub async fn finish(mut self, result: Result<String, Failure>, notes: Vec<String>) -> RunOutcome {
        let (result, failure) = match result {
            Ok(json) => (Some(self.secrets.redactor.json_text(json)), None),
            Err(mut failure) => {
                self.clean(&mut failure.message, 8 * KIB);
                failure.location.iter_mut().for_each(|location| self.clean(&mut location.source_line, KIB));
                (None, Some(failure))
            }
        };
        let summary = RunSummary {
            duration_ms: milliseconds(self.clock.elapsed()),
            status: failure.as_ref().map_or(RunStatus::Succeeded, Failure::status),
            preview: shorten(
                failure.as_ref().map(|failure| &failure.message).or(result.as_ref()).map_or("", String::as_str),
                PREVIEW_BYTES,
            ),
            ..self.record.summary.clone()
        };
        let (trigger, status) = (summary.trigger.as_str(), summary.status.as_str());
        metrics::counter!("architect_runs_total", "trigger" => trigger, "status" => status).increment(1);
        metrics::histogram!("architect_run_seconds").record(summary.duration_ms / 1000.0);
        trace::note("architect.run.id", &summary.id);
        trace::note("architect.run.status", status);
        let outcome = RunOutcome {
            run_id: summary.id.clone(),
            status: summary.status,
            result: result.clone().and_then(|json| RawValue::from_string(json).ok()),
            failure: failure.clone(),
            logs: self.record.activity.logs.clone(),
            duration_ms: summary.duration_ms,
            notes,
        };
        let started = std::mem::replace(&mut self.record, RunRecord::new(summary.clone(), String::new()));
        self.context.recorder.record(RunRecord { summary, result, failure, ..started }).await;
        outcome
    }
}

fn milliseconds(span: Duration) -> f64 {
    span.as_micros() as f64 / 1000.0
}
