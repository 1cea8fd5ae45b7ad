//! The commands that keep running: `stdio` and `serve`.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use architect_gateway::Gateway;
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
}

pub async fn stdio() -> Result<ExitCode> {
    let settings = Settings::read()?;
    let bus = wiring::connect_bus(&settings).await?;
    // On NATS the runners are services of their own, and a client's process should not take others' runs.
    let _runner = if settings.nats_url.is_none() { Some(wiring::start_runner(&settings, &bus).await?) } else { None };
    let service = wiring::start_gateway(&settings, &bus).await?;
    let outcome = tokio::select! {
        closed = architect_gateway::mcp::serve_stdio(service.gateway.clone()) => closed.map_err(Into::into),
        failed = serve_http_when_free(&settings, service.gateway.clone()) => failed,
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
    let _runner =
        if role != Some(ServiceRole::Gateway) { Some(wiring::start_runner(&settings, &bus).await?) } else { None };
    if role == Some(ServiceRole::SandboxRunner) {
        tracing::info!("The sandbox runner is taking runs.");
        return stop_signal().await.map(|()| ExitCode::SUCCESS);
    }

    let service = wiring::start_gateway(&settings, &bus).await?;
    let address = SocketAddr::new(settings.bind, settings.port);
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| anyhow!("Cannot listen on {address}: {error}. Stop what uses it, or set ARCHITECT_PORT."))?;
    print(format!(
        "Architect is listening on {address}.\nSign in to the dashboard: {}",
        service.gateway.create_sign_in_link(operator()).await?
    ))?;
    let outcome = tokio::select! {
        failed = serve_http(listener, service.gateway.clone()) => failed,
        stopped = stop_signal() => stopped,
    };
    service.stop().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve_http(listener: TcpListener, gateway: Arc<Gateway>) -> Result<()> {
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    Ok(axum::serve(listener, architect_gateway::http::router(gateway)).await?)
}

/// Every client starts its own `architect stdio`. One of them has the port, and another takes over when it ends.
async fn serve_http_when_free(settings: &Settings, gateway: Arc<Gateway>) -> Result<()> {
    let address = SocketAddr::new(settings.bind, settings.port);
    for attempt in 0_u64.. {
        match TcpListener::bind(address).await {
            Ok(listener) => {
                tracing::info!(
                    "The dashboard is at {}. Sign in with the link from: architect dashboard",
                    settings.public_url
                );
                return serve_http(listener, gateway).await;
            }
            Err(error) if attempt == 0 && error.kind() == ErrorKind::AddrInUse => {
                tracing::info!("{address} is in use. This process will take it when it is free.")
            }
            Err(error) if attempt == 0 => {
                tracing::warn!("Cannot listen on {address}: {error}. MCP over stdio works without it.")
            }
            Err(_) => {}
        }
        tokio::time::sleep(PORT_RETRY).await;
    }
    Ok(())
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
