//! Notices what other replicas have done. The database is the truth, so this needs no message from them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::Result;
use architect_model::time::Timestamp;
use architect_store::Revision;
use tokio::sync::watch;

use crate::Gateway;

const TICK: Duration = Duration::from_millis(500);
const TICKS_BETWEEN_SWEEPS: u64 = 10;
/// A gateway rewrites the record of a run that is going every second.
const ABANDONED_AFTER: Duration = Duration::from_secs(15);

pub async fn run(gateway: Arc<Gateway>) {
    let (mut was_failing, mut sweep_from) = (false, Instant::now());
    for number in (0..TICKS_BETWEEN_SWEEPS).cycle() {
        let started = Instant::now();
        let outcome = gateway.tick(number == 1 && started >= sweep_from).await;
        // While the database was away, no gateway could show that it is alive.
        if outcome.is_err() || started.elapsed() > ABANDONED_AFTER / 3 {
            sweep_from = Instant::now() + ABANDONED_AFTER;
        }

        if let Some(error) = outcome.as_ref().err().filter(|_| !was_failing) {
            tracing::warn!("{error}");
        }
        was_failing = outcome.is_err();
        tokio::time::sleep(TICK).await;
    }
}

pub fn note_revision(last_seen: &watch::Sender<i64>, revision: i64) {
    last_seen.send_if_modified(|seen| std::mem::replace(seen, revision.max(*seen)) < revision);
}

impl Gateway {
    async fn tick(&self, sweep: bool) -> Result<()> {
        let silent_since = Timestamp::now().minus(ABANDONED_AFTER);
        note_revision(&self.tools_revision, self.store.read().revision(Revision::Tools).await?);
        note_revision(&self.saved_revision, self.store.read().revision(Revision::Saved).await?);
        self.library.note_restores(self.store.read().revision(Revision::Restores).await?);
        if !self.live_runs.is_empty() {
            for id in self.store.read().list_runs_to_cancel().await? {
                self.live_runs.cancel(&id);
            }
        }
        if sweep {
            self.resume_abandoned(silent_since).await?;
            let mut queries = self.store.begin().await?;
            queries.requeue_unstarted(silent_since).await?;
            if queries.close_abandoned_runs(silent_since, "the server stopped while this run was going").await? > 0 {
                queries.advance(Revision::Runs).await?;
            }
            queries.delete_ended_jobs().await?;
            queries.delete_expired_entries().await?;
            queries.delete_runs_before(Timestamp::now().minus(self.options.run_retention)).await?;
            queries.commit().await?;
            let revision = *self.tools_revision.borrow();
            self.library.prune(revision).await?;
        }
        Ok(())
    }
}
