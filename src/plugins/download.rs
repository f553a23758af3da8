//! Fetches an archive or an index.

use std::time::Duration;

use anyhow::{Result, ensure};
use url::Url;

use crate::config::Project;
use crate::platform::http::{ClientBuilder, Proxy, Redirects, Timeout, Trust};
use crate::platform::log::SendLogged;
use crate::policy::is_loopback;

/// What arrives over an open connection could be anyone's code.
pub(super) fn require_privacy(url: &Url) -> Result<()> {
    let is_open = matches!(url.scheme(), "http" | "git") && !is_loopback(url);
    ensure!(!is_open, "{}:// is not encrypted; use https://", url.scheme());
    Ok(())
}

pub(super) async fn get(
    project: &Project,
    url: &Url,
    most_bytes: u64,
    time_limit: Duration,
) -> Result<Vec<u8>> {
    require_privacy(url)?;
    let redirects = Redirects::EncryptedOrWithin(url.origin());
    let proxy = if is_loopback(url) { Proxy::Bypass } else { Proxy::System };
    let trust = Trust::System { ca_file: project.settings.model.ca_file.as_deref() };
    let client =
        ClientBuilder::new(redirects, proxy, trust, Timeout::WholeRequest(time_limit)).build()?;
    let sent = client.get(url.clone()).send_logged().await;
    let mut response =
        sent.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        ensure!(bytes.len() as u64 <= most_bytes, "it is larger than {} MiB", most_bytes >> 20);
    }
    Ok(bytes)
}
