//! `fetch` in a test that has no real rights.

use architect_api::sandbox::Refusal;
use architect_model::capability::wildcard_matches;
use architect_model::testing::{FetchMock, as_base64, content_bytes};
use serde_json::{Value, json};
use url::{Position, Url};

use super::{Head, Hop};
use crate::broker::{Answer, Broker, Result};

impl Broker<'_> {
    pub(super) fn mocked_fetch(&self, hop: &Hop) -> Result<Answer> {
        let fits = |mock: &FetchMock| {
            mock.method.iter().all(|method| method.eq_ignore_ascii_case(hop.method.as_str()))
                && url_fits(&mock.url, &hop.url)
        };
        // A mock that names the query is meant for that request, wherever it stands in the list.
        let mock = self.pick_mock(|mocks| &mocks.fetch, |mock| mock.url.contains('?') && fits(mock));
        let mock = mock.or_else(|| self.pick_mock(|mocks| &mocks.fetch, fits)).ok_or_else(|| {
            let example =
                json!({ "fetch": [{ "url": hop.url, "method": hop.method.as_str(), "status": 200, "body": {} }] });
            Refusal::unmocked(&format!("{} {}", hop.method, hop.url), example)
        })?;
        let mut headers: Vec<_> =
            mock.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
        if let Some(body) = mock.body.as_ref().filter(|_| headers.iter().all(|(name, _)| name != "content-type")) {
            let content_type = match body {
                Value::String(_) => "text/plain; charset=utf-8",
                _ if as_base64(body).is_some() => "application/octet-stream",
                _ => "application/json",
            };
            headers.push(("content-type".into(), content_type.into()));
        }
        let status = http::StatusCode::from_u16(mock.status.unwrap_or(200)).map_err(Refusal::failed)?;
        let bytes = mock.body.as_ref().map(content_bytes).transpose().map_err(Refusal::failed)?.unwrap_or_default();
        let status_text = status.canonical_reason().unwrap_or_default();
        Ok(Answer::with_bytes(
            Head { status: status.as_u16(), status_text, headers, urls: vec![hop.url.clone()], stream: None },
            bytes,
        ))
    }
}

/// The request must have each query parameter that the pattern has, in any order and however it is encoded.
fn url_fits(pattern: &str, url: &Url) -> bool {
    let (address, query) = pattern.split_once('?').unwrap_or((pattern, ""));
    let actual = &url[..Position::AfterPath];
    let address_fits =
        wildcard_matches(address, actual) || Url::parse(address).is_ok_and(|parsed| parsed.as_str() == actual);
    let has = |name: &str, value: &str| {
        name == "*" || url.query_pairs().any(|pair| pair.0 == name && wildcard_matches(value, &pair.1))
    };
    address_fits && url::form_urlencoded::parse(query.as_bytes()).all(|(name, value)| has(&name, &value))
}
