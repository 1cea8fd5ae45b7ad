//! Streamable HTTP. It keeps no sessions, so any replica answers, and a session id from before a restart does no harm.

use std::sync::Arc;

use architect_api::Error;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, Method, header};
use rmcp::model::{ProtocolVersion, ServerJsonRpcMessage, ServerNotification};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::Result;
use crate::Gateway;
use crate::mcp::{Changes, MAX_MESSAGE_BYTES, Server};

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";

type Service = StreamableHttpService<Server, NeverSessionManager>;

pub fn routes(gateway: Arc<Gateway>) -> Router<Arc<Gateway>> {
    // The guard has checked Host and Origin for every route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
    let service = Arc::new(Service::new(move || Ok(Server::for_http(gateway.clone())), Arc::default(), config));
    let handler = any(move |State(gateway), request| serve(gateway, service.clone(), request));
    Router::new().route("/mcp", handler.clone()).route("/mcp/", handler)
}

/// The protocol wants clients to accept both formats. Many name one, or none, so each is answered in one that it takes.
async fn serve(gateway: Arc<Gateway>, service: Arc<Service>, mut request: Request) -> Result<Response> {
    let is_older = request
        .headers()
        .get("mcp-protocol-version")
        .is_some_and(|version| version < ProtocolVersion::V_2026_07_28.as_str());
    if request.method() == Method::GET && is_older {
        return Ok(list_changes(&gateway));
    }
    let accept: String =
        request.headers().get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok()).collect();
    let takes_only_events = accept.contains(EVENT_STREAM) && !accept.contains(JSON) && !accept.contains("*/*");
    request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let response = service.handle(request).await.map(Body::new);
    if !takes_only_events
        || !response.status().is_success()
        || response.headers().get(header::CONTENT_TYPE).is_none_or(|value| value != JSON)
    {
        return Ok(response);
    }
    let json = to_bytes(response.into_body(), usize::MAX).await.map_err(Error::unavailable)?;
    Ok(([(header::CONTENT_TYPE, EVENT_STREAM)], [b"event: message\ndata: ", &json[..], b"\n\n"].concat())
        .into_response())
}

/// The stream on which clients of the older revisions hear that a list has changed. rmcp offers it only with sessions.
fn list_changes(gateway: &Arc<Gateway>) -> Response {
    // Without a session we cannot know what this client missed before it opened the stream.
    let batches = stream::unfold(Changes::starting_with_all(gateway.clone()), |mut changes: Changes| async move {
        let notifications = changes.next_notifications().await?;
        Some((stream::iter(notifications), changes))
    });
    let event = |notification: ServerNotification| {
        Event::default().data(serde_json::json!(ServerJsonRpcMessage::notification(notification)).to_string())
    };
    gateway.event_stream(batches.flatten().map(event))
}
