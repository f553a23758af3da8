//! Calls to one service, no faster than it allows.
//!
//! Invariant: no error names an address, since Telegram's and Discord's hold tokens.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::{Account, Service};
use crate::config::ModelSettings;
use crate::platform::http::{ClientBuilder, Proxy, Redirects, Timeout, Trust, root_cause};
use crate::platform::locked::Locked;
use crate::platform::log::SendLogged;
use crate::platform::problem::Problem;
use crate::platform::{digest, time};
use crate::policy::is_loopback;
use crate::undo;

const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_WAIT: f64 = 3600.0;
const TRIES_WHEN_LIMITED: u32 = 8;
const TRIES_WHEN_DOWN: u32 = 3;

pub struct Api {
    service: Service,
    pub base: String,
    client: Client,
    /// When each lane may next be used. Calls in one lane go one at a time, in order.
    lanes: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Instant>>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// `None` when the service was not reached.
    pub status: Option<u16>,
    message: String,
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal.status {
            Some(401) => {
                Self::usage(refusal.message).hint("check the token, and run `setup` again")
            }
            _ => Self::failed(refusal.message),
        }
    }
}

impl Api {
    pub fn new(
        account: &Account,
        usual_base: &str,
        agent: &str,
        settings: &ModelSettings,
    ) -> Result<Self, Problem> {
        let base = account.get("api_url").unwrap_or(usual_base).to_owned();
        let is_local = Url::parse(&base).is_ok_and(|url| is_loopback(&url));
        let proxy = if is_local { Proxy::Bypass } else { Proxy::System };
        let trust = Trust::System { ca_file: settings.ca_file.as_deref() };
        let client =
            ClientBuilder::new(Redirects::Never, proxy, trust, Timeout::WholeRequest(PATIENCE))
                .user_agent(agent)
                .build()?;
        Ok(Self { service: account.service, base, client, lanes: Mutex::default() })
    }

    /// `target` is a path, or a whole address from the user's settings.
    pub fn request(&self, method: Method, target: &str) -> RequestBuilder {
        let base = if target.starts_with('/') { self.base.as_str() } else { "" };
        self.client.request(method, format!("{base}{target}"))
    }

    /// The next call in `lane` comes `gap` after this one, or later if the service says so.
    pub async fn call(
        &self,
        request: RequestBuilder,
        lane: &str,
        gap: Duration,
    ) -> Result<Value, Refusal> {
        let lane = self.lane(lane);
        let mut free_at = lane.lock().await;
        let mut tries = 0;
        loop {
            tries += 1;
            sleep_until(*free_at).await;
            let (refusal, asked_for) = match exchange(&request).await {
                Ok((status, headers, body)) => {
                    let wait = wait_asked_for(status, &headers, &body);
                    if (200..300).contains(&status) {
                        *free_at = Instant::now() + gap.max(wait.unwrap_or_default());
                        return Ok(body);
                    }
                    (self.refusal(status, &body), wait)
                }
                Err(cause) => {
                    let message = format!("cannot reach {}: {cause}", self.service);
                    (Refusal { status: None, message }, None)
                }
            };
            let (most_tries, wait) = match (refusal.status, asked_for) {
                (Some(403 | 429), Some(wait)) => (TRIES_WHEN_LIMITED, wait),
                (None | Some(500..), _) => (TRIES_WHEN_DOWN, Duration::from_secs(tries.into())),
                _ => (0, asked_for.unwrap_or_default()),
            };
            *free_at = Instant::now() + gap.max(wait);
            if tries >= most_tries {
                return Err(refusal);
            }
            tracing::warn!(attempt = tries, ?wait, "retrying: {}", refusal.message);
        }
    }

    fn lane(&self, name: &str) -> Arc<tokio::sync::Mutex<Instant>> {
        let (mut lanes, now) = (self.lanes.locked(), Instant::now());
        lanes.retain(|_, it| Arc::strong_count(it) > 1 || it.try_lock().is_ok_and(|at| *at > now));
        lanes.entry(name.to_owned()).or_insert_with(|| Arc::new(now.into())).clone()
    }

    fn refusal(&self, status: u16, body: &Value) -> Refusal {
        let said = [&body["description"], &body["message"], &body["errors"][0]["message"]];
        let said: String =
            said.iter().filter_map(|it| it.as_str()).flat_map(|it| [": ", it]).collect();
        let message = undo::one_line(&format!("{} answered {status}{said}", self.service));
        Refusal { status: Some(status), message }
    }
}

async fn exchange(request: &RequestBuilder) -> Result<(u16, HeaderMap, Value), String> {
    let request = request.try_clone().ok_or("the request is malformed")?;
    let response = request.send_logged().await.map_err(cause)?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = response.bytes().await.map_err(cause)?;
    Ok((status, headers, serde_json::from_slice(&body).unwrap_or_default()))
}

fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

fn wait_asked_for(status: u16, headers: &HeaderMap, body: &Value) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    let until_refill = || {
        let at = || number("x-ratelimit-reset").map(|at| at - time::now() as f64);
        let is_spent = number("x-ratelimit-remaining") == Some(0.0);
        number("x-ratelimit-reset-after").or_else(at).filter(|_| is_spent)
    };
    let is_limited = status == 429 || body["message"].to_string().contains("rate limit");
    let stated = body["retry_after"].as_f64().or(body["parameters"]["retry_after"].as_f64());
    let seconds = stated.or_else(|| number("retry-after")).or_else(until_refill);
    let seconds = seconds.or(is_limited.then_some(60.0))?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT)).ok()
}

/// A form of `fields`, with `content` as a text file in the field `name`.
pub fn with_file(
    request: RequestBuilder,
    fields: &[(&str, String)],
    name: &str,
    content: &str,
) -> RequestBuilder {
    // No text can hold its own hash.
    let boundary = digest::sha256(format!("{fields:?}{content}"));
    let part = |name: &str, more: &str, value: &str| {
        let heading = format!("Content-Disposition: form-data; name=\"{name}\"{more}");
        format!("--{boundary}\r\n{heading}\r\n\r\n{value}\r\n")
    };
    let fields: String = fields.iter().map(|(name, value)| part(name, "", value)).collect();
    let kind = "; filename=\"output.txt\"\r\nContent-Type: text/plain; charset=utf-8";
    let body = format!("{fields}{}--{boundary}--\r\n", part(name, kind, content));
    request.header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}")).body(body)
}
