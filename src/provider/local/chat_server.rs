//! What llama.cpp, vLLM and their like serve.

use serde_json::Value;

use super::installed::{self, Installed};
use super::{PATIENT_LOOK, QUICK_LOOK, hold_to};
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::json::Lookup;
use crate::provider::target::Target;
use crate::provider::{ProviderError, Tell};

/// `None` unless it is llama.cpp that answers: all kinds of servers use its port.
pub(super) async fn installed_in_llama_cpp(
    endpoint: &Endpoint,
    http: &Http,
) -> Option<Vec<Installed>> {
    let props = http.json(endpoint.url("../props"), None, QUICK_LOOK).await.ok()?;
    props.get("default_generation_settings")?;
    let listed = http.json(endpoint.url("models"), None, QUICK_LOOK).await.ok()?;
    Some(models(&listed, takes_tools(&props)))
}

pub(crate) async fn llama_cpp_models(endpoint: &Endpoint, http: &Http) -> Option<Vec<String>> {
    Some(installed_in_llama_cpp(endpoint, http).await?.into_iter().map(|it| it.name).collect())
}

fn models(listed: &Value, takes_tools: bool) -> Vec<Installed> {
    let installed = |entry: &Value| Installed {
        name: entry.text("/id").to_owned(),
        billions: entry["meta"]["n_params"].as_f64().map(|count| count / 1e9),
        takes_tools,
        // Only a router of several models gives a status.
        is_loaded: entry["status"]["value"] != "unloaded",
    };
    listed.list("/data").iter().map(installed).collect()
}

fn takes_tools(props: &Value) -> bool {
    props["chat_template_caps"]["supports_tools"] != false
}

pub(crate) async fn describe(
    target: &mut Target,
    http: &Http,
    tell: Tell<'_>,
) -> Result<(), ProviderError> {
    let listed = match http.json(target.endpoint.url("models"), None, PATIENT_LOOK).await {
        Err(failure) if target.model.is_empty() => return Err(failure.explain(target)),
        listed => listed.unwrap_or_default(),
    };
    let models = models(&listed, true);
    if target.model.is_empty() {
        let best = installed::best(&models).or(models.first());
        target.model = best.map(|it| it.name.clone()).unwrap_or_default();
    }
    let is_it = |entry: &Value| entry.text("/id") == target.model;
    let entry = listed.list("/data").iter().zip(&models).find(|(entry, _)| is_it(entry));
    target.billions = entry.and_then(|(_, model)| model.billions);
    let mut window = entry.and_then(|(entry, _)| entry["max_model_len"].as_u64());
    let mut remedy = "start the server with a larger one";
    if target.provider() != "vllm" {
        let mut url = target.endpoint.url("../props");
        // A router answers for one model, which it loads first.
        if entry.is_some_and(|(entry, _)| entry.get("status").is_some()) {
            url.query_pairs_mut().append_pair("model", &target.model);
        }
        let props = http.json(url, None, PATIENT_LOOK * 15).await.unwrap_or_default();
        if let Some(tokens) = props["default_generation_settings"]["n_ctx"].as_u64() {
            (window, remedy) = (Some(tokens), "llama-server's -c raises it, up to the model's own");
        }
        target.takes_tools = takes_tools(&props);
    }
    hold_to(target, window, remedy, tell);
    Ok(())
}
