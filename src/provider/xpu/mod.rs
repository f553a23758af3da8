//! `--provider xpu`: a model on an Intel GPU, served by llama.cpp.

mod gpu;
mod launch;
mod process;
mod server;

pub use gpu::{Lack, intel_gpu};
pub use launch::Device;
use launch::Launch;
pub(super) use server::Server;

use super::endpoint::Endpoint;
use super::http::Http;
use super::target::Target;
use super::{ProviderError, Tell, local};
use crate::config::ModelSettings;

/// The device that a server would be started on. It starts none.
pub async fn device(settings: &ModelSettings) -> Result<Device, ProviderError> {
    launch::device(&launch::program(settings)?, settings).await
}

/// Attaches to a running server, or starts one.
pub(super) async fn open(
    endpoint: Endpoint,
    model: Option<&str>,
    settings: &ModelSettings,
    tell: Tell<'_>,
) -> Result<(Target, Http), ProviderError> {
    if let Some(wrong) = settings.xpu.temperature.filter(|it| !(0.0..=2.0).contains(it)) {
        let message = format!("the xpu temperature is out of range: {wrong}");
        return Err(ProviderError::settings(
            message,
            "give --xpu-temperature a number from 0 to 2",
        ));
    }
    let model = chosen_model(model, settings);
    let mut target = match running(&endpoint, model, settings).await? {
        Some(name) => {
            tell(format!("using the server that is running at {}", endpoint.address()));
            Target::new(endpoint, name, settings)
        }
        None => {
            let launch = Launch::of(model, settings)?;
            let name = launch.weights.name();
            let server = Server::shared(launch, endpoint, settings, tell).await?;
            let target = Target::new(server.endpoint.clone(), name, settings);
            Target { server: Some(server), ..target }
        }
    };
    target.max_output = settings.xpu.max_tokens.map(Into::into).or(target.max_output);
    target.temperature = settings.xpu.temperature.or(target.temperature);
    let http = Http::new(&target.endpoint, settings)?;
    local::describe_chat_server(&mut target, &http, tell).await?;
    Ok((target, http))
}

/// The name of the model that `open` would start a server for; `None` if it would attach.
pub(super) async fn would_start(
    endpoint: &Endpoint,
    settings: &ModelSettings,
) -> Result<Option<String>, ProviderError> {
    let model = chosen_model(settings.model.as_deref(), settings);
    match running(endpoint, model, settings).await? {
        Some(_) => Ok(None),
        None => Ok(Some(Launch::of(model, settings)?.weights.name())),
    }
}

pub(super) fn chosen_model<'a>(
    model: Option<&'a str>,
    settings: &'a ModelSettings,
) -> Option<&'a str> {
    let named = [settings.xpu_model.as_deref(), model, settings.xpu.model.as_deref()];
    named.into_iter().flatten().map(str::trim).find(|name| !name.is_empty())
}

/// The model to ask a running server for, empty for any. An address that the user gave is always
/// used; a llama.cpp at its usual one is, unless it serves another model than the one named.
async fn running(
    endpoint: &Endpoint,
    model: Option<&str>,
    settings: &ModelSettings,
) -> Result<Option<String>, ProviderError> {
    if endpoint.base_source.is_some() {
        return Ok(Some(model.unwrap_or_default().to_owned()));
    }
    let served = local::llama_cpp_models(endpoint, &Http::new(endpoint, settings)?).await;
    let Some(model) = model else { return Ok(served.map(|_| String::new())) };
    let stem = |name: &str| {
        let last = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
        let last = last.split(':').next().unwrap_or_default();
        last.trim_end_matches(".gguf").trim_end_matches("-gguf").to_owned()
    };
    Ok(served.into_iter().flatten().find(|name| stem(name) == stem(model)))
}
