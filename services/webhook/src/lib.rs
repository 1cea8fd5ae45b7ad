//! Turns signed HTTP requests into runs.
//!
//! It must never run a tool itself, nor show a sender a run's logs or where in the code it failed.

mod body;
mod limiter;
mod reading;
mod reply;
mod signature;

use std::sync::Arc;
use std::time::Duration;

use architect_api::background::{JobsQueued, Perform, WebhooksChanged};
use architect_bus::{Bus, Delivery as BusDelivery, Error as BusError, trace};
use architect_keys::Keyring;
use architect_model::automation::{Job, Respond, WebRequest, Webhook};
use architect_model::limits::{MAX_TIMEOUT_MS, WEBHOOK_BODY_BYTES};
use architect_model::run::{RunStatus, Trigger};
use architect_model::time::Timestamp;
use architect_store::entries::{Delivery, Key, StoredWebhook};
use architect_store::secrets::secret_label;
use architect_store::{Revision, Store};
use axum::body::BodyDataStream;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http::request::Parts;
use serde_json::{Map, Value, json};
use tokio::sync::{Notify, Semaphore};
use tracing::Instrument;

use crate::reply::Refused;

/// Senders retry for up to three days.
const REMEMBER_DELIVERIES_FOR: Duration = Duration::from_hours(4 * 24);
/// If this service dies while a delivery is running, the sender's retry is taken after this long.
const REMEMBER_RUNNING_FOR: Duration = Duration::from_mins(10);
/// Bodies that are held before their signatures are known to be good.
const UNVERIFIED_BYTES: usize = 32 * WEBHOOK_BODY_BYTES;

struct Receiver {
    store: Store,
    bus: Bus,
    keys: Keyring,
    limiter: limiter::Limiter,
    unverified: Semaphore,
}

/// Returns once a webhook exists. Until then no port need be open.
pub async fn until_needed(store: &Store, bus: &Bus) {
    let changed = Arc::new(Notify::new());
    let wake = changed.clone();
    let _hints = bus
        .serve(None, BusDelivery::Everyone, move |WebhooksChanged| {
            wake.notify_one();
            async {}
        })
        .await;
    while !store.read().count_entries::<StoredWebhook>().await.is_ok_and(|groups| !groups.is_empty()) {
        tokio::time::timeout(Duration::from_secs(1), changed.notified()).await.ok();
    }
}

pub fn router(store: Store, bus: Bus, keys: Keyring) -> Router {
    let receiver = Arc::new(Receiver {
        store,
        bus,
        keys,
        limiter: Default::default(),
        unverified: Semaphore::new(UNVERIFIED_BYTES),
    });
    // In a task of its own, a delivery is seen through even if its sender hangs up.
    let receive = async |State(receiver): State<Arc<Receiver>>, request: Request| {
        let span = trace::span("webhook", request.headers().get(trace::HEADER).and_then(|parent| parent.to_str().ok()));
        let answered = tokio::spawn(async move { receiver.answer(request).await }.instrument(span));
        let response = answered.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response());
        metrics::counter!("architect_webhook_deliveries_total", "status" => response.status().as_str().to_owned())
            .increment(1);
        response
    };
    Router::new().route("/health", get(async || Json(json!({ "status": "ok" })))).fallback(receive).with_state(receiver)
}

impl Receiver {
    async fn answer(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        self.receive(head, &mut body.into_data_stream()).await.unwrap_or_else(IntoResponse::into_response)
    }

    async fn receive(&self, head: Parts, body: &mut BodyDataStream) -> Result<Response, Refused> {
        let path = percent_encoding::percent_decode_str(head.uri.path().strip_prefix("/webhook").unwrap_or_default())
            .decode_utf8_lossy();
        let stored: Option<StoredWebhook> =
            self.store.read().find_entry(Key { group: head.method.as_str(), name: &path }).await?;
        let stored = stored
            .filter(|stored| stored.webhook.enabled)
            .ok_or(Refused::new(StatusCode::NOT_FOUND, "There is no such webhook."))?;
        let webhook = &stored.webhook;

        let (bytes, room) = reading::read(body, &self.unverified).await?;
        let verified = signature::verify(&self.secret_of(&stored).await?, &head.headers, &bytes, Timestamp::now());
        let delivery_id = verified.map_err(|reason| Refused::new(StatusCode::UNAUTHORIZED, reason))?;
        drop(room);
        // Counted only now, so that a stranger cannot use the real sender's allowance up.
        self.limiter.admit(&webhook.id, webhook.rate_limit_per_minute).map_err(Refused::too_many)?;

        let (params, has_text_params) = body::params_of(&head, bytes.clone())
            .await
            .map_err(|problem| Refused::new(StatusCode::BAD_REQUEST, problem))?;
        let job =
            Job::new(webhook.target.clone(), params, webhook.owner.clone(), Trigger::Webhook, Some(webhook.id.clone()));
        let job = Job {
            request: Some(describe(&head, webhook, &bytes, has_text_params)),
            traceparent: trace::current(),
            ..job
        };
        let delivery_name = delivery_id.map(architect_model::sha256_hex);
        let delivery = delivery_name.as_deref().map(|name| Key { group: &webhook.id, name });
        match webhook.respond {
            Respond::Queued => self.queue(&job, delivery).await,
            Respond::Result => self.run_now(job, delivery).await,
        }
    }

    async fn secret_of(&self, StoredWebhook { webhook, sealed_secret }: &StoredWebhook) -> Result<Vec<u8>, Refused> {
        let (label, sealed) = match &webhook.secret_name {
            Some(name) => (secret_label(name), self.store.read().find_secret(name).await?.map(|row| row.sealed)),
            None => (webhook.id.clone(), sealed_secret.clone()),
        };
        let secret = sealed.and_then(|sealed| self.keys.open(&label, &sealed).ok());
        secret.ok_or(Refused::new(StatusCode::SERVICE_UNAVAILABLE, "This webhook's secret is not set."))
    }

    async fn queue(&self, job: &Job, delivery: Option<Key<'_>>) -> Result<Response, Refused> {
        let mut queries = self.store.begin().await?;
        if let Some(key) = delivery
            && !queries.insert_entry(key, &Delivery::Done, from_now(REMEMBER_DELIVERIES_FOR)).await?
        {
            return Ok(reply::duplicate());
        }
        if queries.is_queue_full_for(job).await? {
            return Err(Refused::too_many(60));
        }
        let run_id = queries.enqueue(job).await?;
        queries.advance(Revision::Runs).await?;
        queries.commit().await?;
        self.bus.publish(None, &JobsQueued).await;
        Ok((StatusCode::ACCEPTED, Json(json!({ "success": true, "run_id": run_id }))).into_response())
    }

    async fn run_now(&self, job: Job, delivery: Option<Key<'_>>) -> Result<Response, Refused> {
        if let Some(key) = delivery {
            let mut queries = self.store.begin().await?;
            if !queries.insert_entry(key, &Delivery::Running, from_now(REMEMBER_RUNNING_FOR)).await? {
                // The first try may yet fail, so its sender must not be told that all is done.
                let is_done = matches!(queries.find_entry(key).await?, Some(Delivery::Done));
                return if is_done {
                    Ok(reply::duplicate())
                } else {
                    Err(Refused::new(StatusCode::CONFLICT, "This delivery is still running. Send it again later."))
                };
            }
            queries.commit().await?;
        }
        let performed = self.bus.request_watched(None, &Perform(job), Duration::from_millis(MAX_TIMEOUT_MS)).await;
        // The sender's retry of a delivery that is known to have failed is no duplicate.
        let has_failed = match &performed {
            Ok(outcome) => !outcome
                .as_ref()
                .is_ok_and(|outcome| matches!(outcome.status, RunStatus::Succeeded | RunStatus::Unknown)),
            Err(error) => matches!(error, BusError::NoResponder(_) | BusError::TooLarge(_)),
        };
        if let Some(key) = delivery {
            let mut queries = self.store.begin().await?;
            if has_failed {
                queries.delete_entry::<Delivery>(key).await?;
            } else {
                queries.put_entry(key, &Delivery::Done, from_now(REMEMBER_DELIVERIES_FOR)).await?;
            }
            queries.commit().await?;
        }
        reply::of(performed)
    }
}

fn from_now(span: Duration) -> Option<Timestamp> {
    Some(Timestamp::now().plus(span))
}

fn describe(head: &Parts, webhook: &Webhook, body: &[u8], has_text_params: bool) -> WebRequest {
    let mut headers = Map::new();
    // A browser would send along the cookies of any other server on this host.
    for name in head.headers.keys().filter(|name| ![signature::PLAIN_SECRET_HEADER, "cookie"].contains(&name.as_str()))
    {
        let values: Vec<_> =
            head.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        headers.insert(name.as_str().into(), Value::from(values.join(", ")));
    }
    WebRequest {
        method: head.method.to_string(),
        path: webhook.path.clone(),
        query: body::form_fields(head.uri.query().unwrap_or_default().as_bytes()),
        body_base64: BASE64_STANDARD.encode(body),
        headers,
        has_text_params,
    }
}
