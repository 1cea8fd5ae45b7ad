//! Signing in through the identity provider, and telling MCP clients where to get its tokens.

use std::collections::HashMap;
use std::sync::Arc;

use architect_api::{Error, ErrorCode};
use architect_keys::{equal_in_constant_time, random_hex};
use architect_model::sha256_hex;
use axum::extract::{Query, RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, header};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Result;
use super::auth::cookie_in;
use crate::Gateway;
use crate::oidc::Provider;

pub const RESOURCE_METADATA: &str = ".well-known/oauth-protected-resource/mcp";
/// Holds a sign-in's PKCE verifier, from which its state and nonce derive. So any replica can finish it.
const COOKIE: &str = "architect_oidc";
const CALLBACK: &str = "oidc/callback";

pub fn routes() -> Router<Arc<Gateway>> {
    let methods = async |State(gateway): State<Arc<Gateway>>| Json(json!({ "oidc": gateway.oidc.is_some() }));
    Router::new()
        .route("/sign-in/methods", get(methods))
        .route("/oidc/start", get(start))
        .route(&format!("/{CALLBACK}"), get(callback))
        .route(&format!("/{RESOURCE_METADATA}"), get(resource_metadata))
        .route("/.well-known/oauth-protected-resource", get(resource_metadata))
}

fn derive(purpose: &str, verifier: &str) -> String {
    sha256_hex(format!("{purpose}:{verifier}"))
}

impl Gateway {
    fn provider(&self) -> architect_api::Result<&Provider> {
        self.oidc.as_ref().ok_or_else(|| Error::not_found("No identity provider is set up. See ARCHITECT_OIDC_ISSUER."))
    }

    fn flow_cookie(&self, value: &str, minutes: i64) -> [(header::HeaderName, String); 1] {
        // Lax, since the browser comes back from the provider's site.
        let cookie = Cookie::build((COOKIE, value)).path("/oidc").http_only(true).same_site(SameSite::Lax);
        let cookie = cookie
            .secure(self.options.public_url.scheme() == "https")
            .max_age(cookie::time::Duration::minutes(minutes));
        [(header::SET_COOKIE, cookie.to_string())]
    }

    /// The page gets one of a few words, so that a link cannot make it say anything else.
    fn failed_sign_in(&self, word: &str, cause: impl std::fmt::Display) -> Redirect {
        tracing::warn!("A sign-in failed. {cause}");
        metrics::counter!("architect_failed_sign_ins_total").increment(1);
        Redirect::to(&self.dashboard_link(&format!("sign-in?error={word}")))
    }
}

/// RFC 9728.
async fn resource_metadata(State(gateway): State<Arc<Gateway>>) -> Result<Response> {
    let (options, resource) = (&gateway.provider()?.options, gateway.dashboard_link("mcp"));
    let (servers, scopes) = ([&options.issuer], Vec::from_iter(options.scopes.split_whitespace()));
    let metadata = json!({
        "resource": resource,
        "resource_name": "Architect",
        "authorization_servers": servers,
        "scopes_supported": scopes,
        "bearer_methods_supported": ["header"],
    });
    Ok(Json(metadata).into_response())
}

async fn start(State(gateway): State<Arc<Gateway>>, RawQuery(query): RawQuery, headers: HeaderMap) -> Result<Response> {
    let (provider, verifier) = (gateway.provider()?, random_hex::<32>());
    // The cookie must be set for the host to which the provider sends the browser back.
    if query.is_none() && headers.get(header::HOST).is_none_or(|host| host != gateway.options.public_url.authority()) {
        return Ok(Redirect::to(&gateway.dashboard_link("oidc/start?moved")).into_response());
    }
    let mut url = match provider.metadata().await {
        Ok(metadata) => metadata.authorization_endpoint.clone(),
        Err(error) => return Ok(gateway.failed_sign_in("provider", error).into_response()),
    };
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &provider.options.client_id),
        ("redirect_uri", &gateway.dashboard_link(CALLBACK)),
        ("scope", &provider.options.scopes),
        ("state", &derive("state", &verifier)),
        ("nonce", &derive("nonce", &verifier)),
        ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
        ("code_challenge_method", "S256"),
    ]);
    Ok((gateway.flow_cookie(&verifier, 10), Redirect::to(url.as_str())).into_response())
}

async fn callback(
    State(gateway): State<Arc<Gateway>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Result<Response> {
    let provider = gateway.provider()?;
    let is_ours = |verifier: &String| {
        query.get("state").is_some_and(|state| equal_in_constant_time(state, &derive("state", verifier)))
    };
    let redirect = match (cookie_in(&headers, COOKIE).filter(is_ours), query.get("code")) {
        (None, _) => gateway.failed_sign_in("expired", "It was not started in this browser in the last ten minutes."),
        (_, None) => gateway.failed_sign_in(
            "refused",
            format!(
                "The provider answered {:?}.",
                query.get("error").map_or_default(|word| architect_model::shorten(word, 80))
            ),
        ),
        (Some(verifier), Some(code)) => {
            let claims =
                provider.redeem(code, &verifier, &derive("nonce", &verifier), &gateway.dashboard_link(CALLBACK)).await;
            match claims.and_then(|claims| provider.actor_of(&claims)) {
                Ok(actor) => Redirect::to(&gateway.create_sign_in_link(actor).await?),
                Err(error) => gateway
                    .failed_sign_in(if error.code == ErrorCode::Forbidden { "no_role" } else { "provider" }, error),
            }
        }
    };
    Ok((gateway.flow_cookie("", 0), redirect).into_response())
}
