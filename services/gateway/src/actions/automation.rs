//! What schedules and webhooks have in common.

use architect_api::{Error, Result};
use architect_model::automation::{Continuous, Runnable, Schedule};
use architect_model::run::RunSummary;
use architect_store::entries::{Key, StoredWebhook};
use architect_store::runs::RunFilter;

use crate::background::find_pipeline;
use crate::change::Change;
use crate::dispatch::Context;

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

/// The last run from `source`, and why the next one would be refused, if it would.
pub async fn standing(
    context: &Context,
    source: &str,
    target: &Runnable,
) -> Result<(Option<RunSummary>, Option<String>)> {
    let last_run =
        context.store.read().list_runs(&RunFilter { source: Some(source), ..RunFilter::default() }, 1).await?.pop();
    let warning = match target {
        Runnable::Tool(name) => match context.library.find(name).await? {
            Some(entry) => entry.obstacle().filter(|_| entry.live().is_none()),
            None => Some(format!("The tool '{name}' has been deleted.")),
        },
        Runnable::Pipeline(name) => find_pipeline(context, name).await.err().map(|error| error.message),
    };
    Ok((last_run, warning))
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
        change.put_entry(super::webhooks::key_of(&stored.webhook), &stored, None).await?;
    }
    for continuous in
        change.list_entries::<Continuous>(None).await?.into_iter().filter(|continuous| continuous.owner.name == owner)
    {
        change.delete_entry::<Continuous>(Key::named(&continuous.pipeline)).await?;
    }
    Ok(change.cancel_queued(None, Some(owner)).await.map(drop)?)
}
