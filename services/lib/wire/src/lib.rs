//! The frames that pass between the runner and one jailed run.
//!
//! It must never know what a tool or a capability is, and it trusts no byte that it decodes.
//!
//! A frame is four little-endian `u32`s (kind, id, text length, bytes length), then UTF-8 text, then raw bytes.

mod descriptors;

pub use descriptors::{receive_descriptors, send_descriptors};

/// Where a jailed program finds the egress proxy, on the loopback of its own network namespace.
pub const PROXY_ADDRESS: &str = "127.0.0.1:3128";

pub const HEADER_BYTES: usize = 16;

/// Sent on the control socket to ask for one more process. The answer carries its socket and its pidfd.
pub const FORK_REQUEST: &[u8] = b"f";

/// `sandbox-image/js/channel.ts` has the same numbers. A test holds the two together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    /// To the run: its npm packages as text, and perhaps compiled code for them as bytes.
    Bundle = 1,
    /// To the run: the tool's code.
    Script,
    /// To the run: its params as JSON.
    Start,
    /// To the run: the answer to call `id`.
    Reply,
    /// To the run: call `id` failed, with `{message, code}`.
    Refusal,
    /// To the run: the time that it asked for has passed.
    Wake,
    /// In place of `Start`: load the bundle, and answer `Done` with its compiled code.
    Precompile,
    /// In place of `Start`: try what the jail forbids, and answer `Done` with what happened.
    Probe,
    /// From the run: one line.
    Log,
    /// From the run: `{op, args}` and bytes, to be answered under `id`.
    Call,
    /// From the run: it no longer wants the answer to call `id`.
    Abort,
    /// From the run: it has seen `id` answers and waits, at most as many milliseconds as the text says.
    Idle,
    /// From the run: its result as JSON.
    Done,
    /// From the run: `{message, stack}`.
    Failed,
    /// From the run: an allocation failed.
    OutOfMemory,
}

impl Kind {
    pub fn from_number(number: u32) -> Option<Self> {
        use Kind::*;
        [
            Bundle,
            Script,
            Start,
            Reply,
            Refusal,
            Wake,
            Precompile,
            Probe,
            Log,
            Call,
            Abort,
            Idle,
            Done,
            Failed,
            OutOfMemory,
        ]
        .into_iter()
        .find(|kind| *kind as u32 == number)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub id: u32,
    pub text_length: usize,
    pub bytes_length: usize,
}

impl Header {
    pub fn decode(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let [kind, id, text_length, bytes_length] =
            std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        Some(Self {
            kind: Kind::from_number(kind)?,
            id,
            text_length: text_length as usize,
            bytes_length: bytes_length as usize,
        })
    }

    pub fn encode(self) -> [u8; HEADER_BYTES] {
        let words =
            [self.kind as u32, self.id, self.text_length as u32, self.bytes_length as u32].map(u32::to_le_bytes);
        words.as_flattened().try_into().expect("four words are a header")
    }
}

/// The pieces of a frame, to be written in order.
pub fn write_frame(kind: Kind, id: u32, text: &[u8], bytes: &[u8], mut write: impl FnMut(&[u8])) {
    write(&Header { kind, id, text_length: text.len(), bytes_length: bytes.len() }.encode());
    write(text);
    write(bytes);
}
