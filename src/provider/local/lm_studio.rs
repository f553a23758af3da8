//! What LM Studio has, by its own API of version 0.4, and loading a model with enough context.

use std::time::Duration;

use serde_json::{Value, json};

use super::installed::{self, Installed};
use super::{PATIENT_LOOK, USUAL_WINDOW, foreign, hold_to};
use crate::provider::endpoint::Endpoint;
use crate::provider::failure::Failure;
use crate::provider::http::Http;
use crate::provider::json::Lookup;
use crate::provider::target::Target;
use crate::provider::{ProviderError, Tell, size};

const TIME_TO_LOAD: Duration = Duration::from_secs(900);

pub(super) async fn models(
    endpoint: &Endpoint,
    http: &Http,
    patience: Duration,
) -> Result<Vec<Installed>, Failure> {
    Ok(entries(endpoint, http, patience).await?.iter().map(installed).collect())
}

async fn entries(
    endpoint: &Endpoint,
    http: &Http,
    patience: Duration,
) -> Result<Vec<Value>, Failure> {
    let listed = http.json(endpoint.url("../api/v1/models"), None, patience).await?;
    let models = listed["models"].as_array().ok_or_else(|| foreign(&listed))?;
    Ok(models.iter().filter(|model| model["type"] == "llm").cloned().collect())
}

fn installed(entry: &Value) -> Installed {
    Installed {
        name: entry.text("/key").to_owned(),
        billions: size::stated_in(entry.text("/params_string")),
        takes_tools: entry["capabilities"]["trained_for_tool_use"] != false,
        is_loaded: entry.given("/loaded_instances/0").is_some(),
    }
}

pub(super) async fn describe(
    target: &mut Target,
    http: &Http,
    tell: Tell<'_>,
) -> Result<(), ProviderError> {
    let entries = entries(&target.endpoint, http, PATIENT_LOOK).await;
    let entries = entries.map_err(|failure| failure.explain(target))?;
    let models: Vec<Installed> = entries.iter().map(installed).collect();
    if target.model.is_empty() {
        target.model = installed::best(&models).map(|it| it.name.clone()).unwrap_or_default();
    }
    let is_it = |entry: &Value| {
        let instances = entry.list("/loaded_instances").iter().map(|it| it.text("/id"));
        instances.chain([entry.text("/key")]).any(|name| name == target.model)
    };
    let Some((entry, model)) = entries.iter().zip(&models).find(|(entry, _)| is_it(entry)) else {
        let name = if target.model.is_empty() { "to chat with" } else { &target.model };
        return Err(ProviderError::settings(
            format!("LM Studio has no model {name}"),
            "`lms ls` lists its models, and `lms get` fetches one",
        ));
    };
    (target.billions, target.takes_tools) = (model.billions, model.takes_tools);
    let loaded = entry.list("/loaded_instances");
    let instance = match loaded.iter().max_by_key(|it| it.count("/config/context_length")) {
        Some(instance) => instance.clone(),
        None => load(target, entry, http, tell).await?,
    };
    let remedy = "unload it in LM Studio, and it will be loaded with more";
    hold_to(target, instance["config"]["context_length"].as_u64(), remedy, tell);
    if let Some(id) = instance["id"].as_str() {
        id.clone_into(&mut target.model);
    }
    Ok(())
}

/// Left to load a model for the first request, LM Studio would give it a small window.
async fn load(
    target: &Target,
    entry: &Value,
    http: &Http,
    tell: Tell<'_>,
) -> Result<Value, ProviderError> {
    let trained = entry["max_context_length"].as_u64().unwrap_or(u64::MAX);
    let window = target.window.unwrap_or(USUAL_WINDOW).min(trained);
    tell(format!("loading {} in LM Studio with a window of {window} tokens", target.model));
    let order = json!({"model": target.model, "context_length": window, "echo_load_config": true});
    let url = target.endpoint.url("../api/v1/models/load");
    let loaded = http.json(url, Some(&order), TIME_TO_LOAD).await;
    let loaded = loaded.map_err(|failure| failure.explain(target))?;
    let granted = loaded["load_config"]["context_length"].as_u64().unwrap_or(window);
    Ok(json!({"id": loaded["instance_id"], "config": {"context_length": granted}}))
}
