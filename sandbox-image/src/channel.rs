//! A run's one descriptor: its socket to the runner, on standard input. All of it is blocking.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read};

use architect_wire::{HEADER_BYTES, Header, Kind};
use deno_core::{op2, v8};
use rustix::net::RecvFlags;
use rustix::stdio::stdin;

/// Small frames are gathered up to this size, so that a call and the wait for its answer are one write.
const BUFFER_BYTES: usize = 16 * 1024;

struct Socket;

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(stdin(), buffer)?)
    }
}

struct Channel {
    incoming: BufReader<Socket>,
    outgoing: Vec<u8>,
    /// Until then, frames come from a rehearsal and go nowhere.
    is_open: bool,
}

thread_local! {
    static CHANNEL: RefCell<Channel> = RefCell::new(Channel {
        incoming: BufReader::with_capacity(BUFFER_BYTES, Socket),
        outgoing: Vec::with_capacity(BUFFER_BYTES),
        is_open: false,
    });
}

/// Skips every destructor: nothing in this process matters any more.
pub fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

fn write_all(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        bytes = &bytes[rustix::io::write(stdin(), bytes).unwrap_or_else(|_| exit())..];
    }
}

impl Channel {
    fn flush(&mut self) {
        if self.is_open {
            write_all(&self.outgoing);
        }
        self.outgoing.clear();
    }

    fn write(&mut self, piece: &[u8]) {
        if self.outgoing.len() + piece.len() <= BUFFER_BYTES {
            self.outgoing.extend_from_slice(piece);
        } else if self.is_open {
            self.flush();
            write_all(piece);
        }
    }
}

pub fn open() {
    CHANNEL.with_borrow_mut(|channel| {
        channel.outgoing.clear();
        channel.is_open = true;
    });
}

/// The run ends with its last frame.
pub fn send(kind: Kind, id: u32, text: &[u8], bytes: &[u8]) {
    CHANNEL.with_borrow_mut(|channel| {
        architect_wire::write_frame(kind, id, text, bytes, |piece| channel.write(piece));
        // A log line must get out even if the code then spins until it is killed.
        if !matches!(kind, Kind::Call | Kind::Abort) {
            channel.flush();
        }
        if channel.is_open && matches!(kind, Kind::Done | Kind::Failed | Kind::OutOfMemory) {
            exit();
        }
    });
}

pub fn read_exact(buffer: &mut [u8]) {
    CHANNEL.with_borrow_mut(|channel| channel.incoming.read_exact(buffer)).unwrap_or_else(|_| exit());
}

pub fn read_header() -> Header {
    let mut bytes = [0; HEADER_BYTES];
    read_exact(&mut bytes);
    Header::decode(&bytes).unwrap_or_else(|| exit())
}

pub fn read_vec(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    read_exact(&mut bytes);
    bytes
}

pub fn read_string<'s>(scope: &v8::PinScope<'s, '_>, length: usize) -> v8::Local<'s, v8::String> {
    let convert = |bytes: &[u8]| v8::String::new_from_utf8(scope, bytes, v8::NewStringType::Normal);
    let from_buffer = CHANNEL.with_borrow_mut(|channel| {
        let text = convert(channel.incoming.buffer().get(..length)?);
        channel.incoming.consume(length);
        text
    });
    from_buffer.or_else(|| convert(&read_vec(length))).unwrap_or_else(|| crate::memory::report_exhausted())
}

#[op2(fast)]
pub fn op_send(#[smi] kind: u32, #[smi] id: u32, #[string] text: &str, #[buffer] bytes: &[u8]) {
    send(Kind::from_number(kind).unwrap_or_else(|| exit()), id, text.as_bytes(), bytes);
}

/// Whether [`op_receive`] would return without waiting.
#[op2(fast)]
pub fn op_has_frame() -> bool {
    has_frame()
}

pub fn has_frame() -> bool {
    CHANNEL.with_borrow_mut(|channel| {
        channel.flush();
        !channel.incoming.buffer().is_empty()
            || rustix::net::recv(stdin(), &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok()
    })
}

/// The next frame as `[kind, id, text, length of its bytes]`. [`op_receive_bytes`] must then take those.
#[op2]
pub fn op_receive<'s>(scope: &mut v8::PinScope<'s, '_>) -> v8::Local<'s, v8::Array> {
    let header = read_header();
    let [kind, id, length] = [header.kind as u32, header.id, header.bytes_length as u32]
        .map(|n| v8::Integer::new_from_unsigned(scope, n).into());
    v8::Array::new_with_elements(scope, &[kind, id, read_string(scope, header.text_length).into(), length])
}

/// JavaScript makes the buffer, so that the engine can collect garbage to find room for it.
#[op2(fast)]
pub fn op_receive_bytes(#[buffer] buffer: &mut [u8]) {
    read_exact(buffer);
}
