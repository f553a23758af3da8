//! The HTTP client of one server or registry.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use url::Url;

use crate::config::ModelSettings;
use crate::policy::is_loopback;
use crate::provider::{USER_AGENT, extra_certificates};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 5;

pub type Headers = HashMap<HeaderName, HeaderValue>;

pub(super) fn headers(written: &BTreeMap<String, String>) -> Result<Headers, String> {
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) = parsed
            .ok_or_else(|| format!("the header {name:?} has a character that HTTP forbids"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    written.iter().map(header).collect()
}

/// Headers hold keys, so no request leaves the origin of `url`.
pub(super) fn client(url: &Url, settings: &ModelSettings) -> Result<reqwest::Client, String> {
    let origin = url.origin();
    let redirects = Policy::custom(move |next| {
        let keeps_its_body = matches!(next.status().as_u16(), 307 | 308);
        let stays = next.url().origin() == origin && next.previous().len() <= MOST_REDIRECTS;
        if keeps_its_body && stays { next.follow() } else { next.stop() }
    });
    let mut builder = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        // A call that is lost on a stale connection could not be sent again.
        .pool_max_idle_per_host(0)
        .redirect(redirects);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder = match url.scheme() {
        "https" => {
            builder.tls_certs_merge(extra_certificates(settings).map_err(|it| it.to_string())?)
        }
        _ => builder.tls_certs_only([]),
    };
    builder.build().map_err(|error| format!("cannot set up HTTPS: {}", root_cause(&error)))
}

/// The outer errors name the SDK's types, and addresses that may hold keys.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    type Failed = rmcp::transport::streamable_http_client::StreamableHttpError<reqwest::Error>;
    let causes = std::iter::successors(Some(error), |&cause| match cause.downcast_ref() {
        Some(Failed::Client(inner)) => Some(inner as &(dyn Error + 'static)),
        _ => cause.source(),
    });
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    cause.split(" (os error").next().unwrap_or_default().chars().take(500).collect()
}
