//! Chooses the provider and the model.

use std::sync::Mutex;

use super::client::Client;
use super::dialect::Dialect;
use super::endpoint::{Endpoint, configured_url};
use super::fallback::Fallback;
use super::http::Http;
use super::target::Target;
use super::{Model, PROVIDERS, Provider, ProviderError, Tell, listing, local, size, xpu};
use crate::config::{ModelSettings, Project, ToolCalls};
use crate::platform::locked::Locked;

const SMALLEST_WINDOW: u64 = 512;
/// No Claude has less.
const CLAUDE_WINDOW: u64 = 200_000;

/// The named provider; else the first whose key is set; else a server that runs here.
/// A hosted service is contacted before the first reply only about a Claude that we do not know.
/// What there is to say of a local one comes with that reply.
pub async fn connect(settings: &ModelSettings) -> Result<Box<dyn Model>, ProviderError> {
    let remarks = Mutex::new(Vec::new());
    let keep = |remark| remarks.locked().push(remark);
    let chosen = choose(settings, &keep).await?;
    chosen.remark_later(remarks.into_inner().unwrap_or_default());
    with_fallback(chosen, settings)
}

/// Like [`connect`], for a caller who can show why it takes long.
pub async fn connect_telling(
    settings: &ModelSettings,
    tell: Tell<'_>,
) -> Result<Box<dyn Model>, ProviderError> {
    with_fallback(choose(settings, tell).await?, settings)
}

async fn choose(settings: &ModelSettings, tell: Tell<'_>) -> Result<Client, ProviderError> {
    check_numbers(settings)?;
    let model = written(&settings.model);
    let (provider, model) = match written(&settings.provider) {
        Some(name) => (Provider::named(name)?, model),
        None => match unnamed(settings, model) {
            Some(found) => found,
            None => {
                let running = local::discover(settings, model).await;
                (running.ok_or_else(|| nothing_to_use(settings))?, model)
            }
        },
    };
    open(provider, model, settings, tell).await
}

fn with_fallback(
    chosen: Client,
    settings: &ModelSettings,
) -> Result<Box<dyn Model>, ProviderError> {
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

/// Whether a run would be in light mode, as far as that is known without asking any server.
pub fn expects_light(settings: &ModelSettings) -> bool {
    let ollama = || Provider::named("ollama").ok().filter(|_| settings.local);
    let is_small = |provider: &Provider| {
        let model = match provider.name {
            "xpu" => xpu::chosen_model(written(&settings.model), settings),
            _ => written(&settings.model).or(provider.default_model),
        };
        size::is_small(provider, model.and_then(size::stated_in), settings.context_window)
    };
    settings.light_model.unwrap_or_else(|| intended(settings).or_else(ollama).is_some_and(is_small))
}

/// `--local` is more recent than a saved choice of a hosted service, which it sets aside.
pub fn obey_local_flag(project: &mut Project) {
    if project.is_flag("local")
        && !project.is_flag("provider")
        && is_set_on_hosted(&project.settings.model)
    {
        let keeps_model = project.is_flag("model");
        project.settings.model.provider = None;
        project.settings.model.model.take_if(|_| !keeps_model);
    }
}

/// Whether the settings name a hosted service, or one of its models.
fn is_set_on_hosted(settings: &ModelSettings) -> bool {
    let model = written(&settings.model).unwrap_or_default();
    let unbound = ModelSettings { local: false, ..settings.clone() };
    intended(&unbound).is_some_and(|provider| {
        let is_named = written(&settings.provider).is_some()
            || provider.families.iter().any(|family| model.starts_with(family));
        is_named
            && provider.is_hosted()
            && (provider.is_a_cloud()
                || Endpoint::resolve(provider, settings).is_ok_and(|found| !found.is_local()))
    })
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
            && (!provider.is_hosted()
                || is_set_up(provider, settings)
                // Gateways name their models like this too.
                || (provider.is_a_cloud() && ready().all(|other| other.name != "openai")))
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

pub(super) fn is_set_up(provider: &'static Provider, settings: &ModelSettings) -> bool {
    // Other tools set the remaining addresses for their own use, so those alone choose nothing.
    let address_is_enough = matches!(provider.name, "openai" | "llamacpp" | "vllm");
    let configured = settings.api_key(provider.name).is_some()
        || settings.key_command(provider.name).is_some()
        || (address_is_enough && configured_url(provider, settings).is_some());
    let is_local = || Endpoint::resolve(provider, settings).is_ok_and(|found| found.is_local());
    configured && (!settings.local || is_local())
}

fn nothing_to_use(settings: &ModelSettings) -> ProviderError {
    if settings.local {
        return ProviderError::settings(
            "--local needs a model server of your own, and no Ollama, llama.cpp or LM Studio answers",
            "start one with `ollama serve`, `llama-server` or `lms server start`, or set OPENAI_BASE_URL to your server",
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
    tell: Tell<'_>,
) -> Result<Client, ProviderError> {
    let mut endpoint = Endpoint::resolve(provider, settings)?;
    endpoint.check(settings)?;
    let hosted_model = provider.is_hosted().then(|| endpoint.choose_model(model, settings));
    if settings.tool_calls == ToolCalls::Schema
        && !matches!(endpoint.dialect, Dialect::Chat | Dialect::Ollama)
    {
        return Err(ProviderError::settings(
            format!("--tool-calls schema does not work with {}", endpoint.title()),
            "leave it out: that service calls tools itself",
        ));
    }
    if provider.name == "xpu" {
        let (target, http) = xpu::open(endpoint, model, settings, tell).await?;
        return Ok(Client::new(target, http, settings));
    }
    let http = Http::new(&endpoint, settings)?;
    let target = match hosted_model {
        Some(model) => {
            let mut target = Target::new(endpoint, model, settings);
            complete_claude(&mut target, &http).await;
            target
        }
        None => local::target(endpoint, model, &http, settings, tell).await?,
    };
    Ok(Client::new(target, http, settings))
}

/// A request to Claude must state an output limit, so one newer than the catalogue is asked about.
async fn complete_claude(target: &mut Target, http: &Http) {
    if !target.is_claude() || target.facts.window.is_some() {
        return;
    }
    if target.provider() == "anthropic" {
        target.facts = listing::describe_claude(target, http).await.unwrap_or_default();
    }
    let window = *target.facts.window.get_or_insert(CLAUDE_WINDOW);
    target.window.get_or_insert(window);
}
