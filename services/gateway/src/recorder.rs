//! Writes the records of runs in groups, so that a reply need not wait for the disk.

use std::collections::BTreeMap;
use std::time::Duration;

use architect_model::run::{RunRecord, RunStatus, Trigger};
use architect_store::{Result, Revision, Store};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

/// With the commit itself, this stays within the 50 ms by which a record may trail its reply.
const GATHER_FOR: Duration = Duration::from_millis(15);
/// If the database falls this far behind, runs wait for it.
const MAX_WAITING: usize = 1024;
const RETRIES: [Duration; 4] =
    [Duration::from_millis(50), Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(5)];

enum Order {
    Write(Box<RunRecord>),
    Flush(oneshot::Sender<()>),
}

pub struct Recorder(mpsc::Sender<Order>);

impl Recorder {
    pub fn start(store: Store) -> Self {
        let (sender, orders) = mpsc::channel(MAX_WAITING);
        tokio::spawn(write_groups(store, orders));
        Self(sender)
    }

    /// A later record of the same run replaces an earlier one.
    pub async fn record(&self, record: RunRecord) {
        self.0.send(Order::Write(record.into())).await.ok();
    }

    /// Returns once all that was recorded before has been written.
    pub async fn flush(&self) {
        let (done, written) = oneshot::channel();
        self.0.send(Order::Flush(done)).await.ok();
        written.await.ok();
    }
}

async fn write_groups(store: Store, mut orders: mpsc::Receiver<Order>) {
    while let Some(first) = orders.recv().await {
        let (mut records, mut waiting, mut next) = (BTreeMap::new(), None, Some(first));
        let until = Instant::now() + GATHER_FOR;
        while let Some(order) = next.take() {
            match order {
                Order::Write(record) => drop(records.insert(record.summary.id.clone(), *record)),
                Order::Flush(done) => waiting = Some(done),
            }
            if waiting.is_none() && records.len() < MAX_WAITING {
                next = tokio::time::timeout_at(until, orders.recv()).await.ok().flatten();
            }
        }
        let records: Vec<_> = records.into_values().collect();
        let mut retries = RETRIES.into_iter();
        while let Err(error) = write(&store, &records).await {
            let Some(pause) = retries.next() else {
                tracing::error!("The records of {} runs were not written. {error}", records.len());
                break;
            };
            tokio::time::sleep(pause).await;
        }
        waiting.map(|done| done.send(()));
    }
}

async fn write(store: &Store, records: &[RunRecord]) -> Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let summaries = records.iter().map(|record| &record.summary);
    let counted: Vec<_> =
        summaries.filter(|run| run.status != RunStatus::Running && run.trigger != Trigger::Test).collect();
    let mut queries = store.begin().await?;
    queries.save_runs(records).await?;
    queries.count_runs(&counted).await?;
    let lookups = |outcome: bool| records.iter().filter(|record| record.cache_hit == Some(outcome)).count() as u32;
    if lookups(true) + lookups(false) > 0 {
        queries.count_cache_lookups(lookups(true), lookups(false)).await?;
    }
    let maybe_queued = counted.iter().filter(|run| run.source.is_some() || run.trigger == Trigger::Background);
    queries.delete_jobs(&maybe_queued.map(|run| run.id.as_str()).collect::<Vec<_>>()).await?;
    queries.advance(Revision::Runs).await?;
    queries.commit().await
}
