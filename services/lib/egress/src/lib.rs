//! Decides which addresses a tool's traffic may be sent to, and makes the connections.
//!
//! It must never know which tool is asking. The check is on the address that is really dialled, not on its name.

mod addresses;
pub mod proxy;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use architect_model::capability::Reach;
use url::{Host, Url};

pub use addresses::OwnService;

/// Looks a name up. Tests give their own.
pub type Resolver = Arc<dyn Fn(String) -> Pin<Box<dyn Future<Output = io::Result<Vec<IpAddr>>> + Send>> + Send + Sync>;

pub fn system_resolver() -> Resolver {
    Arc::new(|name| {
        Box::pin(async move { Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect()) })
    })
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is a loopback or private address. Name it in the capability, as in net:{0}, or end the capability in +private."
    )]
    Private(IpAddr),
    #[error("{0} is a link-local, metadata or special address, which no tool may reach.")]
    Special(IpAddr),
    #[error("{0} is one of Architect's own services, which no tool may reach.")]
    OwnService(SocketAddr),
    #[error("Nothing on port {1} is reached while {0}, one of Architect's own services, does not resolve from here.")]
    OwnServiceNotFound(String, u16),
    #[error("The host {host} was not found: {reason}")]
    NotFound { host: String, reason: String },
    #[error("The HTTP client could not be set up: {0}")]
    Client(String),
}

impl Error {
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Private(_) | Self::Special(_) | Self::OwnService(_))
    }

    /// The error of this crate behind a failed request, if there is one.
    pub fn cause_of<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        std::iter::successors(Some(error), |error| error.source()).find_map(|error| error.downcast_ref())
    }
}

pub struct Egress {
    resolver: Resolver,
    /// A pool of connections for each rule, so that one opened under a wide grant never serves a narrow one.
    clients: Mutex<HashMap<Rule, reqwest::Client>>,
}

/// All that decides whether an address may be dialled.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Rule {
    reach: Reach,
    /// Our own services on the port in question.
    own: Vec<OwnService>,
}

impl Rule {
    fn new(reach: Reach, own: &[OwnService], port: u16) -> Self {
        Self { reach, own: own.iter().filter(|service| service.port == port).cloned().collect() }
    }

    /// Fails if any address is out of bounds: a name with a public and a private address is not to be trusted.
    async fn resolve(&self, resolver: &Resolver, host: Host<&str>) -> Result<Vec<IpAddr>, Error> {
        let found = addresses::resolve(resolver, host).await?;
        for &address in &found {
            addresses::check_reach(address, self.reach)?;
            for service in &self.own {
                service.check_is_not(resolver, address).await?;
            }
        }
        Ok(found)
    }
}

struct CheckedResolver(Rule, Resolver);

impl reqwest::dns::Resolve for CheckedResolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let (rule, resolver) = (self.0.clone(), self.1.clone());
        Box::pin(async move {
            let found = rule.resolve(&resolver, Host::Domain(name.as_str())).await?;
            Ok(Box::new(found.into_iter().map(|address| SocketAddr::new(address, 0))) as reqwest::dns::Addrs)
        })
    }
}

impl Egress {
    pub fn new(resolver: Resolver) -> Self {
        Self { resolver, clients: Mutex::default() }
    }

    /// The addresses to dial for `host`, for callers that connect by themselves.
    pub async fn resolve(
        &self,
        host: Host<&str>,
        port: u16,
        reach: Reach,
        own: &[OwnService],
    ) -> Result<Vec<SocketAddr>, Error> {
        let found = Rule::new(reach, own, port).resolve(&self.resolver, host).await?;
        Ok(found.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    /// A client for one request to `url`. It follows no redirect: each hop is the caller's to check.
    pub async fn client_for(&self, url: &Url, reach: Reach, own: &[OwnService]) -> Result<reqwest::Client, Error> {
        let rule = Rule::new(reach, own, url.port_or_known_default().unwrap_or_default());
        // The client asks its resolver about names only.
        if let Some(address @ (Host::Ipv4(_) | Host::Ipv6(_))) = url.host() {
            rule.resolve(&self.resolver, address).await?;
        }
        let mut clients = self.clients.lock().expect("no holder of this lock panics");
        if let Some(client) = clients.get(&rule) {
            return Ok(client.clone());
        }
        let client = reqwest::Client::builder()
            .dns_resolver(CheckedResolver(rule.clone(), self.resolver.clone()))
            .redirect(reqwest::redirect::Policy::none())
            // A proxy would dial addresses that we never see.
            .no_proxy()
            .user_agent(concat!("architect/", env!("CARGO_PKG_VERSION")))
            .pool_idle_timeout(Duration::from_secs(4))
            .build()
            .map_err(|error| Error::Client(error.to_string()))?;
        clients.insert(rule, client.clone());
        Ok(client)
    }
}
