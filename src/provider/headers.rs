//! The headers of a request to a model: the key, and those that the user adds.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::ProviderError;
use super::cloud::Cloud;
use super::credentials::{claims, variable};
use super::dialect::{ANTHROPIC_VERSION, Dialect};
use super::endpoint::Endpoint;
use crate::config::ModelSettings;

/// The names and values that carry a key to this endpoint. `source` is where the key came from.
pub(super) fn of_key(endpoint: &Endpoint, key: &str, source: &str) -> Vec<(&'static str, String)> {
    let bearer = ("authorization", format!("Bearer {key}"));
    let named = |name| (name, key.to_owned());
    let is_token = source.ends_with("_TOKEN");
    match (&endpoint.cloud, endpoint.dialect) {
        (Some(Cloud::Azure(_)), _) if is_token || claims(key).is_some() => vec![bearer],
        (Some(Cloud::Azure(_)), Dialect::Anthropic) => vec![named("x-api-key"), named("api-key")],
        (Some(Cloud::Azure(_)), _) => vec![named("api-key")],
        (None, Dialect::Gemini) => vec![named("x-goog-api-key")],
        // Gateways may know only the older header.
        (None, Dialect::Anthropic) if !endpoint.is_usual() && !is_token => {
            vec![bearer, named("x-api-key")]
        }
        _ => vec![bearer],
    }
}

/// Sent with every request. The user's come last, and so replace ours.
pub(super) fn standing(
    endpoint: &Endpoint,
    settings: &ModelSettings,
) -> Result<HeaderMap, ProviderError> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str, source: &str| {
        let parsed = HeaderName::try_from(name.trim()).ok();
        let Some((name, mut value)) = parsed.zip(HeaderValue::try_from(value.trim()).ok()) else {
            return Err(ProviderError::settings(
                format!("{source} holds a header that HTTP cannot carry"),
                "a name has no spaces, and a value no line breaks",
            ));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(())
    };
    if let Some(key) = &endpoint.key {
        for (name, value) in of_key(endpoint, &key.value, &key.source) {
            add(name, &value, &key.source)?;
        }
    }
    // Bedrock and Vertex take the version in the body.
    if endpoint.dialect == Dialect::Anthropic
        && matches!(endpoint.cloud, None | Some(Cloud::Azure(_)))
    {
        add("anthropic-version", ANTHROPIC_VERSION, "the version")?;
    }
    if matches!(endpoint.provider.name, "openai" | "azure")
        && endpoint.dialect != Dialect::Anthropic
    {
        for (name, source) in
            [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")]
        {
            if let Some(value) = variable(source) {
                add(name, &value, source)?;
            }
        }
    }
    let provider = endpoint.provider.name;
    let custom = match (endpoint.dialect, provider) {
        (Dialect::Anthropic, _) => Some("ANTHROPIC_CUSTOM_HEADERS"),
        (_, "openai" | "azure") => Some("OPENAI_CUSTOM_HEADERS"),
        (_, "groq") => Some("GROQ_CUSTOM_HEADERS"),
        _ => None,
    };
    if let Some((source, lines)) = custom.zip(custom.and_then(variable)) {
        for (name, value) in lines.lines().filter_map(|line| line.split_once(':')) {
            add(name, value, source)?;
        }
    }
    for (name, value) in settings.headers_for(provider) {
        add(name, value, &format!("headers.{provider}"))?;
    }
    Ok(headers)
}
