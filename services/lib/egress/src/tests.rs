//! Only loopback is ever dialled here. Other addresses are put to the check that comes before dialling.

use std::assert_matches;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

/// Resolves `a_b.test` to the addresses `a` and `b`, where `-` stands for a dot.
fn egress() -> Egress {
    Egress::new(Arc::new(|name: String| {
        let addresses =
            name.trim_end_matches(".test").split('_').map(|text| text.replace('-', ".").parse().unwrap()).collect();
        Box::pin(async move { Ok(addresses) })
    }))
}

async fn check(host: &str, reach: Reach) -> Result<(), Error> {
    let url = Url::parse(&format!("http://{host}/")).unwrap();
    egress().resolve(url.host().unwrap(), 80, reach, &[]).await.map(drop)
}

/// Answers every request on a kept-alive connection, and counts the requests.
async fn loopback_server() -> (u16, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, requests) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        while stream.read(&mut [0; 4096]).await.is_ok_and(|read| read > 0) {
            counter.fetch_add(1, Ordering::SeqCst);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        }
    });
    (port, requests)
}

async fn get(egress: &Egress, url: &str, reach: Reach, own: &[OwnService]) -> Result<(), Error> {
    let url = Url::parse(url).unwrap();
    let sent = egress.client_for(&url, reach, own).await?.get(url).send().await;
    sent.map(drop).map_err(|error| Error::cause_of(&error).unwrap().clone())
}

#[tokio::test]
async fn private_addresses_need_a_grant_that_reaches_them() {
    for host in [
        "10.0.0.1",
        "172.31.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "[fd12::1]",
        "[::ffff:10.0.0.1]",
        "[64:ff9b::a00:1]",
        "10-0-0-1.test",
    ] {
        assert_matches!(check(host, Reach::Loopback).await, Err(Error::Private(_)), "{host}");
        assert_eq!(check(host, Reach::Private).await, Ok(()), "{host}");
    }
    for host in ["127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]", "203-0-113-5_127-0-0-1.test"] {
        assert_matches!(check(host, Reach::Public).await, Err(Error::Private(_)), "{host}");
        assert_eq!(check(host, Reach::Loopback).await, Ok(()), "{host}");
    }
    for host in ["203.0.113.5", "[2001:db8::1]", "203-0-113-5.test"] {
        assert_eq!(check(host, Reach::Public).await, Ok(()), "{host}");
    }
}

#[tokio::test]
async fn no_grant_reaches_link_local_or_special_addresses() {
    for host in ["169.254.0.7", "169-254-0-7.test", "[fe80::1]", "[::ffff:169.254.0.7]", "0.0.0.0", "[::]", "224.0.0.1"]
    {
        assert_matches!(check(host, Reach::Private).await, Err(Error::Special(_)), "{host}");
    }
}

#[tokio::test]
async fn a_connection_made_under_a_wide_grant_does_not_serve_a_narrow_one() {
    let (egress, (port, requests)) = (egress(), loopback_server().await);
    let url = format!("http://127-0-0-1.test:{port}/");
    assert_eq!(get(&egress, &url, Reach::Private, &[]).await, Ok(()));
    assert_matches!(get(&egress, &url, Reach::Public, &[]).await, Err(Error::Private(_)));
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn own_services_are_refused_under_any_name() {
    let (egress, (port, requests)) = (egress(), loopback_server().await);
    let own = [OwnService { host: "127.0.0.1".into(), port }];
    for host in ["127.0.0.1", "127.0.0.2", "[::ffff:127.0.0.1]", "127-0-0-1.test"] {
        let refused = get(&egress, &format!("http://{host}:{port}/"), Reach::Private, &own).await;
        assert_matches!(refused, Err(Error::OwnService(_)), "{host}");
    }
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}
