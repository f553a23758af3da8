//! Which model answers, and how it is reached.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setting::section;
use super::{Layer, XpuSettings};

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

section! {
    #[derive(Debug)]
    pub struct ModelSettings {
        Model {
            /// anthropic, openai, gemini, deepseek, groq, openrouter, ollama, llamacpp, vllm,
            /// lmstudio or xpu.
            provider: Option<String>, unset("detected"), flag("NAME"),
                variable("SNAPCONTEXT_PROVIDER");
            // After `provider`, so that its variable lies above and is not forgotten as replaced.
            /// The model.
            model: Option<String>, unset("the provider's"), flag("NAME"),
                variable("SNAPCONTEXT_MODEL");
            /// Keys by provider; its own variable wins.
            api_keys: BTreeMap<String, String>;
            /// Addresses by provider; its own variable wins.
            base_urls: BTreeMap<String, String>;
            /// `responses` or `chat`.
            openai_api: Option<OpenAiApi>, unset("by address"), variable("SNAPCONTEXT_OPENAI_API");
            /// How hard the model thinks.
            effort: Option<Effort>, unset("the model's"), flag("EFFORT"), harmless(),
                variable("SNAPCONTEXT_EFFORT");
            /// The model's context window.
            context_window: Option<u64>, unset("the model's"), flag("TOKENS"),
                variable("SNAPCONTEXT_CONTEXT_WINDOW");
            /// The limit of one reply.
            max_output_tokens: Option<u64>;
            /// `provider/model` names to try when the model is overloaded or out of quota.
            fallback_models: Vec<String>;
            /// Retries of a request after a passing failure.
            max_retries: Option<u32>, unset("4"), flag("N"), variable("SNAPCONTEXT_MAX_RETRIES");
            /// Seconds of silence that end a reply.
            stream_timeout: Option<u64>, unset("300"), variable("SNAPCONTEXT_STREAM_TIMEOUT");
            /// PEM certificates to trust besides the system's.
            ca_file: Option<PathBuf>, variable("SNAPCONTEXT_CA_FILE");
            /// US dollars per million tokens, by model.
            prices: BTreeMap<String, Price>;
            /// Your own prompt and temperature, by provider.
            prompt_profiles: BTreeMap<String, PromptProfile>;
            /// Ask the provider to cache the prompt.
            prompt_caching: PromptCaching, unset("true"), harmless(),
                off_switch("Do not ask the provider to cache the prompt"),
                opposite("prompt-caching"), variable("SNAPCONTEXT_PROMPT_CACHING");
            /// Cache memory and context separately.
            cache_layers: Option<bool>, unset("true"), harmless(),
                off_switch("Do not cache project memory and context as layers of their own"),
                opposite("cache-layers"), variable("SNAPCONTEXT_CACHE_LAYERS");
            /// A shorter prompt, fewer tools and less code.
            light_model: Option<bool>, unset("for small models"), harmless(), switch(),
                off_switch("The full prompt and tools, whatever the model's size"),
                arg(|it| it.overrides_with("light-model"));
            /// How the model calls tools.
            tool_calls: ToolCalls, flag("HOW");
            /// For the provider xpu: outranks `model` and `xpu.model`.
            xpu_model: Option<String>, variable("SNAPCONTEXT_XPU_MODEL"),
                flag("MODEL"), implies("provider", "xpu"),
                arg(|it| it.help("For the provider xpu: a GGUF file or Hugging Face repository"));
            /// The provider xpu's model server.
            xpu: XpuSettings;
        }
        EveryCommand {
            /// Use no hosted service: find Ollama, llama.cpp or LM Studio here.
            local: bool, switch();
        }
    }
    internal {
        /// A key that `init` is trying out for the chosen provider. It wins over every other.
        typed_key: Option<String>;
        /// Likewise, an address.
        typed_url: Option<String>;
    }
}

/// A model belongs to the provider that it was named with, so `--provider` does not inherit it.
pub(super) fn forget_model_of_replaced_provider(below: &mut Layer, above: &Layer) {
    let provider = |layer: &Layer| layer.0.get("provider")?.as_str().map(provider_name);
    if provider(below).zip(provider(above)).is_some_and(|(old, new)| old != new) {
        below.0.remove("model");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OpenAiApi {
    Responses,
    Chat,
}

/// How a model calls tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
pub enum ToolCalls {
    /// Its own way; a schema takes over where a local model has none, or breaks a call
    #[default]
    Auto,
    /// Its own way alone
    Native,
    /// Every reply follows a JSON schema
    Schema,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PromptProfile {
    pub system_prompt: Option<String>,
    pub user_prompt_template: Option<String>,
    pub config: ProfileConfig,
    /// Overrides by kind of task.
    #[serde(alias = "variantes")]
    pub variants: BTreeMap<String, PromptProfile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProfileConfig {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub cache_control: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Deserialize, JsonSchema)]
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
