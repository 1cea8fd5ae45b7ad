//! A shared tool: who signed it, where it is offered, and how it is listed there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::definition::{Category, Definition};
use crate::time::Timestamp;
use crate::version::Package;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SharedTool {
    #[serde(flatten)]
    pub definition: Definition,
    /// Its number where it was exported.
    pub version: u32,
    /// The exact npm packages that it is installed with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Package>,
}

/// A marketplace's entry without its code.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub id: String,
    pub name: String,
    pub description: String,
    pub author: String,
    pub version: String,
    pub category: Category,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// What the tool, and those bundled with it, would ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// The fingerprint of the key that signed it, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
    /// Names this exact content.
    pub sha256: String,
    /// Unsigned, like `usage`: whoever can write to the marketplace can set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reports: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub total_calls: i64,
    pub successful_calls: i64,
    pub failed_calls: i64,
    pub average_duration_ms: f64,
}

/// Where an imported tool came from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub tool_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
    /// It has the original's signature, which leaves out its tests and description.
    pub is_partly_signed: bool,
    /// Absent for a file, and for a tool that came bundled with another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<InstalledEntry>,
    /// The version here that it became.
    pub version: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct InstalledEntry {
    pub marketplace: String,
    pub id: String,
    pub version: String,
    pub sha256: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TrustedSigner {
    pub fingerprint: String,
    pub name: String,
    pub trusted_by: String,
    pub trusted_at: Timestamp,
}

/// Another Architect, whose local marketplace this one can install from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Peer {
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub added_by: String,
    pub added_at: Timestamp,
}

/// A marketplace on GitHub or GitHub Enterprise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Repository {
    /// `owner/repo`, after its host unless that is github.com.
    pub name: String,
    /// `owner/repo`.
    pub path: String,
    pub api: String,
    host: String,
}

impl Repository {
    /// Each host has a secret of its own, so that no token goes to another.
    pub fn token_name(&self) -> String {
        if self.host == "github.com" { "GITHUB_TOKEN".into() } else { format!("GITHUB_TOKEN/{}", self.host) }
    }
}

impl std::str::FromStr for Repository {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = || format!("'{text}' is not owner/repo or https://HOST/owner/repo");
        let address = match text.trim_end_matches('/').matches('/').count() {
            _ if text.contains("://") => text.into(),
            1 => format!("https://github.com/{text}"),
            _ => format!("https://{text}"),
        };
        let url = Url::parse(&address)
            .ok()
            .filter(|url| is_safe_for_tokens(url) && url.username().is_empty())
            .ok_or_else(form)?;
        let (host, path) = (
            url.host_str().ok_or_else(form)?.trim_start_matches("www."),
            url.path().trim_matches('/').trim_end_matches(".git"),
        );
        if path.split('/').count() != 2 || !path.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)) {
            return Err(form());
        }
        let (name, api) = match host {
            "github.com" => (path.into(), "https://api.github.com".into()),
            _ if host.ends_with(".ghe.com") => (format!("{host}/{path}"), format!("https://api.{host}")),
            _ => (format!("{}/{path}", url.authority()), format!("{}/api/v3", url.origin().ascii_serialization())),
        };
        Ok(Self { name, path: path.into(), api, host: host.into() })
    }
}

/// Whether what is sent there stays off the network, or crosses it encrypted.
pub fn is_safe_for_tokens(url: &Url) -> bool {
    match (url.scheme(), url.host()) {
        ("https", _) => true,
        ("http", Some(Host::Domain(name))) => name == "localhost",
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    }
}
