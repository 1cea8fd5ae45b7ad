//! The transport for services that share a process.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::RwLock;
use tokio_util::task::TaskTracker;

use crate::{Error, Handler, Subscription, trace};

#[derive(Clone, Default)]
pub struct Local {
    listeners: Arc<RwLock<HashMap<String, Vec<Listener>>>>,
}

#[derive(Clone)]
struct Listener {
    handler: Handler,
    answering: TaskTracker,
}

impl Listener {
    fn answer(&self, payload: Bytes, traceparent: Option<String>) -> tokio::task::JoinHandle<Bytes> {
        self.answering.spawn((self.handler)(payload, traceparent))
    }
}

impl Local {
    pub async fn request(&self, subject: &str, payload: Bytes) -> Result<Bytes, Error> {
        let listener = self.listeners.read().get(subject).and_then(|listeners| listeners.first().cloned());
        let listener = listener.ok_or_else(|| Error::NoResponder(subject.to_owned()))?;
        // Over NATS, a handler that dies looks the same as one that never answers.
        listener.answer(payload, trace::current()).await.map_err(|_| Error::TimedOut(subject.to_owned()))
    }

    pub fn publish(&self, subject: &str, payload: Bytes) {
        for listener in self.listeners.read().get(subject).into_iter().flatten() {
            listener.answer(payload.clone(), None);
        }
    }

    pub fn serve(&self, subject: String, handler: Handler) -> Subscription {
        let (listener, listeners) = (Listener { handler, answering: TaskTracker::new() }, self.listeners.clone());
        listeners.write().entry(subject.clone()).or_default().push(listener.clone());
        let Listener { handler, answering } = listener;
        let unsubscribe = move || {
            listeners.write().entry(subject).or_default().retain(|other| !Arc::ptr_eq(&other.handler, &handler));
        };
        Subscription { unsubscribe: Some(Box::new(unsubscribe)), answering }
    }
}
