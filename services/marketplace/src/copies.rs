//! A checked copy of each marketplace, kept in memory and renewed when its ETag moves.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::marketplace::{Place, Source};
use architect_api::{Error, Result};
use architect_model::limits::{MARKETPLACE_ENTRY_BYTES, check_size};
use architect_model::search::Terms;
use architect_model::sharing::Listing;
use architect_model::shorten;
use parking_lot::Mutex;

use crate::download::{self, Download};

/// Without a token GitHub allows 60 requests an hour, and counts those that it answers with 304 too.
const RECENT: Duration = Duration::from_mins(5);

const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Recent,
    Now,
}

pub struct Item {
    pub listing: Listing,
    pub terms: Terms,
    pub text: String,
}

#[derive(Default)]
pub struct Catalog {
    pub items: BTreeMap<String, Item>,
    /// The ids of bad entries, each with the reason.
    pub refused: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Copy {
    catalog: Arc<Catalog>,
    etag: Option<String>,
    /// What was read with one token is not shown under another.
    token: Option<String>,
    /// `None` once we have written to the marketplace.
    checked_at: Option<Instant>,
}

struct Failure {
    error: Error,
    token: Option<String>,
    at: Instant,
}

#[derive(Default)]
pub struct Copies {
    copies: Mutex<HashMap<String, Copy>>,
    /// So that callers who come together share one download, or its failure.
    renewals: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Failure>>>>>,
}

impl Copies {
    pub fn count(&self) -> usize {
        self.copies.lock().values().map(|copy| copy.catalog.items.len()).sum()
    }

    pub fn clear(&self) {
        self.copies.lock().clear();
    }

    pub fn expire(&self, name: &str) {
        self.copies.lock().get_mut(name).into_iter().for_each(|copy| copy.checked_at = None);
    }

    fn copy_of(&self, source: &Source) -> Option<Copy> {
        self.copies.lock().get(source.name()).filter(|copy| copy.token == source.token).cloned()
    }

    pub fn last(&self, source: &Source) -> Option<Arc<Catalog>> {
        self.copy_of(source).map(|copy| copy.catalog)
    }

    pub async fn get(&self, source: &Source, freshness: Freshness) -> Result<Arc<Catalog>> {
        let (asked_at, renewal) =
            (Instant::now(), self.renewals.lock().entry(source.name().into()).or_default().clone());
        let mut last_failure = renewal.lock().await;
        let (known, checked_at) = (self.copy_of(source), Some(Instant::now()));
        let is_fresh = |copy: &&Copy| {
            copy.checked_at
                .is_some_and(|at| at >= asked_at || (freshness == Freshness::Recent && at.elapsed() < RECENT))
        };
        if let Some(copy) = known.as_ref().filter(is_fresh) {
            return Ok(copy.catalog.clone());
        }
        let is_recent =
            |at: Instant| at >= asked_at || (freshness == Freshness::Recent && at.elapsed() < REST_AFTER_FAILURE);
        if let Some(failure) =
            last_failure.as_ref().filter(|failure| failure.token == source.token && is_recent(failure.at))
        {
            return Err(failure.error.clone());
        }
        let download = download::if_changed(source, known.as_ref().and_then(|copy| copy.etag.as_deref())).await;
        *last_failure = download.as_ref().err().map(|error| Failure {
            error: error.clone(),
            token: source.token.clone(),
            at: Instant::now(),
        });
        let copy = match (download?, known) {
            (Some(Download { etag, files }), _) => {
                let ids_are_names = matches!(source.place, Place::GitHub(_));
                let checking = tokio::task::spawn_blocking(move || Catalog::of(files, ids_are_names));
                Copy {
                    catalog: Arc::new(checking.await.map_err(Error::unavailable)?),
                    etag,
                    token: source.token.clone(),
                    checked_at,
                }
            }
            (None, Some(known)) => Copy { checked_at, ..known },
            (None, None) => return Err(Error::unavailable(format!("{} sent nothing.", source.name()))),
        };
        self.copies.lock().insert(source.name().into(), copy.clone());
        Ok(copy.catalog)
    }
}

impl Catalog {
    fn of(files: Vec<(String, Vec<u8>)>, ids_are_names: bool) -> Self {
        let mut catalog = Self::default();
        for (id, bytes) in files {
            match read_item(&id, bytes, ids_are_names) {
                Ok(item) => drop(catalog.items.insert(id, item)),
                Err(reason) => drop(catalog.refused.insert(id, reason)),
            }
        }
        catalog
    }

    pub fn describe_refused(&self, marketplace: &str) -> Option<String> {
        let ids: Vec<_> = self.refused.keys().take(5).map(|id| shorten(id, 80)).collect();
        (!ids.is_empty()).then(|| {
            format!(
                "Bad entries left out of {marketplace}: {}, such as {}. marketplace_read says why.",
                self.refused.len(),
                ids.join(", ")
            )
        })
    }
}

fn read_item(id: &str, bytes: Vec<u8>, id_is_name: bool) -> std::result::Result<Item, String> {
    check_size("The entry", bytes.len(), MARKETPLACE_ENTRY_BYTES)?;
    let text = String::from_utf8(bytes).map_err(|_| "It is not UTF-8 text.")?;
    let (listing, export) = architect_exports::entry::read(id, &architect_exports::parse(&text)?)?;
    // Installing it would make, or replace, another tool than the one that was asked for.
    if id_is_name && listing.name != id {
        return Err(format!("It holds a tool of another name, '{}'.", listing.name));
    }
    Ok(Item { terms: Terms::of(&export.tool.definition), listing, text })
}
