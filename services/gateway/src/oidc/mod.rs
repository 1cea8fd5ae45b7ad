//! A team's identity provider: who it says someone is, and which role that gives them here.

mod roles;

use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::{Error, ErrorCode, Result};
use architect_model::actor::Actor;
use architect_model::sharing::is_safe_for_tokens;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use url::Url;

pub use roles::RoleRules;

/// Starts the name of everyone who came through the provider.
pub const ACTOR_START: &str = "oidc:";
const PATIENCE: Duration = Duration::from_secs(10);
/// So that a key that the provider has withdrawn stops working.
const KEYS_LAST: Duration = Duration::from_mins(10);
/// So that tokens that name unknown keys cannot make us flood the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);
const CLOCK_DIFFERENCE_SECONDS: u64 = 30;

pub type Claims = Map<String, Value>;

#[derive(Clone)]
pub struct OidcOptions {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scopes: String,
    pub groups_claim: String,
    /// What an access token for `/mcp` must be made out to.
    pub audience: String,
    pub roles: RoleRules,
}

#[derive(Deserialize)]
pub struct Metadata {
    issuer: String,
    pub authorization_endpoint: Url,
    token_endpoint: Url,
    userinfo_endpoint: Option<Url>,
    jwks_uri: Url,
    #[serde(skip)]
    keys: Vec<Jwk>,
}

pub struct Provider {
    pub options: OidcOptions,
    client: reqwest::Client,
    /// The last that was fetched whole, and when. It is read without waiting for a fetch.
    known: parking_lot::Mutex<Option<(Instant, Arc<Metadata>)>>,
    last_fetch: Mutex<Option<(Instant, Result<Arc<Metadata>>)>>,
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unauthenticated, format!("The identity provider's token is not valid here: {reason}."))
}

async fn read_json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    let read = async { request.send().await?.error_for_status()?.json().await };
    read.await.map_err(|error| {
        Error::unavailable(format!("The identity provider failed: {error}. Check the ARCHITECT_OIDC_ settings."))
    })
}

impl Provider {
    pub fn new(options: OidcOptions) -> Result<Self> {
        let client = reqwest::Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none()).build();
        Ok(Self {
            options,
            client: client.map_err(Error::unavailable)?,
            known: Default::default(),
            last_fetch: Mutex::default(),
        })
    }

    pub async fn metadata(&self) -> Result<Arc<Metadata>> {
        let known = self.known.lock().clone();
        match known {
            Some((at, metadata)) if at.elapsed() < KEYS_LAST => Ok(metadata),
            _ => self.renew_metadata().await,
        }
    }

    async fn renew_metadata(&self) -> Result<Arc<Metadata>> {
        let mut last_fetch = self.last_fetch.lock().await;
        if let Some((_, fetched)) = last_fetch.as_ref().filter(|(at, _)| at.elapsed() < BETWEEN_FETCHES) {
            return fetched.clone();
        }
        let fetched = self
            .fetch_metadata()
            .await
            .inspect(|metadata| *self.known.lock() = Some((Instant::now(), metadata.clone())));
        last_fetch.insert((Instant::now(), fetched)).1.clone()
    }

    async fn fetch_metadata(&self) -> Result<Arc<Metadata>> {
        let issuer = self.options.issuer.trim_end_matches('/');
        let metadata: Metadata =
            read_json(self.client.get(format!("{issuer}/.well-known/openid-configuration"))).await?;
        let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint, &metadata.jwks_uri];
        if metadata.issuer.trim_end_matches('/') != issuer
            || !endpoints.into_iter().chain(&metadata.userinfo_endpoint).all(is_safe_for_tokens)
        {
            return Err(Error::unavailable(format!(
                "The identity provider calls itself {}, or has an endpoint without https. Check ARCHITECT_OIDC_ISSUER.",
                metadata.issuer
            )));
        }
        let set: Value = read_json(self.client.get(metadata.jwks_uri.clone())).await?;
        let keys = set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
        Ok(Arc::new(Metadata {
            keys: keys.filter_map(|key| serde_json::from_value(key.clone()).ok()).collect(),
            ..metadata
        }))
    }

    pub async fn verify(&self, token: &str, audience: &str) -> Result<Claims> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("it is not a signed JWT"))?;
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refused("it must be signed with a private key"));
        }
        let is_named = |key: &&Jwk| header.kid.is_none() || key.common.key_id == header.kid;
        let mut metadata = self.metadata().await?;
        if !metadata.keys.iter().any(|key| is_named(&key)) {
            metadata = self.renew_metadata().await.unwrap_or(metadata);
        }
        let key = metadata.keys.iter().find(is_named).ok_or_else(|| refused("its key is not the provider's"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&metadata.issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_DIFFERENCE_SECONDS);
        Ok(jsonwebtoken::decode(token, &DecodingKey::from_jwk(key).map_err(refused)?, &validation)
            .map_err(refused)?
            .claims)
    }

    /// Trades the code of a sign-in for what the provider says of that person.
    pub async fn redeem(&self, code: &str, verifier: &str, nonce: &str, redirect_uri: &str) -> Result<Claims> {
        let (metadata, OidcOptions { client_id, client_secret, .. }) = (self.metadata().await?, &self.options);
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
            ("client_id", client_id),
        ];
        let mut request = self.client.post(metadata.token_endpoint.clone()).form(&fields);
        if let Some(secret) = client_secret {
            // RFC 6749, section 2.3.1.
            let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
        }
        let tokens: Value = read_json(request).await?;
        let claims = self.verify(tokens["id_token"].as_str().unwrap_or_default(), client_id).await?;
        if claims.get("nonce").is_none_or(|given| given != nonce)
            || claims.get("azp").is_some_and(|party| party != client_id)
        {
            return Err(refused("it is from another sign-in"));
        }
        let Some((endpoint, token)) = metadata.userinfo_endpoint.clone().zip(tokens["access_token"].as_str()) else {
            return Ok(claims);
        };
        // Some providers give email and groups only here, and some refuse a token that is for another resource.
        let more = read_json::<Claims>(self.client.get(endpoint).bearer_auth(token)).await.ok();
        let mut more = more.filter(|more| more.get("sub") == claims.get("sub")).unwrap_or_default();
        // Its word on one address says nothing of another.
        if claims.get("email").is_some_and(|email| more.get("email") != Some(email)) {
            more.shift_remove("email_verified");
        }
        Ok(more.into_iter().chain(claims).collect())
    }

    pub fn actor_of(&self, claims: &Claims) -> Result<Actor> {
        let text = |name: &str| claims.get(name).and_then(Value::as_str);
        let is_verified = claims.get("email_verified").is_some_and(|flag| flag == true || flag == "true");
        let (subject, email) = (text("sub").unwrap_or_default(), text("email").filter(|_| is_verified));
        let groups = match claims.get(&self.options.groups_claim) {
            Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).collect(),
            other => Vec::from_iter(other.and_then(Value::as_str)),
        };
        let name = format!(
            "{ACTOR_START}{}",
            architect_model::shorten(&email.unwrap_or(subject).replace(char::is_control, ""), 255)
        );
        let role = self.options.roles.role_of(subject, email, &groups);
        role.map(|role| Actor::new(&name, role)).ok_or_else(|| {
            Error::forbidden(format!("{name} has no role here. An operator gives roles in ARCHITECT_OIDC_ROLES."))
        })
    }
}
