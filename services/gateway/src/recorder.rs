//! Writes the records of runs in groups, so that a reply need not wait for the disk.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use architect_model::run::{RunRecord, RunStatus, Trigger};
use architect_store::{Result, Revision, Store, Trouble};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

/// With the commit itself, this stays within the 50 ms by which a record may trail its reply.
const GATHER_FOR: Duration = Duration::from_millis(15);
/// If the database falls this far behind, runs wait for it.
const MAX_WAITING: usize = 1024;
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// A minute in all, which outlasts a restart of the database. A full disk is waited out however long it takes.
const RETRIES: u32 = 120;

enum Order {
    Write(Box<RunRecord>),
    Flush(oneshot::Sender<()>),
    MarkStarted(String, oneshot::Sender<()>),
}

pub struct Recorder {
    orders: mpsc::Sender<Order>,
    /// What to tell callers, while records wait for room on the disk.
    disk_full: watch::Receiver<Option<String>>,
}

impl Recorder {
    pub fn start(store: Store, replica: String) -> Self {
        let ((orders, received), (report, disk_full)) = (mpsc::channel(MAX_WAITING), watch::channel(None));
        tokio::spawn(write_groups(store, replica, received, report));
        Self { orders, disk_full }
    }

    /// No run starts while it is known that its record could not be written.
    pub fn check_room(&self) -> architect_api::Result<()> {
        self.disk_full.borrow().as_ref().map_or(Ok(()), |cause| Err(architect_api::Error::unavailable(cause)))
    }

    /// A later record of the same run replaces an earlier one.
    pub async fn record(&self, record: RunRecord) {
        self.orders.send(Order::Write(record.into())).await.ok();
    }

    /// Whether a queued run is now stored as started. It is not if another gateway has taken it over.
    pub async fn mark_started(&self, id: &str) -> bool {
        let (done, marked) = oneshot::channel();
        self.orders.send(Order::MarkStarted(id.into(), done)).await.ok();
        marked.await.is_ok()
    }

    /// Like [`Self::drain`], but does not keep a caller waiting for a full disk.
    pub async fn flush(&self) {
        let mut disk_full = self.disk_full.clone();
        let is_full = async { disk_full.wait_for(Option::is_some).await.is_ok() };
        tokio::select! {
            biased;
            _ = is_full => {}
            () = self.drain() => {}
        }
    }

    /// Returns once all that was recorded before has been written.
    pub async fn drain(&self) {
        let (done, written) = oneshot::channel();
        self.orders.send(Order::Flush(done)).await.ok();
        written.await.ok();
    }
}

async fn write_groups(
    store: Store,
    replica: String,
    mut orders: mpsc::Receiver<Order>,
    disk_full: watch::Sender<Option<String>>,
) {
    while let Some(first) = orders.recv().await {
        let (mut records, mut flushes, mut starts, mut next) =
            (BTreeMap::new(), Vec::new(), BTreeMap::new(), Some(first));
        let until = Instant::now() + GATHER_FOR;
        while let Some(order) = next.take() {
            match order {
                Order::Write(record) => drop(records.insert(record.summary.id.clone(), *record)),
                Order::Flush(done) => flushes.push(done),
                Order::MarkStarted(id, done) => drop(starts.insert(id, done)),
            }
            next = match flushes.len() + starts.len() {
                waiting if waiting + records.len() >= MAX_WAITING => None,
                0 => tokio::time::timeout_at(until, orders.recv()).await.ok().flatten(),
                _ => orders.try_recv().ok(),
            };
        }
        let (records, mut retries): (Arc<[_]>, _) = (records.into_values().collect(), RETRIES);
        let marked = loop {
            let writing = write(store.clone(), records.clone(), starts.keys().cloned().collect(), replica.clone());
            // On a thread of its own, its statements do not move the tasks that answer calls to another.
            let Ok(written) = spawn_blocking(|| Handle::current().block_on(writing)).await else { break Vec::new() };
            match written {
                Ok(marked) => break marked,
                Err(error) if error.trouble() == Some(Trouble::DiskFull) => {
                    if disk_full.send_replace(Some(error.with_remedy())).is_none() {
                        tracing::error!("No tool runs until runs can be recorded. {}", error.with_remedy());
                    }
                }
                Err(_) if retries > 0 => retries -= 1,
                Err(error) => {
                    tracing::error!("The records of {} runs were not written. {}", records.len(), error.with_remedy());
                    break Vec::new();
                }
            }
            tokio::time::sleep(RETRY_AFTER).await;
        };
        disk_full.send_if_modified(|cause| cause.take().is_some());
        for done in marked.iter().filter_map(|id| starts.remove(id)).chain(flushes) {
            done.send(()).ok();
        }
    }
}

/// Gives the runs of `starting` that it marked.
async fn write(store: Store, records: Arc<[RunRecord]>, starting: Vec<String>, replica: String) -> Result<Vec<String>> {
    if records.is_empty() && starting.is_empty() {
        return Ok(Vec::new());
    }
    let summaries = records.iter().map(|record| &record.summary);
    let counted: Vec<_> =
        summaries.filter(|run| run.status != RunStatus::Running && run.trigger != Trigger::Test).collect();
    let mut queries = store.begin().await?;
    queries.save_runs(&records).await?;
    queries.count_runs(&counted).await?;
    let lookups = |outcome: bool| records.iter().filter(|record| record.cache_hit == Some(outcome)).count() as u32;
    if lookups(true) + lookups(false) > 0 {
        queries.count_cache_lookups(lookups(true), lookups(false)).await?;
    }
    let maybe_queued = counted.iter().filter(|run| run.source.is_some() || run.trigger == Trigger::Background);
    queries.delete_jobs(&maybe_queued.map(|run| run.id.as_str()).collect::<Vec<_>>()).await?;
    let marked = queries.mark_started(&starting.iter().map(String::as_str).collect::<Vec<_>>(), &replica).await?;
    queries.advance(Revision::Runs).await?;
    queries.commit().await.map(|()| marked)
}
