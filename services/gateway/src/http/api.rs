//! `/api`: every action, and a stream that says when something has changed.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use architect_api::Error;
use architect_bus::trace;
use architect_model::actor::Actor;
use architect_store::Revision;
use axum::extract::{FromRequestParts, Path, State};
use axum::response::Response;
use axum::response::sse::Event;
use axum::routing::{MethodRouter, delete, get, post};
use axum::{Json, Router};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};
use tracing::Instrument;

use super::body::JsonBody;
use super::{Refused, Result, auth, json_response, original};
use crate::Gateway;
use crate::dispatch::Context;

const EVENT_POLL: Duration = Duration::from_millis(50);
const POLLS_BETWEEN_CREDENTIAL_CHECKS: u32 = 100;

/// A route beside the actions: its method, its path below `/api`, what it is for, and its handler.
pub type Route = (&'static str, &'static str, &'static str, MethodRouter<Arc<Gateway>>);

/// Both the router and the OpenAPI document are made from this.
fn table() -> Vec<Route> {
    let own: [Route; 3] = [
        ("get", "/openapi.json", "This document.", get(async || Json(openapi_document()))),
        (
            "get",
            "/events",
            "Server-sent events of `{runs, changes}`: counters that move with any run, and any other change.",
            get(events),
        ),
        ("delete", "/session", "Signs the browser out.", delete(auth::sign_out)),
    ];
    own.into_iter().chain(original::table()).chain(super::original_saved::table()).collect()
}

pub fn routes() -> Router<Arc<Gateway>> {
    let router = Router::new().route("/actions/{name}", post(call_action));
    let router = table().into_iter().fold(router, |router, (_, path, _, handler)| router.route(path, handler));
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || Refused(Error::not_found("There is no such route. /api/openapi.json lists them.")))
}

async fn wrong_method(method: Method) -> (StatusCode, Refused) {
    let advice = format!("This route does not take {method}. The Allow header says what it takes.");
    (StatusCode::METHOD_NOT_ALLOWED, Refused(Error::invalid(advice)))
}

pub fn openapi_document() -> Value {
    let mut document = architect_api::openapi::document();
    for (method, path, description, _) in table() {
        let mut operation =
            json!({ "description": description, "responses": { "200": { "description": "As described." } } });
        if path.contains("{name}") {
            operation["parameters"] =
                json!([{ "name": "name", "in": "path", "required": true, "schema": { "type": "string" } }]);
        }
        document["paths"][format!("/api{path}")][method] = operation;
    }
    document
}

impl FromRequestParts<Arc<Gateway>> for Context {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> std::result::Result<Self, Infallible> {
        Ok(gateway
            .context(parts.extensions.get::<Actor>().expect("every /api route is behind require_credential").clone()))
    }
}

async fn call_action(
    context: Context,
    Path(name): Path<String>,
    headers: HeaderMap,
    JsonBody(args): JsonBody,
) -> Result<Response> {
    let span = trace::span("POST /api/actions", headers.get(trace::HEADER).and_then(|parent| parent.to_str().ok()));
    let reply = context.dispatch(Gateway::find_action(&name)?, args).instrument(span).await?;
    Ok(json_response(context.visible(reply.to_json()).await?))
}

/// Read from the database, so that it shows what any replica does.
async fn events(State(gateway): State<Arc<Gateway>>, peer: auth::Peer, headers: HeaderMap) -> Response {
    let stream = futures_util::stream::unfold(
        (gateway.clone(), headers, None, 0_u32),
        move |(gateway, headers, last, mut polls)| async move {
            loop {
                polls = polls.wrapping_add(1);
                if polls.is_multiple_of(POLLS_BETWEEN_CREDENTIAL_CHECKS) {
                    gateway.authenticate(&headers, peer.ip()).await.ok()?;
                }
                if last.is_some() {
                    tokio::time::sleep(EVENT_POLL).await;
                }
                let mut queries = gateway.store.read();
                // Not every change to a tool is audited, and not every audited change is to a tool.
                let changes = queries.last_audit_id().await.ok()? + queries.revision(Revision::Tools).await.ok()?;
                let now = Some((queries.revision(Revision::Runs).await.ok()?, changes));
                if let Some((runs, changes)) = now.filter(|_| now != last) {
                    let event = Event::default().data(json!({ "runs": runs, "changes": changes }).to_string());
                    return Some((event, (gateway, headers, now, polls)));
                }
            }
        },
    );
    gateway.event_stream(stream)
}
