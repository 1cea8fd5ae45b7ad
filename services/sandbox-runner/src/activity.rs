//! Collects a run's log lines and brokered requests, up to their limits.

use architect_model::limits::{LOG_BYTES, LOG_LINES, RECORDED_REQUESTS, size_text};
use architect_model::run::{Activity, BrokeredRequest, Verdict};
use parking_lot::Mutex;

/// Far longer than the gateway will show, so that it redacts a secret before any cut can split it.
const TARGET_BYTES: usize = 4096;

#[derive(Default)]
pub struct ActivityLog(Mutex<Collected>);

#[derive(Default)]
struct Collected {
    activity: Activity,
    log_bytes: usize,
    log_is_full: bool,
    changed: bool,
}

impl ActivityLog {
    pub fn log(&self, line: String) {
        let collected = &mut *self.0.lock();
        if collected.log_is_full {
            return;
        }
        collected.log_bytes += line.len();
        collected.log_is_full = collected.log_bytes > LOG_BYTES || collected.activity.logs.len() >= LOG_LINES;
        collected.activity.logs.push(match collected.log_is_full {
            true => format!(
                "[WARN] The log limit of {LOG_LINES} lines or {} was reached. Later lines were dropped.",
                size_text(LOG_BYTES)
            ),
            false => line,
        });
        collected.changed = true;
    }

    /// That is news too, so a run that takes a while shows as going.
    pub fn note_start(&self) {
        self.0.lock().changed = true;
    }

    pub fn record(&self, kind: &str, target: &str, verdict: Verdict) {
        let collected = &mut *self.0.lock();
        // A refusal is worth a place even after many ordinary requests.
        let room = if matches!(verdict, Verdict::Refused | Verdict::Unmocked) {
            2 * RECORDED_REQUESTS
        } else {
            RECORDED_REQUESTS
        };
        if collected.activity.requests.len() < room {
            let target = architect_model::shorten(target, TARGET_BYTES);
            collected.activity.requests.push(BrokeredRequest { kind: kind.into(), target, verdict });
            collected.changed = true;
        }
    }

    pub fn snapshot_if_changed(&self) -> Option<Activity> {
        let collected = &mut *self.0.lock();
        std::mem::take(&mut collected.changed).then(|| collected.activity.clone())
    }

    pub fn into_inner(self) -> Activity {
        self.0.into_inner().activity
    }
}
