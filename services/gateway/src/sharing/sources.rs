//! The marketplaces that this installation knows, and the way to the service that reaches them.

use std::time::Duration;

use architect_api::marketplace::{Place, Source};
use architect_api::{Error, Result};
use architect_bus::Message;
use architect_model::sharing::{Peer, Repository};

use crate::Gateway;

/// Longer than the service takes to give up on a marketplace.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn peer_token_label(url: &str) -> String {
    format!("peer:{url}")
}

fn is_named(name: &str, wanted: &str) -> bool {
    let bare = |text: &str| {
        text.trim()
            .trim_end_matches('/')
            .rsplit("://")
            .next()
            .unwrap_or_default()
            .trim_start_matches("github.com/")
            .to_lowercase()
    };
    bare(name) == bare(wanted)
}

fn unknown(wanted: Option<&str>) -> Error {
    Error::not_found(match wanted {
        Some(name) => {
            format!("There is no marketplace '{}'. See list_marketplace_peers.", architect_model::shorten(name, 200))
        }
        None => "No marketplace is set up. An operator names GitHub repositories in ARCHITECT_MARKETPLACES.".into(),
    })
}

impl Gateway {
    /// The one that is named, or else all.
    pub(crate) async fn sources(&self, wanted: Option<&str>) -> Result<Vec<Source>> {
        let secrets = self.vault.current().await?;
        let on_github = |repository: &Repository| Source {
            token: secrets.secrets.get(&repository.token_name()).cloned(),
            place: Place::GitHub(repository.clone()),
        };
        let mut sources: Vec<_> = self.options.marketplaces.iter().map(on_github).collect();
        for Peer { url, .. } in self.store.read().list_entries(None).await? {
            sources.push(Source {
                token: self.vault.open_own(&peer_token_label(&url)).await?,
                place: Place::Peer { url },
            });
        }
        sources.retain(|source| wanted.is_none_or(|wanted| is_named(source.name(), wanted)));
        Some(sources).filter(|sources| !sources.is_empty() || wanted.is_none()).ok_or_else(|| unknown(wanted))
    }

    /// The one that is named, or else the first.
    pub(crate) fn repository(&self, wanted: Option<&str>) -> Result<&Repository> {
        let mut repositories = self.options.marketplaces.iter();
        repositories
            .find(|repository| wanted.is_none_or(|wanted| is_named(&repository.name, wanted)))
            .ok_or_else(|| unknown(wanted))
    }

    pub(crate) async fn ask_marketplace<M: Message>(&self, message: &M) -> Result<M::Reply> {
        self.bus.request_watched(None, message, PATIENCE).await.map_err(|error| match error {
            architect_bus::Error::NoResponder(_) => {
                Error::unavailable("The marketplace service is not running. Start one: architect serve marketplace")
            }
            other => Error::unavailable(format!("The marketplace service failed: {other}.")),
        })
    }
}
