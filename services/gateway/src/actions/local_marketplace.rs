//! The marketplace that this installation keeps for its peers, and the peers whose own it reads.

use architect_api::actions::Done;
use architect_api::actions::sharing::*;
use architect_api::{Error, Result};
use architect_model::limits::{SECRET_BYTES, check_size};
use architect_model::sharing::{Listing, Peer, is_safe_for_tokens};
use architect_model::time::Timestamp;
use architect_store::entries::{Key, LocalEntry, Sealed};
use serde_json::json;
use url::Url;

use crate::dispatch::Context;
use crate::sharing::peer_token_label;

pub async fn marketplace_export(
    context: Context,
    MarketplaceExport { name, author }: MarketplaceExport,
) -> Result<Listing> {
    let id = format!("{name}_{}", Timestamp::now().0);
    let (listing, entry) = context.export_entry(&id, &name, author).await?;
    let mut change = context.begin().await?;
    change.put(Key::named(&id), &LocalEntry { listing: listing.clone(), entry }).await?;
    change.commit_as("marketplace_exported", Some(&name), json!({ "id": id })).await.map(|()| listing)
}

pub async fn marketplace_import(
    context: Context,
    MarketplaceImport { id, overwrite }: MarketplaceImport,
) -> Result<Imported> {
    let LocalEntry { entry, .. } =
        context.entry_or_suggest(Key::named(&id), "Entry", |local: &LocalEntry| &local.listing.id).await?;
    context.import(architect_exports::entry::read(&id, &entry).map_err(Error::invalid)?.1, None, overwrite).await
}

pub async fn marketplace_list(context: Context, _: MarketplaceList) -> Result<Listings> {
    Ok(Listings {
        entries: context
            .store
            .read()
            .list_entries::<LocalEntry>(None)
            .await?
            .into_iter()
            .map(|local| local.listing)
            .collect(),
    })
}

pub async fn marketplace_delete(context: Context, MarketplaceDelete { id }: MarketplaceDelete) -> Result<Done> {
    let mut change = context.begin().await?;
    if !change.delete_entry::<LocalEntry>(Key::named(&id)).await? {
        return Err(Error::not_found("The local marketplace has no entry with that id. See marketplace_list."));
    }
    change.commit_as("marketplace_deleted", None, json!({ "id": id })).await?;
    Ok(Done::new(format!("The entry '{id}' is deleted.")))
}

fn peer_url(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        url.password().is_none() && url.username().is_empty() && url.query().is_none() && url.fragment().is_none()
    };
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or_else(|| {
        Error::invalid(
            "A peer's url is that of its dashboard, such as https://architect.example.com, with no password or query.",
        )
    })
}

pub async fn add_marketplace_peer(
    context: Context,
    AddMarketplacePeer { url, label, token }: AddMarketplacePeer,
) -> Result<Done> {
    let (address, token) = (peer_url(&url)?, token.as_deref().map(str::trim).filter(|token| !token.is_empty()));
    if token.is_some() && !is_safe_for_tokens(&address) {
        return Err(Error::invalid(
            "A token would cross the network in the clear. Give the peer's https address, or tunnel it to loopback.",
        ));
    }
    let (url, mut change) = (address.as_str().trim_end_matches('/'), context.begin().await?);
    change.delete_entry::<Sealed>(Key::named(&peer_token_label(url))).await?;
    if let Some(token) = token {
        check_size("The token", token.len(), SECRET_BYTES).map_err(Error::invalid)?;
        let sealed = change.seal_own(&peer_token_label(url), token).await?;
        change.put_entry(sealed.key(), &sealed, None).await?;
    }
    let peer = Peer {
        url: url.into(),
        label: change.clean(label.as_deref()),
        added_by: context.actor.name.clone(),
        added_at: Timestamp::now(),
    };
    change.put(Key::named(url), &peer).await?;
    change.commit_as("peer_added", None, json!({ "url": url })).await?;
    Ok(Done::new(format!("marketplace_browse now lists the tools of {url} too.")))
}

pub async fn remove_marketplace_peer(
    context: Context,
    RemoveMarketplacePeer { url }: RemoveMarketplacePeer,
) -> Result<Done> {
    let (address, mut change) = (peer_url(&url)?, context.begin().await?);
    let url = address.as_str().trim_end_matches('/');
    change.delete_entry::<Sealed>(Key::named(&peer_token_label(url))).await?;
    change.remove::<Peer>(url).await
}

pub async fn list_marketplace_peers(context: Context, _: ListMarketplacePeers) -> Result<Marketplaces> {
    let repositories = context.options.marketplaces.iter().map(|repository| repository.name.clone()).collect();
    Ok(Marketplaces { repositories, peers: context.store.read().list_entries(None).await? })
}
