//! Fetches packages from the registry that npm's own settings name, and from nowhere else.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use architect_model::limits::{MIB, check_size};
use aws_lc_rs::digest;
use base64::prelude::{BASE64_STANDARD, Engine};
use nodejs_semver::{Range, Version};
use serde::Deserialize;
use url::Url;

const DEFAULT_REGISTRY: &str = "https://registry.npmjs.org/";
const DOWNLOAD_BYTES: usize = 64 * MIB;

pub struct Registry {
    client: reqwest::Client,
    settings: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default, rename = "dist-tags")]
    tags: HashMap<String, String>,
    /// Read one at a time, since old versions have fields of any shape.
    #[serde(default)]
    versions: HashMap<String, Box<serde_json::value::RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub version: String,
    #[serde(default)]
    dependencies: BTreeMap<String, String>,
    #[serde(default)]
    optional_dependencies: BTreeMap<String, String>,
    #[serde(default)]
    peer_dependencies: BTreeMap<String, String>,
    dist: Distribution,
}

#[derive(Deserialize)]
struct Distribution {
    tarball: Url,
    integrity: Option<String>,
    shasum: Option<String>,
}

impl Release {
    pub fn range_of(&self, dependency: &str) -> Option<&String> {
        [&self.dependencies, &self.optional_dependencies, &self.peer_dependencies]
            .into_iter()
            .find_map(|ranges| ranges.get(dependency))
    }
}

pub fn satisfies(version: &str, range: &str) -> bool {
    Version::parse(version).ok().zip(Range::parse(range).ok()).is_some_and(|(version, range)| range.satisfies(&version))
}

/// A tag, such as `latest`, may have stood for any version.
pub fn highest_in<'a>(range: &str, versions: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    versions
        .filter(|version| Range::parse(range).is_err() || satisfies(version, range))
        .max_by_key(|version| Version::parse(version).ok())
}

/// The user's `.npmrc`, overridden by `npm_config_*` variables.
fn read_settings() -> HashMap<String, String> {
    let variables: HashMap<_, _> =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect();
    let overrides = variables
        .iter()
        .filter_map(|(name, value)| Some((name.to_lowercase().strip_prefix("npm_config_")?.to_owned(), value.clone())));
    let overrides: HashMap<_, _> = overrides.collect();
    let path = overrides.get("userconfig").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".npmrc")));
    let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let expand = |value: &str| {
        variables.iter().fold(value.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    };
    let pairs = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
    pairs
        .map(|(name, value)| (name.trim().to_owned(), expand(value.trim().trim_matches('"'))))
        .chain(overrides)
        .collect()
}

impl Registry {
    pub fn new() -> Result<Self, String> {
        let client = reqwest::Client::builder().user_agent("architect").build().map_err(|error| error.to_string())?;
        Ok(Self { client, settings: read_settings() })
    }

    fn base_for(&self, name: &str) -> Result<Url, String> {
        let scoped = name.split_once('/').and_then(|(scope, _)| self.settings.get(&format!("{scope}:registry")));
        let base = scoped.or(self.settings.get("registry")).map_or(DEFAULT_REGISTRY, String::as_str);
        format!("{}/", base.trim_end_matches('/'))
            .parse()
            .map_err(|error| format!("npm's registry setting is not a URL: {error}."))
    }

    /// `None` if the registry has no such thing.
    async fn get(&self, url: Url, accept: &str) -> Result<Option<Vec<u8>>, String> {
        let address = format!("//{}", &url[url::Position::BeforeHost..url::Position::AfterPath]);
        let setting = |name: &str| {
            address.rmatch_indices('/').find_map(|(at, _)| self.settings.get(&format!("{}:{name}", &address[..=at])))
        };
        let authorization = setting("_authToken")
            .map(|token| format!("Bearer {token}"))
            .or(setting("_auth").map(|pair| format!("Basic {pair}")));
        let request = self.client.get(url.clone()).header("accept", accept);
        let request = authorization.into_iter().fold(request, |request, value| request.header("authorization", value));
        let failed = |error: reqwest::Error| {
            format!("The npm registry at {} failed: {}.", url.host_str().unwrap_or_default(), error.without_url())
        };
        let response = request.send().await.map_err(failed)?;
        if response.status() == reqwest::StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let (mut response, mut bytes) = (response.error_for_status().map_err(failed)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            check_size("A download from the npm registry", bytes.len(), DOWNLOAD_BYTES)?;
        }
        Ok(Some(bytes))
    }

    /// `range` may also be a tag. As with npm, `latest` wins if it is in range.
    pub async fn pick(&self, name: &str, range: &str) -> Result<Release, String> {
        let url = self.base_for(name)?.join(&name.replace('/', "%2f")).map_err(|error| error.to_string())?;
        let listing = self.get(url, "application/vnd.npm.install-v1+json, application/json;q=0.8").await?;
        let listing = listing.ok_or_else(|| format!("The npm registry has no package named '{name}'."))?;
        let Listing { tags, versions } = serde_json::from_slice(&listing)
            .map_err(|error| format!("The registry's listing of {name} is not valid: {error}."))?;
        let latest = tags.get("latest");
        let highest = || {
            versions
                .keys()
                .filter(|version| satisfies(version, range))
                .max_by_key(|version| Version::parse(version).ok())
        };
        let picked = tags.get(range).or(latest.filter(|version| satisfies(version, range))).or_else(highest);
        let release = picked.and_then(|version| versions.get(version));
        let release = release.ok_or_else(|| {
            format!(
                "No version of {name} matches '{range}'. The latest is {}.",
                latest.map_or("unknown", String::as_str)
            )
        })?;
        serde_json::from_str(release.get())
            .map_err(|error| format!("The registry's entry for {name} is not valid: {error}."))
    }

    /// The tarball, and the integrity hash that it was checked against.
    pub async fn download(&self, name: &str, release: &Release) -> Result<(Vec<u8>, String), String> {
        let (base, Distribution { tarball, integrity, shasum }) = (self.base_for(name)?, &release.dist);
        let label = format!("{name}@{}", release.version);
        let url = match tarball.as_str().strip_prefix(DEFAULT_REGISTRY) {
            _ if tarball.origin() == base.origin() => Some(tarball.clone()),
            // Mirrors often pass the public registry's addresses on unchanged.
            path => path.and_then(|path| base.join(path).ok()).filter(|url| url.origin() == base.origin()),
        };
        let url = url.ok_or_else(|| {
            format!("{label} is kept outside the npm registry, and packages come from the registry only.")
        })?;
        let bytes =
            self.get(url, "*/*").await?.ok_or_else(|| format!("The npm registry has no tarball for {label}."))?;

        let strongest =
            integrity.iter().flat_map(|hashes| hashes.split_whitespace()).find(|hash| hash.starts_with("sha512-"));
        let actual = format!("sha512-{}", BASE64_STANDARD.encode(digest::digest(&digest::SHA512, &bytes)));
        // Packages from before 2017 have only this.
        let old_hash_fits =
            || shasum.as_ref() == Some(&hex::encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &bytes)));
        if !strongest.map_or_else(old_hash_fits, |expected| expected == actual) {
            return Err(format!("{label} does not match its integrity hash, so it was refused."));
        }
        Ok((bytes, actual))
    }
}
