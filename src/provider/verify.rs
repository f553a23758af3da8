//! Finds out whether the settings really reach a model.

use serde_json::json;

use super::endpoint::Endpoint;
use super::{
    Message, ModelInfo, ProviderError, Request, ToolSpec, connect, intended, running_ollama, xpu,
};
use crate::config::ModelSettings;
use crate::prompts::prompt;

const PATIENCE_SECONDS: u64 = 20;

/// Asks the chosen model for one word. A listing would prove less: a key can be valid and yet
/// have no credit, or no right to the model. A tool is offered, since a service may refuse those.
pub async fn verify(settings: &ModelSettings) -> Result<ModelInfo, ProviderError> {
    let settings = ModelSettings {
        max_output_tokens: Some(16),
        max_retries: Some(0),
        stream_timeout: Some(PATIENCE_SECONDS),
        fallback_models: Vec::new(),
        ..settings.clone()
    };
    if let Some(info) = yet_to_be_started(&settings).await? {
        return Ok(info);
    }
    let model = connect(&settings).await?;
    let info = model.info().clone();
    // Loading a local model can take minutes, and one that is listed needs no more proof.
    if info.provider == "ollama" && settings.api_key("ollama").is_none() {
        let names = [info.model.clone(), format!("{}:latest", info.model)];
        let listed = running_ollama(&settings).await.unwrap_or_default();
        if listed.iter().any(|name| names.contains(name)) {
            return Ok(info);
        }
    }
    let messages = [Message::User(vec![prompt!(provider::check_connection).into()])];
    let tools = [ToolSpec {
        name: "ping".into(),
        description: prompt!(provider::check_tool).into(),
        schema: json!({"type": "object", "properties": {"text": {"type": "string"}}}),
    }];
    model.reply(Request { system: "", tools: &tools, messages: &messages }, &|_| {}).await?;
    Ok(info)
}

/// Fails where [`connect`] would for a fault in the settings, but starts no server.
pub async fn check_settings(settings: &ModelSettings) -> Result<(), ProviderError> {
    match yet_to_be_started(settings).await? {
        Some(_) => Ok(()),
        None => connect(settings).await.map(drop),
    }
}

/// Starting a server may mean a download of gigabytes, which a check must not set off.
async fn yet_to_be_started(settings: &ModelSettings) -> Result<Option<ModelInfo>, ProviderError> {
    let Some(provider) = intended(settings).filter(|provider| provider.name == "xpu") else {
        return Ok(None);
    };
    let model = xpu::would_start(&Endpoint::resolve(provider, settings)?, settings).await?;
    Ok(model.map(|model| ModelInfo { provider: provider.name.into(), model, ..Default::default() }))
}
