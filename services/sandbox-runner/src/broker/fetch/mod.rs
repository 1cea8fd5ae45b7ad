//! The `net` capability: `fetch`, with every hop checked.

mod body;
mod credentials;
mod mocked;

use architect_api::sandbox::{Provisions, Refusal};
use architect_model::capability::{Grants, Reach};
use architect_model::redact::Redactor;
use architect_model::run::Verdict;
use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

pub use body::OpenBodies;

use super::{Answer, Broker, Result, explain, from_egress, not_granted};

const MAX_REDIRECTS: usize = 20;

/// These describe the connection, which is ours. `Host` could also reach another site behind an approved address,
/// and an encoding that we cannot decode could carry a secret past the scrubber.
const OURS_TO_SET: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// Any other header may be a credential, and is dropped when a redirect changes the origin.
const SAFE_ACROSS_ORIGINS: [&str; 5] = ["accept", "accept-language", "content-type", "range", "user-agent"];
/// Many servers treat a request as having the method that one of these names.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];

#[derive(Deserialize)]
pub struct Request {
    url: Url,
    method: String,
    headers: Vec<(String, String)>,
    redirect: Redirect,
    /// The tool wants the whole body with the head.
    whole: bool,
    aws: Option<credentials::Aws>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Redirect {
    Follow,
    Manual,
    Error,
}

impl Request {
    pub fn describe(&self) -> String {
        describe(&self.method, &self.url)
    }
}

fn describe(method: &str, url: &Url) -> String {
    format!("{method} {}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterQuery])
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    status: u16,
    status_text: &'static str,
    headers: Vec<(String, String)>,
    urls: Vec<Url>,
    stream: Option<u32>,
}

/// One request of a chain of redirects.
#[derive(Clone)]
struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

impl Hop {
    fn first(request: &Request, body: Bytes) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in
            request.headers.iter().filter(|(name, _)| !OURS_TO_SET.iter().any(|ours| name.eq_ignore_ascii_case(ours)))
        {
            // In JavaScript, each character of a header stands for one byte.
            let bytes: Option<Vec<u8>> = value.chars().map(|character| u8::try_from(character).ok()).collect();
            let parsed =
                HeaderName::try_from(name).ok().zip(bytes.and_then(|bytes| HeaderValue::from_bytes(&bytes).ok()));
            let (name, value) = parsed.ok_or_else(|| Refusal::failed(format!("The header {name} is not valid.")))?;
            headers.try_append(name, value).map_err(Refusal::failed)?;
        }
        Ok(Self { method: request.method.parse().map_err(Refusal::failed)?, url: request.url.clone(), headers, body })
    }

    fn check(&self, grants: &Grants) -> Result<Reach> {
        check_request(grants, &self.method, &self.url, &self.headers)
    }

    fn redirect(&mut self, status: StatusCode, url: Url) {
        let turns_into_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if turns_into_get {
            (self.method, self.body) = (Method::GET, Bytes::new());
            self.headers.remove(header::CONTENT_TYPE);
        }
        if url.origin() != self.url.origin() {
            let kept = self.headers.iter().filter(|(name, _)| SAFE_ACROSS_ORIGINS.contains(&name.as_str()));
            self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        self.url = url;
    }
}

/// How far the grants let this request reach.
pub fn check_request(grants: &Grants, method: &Method, url: &Url, headers: &HeaderMap) -> Result<Reach> {
    if !matches!(url.scheme(), "http" | "https") || method == Method::CONNECT {
        return Err(Refusal::denied(format!(
            "fetch makes http and https requests only, not {} {}:",
            method,
            url.scheme()
        )));
    }
    let reach_for = |method: &str| {
        let reach = grants.net_scopes().filter_map(|scope| scope.reach(method, url)).max();
        let capability = format!("net:{}", &url[url::Position::BeforeHost..url::Position::AfterPort]);
        reach.ok_or_else(|| {
            not_granted(&format!("send {method} to {}{}", url.origin().ascii_serialization(), url.path()), &capability)
        })
    };
    let overrides = METHOD_OVERRIDES.iter().flat_map(|name| headers.get_all(*name)).map(|value| text_of(value).into());
    for method in overrides.chain(url.query_pairs().filter(|(name, _)| name == "_method").map(|(_, value)| value)) {
        reach_for(&method.to_uppercase())?;
    }
    reach_for(method.as_str())
}

fn text_of(value: &HeaderValue) -> String {
    value.as_bytes().iter().map(|&byte| char::from(byte)).collect()
}

fn holds_a_secret(body: &[u8], provisions: &Provisions) -> bool {
    let redactor = Redactor::new(provisions.secrets.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    redactor.finds_any(body)
}

fn from_reqwest(error: reqwest::Error) -> Refusal {
    // Its URL may hold a secret's real value.
    let error = error.without_url();
    architect_egress::Error::cause_of(&error)
        .map_or_else(|| Refusal::failed(format!("fetch failed: {}", explain(&error))), from_egress)
}

impl Broker<'_> {
    pub(super) async fn fetch(&self, request: Request, body: Bytes) -> Result<Answer> {
        let mut hop = Hop::first(&request, body)?;
        let mut reach = hop.check(&self.run.grants)?;
        let Some(provisions) = self.provisions() else { return self.mocked_fetch(&hop) };
        let mut urls = vec![hop.url.clone()];
        loop {
            let aws = request.aws.as_ref().filter(|_| hop.url.origin() == request.url.origin());
            let response = self.send(&hop, reach, aws, provisions).await?;
            let status = response.status();
            let is_redirect = matches!(status.as_u16(), 301..=303 | 307 | 308) && request.redirect != Redirect::Manual;
            let Some(location) = response.headers().get(header::LOCATION).filter(|_| is_redirect) else {
                let headers = response
                    .headers()
                    .iter()
                    .map(|(name, value)| (self.scrub(name.as_ref()), self.scrub(value.as_bytes())));
                let as_text = |bytes: Vec<u8>| bytes.into_iter().map(char::from).collect();
                let headers = headers.map(|(name, value)| (as_text(name), as_text(value))).collect();
                let (bytes, stream) = self.open_body(response, request.whole).await?;
                let status_text = status.canonical_reason().unwrap_or_default();
                return Ok(Answer::with_bytes(
                    Head { status: status.as_u16(), status_text, headers, urls, stream },
                    bytes,
                ));
            };
            if request.redirect == Redirect::Error || urls.len() > MAX_REDIRECTS {
                return Err(Refusal::failed(format!("fetch failed: {} answered with one redirect too many.", hop.url)));
            }
            let next = hop.url.join(&String::from_utf8_lossy(&self.scrub(location.as_bytes())));
            hop.redirect(
                status,
                next.map_err(|error| {
                    Refusal::failed(format!("fetch failed: a redirect's address is not valid: {error}"))
                })?,
            );
            let leaves_origin = urls.last().is_some_and(|last| last.origin() != hop.url.origin());
            let checked = match leaves_origin && holds_a_secret(&hop.body, provisions) {
                true => Err(Refusal::denied("Its body holds a secret, which is not sent on to another origin.")),
                false => hop.check(&self.run.grants),
            };
            let verdict = if checked.is_ok() { Verdict::Allowed } else { Verdict::Refused };
            self.activity.record("net", &format!("{} (redirect)", describe(hop.method.as_str(), &hop.url)), verdict);
            reach = checked
                .map_err(|refusal| Refusal::denied(format!("The request was redirected. {}", refusal.message)))?;
            urls.push(hop.url.clone());
        }
    }

    async fn send(
        &self,
        hop: &Hop,
        reach: Reach,
        aws: Option<&credentials::Aws>,
        provisions: &Provisions,
    ) -> Result<reqwest::Response> {
        let own_services = self.own_services(provisions);
        let client = self
            .runner
            .shared
            .egress
            .client_for(&hop.url, reach, &own_services)
            .await
            .map_err(|error| from_egress(&error))?;
        let Hop { method, url, mut headers, body } = self.with_credentials(hop.clone(), reach, aws)?;
        if matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            // Some servers refuse an empty body that does not say so.
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        client.request(method, url).headers(headers).body(body).send().await.map_err(from_reqwest)
    }

    fn scrub(&self, bytes: &[u8]) -> Vec<u8> {
        self.stand_ins().scrubber.drain_stream(&mut bytes.to_vec(), true)
    }
}
