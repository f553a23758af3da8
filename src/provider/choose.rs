//! Chooses the provider and the model.

use super::client::Client;
use super::endpoint::{Endpoint, configured_url};
use super::fallback::Fallback;
use super::http::Http;
use super::target::Target;
use super::{Model, PROVIDERS, Provider, ProviderError, catalog, local};
use crate::config::ModelSettings;

const SMALLEST_WINDOW: u64 = 512;

/// The named provider; else the first whose key is set; else a running Ollama.
/// A hosted service is not contacted before the first reply is asked for.
pub async fn connect(settings: &ModelSettings) -> Result<Box<dyn Model>, ProviderError> {
    check_numbers(settings)?;
    let model = written(&settings.model);
    let (provider, model) = match written(&settings.provider) {
        Some(name) => (Provider::named(name)?, model),
        None => match unnamed(settings, model) {
            Some(found) => found,
            None if local::running_ollama(settings).await.is_some() => {
                (Provider::named("ollama")?, model)
            }
            None => return Err(nothing_to_use(settings)),
        },
    };
    let chosen = open(provider, model, settings).await?;
    if settings.fallback_models.is_empty() {
        return Ok(Box::new(chosen));
    }
    Ok(Box::new(Fallback::new(chosen, settings)?))
}

/// The provider that the settings point to, as far as that is known without asking any server.
pub fn intended(settings: &ModelSettings) -> Option<&'static Provider> {
    match written(&settings.provider) {
        Some(name) => Provider::named(name).ok(),
        None => unnamed(settings, written(&settings.model)).map(|(provider, _)| provider),
    }
}

fn written(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn check_numbers(settings: &ModelSettings) -> Result<(), ProviderError> {
    let limits = [
        ("context_window", settings.context_window, SMALLEST_WINDOW),
        ("max_output_tokens", settings.max_output_tokens, 1),
        ("stream_timeout", settings.stream_timeout, 1),
    ];
    for (name, value, least) in limits {
        if let Some(value) = value.filter(|value| *value < least) {
            let hint = format!("set it to {least} or more, or leave it out");
            return Err(ProviderError::settings(format!("{name} is too small: {value}"), hint));
        }
    }
    Ok(())
}

/// Among the providers that are set up, the one that the model's name points to, else the first.
fn unnamed<'a>(
    settings: &ModelSettings,
    model: Option<&'a str>,
) -> Option<(&'static Provider, Option<&'a str>)> {
    let ready = || PROVIDERS.iter().filter(|provider| is_set_up(provider, settings));
    if let Some(model) = model {
        let owns = |provider: &&Provider| provider.families.iter().any(|f| model.starts_with(f));
        if let Some(provider) = ready().find(owns) {
            return Some((provider, Some(model)));
        }
        if let Some((provider, model)) = split_qualified(model)
            && (!provider.is_hosted() || is_set_up(provider, settings))
        {
            return Some((provider, Some(model)));
        }
    }
    ready().next().map(|provider| (provider, model))
}

/// Reads `provider/model`.
pub(super) fn split_qualified(name: &str) -> Option<(&'static Provider, &str)> {
    let (provider, model) = name.split_once('/').filter(|(_, model)| !model.is_empty())?;
    Some((Provider::named(provider).ok()?, model))
}

fn is_set_up(provider: &'static Provider, settings: &ModelSettings) -> bool {
    // Other tools set the remaining addresses for their own use, so those alone choose nothing.
    let address_is_enough = matches!(provider.name, "openai" | "llamacpp" | "vllm");
    let configured = settings.api_key(provider.name).is_some()
        || (address_is_enough && configured_url(provider, settings).is_some());
    let is_local = || Endpoint::resolve(provider, settings).is_ok_and(|found| found.is_local());
    configured && (!settings.local || is_local())
}

fn nothing_to_use(settings: &ModelSettings) -> ProviderError {
    if settings.local {
        return ProviderError::settings(
            "--local needs a model server of your own, and no Ollama is running",
            "start one with `ollama serve`, or set OPENAI_BASE_URL to your server",
        );
    }
    let empty = PROVIDERS
        .iter()
        .flat_map(|provider| ModelSettings::key_variables(provider.name))
        .find(|name| std::env::var(name).is_ok_and(|value| value.trim().is_empty()));
    let empty = empty.map(|name| format!(" ({name} is empty)")).unwrap_or_default();
    ProviderError::settings(
        format!("no API key is set{empty} and no Ollama is running"),
        "run `snapcontext init`, or set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; \
         `snapcontext --demo` needs no key",
    )
}

pub(super) async fn open(
    provider: &'static Provider,
    model: Option<&str>,
    settings: &ModelSettings,
) -> Result<Client, ProviderError> {
    let endpoint = Endpoint::resolve(provider, settings)?;
    if settings.local && !endpoint.is_local() {
        return Err(ProviderError::settings(
            format!("--local rules out {}, which is a hosted service", endpoint.title()),
            "drop --local, or use --provider ollama",
        ));
    }
    if provider.is_hosted() && endpoint.is_usual() && endpoint.key.is_none() {
        let variables = ModelSettings::key_variables(provider.name).join(" or ");
        return Err(ProviderError::settings(
            format!("there is no API key for {}: {variables} is unset or empty", provider.title),
            "set it, or run `snapcontext init`",
        ));
    }
    let http = Http::new(&endpoint, settings)?;
    let target = match provider.default_model {
        Some(default) => {
            let mut target = Target::new(endpoint, model.unwrap_or(default).to_owned(), settings);
            target.window = target.window.or_else(|| catalog::window(&target.model));
            target
        }
        None => local::target(endpoint, model, &http, settings).await?,
    };
    Ok(Client::new(target, http, settings))
}
