//! The transport for services that share a process.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::RwLock;

use crate::{Error, Handler, Subscription};

#[derive(Clone, Default)]
pub struct Local {
    handlers: Arc<RwLock<HashMap<String, Vec<Handler>>>>,
}

impl Local {
    pub async fn request(&self, subject: &str, payload: Bytes) -> Result<Bytes, Error> {
        let handler = self.handlers.read().get(subject).and_then(|handlers| handlers.first().cloned());
        let handler = handler.ok_or_else(|| Error::NoResponder(subject.to_owned()))?;
        // Over NATS, a handler that dies looks the same as one that never answers.
        tokio::spawn(handler(payload)).await.map_err(|_| Error::TimedOut(subject.to_owned()))
    }

    pub fn publish(&self, subject: &str, payload: Bytes) {
        for handler in self.handlers.read().get(subject).into_iter().flatten() {
            tokio::spawn(handler(payload.clone()));
        }
    }

    pub fn serve(&self, subject: String, handler: Handler) -> Subscription {
        self.handlers.write().entry(subject.clone()).or_default().push(handler.clone());
        let handlers = self.handlers.clone();
        Subscription(Some(Box::new(move || {
            handlers.write().entry(subject).or_default().retain(|other| !Arc::ptr_eq(other, &handler));
        })))
    }
}
