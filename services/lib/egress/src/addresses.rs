//! Sorts addresses into public, private and never reachable.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use architect_model::capability::Reach;
use url::Host;

use crate::{Error, Resolver};

/// Where Architect's dashboard, bus or database listens.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OwnService {
    pub host: String,
    pub port: u16,
}

impl OwnService {
    pub(crate) async fn check_is_not(&self, resolver: &Resolver, address: IpAddr) -> Result<(), Error> {
        let own_host = Host::parse(&self.host).unwrap_or_else(|_| Host::Domain(self.host.clone()));
        let own_addresses = match &own_host {
            Host::Domain(name) => resolve(resolver, Host::Domain(name))
                .await
                .map_err(|_| Error::OwnServiceNotFound(self.host.clone(), self.port))?,
            Host::Ipv4(own) => vec![(*own).into()],
            Host::Ipv6(own) => vec![(*own).into()],
        };
        let address = unwrap_ipv4(address);
        // A service on this machine may listen on every address of it.
        if own_addresses
            .into_iter()
            .map(unwrap_ipv4)
            .any(|own| own == address || (is_this_machine(own) && is_this_machine(address)))
        {
            return Err(Error::OwnService(SocketAddr::new(address, self.port)));
        }
        Ok(())
    }
}

fn is_this_machine(address: IpAddr) -> bool {
    address.is_loopback()
        || address.is_unspecified()
        || if_addrs::get_if_addrs()
            .map_or(true, |interfaces| interfaces.iter().any(|interface| interface.ip() == address))
}

pub async fn resolve(resolver: &Resolver, host: Host<&str>) -> Result<Vec<IpAddr>, Error> {
    match host {
        Host::Ipv4(address) => Ok(vec![address.into()]),
        Host::Ipv6(address) => Ok(vec![address.into()]),
        Host::Domain(name) => resolver(name.to_owned())
            .await
            .map_err(|error| Error::NotFound { host: name.into(), reason: error.to_string() }),
    }
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn unwrap_ipv4(address: IpAddr) -> IpAddr {
    let join = |high: u16, low: u16| IpAddr::V4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address {
        IpAddr::V6(v6) => match v6.segments() {
            [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                join(high, low)
            }
            _ => address,
        },
        IpAddr::V4(_) => address,
    }
}

pub fn check_reach(address: IpAddr, granted: Reach) -> Result<(), Error> {
    let address = unwrap_ipv4(address);
    let needed = match address {
        IpAddr::V4(v4) => ipv4_reach(v4),
        IpAddr::V6(v6) => ipv6_reach(v6),
    };
    match needed {
        None => Err(Error::Special(address)),
        Some(needed) if needed > granted => Err(Error::Private(address)),
        Some(_) => Ok(()),
    }
}

fn ipv4_reach(address: Ipv4Addr) -> Option<Reach> {
    match address.octets() {
        // The last three are the metadata services of Alibaba Cloud, Oracle Cloud and Azure.
        [0 | 224..=255, ..] | [169, 254, ..] | [100, 100, 100, 200] | [192, 0, 0, 192] | [168, 63, 129, 16] => None,
        [127, ..] => Some(Reach::Loopback),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => {
            Some(Reach::Private)
        }
        _ => Some(Reach::Public),
    }
}

fn ipv6_reach(address: Ipv6Addr) -> Option<Reach> {
    match address.segments() {
        _ if address.is_loopback() => Some(Reach::Loopback),
        // The last two hold the metadata services of AWS and Google Cloud.
        [0, ..] | [0xfe80..=0xfebf, ..] | [0xff00..=0xffff, ..] | [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => None,
        [0x2000..=0x3fff, ..] => Some(Reach::Public),
        _ => Some(Reach::Private),
    }
}
