//! An HTTP proxy for programs that make their own connections: jailed commands, and the browser.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use architect_model::capability::Reach;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use reqwest::Body;
use tokio::net::{TcpListener, TcpStream};
use url::{Position, Url};

use crate::{Egress, OwnService};

/// What a program asks for. A tunnel has the method CONNECT, and an https address with no path.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub method: &'a Method,
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
}

pub struct Denial {
    pub message: String,
    /// Otherwise it was allowed, and failed.
    pub is_refusal: bool,
}

impl Denial {
    pub fn refused(message: impl ToString) -> Self {
        Self { message: message.to_string(), is_refusal: true }
    }

    fn failed(message: impl ToString) -> Self {
        Self { message: message.to_string(), is_refusal: false }
    }
}

pub trait Policy: Sync {
    /// Connects, if the target is allowed.
    fn dial(&self, target: Target<'_>) -> impl Future<Output = Result<TcpStream, Denial>> + Send;

    /// Hears what came of each target.
    fn note(&self, target: Target<'_>, denial: Option<&Denial>);
}

/// An accepted CONNECT: the program's side once the reply has gone, and the host's.
type Tunnel = Mutex<Option<(OnUpgrade, TcpStream)>>;

impl Egress {
    pub async fn dial(&self, url: &Url, reach: Reach, own: &[OwnService]) -> Result<TcpStream, Denial> {
        let (host, port) =
            url.host().zip(url.port_or_known_default()).ok_or_else(|| Denial::failed("The address has no host."))?;
        let addresses = self
            .resolve(host, port, reach, own)
            .await
            .map_err(|error| Denial { is_refusal: error.is_refusal(), message: error.to_string() })?;
        let stream = TcpStream::connect(&addresses[..]).await.map_err(Denial::failed)?;
        stream.set_nodelay(true).map(|()| stream).map_err(Denial::failed)
    }
}

/// Serves until it is dropped, which closes every connection.
pub async fn serve<Never>(listener: TcpListener, policy: &impl Policy, connections_at_once: usize) -> Never {
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            stream = accept(&listener), if connections.len() < connections_at_once => {
                connections.push(serve_connection(stream, policy));
            }
            Some(()) = connections.next() => {}
        }
    }
}

/// A failure passes, as when the process is out of descriptors, so it must not end the proxy.
async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve_connection(stream: TcpStream, policy: &impl Policy) {
    stream.set_nodelay(true).ok();
    let tunnel = &Tunnel::default();
    let service = hyper::service::service_fn(move |request| async move {
        Ok::<_, Infallible>(forward(request, tunnel, policy).await.unwrap_or_else(|Denial { message, is_refusal }| {
            let mut response = Response::new(Body::from(message));
            *response.status_mut() = if is_refusal { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
            response
                .headers_mut()
                .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
            response
        }))
    });
    hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .ok();
    let accepted = tunnel.lock().expect("no holder of this lock panics").take();
    if let Some((upgrade, mut host)) = accepted
        && let Ok(program) = upgrade.await
    {
        tokio::io::copy_bidirectional(&mut TokioIo::new(program), &mut host).await.ok();
    }
}

async fn forward(
    mut request: Request<Incoming>,
    tunnel: &Tunnel,
    policy: &impl Policy,
) -> Result<Response<Body>, Denial> {
    let url = match request.method() {
        &Method::CONNECT => Url::parse(&format!("https://{}", request.uri())).ok(),
        _ => Url::parse(&request.uri().to_string()).ok().filter(|url| url.scheme() == "http"),
    };
    let url = url.ok_or_else(|| Denial::failed("The proxy takes an http:// address, or CONNECT."))?;
    let target = Target { method: request.method(), url: &url, headers: request.headers() };
    let dialled = policy.dial(target).await;
    policy.note(target, dialled.as_ref().err());
    let host = dialled?;
    if request.method() == Method::CONNECT {
        *tunnel.lock().expect("no holder of this lock panics") = Some((hyper::upgrade::on(&mut request), host));
        return Ok(Response::new(Body::default()));
    }
    // What is sent is what was checked.
    *request.uri_mut() = url[Position::BeforePath..Position::AfterQuery].parse().map_err(Denial::failed)?;
    request
        .headers_mut()
        .insert(header::HOST, url[Position::BeforeHost..Position::AfterPort].parse().map_err(Denial::failed)?);
    request.headers_mut().remove("proxy-connection");
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(host)).await.map_err(Denial::failed)?;
    // It ends by itself when the reply has been read or dropped.
    tokio::spawn(connection);
    Ok(sender.send_request(request).await.map_err(Denial::failed)?.map(Body::wrap))
}
