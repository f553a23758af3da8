//! Fetches an archive or an index.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::redirect::Policy;
use url::Url;

use crate::config::Project;
use crate::platform::log::SendLogged;
use crate::platform::problem::Problem;
use crate::policy::is_loopback;
use crate::provider::{USER_AGENT, extra_certificates};

const MOST_REDIRECTS: usize = 5;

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
    let origin = url.origin();
    let redirects = Policy::custom(move |next| {
        let is_private = next.url().scheme() == "https" || next.url().origin() == origin;
        match is_private && next.previous().len() <= MOST_REDIRECTS {
            true => next.follow(),
            false => next.error("too many redirects, or one that is not encrypted"),
        }
    });
    let client =
        reqwest::Client::builder().user_agent(USER_AGENT).timeout(time_limit).redirect(redirects);
    let client = if is_loopback(url) { client.no_proxy() } else { client };
    let extra = extra_certificates(&project.settings.model).map_err(Problem::from)?;
    let sent = client.tls_certs_merge(extra).build()?.get(url.clone()).send_logged().await;
    let mut response =
        sent.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        ensure!(bytes.len() as u64 <= most_bytes, "it is larger than {} MiB", most_bytes >> 20);
    }
    Ok(bytes)
}
