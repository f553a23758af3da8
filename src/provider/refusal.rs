//! An error that a server sent, and what kind it is. Pure.
//!
//! Invariant: the kind follows from the status and the codes, then from the message. No other part
//! of the body is read, because it may quote the model's output or the user's code.

use std::time::Duration;

use serde_json::Value;

use super::http::seconds;
use super::json::Lookup;

const CODE_PLACES: &[&str] = &[
    "/code",
    "/type",
    "/status",
    "/details/error_code",
    "/innererror/code",
    "/metadata/error_type",
];

/// An error inside a stream has no status, and is passing unless its code holds one of these.
const FAULTS_OF_THE_REQUEST: &[&str] =
    &["invalid", "validation", "image", "mismatch", "unsupported", "bad_request", "badrequest"];

/// The ways in which services show one cause. A code need only contain one of `codes`.
struct Signs {
    cause: Cause,
    codes: &'static [&'static str],
    phrases: &'static [&'static str],
}

/// First, since its message quotes the model.
const BAD_CALL: Signs = Signs {
    cause: Cause::BadCall,
    codes: &["tool_use_failed", "output_parse_failed", "malformed_function_call"],
    phrases: &[
        "parsing tool call",
        "parse tool call",
        "tool call validation failed",
        "failed to call a function",
    ],
};
const KEY: Signs = Signs {
    cause: Cause::Key,
    codes: &[
        "api_key_invalid",
        "invalid_api_key",
        "authentication_error",
        "expiredtoken",
        "unrecognizedclient",
    ],
    phrases: &["security token included in the request", "bearer token has expired"],
};
const NO_CREDIT: Signs = Signs {
    cause: Cause::NoCredit,
    codes: &[
        "insufficient_quota",
        "spend_limit",
        "usage_limit",
        "billing_",
        "budget_exceeded",
        "blocked_api_access",
        "credit_balance",
        "insufficient_balance",
        "insufficient_credit",
        "exceeded_current_quota",
        "arrearage",
    ],
    phrases: &[
        "credit balance is too low",
        "insufficient balance",
        "insufficient credit",
        "out of credits",
        "usage limit",
        "monthly limit exhausted",
        "spend limit",
        "spending limit",
        "spending cap",
        "credits are depleted",
        "budget has been exceeded",
        "key limit exceeded",
    ],
};
const POLICY: Signs = Signs {
    cause: Cause::Policy,
    codes: &[
        "content_filter",
        "content_policy",
        "policy_violation",
        "policyviolation",
        "bio_policy",
        "cyber_policy",
        "invalid_prompt",
        "data_inspection_failed",
        "moderation_blocked",
    ],
    phrases: &[
        "content management policy",
        "content filtering policy",
        "usage polic",
        "usage guidelines",
        "safety system",
        "prohibited_content",
        "unsafe or sensitive content",
        "content exists risk",
        "input was flagged",
    ],
};
const RATE_LIMIT: Signs = Signs {
    cause: Cause::RateLimit,
    codes: &["rate_limit", "resource_exhausted", "throttling", "too_many_requests", "servicequota"],
    phrases: &[],
};
const OVERFLOW: Signs = Signs {
    cause: Cause::Overflow,
    codes: &[
        "context_length_exceeded",
        "exceed_context_size",
        "context_window_exceeded",
        "request_too_large",
        "prompt_tokens_exceeded",
    ],
    phrases: &[
        "prompt is too long",                   // Anthropic
        "maximum context length",               // OpenAI, OpenRouter, vLLM, Mistral
        "context_length_exceeded",              // Gateways that relay OpenAI
        "input tokens exceed the configured",   // OpenAI
        "exceeds the maximum number of tokens", // Gemini
        "exceeds the context",                  // Ollama, OpenAI
        "prompt token count of",                // GitHub Copilot
        "prompt too long",                      // Ollama Cloud
        "maximum prompt length",                // xAI
        "reduce the length of the messages",    // Groq, Cerebras
        "input is too long",                    // Bedrock
        "too many input tokens",                // Bedrock
        "too many total text bytes",            // Bedrock
        "cannot truncate prompt",               // LM Studio
        "context length of only",               // LM Studio
        "`max_new_tokens` must be",             // Together
        "maximum model length",                 // vLLM
        "context length is only",               // vLLM
        "maximum allowed input length",         // OpenRouter
        "exceeded model token limit",           // Kimi
        "prompt exceeds max length",            // Z.ai
        "range of input length",                // Qwen
    ],
};
/// Most services say that a prompt is too long with one of these and one of the next.
const WINDOW: &[&str] = &["context length", "context window", "context size", "context limit"];
const EXCESS: &[&str] = &[
    "exceed",
    "overflow",
    "too long",
    "too large",
    "longer than",
    "larger than",
    "greater than",
    "less than",
    "not fit",
    "reached",
];
const NO_TOOLS: Signs = Signs {
    cause: Cause::NoTools,
    codes: &[],
    phrases: &["not support tools", "enable-auto-tool-choice", "support tool use"],
};

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub status: Option<u16>,
    /// For people.
    pub message: String,
    /// The message and the parameter that it blames, in lower case.
    pub words: String,
    /// In lower case.
    pub codes: Vec<String>,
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
    /// The service will not answer this prompt.
    Policy,
    /// The service could not read its own model's tool call.
    BadCall,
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
        // Beside an `error` that is only text, the codes and any message stand at the top.
        let error = event.given("/error").filter(|it| !it.is_string()).unwrap_or(event);
        let details = error.list("/details");
        let quotas = details.iter().flat_map(|detail| detail.list("/violations"));
        let mut codes: Vec<String> = (CODE_PLACES.iter().map(|place| error.text(place)))
            .chain(details.iter().map(|detail| detail.text("/reason")))
            .chain(quotas.map(|quota| quota.text("/quotaId")))
            .filter(|code| !code.is_empty())
            .map(str::to_lowercase)
            .collect();
        let mut message = message_of(error);
        let mut words = format!("{message} {}", error.text("/param")).to_lowercase();
        // A gateway puts the vendor's whole error in the place of a message.
        if let Ok(inner @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(&message) {
            let inner = Self::from_event(&inner);
            codes.extend(inner.codes);
            message = inner.message;
            words = inner.words;
        }
        if message.is_empty() && !error.is_string() && error["error"] != "" {
            message = codes.first().cloned().unwrap_or_else(|| error.to_string());
        }
        let delays = details.iter().map(|detail| detail.text("/retryDelay").trim_end_matches('s'));
        let number = |name| error[name].as_u64().or_else(|| error[name].as_str()?.parse().ok());
        let mut statuses = ["code", "status_code"].into_iter().filter_map(number);
        Self {
            status: statuses.find(|code| (400..600).contains(code)).map(|code| code as u16),
            retry_after: delays.filter_map(seconds).max().or_else(|| delay_in(&words)),
            should_retry: None,
            message,
            words,
            codes,
        }
    }

    /// A name such as `kimi-k2-thinking` or `llama-vision` must not read as a complaint.
    pub fn without_name_of(&self, model: &str) -> Self {
        let mut refusal = self.clone();
        if model.contains(['-', '/', ':']) {
            refusal.words = self.words.replace(&model.to_lowercase(), " ");
        }
        refusal
    }

    /// Whether a word of the message or of a code starts with one of these.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        self.says(phrases) || self.codes.iter().any(|code| has_phrase(code, phrases))
    }

    fn says(&self, phrases: &[&str]) -> bool {
        has_phrase(&self.words, phrases)
    }

    fn has_code(&self, parts: &[&str]) -> bool {
        self.codes.iter().any(|code| parts.iter().any(|part| code.contains(part)))
    }

    pub fn cause(&self) -> Cause {
        let coded = [BAD_CALL, KEY, NO_CREDIT, POLICY, OVERFLOW, RATE_LIMIT];
        let coded = coded.iter().find(|signs| self.has_code(signs.codes));
        match (self.status, coded.map(|signs| signs.cause)) {
            (Some(401), _) => Cause::Key,
            (Some(402), _) => Cause::NoCredit,
            (Some(429), None) | (_, Some(Cause::RateLimit)) => self.kind_of_limit(),
            (_, Some(cause)) => cause,
            (_, None) => self.cause_by_message(),
        }
    }

    fn kind_of_limit(&self) -> Cause {
        // Gemini states a delay of seconds for a day's quota too, so its code outranks that.
        let is_daily = self.has_code(&["perday"])
            || (self.says(&["per day", "per-day"]) && self.retry_after.is_none());
        if self.says(NO_CREDIT.phrases) {
            Cause::NoCredit
        } else if self.status == Some(413) || self.says(&["request too large"]) {
            Cause::AboveRateCap
        } else if is_daily {
            Cause::DailyQuota
        } else {
            Cause::RateLimit
        }
    }

    fn cause_by_message(&self) -> Cause {
        let worded = [BAD_CALL, KEY, NO_CREDIT, POLICY, OVERFLOW, NO_TOOLS];
        if let Some(signs) = worded.iter().find(|signs| self.says(signs.phrases)) {
            return signs.cause;
        }
        if self.says(WINDOW) && self.says(EXCESS) {
            return Cause::Overflow;
        }
        let unknown =
            ["not found", "not_found", "not exist", "not a valid model", "decommissioned"];
        let is_unknown = (self.mentions(&["model"]) && self.mentions(&unknown))
            || self.mentions(&["deploymentnotfound", "model identifier is invalid"]);
        match self.status {
            Some(413) => Cause::Overflow,
            // 424 is a model's failure on Bedrock, and 498 a lack of capacity at Groq.
            Some(408 | 409 | 424 | 498 | 500..) => Cause::Transient,
            _ if is_unknown => Cause::UnknownModel,
            Some(403) => Cause::Forbidden,
            Some(404) => Cause::NotFound,
            None if self.has_code(&["permission", "accessdenied"]) => Cause::Forbidden,
            None if !self.has_code(FAULTS_OF_THE_REQUEST) => Cause::Transient,
            _ => Cause::Invalid,
        }
    }
}

fn message_of(error: &Value) -> String {
    let places = ["", "/metadata/raw", "/message", "/Message", "/error", "/detail"];
    if let Some(text) = places.iter().map(|place| error.text(place)).find(|text| !text.is_empty()) {
        return text.to_owned();
    }
    // Servers built on pydantic list their complaints, each with a copy of the input.
    let complaints = error.list("/detail").iter().chain(error.list("/message/detail"));
    let complaints = complaints.map(|it| format!("{}: {}", it["loc"], it.text("/msg")));
    complaints.collect::<Vec<_>>().join("; ")
}

fn has_phrase(text: &str, phrases: &[&str]) -> bool {
    let mut found = phrases.iter().flat_map(|phrase| text.match_indices(phrase));
    found.any(|(at, phrase)| {
        !(phrase.starts_with(char::is_alphanumeric) && text[..at].ends_with(char::is_alphanumeric))
    })
}

/// Reads "try again in 1m26.4s" and "retry after 20 seconds".
fn delay_in(words: &str) -> Option<Duration> {
    let leads = ["again in ", "again after ", "retry in ", "retry after ", "wait ", "wait for "];
    let mut found = leads.iter().flat_map(|lead| words.match_indices(lead));
    found.find_map(|(at, lead)| duration_opening(&words[at + lead.len()..]))
}

fn duration_opening(text: &str) -> Option<Duration> {
    let mut rest = text.trim_start_matches("about ");
    let mut total = None;
    loop {
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let Ok(number) = rest[..rest.len() - after_number.len()].parse::<f64>() else { break };
        let unit = after_number.trim_start();
        rest = unit.trim_start_matches(char::is_alphabetic);
        let unit = match &unit[..unit.len() - rest.len()] {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => break,
        };
        *total.get_or_insert(0.0) += number * unit;
        rest = rest.trim_start();
    }
    Duration::try_from_secs_f64(total?).ok()
}

/// The title of an HTML page, else its text; anything else as it is.
pub(super) fn page_text(body: &str) -> String {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check(status: u16, error: Value, expected: Cause) {
        let refusal = Refusal::from_body(status, &json!({"error": error}).to_string());
        assert_eq!(refusal.cause(), expected, "{refusal:?}");
    }

    #[test]
    fn only_the_status_the_codes_and_the_message_decide() {
        let code = "raise invalid_api_key('prompt is too long')";
        check(400, json!({"code": "tool_use_failed", "failed_generation": code}), Cause::BadCall);
        check(500, json!(format!("error parsing tool call: raw='{code}'")), Cause::BadCall);
        check(503, json!({"message": "Busy", "request": code}), Cause::Transient);
        check(422, json!({"detail": [{"msg": "Extra input", "input": code}]}), Cause::Invalid);
        check(429, json!("Too many tokens; the maximum context length is 9"), Cause::RateLimit);
        let relayed = json!({"error": {"code": "context_length_exceeded"}}).to_string();
        check(400, json!({"message": "Failed", "metadata": {"raw": relayed}}), Cause::Overflow);
    }

    #[test]
    fn a_limit_that_no_wait_lifts_is_no_rate_limit() {
        let capped = "Your project has exceeded its monthly spending cap.";
        check(429, json!({"status": "RESOURCE_EXHAUSTED", "message": capped}), Cause::NoCredit);
        check(400, json!("You have reached your specified API usage limits."), Cause::NoCredit);
        check(429, json!({"type": "budget_exceeded"}), Cause::NoCredit);
        check(429, json!("Too many tokens per day"), Cause::DailyQuota);
        check(429, json!("Tokens per day (TPD). Try again in 7m12s."), Cause::RateLimit);
    }

    #[test]
    fn a_delay_is_read_from_the_message() {
        for (words, millis) in [
            ("please try again in 11.054s. visit", Some(11_054)),
            ("try again in 1m26.5s", Some(86_500)),
            ("please retry after 20 seconds.", Some(20_000)),
            ("try again in 250ms", Some(250)),
            ("please wait 3 seconds before retrying.", Some(3000)),
            ("try again in a moment, or retry after about 2 mins", Some(120_000)),
            ("try again in a moment", None),
            ("retry after 2027-01-01", None),
        ] {
            let read = delay_in(words).map(|delay| (delay.as_secs_f64() * 1e3).round() as u64);
            assert_eq!(read, millis, "{words}");
        }
    }
}
