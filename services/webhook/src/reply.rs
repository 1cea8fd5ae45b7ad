//! What a sender is told.

use architect_api::actions::runs::RunOutcome;
use architect_model::run::FailureKind;
use architect_model::testing::content_bytes;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderName, HeaderValue, StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// The connection's own, and those with which a tool could act on the dashboard's host.
const NOT_A_TOOLS_TO_SET: [&str; 7] = [
    "clear-site-data",
    "connection",
    "content-length",
    "content-security-policy",
    "set-cookie",
    "transfer-encoding",
    "upgrade",
];

pub struct Refused {
    status: StatusCode,
    message: String,
    retry_after_seconds: Option<u64>,
}

impl Refused {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after_seconds: None }
    }

    pub fn too_many(retry_after_seconds: u64) -> Self {
        Self {
            retry_after_seconds: Some(retry_after_seconds),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, "Too many requests. Try again later.")
        }
    }

    fn unavailable(cause: impl std::fmt::Display) -> Self {
        tracing::warn!("A delivery was turned away: {cause}");
        Self::later()
    }

    fn later() -> Self {
        Self {
            retry_after_seconds: Some(1),
            ..Self::new(StatusCode::SERVICE_UNAVAILABLE, "This webhook cannot run now. Try again later.")
        }
    }
}

impl From<architect_store::Error> for Refused {
    fn from(error: architect_store::Error) -> Self {
        Self::unavailable(error)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after_seconds.map(|seconds| [(header::RETRY_AFTER, seconds)]);
        (self.status, retry_after, Json(json!({ "success": false, "error": self.message }))).into_response()
    }
}

pub fn duplicate() -> Response {
    Json(json!({ "success": true, "duplicate": true })).into_response()
}

pub fn of(performed: Result<architect_api::Result<RunOutcome>, architect_bus::Error>) -> Result<Response, Refused> {
    #[derive(Serialize)]
    struct Success {
        success: bool,
        result: Option<Box<RawValue>>,
    }
    if let Err(architect_bus::Error::TimedOut(_) | architect_bus::Error::Transport(_)) = performed {
        return Err(Refused::new(
            StatusCode::BAD_GATEWAY,
            "Outcome unknown: the server that had this delivery stopped answering.",
        ));
    }
    let RunOutcome { result, failure, .. } = performed.map_err(Refused::unavailable)?.map_err(Refused::unavailable)?;
    match failure.map(|failure| (failure.kind, failure.message)) {
        None => Ok(result
            .as_deref()
            .and_then(own_response)
            .unwrap_or_else(|| Json(Success { success: true, result }).into_response())),
        Some((FailureKind::InvalidParams, message)) => Err(Refused::new(StatusCode::BAD_REQUEST, message)),
        Some((FailureKind::Busy, _)) => Err(Refused::later()),
        Some((FailureKind::RateLimit, _)) => Err(Refused::too_many(60)),
        Some((FailureKind::Unavailable | FailureKind::NoRunner | FailureKind::Refused, message)) => {
            Err(Refused::unavailable(message))
        }
        Some((_, message)) => Err(Refused::new(StatusCode::INTERNAL_SERVER_ERROR, message)),
    }
}

/// A `Response` that the tool returned, as `sandbox-image/js/result.ts` writes it.
fn own_response(result: &RawValue) -> Option<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Returned {
        r#type: String,
        status: u16,
        headers: Map<String, Value>,
        body: Value,
    }
    let returned =
        serde_json::from_str::<Returned>(result.get()).ok().filter(|returned| returned.r#type == "response")?;
    let mut response = Response::new(content_bytes(&returned.body).ok()?.into());
    *response.status_mut() = StatusCode::from_u16(returned.status).ok().filter(|status| !status.is_informational())?;
    let headers = returned
        .headers
        .iter()
        .filter_map(|(name, value)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.as_str()?).ok()));
    response.headers_mut().extend(headers.filter(|(name, _)| !NOT_A_TOOLS_TO_SET.contains(&name.as_str())));
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    Some(response)
}
