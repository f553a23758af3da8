//! Who may talk to a server of ours: a credential, and a Host and Origin that are our own.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;
use url::{Host, Url};

use crate::config::read_text;
use crate::platform::atomic::write_private;
use crate::platform::digest;
use crate::platform::problem::Problem;

#[derive(Clone)]
pub struct Credential(String);

impl Credential {
    /// `None` for a blank one, which would admit a caller who sends nothing.
    pub fn given(text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Self(text.trim().to_owned()))
    }

    /// The one in that file, which is made on first use and readable by its owner alone.
    pub fn stored_in(file: &Path) -> Result<Self, Problem> {
        if let Some(saved) = read_text(file)?.as_deref().and_then(Self::given) {
            return Ok(saved);
        }
        let made = digest::random(32).and_then(|secret| {
            write_private(file, format!("{secret}\n").as_bytes()).map(|()| Self(secret))
        });
        made.map_err(|error| {
            Problem::failed(format!("cannot store a credential in {}: {error}", file.display()))
                .hint("set SNAPCONTEXT_HOME to a folder that can be written")
        })
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    pub fn admits(&self, offered: &str) -> bool {
        is_same_secret(self.0.as_bytes(), offered.as_bytes())
    }
}

/// Takes the same time wherever they differ, and whatever their lengths.
pub fn is_same_secret(ours: &[u8], offered: &[u8]) -> bool {
    digest::sha256(ours).as_bytes().ct_eq(digest::sha256(offered).as_bytes()).into()
}

/// From `Authorization: Bearer`, or the originals' `X-API-Key`.
pub fn offered_credential(headers: &HeaderMap) -> Option<&str> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let bearer = text("authorization").and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    bearer.map(|(_, secret)| secret).or_else(|| text("x-api-key")).map(str::trim)
}

/// The names that a server answers to. A web page can point a name of its own at our address, so
/// any other name is refused; an address in digits cannot be lent in that way.
#[derive(Clone)]
pub struct Site {
    is_loopback: bool,
    names: Vec<String>,
}

impl Site {
    /// `names` are the further host names that the user allowed.
    pub fn new(bound: SocketAddr, names: &[String]) -> Self {
        let names = names.iter().filter_map(|name| authority(name)?.host_str().map(str::to_owned));
        Self { is_loopback: bound.ip().is_loopback(), names: names.collect() }
    }

    /// Why the request is refused, for a 403.
    pub fn objection(&self, headers: &HeaderMap) -> Option<&'static str> {
        let host = headers.get(header::HOST).and_then(|value| authority(value.to_str().ok()?));
        let Some(host) = host.filter(|host| self.answers_to(host)) else {
            return Some("the Host header names another server; allow a name with --allow-host");
        };
        let origin = headers.get(header::ORIGIN)?;
        let origin = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
        let is_ours = origin.is_some_and(|it| it.host() == host.host() && it.port() == host.port());
        (!is_ours).then_some("the request comes from a page of another site")
    }

    fn answers_to(&self, host: &Url) -> bool {
        let is_listed = self.names.iter().any(|name| Some(name.as_str()) == host.host_str());
        let is_ours = |address: IpAddr| address.is_loopback() || !self.is_loopback;
        is_listed
            || match host.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(address)) => is_ours(address.into()),
                Some(Host::Ipv6(address)) => is_ours(address.into()),
                None => false,
            }
    }
}

fn authority(text: &str) -> Option<Url> {
    Url::parse(&format!("http://{text}"))
        .ok()
        .filter(|_| !text.contains(['@', '/', '\\', '#', '?']))
}
