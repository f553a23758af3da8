//! Each service's tokens, addresses and users.
//!
//! Invariant: they come from the user's own file and the environment. A project's file is never
//! read here, trusted or not, so no repository can add a user or redirect a token.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::signature;
use crate::config::{GATEWAY_SECRETS, Home, nearest, parse_object, read_text};
use crate::platform::problem::Problem;
use crate::policy::is_loopback;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Discord,
    Telegram,
    Github,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Discord, Self::Telegram, Self::Github];

    /// Its subcommand, and its key in config.json.
    pub fn word(self) -> &'static str {
        match self {
            Self::Discord => "discord",
            Self::Telegram => "telegram",
            Self::Github => "github",
        }
    }

    /// The keys that it cannot work without.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Self::Discord => &["public_key", "application_id"],
            Self::Telegram => &["bot_token"],
            Self::Github => &["token", "webhook_secret"],
        }
    }

    pub fn keys(self) -> Vec<&'static str> {
        let optional: &[&str] = match self {
            Self::Discord => &["bot_token"],
            Self::Telegram => &["webhook_secret", "chat_id"],
            Self::Github => &["repository", "plan_new_issues", "git_url"],
        };
        [self.required(), optional, &["webhook_url", "api_url", "allowed_users"]].concat()
    }

    pub fn is_secret(self, key: &str) -> bool {
        GATEWAY_SECRETS.contains(&(self.word(), key))
    }

    pub fn not_set_up(self) -> Problem {
        Problem::usage(format!("{self} is not set up"))
            .hint(format!("run `snapcontext {} setup`", self.word()))
    }

    /// The value as it is to be used. The error says what it should have been.
    pub fn check(self, key: &str, value: &str) -> Result<String, &'static str> {
        let value = value.trim();
        let is_made_of = |text: &str, others: &str| {
            !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let users = || users_in(value);
        let (holds, wanted) = match (self, key) {
            _ if value.is_empty() => (true, ""),
            (_, "public_key") => {
                (signature::public_key(value).is_some(), "the application's 64 hexadecimal digits")
            }
            (_, "application_id") => (is_number(value), "a number"),
            (_, "bot_token" | "token") => (is_made_of(value, ":._-"), "a token, with no spaces"),
            (Self::Telegram, "webhook_secret") => {
                (is_made_of(value, "_-") && value.len() <= 256, "up to 256 letters, digits, _ or -")
            }
            (_, "repository") => {
                let is_name = |name| is_made_of(name, "._-") && !matches!(name, "." | "..");
                (value.split_once('/').is_some_and(|(a, b)| is_name(a) && is_name(b)), "OWNER/NAME")
            }
            (_, "plan_new_issues") => (matches!(value, "true" | "false"), "true or false"),
            (_, "webhook_url" | "api_url" | "git_url") => {
                let is_safe = |url: Url| match url.scheme() {
                    "http" => is_loopback(&url),
                    scheme => scheme == "https" || (scheme, key) == ("file", "git_url"),
                };
                (Url::parse(value).is_ok_and(is_safe), "an https:// address")
            }
            (Self::Github, "allowed_users") => {
                (users().all(|user| is_made_of(user, "_-[]")), "a list of GitHub logins")
            }
            (_, "allowed_users") => (users().all(is_number), "a list of numeric user ids"),
            _ => (true, ""),
        };
        let value = if key.ends_with("_url") { value.trim_end_matches('/') } else { value };
        holds.then(|| value.to_owned()).ok_or(wanted)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Discord => "Discord",
            Self::Telegram => "Telegram",
            Self::Github => "GitHub",
        })
    }
}

#[derive(Clone)]
pub struct Account {
    pub service: Service,
    /// What was ignored, for the front end to show.
    pub warnings: Vec<String>,
    /// Each with its source.
    values: BTreeMap<&'static str, (String, String)>,
}

impl Account {
    pub fn load(service: Service, home: &Home) -> Result<Self, Problem> {
        let (path, word) = (home.config_file(), service.word());
        let file = path.display().to_string();
        let stored = match parse_object(&path, &read_text(&path)?.unwrap_or_default())?.remove(word)
        {
            None | Some(Value::Null) => Map::new(),
            Some(Value::Object(stored)) => stored,
            Some(_) => return Err(Problem::usage(format!("{file}: \"{word}\" must be an object"))),
        };
        let keys = service.keys();
        let remark = |key: &String| {
            let meant = nearest(key, keys.iter().copied());
            let meant = meant.map(|key| format!("; did you mean \"{key}\"?")).unwrap_or_default();
            format!("{file}: unknown key \"{key}\" of \"{word}\" is ignored{meant}")
        };
        let warnings = stored.keys().filter(|key| !keys.contains(&key.as_str())).map(remark);
        let mut account = Self { service, warnings: warnings.collect(), values: BTreeMap::new() };
        for key in keys {
            account.set(key, &stored.get(key).map(as_text).unwrap_or_default(), &file)?;
            let own = format!("{word}_{key}").to_uppercase();
            let is_shared = key == "webhook_url" && service != Service::Discord;
            for name in is_shared.then_some("SNAPCONTEXT_WEBHOOK_URL").into_iter().chain([&*own]) {
                account.set(key, &std::env::var(name).unwrap_or_default(), name)?;
            }
        }
        Ok(account)
    }

    /// A blank value changes nothing.
    pub fn set(&mut self, key: &'static str, value: &str, source: &str) -> Result<(), Problem> {
        let word = self.service.word();
        let value = self.service.check(key, value).map_err(|wanted| {
            Problem::usage(format!("{source}: {word}'s \"{key}\" must be {wanted}"))
                .hint("docs/gateways.md says where to find each value")
        })?;
        if !value.is_empty() {
            self.values.insert(key, (value, source.to_owned()));
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|(value, _)| value.as_str())
    }

    pub fn source(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|(_, source)| source.as_str())
    }

    pub fn need(&self, key: &str) -> Result<&str, Problem> {
        let word = self.service.word();
        self.get(key).ok_or_else(|| {
            Problem::usage(format!("{word}'s \"{key}\" is not set"))
                .hint(format!("`snapcontext {word} setup --help` shows how to set it"))
        })
    }

    pub fn missing(&self) -> Vec<&'static str> {
        self.service.required().iter().copied().filter(|key| self.get(key).is_none()).collect()
    }

    pub fn users(&self) -> impl Iterator<Item = &str> {
        users_in(self.get("allowed_users").unwrap_or_default())
    }

    pub fn admits(&self, user: &str) -> bool {
        self.users().any(|listed| listed.eq_ignore_ascii_case(user))
    }

    pub fn caution(&self) -> Option<String> {
        let (service, word) = (self.service, self.service.word());
        self.users().next().is_none().then(|| {
            format!("nobody on {service} is obeyed until `snapcontext {word} setup --allow USER`")
        })
    }

    /// Where the service is to deliver: `webhook_url`, with our route if it lacks it.
    pub fn endpoint(&self) -> Result<String, Problem> {
        let (url, route) = (self.need("webhook_url")?, format!("/webhook/{}", self.service.word()));
        let is_whole = url.ends_with(&route) || url.ends_with("/api/github/webhook");
        Ok(if is_whole { url.to_owned() } else { format!("{url}{route}") })
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let secret = self.values.iter().filter(|(key, _)| self.service.is_secret(key));
        secret.map(|(_, (value, _))| value.clone()).collect()
    }
}

/// Ids are written as numbers or as strings, and lists as lists or with commas.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub fn users_in(list: &str) -> impl Iterator<Item = &str> {
    let users = list.split([',', ' ']).map(|user| user.trim().trim_start_matches('@'));
    users.filter(|user| !user.is_empty())
}
