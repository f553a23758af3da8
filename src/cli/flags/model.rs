//! Flags that choose the model and shape requests to it.

use std::num::NonZeroU64;

use serde_json::json;

use crate::config::{Effort, Layer, ToolCalls};

/// Which model answers.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Model")]
pub struct ModelChoice {
    /// anthropic, openai, gemini, deepseek, groq, openrouter, ollama, llamacpp, vllm, lmstudio or xpu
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
    /// A shorter prompt, fewer tools and less code [default: for small models]
    #[arg(long, overrides_with = "no_light_model")]
    light_model: bool,
    /// The full prompt and tools, whatever the model's size
    #[arg(long)]
    no_light_model: bool,
    /// How the model calls tools [default: auto]
    #[arg(long, value_name = "HOW")]
    tool_calls: Option<ToolCalls>,
    /// For --provider xpu: a GGUF file or Hugging Face repository [default: Qwen/Qwen3-8B-GGUF]
    #[arg(long, value_name = "MODEL")]
    xpu_model: Option<String>,
    /// For --provider xpu: the limit of one reply [default: the window]
    #[arg(long, value_name = "N")]
    xpu_max_tokens: Option<NonZeroU64>,
    /// For --provider xpu: from 0 to 2 [default: the model's own]
    #[arg(long, value_name = "T")]
    xpu_temperature: Option<f64>,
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
        let is_for_xpu = self.xpu_model.is_some()
            || self.xpu_max_tokens.is_some()
            || self.xpu_temperature.is_some();
        layer.set("provider", self.choice.provider.as_deref().or(is_for_xpu.then_some("xpu")));
        layer.set("model", self.choice.model.as_ref());
        layer.set("effort", self.effort);
        layer.set("context_window", self.context_window);
        layer.set("max_retries", self.max_retries);
        layer.switch("light_model", self.light_model, self.no_light_model);
        layer.set("tool_calls", self.tool_calls);
        layer.set("xpu_model", self.xpu_model.as_ref());
        let xpu = [
            self.xpu_max_tokens.map(|tokens| ("max_tokens".to_owned(), json!(tokens))),
            self.xpu_temperature.map(|it| ("temperature".to_owned(), json!(it))),
        ];
        let xpu: serde_json::Map<_, _> = xpu.into_iter().flatten().collect();
        layer.set("xpu", Some(xpu).filter(|given| !given.is_empty()));
        layer.switch("prompt_caching", self.prompt_caching, self.no_prompt_caching);
        layer.switch("cache_layers", self.cache_layers, self.no_cache_layers);
    }
}
