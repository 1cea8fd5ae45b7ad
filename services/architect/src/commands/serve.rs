//! The commands that keep running: `stdio` and `serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{operator, print};
use crate::listening::{listen, listen_when_free, serve_http};
use crate::probes;
use crate::services::{Role, Services};
use crate::settings::Settings;

/// A client that has closed its server's input waits about two seconds before it kills it.
const STDIO_GRACE: Duration = Duration::from_millis(1500);

struct StopSignals([Signal; 2]);

impl StopSignals {
    fn catch() -> Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

pub async fn stdio() -> Result<ExitCode> {
    let (settings, mut signals) = (Settings::read()?, StopSignals::catch()?);
    // On NATS the others are services of their own, and a client's process should not take their work.
    let is_alone = settings.nats_url.is_none();
    let services =
        Services::start(&settings, if is_alone { Role::value_variants() } else { &[Role::Gateway] }, is_alone).await?;
    let gateway = services.gateway().expect("it was asked for").clone();
    let (address, public_url, for_http) =
        (SocketAddr::new(settings.bind, settings.port), settings.public_url, gateway.clone());
    let listening = async move {
        let listener = listen_when_free(address, "ARCHITECT_PORT").await;
        tracing::info!("The dashboard is at {public_url}. Sign in with the link from: architect dashboard");
        listener
    };
    services.serve(listening, || architect_gateway::http::router(for_http));
    let outcome = tokio::select! {
        closed = architect_gateway::mcp::serve_stdio(gateway) => closed,
        () = signals.next() => Ok(()),
    };
    services.stop(STDIO_GRACE).await;
    Ok(outcome.map(|()| ExitCode::SUCCESS)?)
}

pub async fn serve(role: Option<Role>) -> Result<ExitCode> {
    let settings = Settings::read()?;
    if role.is_some() && settings.nats_url.is_none() {
        bail!(
            "A service that runs alone finds the others over NATS. Set ARCHITECT_NATS_URL, or run `architect \
             serve` for all in one."
        );
    }
    let metrics = settings.ops_port.map(|_| probes::record_metrics()).transpose()?;
    let services =
        Services::start(&settings, role.as_ref().map_or(Role::value_variants(), std::slice::from_ref), true).await?;
    let mut signals = StopSignals::catch()?;
    let opened = async {
        let sign_in = open_dashboard(&settings, &services, role.is_none()).await?;
        if let Some((port, metrics)) = settings.ops_port.zip(metrics) {
            let listener = listen(SocketAddr::new(settings.bind, port), "ARCHITECT_OPS_PORT").await?;
            tokio::spawn(serve_http(listener, probes::router(services.parts(), metrics), std::future::pending()));
        }
        announce(role);
        sign_in.map_or(Ok(()), print)
    };
    let outcome = opened.await;
    if outcome.is_ok() {
        signals.next().await;
    }
    tokio::select! {
        () = services.stop(settings.shutdown_grace) => {}
        () = signals.next() => tracing::warn!("Stopping at once, on a second signal."),
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

fn announce(role: Option<Role>) {
    match role {
        Some(Role::SandboxRunner) => tracing::info!("The sandbox runner is taking runs."),
        Some(Role::Scheduler) => tracing::info!("The scheduler is claiming due times."),

        Some(Role::Marketplace) => tracing::info!("The marketplace service is taking requests."),
        Some(Role::Browser) => tracing::info!("The browser service is taking actions."),
        Some(Role::Gateway | Role::Webhook) | None => {}
    }
}

/// If there is a gateway, opens its port and gives the words that say how to sign in.
async fn open_dashboard(settings: &Settings, services: &Services, is_all_in_one: bool) -> Result<Option<String>> {
    let Some(gateway) = services.gateway() else { return Ok(None) };
    let address = SocketAddr::new(settings.bind, settings.port);
    let (listener, router) =
        (listen(address, "ARCHITECT_PORT").await?, architect_gateway::http::router(gateway.clone()));
    services.serve(std::future::ready(listener), || router);
    // A cluster's output goes to logs that more people read than may be admins.
    let how = match is_all_in_one || std::io::stdout().is_terminal() {
        true => format!(": {}", gateway.create_sign_in_link(operator()).await?),
        false => " with the link from: architect dashboard".into(),
    };
    Ok(Some(format!("Architect is listening on {address}.\nSign in to the dashboard{how}")))
}
