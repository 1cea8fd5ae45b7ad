//! What an orchestrator and Prometheus ask of a process, whichever services it holds.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use architect_bus::Bus;
use architect_sandbox_runner::JailHealth;
use architect_store::{Revision, Store};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Json, Router};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde_json::{Map, Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::settings::Settings;

const PATIENCE: Duration = Duration::from_secs(2);
const UPKEEP_EVERY: Duration = Duration::from_secs(5);
const SECONDS_BUCKETS: [f64; 11] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

/// What this process needs in order to work.
#[derive(Clone)]
pub struct Parts {
    pub bus: Bus,
    pub store: Option<Store>,
    pub jail: Option<JailHealth>,
    pub has_its_port: Arc<AtomicBool>,
    pub stopping: CancellationToken,
}

pub fn record_metrics() -> Result<PrometheusHandle> {
    let recorder = PrometheusBuilder::new().set_buckets(&SECONDS_BUCKETS)?.install_recorder()?;
    let for_upkeep = recorder.clone();
    // Without it, samples pile up while nobody scrapes.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_EVERY).await;
            for_upkeep.run_upkeep();
        }
    });
    Ok(recorder)
}

pub fn router(parts: Parts, recorder: PrometheusHandle) -> Router {
    let metrics = move || async move { ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.render()) };
    Router::new()
        .route("/live", get(async || "ok"))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics))
        .with_state(parts)
}

async fn ready(State(Parts { bus, store, jail, has_its_port, stopping }): State<Parts>) -> (StatusCode, Json<Value>) {
    let mut checks = Map::from_iter([("bus".into(), bus.is_connected().into())]);
    if let Some(store) = store {
        checks.insert(
            "database".into(),
            matches!(timeout(PATIENCE, store.read().revision(Revision::Tools)).await, Ok(Ok(_))).into(),
        );
    }
    if let Some(jail) = jail {
        checks.insert("jail".into(), jail.works().into());
    }
    let is_ready =
        has_its_port.load(Ordering::Relaxed) && !stopping.is_cancelled() && checks.values().all(|check| check == true);
    (
        if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE },
        Json(json!({ "ready": is_ready, "checks": checks })),
    )
}

/// Asks the process that has these settings whether it is ready, and gives its answer.
pub async fn ask(settings: &Settings) -> Result<String> {
    let port =
        settings.ops_port.ok_or_else(|| anyhow!("This asks the server's ARCHITECT_OPS_PORT, which is not set."))?;
    let address = SocketAddr::new(
        if settings.bind.is_unspecified() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { settings.bind },
        port,
    );
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(2 * PATIENCE).build()?;
    let response = client
        .get(format!("http://{address}/ready"))
        .send()
        .await
        .map_err(|_| anyhow!("Nothing answers on {address}."))?;
    match (response.status().is_success(), response.text().await?) {
        (true, answer) => Ok(answer),
        (false, answer) => bail!(answer),
    }
}
