//! Builds every HTTP client. Where one may be led, and whom it trusts, have no default: each
//! caller chooses.

use std::error::Error;
use std::fmt::Display;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, StatusCode};
use url::{Origin, Url};

use super::problem::Problem;

const USER_AGENT: &str = concat!("snapcontext/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 5;

pub struct ClientBuilder<'a> {
    inner: reqwest::ClientBuilder,
    trust: Trust<'a>,
}

pub enum Redirects {
    /// A redirect is the answer.
    Never,
    /// For requests whose headers hold a key. Any other redirect is the answer.
    Within(Origin),
    /// As `Within`, but only those that keep the method and the body.
    UnchangedWithin(Origin),
    /// To any HTTPS address too. Any other redirect is an error.
    EncryptedOrWithin(Origin),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proxy {
    /// What the proxy variables or the system's settings say.
    System,
    /// For this machine or its network, which a proxy cannot reach.
    Bypass,
}

#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// The system's certificates, and those in the user's `ca_file`.
    System { ca_file: Option<&'a Path> },
    /// For plain HTTP. Reading the system's certificates takes longer than the rest of a start.
    Nobody,
}

#[derive(Clone, Copy)]
pub enum Timeout {
    /// Only connecting is limited, for answers that are streamed.
    Connecting,
    WholeRequest(Duration),
}

impl<'a> ClientBuilder<'a> {
    pub fn new(redirects: Redirects, proxy: Proxy, trust: Trust<'a>, timeout: Timeout) -> Self {
        let inner = Client::builder().user_agent(USER_AGENT).redirect(redirects.into_policy());
        let inner = match proxy {
            Proxy::System => inner,
            Proxy::Bypass => inner.no_proxy(),
        };
        let inner = match timeout {
            Timeout::Connecting => inner.connect_timeout(CONNECT_TIMEOUT),
            Timeout::WholeRequest(limit) => inner.timeout(limit),
        };
        Self { inner, trust }
    }

    pub fn user_agent(self, name: &str) -> Self {
        Self { inner: self.inner.user_agent(name), ..self }
    }

    /// Sent with every request.
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self { inner: self.inner.default_headers(headers), ..self }
    }

    /// `host` is not looked up again, so it cannot lead elsewhere than where it was checked to.
    pub fn pin(self, host: &str, addresses: &[SocketAddr]) -> Self {
        Self { inner: self.inner.resolve_to_addrs(host, addresses), ..self }
    }

    /// For requests that could not be sent again if a stale connection lost them.
    pub fn fresh_connections(self) -> Self {
        Self { inner: self.inner.pool_max_idle_per_host(0), ..self }
    }

    pub fn build(self) -> Result<Client, Problem> {
        let inner = match self.trust {
            Trust::System { ca_file: Some(file) } => self.inner.tls_certs_merge(read_pem(file)?),
            Trust::System { ca_file: None } => self.inner,
            Trust::Nobody => self.inner.tls_certs_only([]),
        };
        inner.build().map_err(|error| {
            Problem::usage(format!("cannot set up HTTPS: {}", root_cause(&error)))
                .hint("install the system's CA certificates, or set ca_file to a PEM file")
        })
    }
}

impl Redirects {
    fn into_policy(self) -> Policy {
        if matches!(self, Self::Never) {
            return Policy::none();
        }
        Policy::custom(move |next| {
            if next.previous().len() <= MOST_REDIRECTS && self.allows(next.status(), next.url()) {
                next.follow()
            } else if matches!(self, Self::EncryptedOrWithin(_)) {
                next.error("too many redirects, or one that is not encrypted")
            } else {
                next.stop()
            }
        })
    }

    fn allows(&self, status: StatusCode, to: &Url) -> bool {
        match self {
            Self::Never => false,
            Self::Within(origin) => to.origin() == *origin,
            Self::UnchangedWithin(origin) => {
                to.origin() == *origin && matches!(status.as_u16(), 307 | 308)
            }
            Self::EncryptedOrWithin(origin) => to.origin() == *origin || to.scheme() == "https",
        }
    }
}

fn read_pem(file: &Path) -> Result<Vec<Certificate>, Problem> {
    let unusable = |why: &dyn Display| {
        Problem::usage(format!("cannot use the ca_file {}: {why}", file.display()))
            .hint("point it to a file of PEM certificates")
    };
    let pem = fs::read(file).map_err(|error| unusable(&error))?;
    Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| unusable(&"it holds no certificate"))
}

/// The error, then what caused it, and so on.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&cause| cause.source())
}

/// The innermost error, in words. The outer ones only say that a request failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
    cause.split(" (os error").next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_choice_follows_only_its_own_redirects() {
        let origin = || Url::parse("http://a.test/").unwrap().origin();
        let choices = [
            Redirects::Never,
            Redirects::Within(origin()),
            Redirects::UnchangedWithin(origin()),
            Redirects::EncryptedOrWithin(origin()),
        ];
        for (status, to, expected) in [
            (302, "http://a.test/next", [false, true, false, true]),
            (307, "http://a.test/next", [false, true, true, true]),
            (307, "http://a.test:81/", [false, false, false, false]),
            (307, "http://b.test/", [false, false, false, false]),
            (308, "https://b.test/", [false, false, false, true]),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            let url = Url::parse(to).unwrap();
            let allowed = choices.each_ref().map(|choice| choice.allows(status, &url));
            assert_eq!(allowed, expected, "{status} to {to}");
        }
    }
}
