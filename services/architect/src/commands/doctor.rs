//! `architect doctor`: tries each thing that Architect needs.

use std::process::ExitCode;

use anyhow::Result;
use architect_sandbox_runner::{Finding, examine};

use super::print;
use crate::settings::Settings;
use crate::wiring;

pub async fn run() -> Result<ExitCode> {
    let settings = Settings::read()?;
    let finding = |subject: &str, outcome: Result<String>| Finding {
        subject: subject.into(),
        outcome: outcome.map_err(|error| error.to_string()),
    };
    let data = async {
        let store = wiring::open_store(&settings).await?;
        wiring::open_keys(&settings, &store).await?;
        Ok(format!("{} and the master key open; the folder is {}", store.kind(), settings.data_dir.display()))
    };
    let bus = wiring::connect_bus(&settings)
        .await
        .map(|_| if settings.nats_url.is_some() { "NATS answers" } else { "in this process" }.into());
    let mut findings = vec![finding("data", data.await), finding("bus", bus)];
    findings.extend(examine(&wiring::runner_options(&settings)).await);

    for Finding { subject, outcome } in &findings {
        print(match outcome {
            Ok(seen) => format!("ok      {subject}: {seen}"),
            Err(cause) => format!("FAILED  {subject}: {cause}"),
        })?;
    }
    Ok(if findings.iter().all(|finding| finding.outcome.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
