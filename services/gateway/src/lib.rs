//! The front door: MCP, REST and the dashboard, the life of a tool, and the one path by which tools run.
//!
//! It must never run a tool's code itself, nor know whether the bus and the database are in this process.

mod actions;
mod background;
mod change;
mod dispatch;
mod housekeeping;
pub mod http;
mod invoke;
pub mod mcp;
mod preview;
mod recorder;
mod saved;
mod tools;
mod vault;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::sandbox::OffLimits;
use architect_bus::{Bus, Subscription};
use architect_keys::MasterKey;
use architect_store::Store;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use url::Url;

pub use dispatch::{Context, Reply};
pub use vault::{KEY_FINGERPRINT_SETTING, has_sealed_values};

const STOPPING_GRACE: Duration = Duration::from_millis(1500);

#[derive(Clone)]
pub struct Options {
    /// Where people reach the dashboard.
    pub public_url: Url,
    /// Host names that the HTTP server answers to, beside loopback and that of `public_url`.
    pub allowed_hosts: Vec<String>,
    /// Works as an admin's token.
    pub dashboard_secret: Option<String>,
    pub audit_max_rows: u32,
    /// How long the record of a run is kept.
    pub run_retention: Duration,
    /// Where senders reach the webhook service.
    pub webhook_url: Url,
    /// An MCP call that takes longer is answered with the id of its run.
    pub reply_within: Duration,
    /// The persona that a stdio client is held to.
    pub stdio_persona: Option<String>,
    /// False for a command that ends too soon to take queued runs or webhooks.
    pub takes_work: bool,
    /// This program, which bundles npm packages and which stdio clients start.
    pub executable: PathBuf,
    pub data_dir: PathBuf,
    pub off_limits: OffLimits,
}

pub struct Gateway {
    options: Options,
    store: Store,
    bus: Bus,
    /// This process's name on the bus.
    replica: String,
    started: Instant,
    handlers: dispatch::Handlers,
    library: tools::Library,
    vault: vault::Vault,
    recorder: recorder::Recorder,
    live_runs: invoke::LiveRuns,
    /// The revision of the tools, as last seen.
    tools_revision: watch::Sender<i64>,
    stopping: CancellationToken,
    active_stdio_persona: parking_lot::Mutex<Option<String>>,
}

/// A gateway with its background work, which stops when this is dropped.
pub struct Service {
    pub gateway: Arc<Gateway>,
    _subscriptions: Vec<Subscription>,
    work_subscriptions: Vec<Subscription>,
    _chores: Vec<AbortOnDropHandle<()>>,
    queued_runs: TaskTracker,
}

impl Service {
    pub async fn start(options: Options, store: Store, bus: Bus, key: MasterKey) -> Result<Self, architect_bus::Error> {
        let gateway = Arc::new(Gateway {
            replica: architect_keys::random_hex::<8>(),
            started: Instant::now(),
            handlers: actions::handlers(),
            library: tools::Library::new(store.clone()),
            vault: vault::Vault::new(store.clone(), key),
            recorder: recorder::Recorder::start(store.clone()),
            live_runs: Default::default(),
            tools_revision: Default::default(),
            stopping: CancellationToken::new(),
            active_stdio_persona: Default::default(),
            options,
            store,
            bus,
        });
        let _subscriptions = invoke::serve_runners(&gateway).await?;
        let (mut chores, mut work_subscriptions) = (vec![tokio::spawn(housekeeping::run(gateway.clone()))], Vec::new());
        let queued_runs = TaskTracker::new();
        if gateway.options.takes_work {
            let wake = Arc::default();
            work_subscriptions = background::subscribe(&gateway, Arc::clone(&wake)).await?;
            queued_runs.spawn(background::work(gateway.clone(), wake, queued_runs.clone()));
            chores.push(tokio::spawn(background::retest_when_due(gateway.clone())));
        }
        let _chores = chores.into_iter().map(AbortOnDropHandle::new).collect();
        Ok(Self { gateway, _subscriptions, work_subscriptions, _chores, queued_runs })
    }

    /// Gives queued runs a moment to end, cancels all that are still going, and writes the records that trail.
    pub async fn stop(mut self) {
        self.work_subscriptions.clear();
        self.gateway.stopping.cancel();
        self.queued_runs.close();
        tokio::time::timeout(STOPPING_GRACE, self.queued_runs.wait()).await.ok();
        self.gateway.live_runs.cancel_all().await;
        tokio::time::timeout(STOPPING_GRACE, self.queued_runs.wait()).await.ok();
        self.gateway.recorder.flush().await;
    }
}

impl Gateway {
    fn dashboard_link(&self, path: &str) -> String {
        format!("{}/{path}", self.options.public_url.as_str().trim_end_matches('/'))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.gateway.stopping.cancel();
    }
}
