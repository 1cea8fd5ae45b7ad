//! Which requests a `net` capability covers.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NetScope {
    /// Never empty: "any host" is [`HostPattern::Any`].
    pub endpoints: Vec<Endpoint>,
    pub methods: Vec<String>,
    pub path: Option<String>,
    pub private: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub host: HostPattern,
    pub port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HostPattern {
    Any,
    /// Every name below this domain, but not the domain itself.
    Subdomains(String),
    Exact(Host),
}

/// Which addresses a host may turn out to have. Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reach {
    Public,
    Loopback,
    Private,
}

impl Endpoint {
    /// The site to ask for in order to open `url`. On this machine or at a bare address, each port is a site of its own.
    pub fn of(url: &Url) -> Option<Self> {
        let (host, port) = (url.host()?.to_owned(), url.port_or_known_default());
        let site: Self = super::parse::parse_endpoint(&host.to_string())
            .ok()
            .filter(|site| matches!(site.host, HostPattern::Exact(_)))?;
        Some(Self { port: port.filter(|port| site.reach() != Reach::Public || ![80, 443].contains(port)), ..site })
    }

    pub fn matches(&self, url: &Url) -> bool {
        let Some(host) = url.host() else { return false };
        let host_matches = match (&self.host, host) {
            (HostPattern::Any, _) => true,
            (HostPattern::Subdomains(parent), Host::Domain(name)) => {
                name.trim_end_matches('.').strip_suffix(parent.as_str()).is_some_and(|front| front.ends_with('.'))
            }
            (HostPattern::Subdomains(_), _) => false,
            (HostPattern::Exact(Host::Domain(granted)), Host::Domain(name)) => granted == name.trim_end_matches('.'),
            (HostPattern::Exact(granted), host) => *granted == host,
        };
        host_matches && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }

    fn reach(&self) -> Reach {
        match &self.host {
            HostPattern::Exact(Host::Ipv4(_) | Host::Ipv6(_)) => Reach::Private,
            HostPattern::Exact(Host::Domain(name)) if name == "localhost" => Reach::Loopback,
            _ => Reach::Public,
        }
    }
}

impl NetScope {
    /// How far this scope lets a request reach, or `None` if it does not cover the request.
    pub fn reach(&self, method: &str, url: &Url) -> Option<Reach> {
        let method_matches = self.methods.is_empty() || self.methods.iter().any(|granted| granted == method);
        let path_matches = self.path.as_ref().is_none_or(|pattern| path_matches(pattern, url.path()));
        if method_matches && path_matches { self.host_reach(url) } else { None }
    }

    /// The same for a tunnel. Its requests cannot be seen, so a scope that limits them covers none.
    pub fn tunnel_reach(&self, url: &Url) -> Option<Reach> {
        if self.methods.is_empty() && self.path.is_none() { self.host_reach(url) } else { None }
    }

    fn host_reach(&self, url: &Url) -> Option<Reach> {
        let reach = self.endpoints.iter().filter(|endpoint| endpoint.matches(url)).map(Endpoint::reach).max()?;
        Some(if self.private { Reach::Private } else { reach })
    }
}

/// `*` and `{name}` stay within a segment, and `**` crosses them.
fn path_matches(pattern: &str, path: &str) -> bool {
    // Servers differ in what they decode before they resolve `..`, so a path that could hold one matches nothing.
    let once = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    if twice.split(['/', '\\', ';']).any(|segment| segment == "..") {
        return false;
    }
    let mut steps = Vec::new();
    let mut rest = pattern.as_bytes();
    while let Some(&first) = rest.first() {
        let placeholder_end = rest.iter().position(|&byte| byte == b'}').filter(|_| first == b'{');
        let used = if rest.starts_with(b"**") {
            steps.push(Step::Run { crosses_slash: true });
            2
        } else if first == b'*' {
            steps.push(Step::Run { crosses_slash: false });
            1
        } else if let Some(end) = placeholder_end {
            steps.extend([Step::NotSlash, Step::Run { crosses_slash: false }]);
            end + 1
        } else {
            steps.push(Step::Byte(first));
            1
        };
        rest = &rest[used..];
    }
    steps_match(&steps, path.as_bytes())
        || (once.matches('/').count() == path.matches('/').count() && steps_match(&steps, once.as_bytes()))
}

/// Whether `text` fits `pattern`, in which `*` stands for anything.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let step = |byte| if byte == b'*' { Step::Run { crosses_slash: true } } else { Step::Byte(byte) };
    steps_match(&pattern.bytes().map(step).collect::<Vec<_>>(), text.as_bytes())
}

enum Step {
    Byte(u8),
    NotSlash,
    Run { crosses_slash: bool },
}

/// Tracks every position that the pattern could have reached, so no pattern takes exponential time.
fn steps_match(steps: &[Step], text: &[u8]) -> bool {
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    for step in steps {
        if let Step::Run { crosses_slash } = step {
            for (at, &byte) in text.iter().enumerate() {
                reached[at + 1] |= reached[at] && (*crosses_slash || byte != b'/');
            }
            continue;
        }
        for (at, &byte) in text.iter().enumerate().rev() {
            reached[at + 1] = reached[at] && if let Step::Byte(wanted) = step { byte == *wanted } else { byte != b'/' };
        }
        reached[0] = false;
    }
    reached[text.len()]
}
