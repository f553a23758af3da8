//! Where a web request goes, what kind of address that is, and the patterns that name it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::command::fits;

/// Cloud metadata services that lie outside the link-local ranges.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Public,
    Private,
    Loopback,
    /// Link-local, multicast or a metadata service. No rule opens these.
    Forbidden,
}

impl Zone {
    pub fn of(address: IpAddr) -> Self {
        match unwrapped(address) {
            address if METADATA.contains(&address) => Self::Forbidden,
            // A connection to the unspecified address arrives on the loopback.
            address if address.is_loopback() || address.is_unspecified() => Self::Loopback,
            IpAddr::V4(address) => match address.octets() {
                [0 | 224.., ..] | [169, 254, ..] => Self::Forbidden,
                [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Self::Private,
                _ if address.is_private() => Self::Private,
                _ => Self::Public,
            },
            IpAddr::V6(address) => match address.segments()[0] {
                0xfe80..0xfec0 | 0xff00.. => Self::Forbidden,
                0x2000..0x4000 => Self::Public,
                _ => Self::Private,
            },
        }
    }
}

/// Whether a configured address is plainly this machine. Narrower than [`Zone::Loopback`], since it
/// permits things where the zone forbids them.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The IPv4 address that an IPv6 one stands for: mapped, behind NAT64, or behind 6to4.
fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(long) = address else { return address };
    match long.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into()
        }
        _ => address,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    host: Host,
    pub port: u16,
}

impl Site {
    /// `host` is a name or an address, in any spelling that a URL may have.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        match host.parse::<IpAddr>() {
            Ok(address) => Some(Self::at(address, port)),
            Err(_) => Some(Self { host: Host::parse(host.trim_end_matches('.')).ok()?, port }),
        }
    }

    pub fn at(address: IpAddr, port: u16) -> Self {
        let host = match address {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        Self { host, port }
    }

    pub fn of(url: &Url) -> Option<Self> {
        Self::new(url.host_str()?, url.port_or_known_default()?)
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// A name counts as public until it has been resolved.
    pub fn zone(&self) -> Zone {
        match &self.host {
            Host::Domain(name) if name.rsplit('.').next() == Some("localhost") => Zone::Loopback,
            _ => self.address().map_or(Zone::Public, Zone::of),
        }
    }

    /// The pattern that "always" saves.
    pub fn pattern(&self) -> String {
        match (self.zone(), self.port) {
            (Zone::Public, 80 | 443) => self.host.to_string(),
            _ => self.to_string(),
        }
    }

    pub fn fits(&self, pattern: &str) -> bool {
        let Some((host, port)) = parts(pattern) else { return false };
        let mut names = vec![self.host.to_string()];
        names.extend(self.address().map(|it| Self::at(unwrapped(it), 0).host.to_string()));
        if self.zone() == Zone::Loopback {
            names.extend(LOOPBACK_NAMES.map(String::from));
        }
        port.is_none_or(|port| port == self.port)
            && names.iter().any(|name| *name == host || host.contains('*') && fits(&host, name))
    }

    pub fn is_pattern(text: &str) -> bool {
        parts(text).is_some()
    }
}

/// The host and port of `HOST[:PORT]`, which may also be written as a URL without a path.
fn parts(pattern: &str) -> Option<(String, Option<u16>)> {
    let pattern = pattern.trim().trim_start_matches("domain:");
    let pattern = pattern.split_once("://").map_or(pattern, |it| it.1).trim_end_matches('/');
    let (host, port) = match pattern.rsplit_once(':') {
        Some((host, port)) if !pattern.ends_with(']') && pattern.parse::<IpAddr>().is_err() => {
            (host, Some(port.parse().ok()?))
        }
        _ => (pattern, None),
    };
    if host.contains('*') {
        let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "*.-_".contains(c));
        return is_plain.then(|| (host.to_ascii_lowercase(), port));
    }
    Some((Site::new(host, 0)?.host.to_string(), port))
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
