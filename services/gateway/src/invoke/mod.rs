//! The one path by which a tool runs, whatever asked for it: check rights, validate, limit, cache, run, redact, record.

mod callbacks;
mod live;
mod places;
mod policies;
mod recording;
mod rights;
mod state;

use architect_api::actions::runs::RunOutcome;
use architect_api::sandbox::Run;
use architect_api::{Error, Result};
use architect_model::limits::{PARAMS_BYTES, check_size};
use architect_model::run::{Failure, FailureKind, RunStatus, Trigger, Verdict};
use architect_model::schema::Unstring;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tracing::Instrument;

pub use callbacks::serve_runners;
pub use live::LiveRuns;
pub use places::Places;
pub use recording::{Launch, Recording};
pub use rights::{SCRIPT_NAME, Target};

use crate::dispatch::Context;
use crate::tools::Prepared;
use policies::CacheSlot;
use rights::Admitted;

const BUSY: &str = "Architect is busy, so the tool did not run. Try again in 1 s.";

pub struct Ran {
    /// Redacted, and whole.
    pub outcome: RunOutcome,
    /// A test asked for something that it had no mock for.
    pub met_no_mock: bool,
}

impl Context {
    /// An error means that nothing was run or recorded. Once a caller is admitted, all that follows is an outcome,
    /// except that a queued run for which there is no runner is left to be queued again. A call that
    /// finds no place fails as busy, with no record and no id.
    pub async fn invoke(&self, target: Target<'_>, params: Value, launch: Launch) -> Result<Ran> {
        self.recorder.check_room()?;
        // Queued runs, and those below another, are bounded by what starts them.
        let is_direct = matches!(target, Target::Named(_) | Target::Script(_))
            && launch.queued_as.is_none()
            && launch.parent_id.is_none();
        let place = is_direct.then(|| self.places.take(launch.caller.as_deref().unwrap_or(&self.actor.name)));
        if let Some(None) = place {
            let failure = Some(Failure::new(FailureKind::Busy, BUSY));
            let outcome =
                RunOutcome { failure, notes: Vec::new(), ..RunOutcome::unfinished(String::new(), RunStatus::Failed) };
            return Ok(Ran { outcome, met_no_mock: false });
        }
        let admitted = self.admit_caller(target).await?;
        let span = architect_bus::trace::span(admitted.tool.name(), None);
        self.run_admitted(admitted, params, launch).instrument(span).await
    }

    async fn run_admitted(&self, admitted: Admitted<'_>, mut params: Value, launch: Launch) -> Result<Ran> {
        let (tool, mut notes) = (&admitted.tool, admitted.notes.clone());
        let prepared = tool.prepared().await.map_err(|reason| crate::tools::quarantined(tool.name(), &reason))?;
        let launch = Launch {
            trigger: launch.trigger.or(Some(admitted.trigger)),
            parent_id: admitted.parent_id.clone().or(launch.parent_id),
            ..launch
        };

        let is_all_text =
            launch.parent_id.is_none() && launch.request.as_ref().is_some_and(|request| request.has_text_params);
        let validity = prepared.params.prepare_params(
            &mut params,
            if is_all_text { Unstring::NumbersAndFlagsToo } else { Unstring::ObjectsAndArrays },
        );
        let cache = CacheSlot::of(&admitted, &launch, &params);
        let params = to_raw_value(&params).expect("params are plain JSON");
        check_size("The params", params.get().len(), PARAMS_BYTES).map_err(Error::invalid)?;
        let mut recording =
            Recording::start(self, tool.name(), tool.version.number, &launch, params.get(), admitted.secrets.clone());
        recording.record.code = (admitted.trigger == Trigger::Script)
            .then(|| admitted.secrets.redactor.text(&tool.behaviour().code).into());

        let called_at = recording.record.summary.started_at;
        let refusal = match validity {
            Err(problems) => Some(Failure::new(
                FailureKind::InvalidParams,
                format!("Invalid params for '{}': {problems}", tool.name()),
            )),
            Ok(()) => self.check_rate_limit(&admitted, called_at).await?,
        };
        let cached = match cache.as_ref().filter(|_| refusal.is_none()) {
            Some(slot) => Some(slot.read(self).await?),
            None => None,
        };
        recording.record.cache_hit = cached.as_ref().map(Option::is_some);
        let is_cache_miss = recording.record.cache_hit == Some(false);
        let result = match (refusal, cached.flatten()) {
            (Some(refusal), _) => Err(refusal),
            (None, Some(json)) => {
                notes.push("(cached)".into());
                Ok(json)
            }
            (None, None) => {
                self.run_with_retries(&admitted, prepared, &launch, params, &mut recording, &mut notes).await
            }
        };
        if let Some(failure) =
            result.as_ref().err().filter(|failure| failure.never_started() && launch.queued_as.is_some())
        {
            self.refund_rate_limit(tool, called_at).await?;
            return Err(Error::unavailable(failure));
        }

        let met_no_mock = recording.record.activity.requests.iter().any(|request| request.verdict == Verdict::Unmocked);
        let outcome = recording.finish(result, notes).await;
        if let Some((slot, result)) = cache.filter(|_| is_cache_miss).zip(outcome.result.as_ref()) {
            slot.write(self, result).await;
        }
        Ok(Ran { outcome, met_no_mock })
    }

    async fn run_with_retries(
        &self,
        admitted: &Admitted<'_>,
        prepared: &Prepared,
        launch: &Launch,
        params: Box<RawValue>,
        recording: &mut Recording,
        notes: &mut Vec<String>,
    ) -> std::result::Result<String, Failure> {
        let tool = &admitted.tool;
        let run = Run {
            id: recording.id().clone(),
            gateway: self.replica.clone(),
            nested: admitted.parent_id.is_some(),
            caller: launch.caller.clone().unwrap_or_else(|| self.actor.name.clone()),
            asks_to_start: launch.queued_as.is_some() || launch.is_queued_step,
            script: prepared.compiled.script.clone(),
            bundle: tool.version.pins.bundle.as_ref().map(|bundle| bundle.sha256.clone()),
            params,
            request: launch.request.clone(),
            timeout_ms: admitted.timeout_ms,
            grants: tool.grants.clone(),
            rights: self.rights_for(admitted),
        };
        let retry = tool.behaviour().retry.filter(|_| admitted.trigger != Trigger::Test);
        for attempt in 1.. {
            let failure = match live::run_on_a_runner(&run, admitted, launch, recording).await {
                Ok(result) => match check_result(result, prepared) {
                    Ok(json) => return Ok(json),
                    Err(failure) => failure,
                },
                Err(thrown) => Failure {
                    location: prepared.compiled.locate(&thrown.stack),
                    ..Failure::new(thrown.kind, thrown.message)
                },
            };
            let Some(pause) = retry.and_then(|retry| retry.pause_after(attempt, &failure)) else { return Err(failure) };
            let cancelled = recording.context.cancelled.clone();
            recording.report_during(cancelled.run_until_cancelled(tokio::time::sleep(pause)), || None).await;
            // Each try is a run, and a revocation holds from the next run.
            if !self.is_still_cleared(tool).await.unwrap_or(false) {
                return Err(failure);
            }
            let message = architect_model::shorten(&admitted.secrets.redactor.text(&failure.message), 200);
            notes.push(format!("Attempt {attempt} failed: {message}"));
        }
        unreachable!("the attempts are limited")
    }
}

fn check_result(result: Box<RawValue>, prepared: &Prepared) -> std::result::Result<String, Failure> {
    if let Some(validator) = &prepared.result {
        let checked = serde_json::from_str(result.get())
            .map_err(|error| error.to_string())
            .and_then(|value| validator.check("result", &value));
        checked.map_err(|problems| {
            Failure::new(FailureKind::InvalidResult, format!("The result does not match returns_schema: {problems}"))
        })?;
    }
    Ok(Box::<str>::from(result).into())
}
