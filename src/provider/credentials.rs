//! Credentials that expire: fetched at the first request, kept until then, and fetched again.

use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::process::Command;

use super::cloud::{Cloud, aws};
use super::endpoint::Endpoint;
use super::failure::one_line;
use super::json::Lookup;
use crate::config::ModelSettings;
use crate::platform::http::{ClientBuilder, Proxy, Redirects, Timeout, Trust, root_cause};
use crate::platform::log::{self, SendLogged};
use crate::platform::time;

/// Long enough for a sign-in in a browser.
const COMMAND_TIME: Duration = Duration::from_secs(120);
const TOKEN_TIME: Duration = Duration::from_secs(30);
/// Off a cloud machine, nothing answers at a metadata address.
const METADATA_TIME: Duration = Duration::from_secs(2);
/// A credential is replaced this many seconds before its end.
const MARGIN: u64 = 60;

#[derive(Clone)]
pub(super) struct Credential {
    pub secret: Secret,
    /// In seconds since 1970.
    pub expires: Option<u64>,
}

#[derive(Clone)]
pub(super) enum Secret {
    /// Goes where the provider's API key goes.
    Key(String),
    /// An OAuth token, and the Google project that its use is billed to.
    Token {
        value: String,
        quota_project: Option<String>,
    },
    Aws(aws::Keys),
}

/// Why there is no credential.
#[derive(Debug)]
pub(super) struct SignInError {
    pub message: String,
    /// A token service that could not answer may do so later.
    pub is_passing: bool,
}

pub(super) struct Credentials {
    source: Source,
    settings: ModelSettings,
    held: tokio::sync::Mutex<Option<Credential>>,
}

enum Source {
    Command(String),
    Cloud(Cloud),
}

impl Credentials {
    /// `None` where the endpoint has a fixed key, or needs none.
    pub fn of(endpoint: &Endpoint, settings: &ModelSettings) -> Option<Self> {
        if endpoint.key.is_some() {
            return None;
        }
        let source = match &endpoint.key_command {
            Some(line) => Source::Command(line.clone()),
            None => Source::Cloud(endpoint.signs_in_to()?.clone()),
        };
        Some(Self { source, settings: settings.clone(), held: Default::default() })
    }

    pub async fn get(&self) -> Result<Secret, SignInError> {
        let mut held = self.held.lock().await;
        let is_fresh = |it: &&Credential| it.expires.is_none_or(|end| time::now() + MARGIN < end);
        if let Some(credential) = held.as_ref().filter(is_fresh) {
            return Ok(credential.secret.clone());
        }
        let fetched = match &self.source {
            Source::Command(line) => from_command(line, self.settings.api_key_seconds).await,
            Source::Cloud(cloud) => Box::pin(cloud.sign_in(&self.settings)).await,
        };
        // What has worked before is set up rightly, and may only be out of reach for a while.
        let credential = fetched.map_err(|error| SignInError {
            is_passing: error.is_passing || held.is_some(),
            ..error
        })?;
        let values = credential.secret.values();
        log::conceal(&values);
        if !values.iter().flat_map(|value| value.bytes()).all(|byte| byte.is_ascii_graphic()) {
            return Err(SignInError::new("the credential holds a space or a line break"));
        }
        Ok(held.insert(credential).secret.clone())
    }

    /// The service has rejected the credential.
    pub async fn forget(&self) {
        if let Some(credential) = &mut *self.held.lock().await {
            credential.expires = Some(0);
        }
    }
}

impl Secret {
    pub fn values(&self) -> Vec<&str> {
        match self {
            Self::Key(value) | Self::Token { value, .. } => vec![value],
            Self::Aws(keys) => {
                [&keys.secret].into_iter().chain(&keys.token).map(String::as_str).collect()
            }
        }
    }
}

impl Credential {
    /// Reads the answer of an OAuth token service.
    pub fn from_oauth(answer: &str, quota_project: Option<String>) -> Result<Self, SignInError> {
        let answer: Value = serde_json::from_str(answer).unwrap_or_default();
        let value = token_in(&answer)
            .ok_or_else(|| SignInError::new("the token service's answer holds no token"))?;
        Ok(Self { secret: Secret::Token { value, quota_project }, expires: expiry_in(&answer) })
    }
}

impl SignInError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_passing: false }
    }
}

/// The command prints the key alone, or an OAuth answer in JSON.
async fn from_command(line: &str, seconds: u64) -> Result<Credential, SignInError> {
    let printed = output_of(shell(line), "api_key_command").await?;
    let answer: Value = serde_json::from_str(&printed).unwrap_or_default();
    let key = if answer.is_object() { token_in(&answer) } else { Some(printed) };
    let key = key.filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| SignInError::new("api_key_command printed no key"))?;
    let stated = expiry_in(&answer).or_else(|| claims(&key)?["exp"].as_u64());
    let expires = stated.unwrap_or(time::now().saturating_add(seconds).saturating_add(MARGIN));
    Ok(Credential { secret: Secret::Key(key), expires: Some(expires) })
}

fn token_in(answer: &Value) -> Option<String> {
    let names = ["access_token", "accessToken", "token"];
    names.iter().find_map(|name| answer[name].as_str()).map(str::to_owned)
}

fn expiry_in(answer: &Value) -> Option<u64> {
    // Azure writes these numbers as text.
    let number = |name: &str| answer[name].as_u64().or_else(|| answer[name].as_str()?.parse().ok());
    number("expires_on").or_else(|| Some(time::now().saturating_add(number("expires_in")?)))
}

/// The claims of a JSON Web Token, unverified. `None` for any other key.
pub(super) fn claims(key: &str) -> Option<Value> {
    let payload = key.strip_prefix("ey")?.split('.').nth(1)?;
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
}

/// A variable that is set and not empty.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn read_token_file(path: &str) -> Result<String, SignInError> {
    let text = fs::read_to_string(path)
        .map_err(|error| SignInError::new(format!("cannot read {path}: {error}")))?;
    Ok(text.trim().to_owned())
}

#[cfg(unix)]
pub(super) fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

#[cfg(windows)]
pub(super) fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}

/// A cloud's own command-line tool, if it is installed.
pub(super) fn tool(name: &str, arguments: &[&str]) -> Option<Command> {
    // A relative entry of PATH would find a program of the project's.
    let path = env::var_os("PATH")?;
    let folders = env::join_paths(env::split_paths(&path).filter(|it| it.is_absolute())).ok()?;
    let mut command = Command::new(which::which_in(name, Some(folders), "").ok()?);
    command.args(arguments);
    Some(command)
}

/// Runs in the user's home folder, so that no file of the project decides what is run.
pub(super) async fn output_of(mut command: Command, name: &str) -> Result<String, SignInError> {
    let home = env::home_dir().filter(|home| home.is_dir());
    let home = home.ok_or_else(|| SignInError::new(format!("{name} needs a home folder")))?;
    command.current_dir(home).stdin(Stdio::null()).kill_on_drop(true);
    let seconds = COMMAND_TIME.as_secs();
    let output = tokio::time::timeout(COMMAND_TIME, command.output())
        .await
        .map_err(|_| SignInError::new(format!("{name} did not end within {seconds} s")))?
        .map_err(|error| SignInError::new(format!("cannot start {name}: {error}")))?;
    if !output.status.success() {
        let said = one_line(&String::from_utf8_lossy(&output.stderr));
        return Err(SignInError::new(format!("{name} failed ({}): {said}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The client for a token service.
pub(super) fn token_client(settings: &ModelSettings) -> Result<reqwest::Client, SignInError> {
    let trust = Trust::System { ca_file: settings.ca_file.as_deref() };
    ClientBuilder::new(Redirects::Never, Proxy::System, trust, Timeout::WholeRequest(TOKEN_TIME))
        .build()
        .map_err(|problem| SignInError::new(problem.message))
}

/// The client for what a cloud machine serves to its own programs.
pub(super) fn metadata_client(settings: &ModelSettings) -> Result<reqwest::Client, SignInError> {
    let trust = Trust::System { ca_file: settings.ca_file.as_deref() };
    ClientBuilder::new(Redirects::Never, Proxy::Bypass, trust, Timeout::WholeRequest(METADATA_TIME))
        .build()
        .map_err(|problem| SignInError::new(problem.message))
}

/// The body of a successful answer. `who` names the service in an error.
pub(super) async fn fetch(request: RequestBuilder, who: &str) -> Result<String, SignInError> {
    let broken = |error: reqwest::Error| SignInError {
        message: format!("cannot reach {who}: {}", root_cause(&error)),
        is_passing: !error.is_builder(),
    };
    let response = request.send_logged().await.map_err(broken)?;
    let status = response.status();
    let body = response.text().await.map_err(broken)?;
    if status.is_success() {
        return Ok(body);
    }
    let answer: Value = serde_json::from_str(&body).unwrap_or_default();
    let reasons = [answer.text("/error_description"), answer.text("/error"), &body];
    let reason = one_line(reasons.iter().find(|text| !text.is_empty()).unwrap_or(&""));
    Err(SignInError {
        message: format!("{who} refused the sign-in (HTTP {}): {reason}", status.as_u16()),
        is_passing: status.is_server_error() || status.as_u16() == 429,
    })
}
