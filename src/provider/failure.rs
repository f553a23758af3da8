//! Why one attempt failed, whether another is worth making, and how to say so in one line.

use std::time::Duration;

use super::cloud::Cloud;
use super::credentials::SignInError;
use super::error::Kind;
use super::http::proxy;
use super::refusal::{Cause, Refusal, page_text};
use super::target::Target;
use super::{ProviderError, StopReason};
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
    /// Only keep-alives came for this long.
    Idling(Duration),
    /// The stream ended without its last event.
    Cut,
    /// The server gave the reply up, for this reason.
    Abandoned(String),
    /// Success, says the status, but the body is no reply.
    Unreadable(String),
    /// The server could not make sense of its own model's tool call.
    BadCall(String),
    Redirected(Option<String>),
    NoTools,
    Refused(Box<Refusal>),
    SignIn(SignInError),
    /// The meter allows no continuation.
    Stopped(ProviderError),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

impl Refusal {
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
                format!("the account at {who} has no credit left, or is at its spending limit"),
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
            Cause::Invalid | Cause::Policy | Cause::BadCall => (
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
            Self::Unreachable(_) | Self::Dropped(_) | Self::Stalled(_) | Self::Idling(_) => true,
            Self::Cut | Self::Abandoned(_) => true,
            Self::Tls(_) | Self::Unreadable(_) | Self::Redirected(_) | Self::NoTools => false,
            Self::BadCall(_) | Self::Stopped(_) => false,
            Self::SignIn(error) => error.is_passing,
            Self::Refused(refusal) => refusal
                .should_retry
                .unwrap_or_else(|| matches!(refusal.cause(), Cause::RateLimit | Cause::Transient)),
        }
    }

    /// The model may have run, so the attempt was not free.
    pub fn is_a_broken_reply(&self) -> bool {
        matches!(self, Self::Stalled(_) | Self::Idling(_) | Self::Cut | Self::Abandoned(_))
    }

    pub fn stated_delay(&self) -> Option<Duration> {
        match self {
            Self::Refused(refusal) => refusal.retry_after,
            _ => None,
        }
    }

    /// The server takes no tools, or could not read its own model's call.
    pub fn is_about_tool_calls(&self) -> bool {
        matches!(self, Self::Refused(refusal)
            if matches!(refusal.cause(), Cause::NoTools | Cause::BadCall)
                || refusal.mentions(&["failed to parse input"]))
    }

    /// Some errors are the model's answer. Sending the same request again, to this model or to
    /// another, is then no remedy.
    pub fn as_answer(&self, target: &Target) -> Option<StopReason> {
        match self {
            Self::BadCall(detail) => Some(StopReason::MalformedCall(one_line(detail))),
            Self::Refused(refusal) => match refusal.cause() {
                Cause::BadCall => Some(StopReason::MalformedCall(quote(&refusal.message, target))),
                Cause::Policy => Some(StopReason::Refused(quote(&refusal.message, target))),
                _ => None,
            },
            _ => None,
        }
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
            Self::Idling(time) => (
                Kind::Unavailable,
                format!("{who} timed out: it sent only keep-alives for {} s", time.as_secs()),
                "if the model is only slow, raise stream_timeout".into(),
            ),
            Self::Abandoned(reason) => {
                (Kind::Unavailable, format!("{who} gave up mid-reply ({reason})"), again)
            }
            Self::SignIn(error) => (
                if error.is_passing { Kind::Unavailable } else { Kind::Key },
                format!("cannot sign in to {who}: {}", error.message),
                sign_in_hint(target),
            ),
            Self::Stopped(error) => return error.clone(),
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
            Self::BadCall(_) => (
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
        let is_passing =
            matches!(self, Self::Refused(_) | Self::Dropped(_)) && self.is_worth_retrying();
        ProviderError { is_passing, ..ProviderError::new(kind, message, hint) }
    }
}

fn sign_in_hint(target: &Target) -> String {
    match (&target.endpoint.cloud, &target.endpoint.key_command) {
        (Some(cloud), None) => cloud.sign_in_hint().to_owned(),
        _ => format!("check api_key_command.{} in config.json", target.provider()),
    }
}

fn rejected_key(target: &Target) -> (Kind, String, String) {
    let endpoint = &target.endpoint;
    let who = endpoint.title();
    if endpoint.key.is_none() && endpoint.key_command.is_some() {
        let message = format!("{who} rejected the key that api_key_command printed");
        return (Kind::Key, message, sign_in_hint(target));
    }
    if endpoint.signs_in_to().is_some() || target.provider() == "vertex" {
        return (Kind::Key, format!("{who} rejected the credentials"), sign_in_hint(target));
    }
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
        _ if matches!(endpoint.cloud, Some(Cloud::Azure(_))) => {
            "name your deployment with --model".to_owned()
        }
        Some(default) if default != model && endpoint.is_usual() => {
            format!("it may be misspelt or retired: try --model {default}, or `snapcontext models`")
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
