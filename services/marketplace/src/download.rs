//! Gets all of a marketplace's entries at once.
//!
//! A repository has no index, its listings are capped, and a request for each file would use the rate limit up.
//! So it is read as one archive.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use architect_api::marketplace::{Place, Source};
use architect_api::{Error, ErrorCode, Result};
use architect_model::limits::{MARKETPLACE_BYTES, MARKETPLACE_ENTRY_BYTES, check_size};
use architect_model::sharing::Repository;
use http::{StatusCode, header};
use reqwest::redirect::Policy;
use serde_json::Value;

use crate::github::{GitHub, root_cause};

/// Clients give up on a call at about a minute.
const PATIENCE: Duration = Duration::from_secs(40);
/// An archive may hold more than entries, but not without end.
const UNPACKED_BYTES: usize = 4 * MARKETPLACE_BYTES;

pub struct Download {
    pub etag: Option<String>,
    /// Each entry's id and content.
    pub files: Vec<(String, Vec<u8>)>,
}

/// `None` if the marketplace is still as it was at `etag`.
pub async fn if_changed(source: &Source, etag: Option<&str>) -> Result<Option<Download>> {
    let (name, token) = (source.name(), source.token.as_deref());
    let downloading = async {
        match &source.place {
            Place::Peer { url } => from_peer(url, token).await.map(Some),
            Place::GitHub(repository) => match from_github(repository, token, etag).await {
                // A token that has expired must not shut anyone out of what is public.
                Err(refusal) if refusal.code == ErrorCode::Forbidden && token.is_some() => {
                    from_github(repository, None, etag).await.map_err(|_| refusal)
                }
                other => other,
            },
        }
    };
    let too_slow =
        || Error::unavailable(format!("{name} did not answer within {} seconds. Try again.", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, downloading).await.map_err(|_| too_slow())?
}

async fn from_github(repository: &Repository, token: Option<&str>, etag: Option<&str>) -> Result<Option<Download>> {
    let (github, path) = (GitHub::new(repository, token)?, format!("/repos/{}", repository.path));
    let head = github.get_as(&format!("{path}/commits/HEAD"), "application/vnd.github.sha", etag).await?;
    match head.status {
        StatusCode::NOT_MODIFIED => return Ok(None),
        // It has no commit yet.
        StatusCode::CONFLICT => return Ok(Some(Download { etag: None, files: Vec::new() })),
        _ => github.check(&head)?,
    }
    let commit: String = head.body.iter().copied().map(char::from).take_while(char::is_ascii_hexdigit).collect();
    let answer = github.get(&format!("{path}/tarball/{commit}")).await?;
    // The address that it leads to carries its own credential, and does not get ours.
    let archive = match answer.header(header::LOCATION.as_str()).filter(|_| answer.status == StatusCode::FOUND) {
        Some(address) => read_whole(&repository.name, client()?.get(address)).await?,
        None => github.check(&answer).map(|()| answer.body)?,
    };
    let files = tokio::task::spawn_blocking(move || unpack(&archive)).await.map_err(Error::unavailable)?;
    let files = files
        .map_err(|error| Error::unavailable(format!("The archive of {} cannot be read: {error}", repository.name)))?;
    Ok(Some(Download { etag: head.header(header::ETAG.as_str()).map(Into::into), files }))
}

fn unpack(archive: &[u8]) -> std::io::Result<Vec<(String, Vec<u8>)>> {
    let (mut files, mut kept_bytes, mut all_bytes) = (Vec::new(), 0, 0_usize);
    for file in tar::Archive::new(flate2::read::GzDecoder::new(archive).take(2 * UNPACKED_BYTES as u64)).entries()? {
        let file = file?;
        all_bytes = all_bytes.saturating_add(file.size() as usize);
        check_size("The repository", all_bytes, UNPACKED_BYTES).map_err(std::io::Error::other)?;
        let Some(id) = entry_id(&file.path()?).filter(|_| file.header().entry_type().is_file()) else { continue };
        let mut bytes = Vec::new();
        // One byte more shows that it is too large.
        kept_bytes += file.take(MARKETPLACE_ENTRY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        check_size("The marketplace", kept_bytes, MARKETPLACE_BYTES).map_err(std::io::Error::other)?;
        files.push((id, bytes));
    }
    Ok(files)
}

/// An archive has one folder, which is named for the commit.
fn entry_id(path: &Path) -> Option<String> {
    match path.to_str()?.split('/').collect::<Vec<_>>()[..] {
        [_, "tools", name] => name.strip_suffix(".json").map(Into::into),
        _ => None,
    }
}

async fn from_peer(url: &str, token: Option<&str>) -> Result<Download> {
    let request =
        token.into_iter().fold(client()?.get(format!("{url}/api/marketplace")), reqwest::RequestBuilder::bearer_auth);
    let entries: Vec<Box<serde_json::value::RawValue>> = serde_json::from_slice(&read_whole(url, request).await?)
        .map_err(|_| {
            Error::unavailable(format!("{url} did not answer as an Architect does. Give the address of its dashboard."))
        })?;
    let file = |(place, entry): (usize, Box<serde_json::value::RawValue>)| {
        let id = serde_json::from_str::<Value>(entry.get()).ok().and_then(|entry| entry["id"].as_str().map(Into::into));
        (id.unwrap_or_else(|| format!("#{place}")), entry.get().into())
    };
    Ok(Download { etag: None, files: entries.into_iter().enumerate().map(file).collect() })
}

fn client() -> Result<reqwest::Client> {
    reqwest::Client::builder().user_agent("architect").redirect(Policy::none()).build().map_err(Error::unavailable)
}

async fn read_whole(name: &str, request: reqwest::RequestBuilder) -> Result<Vec<u8>> {
    let failed = |error: reqwest::Error| {
        Error::unavailable(format!("{name} could not be read: {}.", root_cause(&error.without_url())))
    };
    let (mut response, mut bytes) = (request.send().await.map_err(failed)?, Vec::new());
    match response.status() {
        StatusCode::UNAUTHORIZED => {
            return Err(Error::forbidden(format!("{name} refused the token (401). Get a new one from its admin.")));
        }
        status if !status.is_success() => {
            return Err(Error::unavailable(format!("{name} answered {status}. Try again later.")));
        }
        _ => {}
    }
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        check_size(name, bytes.len(), MARKETPLACE_BYTES).map_err(Error::unavailable)?;
    }
    Ok(bytes)
}
