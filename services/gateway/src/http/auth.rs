//! Who is calling: a bearer token, a browser session or, on `/mcp`, the identity provider's access token.
//!
//! A session has two halves: an HttpOnly cookie, and a key that the page sends in a header. The key stops forged
//! requests. It also matters because browsers send a cookie to every port of a host, and so to any other local server.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use architect_api::{Error, ErrorCode};
use architect_keys::{equal_in_constant_time, random_hex};
use architect_model::actor::{Actor, Role};
use architect_model::sha256_hex;
use architect_model::time::Timestamp;
use architect_store::credentials::{SignIn, SignInKind};
use axum::Json;
use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, Method, header};
use serde_json::json;

use super::body::JsonBody;
use super::oidc::RESOURCE_METADATA;
use super::{Refused, Result};
use crate::Gateway;

const SESSION_KEY_HEADER: &str = "x-csrf-token";
/// Anyone may try to sign in, so far less is read than on other routes.
const SIGN_IN_BYTES: usize = 4096;
const LINK_LIFE: Duration = Duration::from_mins(15);
const SESSION_LIFE: Duration = Duration::from_hours(7 * 24);
/// The provider is then asked again, so that a role taken away there ends here.
const OIDC_SESSION_LIFE: Duration = Duration::from_hours(12);

pub type Peer = ConnectInfo<SocketAddr>;

fn unauthenticated(message: &str) -> Error {
    Error::new(ErrorCode::Unauthenticated, message)
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn cookie_in(headers: &HeaderMap, name: &str) -> Option<String> {
    let values = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    values
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().into())
}

impl Gateway {
    /// It works once. The code is in the fragment, which browsers send to no server and write to no log.
    pub async fn create_sign_in_link(&self, actor: Actor) -> architect_api::Result<String> {
        let (code, mut queries) = (random_hex::<32>(), self.store.begin().await?);
        queries
            .insert_sign_in(
                SignInKind::Link,
                &sha256_hex(&code),
                &SignIn { actor, token_name: None },
                Timestamp::now().plus(LINK_LIFE),
            )
            .await?;
        queries.commit().await?;
        Ok(self.dashboard_link(&format!("sign-in#{code}")))
    }

    async fn holder_of(&self, token: &str, from: IpAddr) -> Result<SignIn> {
        let hash = sha256_hex(token);
        if self.options.dashboard_secret.as_ref().is_some_and(|secret| {
            equal_in_constant_time(&sha256_hex(secret), &hash) && !self.failed_sign_ins.is_shut_out(from)
        }) {
            return Ok(SignIn { actor: Actor::new("DASHBOARD_SECRET", Role::Admin), token_name: None });
        }
        let row = self
            .store
            .read()
            .find_token(&hash)
            .await?
            .ok_or_else(|| self.failed_sign_ins.count(from, &hash, "That token is not valid, or was revoked."))?;
        let personas = row.persona.into_iter().chain(row.active_persona).collect();
        Ok(SignIn {
            actor: Actor { personas, ..Actor::new(format!("token:{}", row.name), row.role) },
            token_name: Some(row.name),
        })
    }

    /// Named for the port, so that two servers on one host do not sign each other out.
    fn cookie_name(&self) -> String {
        format!("architect_session_{}", self.options.public_url.port_or_known_default().unwrap_or_default())
    }

    /// Changing `DASHBOARD_SECRET` ends every session, those made from the old one among them.
    fn session_hash(&self, cookie: &str, key: &str) -> String {
        sha256_hex(json!([cookie, key, self.options.dashboard_secret]).to_string())
    }

    fn session_hash_of(&self, headers: &HeaderMap) -> Option<String> {
        let cookie = cookie_in(headers, &self.cookie_name())?;
        Some(self.session_hash(&cookie, headers.get(SESSION_KEY_HEADER)?.to_str().ok()?))
    }

    pub(super) async fn authenticate(&self, headers: &HeaderMap, from: IpAddr) -> Result<Actor> {
        if let Some(token) = bearer_token(headers) {
            return Ok(self.holder_of(token, from).await?.actor);
        }
        let missing = || {
            unauthenticated(
                "Sign in, or send a token as Authorization: Bearer. Make one with: architect token create --role ROLE",
            )
        };
        let session = self
            .store
            .read()
            .find_sign_in(SignInKind::Session, &self.session_hash_of(headers).ok_or_else(missing)?)
            .await?;
        Ok(session.ok_or_else(|| unauthenticated("This session has ended. Sign in again."))?.actor)
    }

    fn session_cookie(&self, value: String, life: Duration) -> [(header::HeaderName, String); 1] {
        let cookie =
            Cookie::build((self.cookie_name(), value)).path("/api").http_only(true).same_site(SameSite::Strict);
        let cookie = cookie
            .secure(self.options.public_url.scheme() == "https")
            .max_age(cookie::time::Duration::seconds(life.as_secs() as i64));
        [(header::SET_COOKIE, cookie.to_string())]
    }
}

fn refuse_peer(actor: &Actor) -> Result<()> {
    match actor.role {
        Role::Peer => Err(Error::forbidden("A peer's token only reads GET /api/marketplace.").into()),
        _ => Ok(()),
    }
}

pub async fn require_credential(
    State(gateway): State<Arc<Gateway>>,
    peer: Peer,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let actor = gateway.authenticate(request.headers(), peer.ip()).await?;
    if (request.method(), request.uri().path()) != (&Method::GET, "/marketplace") {
        refuse_peer(&actor)?;
    }
    request.extensions_mut().insert(actor);
    Ok(next.run(request).await)
}

pub async fn require_token(
    State(gateway): State<Arc<Gateway>>,
    peer: Peer,
    mut request: Request,
    next: Next,
) -> Response {
    let actor = match (bearer_token(request.headers()), &gateway.oidc) {
        (None, _) => Err(unauthenticated(
            "Send a token as Authorization: Bearer. Make one with: architect token create --role agent",
        )
        .into()),
        (Some(token), Some(provider)) if jsonwebtoken::decode_header(token).is_ok() => provider
            .verify(token, &provider.options.audience)
            .await
            .and_then(|claims| provider.actor_of(&claims))
            .map_err(Refused),
        (Some(token), _) => gateway.holder_of(token, peer.ip()).await.map(|holder| holder.actor),
    };
    match actor.and_then(|actor| refuse_peer(&actor).map(|()| actor)) {
        Ok(actor) => {
            request.extensions_mut().insert(actor.at_most_agent());
            next.run(request).await
        }
        Err(refusal) if refusal.0.code == ErrorCode::Unauthenticated && gateway.oidc.is_some() => {
            let challenge = format!("Bearer resource_metadata=\"{}\"", gateway.dashboard_link(RESOURCE_METADATA));
            ([(header::WWW_AUTHENTICATE, challenge)], refusal).into_response()
        }
        Err(refusal) => refusal.into_response(),
    }
}

/// Takes `{link}` or `{token}`, sets the cookie, and answers `{csrf_token}`.
pub async fn sign_in(
    State(gateway): State<Arc<Gateway>>,
    peer: Peer,
    JsonBody(body): JsonBody<SIGN_IN_BYTES>,
) -> Result<Response> {
    let link_hash = body["link"].as_str().map(sha256_hex);
    let spent = || {
        gateway.failed_sign_ins.count(
            peer.ip(),
            link_hash.as_deref().unwrap_or_default(),
            "This link has been used or has expired. Get a new one with: architect dashboard",
        )
    };

    let holder = match (&link_hash, body["token"].as_str()) {
        (Some(hash), _) => gateway.store.read().find_sign_in(SignInKind::Link, hash).await?.ok_or_else(spent)?,
        (None, token) => gateway.holder_of(token.unwrap_or_default().trim(), peer.ip()).await?,
    };
    refuse_peer(&holder.actor)?;
    let life = if holder.actor.name.starts_with(crate::oidc::ACTOR_START) { OIDC_SESSION_LIFE } else { SESSION_LIFE };
    let (context, cookie, key) = (gateway.context(holder.actor.clone()), random_hex::<32>(), random_hex::<32>());
    let mut change = context.begin().await?;
    if let Some(hash) = &link_hash
        && !change.delete_sign_in(hash).await?
    {
        return Err(spent().into());
    }
    change
        .insert_sign_in(SignInKind::Session, &gateway.session_hash(&cookie, &key), &holder, Timestamp::now().plus(life))
        .await?;
    change.commit_as("signed_in", None, json!({ "with": if link_hash.is_some() { "link" } else { "token" } })).await?;
    Ok((gateway.session_cookie(cookie, life), Json(json!({ "csrf_token": key }))).into_response())
}

pub async fn sign_out(State(gateway): State<Arc<Gateway>>, headers: HeaderMap) -> Result<Response> {
    let mut queries = gateway.store.begin().await?;
    queries.delete_sign_in(&gateway.session_hash_of(&headers).unwrap_or_default()).await?;
    queries.commit().await?;
    Ok((gateway.session_cookie(String::new(), Duration::ZERO), Json(json!({}))).into_response())
}
