//! The tools that send one HTTP request.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::access::Access;
use super::exchange::{Request, Response, header_lines};
use super::{markdown, parse_url, patience, rename, shown, until_interrupted};
use crate::prompts::prompt;
use crate::provider::{Image, ToolSpec};
use crate::session::Session;
use crate::tools::{Action, Output, Tool, ToolError, typed};

const USUAL_TIMEOUT: u64 = 15;
const LARGEST_BODY: usize = 200_000;
const LARGEST_PAGE: usize = 5_000_000;
const TIME_TO_CONVERT: Duration = Duration::from_secs(20);
const PAGE_TYPES: &str = "text/markdown, text/html;q=0.9, */*;q=0.5";
/// With these a request could pose as one for another host, or as two.
const OUR_HEADERS: [&str; 3] = ["host", "content-length", "transfer-encoding"];

pub const ALL: [Http; 3] = [Http::Request, Http::Inspect, Http::Fetch];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Http {
    Request,
    Inspect,
    Fetch,
}

#[derive(Deserialize, JsonSchema)]
struct ApiRequest {
    url: String,
    timeout: Option<u64>,
    method: Option<String>,
    #[serde(default)]
    #[schemars(description = prompt!(tools::api_request_headers))]
    headers: Vec<String>,
    body: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ApiInspect {
    url: String,
    timeout: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct WebFetch {
    url: String,
    timeout: Option<u64>,
    #[serde(default)]
    offset: usize,
}

impl Tool for Http {
    fn spec(&self) -> ToolSpec {
        match self {
            Self::Request => ToolSpec::of::<ApiRequest>("api_request", prompt!(tools::api_request)),
            Self::Inspect => ToolSpec::of::<ApiInspect>("api_inspect", prompt!(tools::api_inspect)),
            Self::Fetch => ToolSpec::of::<WebFetch>("web_fetch", prompt!(tools::web_fetch)),
        }
    }

    fn aliases(&self) -> &'static [&'static str] {
        if *self == Self::Fetch { &["WebFetch"] } else { &[] }
    }

    /// Headers may come as an object, and a body as JSON.
    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        rename(arguments);
        if let Some(headers) = arguments.get_mut("headers") {
            let parsed = headers.as_str().and_then(|text| serde_json::from_str(text).ok());
            if let Some(pairs) = parsed.as_ref().unwrap_or(&*headers).as_object() {
                let line = |(name, value): (&String, &Value)| match value {
                    Value::String(value) => format!("{name}: {value}"),
                    other => format!("{name}: {other}"),
                };
                *headers = pairs.iter().map(line).collect();
            }
        }
        if let Some(body @ (Value::Object(_) | Value::Array(_))) = arguments.get_mut("body") {
            *body = body.to_string().into();
        }
    }

    fn is_read_only(&self) -> bool {
        *self != Self::Request
    }

    fn is_on_request(&self) -> bool {
        true
    }

    fn is_offered(&self, session: &Session) -> bool {
        let settings = &session.project.settings;
        settings.web.http_tools
            || settings.web.browser
            || *self == Self::Fetch
                && (settings.web.web_search || session.turn.was_given_link.load(Ordering::Relaxed))
                && !settings.model.local
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let tool = *self;
        let get = |url: &str, timeout, limit| {
            let (url, site) = parse_url(url)?;
            Ok::<_, ToolError>((Request::get(url, patience(timeout, USUAL_TIMEOUT)?, limit), site))
        };
        let ((mut request, site), offset) = match tool {
            Self::Request => {
                let arguments: ApiRequest = typed(arguments)?;
                let (mut request, site) = get(&arguments.url, arguments.timeout, LARGEST_BODY)?;
                fill_in(&mut request, arguments)?;
                ((request, site), 0)
            }
            Self::Inspect => {
                let ApiInspect { url, timeout } = typed(arguments)?;
                (get(&url, timeout, LARGEST_PAGE)?, 0)
            }
            Self::Fetch => {
                let WebFetch { url, timeout, offset } = typed(arguments)?;
                (get(&url, timeout, LARGEST_PAGE)?, offset)
            }
        };
        let visit = Access::of(&session).visit_now(site)?;
        let effect = request.effect(&session, &visit);
        if tool == Self::Fetch {
            request.headers.insert(ACCEPT, HeaderValue::from_static(PAGE_TYPES));
        }
        Ok(Action::new(effect, async move {
            let work = async {
                let response = request.send(&session, &tool.spec().name, visit).await?;
                match tool {
                    Self::Request => Ok(whole(&response)),
                    Self::Inspect => Ok(facts(&response).into()),
                    Self::Fetch => page(&session, &response, offset).await,
                }
            };
            until_interrupted(&session, work).await
        }))
    }
}

fn fill_in(request: &mut Request, arguments: ApiRequest) -> Result<(), ToolError> {
    if let Some(method) = arguments.method.map(|it| it.trim().to_ascii_uppercase()) {
        let known = method.parse().ok().filter(|_| method != "CONNECT");
        let bad = || ToolError::Failed(format!("{method:?} is not a method that can be sent"));
        request.method = known.ok_or_else(bad)?;
    }
    if arguments.headers.len() > 100 {
        return Err(ToolError::Failed("a request can have at most 100 headers".into()));
    }
    for (line, number) in arguments.headers.iter().zip(1..) {
        let header = line.split_once(':').and_then(|(name, value)| {
            Some((name.trim().parse::<HeaderName>().ok()?, value.trim().parse().ok()?))
        });
        let bad = || ToolError::Failed(format!("header {number} is not one line of `Name: value`"));
        let (name, value) = header.ok_or_else(bad)?;
        if OUR_HEADERS.contains(&name.as_str()) {
            return Err(ToolError::Failed(format!(
                "the header {name} is set for you; leave it out"
            )));
        }
        request.headers.append(name, value);
    }
    request.body = arguments.body.filter(|body| !body.is_empty());
    let is_json = |body: &str| serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok();
    if request.body.as_deref().is_some_and(is_json) {
        request.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    }
    Ok(())
}

fn status_line(response: &Response) -> String {
    let Response { status, url, time, .. } = response;
    format!("{status} from {} in {} ms", shown(url), time.as_millis())
}

fn cut_note(response: &Response) -> String {
    response.cut.as_ref().map(|why| format!("\n[the body is cut short: {why}]")).unwrap_or_default()
}

fn whole(response: &Response) -> Output {
    let headers = header_lines(&response.headers).join("\n");
    let body = response.text().unwrap_or_else(|| format!("({} binary bytes)", response.body.len()));
    format!("{}\n{headers}\n\n{body}{}", status_line(response), cut_note(response)).into()
}

fn facts(response: &Response) -> String {
    let stated = response.headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok());
    let size = match (&response.cut, stated) {
        (None, _) => response.body.len().to_string(),
        (Some(_), Some(stated)) => stated.to_owned(),
        (Some(_), None) => format!("at least {}", response.body.len()),
    };
    let kind = Some(response.content_type()).filter(|it| !it.is_empty()).unwrap_or("not stated");
    format!("{}\nsize: {size} bytes\ncontent type: {kind}", status_line(response))
}

async fn page(session: &Session, response: &Response, offset: usize) -> Result<Output, ToolError> {
    let (heading, kind) = (status_line(response), response.content_type().to_ascii_lowercase());
    if let Some(Ok(image)) = kind.starts_with("image/").then(|| Image::of(&response.body)) {
        return Ok(Output { images: vec![image], ..format!("{heading}\n(an image)").into() });
    }
    let unreadable =
        |why: &str| ToolError::Failed(format!("{heading}, but it cannot be read: {why}"));
    let text = response.text().filter(|_| !kind.starts_with("application/pdf"));
    let mut text = text.ok_or_else(|| unreadable(&format!("{kind} is not text")))?;
    if kind.contains("html") || kind.is_empty() && text.trim_start().starts_with('<') {
        let (url, (done, converted)) = (response.url.clone(), tokio::sync::oneshot::channel());
        let converter = std::thread::Builder::new().stack_size(markdown::STACK);
        let started = converter.spawn(move || done.send(markdown::convert(&text, url)));
        started.map_err(|error| unreadable(&error.to_string()))?;
        text = match tokio::time::timeout(TIME_TO_CONVERT, converted).await {
            Ok(Ok(converted)) => converted.map_err(|why| unreadable(&why))?,
            _ => return Err(unreadable("it is too tangled; api_request shows its source")),
        };
    }
    // Redacted whole, since a key could straddle two parts.
    let text = session.redactor.redact(&text);
    if offset > text.len() {
        return Err(ToolError::Failed(format!("`offset` is past the end, at {}", text.len())));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + session.turn.output_limit() * 2 / 3);
    let rest = match text.len() - end {
        0 if text.trim().is_empty() => {
            "(no text; a page built by scripts needs the browser)".into()
        }
        0 => cut_note(response),
        more => format!("\n[{more} more bytes; go on with offset {end}]"),
    };
    let text = format!("{heading}\n\n{}{rest}", &text[start..end]);
    Ok(Output { ok: response.status.is_success(), ..text.into() })
}
