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
    ("bedrock", &["AWS_BEARER_TOKEN_BEDROCK"]),
    ("azure", &["AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"]),
];

/// What a cloud's sign-in reads, and no output may show.
const CLOUD_SECRETS: [&str; 3] =
    ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET"];

/// The vendors' SDKs read more headers from these, one a line.
const HEADER_VARIABLES: [&str; 3] =
    ["ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS", "GROQ_CUSTOM_HEADERS"];

section! {
    #[derive(Debug)]
    pub struct ModelSettings {
        Model {
            /// anthropic, openai, gemini, deepseek, groq, openrouter, bedrock, vertex, azure,
            /// ollama, llamacpp, vllm, lmstudio or xpu.
            provider: Option<String>, unset("detected"), flag("NAME"),
                variable("SNAPCONTEXT_PROVIDER");
            // After `provider`, so that its variable lies above and is not forgotten as replaced.
            /// The model.
            model: Option<String>, unset("the provider's"), flag("NAME"),
                arg(|it| it.short('m')), variable("SNAPCONTEXT_MODEL");
            /// Keys by provider; its own variable wins.
            api_keys: BTreeMap<String, String>;
            /// Commands that print a key, by provider.
            api_key_command: BTreeMap<String, String>;
            /// Seconds until that command is run again, unless its key states an expiry.
            api_key_seconds: u64 = 300;
            /// More HTTP headers, by provider.
            headers: BTreeMap<String, BTreeMap<String, String>>;
            /// For Bedrock; `AWS_REGION` wins.
            aws_region: Option<String>, unset("the profile's");
            /// For Bedrock; `AWS_PROFILE` wins.
            aws_profile: Option<String>, unset("default");
            /// For Vertex AI; `GOOGLE_CLOUD_PROJECT` wins.
            vertex_project: Option<String>, unset("the credentials'");
            /// For Vertex AI; `GOOGLE_CLOUD_LOCATION` wins.
            vertex_location: Option<String>, unset("global");
            /// Addresses by provider; its own variable wins.
            base_urls: BTreeMap<String, String>;
            /// `responses` or `chat`.
            openai_api: Option<OpenAiApi>, unset("by model"), variable("SNAPCONTEXT_OPENAI_API");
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
            max_retries: Option<u32>, unset("8, or 22 unattended"), flag("N"),
                variable("SNAPCONTEXT_MAX_RETRIES");
            /// Seconds of silence that end a reply.
            stream_timeout: Option<u64>, unset("300"), variable("SNAPCONTEXT_STREAM_TIMEOUT");
            /// PEM certificates to trust besides the system's.
            ca_file: Option<PathBuf>, variable("SNAPCONTEXT_CA_FILE");
            /// US dollars per million tokens, by model, in place of the built-in prices.
            prices: BTreeMap<String, Price>;
            /// Your own prompt and temperature, by provider.
            prompt_profiles: BTreeMap<String, PromptProfile>;
            /// Ask the provider to cache the prompt.
            prompt_caching: PromptCaching, unset("true"), harmless(),
                off_switch("Do not ask the provider to cache the prompt"),
                opposite("prompt-caching"), variable("SNAPCONTEXT_PROMPT_CACHING");
            /// How long Claude's cache lasts: `5m` or `1h`.
            cache_ttl: Option<CacheTtl>, unset("by the pauses");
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

impl Effort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }

    /// The highest of `offered` that is not above this one, or else the lowest.
    pub fn nearest(self, offered: &[Self]) -> Option<Self> {
        let below = offered.iter().filter(|level| **level <= self).max();
        below.or(offered.iter().min()).copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CacheTtl {
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    Hour,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    #[serde(flatten)]
    pub rates: Rates,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
}

/// US dollars per million tokens. Cached and cache-written input cost `input` unless stated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
    /// Twice `input` unless stated.
    pub cache_write_1h: Option<f64>,
}

/// The rates of a whole request that has more than `above` input tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    pub above: u64,
    #[serde(flatten)]
    pub rates: Rates,
}

impl Price {
    pub fn rates_at(&self, input_tokens: u64) -> Rates {
        let reached = self.tiers.iter().filter(|tier| input_tokens > tier.above);
        reached.max_by_key(|tier| tier.above).map_or(self.rates, |tier| tier.rates)
    }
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
            .filter(|_| self.key_command(provider).is_none())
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

    pub fn key_command(&self, provider: &str) -> Option<&str> {
        entry_for(&self.api_key_command, provider).map(|it| it.trim()).filter(|it| !it.is_empty())
    }

    pub fn headers_for(&self, provider: &str) -> impl Iterator<Item = (&String, &String)> {
        entry_for(&self.headers, provider).into_iter().flatten()
    }

    /// The user's own price for a model.
    pub fn price(&self, provider: &str, model: &str) -> Option<&Price> {
        self.prices.get(&format!("{provider}/{model}")).or(self.prices.get(model))
    }

    pub fn key_variables(provider: &str) -> &'static [&'static str] {
        KEY_VARIABLES.iter().find(|(name, _)| *name == provider).map_or(&[], |(_, names)| names)
    }

    /// Every key that is set, whether in use or not, so that output can be cleared of them.
    pub fn secret_values(&self) -> Vec<String> {
        let variables = KEY_VARIABLES.iter().flat_map(|(_, names)| *names);
        let is_a_key = |name: &str| {
            ["key", "token", "auth", "secret"].iter().any(|it| name.to_lowercase().contains(it))
        };
        let of_variable =
            HEADER_VARIABLES.map(|name| env::var(name).unwrap_or_default()).join("\n");
        let headers = self.headers.values().flatten().map(|(name, value)| (&**name, &**value));
        let headers = headers.chain(of_variable.lines().filter_map(|line| line.split_once(':')));
        let in_headers = headers.filter(|(name, _)| is_a_key(name));
        // The last word, as in `Bearer KEY`.
        let in_headers = in_headers.filter_map(|(_, value)| value.split_whitespace().last());
        variables
            .chain(&CLOUD_SECRETS)
            .filter_map(|name| env::var(name).ok())
            .chain(self.api_keys.values().cloned())
            .chain(in_headers.map(str::to_owned))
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
        "amazon-bedrock" => "bedrock",
        "vertex-ai" | "vertexai" => "vertex",
        "azure-openai" => "azure",
        "llama.cpp" | "llama-cpp" => "llamacpp",
        "lm-studio" | "lm studio" => "lmstudio",
        other => other,
    }
    .to_owned()
}
