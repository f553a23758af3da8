//! Why one attempt failed, whether another is worth making, and how to say so in one line.

use std::time::Duration;

use serde_json::Value;

use super::ProviderError;
use super::error::Kind;
use super::http::{proxy, seconds};
use super::json::Lookup;
use super::target::Target;
use crate::config::ModelSettings;
use crate::platform::text::Cut;

const LONGEST_QUOTE: usize = 400;

#[derive(Debug)]
pub(super) enum Failure {
    Unreachable(String),
    Tls(String),
    /// The connection broke before any answer.
    Dropped(String),
    Stalled(Duration),
    /// The stream ended without its last event.
    Cut,
    /// Success, says the status, but the body is no reply.
    Unreadable(String),
    /// The server could not make sense of its own model's tool call.
    BadCall,
    Redirected(Option<String>),
    NoTools,
    Refused(Refusal),
}

/// An error that the server sent, as a status or inside a stream.
#[derive(Debug)]
pub(super) struct Refusal {
    pub status: Option<u16>,
    message: String,
    /// The whole error in lower case: providers put the telling word in different fields.
    pub evidence: String,
    pub retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Key,
    Forbidden,
    NoCredit,
    DailyQuota,
    AboveRateCap,
    RateLimit,
    Overflow,
    NoTools,
    UnknownModel,
    NotFound,
    Transient,
    Invalid,
}

impl Refusal {
    pub fn from_body(status: u16, body: &str) -> Self {
        let parsed = serde_json::from_str(body).unwrap_or_else(|_| Value::from(page_text(body)));
        Self { status: Some(status), ..Self::from_event(&parsed) }
    }

    pub fn from_event(event: &Value) -> Self {
        let event = event.get(0).unwrap_or(event);
        let error = event.given("/error").unwrap_or(event);
        let places = ["", "/metadata/raw", "/message", "/detail", "/code", "/type"];
        let message = places.iter().map(|place| error.text(place)).find(|text| !text.is_empty());
        let delay = error.list("/details").iter().map(|detail| detail.text("/retryDelay"));
        let code = error["code"].as_u64().filter(|code| (400..600).contains(code));
        Self {
            status: code.map(|code| code as u16),
            message: match message {
                Some(message) => message.to_owned(),
                None if error.is_string() => String::new(),
                None => error.to_string(),
            },
            evidence: error.to_string().to_lowercase(),
            retry_after: delay.filter_map(|delay| seconds(delay.trim_end_matches('s'))).max(),
            should_retry: None,
        }
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.evidence.contains(word))
    }

    pub fn cause(&self) -> Cause {
        let status = self.status.unwrap_or_default();
        let limited = status == 429 || self.mentions(&["rate_limit", "resource_exhausted"]);
        let bad_key = ["api_key_invalid", "invalid_api_key", "authentication_error"];
        let no_credit = ["insufficient_quota", "spend_limit_reached", "credit balance is too low"];
        let overflow = [
            "prompt is too long",
            "exceed context limit",
            "context_length_exceeded",
            "maximum context length",
            "exceeds the maximum number of tokens",
            "exceed_context_size",
            "exceeds the context",
        ];
        let unknown = ["not found", "not_found", "not exist", "not a valid", "decommissioned"];
        if status == 401 || self.mentions(&bad_key) {
            Cause::Key
        } else if status == 402 || self.mentions(&no_credit) {
            Cause::NoCredit
        } else if limited && (status == 413 || self.mentions(&["request too large"])) {
            Cause::AboveRateCap
        } else if limited && self.mentions(&["perday", "per day", "per-day"]) {
            Cause::DailyQuota
        } else if limited {
            Cause::RateLimit
        } else if status == 413 || self.mentions(&overflow) {
            Cause::Overflow
        } else if self.mentions(&[
            "not support tools",
            "enable-auto-tool-choice",
            "support tool use",
        ]) {
            Cause::NoTools
        } else if status < 500 && self.mentions(&["model"]) && self.mentions(&unknown) {
            Cause::UnknownModel
        } else if self.mentions(&["tool_use_failed"]) {
            Cause::Transient
        } else {
            match self.status {
                Some(403) => Cause::Forbidden,
                Some(404) => Cause::NotFound,
                Some(408 | 409 | 500..) => Cause::Transient,
                None if !self.mentions(&["invalid_"]) => Cause::Transient,
                _ => Cause::Invalid,
            }
        }
    }

    /// What it means, and what to do.
    fn reading(&self, target: &Target) -> (Kind, String, String) {
        let (who, model) = (target.endpoint.title(), &target.model);
        let other = "try again later, or list other models under fallback_models";
        let (kind, meaning, hint) = match self.cause() {
            Cause::Key => return rejected_key(target),
            Cause::NoTools => return no_tools(target),
            Cause::UnknownModel => return unknown_model(target),
            Cause::NotFound => {
                let meaning = format!("{who} has no such model or path");
                return (Kind::Rejected, meaning, format!("check --model and {}", source(target)));
            }
            Cause::Forbidden => (
                Kind::Key,
                format!("{who} denied access to {model}"),
                "check that the key is valid and may use this model",
            ),
            Cause::NoCredit => (
                Kind::Unavailable,
                format!("the account at {who} has no credit left"),
                "add credit or raise its spending limit, or choose another --provider",
            ),
            Cause::DailyQuota => {
                (Kind::Unavailable, format!("the daily quota for {model} is used up"), other)
            }
            Cause::AboveRateCap => (
                Kind::Overflow,
                format!("this one request is above the per-minute token cap of {who}"),
                "waiting does not help: set context_window to that cap, or move to a larger plan",
            ),
            Cause::RateLimit => {
                (Kind::Unavailable, format!("the rate limit of {who} was reached"), other)
            }
            Cause::Overflow => (
                Kind::Overflow,
                format!("the conversation does not fit the context window of {model}"),
                "set context_window to the model's real window, or narrow the task",
            ),
            Cause::Transient => (Kind::Unavailable, format!("{who} failed to answer"), other),
            Cause::Invalid => (
                Kind::Rejected,
                format!("{who} rejected the request"),
                "check --model and the settings that the message names",
            ),
        };
        (kind, meaning, hint.to_owned())
    }
}

impl Failure {
    pub fn is_worth_retrying(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Dropped(_) | Self::Stalled(_) => true,
            Self::Cut | Self::BadCall => true,
            Self::Tls(_) | Self::Unreadable(_) | Self::Redirected(_) | Self::NoTools => false,
            Self::Refused(refusal) => refusal
                .should_retry
                .unwrap_or_else(|| matches!(refusal.cause(), Cause::RateLimit | Cause::Transient)),
        }
    }

    /// The server takes no tools, or could not read its own model's call.
    pub fn is_about_tool_calls(&self) -> bool {
        let unreadable = ["parsing tool call", "parse tool call", "failed to parse input"];
        matches!(self, Self::Refused(refusal)
            if refusal.cause() == Cause::NoTools || refusal.mentions(&unreadable))
    }

    pub fn explain(&self, target: &Target) -> ProviderError {
        let (who, address) = (target.endpoint.title(), target.endpoint.address());
        let name = if who.contains(&address) { who.clone() } else { format!("{who} at {address}") };
        let again = "check the connection and run the task again".to_owned();
        let (kind, message, hint) = match self {
            Self::Unreachable(cause) => {
                (Kind::Unavailable, format!("cannot connect to {name}: {cause}"), reach(target))
            }
            Self::Tls(cause) => (
                Kind::Rejected,
                format!("the TLS connection to {name} failed: {cause}"),
                "behind a private CA, set ca_file or SNAPCONTEXT_CA_FILE to its PEM file".into(),
            ),
            Self::Dropped(cause) => {
                (Kind::Unavailable, format!("the connection to {who} broke: {cause}"), again)
            }
            Self::Stalled(silence) => (
                Kind::Unavailable,
                format!("{who} timed out: it sent nothing for {} s", silence.as_secs()),
                "if the model is only slow, raise stream_timeout".into(),
            ),
            Self::Cut => {
                (Kind::Unavailable, format!("the stream from {who} was cut off mid-reply"), again)
            }
            Self::Unreadable(body) => (
                Kind::Rejected,
                format!(
                    "{who} sent something that is no reply: {}",
                    quote(&page_text(body), target)
                ),
                format!("check {}, and any proxy or sign-in page on the way", source(target)),
            ),
            Self::BadCall => (
                Kind::Rejected,
                format!("{} wrote a tool call that {who} could not read", target.model),
                "run the task again, or choose another --model".into(),
            ),
            Self::Redirected(to) => (
                Kind::Rejected,
                format!(
                    "{who} redirects to {}, which was not followed",
                    to.as_deref().unwrap_or("another address")
                ),
                format!("if you trust that address with the key, put it in {}", source(target)),
            ),
            Self::NoTools => no_tools(target),
            Self::Refused(refusal) => {
                let (kind, mut message, hint) = refusal.reading(target);
                if let Some(status) = refusal.status {
                    message += &format!(" (HTTP {status})");
                }
                if !refusal.message.is_empty() {
                    message += &format!(": {}", quote(&refusal.message, target));
                }
                (kind, message, hint)
            }
        };
        ProviderError::new(kind, message, hint)
    }
}

fn rejected_key(target: &Target) -> (Kind, String, String) {
    let who = target.endpoint.title();
    let variables = ModelSettings::key_variables(target.provider()).join(" or ");
    let message = match &target.endpoint.key {
        Some(key) => format!("{who} rejected the API key in {}", key.source),
        None => format!("{who} wants an API key, and {variables} is unset or empty"),
    };
    (Kind::Key, message, format!("set {variables} to a valid key, or run `snapcontext init`"))
}

fn no_tools(target: &Target) -> (Kind, String, String) {
    let hint = match target.provider() {
        "llamacpp" => "start llama-server with a chat template that has tools",
        "vllm" => "start vLLM with --enable-auto-tool-choice and --tool-call-parser",
        "ollama" => "choose a --model that can call tools",
        _ => "choose a --model that can call tools, or add --tool-calls schema",
    };
    (Kind::Rejected, format!("the model {} does not support tools", target.model), hint.into())
}

fn unknown_model(target: &Target) -> (Kind, String, String) {
    let (endpoint, model) = (&target.endpoint, &target.model);
    let hint = match endpoint.provider.default_model {
        Some(default) if default != model && endpoint.is_usual() => {
            format!("it may be misspelt or retired: try --model {default}")
        }
        None if target.provider() == "ollama" => format!("fetch it with `ollama pull {model}`"),
        _ => "name one of the server's models with --model".to_owned(),
    };
    (Kind::UnknownModel, format!("{} does not know the model {model}", endpoint.title()), hint)
}

fn source(target: &Target) -> &str {
    let endpoint = &target.endpoint;
    endpoint.base_source.as_deref().unwrap_or(endpoint.provider.url_variables[0])
}

fn reach(target: &Target) -> String {
    match proxy(&target.endpoint) {
        Some((variable, _)) => {
            format!("check the proxy in {variable}, or list the host in NO_PROXY")
        }
        None if target.provider() == "ollama" => {
            "start it with `ollama serve`, or set OLLAMA_HOST to where it runs".to_owned()
        }
        None if target.provider() == "lmstudio" => "start it with `lms server start`".to_owned(),
        None if target.endpoint.provider.is_hosted() && target.endpoint.is_usual() => {
            "check the network; behind a proxy, set HTTPS_PROXY".to_owned()
        }
        None => format!("check that the server is running, and {}", source(target)),
    }
}

/// A server's words as one short line, without control characters or the key.
fn quote(text: &str, target: &Target) -> String {
    let text = match &target.endpoint.key {
        // Local servers take stand-ins such as "x", which must not blank out ordinary words.
        Some(key) if key.value.len() >= 8 => text.replace(&key.value, "[key]"),
        _ => text.to_owned(),
    };
    one_line(&text)
}

pub(super) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.abridged_to_chars(LONGEST_QUOTE)
}

/// The title of an HTML page, else its text; anything else as it is.
fn page_text(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    let pieces = body.split('<').filter_map(|piece| piece.split_once('>'));
    let mut title = pieces.clone().filter(|(tag, _)| tag.eq_ignore_ascii_case("title"));
    match title.next() {
        Some((_, title)) => title.to_owned(),
        None => pieces
            .filter(|(tag, _)| !tag.starts_with("script") && !tag.starts_with("style"))
            .map(|(_, text)| text)
            .collect::<Vec<_>>()
            .join(" "),
    }
}
