//! Reads to its end the body of a request that was refused.
//!
//! Closing a connection with bytes unread resets it, and a sender that is still writing never sees why it was refused.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};

const DISCARD_FOR: Duration = Duration::from_secs(10);

pub async fn discard_when_dropped(request: Request) -> Request {
    request.map(|body| Body::new(DiscardedWhenDropped(body)))
}

struct DiscardedWhenDropped(Body);

impl Drop for DiscardedWhenDropped {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut rest = std::mem::take(&mut self.0);
            let discard = async move { while let Some(Ok(_)) = rest.frame().await {} };
            tokio::spawn(async move { tokio::time::timeout(DISCARD_FOR, discard).await.ok() });
        }
    }
}

impl HttpBody for DiscardedWhenDropped {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
