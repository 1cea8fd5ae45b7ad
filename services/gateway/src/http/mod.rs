//! The HTTP server: `/mcp`, `/api`, `/health` and the dashboard.

mod api;
mod auth;
mod body;
mod dashboard;
mod failures;
mod guard;
mod mcp;
mod oidc;
mod original;
mod original_saved;

use std::sync::Arc;

use architect_api::{Error, ErrorCode};
use axum::extract::State;
use axum::middleware::from_fn_with_state;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{Stream, StreamExt};
use http::{StatusCode, header};
use serde_json::json;

pub use api::openapi_document;
pub(crate) use failures::Failures;

use crate::Gateway;

pub fn router(gateway: Arc<Gateway>) -> Router {
    let api = api::routes().layer(from_fn_with_state(gateway.clone(), auth::require_credential));
    let mcp = mcp::routes(gateway.clone()).layer(from_fn_with_state(gateway.clone(), auth::require_token));
    Router::new()
        .route("/sign-in", post(auth::sign_in).get(dashboard::serve))
        .nest("/api", api)
        .merge(mcp)
        .merge(oidc::routes())
        .fallback(dashboard::serve)
        .layer(from_fn_with_state(gateway.clone(), guard::check_host_and_origin))
        // Probes come by address, so this stands outside the Host check.
        .route("/health", get(health))
        .with_state(gateway)
}

/// Says whether each part works, and to anyone, so it says no more than that.
async fn health(State(gateway): State<Arc<Gateway>>) -> Response {
    let services = gateway.check_services().await;
    let is_healthy = services.iter().all(|service| service.healthy);
    let active_tools =
        gateway.library.all().await.map_or(0, |entries| entries.iter().filter_map(|entry| entry.live()).count());
    let body = json!({
        "status": if is_healthy { "ok" } else { "degraded" },
        "uptimeSeconds": gateway.started.elapsed().as_secs(),
        "activeTools": active_tools,
        "pid": std::process::id(),
        "services": serde_json::Map::from_iter(services.into_iter().map(|service| (service.name, service.healthy.into()))),
    });
    (if is_healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body)).into_response()
}

impl Gateway {
    /// It ends when the gateway stops, which would otherwise wait for it.
    fn event_stream(&self, events: impl Stream<Item = Event> + Send + 'static) -> Response {
        let events = events.take_until(self.stopping.clone().cancelled_owned()).map(Ok::<_, std::convert::Infallible>);
        Sse::new(events).keep_alive(KeepAlive::default()).into_response()
    }
}

/// An action's error, as a response.
struct Refused(Error);

type Result<T> = std::result::Result<T, Refused>;

impl<Cause: Into<Error>> From<Cause> for Refused {
    fn from(cause: Cause) -> Self {
        Self(cause.into())
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::Invalid | ErrorCode::NeedsMock => StatusCode::BAD_REQUEST,
            ErrorCode::Unauthenticated => {
                return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], Json(self.0))
                    .into_response();
            }
            ErrorCode::TooMany => {
                return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "60")], Json(self.0)).into_response();
            }
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::Conflict => StatusCode::CONFLICT,
            ErrorCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self.0)).into_response()
    }
}

fn json_response(json: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json).into_response()
}
