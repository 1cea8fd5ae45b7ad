//! The one way out of a session: a proxy that lets through what its owner was granted.

use std::collections::BTreeMap;
use std::sync::Arc;

use architect_api::browser::Obstacle;
use architect_egress::proxy::{Denial, Policy, Target};
use architect_egress::{Egress, OwnService};
use architect_model::capability::{Capability, Endpoint, Grants, NetScope, Reach};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::{Host, Url};

use crate::Result;

const REFUSALS_KEPT: usize = 20;

#[derive(Clone, Default)]
pub struct Rules {
    pub grants: Grants,
    pub narrowed_to: Option<Capability>,
    pub own_services: Vec<OwnService>,
}

pub struct Gate {
    pub egress: Arc<Egress>,
    pub rules: Mutex<Rules>,
    /// The sites that were not reached since the last action, each with the reason.
    pub refusals: Mutex<BTreeMap<String, String>>,
}

pub fn parse_address(text: &str) -> Result<Url> {
    let text = text.trim();
    let is_bare = |url: &Url| url.cannot_be_a_base() && url.path().starts_with(|c: char| c.is_ascii_digit());
    let url = match Url::parse(text) {
        Ok(url) if !is_bare(&url) => Some(url),
        // As a person types it: example.com, or localhost:3000.
        _ => {
            Url::parse(&format!("https://{text}")).ok().filter(|_| !text.starts_with(['/', '.', '-'])).map(|mut url| {
                if !matches!(url.host(), Some(Host::Domain(name)) if name != "localhost") {
                    url.set_scheme("http").ok();
                }
                url
            })
        }
    };
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https") || url.as_str() == "about:blank");
    Ok(url.ok_or("The browser opens only http:// and https:// addresses.")?)
}

impl Rules {
    fn reach(&self, url: &Url) -> Option<Reach> {
        self.grants.browser_sites().filter_map(|sites| sites.tunnel_reach(url)).max()
    }

    fn is_left_out(&self, url: &Url) -> bool {
        matches!(&self.narrowed_to, Some(Capability::Browser(sites)) if sites.tunnel_reach(url).is_none())
    }

    /// Says what must be granted before these addresses and sites can be opened.
    pub async fn check(&self, egress: &Egress, addresses: &[Url], sites: &[String]) -> Result<()> {
        let mut missing = Vec::new();
        for url in addresses {
            let Some((host, port)) = url.host().zip(url.port_or_known_default()) else { continue };
            if self.is_left_out(url) {
                return Err(format!("{host} is not among this session's allowed_domains.").into());
            }
            // Nobody is asked for what can never be granted. Other names are not looked up, which could carry data out.
            if !matches!(host, Host::Domain(name) if name != "localhost") {
                egress.resolve(host, port, Reach::Private, &self.own_services).await?;
            }
            let site = Endpoint::of(url).filter(|_| self.reach(url).is_none());
            missing.extend(site.map(|site| {
                Capability::Browser(NetScope { endpoints: vec![site], methods: Vec::new(), path: None, private: false })
            }));
        }
        for site in sites {
            missing.extend(Some(format!("browser:{site}").parse()?).filter(|site| !self.grants.0.contains(site)));
        }
        if missing.is_empty() { Ok(()) } else { Err(Obstacle::NeedsGrants(missing)) }
    }
}

impl Policy for Gate {
    async fn dial(&self, Target { url, .. }: Target<'_>) -> std::result::Result<TcpStream, Denial> {
        let rules = self.rules.lock().clone();
        let Some(reach) = rules.reach(url).filter(|_| !rules.is_left_out(url)) else {
            return Err(Denial::refused("This site has no grant."));
        };
        self.egress
            .dial(url, reach, &rules.own_services)
            .await
            .map_err(|denial| Denial { message: denial.message.replace("net:", "browser:"), ..denial })
    }

    fn note(&self, Target { url, .. }: Target<'_>, denial: Option<&Denial>) {
        let mut refusals = self.refusals.lock();
        if let Some((site, denial)) = Endpoint::of(url).zip(denial).filter(|_| refusals.len() < REFUSALS_KEPT) {
            refusals.insert(site.to_string(), denial.message.clone());
        }
    }
}
