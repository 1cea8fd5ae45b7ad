//! Reads a request's JSON body, and refuses a bad one in the same form as any other mistake.

use architect_api::Error;
use architect_model::limits::size_text;
use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use http::StatusCode;
use serde_json::Value;

use crate::mcp::MAX_MESSAGE_BYTES;

/// Of at most `LIMIT` bytes, whatever its content type. An empty one counts as `{}`.
pub struct JsonBody<const LIMIT: usize = MAX_MESSAGE_BYTES>(pub Value);

type Rejection = (StatusCode, Json<Error>);

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for JsonBody<LIMIT> {
    type Rejection = Rejection;

    async fn from_request(mut request: Request, state: &S) -> Result<Self, Rejection> {
        DefaultBodyLimit::max(LIMIT).apply(&mut request);
        let bytes = Bytes::from_request(request, state).await.map_err(|cause| unread(&cause, LIMIT))?;
        let json: &[u8] = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        serde_json::from_slice::<Value>(if json.is_empty() { b"{}" } else { json })
            .map(Self)
            .map_err(|error| refuse(StatusCode::BAD_REQUEST, format!("The body is not valid JSON: {error}.")))
    }
}

fn unread(cause: &BytesRejection, limit: usize) -> Rejection {
    let message = if cause.status() == StatusCode::PAYLOAD_TOO_LARGE {
        format!("The body is over the size limit of {}.", size_text(limit))
    } else {
        "The body was cut short. Send it again.".to_owned()
    };
    refuse(cause.status(), message)
}

fn refuse(status: StatusCode, message: String) -> Rejection {
    (status, Json(Error::invalid(message)))
}
