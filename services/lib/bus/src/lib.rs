//! Typed requests and events between services, over NATS or within one process.
//!
//! It must never know what a message means. Both transports have the same size limit, deadlines and errors.

mod listener;
mod local;
mod nats;
pub mod trace;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span};

pub const MAX_MESSAGE_BYTES: usize = 32 * 1024 * 1024;

/// A request, paired with its reply. An event's reply is `()`.
pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    type Reply: Serialize + DeserializeOwned + Send + 'static;
    const SUBJECT: &'static str;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no service is listening on {0}")]
    NoResponder(String),
    #[error("no answer came on {0} in time")]
    TimedOut(String),
    #[error("a message of {0} bytes is over the size limit of {MAX_MESSAGE_BYTES} bytes")]
    TooLarge(usize),
    #[error("a message could not be read; are all services on the same release? ({0})")]
    Malformed(#[from] serde_json::Error),
    #[error("NATS: {0}")]
    Transport(String),
}

/// Who gets a message when several services listen on its subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    OneOf,
    Everyone,
}

/// Takes a payload, and the trace that it is part of.
type Handler = Arc<dyn Fn(Bytes, Option<String>) -> BoxFuture<'static, Bytes> + Send + Sync>;

#[derive(Clone)]
pub struct Bus(Transport);

#[derive(Clone)]
enum Transport {
    Local(local::Local),
    Nats(nats::Nats),
}

/// Messages reach the handler until this is dropped.
#[must_use]
pub struct Subscription {
    unsubscribe: Option<Box<dyn FnOnce() + Send + Sync>>,
    answering: TaskTracker,
}

impl Subscription {
    /// Takes no new messages, and returns once those that were on their way have been answered.
    pub async fn drain(self) {
        let answering = self.answering.clone();
        drop(self);
        answering.close();
        answering.wait().await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(unsubscribe) = self.unsubscribe.take() {
            unsubscribe();
        }
    }
}

impl Bus {
    pub fn in_process() -> Self {
        Self(Transport::Local(local::Local::default()))
    }

    pub async fn connect(nats_url: &str) -> Result<Self, Error> {
        Ok(Self(Transport::Nats(nats::Nats::connect(nats_url).await?)))
    }

    /// Returns once all that was sent has left this process.
    pub async fn flush(&self) {
        if let Transport::Nats(nats) = &self.0 {
            nats.flush().await;
        }
    }

    pub fn is_connected(&self) -> bool {
        match &self.0 {
            Transport::Local(_) => true,
            Transport::Nats(nats) => nats.is_connected(),
        }
    }

    /// `to` names one replica, for a message that only it can answer.
    pub async fn request<M: Message>(
        &self,
        to: Option<&str>,
        message: &M,
        deadline: Duration,
    ) -> Result<M::Reply, Error> {
        self.exchange(to, message, deadline, false).await
    }

    /// For a request that may take long. It fails within seconds if the service that took it dies.
    pub async fn request_watched<M: Message>(
        &self,
        to: Option<&str>,
        message: &M,
        deadline: Duration,
    ) -> Result<M::Reply, Error> {
        self.exchange(to, message, deadline, true).await
    }

    async fn exchange<M: Message>(
        &self,
        to: Option<&str>,
        message: &M,
        deadline: Duration,
        is_watched: bool,
    ) -> Result<M::Reply, Error> {
        let (subject, payload) = (subject_of::<M>(to), encode(message)?);
        let exchange = async {
            match &self.0 {
                Transport::Local(local) => local.request(&subject, payload).await,
                Transport::Nats(nats) if is_watched => nats.request_watched(&subject, payload).await,
                Transport::Nats(nats) => nats.request(&subject, payload, None).await,
            }
        };
        let reply = tokio::time::timeout(deadline, exchange).await.map_err(|_| Error::TimedOut(subject.clone()))??;
        serde_json::from_slice::<Result<M::Reply, String>>(&reply)?.map_err(Error::Transport)
    }

    /// An event is a hint: it may be lost, and nobody need be listening.
    pub async fn publish<M: Message<Reply = ()>>(&self, to: Option<&str>, event: &M) {
        let subject = subject_of::<M>(to);
        let sent = match (&self.0, encode(event)) {
            (_, Err(error)) => Err(error),
            (Transport::Local(local), Ok(payload)) => return local.publish(&subject, payload),
            (Transport::Nats(nats), Ok(payload)) => nats.publish(&subject, payload).await,
        };
        if let Err(error) = sent {
            tracing::warn!("An event on {subject} was not sent: {error}");
        }
    }

    /// Each message gets a task of its own, which finishes even if the sender stops waiting.
    pub async fn serve<M, Answer>(
        &self,
        to: Option<&str>,
        delivery: Delivery,
        answer: impl Fn(M) -> Answer + Send + Sync + 'static,
    ) -> Result<Subscription, Error>
    where
        M: Message,
        Answer: Future<Output = M::Reply> + Send + 'static,
    {
        let handler: Handler = Arc::new(move |payload, traceparent| {
            let span = traceparent.map_or_else(Span::none, |parent| trace::span(M::SUBJECT, Some(&parent)));
            let answering = serde_json::from_slice(&payload).map(&answer).map_err(Error::from);
            Box::pin(async move {
                let reply = async { encode(&Ok::<_, ()>(answering?.await)) }.instrument(span).await;
                reply.unwrap_or_else(|error| encode(&Err::<(), _>(error.to_string())).unwrap_or_default())
            })
        });
        let subject = subject_of::<M>(to);
        match &self.0 {
            Transport::Local(local) => Ok(local.serve(subject, handler)),
            Transport::Nats(nats) => nats.serve(subject, delivery, handler).await,
        }
    }
}

fn subject_of<M: Message>(replica: Option<&str>) -> String {
    match replica {
        Some(replica) => format!("architect.{}.{replica}", M::SUBJECT),
        None => format!("architect.{}", M::SUBJECT),
    }
}

fn encode(message: &impl Serialize) -> Result<Bytes, Error> {
    let payload = serde_json::to_vec(message)?;
    if payload.len() > MAX_MESSAGE_BYTES {
        return Err(Error::TooLarge(payload.len()));
    }
    Ok(payload.into())
}
