//! The commands that keep running: `stdio` and `serve`.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use architect_api::background::{CheckScheduler, CheckWebhooks};
use architect_bus::{Bus, Delivery};
use architect_gateway::Gateway;
use architect_keys::MasterKey;
use architect_store::Store;
use axum::Router;
use axum::serve::ListenerExt;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::{operator, print};
use crate::settings::Settings;
use crate::wiring;

const PORT_RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ServiceRole {
    Gateway,
    SandboxRunner,
    Scheduler,
    Webhook,
}

pub async fn stdio() -> Result<ExitCode> {
    let settings = Settings::read()?;
    let bus = wiring::connect_bus(&settings).await?;
    // On NATS the others are services of their own, and a client's process should not take their work.
    let is_alone = settings.nats_url.is_none();
    let _runner = if is_alone { Some(wiring::start_runner(&settings, &bus).await?) } else { None };
    let (store, key) = wiring::open_store(&settings).await?;
    let service = wiring::start_gateway(&settings, &bus, (store.clone(), key.clone()), is_alone).await?;
    let outcome = tokio::select! {
        closed = architect_gateway::mcp::serve_stdio(service.gateway.clone()) => closed.map_err(Into::into),
        failed = serve_dashboard_when_free(&settings, service.gateway.clone()) => failed,
        failed = schedule(&store, &bus), if is_alone => failed,
        failed = serve_webhooks_when_needed(&settings, &store, &bus, key), if is_alone => failed,
        stopped = stop_signal() => stopped,
    };
    service.stop().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

pub async fn serve(role: Option<ServiceRole>) -> Result<ExitCode> {
    let settings = Settings::read()?;
    if role.is_some() && settings.nats_url.is_none() {
        bail!(
            "A service that runs alone finds the others over NATS. Set ARCHITECT_NATS_URL, or run `architect serve` for all in one."
        );
    }
    let bus = wiring::connect_bus(&settings).await?;
    let runs_tools = role.is_none_or(|role| role == ServiceRole::SandboxRunner);
    let _runner = if runs_tools { Some(wiring::start_runner(&settings, &bus).await?) } else { None };
    if role == Some(ServiceRole::SandboxRunner) {
        tracing::info!("The sandbox runner is taking runs.");
        return stop_signal().await.map(|()| ExitCode::SUCCESS);
    }

    let (store, key) = wiring::open_store(&settings).await?;
    let plays = |part| role.is_none_or(|role| role == part);
    let gateway = if plays(ServiceRole::Gateway) {
        Some(wiring::start_gateway(&settings, &bus, (store.clone(), key.clone()), true).await?)
    } else {
        None
    };
    match role {
        Some(ServiceRole::Scheduler) => tracing::info!("The scheduler is claiming due times."),
        Some(ServiceRole::Webhook) => tracing::info!("The webhook service opens its port once a webhook exists."),
        _ => {}
    }
    let outcome = tokio::select! {
        Some(failed) = async { Some(serve_dashboard(&settings, gateway.as_ref()?.gateway.clone()).await) } => failed,
        failed = schedule(&store, &bus), if plays(ServiceRole::Scheduler) => failed,
        failed = serve_webhooks_when_needed(&settings, &store, &bus, key), if plays(ServiceRole::Webhook) => failed,
        stopped = stop_signal() => stopped,
    };
    if let Some(service) = gateway {
        service.stop().await;
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn schedule(store: &Store, bus: &Bus) -> Result<()> {
    let _scheduler = architect_scheduler::Service::start(store.clone(), bus.clone()).await?;
    let _checks = bus.serve(None, Delivery::OneOf, async |CheckScheduler| {}).await?;
    std::future::pending().await
}

async fn serve_dashboard(settings: &Settings, gateway: Arc<Gateway>) -> Result<()> {
    let address = SocketAddr::new(settings.bind, settings.port);
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| anyhow!("Cannot listen on {address}: {error}. Stop what uses it, or set ARCHITECT_PORT."))?;
    print(format!(
        "Architect is listening on {address}.\nSign in to the dashboard: {}",
        gateway.create_sign_in_link(operator()).await?
    ))?;
    serve_http(listener, architect_gateway::http::router(gateway)).await
}

async fn serve_dashboard_when_free(settings: &Settings, gateway: Arc<Gateway>) -> Result<()> {
    let listener = listen_when_free(SocketAddr::new(settings.bind, settings.port)).await;
    tracing::info!("The dashboard is at {}. Sign in with the link from: architect dashboard", settings.public_url);
    serve_http(listener, architect_gateway::http::router(gateway)).await
}

async fn serve_webhooks_when_needed(settings: &Settings, store: &Store, bus: &Bus, key: MasterKey) -> Result<()> {
    architect_webhook::until_needed(store, bus).await;
    let address = SocketAddr::new(settings.bind, settings.webhook_port);
    let listener = listen_when_free(address).await;
    let _checks = bus.serve(None, Delivery::OneOf, async |CheckWebhooks| {}).await?;
    tracing::info!("Webhooks are taken on {address}.");
    serve_http(listener, architect_webhook::router(store.clone(), bus.clone(), key)).await
}

async fn serve_http(listener: TcpListener, router: Router) -> Result<()> {
    Ok(axum::serve(listener.tap_io(|connection| drop(connection.set_nodelay(true))), router).await?)
}

/// Every client starts its own `architect stdio`. One of them has a port, and another takes over when it ends.
async fn listen_when_free(address: SocketAddr) -> TcpListener {
    let mut has_said_why = false;
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => return listener,
            Err(_) if has_said_why => {}
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                tracing::info!("{address} is in use. This process will take it when it is free.")
            }
            Err(error) => tracing::warn!("Cannot listen on {address}: {error}. All else works without it."),
        }
        has_said_why = true;
        tokio::time::sleep(PORT_RETRY).await;
    }
}

async fn stop_signal() -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

pub fn client_configuration(settings: &Settings) -> String {
    let mut env = json!({ "ARCHITECT_DATA_DIR": settings.data_dir, "ARCHITECT_PORT": settings.port.to_string() });
    // Without the rest of the server's settings, the client's process could open another, empty database.
    for (name, value) in
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
    {
        let is_credential =
            name.ends_with("_KEY") || name.ends_with("_SECRET") || value.contains('@') || value.contains("password=");
        if architect_model::name::is_own_setting(&name) && env.get(&name).is_none() && !value.trim().is_empty() {
            env[&name] = if is_credential { format!("<the server's {name}>") } else { value }.into();
        }
    }
    if let Some(nsjail) = &settings.nsjail {
        env["ARCHITECT_NSJAIL"] = json!(nsjail);
    }
    format!(
        "{:#}",
        json!({ "mcpServers": { "architect": { "command": settings.executable, "args": ["stdio"], "env": env } } })
    )
}
