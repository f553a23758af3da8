//! One HTTP request and its redirects, each to addresses that were permitted.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, CONTENT_TYPE, HOST, HeaderMap, LOCATION};
use reqwest::{Method, StatusCode};
use url::{Position, Url};

use super::access::{Access, Visit};
use super::{parse_url, shown};
use crate::platform::http::{ClientBuilder, Proxy, Redirects, Timeout, Trust, root_cause};
use crate::platform::log::SendLogged;
use crate::platform::text::head_and_tail;
use crate::policy::{Effect, Zone};
use crate::session::Session;
use crate::tools::ToolError;

const MOST_REDIRECTS: usize = 10;
/// Of a body, in the question that a person is asked.
const LONGEST_PREVIEW: usize = 2000;

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    /// For all that is spent on the network, and not on a question.
    pub patience: Duration,
    /// The bytes of the answer's body that are read.
    pub limit: usize,
}

pub struct Response {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why the body is not whole, if it is not.
    pub cut: Option<String>,
    pub time: Duration,
}

impl Response {
    pub fn content_type(&self) -> &str {
        self.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default()
    }

    /// `None` for a binary body.
    pub fn text(&self) -> Option<String> {
        let kind = self.content_type().to_ascii_lowercase();
        let label = kind.split("charset=").nth(1).and_then(|rest| rest.split(';').next());
        let named = label.map(|it| it.trim_matches(['"', ' ']).as_bytes());
        match (named.and_then(encoding_rs::Encoding::for_label), str::from_utf8(&self.body)) {
            (Some(encoding), _) => Some(encoding.decode(&self.body).0.into_owned()),
            // The limit may fall inside a character.
            (None, Err(error)) if self.cut.is_some() && error.error_len().is_none() => {
                Some(String::from_utf8_lossy(&self.body[..error.valid_up_to()]).into_owned())
            }
            (None, _) => crate::workspace::text::decode(&self.body).map(|decoded| decoded.text),
        }
    }
}

impl Request {
    pub fn get(url: Url, patience: Duration, limit: usize) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: None, patience, limit }
    }

    pub fn effect(&self, session: &Session, visit: &Visit) -> Effect {
        let mut lines = vec![format!("{} {}", self.method, shown(&self.url))];
        lines.extend(header_lines(&self.headers));
        lines.extend(self.body.as_deref().map(|body| head_and_tail(body, LONGEST_PREVIEW)));
        let sends = !self.method.is_safe() || self.body.is_some();
        visit.effect(session.redactor.redact(&lines.join("\n")).into_owned(), sends)
    }

    /// The gate has permitted `visit`. Every other site is put to it again.
    pub async fn send(
        mut self,
        session: &Session,
        tool: &str,
        mut visit: Visit,
    ) -> Result<Response, ToolError> {
        let access = Access::of(session);
        let mut addresses = access.addresses(Some(session), tool, &visit).await?;
        let mut spent = Duration::ZERO;
        for _ in 0..=MOST_REDIRECTS {
            let response = self.once(session, &visit, &addresses, spent).await?;
            let Some(next) = redirection(&response) else { return Ok(response) };
            let (url, site) = parse_url(next.as_str())?;
            spent = response.time;
            self.follow(url, response.status);
            if site != visit.site {
                let permitted = async {
                    let visit = access.visit(site).await?;
                    access.require(Some(session), tool, &self.effect(session, &visit)).await?;
                    Ok((access.addresses(Some(session), tool, &visit).await?, visit))
                };
                (addresses, visit) = permitted.await.map_err(|error| match error {
                    ToolError::Refused(why) => {
                        ToolError::Refused(format!("it redirects to {}: {why}", shown(&self.url)))
                    }
                    other => other,
                })?;
            }
        }
        Err(ToolError::Failed(format!("gave up after {MOST_REDIRECTS} redirects")))
    }

    fn follow(&mut self, url: Url, status: StatusCode) {
        // Any header may hold a key, which was meant for the first origin alone.
        if url.origin() != self.url.origin() {
            let kept = [ACCEPT, CONTENT_TYPE].into_iter();
            let kept = kept.filter_map(|name| self.headers.remove(&name).map(|it| (name, it)));
            self.headers = kept.collect();
        }
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            status => status == 303 && self.method != Method::HEAD,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(CONTENT_TYPE);
        }
        self.url = url;
    }

    async fn once(
        &self,
        session: &Session,
        visit: &Visit,
        addresses: &[SocketAddr],
        spent: Duration,
    ) -> Result<Response, ToolError> {
        let (mut url, mut headers) = (self.url.clone(), self.headers.clone());
        // A server in the sandbox answers on another port of the host, and is not told so.
        if visit.own.is_some() {
            if let Ok(host) = url[Position::BeforeHost..Position::AfterPort].parse() {
                headers.entry(HOST).or_insert(host);
            }
            let _ = url.set_host(Some("localhost"));
            let _ = url.set_port(addresses.first().map(SocketAddr::port));
        }
        let too_slow = format!("the time limit of {} s was reached", self.patience.as_secs());
        let cause = |error: reqwest::Error| match error.is_timeout() {
            true => too_slow.clone(),
            false => root_cause(&error),
        };
        let failed = |error| {
            let (method, url) = (&self.method, shown(&self.url));
            ToolError::Failed(format!("{method} {url} failed: {}", cause(error)))
        };
        let client = client(session, &url, addresses, self.patience.saturating_sub(spent))?;
        let mut request = client.request(self.method.clone(), url).headers(headers);
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        let began = Instant::now();
        let mut answer = request.send_logged().await.map_err(failed)?;
        let mut response = Response {
            url: self.url.clone(),
            status: answer.status(),
            headers: answer.headers().clone(),
            body: Vec::new(),
            cut: None,
            time: spent,
        };
        while response.cut.is_none() && redirection(&response).is_none() {
            match answer.chunk().await {
                Ok(Some(chunk)) => response.body.extend_from_slice(&chunk),
                Ok(None) => break,
                Err(error) => response.cut = Some(cause(error)),
            }
            if response.body.len() > self.limit {
                response.body.truncate(self.limit);
                response.cut = Some(format!("the limit of {} bytes was reached", self.limit));
            }
        }
        response.time += began.elapsed();
        Ok(response)
    }
}

fn client(
    session: &Session,
    url: &Url,
    addresses: &[SocketAddr],
    time_left: Duration,
) -> Result<reqwest::Client, ToolError> {
    let is_public = addresses.iter().all(|address| Zone::of(address.ip()) == Zone::Public);
    let proxy = if is_public { Proxy::System } else { Proxy::Bypass };
    let trust = if url.scheme() == "http" && !is_public {
        Trust::Nobody
    } else {
        Trust::System { ca_file: session.project.settings.model.ca_file.as_deref() }
    };
    // Each redirect needs a permission of its own, so the caller follows them.
    let builder =
        ClientBuilder::new(Redirects::Never, proxy, trust, Timeout::WholeRequest(time_left));
    Ok(builder.pin(url.host_str().unwrap_or_default(), addresses).build()?)
}

fn redirection(response: &Response) -> Option<Url> {
    let is_one = matches!(response.status.as_u16(), 301..=303 | 307 | 308);
    let place = response.headers.get(LOCATION).filter(|_| is_one)?;
    response.url.join(&String::from_utf8_lossy(place.as_bytes())).ok()
}

/// `name: value`, with credentials hidden.
pub fn header_lines(headers: &HeaderMap) -> Vec<String> {
    const CREDENTIALS: [&str; 7] =
        ["authorization", "cookie", "key", "token", "secret", "password", "session"];
    let line = |(name, value): (&reqwest::header::HeaderName, &reqwest::header::HeaderValue)| {
        match CREDENTIALS.iter().any(|word| name.as_str().contains(word)) {
            true => format!("{name}: (hidden)"),
            false => format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())),
        }
    };
    headers.iter().map(line).collect()
}
