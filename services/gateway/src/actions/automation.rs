//! What schedules and webhooks have in common.

use std::sync::Arc;

use architect_api::{Error, Result};
use architect_model::automation::{Continuous, Runnable, Schedule};
use architect_model::pipeline::Pipeline;
use architect_model::run::RunSummary;
use architect_store::entries::{Key, StoredWebhook};

use crate::background::find_pipeline;
use crate::change::Change;
use crate::dispatch::Context;
use crate::tools::Entry;

pub async fn runnable(context: &Context, tool_name: Option<String>, pipeline: Option<String>) -> Result<Runnable> {
    match (tool_name, pipeline) {
        (Some(name), None) => {
            context.library.get(&name).await?;
            context.check_persona(&name).await.map(|()| Runnable::Tool(name))
        }
        (None, Some(name)) => find_pipeline(context, &name).await.map(|_| Runnable::Pipeline(name)),
        _ => Err(Error::invalid("Give either tool_name or pipeline.")),
    }
}

/// How some schedules or webhooks stand, read in a few queries however many they are.
pub struct Standings {
    last_runs: Vec<RunSummary>,
    tools: Arc<Vec<Entry>>,
    pipelines: Vec<Pipeline>,
}

impl Standings {
    pub async fn of(context: &Context, sources: &[&str]) -> Result<Self> {
        context.recorder.flush().await;
        Ok(Self {
            last_runs: context.store.read().last_runs_from(sources).await?,
            tools: context.library.all().await?,
            pipelines: context.store.read().list_entries(None).await?,
        })
    }

    pub fn last_run(&self, source: &str) -> Option<RunSummary> {
        self.last_runs.iter().find(|run| run.source.as_deref() == Some(source)).cloned()
    }

    /// Why the next run would be refused, if it would.
    pub fn warning(&self, target: &Runnable) -> Option<String> {
        match target {
            Runnable::Tool(name) => match self.tools.iter().find(|entry| entry.row.name == *name) {
                Some(entry) => entry.obstacle().filter(|_| entry.live().is_none()),
                None => Some(format!("The tool '{name}' has been deleted.")),
            },
            Runnable::Pipeline(name) if self.pipelines.iter().any(|pipeline| pipeline.name == *name) => None,
            Runnable::Pipeline(name) => Some(format!("The pipeline '{name}' has been deleted.")),
        }
    }
}

/// Stops all that would run as `owner`, whose token is being revoked.
pub async fn stop_work_of(change: &mut Change<'_>, owner: &str) -> Result<()> {
    for schedule in
        change.list_entries::<Schedule>(None).await?.into_iter().filter(|schedule| schedule.owner.name == owner)
    {
        change.set_due::<Schedule>(&schedule.id, None).await?;
        change.put_entry(Key::named(&schedule.id.clone()), &Schedule { enabled: false, ..schedule }, None).await?;
    }
    for mut stored in change
        .list_entries::<StoredWebhook>(None)
        .await?
        .into_iter()
        .filter(|stored| stored.webhook.owner.name == owner)
    {
        stored.webhook.enabled = false;
        change.put_entry(stored.key(), &stored, None).await?;
    }
    for continuous in
        change.list_entries::<Continuous>(None).await?.into_iter().filter(|continuous| continuous.owner.name == owner)
    {
        change.delete_entry::<Continuous>(Key::named(&continuous.pipeline)).await?;
    }
    Ok(change.cancel_queued(None, Some(owner)).await.map(drop)?)
}
