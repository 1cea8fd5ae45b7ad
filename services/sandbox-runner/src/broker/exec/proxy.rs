//! The egress proxy: a jailed program's only way out, under its tool's `net` grants.

use architect_api::sandbox::Provisions;
use architect_egress::proxy::{self, Denial, Policy, Target};
use architect_model::run::Verdict;
use http::Method;
use tokio::net::{TcpListener, TcpStream};

use crate::broker::fetch::check_request;
use crate::broker::{Broker, not_granted};
use crate::jail::Channel;

const CONNECTIONS_AT_ONCE: usize = 64;

struct NetGrants<'a> {
    broker: &'a Broker<'a>,
    provisions: &'a Provisions,
}

fn address_of(Target { method, url, .. }: Target<'_>) -> String {
    match *method {
        Method::CONNECT => {
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
        }
        _ => url.to_string(),
    }
}

impl Policy for NetGrants<'_> {
    async fn dial(&self, target: Target<'_>) -> Result<TcpStream, Denial> {
        let (Target { method, url, headers }, grants) = (target, &self.broker.run.grants);
        let no_tunnel =
            || not_granted(&format!("open a tunnel to {}", address_of(target)), &format!("net:{}", address_of(target)));
        let reach = match *method {
            Method::CONNECT => {
                grants.net_scopes().filter_map(|scope| scope.tunnel_reach(url)).max().ok_or_else(no_tunnel)
            }
            _ => check_request(grants, method, url, headers),
        };
        let reach = reach
            .map_err(|refusal| Denial { is_refusal: refusal.verdict == Verdict::Refused, message: refusal.message })?;
        self.broker.runner.shared.egress.dial(url, reach, &self.broker.own_services(self.provisions)).await
    }

    fn note(&self, target: Target<'_>, denial: Option<&Denial>) {
        let verdict = if denial.is_some_and(|denial| denial.is_refusal) { Verdict::Refused } else { Verdict::Allowed };
        self.broker.activity.record(
            "net",
            &format!("{} {} (by a program)", target.method, address_of(target)),
            verdict,
        );
        // Most programs show only the status.
        denial.into_iter().for_each(|denial| self.broker.activity.log(format!("[WARN] {}", denial.message)));
    }
}

impl Broker<'_> {
    /// Serves until it is dropped, which closes every connection.
    pub(super) async fn serve_proxy<Never>(&self, from_jail: Option<Channel>, provisions: &Provisions) -> Never {
        let Some(listener) = receive_listener(from_jail).await else { return std::future::pending().await };
        proxy::serve(listener, &NetGrants { broker: self, provisions }, CONNECTIONS_AT_ONCE).await
    }
}

async fn receive_listener(from_jail: Option<Channel>) -> Option<TcpListener> {
    let (_, [listener]) = from_jail?.receive().await.ok()?;
    let listener = std::net::TcpListener::from(listener);
    listener.set_nonblocking(true).ok()?;
    TcpListener::from_std(listener).ok()
}
