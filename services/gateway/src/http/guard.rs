//! Keeps other web pages in the user's browser from reaching the server, or from framing it.

use std::sync::Arc;

use architect_api::Error;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::uri::Authority;
use http::{HeaderValue, header};

use super::Result;
use crate::Gateway;

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// The dashboard's own page adds a nonce for the styles that its editor writes.
pub const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; font-src 'self'; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'; style-src 'self'";

pub async fn check_host_and_origin(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let options = &gateway.options;
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let authority = header(header::HOST).unwrap_or_default();
    // A page can point its own name at this machine. It cannot make the browser send one of ours.
    let mut ours = LOOPBACK_NAMES
        .into_iter()
        .chain(options.public_url.host_str())
        .chain(options.allowed_hosts.iter().map(String::as_str));
    if !authority
        .parse::<Authority>()
        .is_ok_and(|authority| ours.any(|name| name.eq_ignore_ascii_case(authority.host())))
    {
        return Err(Error::forbidden(
            "This server does not answer to that Host. Set ARCHITECT_PUBLIC_URL or ARCHITECT_ALLOWED_HOSTS.",
        )
        .into());
    }
    let is_ours = |origin: &str| {
        origin == options.public_url.origin().ascii_serialization()
            || origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(authority))
    };
    if !header(header::ORIGIN).is_none_or(is_ours) {
        return Err(Error::forbidden("Requests from other web origins are refused.").into());
    }

    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    Ok(response)
}
