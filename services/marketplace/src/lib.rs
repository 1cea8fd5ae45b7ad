//! Reads and writes marketplaces: repositories on GitHub, and other Architects.
//!
//! It must never reach Architect's database or keys, nor decide whether a write may be made: a person has done that.

mod copies;
mod download;
mod editing;
mod github;

use std::sync::Arc;

use architect_api::marketplace::{CountCopies, DropCopies, EditEntry, FetchEntry, FindListings, Found, Search};
use architect_api::{Error, Result};
use architect_bus::{Bus, Delivery, Subscription};
use architect_model::search::rank;
use architect_model::sharing::Listing;
use futures_util::future::join_all;
use serde_json::Value;

use crate::copies::{Copies, Freshness};

/// Answers on the bus until it is dropped.
pub struct Service {
    subscriptions: [Subscription; 6],
}

impl Service {
    pub async fn start(bus: Bus) -> std::result::Result<Self, architect_bus::Error> {
        let copies = Arc::new(Copies::default());
        let [for_search, for_find, for_fetch, for_edit, for_count] = std::array::from_fn(|_| copies.clone());
        Ok(Self {
            subscriptions: [
                bus.serve(None, Delivery::OneOf, move |wanted| search(for_search.clone(), wanted)).await?,
                bus.serve(None, Delivery::OneOf, move |wanted| find(for_find.clone(), wanted)).await?,
                bus.serve(None, Delivery::OneOf, move |wanted| fetch(for_fetch.clone(), wanted)).await?,
                bus.serve(None, Delivery::OneOf, move |wanted| edit(for_edit.clone(), wanted)).await?,
                bus.serve(None, Delivery::OneOf, move |CountCopies| std::future::ready(for_count.count())).await?,
                bus.serve(None, Delivery::Everyone, move |DropCopies| {
                    copies.clear();
                    async {}
                })
                .await?,
            ],
        })
    }

    /// Takes no new work, and returns when what it has is done.
    pub async fn finish(self) {
        join_all(self.subscriptions.map(Subscription::drain)).await;
    }
}

/// One marketplace that is down hides no other.
async fn search(copies: Arc<Copies>, Search { sources, query, category, offset, limit, refresh }: Search) -> Found {
    let freshness = if refresh { Freshness::Now } else { Freshness::Recent };
    let (mut catalogs, mut warnings) = (Vec::new(), Vec::new());
    for (source, read) in sources.iter().zip(join_all(sources.iter().map(|source| copies.get(source, freshness))).await)
    {
        let catalog = read.map(Some).unwrap_or_else(|error| {
            let earlier = copies.last(source);
            warnings.push(format!(
                "{error}{}",
                if earlier.is_some() { " Its entries here are from an earlier copy." } else { "" }
            ));
            earlier
        });
        warnings.extend(catalog.as_ref().and_then(|catalog| catalog.describe_refused(source.name())));
        catalogs.extend(catalog.map(|catalog| (source.name(), catalog)));
    }
    let all = catalogs.iter().flat_map(|(name, catalog)| catalog.items.values().map(|item| (*name, item)));
    let mut items: Vec<_> =
        all.filter(|(_, item)| category.is_none_or(|wanted| item.listing.category == wanted)).collect();
    if let Some(query) = query.as_deref().map(str::trim).filter(|query| !query.is_empty()) {
        let mut hits = rank(items.iter().map(|found| (*found, &found.1.terms)).collect(), query);
        hits.iter_mut().filter(|hit| hit.document.1.listing.name == query).for_each(|hit| hit.score *= 2.0);
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        items = hits.into_iter().map(|hit| hit.document).collect();
    }
    let page = items.iter().skip(offset).take(limit).map(|(name, item)| ((*name).to_owned(), item.listing.clone()));
    Found { listings: page.collect(), total: items.len(), warnings }
}

async fn find(copies: Arc<Copies>, FindListings { source, names }: FindListings) -> Result<Vec<Listing>> {
    let catalog = copies.get(&source, Freshness::Now).await?;
    // A peer's ids end in the time of the export.
    let newest = |name: &String| catalog.items.values().rev().find(|item| item.listing.name == *name);
    Ok(names.iter().filter_map(newest).map(|item| item.listing.clone()).collect())
}

async fn fetch(copies: Arc<Copies>, FetchEntry { source, id }: FetchEntry) -> Result<Option<Value>> {
    let catalog = copies.get(&source, Freshness::Now).await?;
    if let Some(reason) = catalog.refused.get(&id) {
        return Err(Error::invalid(format!("'{id}' in {} is refused. {reason}", source.name())));
    }
    catalog.items.get(&id).map(|item| architect_exports::parse(&item.text)).transpose().map_err(Error::invalid)
}

async fn edit(copies: Arc<Copies>, wanted: EditEntry) -> Result<String> {
    let outcome = editing::edit_entry(&wanted).await;
    copies.expire(&wanted.repository.name);
    outcome
}
