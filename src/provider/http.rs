//! The HTTP client of one endpoint: its key, proxies, certificates and redirects.

use std::time::{Duration, SystemTime};
use std::{env, io};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Response, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::ProviderError;
use super::endpoint::Endpoint;
use super::failure::{Failure, Refusal};
use crate::config::ModelSettings;
use crate::platform::http::{ClientBuilder, Proxy, Redirects, Timeout, Trust, causes, root_cause};
use crate::platform::log::{self, SendLogged};

const LARGEST_ERROR: usize = 64 << 10;
const LARGEST_LISTING: usize = 16 << 20;

pub(super) struct Http(reqwest::Client);

impl Http {
    pub fn new(endpoint: &Endpoint, settings: &ModelSettings) -> Result<Self, ProviderError> {
        log::conceal(
            endpoint.key.iter().map(|key| key.value.as_str()).chain(endpoint.base.password()),
        );
        // The key is a default header, so a request must never leave its origin.
        let redirects = Redirects::Within(endpoint.base.origin());
        let has_tls_proxy = proxy(endpoint).is_some_and(|(_, url)| url.starts_with("https:"));
        let trust = if endpoint.base.scheme() == "https" || has_tls_proxy {
            Trust::System { ca_file: settings.ca_file.as_deref() }
        } else {
            Trust::Nobody
        };
        let proxy = if bypasses_proxy(endpoint) { Proxy::Bypass } else { Proxy::System };
        let builder = ClientBuilder::new(redirects, proxy, trust, Timeout::Connecting);
        builder.headers(headers(endpoint)).build().map(Self).map_err(|problem| {
            ProviderError::settings(problem.message, problem.hint.unwrap_or_default())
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
