//! Finds the user's own model servers, and asks which models they have and what those can do.

mod chat_server;
mod installed;
mod lm_studio;
mod ollama;

use std::time::Duration;

use futures_util::future::join_all;

pub(super) use chat_server::{describe as describe_chat_server, llama_cpp_models};
use installed::Installed;
pub use ollama::{SUGGESTED_DOWNLOAD, SUGGESTED_MODEL, pull, running_ollama};

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::http::Http;
use super::target::Target;
use super::{Provider, ProviderError, Tell};
use crate::config::ModelSettings;

pub(super) const QUICK_LOOK: Duration = Duration::from_secs(2);
const PATIENT_LOOK: Duration = Duration::from_secs(20);

/// Room for real work, without the memory that a model's whole window would take.
const USUAL_WINDOW: u64 = 32_768;

/// The server that has the `named` model, or else the best one for code. Without `--local` only
/// Ollama is looked for, since the ports of the others are common ones.
pub(super) async fn discover(
    settings: &ModelSettings,
    named: Option<&str>,
) -> Option<&'static Provider> {
    let names: &[&str] =
        if settings.local { &["ollama", "llamacpp", "lmstudio"] } else { &["ollama"] };
    let look = async |name: &&str| {
        let (endpoint, http) = reach(name, settings)?;
        let models = match *name {
            "ollama" => ollama::models(&endpoint, &http, QUICK_LOOK).await.ok()?,
            "lmstudio" => lm_studio::models(&endpoint, &http, QUICK_LOOK).await.ok()?,
            _ => chat_server::installed_in_llama_cpp(&endpoint, &http).await?,
        };
        let has_named = named.is_some_and(|name| models.iter().any(|model| model.is_called(name)));
        let merit = installed::best(&models).map_or(0.0, Installed::merit);
        Some((endpoint.provider, has_named, merit))
    };
    let running = join_all(names.iter().map(look)).await.into_iter().flatten();
    // Reversed, because the last of equals wins.
    running.rev().max_by(|a, b| a.1.cmp(&b.1).then(a.2.total_cmp(&b.2))).map(|best| best.0)
}

fn reach(provider: &str, settings: &ModelSettings) -> Option<(Endpoint, Http)> {
    let endpoint = Endpoint::resolve(Provider::named(provider).ok()?, settings).ok()?;
    if settings.local && !endpoint.is_local() {
        return None;
    }
    let http = Http::new(&endpoint, settings).ok()?;
    Some((endpoint, http))
}

pub(super) async fn target(
    endpoint: Endpoint,
    model: Option<&str>,
    http: &Http,
    settings: &ModelSettings,
    tell: Tell<'_>,
) -> Result<Target, ProviderError> {
    let mut target = Target::new(endpoint, model.unwrap_or_default().to_owned(), settings);
    match target.provider() {
        "ollama" => ollama::describe(&mut target, http, settings).await?,
        "lmstudio" => lm_studio::describe(&mut target, http, tell).await?,
        _ => chat_server::describe(&mut target, http, tell).await?,
    }
    Ok(target)
}

/// Keeps the window within what a server was started with, which no request can change.
fn hold_to(target: &mut Target, fixed: Option<u64>, remedy: &str, tell: Tell) {
    const CRAMPED: u64 = 8192;
    let Some(fixed) = fixed.filter(|tokens| *tokens > 0) else { return };
    if fixed < target.window.unwrap_or(CRAMPED) {
        tell(format!("{} has a window of only {fixed} tokens; {remedy}", target.model));
    }
    target.window = Some(target.window.map_or(fixed, |wanted| wanted.min(fixed)));
}

/// For an answer that is JSON, but from some other program on that port.
fn foreign(answer: &serde_json::Value) -> Failure {
    Failure::Unreadable(answer.to_string())
}
