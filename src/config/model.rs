//! Which model answers, and how it is reached.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Layer, Section, XpuSettings};

/// The variables that hold each provider's key. The first one that is set wins.
const KEY_VARIABLES: &[(&str, &[&str])] = &[
    ("anthropic", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
    ("openai", &["OPENAI_API_KEY"]),
    ("gemini", &["GOOGLE_API_KEY", "GEMINI_API_KEY"]),
    ("deepseek", &["DEEPSEEK_API_KEY"]),
    ("groq", &["GROQ_API_KEY"]),
    ("openrouter", &["OPENROUTER_API_KEY"]),
    ("ollama", &["OLLAMA_API_KEY"]),
    ("llamacpp", &["LLAMA_API_KEY"]),
    ("vllm", &["VLLM_API_KEY"]),
    ("lmstudio", &["LM_API_TOKEN"]),
    ("xpu", &["XPU_API_KEY"]),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    pub provider: Option<String>,
    pub model: Option<String>,
    /// By provider. The provider's own variable wins over this.
    pub api_keys: BTreeMap<String, String>,
    /// By provider. The provider's own variable wins over this.
    pub base_urls: BTreeMap<String, String>,
    pub openai_api: Option<OpenAiApi>,
    pub effort: Option<Effort>,
    /// No hosted service is used.
    pub local: bool,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    /// `provider/model` names, tried in order when the chosen model is overloaded or out of quota.
    pub fallback_models: Vec<String>,
    pub prompt_profiles: BTreeMap<String, PromptProfile>,
    pub prompt_caching: PromptCaching,
    /// Overrides `prompt_caching.layers_enabled`.
    pub cache_layers: Option<bool>,
    /// Whether the prompt, tools and pack are those for small models. Unset, the size decides.
    pub light_model: Option<bool>,
    pub tool_calls: ToolCalls,
    pub xpu: XpuSettings,
    /// Overrides `model` and `xpu.model` for that provider.
    pub xpu_model: Option<String>,
    pub max_retries: Option<u32>,
    /// Seconds of silence after which a reply is given up.
    pub stream_timeout: Option<u64>,
    /// PEM certificates to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// By model name.
    pub prices: BTreeMap<String, Price>,
    /// A key that `init` is trying out for the chosen provider. It wins over every other.
    #[serde(skip)]
    pub typed_key: Option<String>,
    /// Likewise, an address.
    #[serde(skip)]
    pub typed_url: Option<String>,
}

impl Section for ModelSettings {
    const ALIASES: &[(&str, &str)] = &[("proveedor", "provider"), ("modelo", "model")];
    // A variable is a layer of its own, and later names lie lower: the model must cover the provider.
    const VARIABLES: &[(&str, &str)] = &[
        ("SNAPCONTEXT_MODEL", "model"),
        ("SNAPCONTEXT_MODELO", "model"),
        ("SNAPCONTEXT_PROVIDER", "provider"),
        ("SNAPCONTEXT_OPENAI_API", "openai_api"),
        ("SNAPCONTEXT_XPU_MODEL", "xpu_model"),
        ("SNAPCONTEXT_EFFORT", "effort"),
        ("SNAPCONTEXT_CONTEXT_WINDOW", "context_window"),
        ("SNAPCONTEXT_PROMPT_CACHING", "prompt_caching"),
        ("SNAPCONTEXT_CACHE_LAYERS", "cache_layers"),
        ("SNAPCONTEXT_PROMPT_CACHING_CAPAS", "cache_layers"),
        ("SNAPCONTEXT_MAX_RETRIES", "max_retries"),
        ("SNAPCONTEXT_STREAM_TIMEOUT", "stream_timeout"),
        ("REACT_LLM_TIMEOUT", "stream_timeout"),
        ("SNAPCONTEXT_CA_FILE", "ca_file"),
    ];
    const HARMLESS: &[&str] = &["effort", "light_model", "prompt_caching", "cache_layers"];
}

/// A model belongs to the provider that it was named with, so `--provider` does not inherit it.
pub(super) fn forget_model_of_replaced_provider(below: &mut Layer, above: &Layer) {
    let provider = |layer: &Layer| layer.0.get("provider")?.as_str().map(provider_name);
    if provider(below).zip(provider(above)).is_some_and(|(old, new)| old != new) {
        below.0.remove("model");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OpenAiApi {
    Responses,
    Chat,
}

/// How a model calls tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ToolCalls {
    /// Its own way; a schema takes over where a local model has none, or breaks a call
    #[default]
    Auto,
    /// Its own way alone
    Native,
    /// Every reply follows a JSON schema
    Schema,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// US dollars per million tokens. Cached and cache-written input cost `input` unless stated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptProfile {
    pub system_prompt: Option<String>,
    pub user_prompt_template: Option<String>,
    pub config: ProfileConfig,
    /// Overrides by kind of task.
    #[serde(alias = "variantes")]
    pub variants: BTreeMap<String, PromptProfile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfileConfig {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub cache_control: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WrittenCaching")]
pub struct PromptCaching {
    pub enabled: bool,
    /// Project memory and context get cache marks of their own.
    pub layers_enabled: bool,
}

impl Default for PromptCaching {
    fn default() -> Self {
        Self { enabled: true, layers_enabled: true }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "true, false, or an object with `enabled` and `layers_enabled`")]
enum WrittenCaching {
    Switch(bool),
    Parts {
        #[serde(alias = "activo")]
        enabled: Option<bool>,
        #[serde(alias = "capas_activo")]
        layers_enabled: Option<bool>,
    },
}

impl From<WrittenCaching> for PromptCaching {
    fn from(written: WrittenCaching) -> Self {
        match written {
            WrittenCaching::Switch(enabled) => Self { enabled, layers_enabled: true },
            WrittenCaching::Parts { enabled, layers_enabled } => Self {
                enabled: enabled.unwrap_or(true),
                layers_enabled: layers_enabled.unwrap_or(true),
            },
        }
    }
}

/// A provider's key, and the name of the place that it came from.
#[derive(Clone)]
pub struct ApiKey {
    pub value: String,
    pub source: String,
}

impl ModelSettings {
    /// The provider's key, trimmed. An empty one counts as unset.
    pub fn api_key(&self, provider: &str) -> Option<ApiKey> {
        let from_variables = Self::key_variables(provider)
            .iter()
            .filter_map(|name| Some((env::var(name).ok()?, (*name).to_owned())));
        let stored = entry_for(&self.api_keys, provider)
            .map(|key| (key.clone(), format!("api_keys.{provider} in config.json")));
        let typed = self.typed_key.clone().filter(|_| self.provider.as_deref() == Some(provider));
        let typed = typed.map(|key| (key, "your answer".to_owned()));
        typed
            .into_iter()
            .chain(from_variables)
            .chain(stored)
            .map(|(value, source)| ApiKey { value: value.trim().to_owned(), source })
            .find(|key| !key.value.is_empty())
    }

    pub fn key_variables(provider: &str) -> &'static [&'static str] {
        KEY_VARIABLES.iter().find(|(name, _)| *name == provider).map_or(&[], |(_, names)| names)
    }

    /// Every key that is set, whether in use or not, so that output can be cleared of them.
    pub fn secret_values(&self) -> Vec<String> {
        let variables = KEY_VARIABLES.iter().flat_map(|(_, names)| *names);
        variables
            .filter_map(|name| env::var(name).ok())
            .chain(self.api_keys.values().cloned())
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty())
            .collect()
    }

    pub fn base_url(&self, provider: &str) -> Option<&str> {
        entry_for(&self.base_urls, provider).map(String::as_str)
    }

    pub fn prompt_profile(&self, provider: &str) -> Option<&PromptProfile> {
        entry_for(&self.prompt_profiles, provider)
    }

    /// Lays each profile's variant for this kind of task over the profile itself.
    pub fn choose_variant(&mut self, kind: &str) {
        for profile in self.prompt_profiles.values_mut() {
            let Some(variant) = profile.variants.remove(kind) else { continue };
            let (ours, theirs) = (profile.config, variant.config);
            profile.system_prompt = variant.system_prompt.or(profile.system_prompt.take());
            profile.user_prompt_template =
                variant.user_prompt_template.or(profile.user_prompt_template.take());
            profile.config = ProfileConfig {
                temperature: theirs.temperature.or(ours.temperature),
                max_tokens: theirs.max_tokens.or(ours.max_tokens),
                cache_control: theirs.cache_control.or(ours.cache_control),
            };
        }
    }
}

fn entry_for<'a, T>(map: &'a BTreeMap<String, T>, provider: &str) -> Option<&'a T> {
    map.iter().find(|(name, _)| provider_name(name) == provider).map(|(_, value)| value)
}

/// The one name of a provider that has several.
pub fn provider_name(written: &str) -> String {
    match written.trim().to_lowercase().as_str() {
        "claude" => "anthropic",
        "google" => "gemini",
        "llama.cpp" | "llama-cpp" => "llamacpp",
        "lm-studio" | "lm studio" => "lmstudio",
        other => other,
    }
    .to_owned()
}
