//! The front door: MCP, REST and the dashboard, the life of a tool, and the one path by which tools run.
//!
//! It must never run a tool's code itself, nor know whether the bus and the database are in this process.

mod actions;
mod background;
mod backup;
mod browsing;
mod change;
mod concurrency;
mod dispatch;
mod health;
mod housekeeping;
pub mod http;
mod invoke;
pub mod mcp;
mod moving_in;
mod oidc;
mod preview;
mod recorder;
mod saved;
mod sharing;
mod tools;
mod vault;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::Error;
use architect_api::sandbox::OffLimits;
use architect_bus::{Bus, Subscription};
use architect_keys::Keyring;
use architect_model::sharing::Repository;
use architect_store::{Revision, Store};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use url::Url;

pub use dispatch::{Context, Reply};
pub use moving_in::{Fate, Line};
pub use oidc::OidcOptions;
pub use vault::{adopt_keys, has_sealed_values};

/// For cancelled runs to say so, and for their records to be written.
const LAST_WORDS: Duration = Duration::from_millis(1500);

#[derive(Clone)]
pub struct Options {
    /// Where people reach the dashboard.
    pub public_url: Url,
    /// Host names that the HTTP server answers to, beside loopback and that of `public_url`.
    pub allowed_hosts: Vec<String>,
    /// Works as an admin's token.
    pub dashboard_secret: Option<String>,
    pub oidc: Option<OidcOptions>,
    pub marketplaces: Vec<Repository>,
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
    /// Whether the status should ask for the scheduler and the webhook service, which may be missing.
    pub checks_triggers: bool,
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
    oidc: Option<oidc::Provider>,
    failed_sign_ins: http::Failures,
    recorder: recorder::Recorder,
    live_runs: invoke::LiveRuns,
    places: invoke::Places,
    last_paged: parking_lot::Mutex<Option<Arc<actions::PagedPart>>>,
    /// The revision of the tools, as last seen.
    tools_revision: watch::Sender<i64>,
    /// The same, of resources and prompts.
    saved_revision: watch::Sender<i64>,
    /// Actions and queued runs, which a gateway finishes before it stops.
    work: TaskTracker,
    stopping: CancellationToken,
    active_stdio_persona: parking_lot::Mutex<Option<String>>,
}

/// A gateway with its background work, which stops when this is dropped.
pub struct Service {
    pub gateway: Arc<Gateway>,
    _subscriptions: Vec<Subscription>,
    work_subscriptions: Vec<Subscription>,
    _chores: Vec<AbortOnDropHandle<()>>,
}

impl Service {
    pub async fn start(options: Options, store: Store, bus: Bus, keys: Keyring) -> architect_api::Result<Self> {
        let replica = architect_keys::random_hex::<8>();
        let gateway = Arc::new(Gateway {
            work: TaskTracker::new(),
            started: Instant::now(),
            handlers: actions::handlers(),
            library: tools::Library::new(store.clone()),
            vault: vault::Vault::new(store.clone(), keys),
            recorder: recorder::Recorder::start(store.clone(), replica.clone()),
            live_runs: Default::default(),
            places: Default::default(),
            last_paged: Default::default(),
            oidc: options.oidc.clone().map(oidc::Provider::new).transpose()?,
            failed_sign_ins: Default::default(),
            tools_revision: watch::Sender::new(store.read().revision(Revision::Tools).await?),
            saved_revision: watch::Sender::new(store.read().revision(Revision::Saved).await?),
            stopping: CancellationToken::new(),
            active_stdio_persona: Default::default(),
            replica,
            options,
            store,
            bus,
        });
        let _subscriptions = invoke::serve_runners(&gateway).await.map_err(Error::unavailable)?;
        let (mut chores, mut work_subscriptions) = (vec![tokio::spawn(housekeeping::run(gateway.clone()))], Vec::new());

        if gateway.options.takes_work {
            let wake = Arc::default();
            work_subscriptions =
                background::subscribe(&gateway, Arc::clone(&wake)).await.map_err(Error::unavailable)?;
            gateway.work.spawn(background::work(gateway.clone(), wake));
            chores.push(tokio::spawn(background::retest_when_due(gateway.clone())));
        }
        let _chores = chores.into_iter().map(AbortOnDropHandle::new).collect();
        Ok(Self { gateway, _subscriptions, work_subscriptions, _chores })
    }

    /// Claims no more queued runs, and ends the streams and waits that would otherwise never end.
    pub fn wind_down(&self) {
        self.gateway.stopping.cancel();
    }

    /// Also leaves webhooks' deliveries to other gateways.
    pub fn refuse_work(&mut self) {
        self.wind_down();
        self.work_subscriptions.drain(..).for_each(|subscription| drop(self.gateway.work.spawn(subscription.drain())));
    }

    /// Takes no new work and gives what it has `grace` to end. Then it cancels the rest, and writes the records that trail.
    pub async fn stop(mut self, grace: Duration) {
        self.refuse_work();
        let Gateway { work, live_runs, recorder, .. } = &*self.gateway;
        work.close();
        tokio::time::timeout(grace, work.wait()).await.ok();
        live_runs.cancel_all().await;
        tokio::time::timeout(LAST_WORDS, work.wait()).await.ok();
        tokio::time::timeout(grace.max(LAST_WORDS), recorder.drain()).await.ok();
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
