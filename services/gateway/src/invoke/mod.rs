//! The one path by which a tool runs, whatever asked for it: check rights, validate, limit, run, redact, record.

mod callbacks;
mod live;
mod rights;
mod state;

use std::time::{Duration, Instant};

use architect_api::Result;
use architect_api::actions::runs::RunOutcome;
use architect_api::sandbox::{Run, RunFailure};
use architect_model::definition::RateLimit;
use architect_model::limits::{KIB, PARAMS_BYTES, check_size};
use architect_model::redact::Redactor;
use architect_model::run::{Activity, Failure, FailureKind, RunRecord, RunStatus, RunSummary, Trigger, Verdict};
use architect_model::shorten;
use architect_model::time::Timestamp;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub use callbacks::serve_runners;
pub use live::LiveRuns;
pub use rights::{SCRIPT_NAME, Target};

use crate::dispatch::Context;
use crate::tools::Prepared;
use rights::Admitted;

const PREVIEW_BYTES: usize = 200;

pub struct Ran {
    /// Redacted, and whole.
    pub outcome: RunOutcome,
    /// A test asked for something that it had no mock for.
    pub met_no_mock: bool,
}

impl Context {
    /// An error means that nothing was run or recorded. Once a caller is admitted, all that follows is an outcome.
    pub async fn invoke(&self, target: Target<'_>, mut params: Value) -> Result<Ran> {
        let (clock, started_at) = (Instant::now(), Timestamp::now());
        let admitted = self.admit_caller(target).await?;
        let (tool, redactor) = (&admitted.tool, &admitted.secrets.redactor);
        let prepared = tool.prepared().await.map_err(|reason| crate::tools::quarantined(tool.name(), &reason))?;

        let validity = prepared.params.prepare_params(&mut params);
        let params = to_raw_value(&params).expect("params are plain JSON");
        check_size("The params", params.get().len(), PARAMS_BYTES).map_err(architect_api::Error::invalid)?;
        let mut record = RunRecord {
            summary: RunSummary {
                id: uuid::Uuid::now_v7().to_string(),
                tool_name: tool.name().into(),
                version: tool.version.number,
                trigger: admitted.trigger,
                actor: self.actor.name.clone(),
                parent_id: admitted.parent_id.clone(),
                status: RunStatus::Running,
                started_at,
                duration_ms: 0.0,
                preview: String::new(),
            },
            params: redactor.json_text(params.get().into()),
            result: None,
            failure: None,
            activity: Activity::default(),
            code: (admitted.trigger == Trigger::Script).then(|| redactor.text(&tool.behaviour().code).into()),
        };

        let refusal = match validity {
            Err(problems) => Some(RunFailure::new(
                FailureKind::InvalidParams,
                format!("Invalid params for '{}': {problems}", tool.name()),
            )),
            Ok(()) => self.check_rate_limit(&admitted).await?,
        };
        let result = match refusal {
            Some(refusal) => Err(refusal),
            None => {
                let run = Run {
                    id: record.summary.id.clone(),
                    gateway: self.replica.clone(),
                    nested: admitted.parent_id.is_some(),
                    script: prepared.compiled.script.clone(),
                    bundle: tool.version.pins.bundle.as_ref().map(|bundle| bundle.sha256.clone()),
                    params,
                    timeout_ms: admitted.timeout_ms,
                    grants: tool.grants.clone(),
                    rights: self.rights_for(&admitted),
                };
                self.run_on_a_runner(run, &admitted, &mut record, clock)
                    .await
                    .and_then(|result| check_result(result, prepared))
            }
        };

        match result {
            Ok(json) => record.result = Some(redactor.json_text(Box::<str>::from(json).into())),
            Err(failure) => record.failure = Some(explain(failure, prepared, redactor)),
        }
        let RunRecord { summary, result, failure, activity, .. } = &mut record;
        summary.duration_ms = milliseconds(clock.elapsed());
        summary.status = failure.as_ref().map_or(RunStatus::Succeeded, Failure::status);
        summary.preview = shorten(
            failure.as_ref().map(|failure| &failure.message).or(result.as_ref()).map_or("", String::as_str),
            PREVIEW_BYTES,
        );
        let ran = Ran {
            met_no_mock: activity.requests.iter().any(|request| request.verdict == Verdict::Unmocked),
            outcome: RunOutcome {
                run_id: summary.id.clone(),
                result: result.clone().and_then(|json| RawValue::from_string(json).ok()),
                failure: failure.clone(),
                logs: activity.logs.clone(),
                duration_ms: summary.duration_ms,
                notes: admitted.notes.clone(),
            },
        };
        self.recorder.record(record).await;
        Ok(ran)
    }

    /// Counted in the database, so that it holds across replicas and restarts.
    async fn check_rate_limit(&self, admitted: &Admitted<'_>) -> Result<Option<RunFailure>> {
        // Tests count only where an agent could use them to repeat real effects.
        let has_effects =
            admitted.tree.has_real_rights && admitted.tool.version.needs_approval() && !self.actor.is_person();
        let limit = admitted.tool.behaviour().rate_limit.filter(|_| admitted.trigger != Trigger::Test || has_effects);
        let Some(RateLimit { per_minute, per_hour }) = limit else { return Ok(None) };
        let limits = [(60_000, per_minute, "a minute"), (3_600_000, per_hour, "an hour")];
        let windows: Vec<_> = limits.iter().filter_map(|(window_ms, calls, _)| Some((*window_ms, (*calls)?))).collect();
        let mut queries = self.store.begin().await?;
        let retry_at = queries.admit_call(admitted.tool.name(), &windows, Timestamp::now()).await?;
        queries.commit().await?;
        Ok(retry_at.map(|retry_at| {
            let allowed: Vec<_> =
                limits.iter().filter_map(|(_, calls, window)| Some(format!("{} calls {window}", (*calls)?))).collect();
            let seconds = (retry_at.0 - Timestamp::now().0) / 1000 + 1;
            let message = format!(
                "Rate limit: '{}' allows {}. Try again in {seconds} s.",
                admitted.tool.name(),
                allowed.join(" and ")
            );
            RunFailure::new(FailureKind::RateLimit, message)
        }))
    }
}

fn milliseconds(span: Duration) -> f64 {
    span.as_micros() as f64 / 1000.0
}

fn check_result(result: Box<RawValue>, prepared: &Prepared) -> std::result::Result<Box<RawValue>, RunFailure> {
    let Some(validator) = &prepared.result else { return Ok(result) };
    let checked = serde_json::from_str(result.get())
        .map_err(|error| error.to_string())
        .and_then(|value| validator.check("result", &value));
    checked.map(|()| result).map_err(|problems| {
        RunFailure::new(FailureKind::InvalidResult, format!("The result does not match returns_schema: {problems}"))
    })
}

/// Each text is redacted before it is cut, so that a cut cannot leave part of a secret unrecognised.
fn explain(failure: RunFailure, prepared: &Prepared, redactor: &Redactor) -> Failure {
    let mut location = prepared.compiled.locate(&failure.stack);
    location.iter_mut().for_each(|location| redactor.in_place(&mut location.source_line));
    Failure { kind: failure.kind, message: shorten(&redactor.text(&failure.message), 8 * KIB), location }
}

fn redacted(mut activity: Activity, redactor: &Redactor) -> Activity {
    activity.logs.iter_mut().for_each(|line| *line = shorten(&redactor.text(line), 16 * KIB));
    activity.requests.iter_mut().for_each(|request| request.target = shorten(&redactor.text(&request.target), 500));
    activity
}
