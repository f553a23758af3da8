//! What Ollama has, and fetching a model into it.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::installed::{self, Installed};
use super::{PATIENT_LOOK, QUICK_LOOK, USUAL_WINDOW, foreign, reach};
use crate::config::{ModelSettings, ToolCalls};
use crate::provider::endpoint::Endpoint;
use crate::provider::error::Kind;
use crate::provider::failure::{Failure, one_line};
use crate::provider::frames::{Frame, Frames};
use crate::provider::http::Http;
use crate::provider::json::Lookup;
use crate::provider::target::Target;
use crate::provider::{Provider, ProviderError, Tell, size};

/// It calls tools, and fits most laptops.
pub const SUGGESTED_MODEL: &str = "qwen3:8b";
pub const SUGGESTED_DOWNLOAD: &str = "about 5 GB";
/// Checking a large download takes minutes, in silence.
const PULL_SILENCE: Duration = Duration::from_secs(600);
const SMALLEST_LAYER_SHOWN: u64 = 10_000_000;

/// The models of the Ollama that answers at the configured address, if one does.
pub async fn running_ollama(settings: &ModelSettings) -> Option<Vec<String>> {
    let (endpoint, http) = reach("ollama", settings)?;
    names(&endpoint, &http, QUICK_LOOK).await.ok()
}

async fn names(
    endpoint: &Endpoint,
    http: &Http,
    patience: Duration,
) -> Result<Vec<String>, Failure> {
    let tags = http.json(endpoint.url("api/tags"), None, patience).await?;
    tags.get("models").ok_or_else(|| foreign(&tags))?;
    Ok(tags.list("/models").iter().map(|model| model.text("/name").to_owned()).collect())
}

/// Those that write text and run on the machine itself.
pub(super) async fn models(
    endpoint: &Endpoint,
    http: &Http,
    patience: Duration,
) -> Result<Vec<Installed>, Failure> {
    let names = names(endpoint, http, patience).await?;
    let shown = join_all(names.iter().map(|name| show(endpoint, name, http))).await;
    let usable = names.into_iter().zip(shown);
    let usable =
        usable.filter(|(name, shown)| can(shown, "completion") && !is_relayed(name, shown));
    let installed = |(name, shown): (String, Value)| Installed {
        name,
        billions: billions(&shown),
        takes_tools: can(&shown, "tools"),
        is_loaded: false,
    };
    Ok(usable.map(installed).collect())
}

pub(super) async fn describe(
    target: &mut Target,
    http: &Http,
    settings: &ModelSettings,
) -> Result<(), ProviderError> {
    if target.model.is_empty() {
        let listed = models(&target.endpoint, http, PATIENT_LOOK).await;
        let listed = listed.map_err(|failure| failure.explain(target))?;
        let best = installed::best(&listed).ok_or_else(|| {
            let hint = format!("fetch one, for example with `ollama pull {SUGGESTED_MODEL}`");
            ProviderError::new(
                Kind::NoModel,
                "Ollama is running but has no model to chat with",
                hint,
            )
        })?;
        target.model.clone_from(&best.name);
    }
    let shown = show(&target.endpoint, &target.model, http).await;
    if settings.local && is_relayed(&target.model, &shown) {
        return Err(ProviderError::settings(
            format!("--local rules out {}, which Ollama runs in its cloud", target.model),
            "drop --local, or name a model that runs on your machine",
        ));
    }
    let facts = shown.get("model_info").and_then(Value::as_object).into_iter().flatten();
    let trained = facts.filter(|(key, _)| key.ends_with(".context_length"));
    let trained = trained.filter_map(|(_, tokens)| tokens.as_u64()).max();
    let from_variable = std::env::var("OLLAMA_CONTEXT_LENGTH").ok().and_then(|n| n.parse().ok());
    let wanted = target.window.or(from_variable.filter(|n| *n > 0)).unwrap_or(USUAL_WINDOW);
    // Ollama lowers a larger `num_ctx` to the trained length without a word.
    target.window = Some(wanted.min(trained.unwrap_or(u64::MAX)));
    target.billions = billions(&shown);
    target.takes_tools = can(&shown, "tools");
    // A schema is of no help to a model that writes no text.
    if !can(&shown, "completion") {
        target.tool_calls = ToolCalls::Native;
    }
    if !can(&shown, "thinking") {
        target.effort = None;
    }
    Ok(())
}

/// Null when the server cannot say: the first real request then reports what is wrong.
async fn show(endpoint: &Endpoint, model: &str, http: &Http) -> Value {
    let question = json!({"model": model});
    http.json(endpoint.url("api/show"), Some(&question), PATIENT_LOOK).await.unwrap_or_default()
}

fn billions(shown: &Value) -> Option<f64> {
    size::stated_in(shown.text("/details/parameter_size"))
}

/// Older servers list no capabilities, and get the benefit of the doubt.
fn can(shown: &Value, capability: &str) -> bool {
    let listed = shown.list("/capabilities");
    listed.is_empty() || listed.iter().any(|item| item == capability)
}

fn is_relayed(model: &str, shown: &Value) -> bool {
    model.ends_with("-cloud") || model.ends_with(":cloud") || !shown.text("/remote_host").is_empty()
}

/// Has Ollama download a model, and tells of every twentieth. Dropping the future stops it.
pub async fn pull(
    settings: &ModelSettings,
    model: &str,
    tell: Tell<'_>,
) -> Result<(), ProviderError> {
    let endpoint = Endpoint::resolve(Provider::named("ollama")?, settings)?;
    let http = Http::new(&endpoint, settings)?;
    let target = Target::new(endpoint, model.to_owned(), settings);
    let failed = |why: &str| {
        let hint = format!("`ollama pull {model}` goes on from where it stopped");
        ProviderError::new(Kind::Unavailable, format!("{model} was not fetched: {why}"), hint)
    };
    let explain = |failure: Failure| failed(&failure.explain(&target).message);
    let order = json!({"model": model, "stream": true});
    let sent = http.send(target.endpoint.url("api/pull"), Some(&order)).await;
    let mut response = sent.map_err(explain)?;
    let (mut frames, mut told) = (Frames::default(), None);
    while let Ok(Ok(Some(chunk))) = tokio::time::timeout(PULL_SILENCE, response.chunk()).await {
        for frame in frames.push(&chunk).map_err(explain)? {
            let Frame::Event(event) = frame else { continue };
            if event.given("/error").is_some() {
                return Err(failed(&one_line(event.text("/error"))));
            }
            if event["status"] == "success" {
                return Ok(());
            }
            let total = event.count("/total");
            let percent = event.count("/completed").saturating_mul(100) / total.max(1);
            let step = Some((total, percent / 5));
            if total >= SMALLEST_LAYER_SHOWN && step != told {
                told = step;
                tell(format!("fetching {model}: {percent}% of {:.1} GB", total as f64 / 1e9));
            }
        }
    }
    Err(failed("the download broke off"))
}
