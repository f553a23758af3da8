//! Flags that choose the model and shape requests to it.

use crate::config::{Effort, Layer};

/// Which model answers.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Model")]
pub struct ModelChoice {
    /// anthropic, openai, gemini, deepseek, groq, openrouter, ollama, llamacpp or vllm
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// The model [default: the provider's own]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    #[command(flatten)]
    choice: ModelChoice,
    /// How hard the model thinks [default: the model's own]
    #[arg(long)]
    effort: Option<Effort>,
    /// The model's context window
    #[arg(long, value_name = "TOKENS")]
    context_window: Option<u64>,
    /// Retries of a request that failed for a passing reason [default: 4]
    #[arg(long, value_name = "N")]
    max_retries: Option<u32>,
    /// Use the system prompt for small models, as Ollama does by default
    #[arg(long)]
    light_model: bool,
    /// Do not ask the provider to cache the prompt
    #[arg(long, overrides_with = "prompt_caching")]
    no_prompt_caching: bool,
    #[arg(long, hide = true)]
    prompt_caching: bool,
    /// Do not cache project memory and context as layers of their own
    #[arg(long, overrides_with = "cache_layers")]
    no_cache_layers: bool,
    #[arg(long, hide = true)]
    cache_layers: bool,
}

impl ModelFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set("provider", self.choice.provider.as_ref());
        layer.set("model", self.choice.model.as_ref());
        layer.set("effort", self.effort);
        layer.set("context_window", self.context_window);
        layer.set("max_retries", self.max_retries);
        layer.switch("light_model", self.light_model, false);
        layer.switch("prompt_caching", self.prompt_caching, self.no_prompt_caching);
        layer.switch("cache_layers", self.cache_layers, self.no_cache_layers);
    }
}
