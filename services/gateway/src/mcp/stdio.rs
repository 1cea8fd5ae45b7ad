//! MCP on standard input and output.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use architect_model::limits::{MIB, PARAMS_BYTES};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use super::Server;
use crate::Gateway;

/// Well past the limit on params, so that params over that limit are answered with its name.
pub(crate) const MAX_MESSAGE_BYTES: usize = 4 * PARAMS_BYTES + 16 * MIB;

/// Returns when the client closes standard input.
pub async fn serve_stdio(gateway: Arc<Gateway>) -> io::Result<()> {
    // Node connects its children by sockets, and most other clients by pipes. Either can be read without a thread.
    let (input, output): (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>) =
        match as_socket(io::stdin().as_fd()).and_then(|input| Ok((input, as_socket(io::stdout().as_fd())?))) {
            Ok((input, output)) => (Box::new(input), Box::new(output)),
            Err(_) => {
                let (input, output) = rmcp::transport::io::stdio_pipes();
                (Box::new(input), Box::new(output))
            }
        };
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    match (Server { gateway, is_stdio: true }).serve(transport).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

fn as_socket(descriptor: BorrowedFd<'_>) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(descriptor.try_clone_to_owned()?);
    socket.local_addr()?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
