//! The providers that are known by name.

use super::ProviderError;
use super::dialect::Dialect;
use crate::config::provider_name;

#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    pub name: &'static str,
    pub title: &'static str,
    /// A hosted service has one; a server of the user's own is asked which models it has.
    pub default_model: Option<&'static str>,
    pub(super) dialect: Dialect,
    pub(super) base_url: &'static str,
    pub(super) url_variables: &'static [&'static str],
    /// How the names of its own models begin.
    pub(super) families: &'static [&'static str],
}

/// With no provider named, the first one here that has a key is used.
pub const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        title: "Anthropic",
        default_model: Some("claude-sonnet-5-6"),
        dialect: Dialect::Anthropic,
        base_url: "https://api.anthropic.com",
        url_variables: &["ANTHROPIC_BASE_URL"],
        families: &["claude-"],
    },
    Provider {
        name: "openai",
        title: "OpenAI",
        default_model: Some("gpt-6.2-sol"),
        dialect: Dialect::Responses,
        base_url: "https://api.openai.com/v1",
        url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        families: &["gpt-"],
    },
    Provider {
        name: "gemini",
        title: "Gemini",
        default_model: Some("gemini-4-hydrogen"),
        dialect: Dialect::Gemini,
        base_url: "https://generativelanguage.googleapis.com",
        url_variables: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"],
        families: &["gemini-"],
    },
    Provider {
        name: "deepseek",
        title: "DeepSeek",
        default_model: Some("deepseek-flash"),
        dialect: Dialect::Chat,
        base_url: "https://api.deepseek.com",
        url_variables: &["DEEPSEEK_BASE_URL"],
        families: &["deepseek-"],
    },
    Provider {
        name: "groq",
        title: "Groq",
        default_model: Some("openai/gpt-oss-120b"),
        dialect: Dialect::Chat,
        base_url: "https://api.groq.com/openai/v1",
        url_variables: &["GROQ_BASE_URL"],
        families: &["openai/gpt-oss-"],
    },
    Provider {
        name: "openrouter",
        title: "OpenRouter",
        default_model: Some("anthropic/claude-sonnet-5.6"),
        dialect: Dialect::Chat,
        base_url: "https://openrouter.ai/api/v1",
        url_variables: &["OPENROUTER_BASE_URL"],
        families: &["openrouter/"],
    },
    Provider {
        name: "ollama",
        title: "Ollama",
        default_model: None,
        dialect: Dialect::Ollama,
        base_url: "http://127.0.0.1:11434",
        url_variables: &["OLLAMA_URL", "OLLAMA_HOST"],
        families: &[],
    },
    Provider {
        name: "llamacpp",
        title: "llama.cpp",
        default_model: None,
        dialect: Dialect::Chat,
        base_url: "http://127.0.0.1:8080/v1",
        url_variables: &["LLAMACPP_BASE_URL"],
        families: &[],
    },
    Provider {
        name: "vllm",
        title: "vLLM",
        default_model: None,
        dialect: Dialect::Chat,
        base_url: "http://127.0.0.1:8000/v1",
        url_variables: &["VLLM_BASE_URL"],
        families: &[],
    },
    Provider {
        name: "lmstudio",
        title: "LM Studio",
        default_model: None,
        dialect: Dialect::Chat,
        base_url: "http://127.0.0.1:1234/v1",
        url_variables: &["LMSTUDIO_BASE_URL"],
        families: &[],
    },
    Provider {
        name: "xpu",
        title: "the Intel GPU's server",
        default_model: None,
        dialect: Dialect::Chat,
        base_url: "http://127.0.0.1:8080/v1",
        url_variables: &["XPU_BASE_URL"],
        families: &[],
    },
    // The clouds' addresses depend on the account, so these are only examples.
    Provider {
        name: "bedrock",
        title: "Amazon Bedrock",
        default_model: Some("global.anthropic.claude-sonnet-5-6"),
        dialect: Dialect::Anthropic,
        base_url: "https://bedrock-runtime.us-east-1.amazonaws.com",
        url_variables: &["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        families: &["anthropic.", "global.", "us.", "eu.", "apac.", "arn:aws"],
    },
    Provider {
        name: "vertex",
        title: "Vertex AI",
        default_model: Some("gemini-4-hydrogen"),
        dialect: Dialect::Gemini,
        base_url: "https://aiplatform.googleapis.com",
        url_variables: &["GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"],
        families: &[],
    },
    Provider {
        name: "azure",
        title: "Azure",
        default_model: Some("gpt-6.2-sol"),
        dialect: Dialect::Responses,
        base_url: "https://RESOURCE.openai.azure.com",
        url_variables: &["AZURE_OPENAI_ENDPOINT", "ANTHROPIC_FOUNDRY_BASE_URL"],
        families: &[],
    },
];

impl Provider {
    pub fn named(written: &str) -> Result<&'static Self, ProviderError> {
        let name = provider_name(written);
        if let Some(provider) = PROVIDERS.iter().find(|provider| provider.name == name) {
            return Ok(provider);
        }
        let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
        let near = names.iter().find(|known| strsim::damerau_levenshtein(known, &name) <= 2);
        let hint = match near {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!(
                "choose one of {}; for any other server, use `openai` and set OPENAI_BASE_URL",
                names.join(", ")
            ),
        };
        Err(ProviderError::settings(format!("there is no provider {written:?}"), hint))
    }

    pub fn is_hosted(&self) -> bool {
        self.default_model.is_some()
    }

    /// It has a sign-in of its own, and so needs no key.
    pub fn is_a_cloud(&self) -> bool {
        matches!(self.name, "bedrock" | "vertex" | "azure")
    }
}
