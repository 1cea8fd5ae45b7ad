//! MCP on standard input and output.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use architect_model::actor::{Actor, Role};
use architect_model::limits::{KIB, MIB, PARAMS_BYTES};
use futures_util::stream::try_unfold;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::UnixStream;
use tokio_util::bytes::Bytes;
use tokio_util::io::StreamReader;

use super::Server;
use crate::Gateway;

/// Well past the limit on params, so that params over that limit are answered with its name.
pub(crate) const MAX_MESSAGE_BYTES: usize = 4 * PARAMS_BYTES + 16 * MIB;

/// Stands in for a request that cannot be parsed. Its one parameter is the reason.
pub(super) const UNREADABLE: &str = "architect/unreadable";

/// Returns when the client closes standard input.
pub async fn serve_stdio(gateway: Arc<Gateway>) -> io::Result<()> {
    if let Some(persona) = &gateway.options.stdio_persona {
        let bound = gateway.context(Actor::new("ARCHITECT_PERSONA", Role::Admin)).bind_persona(persona).await;
        bound.map_err(|error| io::Error::other(format!("ARCHITECT_PERSONA: {error}")))?;
    }
    // Node connects its children by sockets, and most other clients by pipes. Either can be read without a thread.
    let (input, output): (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>) =
        match as_socket(io::stdin().as_fd()).and_then(|input| Ok((input, as_socket(io::stdout().as_fd())?))) {
            Ok((input, output)) => (Box::new(input), Box::new(output)),
            Err(_) => {
                let (input, output) = rmcp::transport::io::stdio_pipes();
                (Box::new(input), Box::new(output))
            }
        };
    let input = StreamReader::new(Box::pin(try_unfold(BufReader::with_capacity(64 * KIB, input), next_line)));
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    match (Server { is_stdio: true, ..Server::for_http(gateway) }).serve(transport).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

async fn next_line<Input: AsyncBufRead + Unpin>(mut input: Input) -> io::Result<Option<(Bytes, Input)>> {
    let mut line = Vec::new();
    match (&mut input).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await? {
        0 => Ok(None),
        MAX_MESSAGE_BYTES => Err(io::Error::other("a message is over the size limit")),
        _ => Ok(Some((answerable(line.into()), input))),
    }
}

fn as_socket(descriptor: BorrowedFd<'_>) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(descriptor.try_clone_to_owned()?);
    socket.local_addr()?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

/// JSON may nest deeper than our parser goes, or hold half a surrogate pair, as a string cut in JavaScript does.
/// rmcp would answer such a request without its id, and the client would wait until it gave up.
fn answerable(line: Bytes) -> Bytes {
    #[derive(serde::Deserialize)]
    struct Envelope {
        id: Value,
    }
    let text = str::from_utf8(&line).unwrap_or_default();
    let is_suspect =
        text.contains("\\ud") || text.contains("\\uD") || memchr::memchr2_iter(b'[', b'{', &line).nth(127).is_some();
    let Some(error) = is_suspect.then(|| serde_json::from_str::<Value>(text).err()).flatten() else { return line };
    let Ok(Envelope { id }) = serde_json::from_str(text) else { return line };
    let reason = format!("The request cannot be read: {error}. Send well-formed Unicode, nested less than 100 deep.");
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": UNREADABLE, "params": { "reason": reason } })).into()
}
