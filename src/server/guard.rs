//! What every request passes first: its network, its Host and Origin, and its credential.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::access::{Credential, is_same_secret, offered_credential};
use super::error::{ApiError, in_our_form};
use super::{SHORTEST_KEY, Server, Shared, page};
use crate::platform::digest;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;

const MOST_FAILURES: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
const COOKIE: &str = "snapcontext_page=";
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", page::POLICY),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Wrong keys by address, since the first of them.
#[derive(Default)]
pub(super) struct Failures(Mutex<HashMap<IpAddr, (Instant, u32)>>);

impl Failures {
    /// Whether the address had used up its tries before this one.
    fn count(&self, address: IpAddr, has_failed: bool) -> bool {
        let mut failures = self.0.locked();
        failures.retain(|_, (since, _)| since.elapsed() < WINDOW);
        let is_spent = failures.get(&address).is_some_and(|(_, count)| *count >= MOST_FAILURES);
        if has_failed && !is_spent {
            failures.entry(address).or_insert((Instant::now(), 0)).1 += 1;
        }
        is_spent
    }
}

pub(super) async fn admit(
    State(server): Shared,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let is_page = server.setup.with_page && page::paths().any(|ours| ours == path);
    let wants_the_page = is_page && page::ENTRANCES.contains(&path);
    let mut response = match check(&server, peer.ip().to_canonical(), &request, is_page) {
        Ok(()) => in_our_form(next.run(request).await).await,
        Err(ApiError(StatusCode::UNAUTHORIZED, _)) if wants_the_page => page::sign_in(),
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(server: &Server, peer: IpAddr, request: &Request, is_page: bool) -> Result<(), ApiError> {
    let (headers, key) = (request.headers(), server.setup.key.current());
    if !is_private(peer) {
        return Err(ApiError::forbidden("the public internet is not served; use a VPN or a proxy"));
    }
    if let Some(objection) = server.setup.site.objection(headers) {
        return Err(ApiError::forbidden(objection));
    }
    let cookies = headers.get_all(header::COOKIE).iter().filter_map(|it| it.to_str().ok());
    let mut passes =
        cookies.flat_map(|line| line.split(';')).filter_map(|it| it.trim().strip_prefix(COOKIE));
    if matches!(request.uri().path(), "/health" | "/api/v1/health")
        || is_page && passes.any(|it| is_same_secret(pass(&key).as_bytes(), it.as_bytes()))
    {
        return Ok(());
    }
    // The page's scripts would be fetched without the query, so the sign-in page takes that key.
    let query = request.uri().query().filter(|_| !is_page).unwrap_or_default();
    let in_query = url::form_urlencoded::parse(query.as_bytes()).find(|(it, _)| it == "api_key");
    let offered = offered_credential(headers).or(in_query.as_ref().map(|(_, key)| &**key));
    let is_right = offered.is_some_and(|offered| key.admits(offered));
    let is_spent = offered.is_some() && server.failures.count(peer, !is_right);
    // Any web page can send wrong keys from this machine, and must not lock its user out.
    let is_exempt = is_right && peer.is_loopback() && key.reveal().len() >= SHORTEST_KEY;
    if is_spent && !is_exempt {
        let message = "too many wrong keys from this address; wait a minute";
        return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    let problem = Problem::usage("the key is missing or wrong")
        .hint("send it as `Authorization: Bearer KEY`; `snapcontext serve --show-key` prints it");
    is_right.then_some(()).ok_or(ApiError(StatusCode::UNAUTHORIZED, problem))
}

/// A browser sends a cookie to every port of a host, so this one opens the page's own files and
/// nothing of the API.
pub(super) async fn sign_in(State(server): Shared) -> Response {
    let cookie = format!("{COOKIE}{}; Path=/; SameSite=Lax", pass(&server.setup.key.current()));
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
}

fn pass(key: &Credential) -> String {
    digest::sha256(format!("page:{}", key.reveal()))
}

/// This machine, a private network, or the shared range that VPNs use.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => {
            let is_shared = matches!(it.octets(), [100, 64..128, ..]);
            it.is_loopback() || it.is_private() || it.is_link_local() || is_shared
        }
        IpAddr::V6(it) => it.is_loopback() || it.is_unique_local() || it.is_unicast_link_local(),
    }
}
