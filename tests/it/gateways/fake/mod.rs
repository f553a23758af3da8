//! The three services on loopback ports. Each refuses what its documentation says it refuses, and
//! one that had to refuse anything fails the test when it is dropped.

pub mod discord;
pub mod github;
pub mod telegram;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::wait_for;

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub bytes: Bytes,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON body, or a form's fields.
    pub fn body(&self) -> Value {
        let Some((_, boundary)) = self.header("content-type").split_once("boundary=") else {
            return serde_json::from_slice(&self.bytes).unwrap_or_default();
        };
        let text = format!("\r\n{}", String::from_utf8_lossy(&self.bytes));
        let text = text.strip_suffix(&format!("\r\n--{boundary}--\r\n")).unwrap();
        let field = |part: &str| {
            let (heading, value) = part.split_once("\r\n\r\n").unwrap();
            (heading.split('"').nth(1).unwrap().to_owned(), json!(value))
        };
        Value::Object(text.split(&format!("\r\n--{boundary}\r\n")).skip(1).map(field).collect())
    }
}

/// A message as its readers see it now.
#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub conversation: String,
    pub text: String,
    /// The part of it that the service reads for markup and mentions.
    pub live: String,
    pub buttons: Vec<String>,
    pub file: Option<String>,
}

#[derive(Default)]
pub struct Record {
    /// A message's id is its place here.
    pub messages: Vec<Shown>,
    /// How many of the next messages are refused for their rate, whatever it is.
    pub busy_for: usize,
    not_before: HashMap<String, Instant>,
    faults: Vec<String>,
}

impl Record {
    /// Whether to answer "retry after a second". Coming before `gap` or that second is a fault.
    fn is_limited(&mut self, lane: &str, gap: Duration) -> bool {
        let now = Instant::now();
        let is_early = self.not_before.get(lane).is_some_and(|at| now < *at);
        self.faults.extend(is_early.then(|| format!("a call in {lane} came too soon")));
        let is_limited = is_early || self.busy_for > 0;
        self.busy_for = self.busy_for.saturating_sub(1);
        self.not_before
            .insert(lane.into(), now + if is_limited { Duration::from_secs(1) } else { gap });
        is_limited
    }

    fn put(&mut self, edited: Option<usize>, shown: Shown) -> usize {
        match edited {
            Some(id) => self.messages[id] = shown,
            None => self.messages.push(shown),
        }
        edited.unwrap_or(self.messages.len() - 1)
    }
}

pub trait Rules: Send + 'static {
    /// The error says which rule the call breaks.
    fn answer(&mut self, call: &Call, record: &mut Record) -> Result<Response, String>;
}

pub struct Fake<R> {
    pub url: String,
    state: Arc<Mutex<(R, Record)>>,
    server: tokio::task::JoinHandle<()>,
}

impl<R: Rules> Fake<R> {
    pub fn start(rules: R) -> Self {
        let state = Arc::new(Mutex::new((rules, Record::default())));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), state.clone());
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, bytes: Bytes| async move {
            let call = Call { method, uri, headers, bytes };
            if call.uri.path().ends_with("/getUpdates") {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            let (rules, record) = &mut *shared.lock().unwrap();
            rules.answer(&call, record).unwrap_or_else(|why| {
                record.faults.push(format!("{} {}: {why}", call.method, call.uri));
                reply(400, json!({"message": why}))
            })
        };
        let routes = axum::Router::new().fallback(handle);
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, state, server }
    }

    pub fn state(&self) -> MutexGuard<'_, (R, Record)> {
        self.state.lock().unwrap()
    }

    pub fn messages(&self) -> Vec<Shown> {
        self.state().1.messages.clone()
    }

    /// Waits for a message that holds `text`, and returns it with its id.
    #[track_caller]
    pub fn shows(&self, text: &str) -> (usize, Shown) {
        let found = || self.messages().into_iter().enumerate().find(|it| it.1.text.contains(text));
        wait_for(found).unwrap_or_else(|| panic!("no {text:?} in {:#?}", self.messages()))
    }

    /// Asserts that [`super::HOSTILE`] was shown, and only as text.
    #[track_caller]
    pub fn kept_the_answer_inert(&self) {
        self.shows("@everyone");
        for Shown { live, .. } in self.messages() {
            assert!(!live.contains(['@', '<', '[', '*']), "{live}");
        }
    }
}

impl<R> Drop for Fake<R> {
    fn drop(&mut self) {
        self.server.abort();
        if !std::thread::panicking() {
            assert_eq!(self.state.lock().unwrap().1.faults, Vec::<String>::new());
        }
    }
}

fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| rule.to_owned())
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A delivery to a webhook, which has `seconds` to answer. Returns the status and the body.
pub fn post(url: &str, headers: &[(&str, String)], body: &str, seconds: u64) -> (u16, Value) {
    RUNTIME.block_on(async {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.post(url).timeout(Duration::from_secs(seconds)).body(body.to_owned());
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    })
}

/// What Discord reads as Markdown: any three backticks open or close a block.
pub fn outside_discord_blocks(content: &str) -> String {
    content.split("```").step_by(2).collect()
}

/// What a CommonMark parser finds outside code.
pub fn outside_github_code(body: &str) -> String {
    use pulldown_cmark::{Event, Parser, Tag};
    let is_code = |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_));
    let mut live = body.as_bytes().to_vec();
    for (_, range) in Parser::new(body).into_offset_iter().filter(|(event, _)| is_code(event)) {
        live[range].fill(b' ');
    }
    String::from_utf8(live).unwrap().trim().to_owned()
}
