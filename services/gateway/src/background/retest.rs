//! Runs active tools' mocked tests again now and then. They have no real rights, so this has no side effects.

use std::sync::Arc;
use std::time::Duration;

use architect_api::Result;
use architect_model::actor::{Actor, Role};
use architect_model::time::Timestamp;
use architect_store::entries::{Chore, Key};
use serde_json::json;

use crate::Gateway;
use crate::dispatch::Context;

const CHORE: &str = "retest";
const EVERY: Duration = Duration::from_hours(6);
const LOOK_EVERY: Duration = Duration::from_secs(60);

pub async fn retest_when_due(gateway: Arc<Gateway>) {
    let context = gateway.context(Actor::new("architect", Role::Agent));
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let retested = async { if claim(&context).await? { context.retest().await } else { Ok(()) } };
        if let Err(error) = retested.await {
            tracing::warn!("Tools were not tested again. {error}");
        }
    }
}

/// The chore's entry lasts until the next time, so one replica makes it.
async fn claim(gateway: &Gateway) -> Result<bool> {
    let mut queries = gateway.store.begin().await?;
    let is_ours = queries.insert_entry(Key::named(CHORE), &Chore, Some(Timestamp::now().plus(EVERY))).await?;
    queries.commit().await?;
    Ok(is_ours)
}

impl Context {
    pub async fn retest(&self) -> Result<()> {
        // Without a jail every test would fail, through no fault of the tools.
        if let Some(broken) = self.check_services().await.into_iter().find(|service| !service.healthy) {
            return Err(architect_api::Error::unavailable(broken.detail));
        }
        for entry in self.library.all().await?.iter() {
            let Some(tool) = entry.live() else { continue };
            // A tool can be revoked or deleted meanwhile, or be outside the caller's persona.
            let Ok(report) = self.test_only(tool, |case| case.mocks.is_some()).await else { continue };
            if (report.failed > 0) != entry.row.failing_since.is_some() {
                let mut change = self.begin_on_tools().await?;
                change.set_failing_since(tool.name(), (report.failed > 0).then(Timestamp::now)).await?;
                change
                    .commit_as(
                        "tests_run",
                        Some(tool.name()),
                        json!({ "passed": report.passed, "failed": report.failed }),
                    )
                    .await?;
            }
        }
        Ok(())
    }
}
