//! The egress proxy: a jailed program's only way out, under its tool's `net` grants.

use std::convert::Infallible;
use std::future::pending;

use architect_api::sandbox::{Provisions, Refusal};
use architect_model::capability::Reach;
use architect_model::run::Verdict;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::{Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::broker::fetch::check_request;
use crate::broker::{Broker, Result, from_egress, not_granted};
use crate::jail::Channel;

const CONNECTIONS_AT_ONCE: usize = 64;

/// An accepted CONNECT: the program's side once the reply has gone, and the host's.
type Tunnel = Mutex<Option<(OnUpgrade, TcpStream)>>;

impl Broker<'_> {
    /// Serves until it is dropped, which closes every connection.
    pub(super) async fn serve_proxy<Never>(&self, from_jail: Option<Channel>, provisions: &Provisions) -> Never {
        let Some(listener) = receive_listener(from_jail).await else { return pending().await };
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = listener.accept(), if connections.len() < CONNECTIONS_AT_ONCE => {
                    connections.push(self.serve_connection(stream, provisions));
                }
                Some(()) = connections.next() => {}
                else => return pending().await,
            }
        }
    }

    async fn serve_connection(&self, stream: TcpStream, provisions: &Provisions) {
        let tunnel = &Tunnel::default();
        let service = hyper::service::service_fn(move |request: Request<Incoming>| async move {
            let target = format!("{} {} (by a program)", request.method(), request.uri());
            let forwarded = self.forward(request, tunnel, provisions).await;
            self.activity.record(
                "net",
                &target,
                forwarded.as_ref().err().map_or(Verdict::Allowed, |refusal| refusal.verdict),
            );
            Ok::<_, Infallible>(forwarded.unwrap_or_else(|refusal| {
                // Most programs show only the status.
                self.activity.log(format!("[WARN] {}", refusal.message));
                let mut response = Response::new(Body::from(refusal.message));
                *response.status_mut() =
                    if refusal.verdict == Verdict::Refused { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
                response
            }))
        });
        hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await
            .ok();
        let accepted = tunnel.lock().take();
        if let Some((upgrade, mut host)) = accepted
            && let Ok(program) = upgrade.await
        {
            tokio::io::copy_bidirectional(&mut TokioIo::new(program), &mut host).await.ok();
        }
    }

    async fn forward(
        &self,
        mut request: Request<Incoming>,
        tunnel: &Tunnel,
        provisions: &Provisions,
    ) -> Result<Response<Body>> {
        if request.method() == Method::CONNECT {
            let url = Url::parse(&format!("https://{}", request.uri())).map_err(Refusal::failed)?;
            let reach = self.run.grants.net_scopes().filter_map(|scope| scope.tunnel_reach(&url)).max();
            let reach = reach.ok_or_else(|| {
                not_granted(&format!("open a tunnel to {}", request.uri()), &format!("net:{}", request.uri()))
            })?;
            let host = self.dial(&url, reach, provisions).await?;
            *tunnel.lock() = Some((hyper::upgrade::on(&mut request), host));
            return Ok(Response::new(Body::default()));
        }
        let url = Url::parse(&request.uri().to_string()).ok().filter(|url| url.scheme() == "http");
        let url = url.ok_or_else(|| Refusal::failed("The proxy takes an http:// address, or CONNECT."))?;
        let host = self
            .dial(&url, check_request(&self.run.grants, request.method(), &url, request.headers())?, provisions)
            .await?;
        // What is sent is what was checked.
        *request.uri_mut() =
            url[url::Position::BeforePath..url::Position::AfterQuery].parse().map_err(Refusal::failed)?;
        let authority = url[url::Position::BeforeHost..url::Position::AfterPort].parse().map_err(Refusal::failed)?;
        request.headers_mut().insert(header::HOST, authority);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(host)).await.map_err(Refusal::failed)?;
        // It ends by itself when the reply has been read or dropped.
        tokio::spawn(connection);
        Ok(sender.send_request(request).await.map_err(Refusal::failed)?.map(Body::wrap))
    }

    async fn dial(&self, url: &Url, reach: Reach, provisions: &Provisions) -> Result<TcpStream> {
        let (host, port) =
            url.host().zip(url.port_or_known_default()).ok_or_else(|| Refusal::failed("The address has no host."))?;
        let addresses = self.runner.shared.egress.resolve(host, port, reach, &self.own_services(provisions)).await;
        TcpStream::connect(&addresses.map_err(|error| from_egress(&error))?[..]).await.map_err(Refusal::failed)
    }
}

async fn receive_listener(from_jail: Option<Channel>) -> Option<TcpListener> {
    let (_, [listener]) = from_jail?.receive().await.ok()?;
    let listener = std::net::TcpListener::from(listener);
    listener.set_nonblocking(true).ok()?;
    TcpListener::from_std(listener).ok()
}
