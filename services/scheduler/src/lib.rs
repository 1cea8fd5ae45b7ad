//! Turns due times into queued runs. Any number of replicas may run: each due time is claimed once, in the database.
//!
//! It must never run a tool, nor know what one may do.

use std::sync::Arc;
use std::time::Duration;

use architect_api::background::JobsQueued;
use architect_bus::Bus;
use architect_model::automation::{Continuous, Job, Missed, Overlap, Runnable, Schedule};
use architect_model::cron::Timetable;
use architect_model::run::Trigger;
use architect_model::time::Timestamp;
use architect_store::entries::Timed;
use architect_store::{Queries, Result, Revision, Store};
use tokio::sync::Notify;
use tokio_cron_scheduler::{JobScheduler, JobSchedulerError};
use tokio_util::task::AbortOnDropHandle;

/// Claimed in one transaction. Gateways start on the first group while the next is being claimed.
const GROUP: usize = 50;

/// Claims until it is dropped.
pub struct Service {
    _claiming: AbortOnDropHandle<()>,
    _ticker: JobScheduler,
}

impl Service {
    pub async fn start(store: Store, bus: Bus) -> std::result::Result<Self, JobSchedulerError> {
        // That library only wakes us. It fixes a zone's offset once, needs both day fields to match, and claims nothing.
        let (ticker, tick) = (JobScheduler::new().await?, Arc::new(Notify::new()));
        let wake = tick.clone();
        ticker.add(tokio_cron_scheduler::Job::new("* * * * * *", move |_, _| wake.notify_one())?).await?;
        ticker.start().await?;
        let claiming = tokio::spawn(async move {
            loop {
                if let Err(error) = claim_all_due(&store, &bus).await {
                    tracing::warn!("Due schedules were not claimed, and will be at the next tick. {error}");
                }
                // The tick may come half a second late. Times are whole seconds, so also look at the start of each.
                let to_next_second = Duration::from_millis(1001 - Timestamp::now().0.rem_euclid(1000) as u64);
                tokio::time::timeout(to_next_second, tick.notified()).await.ok();
            }
        });
        Ok(Self { _claiming: AbortOnDropHandle::new(claiming), _ticker: ticker })
    }
}

async fn claim_all_due(store: &Store, bus: &Bus) -> Result<()> {
    let now = Timestamp::now();
    for group in store.read().list_due::<Schedule>(now).await?.chunks(GROUP) {
        let mut queries = store.begin().await?;
        for schedule in group {
            claim_schedule(&mut queries, schedule, now).await?;
        }
        announce(queries, bus).await?;
    }
    for Timed { value: continuous, due_at } in store.read().list_due::<Continuous>(now).await? {
        if store.read().has_job_from(&continuous.source()).await? {
            continue;
        }
        // The gateway sets the next time when the run ends. This one counts only if it never does.
        let (mut queries, fallback) =
            (store.begin().await?, Some(now.plus(continuous.pause()).plus(Duration::from_secs(1))));
        if let Some(claimed) = queries.claim_due::<Continuous>(&continuous.pipeline, due_at, fallback).await? {
            let source = Some(claimed.source());
            queries
                .enqueue(&Job::new(
                    Runnable::Pipeline(claimed.pipeline),
                    claimed.input,
                    claimed.owner,
                    Trigger::Continuous,
                    source,
                ))
                .await?;
            announce(queries, bus).await?;
        }
    }
    Ok(())
}

async fn announce(mut queries: Queries, bus: &Bus) -> Result<()> {
    queries.advance(Revision::Runs).await?;
    queries.commit().await?;
    bus.publish(None, &JobsQueued).await;
    Ok(())
}

/// The claim and the records of its runs are one transaction, so a replica that dies leaves both or neither.
async fn claim_schedule(
    queries: &mut Queries,
    Timed { value: seen, due_at }: &Timed<Schedule>,
    now: Timestamp,
) -> Result<()> {
    let timetable =
        Timetable::new(&seen.cron, &seen.timezone).inspect_err(|problem| tracing::warn!("{}: {problem}", seen.id));
    let Some(due) = timetable.ok().zip(*due_at).map(|(timetable, first)| timetable.due(first, now, seen.missed)) else {
        return Ok(());
    };
    let Some(schedule) = queries.claim_due::<Schedule>(&seen.id, *due_at, due.next).await? else { return Ok(()) };

    metrics::counter!("architect_schedule_claims_total").increment(1);
    let job = Job::new(schedule.target, schedule.params, schedule.owner, Trigger::Schedule, Some(schedule.id.clone()));
    for time in due.missed.into_iter().chain(due.on_time) {
        let job = Job { due_at: Some(time), ..job.clone() };
        if due.missed == Some(time) && schedule.missed == Missed::Skip {
            queries.record_skipped(&job, "Skipped: nothing was running at this time.").await?;
        } else if schedule.overlap == Overlap::Skip && queries.has_job_from(&schedule.id).await? {
            queries.record_skipped(&job, "Skipped: the last run had not ended.").await?;
        } else if queries.is_queue_full_for(&job).await? {
            queries.record_skipped(&job, "Skipped: too many of its runs are queued.").await?;
        } else {
            queries.enqueue(&job).await?;
        }
    }
    Ok(())
}
