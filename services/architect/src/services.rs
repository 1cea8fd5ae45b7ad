//! The services of one process: started together, and stopped in the order in which they wait for each other.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use architect_api::background::{CheckScheduler, CheckWebhooks};
use architect_bus::{Bus, Delivery, Subscription};
use architect_gateway::Gateway;
use architect_keys::Keyring;
use architect_store::Store;
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::listening::{listen_when_free, serve_http};
use crate::settings::Settings;
use crate::{probes, wiring};

/// For sessions to be saved, and Chromium to exit.
const BROWSER_ENDING: Duration = Duration::from_secs(3);
/// For the replies to cancelled runs to get out.
const LAST_REPLIES: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    Gateway,
    SandboxRunner,
    Scheduler,
    Webhook,
    Marketplace,
    Browser,
}

pub struct Services {
    roles: Vec<Role>,
    bus: Bus,
    store: Option<Store>,
    gateway: Option<architect_gateway::Service>,
    runner: Option<architect_sandbox_runner::Service>,
    marketplace: Option<architect_marketplace::Service>,
    browser: Option<architect_browser::Service>,
    scheduler: Option<(architect_scheduler::Service, Subscription)>,
    listeners: TaskTracker,
    /// False while a webhook service that is alone waits for its port.
    has_its_port: Arc<AtomicBool>,
    stopping: CancellationToken,
}

impl Services {
    /// A gateway that does not take work leaves queued runs and webhooks to others.
    pub async fn start(settings: &Settings, roles: &[Role], takes_work: bool) -> Result<Self> {
        let (bus, has) = (wiring::connect_bus(settings).await?, |role| roles.contains(&role));
        let (listeners, stopping) = (TaskTracker::new(), CancellationToken::new());
        let mut services = Self {
            roles: roles.into(),
            bus: bus.clone(),
            store: None,
            gateway: None,
            runner: None,
            marketplace: None,
            browser: None,
            scheduler: None,
            has_its_port: Arc::new(true.into()),
            listeners,
            stopping,
        };
        if has(Role::SandboxRunner) {
            services.runner =
                Some(architect_sandbox_runner::Service::start(wiring::runner_options(settings), bus.clone()).await?);
        }
        if has(Role::Marketplace) {
            services.marketplace = Some(architect_marketplace::Service::start(bus.clone()).await?);
        }
        if has(Role::Browser) {
            services.browser =
                Some(architect_browser::Service::start(wiring::browser_options(settings), bus.clone()).await?);
        }
        if ![Role::Gateway, Role::Webhook, Role::Scheduler].into_iter().any(has) {
            return Ok(services);
        }
        let store = services.store.insert(wiring::open_store(settings).await?).clone();
        if has(Role::Gateway) || has(Role::Webhook) {
            let keys = wiring::open_keys(settings, &store).await?;
            if has(Role::Gateway) {
                let options = wiring::gateway_options(settings, takes_work);
                services.gateway =
                    Some(architect_gateway::Service::start(options, store.clone(), bus.clone(), keys.clone()).await?);
            }
            if has(Role::Webhook) {
                services.take_webhooks(
                    SocketAddr::new(settings.bind, settings.webhook_port),
                    store.clone(),
                    keys,
                    roles.len() == 1,
                );
            }
        }
        if has(Role::Scheduler) {
            let checks = bus.serve(None, Delivery::OneOf, async |CheckScheduler| {}).await?;
            services.scheduler = Some((architect_scheduler::Service::start(store, bus).await?, checks));
        }
        Ok(services)
    }

    pub fn gateway(&self) -> Option<&Arc<Gateway>> {
        self.gateway.as_ref().map(|service| &service.gateway)
    }

    pub fn parts(&self) -> probes::Parts {
        let jail = self.runner.as_ref().map(architect_sandbox_runner::Service::jail_health);
        probes::Parts {
            bus: self.bus.clone(),
            store: self.store.clone(),
            jail,
            has_its_port: self.has_its_port.clone(),
            stopping: self.stopping.clone(),
        }
    }

    /// Serves `router` from when there is a listener until the services stop.
    pub fn serve(
        &self,
        listening: impl Future<Output = TcpListener> + Send + 'static,
        router: impl FnOnce() -> axum::Router + Send + 'static,
    ) {
        let stopping = self.stopping.clone();
        self.listeners.spawn(async move {
            if let Some(listener) = stopping.run_until_cancelled(listening).await {
                serve_http(listener, router(), stopping.cancelled_owned()).await;
            }
        });
    }

    /// A process that does nothing else opens its port at once, since a load balancer will send to it.
    fn take_webhooks(&self, address: SocketAddr, store: Store, keys: Keyring, is_alone: bool) {
        let (bus, stopping, router) =
            (self.bus.clone(), self.stopping.clone(), architect_webhook::router(store.clone(), self.bus.clone(), keys));
        let is_open = self.has_its_port.clone();
        is_open.store(!is_alone, Ordering::Relaxed);
        let listening = async move {
            if !is_alone {
                architect_webhook::until_needed(&store, &bus).await;
            }
            let listener = listen_when_free(address, "ARCHITECT_WEBHOOK_PORT").await;
            let checks = bus.serve(None, Delivery::OneOf, async |CheckWebhooks| {}).await;
            tokio::spawn(async move {
                stopping.cancelled().await;
                drop(checks);
            });
            is_open.store(true, Ordering::Relaxed);
            tracing::info!("Webhooks are taken on {address}.");
            listener
        };
        self.serve(listening, || router);
    }

    /// Takes no new work, and gives what is in hand `grace` to end.
    pub async fn stop(mut self, grace: Duration) {
        let deadline = Instant::now() + grace;
        self.stopping.cancel();
        self.scheduler = None;
        // The deliveries that our own webhook service has in hand still need our gateway.
        let has_webhooks = self.roles.contains(&Role::Webhook);
        self.gateway
            .iter_mut()
            .for_each(|gateway| if has_webhooks { gateway.wind_down() } else { gateway.refuse_work() });
        self.listeners.close();
        timeout_at(deadline, self.listeners.wait()).await.ok();
        if let Some(gateway) = self.gateway {
            gateway.stop(deadline.saturating_duration_since(Instant::now())).await;
        }
        if let Some(runner) = self.runner {
            runner.finish(deadline.saturating_duration_since(Instant::now())).await;
        }
        if let Some(marketplace) = self.marketplace {
            timeout_at(deadline, marketplace.finish()).await.ok();
        }
        if let Some(browser) = self.browser {
            timeout_at(deadline.max(Instant::now() + BROWSER_ENDING), browser.finish()).await.ok();
        }
        timeout(LAST_REPLIES, self.listeners.wait()).await.ok();
        self.bus.flush().await;
    }
}
