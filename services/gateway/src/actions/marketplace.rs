//! Finding, installing and publishing tools in the marketplaces of others.

use architect_api::actions::consent::ConsentState;
use architect_api::actions::sharing::*;
use architect_api::marketplace::{FetchEntry, FindListings, Found, Search};
use architect_api::{Error, Result};
use architect_exports::Export;
use architect_model::consent::{EntryEdit, Wish};
use architect_model::name::check_tool_name;
use architect_model::sharing::{InstalledEntry, Listing, Origin, Usage};
use architect_model::shorten;
use futures_util::future::join_all;

use crate::dispatch::Context;
use crate::sharing::Signers;

const MAX_LISTED: usize = 200;

/// What this installation knows that bears on an entry.
struct Standings {
    signers: Signers,
    origins: Vec<Origin>,
}

impl Standings {
    async fn of(context: &Context) -> Result<Self> {
        Ok(Self { signers: context.signers().await?, origins: context.store.read().list_entries(None).await? })
    }

    fn offer(&self, marketplace: String, listing: Listing) -> Offer {
        let origin = self.origins.iter().find(|origin| origin.tool_name == listing.name);
        let installed = origin.and_then(|origin| match &origin.entry {
            _ if origin.signer != listing.signer => Some(Installed::SignerChanged),
            None => None,
            Some(entry) if entry.sha256 == listing.sha256 => Some(Installed::Current),
            Some(entry) if listing.version.parse::<u32>().ok() < entry.version.parse().ok() => Some(Installed::Older),
            Some(_) => Some(Installed::UpdateAvailable),
        });
        Offer { trust: self.signers.describe(listing.signer.clone()).trust, installed, marketplace, listing }
    }
}

fn some_unless_empty(warnings: Vec<String>) -> Option<Vec<String>> {
    Some(warnings).filter(|warnings| !warnings.is_empty())
}

pub async fn marketplace_browse(
    context: Context,
    MarketplaceBrowse { query, category, marketplace, limit, offset, refresh }: MarketplaceBrowse,
) -> Result<Offers> {
    let (sources, offset, limit) =
        (context.sources(marketplace.as_deref()).await?, offset.unwrap_or(0), limit.unwrap_or(20).min(MAX_LISTED));
    let no_source = sources.is_empty().then(|| context.repository(None).err()).flatten();
    let Found { listings, total, mut warnings } =
        context.ask_marketplace(&Search { sources, query, category, offset, limit, refresh }).await?;
    warnings.extend(no_source.map(|error| error.message));
    let standings = Standings::of(&context).await?;
    Ok(Offers {
        entries: listings.into_iter().map(|(marketplace, listing)| standings.offer(marketplace, listing)).collect(),
        next_offset: Some(offset.saturating_add(limit)).filter(|next| *next < total),
        warnings: some_unless_empty(warnings),
        total,
    })
}

/// The entry is checked here again, so nothing rests on what the marketplace service says of it.
async fn fetch(context: &Context, id: &str, marketplace: Option<String>) -> Result<(Offer, Export)> {
    let standings = Standings::of(context).await?;
    let installed = standings.origins.iter().filter_map(|origin| origin.entry.as_ref()).find(|entry| entry.id == id);
    let mut sources = context.sources(marketplace.as_deref()).await?;
    // An update comes from where the tool came from.
    if let Some(entry) = installed.filter(|entry| sources.iter().any(|source| source.name() == entry.marketplace)) {
        sources.retain(|source| source.name() == entry.marketplace);
    }
    let requests: Vec<_> = sources.into_iter().map(|source| FetchEntry { source, id: id.into() }).collect();
    let mut found = Vec::new();
    for (request, reply) in
        requests.iter().zip(join_all(requests.iter().map(|request| context.ask_marketplace(request))).await)
    {
        // Going on could take a stranger's entry of that id for the one in the marketplace that is down.
        let advice = if requests.len() > 1 { " To use another marketplace, name it." } else { "" };
        let entry = reply?.map_err(|error| Error { message: error.message + advice, ..error })?;
        found.extend(entry.map(|entry| (request.source.name(), entry)));
    }
    match &found[..] {
        [] => {
            Err(Error::not_found(format!("No marketplace has an entry '{}'. See marketplace_browse.", shorten(id, 80))))
        }
        [(marketplace, entry)] => {
            let (listing, export) = architect_exports::entry::read(id, entry).map_err(Error::invalid)?;
            Ok((standings.offer((*marketplace).into(), listing), export))
        }
        several => {
            let names: Vec<_> = several.iter().map(|(marketplace, _)| *marketplace).collect();
            Err(Error::conflict(format!(
                "Several marketplaces have '{id}'. Give one as marketplace: {}.",
                names.join(", ")
            )))
        }
    }
}

pub async fn marketplace_read(
    context: Context,
    MarketplaceRead { id, marketplace }: MarketplaceRead,
) -> Result<OfferDetail> {
    let (offer, export) = fetch(&context, &id, marketplace).await?;
    Ok(OfferDetail { offer, tools: export.tools().cloned().collect(), unsigned_fields: export.unsigned_fields })
}

pub async fn marketplace_install(context: Context, args: MarketplaceInstall) -> Result<Imported> {
    let (Offer { listing, marketplace, installed, .. }, export) = fetch(&context, &args.id, args.marketplace).await?;
    if args.sha256.is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&listing.sha256)) {
        return Err(Error::conflict(format!(
            "'{}' has changed: that is no longer its sha256. Read it again.",
            listing.id
        )));
    }
    if installed == Some(Installed::SignerChanged) && !(args.accept_new_signer && context.actor.is_person()) {
        return Err(Error::forbidden(format!(
            "'{}' now has a different signer ({}) than the tool that was installed. Only a person can accept that, \
             in the dashboard or with accept_new_signer.",
            listing.id,
            listing.signer.as_deref().unwrap_or("none"),
        )));
    }
    let entry = InstalledEntry { marketplace, id: listing.id, version: listing.version, sha256: listing.sha256 };
    context.import(export, Some(entry), args.overwrite).await
}

pub async fn marketplace_install_remote(
    context: Context,
    MarketplaceInstallRemote { id, overwrite }: MarketplaceInstallRemote,
) -> Result<Imported> {
    marketplace_install(
        context,
        MarketplaceInstall { id, overwrite, marketplace: None, sha256: None, accept_new_signer: false },
    )
    .await
}

pub async fn marketplace_updates(context: Context, _: MarketplaceUpdates) -> Result<Updates> {
    let (standings, mut updates, mut warnings) = (Standings::of(&context).await?, Vec::new(), Vec::new());
    for source in context.sources(None).await? {
        let (marketplace, entries) = (
            source.name().to_owned(),
            standings.origins.iter().filter_map(|origin| Some((&origin.tool_name, origin.entry.as_ref()?))),
        );
        let entries: Vec<_> = entries.filter(|(_, entry)| entry.marketplace == marketplace).collect();
        if entries.is_empty() {
            continue;
        }
        let names = entries.iter().map(|(name, _)| (*name).clone()).collect();
        let listings = match context.ask_marketplace(&FindListings { source, names }).await? {
            Ok(listings) => listings,
            Err(error) => {
                warnings.push(error.message);
                continue;
            }
        };
        for (tool_name, installed) in entries {
            let available = listings
                .iter()
                .find(|listing| listing.name == *tool_name)
                .map(|listing| standings.offer(marketplace.clone(), listing.clone()));
            match available {
                None => warnings.push(format!("'{tool_name}' is no longer in {marketplace}, or is refused there.")),
                Some(Offer { installed: Some(Installed::Current), .. }) => {}
                Some(Offer { installed: Some(Installed::Older), .. }) => warnings
                    .push(format!("{marketplace} now has an older version of '{tool_name}' than the one installed.")),
                Some(available) => {
                    updates.push(Update { tool_name: tool_name.clone(), installed: installed.clone(), available })
                }
            }
        }
    }
    Ok(Updates { updates, warnings: some_unless_empty(warnings) })
}

async fn ask_to_edit(
    context: &Context,
    marketplace: Option<String>,
    id: String,
    edit: EntryEdit,
) -> Result<ConsentState> {
    // An entry's id is its tool's name, and becomes part of a path.
    check_tool_name(&id).map_err(Error::invalid)?;
    let repository = context.repository(marketplace.as_deref())?;
    context.token_for(repository).await?;
    context.ask_for(Wish::EditEntry { marketplace: repository.name.clone(), id, edit }).await
}

pub async fn marketplace_publish(
    context: Context,
    MarketplacePublish { name, author, marketplace }: MarketplacePublish,
) -> Result<ConsentState> {
    let (Listing { sha256, .. }, entry) = context.export_entry(&name, &name, author).await?;
    ask_to_edit(&context, marketplace, name, EntryEdit::Publish { entry, sha256 }).await
}

pub async fn marketplace_delete_remote(
    context: Context,
    MarketplaceDeleteRemote { id, marketplace }: MarketplaceDeleteRemote,
) -> Result<ConsentState> {
    ask_to_edit(&context, marketplace, id, EntryEdit::Remove).await
}

pub async fn report_tool_issue(
    context: Context,
    ReportToolIssue { id, marketplace, .. }: ReportToolIssue,
) -> Result<ConsentState> {
    ask_to_edit(&context, marketplace, id, EntryEdit::Report).await
}

pub async fn publish_tool_stats(
    context: Context,
    PublishToolStats { id, tool_name, marketplace, .. }: PublishToolStats,
) -> Result<ConsentState> {
    context.library.get(&tool_name).await?;
    context.recorder.flush().await;
    let totals = context.store.read().list_tool_stats(Some(&tool_name)).await?.pop().map_or_default(|row| row.totals);
    let usage = Usage {
        total_calls: totals.calls,
        successful_calls: totals.calls - totals.failures,
        failed_calls: totals.failures,
        average_duration_ms: totals.average_ms(),
    };
    ask_to_edit(&context, marketplace, id, EntryEdit::SetUsage(usage)).await
}
