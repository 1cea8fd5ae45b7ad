//! Keeps processes forked ahead of demand, and replaces the jail when it is spent or has died.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::task::JoinHandle;

use super::{Jail, Process};
use crate::Options;

/// Processes that wait for a tool. More would only hold memory: a fork takes well under a millisecond.
const SPARES: usize = 4;
/// The next jail starts this many runs early, so that nobody waits for it.
const HEAD_START: usize = 250;
/// A jail that has forked this often is worth tuning. One that a single command started is not.
const BUSY_AFTER: usize = 16;
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// The engine's name or the reason for failure, once the first jail has been tried.
type Health = Option<Result<String, String>>;

pub struct Supply {
    spares: Mutex<mpsc::Receiver<Process>>,
    health: watch::Receiver<Health>,
    supplier: JoinHandle<()>,
}

#[derive(Clone)]
pub struct JailHealth(watch::Receiver<Health>);

impl JailHealth {
    pub fn works(&self) -> bool {
        matches!(*self.0.borrow(), Some(Ok(_)))
    }
}

impl Drop for Supply {
    fn drop(&mut self) {
        self.supplier.abort();
    }
}

impl Supply {
    pub fn start(options: Options) -> Self {
        let ((sender, spares), (report, health)) = (mpsc::channel(SPARES), watch::channel(None));
        Self { spares: Mutex::new(spares), health, supplier: tokio::spawn(supply(options, sender, report)) }
    }

    pub fn watch_health(&self) -> JailHealth {
        JailHealth(self.health.clone())
    }

    pub async fn health(&self) -> Result<String, String> {
        let mut health = self.health.clone();
        let known = health.wait_for(Option::is_some).await.ok().and_then(|known| known.clone());
        known.unwrap_or_else(|| Err("The runner is stopping.".into()))
    }

    pub async fn take(&self) -> Result<Process, String> {
        let mut spares = self.spares.lock().await;
        let mut health = self.health.clone();
        loop {
            tokio::select! {
                biased;
                Some(process) = spares.recv() => {
                    if !process.has_died() {
                        return Ok(process);
                    }
                }
                _ = health.wait_for(|health| matches!(health, Some(Err(_)))).map(drop) => break,
            }
        }
        Err(self.health().await.err().unwrap_or_else(|| "The jail has just been restarted. Try again.".into()))
    }
}

async fn supply(options: Options, spares: mpsc::Sender<Process>, report: watch::Sender<Health>) {
    let start = || {
        let options = options.clone();
        tokio::spawn(async move { Jail::start(&options).await })
    };
    let mut next = None;
    loop {
        let started: Result<Arc<Jail>, String> =
            next.take().unwrap_or_else(start).await.unwrap_or_else(|error| Err(error.to_string()));
        let health = started.as_ref().map(|jail| jail.engine.clone()).map_err(String::clone);
        let is_news = report.send_replace(Some(health.clone())) != Some(health);
        let jail = match started {
            Ok(jail) => jail,
            Err(cause) => {
                if is_news {
                    tracing::error!("{cause}");
                }
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
        };
        for runs_left in (0..options.runs_per_jail).rev() {
            let Ok(place) = spares.reserve().await else { return };
            match jail.fork().await {
                Ok(process) => place.send(process),
                Err(error) => {
                    tracing::warn!("The jail stopped forking and is being replaced: {error}");
                    break;
                }
            }
            if options.runs_per_jail - runs_left == BUSY_AFTER {
                let worker = options.worker.clone();
                tokio::task::spawn_blocking(move || super::huge_pages::cache_in_huge_pages(&worker));
            }
            if runs_left <= HEAD_START && next.is_none() {
                next = Some(start());
            }
        }
    }
}
