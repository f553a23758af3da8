//! Asks a server of the user's own which models it has and what they can do.

use std::time::Duration;

use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::http::Http;
use super::json::Lookup;
use super::target::Target;
use super::{Provider, ProviderError};
use crate::config::ModelSettings;

const QUICK_LOOK: Duration = Duration::from_secs(2);
const PATIENT_LOOK: Duration = Duration::from_secs(20);

/// Room for real work, without the memory that a model's whole window would take.
const OLLAMA_WINDOW: u64 = 32_768;

/// The models of the Ollama that answers at the configured address, if one does.
pub async fn running_ollama(settings: &ModelSettings) -> Option<Vec<String>> {
    let endpoint = Endpoint::resolve(Provider::named("ollama").ok()?, settings).ok()?;
    if settings.local && !endpoint.is_local() {
        return None;
    }
    let http = Http::new(&endpoint, settings).ok()?;
    ollama_models(&endpoint, &http, QUICK_LOOK).await.ok()
}

async fn ollama_models(
    endpoint: &Endpoint,
    http: &Http,
    patience: Duration,
) -> Result<Vec<String>, Failure> {
    let tags = http.json(endpoint.url("api/tags"), None, patience).await?;
    Ok(tags.list("/models").iter().map(|model| model.text("/name").to_owned()).collect())
}

pub(super) async fn target(
    endpoint: Endpoint,
    model: Option<&str>,
    http: &Http,
    settings: &ModelSettings,
) -> Result<Target, ProviderError> {
    let mut target = Target::new(endpoint, model.unwrap_or_default().to_owned(), settings);
    match target.provider() {
        "ollama" => ask_ollama(&mut target, http, settings).await?,
        _ => ask_chat_server(&mut target, http).await?,
    }
    Ok(target)
}

async fn ask_ollama(
    target: &mut Target,
    http: &Http,
    settings: &ModelSettings,
) -> Result<(), ProviderError> {
    let shown = if target.model.is_empty() {
        pick_ollama_model(target, http).await?
    } else {
        show(&target.endpoint, &target.model, http).await
    };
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
    let wanted = target.window.or(from_variable.filter(|n| *n > 0)).unwrap_or(OLLAMA_WINDOW);
    // Ollama lowers a larger `num_ctx` to the trained length without a word.
    target.window = Some(wanted.min(trained.unwrap_or(u64::MAX)));
    target.takes_tools = can(&shown, "tools");
    if !can(&shown, "thinking") {
        target.effort = None;
    }
    Ok(())
}

/// Prefers a model made for code, among those that call tools and run on the machine itself.
async fn pick_ollama_model(target: &mut Target, http: &Http) -> Result<Value, ProviderError> {
    let listed = ollama_models(&target.endpoint, http, PATIENT_LOOK).await;
    let mut models = listed.map_err(|failure| failure.explain(target))?;
    models.sort_by_key(|name| !["code", "devstral"].iter().any(|word| name.contains(word)));
    for model in &models {
        let shown = show(&target.endpoint, model, http).await;
        if can(&shown, "tools") && !is_relayed(model, &shown) {
            target.model.clone_from(model);
            return Ok(shown);
        }
    }
    let lack = if models.is_empty() { "no model" } else { "no model that can call tools" };
    Err(ProviderError::settings(
        format!("Ollama is running but has {lack}"),
        "fetch one, for example with `ollama pull qwen3`",
    ))
}

/// Null when the server cannot say: the first real request then reports what is wrong.
async fn show(endpoint: &Endpoint, model: &str, http: &Http) -> Value {
    let question = json!({"model": model});
    http.json(endpoint.url("api/show"), Some(&question), PATIENT_LOOK).await.unwrap_or_default()
}

/// Older servers list no capabilities, and get the benefit of the doubt.
fn can(shown: &Value, capability: &str) -> bool {
    let listed = shown.list("/capabilities");
    listed.is_empty() || listed.iter().any(|item| item == capability)
}

fn is_relayed(model: &str, shown: &Value) -> bool {
    model.ends_with("-cloud") || model.ends_with(":cloud") || !shown.text("/remote_host").is_empty()
}

async fn ask_chat_server(target: &mut Target, http: &Http) -> Result<(), ProviderError> {
    let listed = match http.json(target.endpoint.url("models"), None, PATIENT_LOOK).await {
        Err(failure) if target.model.is_empty() => return Err(failure.explain(target)),
        listed => listed.unwrap_or_default(),
    };
    if target.model.is_empty() {
        listed.text("/data/0/id").clone_into(&mut target.model);
    }
    let entry = listed.list("/data").iter().find(|entry| entry.text("/id") == target.model);
    let mut window = entry.and_then(|entry| entry["max_model_len"].as_u64());
    if target.provider() == "llamacpp" {
        let url = target.endpoint.url("../props");
        let props = http.json(url, None, PATIENT_LOOK).await.unwrap_or_default();
        window = props["default_generation_settings"]["n_ctx"].as_u64().filter(|n| *n > 0);
        target.takes_tools = props["chat_template_caps"]["supports_tools"] != false;
    }
    target.window = target.window.or(window);
    Ok(())
}
