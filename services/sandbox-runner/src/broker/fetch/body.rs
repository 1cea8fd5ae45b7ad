//! Response bodies, which enter the jail whole or piece by piece, with secrets scrubbed either way.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use architect_api::sandbox::Refusal;
use architect_model::limits::{KIB, TRANSFER_BYTES, size_text};
use architect_model::redact::Redactor;
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::from_reqwest;
use crate::broker::{Answer, Broker, Result};

/// A body known to be smaller comes with its head. It is also the most that one read of a stream gathers.
const PIECE_BYTES: usize = 256 * KIB;
const MAX_OPEN: usize = 256;

#[derive(Default)]
pub struct OpenBodies {
    last_id: AtomicU32,
    open: Mutex<HashMap<u32, Arc<tokio::sync::Mutex<Body>>>>,
}

struct Body {
    response: reqwest::Response,
    pending: Vec<u8>,
    ended: bool,
}

impl Body {
    /// Waits for something, then adds what has already arrived. Empty at the end.
    async fn next_piece(&mut self, scrubber: &Redactor) -> Result<Vec<u8>> {
        let mut piece = Vec::new();
        while !self.ended && piece.len() < PIECE_BYTES {
            let chunk =
                if piece.is_empty() { Some(self.response.chunk().await) } else { self.response.chunk().now_or_never() };
            match chunk.transpose().map_err(from_reqwest)? {
                None => break,
                Some(None) => self.ended = true,
                Some(Some(bytes)) => self.pending.extend_from_slice(&bytes),
            }
            piece.append(&mut scrubber.drain_stream(&mut self.pending, self.ended));
        }
        Ok(piece)
    }
}

impl Broker<'_> {
    /// The whole body, or the number of a stream from which to read it.
    pub(super) async fn open_body(&self, response: reqwest::Response, whole: bool) -> Result<(Vec<u8>, Option<u32>)> {
        let length = response.content_length().map(|length| length as usize);
        let mut body = Body { response, pending: Vec::new(), ended: false };
        if !whole && length.is_none_or(|length| length > PIECE_BYTES) {
            let id = self.bodies.last_id.fetch_add(1, Ordering::Relaxed);
            let mut open = self.bodies.open.lock();
            // Tools often look at a status and never read the body. The oldest such one gives way.
            if let Some(oldest) = open.keys().min().copied().filter(|_| open.len() >= MAX_OPEN) {
                open.remove(&oldest);
            }
            open.insert(id, Arc::new(body.into()));
            return Ok((Vec::new(), Some(id)));
        }
        let mut bytes = Vec::new();
        while !body.ended {
            if length.unwrap_or_default().max(bytes.len()) > TRANSFER_BYTES {
                let limit = size_text(TRANSFER_BYTES);
                return Err(Refusal::failed(format!(
                    "The response is over the size limit of {limit} for reading at once. Stream it: for await (const chunk of response.body)"
                )));
            }
            bytes.append(&mut body.next_piece(&self.stand_ins().scrubber).await?);
        }
        Ok((bytes, None))
    }

    pub(in crate::broker) async fn read_body(&self, stream: u32) -> Result<Answer> {
        let body = self.bodies.open.lock().get(&stream).cloned();
        let body = body.ok_or_else(|| {
            Refusal::failed(format!("This response was closed, since more than {MAX_OPEN} were left unread."))
        })?;
        let piece = body.lock().await.next_piece(&self.stand_ins().scrubber).await?;
        if piece.is_empty() {
            self.close_body(stream);
        }
        Ok(Answer::with_bytes((), piece))
    }

    pub(in crate::broker) fn close_body(&self, stream: u32) -> Answer {
        self.bodies.open.lock().remove(&stream);
        Answer::of(())
    }
}
