//! Asks each part of an installation whether it works.

use std::time::Duration;

use architect_api::Result;
use architect_api::actions::status::ServiceHealth;
use architect_api::background::{CheckScheduler, CheckWebhooks};
use architect_api::sandbox::CheckRunner;
use architect_model::automation::{Continuous, Schedule};
use architect_store::Revision;
use architect_store::entries::StoredWebhook;

use crate::Gateway;

const PATIENCE: Duration = Duration::from_secs(5);

fn health(name: &str, outcome: std::result::Result<String, String>) -> ServiceHealth {
    ServiceHealth { name: name.into(), healthy: outcome.is_ok(), detail: outcome.unwrap_or_else(|cause| cause) }
}

impl Gateway {
    pub async fn check_services(&self) -> Vec<ServiceHealth> {
        let database = self
            .store
            .read()
            .revision(Revision::Tools)
            .await
            .map(|_| self.store.kind().into())
            .map_err(|error| error.to_string());
        let bus = if self.bus.is_connected() {
            Ok("connected".into())
        } else {
            Err("NATS cannot be reached. Check ARCHITECT_NATS_URL.".into())
        };
        let (runner, jail) = match self.bus.request(None, &CheckRunner, PATIENCE).await {
            Ok(runner) => (
                Ok(format!("{} runs going; {} compute at once", runner.runs, runner.pool)),
                runner.jail.map(|engine| format!("nsjail with {engine}; {} MB for each run", runner.memory_mb)),
            ),
            Err(error) => (
                Err(format!("{error}. Start one: architect serve sandbox-runner")),
                Err("There is no runner to ask.".into()),
            ),
        };
        let gateway = Ok(format!("up for {} s", self.started.elapsed().as_secs()));
        vec![
            health("gateway", gateway),
            health("database", database),
            health("bus", bus),
            health("sandbox-runner", runner),
            health("jail", jail),
        ]
    }

    /// Each is listed where it is a process of its own, and something needs it.
    pub(crate) async fn check_triggers(&self) -> Result<Vec<ServiceHealth>> {
        let (mut queries, mut services) = (self.store.read(), Vec::new());
        if !self.options.checks_triggers {
            return Ok(services);
        }
        if !queries.count_entries::<Schedule>().await?.is_empty()
            || !queries.count_entries::<Continuous>().await?.is_empty()
        {
            let answer = self.bus.request(None, &CheckScheduler, PATIENCE).await;
            let advice = "No schedule fires. Start one: architect serve scheduler";
            services.push(health("scheduler", answer.map(|()| "up".into()).map_err(|_| advice.into())));
        }
        if !queries.count_entries::<StoredWebhook>().await?.is_empty() {
            let answer = self.bus.request(None, &CheckWebhooks, PATIENCE).await;
            let advice = "No delivery is taken. Start one, on a free port: architect serve webhook";
            services.push(health("webhook", answer.map(|()| "up".into()).map_err(|_| advice.into())));
        }
        Ok(services)
    }
}
