//! The transport for services in separate processes. It keeps to features of NATS 2.9.
//!
//! A payload over the server's limit (1 MB by default) goes by reference: the receiver pulls it from the sender in
//! pieces. Pushing the pieces would not do, since a queue group would deal them to different members.

use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, HeaderMap, Message, Request, RequestErrorKind, ServerAddr};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;

use crate::{Delivery, Error, Handler, MAX_MESSAGE_BYTES, Subscription};

/// Names the subject on which a large payload can be pulled.
const PULL_FROM: &str = "Architect-Pull-From";
const HEADER_ALLOWANCE: usize = 1024;
const PULL_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Nats {
    client: Client,
}

fn transport(error: impl ToString) -> Error {
    Error::Transport(error.to_string())
}

impl Nats {
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let address: ServerAddr = url.parse().map_err(transport)?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        // Callers set their own deadlines.
        let options = ConnectOptions::new().name("architect").request_timeout(None);
        let options = match (address.username(), address.password()) {
            (Some(user), Some(password)) => options.user_and_password(decode(user), decode(password)),
            (Some(token), None) => options.token(decode(token)),
            _ => options,
        };
        Ok(Self { client: options.connect(address).await.map_err(transport)? })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub async fn request(&self, subject: &str, payload: Bytes) -> Result<Bytes, Error> {
        let (headers, payload) = self.outbound(payload).await?;
        let reply =
            self.client.send_request(subject.to_owned(), Request::new().headers(headers).payload(payload)).await;
        let reply = reply.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => Error::NoResponder(subject.to_owned()),
            _ => transport(error),
        })?;
        self.inbound(reply).await
    }

    pub async fn publish(&self, subject: &str, payload: Bytes) -> Result<(), Error> {
        let (headers, payload) = self.outbound(payload).await?;
        self.client.publish_with_headers(subject.to_owned(), headers, payload).await.map_err(transport)
    }

    pub async fn serve(&self, subject: String, delivery: Delivery, handler: Handler) -> Result<Subscription, Error> {
        let subscribed = match delivery {
            Delivery::OneOf => self.client.queue_subscribe(subject, "architect".into()).await,
            Delivery::Everyone => self.client.subscribe(subject).await,
        };
        let mut messages = subscribed.map_err(transport)?;
        self.client.flush().await.map_err(transport)?;
        let nats = self.clone();
        let listening = tokio::spawn(async move {
            while let Some(message) = messages.next().await {
                let (nats, handler) = (nats.clone(), handler.clone());
                tokio::spawn(async move {
                    if let Err(error) = nats.answer(message, handler).await {
                        tracing::warn!("A message was not answered: {error}");
                    }
                });
            }
        });
        Ok(Subscription(Some(Box::new(move || listening.abort()))))
    }

    async fn answer(&self, message: Message, handler: Handler) -> Result<(), Error> {
        let reply_to = message.reply.clone();
        let reply = handler(self.inbound(message).await?).await;
        match reply_to {
            Some(subject) => self.publish(&subject, reply).await,
            None => Ok(()),
        }
    }

    async fn outbound(&self, payload: Bytes) -> Result<(HeaderMap, Bytes), Error> {
        let mut headers = HeaderMap::new();
        let piece_bytes = self.client.max_payload().saturating_sub(HEADER_ALLOWANCE).max(1);
        if payload.len() <= piece_bytes {
            return Ok((headers, payload));
        }
        let inbox = self.client.new_inbox();
        let mut pulls = self.client.subscribe(inbox.clone()).await.map_err(transport)?;
        let (client, mut rest) = (self.client.clone(), payload);
        tokio::spawn(async move {
            while let Ok(Some(Message { reply: Some(reply_to), .. })) =
                tokio::time::timeout(PULL_PATIENCE, pulls.next()).await
            {
                let piece = rest.split_to(piece_bytes.min(rest.len()));
                let is_end = piece.is_empty();
                if client.publish(reply_to, piece).await.is_err() || is_end {
                    break;
                }
            }
        });
        headers.insert(PULL_FROM, inbox);
        Ok((headers, Bytes::new()))
    }

    async fn inbound(&self, message: Message) -> Result<Bytes, Error> {
        let Some(source) = message.headers.as_ref().and_then(|headers| headers.get(PULL_FROM)) else {
            return Ok(message.payload);
        };
        let mut payload = BytesMut::new();
        while payload.len() <= MAX_MESSAGE_BYTES {
            let pull = Request::new().timeout(Some(PULL_PATIENCE));
            let piece = self.client.send_request(source.to_string(), pull).await.map_err(transport)?.payload;
            if piece.is_empty() {
                return Ok(payload.freeze());
            }
            payload.extend_from_slice(&piece);
        }
        Err(Error::TooLarge(payload.len()))
    }
}
