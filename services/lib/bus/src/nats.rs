//! The transport for services in separate processes. It keeps to features of NATS 2.9.
//!
//! A payload over the server's limit (1 MB by default) goes by reference: the receiver pulls it from the sender in
//! pieces. Pushing the pieces would not do, since a queue group would deal them to different members.

use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, Event, HeaderMap, Message, Request, RequestErrorKind, ServerAddr};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::listener::Listener;
use crate::{Delivery, Error, Handler, MAX_MESSAGE_BYTES, Subscription, trace};

/// Names the subject on which a large payload can be pulled.
const PULL_FROM: &str = "Architect-Pull-From";
/// Names the subject on which the receiver says that it is still at work.
const PULSE_TO: &str = "Architect-Pulse-To";
const PULSE: Duration = Duration::from_secs(1);
const MISSED_PULSES: u32 = 5;
const HEADER_ALLOWANCE: usize = 1024;
const PULL_PATIENCE: Duration = Duration::from_secs(30);
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Nats {
    client: Client,
    /// Changes with each new connection.
    connections: watch::Receiver<()>,
}

fn transport(error: impl ToString) -> Error {
    Error::Transport(error.to_string())
}

impl Nats {
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let address: ServerAddr = url.parse().map_err(transport)?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        // Callers set their own deadlines.
        let options = ConnectOptions::new()
            .name("architect")
            .request_timeout(None)
            .reconnect_delay_callback(|attempts| Duration::from_millis(50 * attempts.saturating_sub(1).min(10) as u64));
        let options = match (address.username(), address.password()) {
            // With inboxes of its own, a user can be kept from reading the replies to another.
            (Some(user), Some(password)) => options
                .user_and_password(decode(user), decode(password))
                .custom_inbox_prefix(format!("_INBOX.{}", decode(user).replace(['.', '*', '>', ' '], "_"))),
            (Some(token), None) => options.token(decode(token)),
            _ => options,
        };
        let (connected, connections) = watch::channel(());
        let options = options.event_callback(move |event| {
            match event {
                Event::Connected => connected.send_replace(()),
                Event::Disconnected => tracing::warn!("The connection to NATS is lost, and is being made again."),
                Event::ServerError(error) => {
                    tracing::error!("NATS refused something. Check this user's permissions. {error}")
                }
                _ => {}
            }
            async {}
        });
        Ok(Self { connections, client: options.connect(address).await.map_err(transport)? })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub async fn flush(&self) {
        tokio::time::timeout(FLUSH_PATIENCE, self.client.flush()).await.ok();
    }

    pub async fn request_watched(&self, subject: &str, payload: Bytes) -> Result<Bytes, Error> {
        let inbox = self.client.new_inbox();
        let mut pulses = self.client.subscribe(inbox.clone()).await.map_err(transport)?;
        let silence =
            async { while let Ok(Some(_)) = tokio::time::timeout(PULSE * MISSED_PULSES, pulses.next()).await {} };
        tokio::select! {
            biased;
            reply = self.request(subject, payload, Some(inbox)) => reply,
            () = silence => Err(Error::TimedOut(subject.to_owned())),
        }
    }

    pub async fn request(&self, subject: &str, payload: Bytes, pulse_to: Option<String>) -> Result<Bytes, Error> {
        // The client would keep the request and send it later, when its caller has long been told that it failed.
        if !self.is_connected() {
            return Err(Error::NoResponder(subject.to_owned()));
        }
        let (mut headers, payload) = self.outbound(payload).await?;
        pulse_to.into_iter().for_each(|inbox| headers.insert(PULSE_TO, inbox));
        trace::current().into_iter().for_each(|traceparent| headers.insert(trace::HEADER, traceparent));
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
        let listener = Listener::start(self.client.clone(), self.connections.clone(), subject, delivery)
            .await
            .map_err(transport)?;
        self.client.flush().await.map_err(transport)?;
        let (nats, answering, stop) = (self.clone(), TaskTracker::new(), CancellationToken::new());
        let tracker = answering.clone();
        answering.spawn(listener.run(stop.clone(), move |message| {
            let (nats, handler) = (nats.clone(), handler.clone());
            tracker.spawn(async move {
                if let Err(error) = nats.answer(message, handler).await {
                    tracing::warn!("A message was not answered: {error}");
                }
            });
        }));
        Ok(Subscription { unsubscribe: Some(Box::new(move || stop.cancel())), answering })
    }

    async fn answer(&self, message: Message, handler: Handler) -> Result<(), Error> {
        let reply_to = message.reply.clone();
        let [traceparent, pulse_to] =
            [trace::HEADER, PULSE_TO].map(|name| Some(message.headers.as_ref()?.get(name)?.to_string()));
        let mut answering =
            std::pin::pin!(async { Ok::<_, Error>(handler(self.inbound(message).await?, traceparent).await) });
        let reply = loop {
            let Some(inbox) = &pulse_to else { break answering.await? };
            match tokio::time::timeout(PULSE, &mut answering).await {
                Ok(reply) => break reply?,
                Err(_) => self.client.publish(inbox.clone(), Bytes::new()).await.map_err(transport)?,
            }
        };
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
