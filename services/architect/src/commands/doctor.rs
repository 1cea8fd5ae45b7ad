//! `architect doctor`: tries each thing that Architect needs.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use architect_api::sandbox::CheckRunner;
use architect_sandbox_runner::{Finding, examine};
use architect_store::{Revision, Store};

use super::print;
use crate::settings::Settings;
use crate::wiring;

const PATIENCE: Duration = Duration::from_secs(10);

/// A database that is damaged, or whose disk is full, may still open.
async fn try_out(store: &Store) -> architect_store::Result<()> {
    store.check_file().await?;
    let mut queries = store.begin().await?;
    queries.advance(Revision::Runs).await?;
    queries.commit().await
}

pub async fn run() -> Result<ExitCode> {
    let settings = Settings::read()?;
    let finding = |subject: &str, outcome: Result<String>| Finding {
        subject: subject.into(),
        outcome: outcome.map_err(|error| error.to_string()),
    };
    let data = async {
        let store = wiring::open_store(&settings).await?;
        try_out(&store).await.map_err(|error| anyhow!("{}", error.with_remedy()))?;
        wiring::open_keys(&settings, &store).await?;
        Ok(format!("{} and the master key open; the folder is {}", store.kind(), settings.data_dir.display()))
    };
    let bus = wiring::connect_bus(&settings).await;
    let transport = if settings.nats_url.is_some() { "NATS answers" } else { "in this process" };
    let mut findings = vec![
        finding("data", data.await),
        finding("bus", bus.as_ref().map(|_| transport.into()).map_err(|error| anyhow!("{error}"))),
    ];
    // The services' image has no worker, and leaves jails to the runners.
    match bus.ok().filter(|_| settings.nats_url.is_some() && !settings.worker().is_file()) {
        Some(bus) => {
            let runner = bus
                .request(None, &CheckRunner, PATIENCE)
                .await
                .map_err(|_| "No sandbox runner answers. Start one, or read its log.".to_owned());
            findings.push(Finding {
                subject: "jail".into(),
                outcome: runner.and_then(|runner| runner.jail).map(|engine| format!("a runner has one, on {engine}")),
            });
        }
        None => findings.extend(examine(&wiring::runner_options(&settings)).await),
    }
    for Finding { subject, outcome } in &findings {
        print(match outcome {
            Ok(seen) => format!("ok      {subject}: {seen}"),
            Err(cause) => format!("FAILED  {subject}: {cause}"),
        })?;
    }
    Ok(if findings.iter().all(|finding| finding.outcome.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
