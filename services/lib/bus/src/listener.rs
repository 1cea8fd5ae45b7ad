//! One NATS subscription, which can leave its queue group without dropping a message.
//!
//! The client's own `drain` forgets a subscription before the server has confirmed that, and drops what was on its
//! way. A limit on the number of messages is exact, since both sides count them.

use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::{Client, Message, SubscribeError, Subscriber};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::Delivery;

/// After this long without a message, none is likely to be on its way.
const QUIET: Duration = Duration::from_millis(200);
/// Beyond what arrives in one such span.
const SPARE_MESSAGES: u64 = 16;

pub struct Listener {
    client: Client,
    connections: watch::Receiver<()>,
    subject: String,
    delivery: Delivery,
    messages: Subscriber,
    /// The connection on which it was made, and the messages that it has had.
    counted: (u64, u64),
}

fn connection_number(client: &Client) -> u64 {
    client.statistics().connects.load(Ordering::Relaxed)
}

impl Listener {
    pub async fn start(
        client: Client,
        connections: watch::Receiver<()>,
        subject: String,
        delivery: Delivery,
    ) -> Result<Self, SubscribeError> {
        let counted = (connection_number(&client), 0);
        let messages = match delivery {
            Delivery::OneOf => client.queue_subscribe(subject.clone(), "architect".into()).await?,
            Delivery::Everyone => client.subscribe(subject.clone()).await?,
        };
        Ok(Self { client, connections, subject, delivery, messages, counted })
    }

    pub async fn run(mut self, stop: CancellationToken, take: impl Fn(Message)) {
        let is_in_group = self.delivery == Delivery::OneOf;
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                Some(message) = self.messages.next() => {
                    self.counted.1 += 1;
                    take(message);
                }
                Ok(()) = self.connections.changed(), if is_in_group => self = self.count_anew(&take).await,
            }
        }
        if is_in_group && self.counted.0 == connection_number(&self.client) {
            self.run_out(&take).await;
        }
        self.end(&take).await;
    }

    /// On a new connection the server counts from zero and the client does not, so a new subscription takes over.
    async fn count_anew(self, take: &impl Fn(Message)) -> Self {
        if self.counted.0 == connection_number(&self.client) {
            return self;
        }
        let Ok(next) =
            Self::start(self.client.clone(), self.connections.clone(), self.subject.clone(), self.delivery).await
        else {
            return self;
        };
        self.end(take).await;
        next
    }

    async fn run_out(&mut self, take: &impl Fn(Message)) {
        let (watch_until, mut lately) = (Instant::now() + QUIET, 0);
        while Instant::now() < watch_until
            && let Ok(Some(message)) = timeout_at(watch_until, self.messages.next()).await
        {
            lately += 1;
            take(message);
        }
        if lately > 0 && self.messages.unsubscribe_after(self.counted.1 + 2 * lately + SPARE_MESSAGES).await.is_ok() {
            self.take_until_quiet(take).await;
        }
    }

    async fn end(mut self, take: &impl Fn(Message)) {
        if self.messages.drain().await.is_ok() {
            self.take_until_quiet(take).await;
        }
    }

    async fn take_until_quiet(&mut self, take: &impl Fn(Message)) {
        while let Ok(Some(message)) = timeout(QUIET, self.messages.next()).await {
            take(message);
        }
    }
}
