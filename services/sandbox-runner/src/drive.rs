//! Talks to one jailed process until it has a result, and kills it at its deadline. It trusts nothing that it reads.

use std::collections::HashMap;
use std::time::Duration;

use architect_api::sandbox::{Refusal, RunFailure};
use architect_model::limits::{KIB, MIB, RESULT_BYTES, TRANSFER_BYTES, check_size};
use architect_model::run::FailureKind;
use architect_wire::{HEADER_BYTES, Header, Kind};
use bytes::{Buf, Bytes, BytesMut};
use futures_util::future::{AbortHandle, Abortable, Fuse, FusedFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::broker::{Answer, Broker};
use crate::jail::Process;
use crate::turns::{Lane, Turn};

/// The runtime keeps 128 calls in flight, and one more that blocks.
const MAX_CALLS_IN_FLIGHT: usize = 129;
/// Past this many bytes of unanswered calls, or of unread answers, no more are taken on until some are through.
const BACKLOG_BYTES: usize = 16 * MIB;

pub struct Job {
    frames: BytesMut,
    timeout: Duration,
}

impl Job {
    pub fn new(timeout: Duration) -> Self {
        Self { frames: BytesMut::new(), timeout }
    }

    pub fn add(&mut self, kind: Kind, id: u32, text: &[u8], bytes: &[u8]) {
        self.frames.reserve(HEADER_BYTES + text.len() + bytes.len());
        architect_wire::write_frame(kind, id, text, bytes, |piece| self.frames.extend_from_slice(piece));
    }

    fn add_answer(&mut self, id: u32, answer: Result<Answer, Refusal>) {
        match answer {
            Ok(Answer { json, bytes }) => self.add(Kind::Reply, id, json.as_bytes(), &bytes),
            Err(Refusal { message, code: None, .. }) => {
                self.add(Kind::Refusal, id, json!({ "message": message }).to_string().as_bytes(), &[])
            }
            Err(Refusal { message, code, .. }) => {
                self.add(Kind::Refusal, id, json!({ "message": message, "code": code }).to_string().as_bytes(), &[])
            }
        }
    }
}

pub struct Frame {
    pub kind: Kind,
    pub id: u32,
    pub text: Bytes,
    pub bytes: Bytes,
}

pub fn broke_protocol(how: &str) -> RunFailure {
    RunFailure::new(FailureKind::Crashed, format!("The tool's process was stopped: {how}."))
}

/// The next whole frame in `input`. One that is too large is refused by its header, before it is read.
fn take_frame(input: &mut BytesMut) -> Result<Option<Frame>, RunFailure> {
    let Some(header) = input.first_chunk() else { return Ok(None) };
    let Header { kind, id, text_length, bytes_length } =
        Header::decode(header).ok_or_else(|| broke_protocol("it sent an unknown frame"))?;
    if kind == Kind::Done {
        let too_large = |message: String| {
            RunFailure::new(FailureKind::ResultLimit, message + " Return less, or write it to a file.")
        };
        check_size("The result", text_length, RESULT_BYTES).map_err(too_large)?;
    }
    let text_limit = if matches!(kind, Kind::Call | Kind::Done) { TRANSFER_BYTES } else { 512 * KIB };
    if text_length > text_limit || bytes_length > TRANSFER_BYTES {
        return Err(broke_protocol("it sent a frame over the size limit"));
    }
    let missing = (HEADER_BYTES + text_length + bytes_length).saturating_sub(input.len());
    if missing > 0 {
        input.reserve(missing);
        return Ok(None);
    }
    input.advance(HEADER_BYTES);
    Ok(Some(Frame {
        kind,
        id,
        text: input.split_to(text_length).freeze(),
        bytes: input.split_to(bytes_length).freeze(),
    }))
}

fn thrown(text: &[u8]) -> RunFailure {
    #[derive(Deserialize)]
    struct Thrown {
        message: String,
        stack: String,
    }
    match serde_json::from_slice(text) {
        Ok(Thrown { message, stack }) => RunFailure { kind: FailureKind::Thrown, message, stack },
        Err(_) => broke_protocol("its error is not JSON"),
    }
}

/// Gives the run's `Done` frame. Without a broker, the run may ask for nothing.
///
/// The run starts with a turn on the CPU and gives it up when it waits. It gets nothing that would wake it until it
/// has a turn again.
pub async fn drive<'a>(
    mut process: Process,
    mut job: Job,
    (lane, turn): (&'a Lane<'a>, Turn<'a>),
    broker: Option<&Broker<'_>>,
    memory_mb: usize,
) -> Result<Frame, RunFailure> {
    let (mut reader, mut writer) = process.socket.split();
    let mut input = BytesMut::new();
    let mut turn = Some(turn);
    let mut calls = FuturesUnordered::new();
    let mut aborts = HashMap::<u32, AbortHandle>::new();
    let (mut answers_sent, mut call_bytes) = (0_u32, 0);
    let deadline = tokio::time::sleep(job.timeout);
    let (next_turn, alarm) = (Fuse::terminated(), Fuse::terminated());
    tokio::pin!(deadline, next_turn, alarm);

    loop {
        while let Some(frame) = take_frame(&mut input)? {
            match (frame.kind, broker) {
                (Kind::Done, _) => return Ok(frame),
                (Kind::Failed, _) => return Err(thrown(&frame.text)),
                (Kind::OutOfMemory, _) => {
                    let message = format!(
                        "The tool ran out of memory: the memory limit is {memory_mb} MB. Work on the data as a \
                         stream, or in parts."
                    );
                    return Err(RunFailure::new(FailureKind::MemoryLimit, message));
                }
                (Kind::Log, _) => broker
                    .iter()
                    .for_each(|broker| broker.activity.log(String::from_utf8_lossy(&frame.text).into_owned())),
                (Kind::Call, Some(broker)) if calls.len() < MAX_CALLS_IN_FLIGHT => {
                    let (abort, registration) = AbortHandle::new_pair();
                    let (id, size) = (frame.id, frame.text.len() + frame.bytes.len());
                    aborts.insert(id, abort);
                    call_bytes += size;
                    calls.push(
                        Abortable::new(broker.answer(frame.text, frame.bytes), registration)
                            .map(move |answer| (id, size, answer)),
                    );
                }
                (Kind::Abort, _) => aborts.get(&frame.id).iter().for_each(|abort| abort.abort()),
                // Otherwise an answer is already on its way, and the run will not really wait.
                (Kind::Idle, _) if frame.id == answers_sent => {
                    turn = None;
                    let patience_ms = str::from_utf8(&frame.text).ok().and_then(|text| text.parse::<u32>().ok());
                    alarm.set(
                        patience_ms.map_or(Fuse::terminated(), |ms| {
                            tokio::time::sleep(Duration::from_millis(ms.into())).fuse()
                        }),
                    );
                }
                (Kind::Idle, _) => {}
                _ => return Err(broke_protocol("it sent a frame that it may not")),
            }
        }
        if turn.is_none() && !job.frames.is_empty() && next_turn.is_terminated() {
            next_turn.set(lane.take_turn().fuse());
        }
        input.reserve(4 * KIB);
        tokio::select! {
            biased;
            () = &mut deadline => {
                let message = format!("Execution timed out after {}ms. Raise timeout_ms if the tool needs longer.", job.timeout.as_millis());
                return Err(RunFailure::new(FailureKind::Timeout, message));
            }
            granted = &mut next_turn => turn = Some(granted),
            written = writer.write_buf(&mut job.frames), if turn.is_some() && !job.frames.is_empty() => {
                // The process has gone. Its last frame may still say why.
                if written.is_err() {
                    job.frames.clear();
                }
            }
            Some((id, size, answer)) = calls.next(), if job.frames.len() < BACKLOG_BYTES || call_bytes >= BACKLOG_BYTES => {
                aborts.remove(&id);
                call_bytes -= size;
                job.add_answer(id, answer.unwrap_or_else(|_| Err(Refusal::failed("The call was aborted."))));
                answers_sent += 1;
                alarm.set(Fuse::terminated());
            }
            () = &mut alarm => {
                job.add(Kind::Wake, 0, &[], &[]);
                answers_sent += 1;
            }
            read = reader.read_buf(&mut input), if call_bytes < BACKLOG_BYTES => {
                if !matches!(read, Ok(1..)) {
                    let message = format!("The tool's process ended without a result. It may have reached the \
                         memory limit of {memory_mb} MB.");
                    return Err(RunFailure::new(FailureKind::Crashed, message));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
