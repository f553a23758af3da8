//! The HTTP client of one endpoint: its key, proxies, certificates and redirects.

use std::time::{Duration, SystemTime};
use std::{env, io};

use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::cloud::{Cloud, sigv4};
use super::credentials::{Credentials, Secret};
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::refusal::{Cause, Refusal};
use super::{ProviderError, headers};
use crate::config::ModelSettings;
use crate::platform::http::{ClientBuilder, Proxy, Redirects, Timeout, Trust, causes, root_cause};
use crate::platform::log::{self, SendLogged};
use crate::platform::time;

const LARGEST_ERROR: usize = 64 << 10;
const LARGEST_LISTING: usize = 16 << 20;

pub(super) struct Http {
    client: reqwest::Client,
    endpoint: Endpoint,
    credentials: Option<Box<Credentials>>,
}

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
        let client = builder.headers(headers::standing(endpoint, settings)?).build();
        let client = client.map_err(|problem| {
            ProviderError::settings(problem.message, problem.hint.unwrap_or_default())
        })?;
        let credentials = Credentials::of(endpoint, settings).map(Box::new);
        Ok(Self { client, endpoint: endpoint.clone(), credentials })
    }

    /// A GET, or a POST of the body. Any status but success is a failure.
    pub async fn send(&self, url: Url, body: Option<&Value>) -> Result<Response, Failure> {
        let Some(credentials) = &self.credentials else {
            return self.send_with(None, url, body).await;
        };
        let send = async || {
            let secret = credentials.get().await.map_err(Failure::SignIn)?;
            self.send_with(Some(&secret), url.clone(), body).await
        };
        match send().await {
            Err(Failure::Refused(refusal)) if refusal.cause() == Cause::Key => {
                credentials.forget().await;
                send().await
            }
            outcome => outcome,
        }
    }

    fn authorization(&self, secret: &Secret, url: &Url, body: &str) -> Vec<(&'static str, String)> {
        match (secret, &self.endpoint.cloud) {
            (Secret::Key(key), _) => headers::of_key(&self.endpoint, key, "api_key_command"),
            (Secret::Token { value, quota_project }, _) => {
                let project = quota_project.clone().map(|it| ("x-goog-user-project", it));
                [("authorization", format!("Bearer {value}"))].into_iter().chain(project).collect()
            }
            (Secret::Aws(keys), Some(Cloud::Bedrock { region })) => {
                sigv4::sign(keys, region, url, body, time::now())
            }
            (Secret::Aws(_), _) => Vec::new(),
        }
    }

    async fn send_with(
        &self,
        secret: Option<&Secret>,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Response, Failure> {
        let body = body.map(Value::to_string);
        let signed = body.as_deref().unwrap_or_default();
        let authorization = secret.map(|secret| self.authorization(secret, &url, signed));
        let mut request = match body {
            Some(body) => self.client.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => self.client.get(url),
        };
        for (name, value) in authorization.unwrap_or_default() {
            request = request.header(name, value);
        }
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
        let mut text = read_up_to(response, LARGEST_ERROR).await;
        for value in secret.iter().flat_map(|it| it.values()).filter(|value| value.len() >= 8) {
            text = text.replace(value, "[key]");
        }
        let mut refusal = Refusal::from_body(status, &text);
        refusal.codes.extend(header("x-amzn-errortype").map(str::to_lowercase));
        refusal.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        let millis = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
        let stated =
            header("retry-after").and_then(|value| seconds(value).or_else(|| until(value)));
        refusal.retry_after = millis.or(stated).max(refusal.retry_after);
        Err(refusal.into())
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
