//! The front door: MCP, REST and the dashboard, the life of a tool, and the one path by which tools run.
//!
//! It must never run a tool's code itself, nor know whether the bus and the database are in this process.

mod actions;
mod change;
mod dispatch;
mod housekeeping;
pub mod http;
mod invoke;
pub mod mcp;
mod preview;
mod recorder;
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
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use dispatch::{Context, Reply};
pub use vault::{KEY_FINGERPRINT_SETTING, has_sealed_values};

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
}

/// A gateway with its background work, which stops when this is dropped.
pub struct Service {
    pub gateway: Arc<Gateway>,
    _subscriptions: Vec<Subscription>,
    _housekeeping: AbortOnDropHandle<()>,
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
            options,
            store,
            bus,
        });
        let _subscriptions = invoke::serve_runners(&gateway).await?;
        let _housekeeping = AbortOnDropHandle::new(tokio::spawn(housekeeping::run(gateway.clone())));
        Ok(Self { gateway, _subscriptions, _housekeeping })
    }

    /// Cancels the runs that are going, and writes their records and all others that trail their replies.
    pub async fn stop(self) {
        self.gateway.live_runs.cancel_all().await;
        self.gateway.recorder.flush().await;
    }
}

impl Gateway {
    fn dashboard_link(&self, path: &str) -> String {
        format!("{}/{path}", self.options.public_url.as_str().trim_end_matches('/'))
    }
}
