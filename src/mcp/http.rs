//! The HTTP client of one server or registry.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;

use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

use crate::config::ModelSettings;
use crate::platform::http::{self, ClientBuilder, Proxy, Redirects, Timeout, Trust};
use crate::platform::text::Cut;
use crate::policy::is_loopback;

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
    let redirects = Redirects::UnchangedWithin(url.origin());
    let proxy = if is_loopback(url) { Proxy::Bypass } else { Proxy::System };
    let trust = match url.scheme() {
        "https" => Trust::System { ca_file: settings.ca_file.as_deref() },
        _ => Trust::Nobody,
    };
    let builder = ClientBuilder::new(redirects, proxy, trust, Timeout::Connecting);
    builder.fresh_connections().build().map_err(|problem| problem.message)
}

/// The outer errors name the SDK's types, and addresses that may hold keys.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    type Failed = rmcp::transport::streamable_http_client::StreamableHttpError<reqwest::Error>;
    let causes = std::iter::successors(Some(error), |&cause| match cause.downcast_ref() {
        Some(Failed::Client(inner)) => Some(inner as &(dyn Error + 'static)),
        _ => cause.source(),
    });
    http::root_cause(causes.last().unwrap_or(error)).first_chars(500).to_owned()
}
