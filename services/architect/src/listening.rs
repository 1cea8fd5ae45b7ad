//! Opens ports, and serves HTTP on them.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::middleware::map_request;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use crate::unread_body::discard_when_dropped;

const PORT_RETRY: Duration = Duration::from_millis(500);

/// `setting` is the one that chose the port.
pub async fn listen(address: SocketAddr, setting: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|error| anyhow!("Cannot listen on {address}: {error}. Stop what uses it, or set {setting}."))
}

/// Every client starts its own `architect stdio`. One of them has a port, and another takes over when it ends.
pub async fn listen_when_free(address: SocketAddr, setting: &str) -> TcpListener {
    let mut has_said_why = false;
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => return listener,
            Err(_) if has_said_why => {}
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                tracing::info!(
                    "{address} is in use. This process will take it when it is free. For another, set {setting}."
                )
            }
            Err(error) => tracing::warn!("Cannot listen on {address}: {error}. All else works without it."),
        }
        has_said_why = true;
        tokio::time::sleep(PORT_RETRY).await;
    }
}

/// Returns once `stop` has come and the requests in hand have been answered.
pub async fn serve_http(listener: TcpListener, router: Router, stop: impl Future<Output = ()> + Send + 'static) {
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let router = router.layer(map_request(discard_when_dropped));
    axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(stop)
        .await
        .ok();
}
