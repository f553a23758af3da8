//! What a page has said and done since it was opened: console, errors and failed requests.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use serde_json::Value;
use url::Url;

use super::proxy::{Obstacle, Obstacles};
use crate::platform::locked::Locked;
use crate::platform::text::Cut;
use crate::policy::Site;

const MOST_ENTRIES: usize = 200;
const LONGEST_ENTRY: usize = 1500;
const LONGEST_URL: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Error,
    /// A request to a site that has no permission.
    Blocked,
    Warning,
    Log,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub text: String,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", format!("{:?}", self.kind).to_lowercase(), self.text)
    }
}

#[derive(Default)]
pub struct Journal {
    /// The id of the main frame.
    pub frame: String,
    pub url: String,
    pub status: Option<u64>,
    pub is_loading: bool,
    pub obstacles: Obstacles,
    /// Each with whether it has been reported.
    entries: Vec<(Entry, bool)>,
    /// By id, the method and URL of each request under way.
    requests: HashMap<String, (String, String)>,
    last_traffic: Option<Instant>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Journal {
    pub fn start_over(&mut self) {
        self.entries.clear();
        self.requests.clear();
        self.status = None;
    }

    pub fn all(&self) -> Vec<Entry> {
        self.entries.iter().map(|(entry, _)| entry.clone()).collect()
    }

    /// The entries that have not been reported yet.
    pub fn news(&mut self) -> Vec<Entry> {
        let fresh = |(entry, is_told): &mut (Entry, bool)| {
            (!std::mem::replace(is_told, true)).then(|| entry.clone())
        };
        self.entries.iter_mut().filter_map(fresh).collect()
    }

    pub fn is_quiet_for(&self, time: Duration) -> bool {
        self.requests.values().all(|(method, _)| method == "WebSocket")
            && self.last_traffic.is_none_or(|last| last.elapsed() >= time)
    }

    pub fn observe(&mut self, method: &str, event: &Value) {
        let is_main = |frame: &Value| *frame == *self.frame;
        match method {
            "Page.frameStartedLoading" if is_main(&event["frameId"]) => self.is_loading = true,
            "Page.frameStoppedLoading" if is_main(&event["frameId"]) => self.is_loading = false,
            "Page.frameNavigated" if is_main(&event["frame"]["id"]) => {
                let frame = &event["frame"];
                self.url = format!("{}{}", text(&frame["url"]), text(&frame["urlFragment"]));
            }
            "Page.navigatedWithinDocument" if is_main(&event["frameId"]) => {
                self.url = text(&event["url"]).into();
            }
            "Page.javascriptDialogOpening" => {
                let (kind, message) = (text(&event["type"]), text(&event["message"]));
                self.add(Kind::Log, format!("{kind} dialog, accepted: {message}"));
            }
            "Page.windowOpen" => {
                let url = text(&event["url"]);
                self.add(Kind::Log, format!("a new window opened at {url}; browser_open shows it"));
            }
            "Inspector.targetCrashed" => self.add(Kind::Error, "the page crashed".into()),
            "Runtime.consoleAPICalled" => {
                let words = event["args"].as_array().into_iter().flatten().map(shown);
                let (kind, said) = (kind_of(&event["type"]), formatted(words.collect()));
                let caller = &event["stackTrace"]["callFrames"][0];
                self.add(kind, if kind == Kind::Log { said } else { said + &place(caller) });
            }
            "Runtime.exceptionThrown" => {
                let details = &event["exceptionDetails"];
                let thrown = shown(&details["exception"]);
                let at = if thrown.contains("\n    at ") { String::new() } else { place(details) };
                self.add(Kind::Error, format!("{} {thrown}{at}", text(&details["text"])));
            }
            // Failed requests are told better by the events below.
            "Log.entryAdded" if event["entry"]["source"] != "network" => {
                let entry = &event["entry"];
                if entry["level"] != "verbose" {
                    self.add(kind_of(&entry["level"]), text(&entry["text"]).into());
                }
            }
            _ => self.observe_traffic(method, event),
        }
    }

    fn observe_traffic(&mut self, method: &str, event: &Value) {
        let id = text(&event["requestId"]);
        match method {
            "Network.requestWillBeSent" => {
                let (verb, url) = (&event["request"]["method"], text(&event["request"]["url"]));
                let url = url.first_bytes(LONGEST_URL);
                // The browser asks for an icon by itself.
                if event["type"] != "Other" || !url.ends_with("/favicon.ico") {
                    self.requests.insert(id.into(), (text(verb).into(), url.into()));
                }
            }
            "Network.webSocketCreated" => {
                self.requests.insert(id.into(), ("WebSocket".into(), text(&event["url"]).into()));
            }
            "Network.responseReceived" => {
                let status = event["response"]["status"].as_u64();
                if event["type"] == "Document" && event["frameId"] == *self.frame {
                    self.status = status;
                }
                if let Some(status @ 400..) = status {
                    self.fail(id, &format!("status {status}"));
                } else if event["type"] == "EventSource" {
                    self.requests.remove(id);
                }
            }
            "Network.loadingFailed" if event["canceled"] != true => {
                self.fail(id, text(&event["errorText"]));
            }
            "Network.webSocketFrameError" => self.fail(id, text(&event["errorMessage"])),
            "Network.loadingFinished" | "Network.loadingFailed" | "Network.webSocketClosed" => {
                self.requests.remove(id);
            }
            _ => return,
        }
        self.last_traffic = Some(Instant::now());
    }

    fn fail(&mut self, id: &str, cause: &str) {
        let Some((method, url)) = self.requests.remove(id) else { return };
        let site = Url::parse(&url).ok().as_ref().and_then(Site::of);
        let (kind, cause) = match site.and_then(|it| self.obstacles.locked().get(&it).cloned()) {
            Some(Obstacle::Refused(why)) => (Kind::Blocked, why),
            Some(Obstacle::Failed(why)) => (Kind::Error, why),
            None => (Kind::Error, cause.to_owned()),
        };
        self.add(kind, format!("{method} {url} failed: {cause}"));
    }

    fn add(&mut self, kind: Kind, mut text: String) {
        text.truncate(text.floor_char_boundary(LONGEST_ENTRY));
        let entry = (Entry { kind, text }, false);
        if self.entries.contains(&entry) {
            return;
        }
        // Chatter must not push an error out.
        if self.entries.len() >= MOST_ENTRIES {
            let chatter = self.entries.iter().position(|(old, _)| old.kind != Kind::Error);
            self.entries.remove(chatter.unwrap_or(MOST_ENTRIES / 2));
        }
        self.entries.push(entry);
    }
}

fn kind_of(level: &Value) -> Kind {
    match text(level) {
        "error" | "assert" => Kind::Error,
        "warning" => Kind::Warning,
        _ => Kind::Log,
    }
}

/// The arguments of a console call, of which the first may hold `%s` and its kin.
fn formatted(words: Vec<String>) -> String {
    let mut words = words.into_iter();
    let first = words.next().unwrap_or_default();
    let mut parts = first.split('%');
    let mut line = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.strip_prefix(['s', 'd', 'i', 'f', 'o', 'O', 'c']);
        line += &match rest.and_then(|rest| Some((words.next()?, rest))) {
            // A style.
            Some((_, rest)) if part.starts_with('c') => rest.to_owned(),
            Some((word, rest)) => word + rest,
            None => format!("%{part}"),
        };
    }
    words.fold(line, |line, word| line + " " + &word)
}

/// A script's value, roughly as the console would show it.
fn shown(object: &Value) -> String {
    let properties = object["preview"]["properties"].as_array();
    match (&object["value"], properties.filter(|_| object["subtype"] != "error")) {
        (Value::String(text), _) => text.clone(),
        (_, Some(properties)) => {
            let pair = |it: &Value| format!("{}: {}", text(&it["name"]), text(&it["value"]));
            format!("{{{}}}", properties.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
        _ if object["type"] == "undefined" => "undefined".into(),
        (value, None) => object["description"].as_str().map_or(value.to_string(), String::from),
    }
}

fn place(frame: &Value) -> String {
    match (text(&frame["url"]), frame["lineNumber"].as_u64()) {
        ("", _) | (_, None) => String::new(),
        (url, Some(line)) => format!(" ({url}:{})", line + 1),
    }
}
