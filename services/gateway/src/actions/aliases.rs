//! Tools with preset params, under names of their own.

use architect_api::actions::Done;
use architect_api::actions::composition::*;
use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::name::check_label;
use architect_model::run::Trigger;
use architect_model::saved::Alias;
use architect_store::entries::Key;

use crate::dispatch::Context;
use crate::invoke::{Launch, Target};

pub async fn create_alias(
    context: Context,
    CreateAlias { alias, target_tool, preset_params, description }: CreateAlias,
) -> Result<Done> {
    check_label("alias", &alias).map_err(Error::invalid)?;
    context.library.get(&target_tool).await?;
    context.check_persona(&target_tool).await?;
    context.save_entry(&alias, &Alias { alias: alias.clone(), target_tool, preset_params, description }).await
}

pub async fn execute_alias(context: Context, ExecuteAlias { alias, params }: ExecuteAlias) -> Result<RunOutcome> {
    let Alias { target_tool, mut preset_params, .. } =
        context.entry_or_suggest(Key::named(&alias), "Alias", |each: &Alias| &each.alias).await?;
    preset_params.extend(params);
    Ok(context.invoke(Target::Named(&target_tool), preset_params.into(), Launch::by(Trigger::Alias)).await?.outcome)
}

pub async fn delete_alias(context: Context, DeleteAlias { alias }: DeleteAlias) -> Result<Done> {
    context.remove_entry::<Alias>(&alias).await
}

pub async fn list_aliases(context: Context, _: ListAliases) -> Result<AliasList> {
    Ok(AliasList { aliases: context.store.read().list_entries(None).await? })
}
