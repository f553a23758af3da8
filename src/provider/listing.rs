//! The models that the user's keys reach, as each service lists them. No model is asked anything.

use std::time::Duration;

use clap::ValueEnum;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;

use super::choose::is_set_up;
use super::dialect::Dialect;
use super::endpoint::Endpoint;
use super::facts::{Facts, listed_models};
use super::failure::{Failure, one_line};
use super::http::Http;
use super::json::Lookup;
use super::target::Target;
use super::{PROVIDERS, Provider, ProviderError, intended, running_ollama};
use crate::config::{Effort, ModelSettings, Price, Rates};

const PATIENCE: Duration = Duration::from_secs(20);
/// A run goes on without the answer.
const SHORT_PATIENCE: Duration = Duration::from_secs(5);
const MOST_PAGES: usize = 20;
/// In the names of models that cannot edit code.
const OTHER_WORK: &str =
    "embed whisper tts dall-e image audio realtime moderation transcribe sora davinci babbage";

#[derive(Serialize)]
pub struct Offer {
    pub provider: &'static str,
    pub model: String,
    pub is_default: bool,
    /// False where only the catalogue lists it, so the account may lack it.
    pub is_confirmed: bool,
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub efforts: Vec<Effort>,
    pub price: Option<Price>,
}

/// What each provider that is set up offers, or why it would not say.
pub async fn reachable_models(
    settings: &ModelSettings,
    only: Option<&'static Provider>,
) -> Vec<(&'static Provider, Result<Vec<Offer>, ProviderError>)> {
    let is_wanted = |provider: &'static Provider| match only {
        Some(only) => only == provider,
        None => is_set_up(provider, settings) || intended(settings) == Some(provider),
    };
    let asked = PROVIDERS.iter().map(async |provider| {
        let is_running = async || running_ollama(settings).await.is_some();
        if is_wanted(provider)
            || (only.is_none() && provider.name == "ollama" && is_running().await)
        {
            return Some((provider, ask(provider, settings).await));
        }
        None
    });
    join_all(asked).await.into_iter().flatten().collect()
}

/// What the catalogue lists for a provider, whatever keys there are.
pub fn catalogued_models(provider: &'static Provider, settings: &ModelSettings) -> Vec<Offer> {
    listed_models(provider).map(|model| offer(provider, model, None, settings)).collect()
}

/// What Anthropic says of one of its models.
pub(super) async fn describe_claude(target: &Target, http: &Http) -> Option<Facts> {
    let url = target.endpoint.url(&format!("v1/models/{}", target.model));
    http.json(url, None, SHORT_PATIENCE).await.ok().as_ref().map(reported)
}

async fn ask(
    provider: &'static Provider,
    settings: &ModelSettings,
) -> Result<Vec<Offer>, ProviderError> {
    let endpoint = Endpoint::resolve(provider, settings)?;
    endpoint.check(settings)?;
    // A cloud lists its models through another API, which needs other rights.
    if provider.is_a_cloud() {
        return Ok(catalogued_models(provider, settings));
    }
    let http = Http::new(&endpoint, settings)?;
    let entries = entries(&endpoint, &http).await.map_err(|failure| {
        failure.explain(&Target::new(endpoint.clone(), "its list of models".into(), settings))
    })?;
    let offers = entries.iter().filter(|entry| can_code(entry));
    let mut offers: Vec<Offer> =
        offers.map(|it| offer(provider, name_of(it), Some(reported(it)), settings)).collect();
    offers.sort_by(|a, b| a.model.cmp(&b.model));
    Ok(offers)
}

async fn entries(endpoint: &Endpoint, http: &Http) -> Result<Vec<Value>, Failure> {
    let has_version = ["/v1", "/v1beta"].iter().any(|it| endpoint.base.path().ends_with(it));
    let (path, size) = match endpoint.dialect {
        Dialect::Anthropic => ("v1/models", Some("limit")),
        Dialect::Gemini if has_version => ("models", Some("pageSize")),
        Dialect::Gemini => ("v1beta/models", Some("pageSize")),
        Dialect::Ollama => ("api/tags", None),
        Dialect::Responses | Dialect::Chat => ("models", None),
    };
    let mut entries = Vec::new();
    let mut next: Option<(&str, String)> = None;
    for _ in 0..MOST_PAGES {
        let mut url = endpoint.url(path);
        let size = size.map(|name| (name, "1000".to_owned()));
        for (name, value) in size.into_iter().chain(next) {
            url.query_pairs_mut().append_pair(name, &value);
        }
        let page = http.json(url, None, PATIENCE).await?;
        let listed = page["data"].as_array().or(page["models"].as_array());
        entries.extend_from_slice(listed.ok_or_else(|| Failure::Unreadable(page.to_string()))?);
        next = match page.text("/nextPageToken") {
            "" if page["has_more"] == true => Some(("after_id", page.text("/last_id").to_owned())),
            "" => break,
            token => Some(("pageToken", token.to_owned())),
        };
    }
    Ok(entries)
}

fn name_of(entry: &Value) -> &str {
    entry["id"].as_str().unwrap_or(entry.text("/name")).trim_start_matches("models/")
}

fn can_code(entry: &Value) -> bool {
    let lacks = |list: &str, wanted: &str| {
        entry[list].as_array().is_some_and(|all| !all.iter().any(|it| it == wanted))
    };
    !OTHER_WORK.split(' ').any(|word| name_of(entry).contains(word))
        && entry["lifecycle"] != "retired"
        && !lacks("supportedGenerationMethods", "generateContent")
        && !lacks("supported_parameters", "tools")
}

/// Each service has its own names for the same few facts.
fn reported(entry: &Value) -> Facts {
    let first = |places: &[&str]| places.iter().map(|at| entry.count(at)).find(|it| *it > 0);
    let is_offered =
        |effort: &Effort| entry["capabilities"]["effort"][effort.name()]["supported"] == true;
    let rate = |name: &str| {
        let per_token = entry["pricing"][name].as_str()?.parse::<f64>().ok()?;
        // OpenRouter writes -1 for a price that depends on the route.
        (per_token >= 0.0).then(|| (per_token * 1e12).round() / 1e6)
    };
    let rates = rate("prompt").zip(rate("completion")).map(|(input, output)| Rates {
        input,
        output,
        cached: rate("input_cache_read"),
        cache_write: rate("input_cache_write"),
        cache_write_1h: None,
    });
    Facts {
        window: first(&[
            "/max_input_tokens",
            "/inputTokenLimit",
            "/context_length",
            "/context_window",
            "/max_model_len",
        ]),
        output: first(&[
            "/max_tokens",
            "/outputTokenLimit",
            "/max_completion_tokens",
            "/top_provider/max_completion_tokens",
        ]),
        efforts: Effort::value_variants().iter().copied().filter(is_offered).collect(),
        price: rates.map(|rates| Price { rates, tiers: Vec::new() }),
    }
}

fn offer(
    provider: &'static Provider,
    model: &str,
    reported: Option<Facts>,
    settings: &ModelSettings,
) -> Offer {
    let is_confirmed = reported.is_some();
    let facts = reported.unwrap_or_default().or(Facts::of(provider, model).unwrap_or_default());
    Offer {
        provider: provider.name,
        model: one_line(model),
        is_default: provider.default_model == Some(model),
        is_confirmed,
        window: facts.window,
        max_output: facts.output,
        efforts: facts.efforts,
        price: settings.price(provider.name, model).cloned().or(facts.price),
    }
}
