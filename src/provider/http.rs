//! The HTTP client of one endpoint: its key, proxies, certificates and redirects.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Response, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::ProviderError;
use super::endpoint::Endpoint;
use super::failure::{Failure, Refusal};
use crate::config::ModelSettings;
use crate::platform::log::{self, SendLogged};

pub(crate) const USER_AGENT: &str = concat!("snapcontext/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 5;
const LARGEST_ERROR: usize = 64 << 10;
const LARGEST_LISTING: usize = 16 << 20;

pub(super) struct Http(reqwest::Client);

impl Http {
    pub fn new(endpoint: &Endpoint, settings: &ModelSettings) -> Result<Self, ProviderError> {
        log::conceal(
            endpoint.key.iter().map(|key| key.value.as_str()).chain(endpoint.base.password()),
        );
        let origin = endpoint.base.origin();
        // The key is a default header, so a request must never leave its origin.
        let redirects = Policy::custom(move |next| {
            if next.url().origin() == origin && next.previous().len() <= MOST_REDIRECTS {
                next.follow()
            } else {
                next.stop()
            }
        });
        let mut builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .default_headers(headers(endpoint))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirects);
        if bypasses_proxy(endpoint) {
            builder = builder.no_proxy();
        }
        let tls_proxy = proxy(endpoint).is_some_and(|(_, url)| url.starts_with("https:"));
        builder = if endpoint.base.scheme() == "https" || tls_proxy {
            builder.tls_certs_merge(extra_certificates(settings)?)
        } else {
            // Reading the system's certificates takes longer than the rest of a start.
            builder.tls_certs_only([])
        };
        builder.build().map(Self).map_err(|error| {
            ProviderError::settings(
                format!("cannot set up HTTPS: {}", root_cause(&error)),
                "install the system's CA certificates, or set ca_file to a PEM file",
            )
        })
    }

    /// A GET, or a POST of the body. Any status but success is a failure.
    pub async fn send(&self, url: Url, body: Option<&Value>) -> Result<Response, Failure> {
        let request = match body {
            Some(body) => {
                self.0.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string())
            }
            None => self.0.get(url),
        };
        let response = request.send_logged().await.map_err(|error| transport_failure(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        if response.status().is_redirection() {
            let to = header("location").and_then(|to| response.url().join(to).ok());
            return Err(Failure::Redirected(to.map(|to| to.origin().ascii_serialization())));
        }
        let mut refusal = Refusal::from_body(status, &read_up_to(response, LARGEST_ERROR).await);
        refusal.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        let millis = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
        let stated =
            header("retry-after").and_then(|value| seconds(value).or_else(|| until(value)));
        refusal.retry_after = millis.or(stated).max(refusal.retry_after);
        Err(Failure::Refused(refusal))
    }

    pub async fn json(
        &self,
        url: Url,
        body: Option<&Value>,
        patience: Duration,
    ) -> Result<Value, Failure> {
        let exchange = async {
            let text = read_up_to(self.send(url, body).await?, LARGEST_LISTING).await;
            serde_json::from_str(&text).map_err(|_| Failure::Unreadable(text))
        };
        timeout(patience, exchange).await.map_err(|_| Failure::Stalled(patience))?
    }
}

fn headers(endpoint: &Endpoint) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in endpoint.dialect.headers(endpoint) {
        // A key has been checked to be plain ASCII, so none is lost here.
        if let Ok(mut value) = HeaderValue::try_from(value) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }
    headers
}

/// A proxy cannot reach the Ollama on this machine, and few people list it in `NO_PROXY`.
fn bypasses_proxy(endpoint: &Endpoint) -> bool {
    !endpoint.provider.is_hosted() && endpoint.is_loopback()
}

/// The proxy variable that applies to the endpoint's scheme, and its value.
pub(super) fn proxy(endpoint: &Endpoint) -> Option<(String, String)> {
    [endpoint.base.scheme(), "all"]
        .into_iter()
        .filter(|_| !bypasses_proxy(endpoint))
        .map(|scheme| format!("{scheme}_proxy"))
        .flat_map(|name| [name.to_uppercase(), name])
        .find_map(|name| env::var(&name).ok().filter(|url| !url.is_empty()).map(|url| (name, url)))
}

pub(crate) fn extra_certificates(
    settings: &ModelSettings,
) -> Result<Vec<Certificate>, ProviderError> {
    let Some(path) = &settings.ca_file else { return Ok(Vec::new()) };
    let unusable = |why: &dyn std::fmt::Display| {
        ProviderError::settings(
            format!("cannot use the ca_file {}: {why}", path.display()),
            "point it to a file of PEM certificates",
        )
    };
    let pem = fs::read(path).map_err(|error| unusable(&error))?;
    Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| unusable(&"it holds no certificate"))
}

async fn read_up_to(mut response: Response, limit: usize) -> String {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

fn until(date: &str) -> Option<Duration> {
    httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok()
}

fn causes<'a>(error: &'a reqwest::Error) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error as &(dyn Error + 'static)), |&cause| cause.source())
}

pub fn root_cause(error: &reqwest::Error) -> String {
    let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
    cause.split(" (os error").next().unwrap_or_default().to_owned()
}

fn transport_failure(error: &reqwest::Error) -> Failure {
    let cause = root_cause(error);
    let handshake = causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::InvalidData);
    if !error.is_connect() {
        Failure::Dropped(cause)
    } else if handshake || cause.contains("certificate") || cause.contains("corrupt message") {
        Failure::Tls(cause)
    } else {
        Failure::Unreachable(cause)
    }
}
