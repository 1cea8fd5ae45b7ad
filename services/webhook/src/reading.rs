//! Reads a body whose sender may be anyone.

use std::time::Duration;

use architect_model::limits::{WEBHOOK_BODY_BYTES, size_text};
use axum::body::{BodyDataStream, Bytes, HttpBody};
use futures_util::TryStreamExt;
use http::StatusCode;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::reply::Refused;

const PATIENCE: Duration = Duration::from_secs(30);

fn check_size(bytes: u64) -> Result<(), Refused> {
    if bytes <= WEBHOOK_BODY_BYTES as u64 {
        return Ok(());
    }
    Err(Refused::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("The body is over the size limit of {}.", size_text(WEBHOOK_BODY_BYTES)),
    ))
}

/// Takes `room` only for the bytes that have arrived, so that idle connections cost the real senders nothing.
pub async fn read<'a>(
    chunks: &mut BodyDataStream,
    room: &'a Semaphore,
) -> Result<(Bytes, SemaphorePermit<'a>), Refused> {
    check_size(HttpBody::size_hint(chunks).lower())?;
    let take = |bytes: usize| room.try_acquire_many(bytes as u32).map_err(|_| Refused::too_many(1));
    let reading = async {
        let (mut bytes, mut taken) = (Vec::new(), take(0)?);
        let broken = |_| Refused::new(StatusCode::BAD_REQUEST, "The body was cut short.");
        while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
            check_size((bytes.len() + chunk.len()) as u64)?;
            taken.merge(take(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes.into(), taken))
    };
    let late = Refused::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive in time.");
    tokio::time::timeout(PATIENCE, reading).await.unwrap_or(Err(late))
}
