//! One model at one endpoint, with every setting that shapes a request to it.

use std::sync::Arc;

use reqwest::Url;

use super::endpoint::Endpoint;
use super::facts::Facts;
use super::xpu::Server;
use crate::config::{CacheTtl, Effort, ModelSettings, PromptCaching, ToolCalls};

/// The last of a budget still buys a reply that can hold a call.
const LEAST_AFFORDABLE_OUTPUT: u64 = 1024;
/// A model whose limit is unknown might refuse a higher one.
const USUAL_OUTPUT: u64 = 32_000;

#[derive(Clone)]
pub(super) struct Target {
    pub endpoint: Endpoint,
    pub model: String,
    pub facts: Facts,
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub caching: PromptCaching,
    pub cache_ttl: CacheTtl,
    /// The server wants `reasoning_content` on every earlier reply, even another model's.
    pub wants_reasoning_field: bool,
    /// False where the server would drop the tools in silence.
    pub takes_tools: bool,
    pub tool_calls: ToolCalls,
    /// Of parameters, where the server says.
    pub billions: Option<f64>,
    /// The server, if we started it.
    pub server: Option<Arc<Server>>,
}

impl Target {
    pub fn new(endpoint: Endpoint, model: String, settings: &ModelSettings) -> Self {
        let profile = settings.prompt_profile(endpoint.provider.name);
        let profile = profile.map(|profile| profile.config).unwrap_or_default();
        let mut caching = settings.prompt_caching;
        caching.enabled &= profile.cache_control.unwrap_or(true);
        caching.layers_enabled = settings.cache_layers.unwrap_or(caching.layers_enabled);
        let facts = Facts::of(endpoint.provider, &model).unwrap_or_default();
        Self {
            wants_reasoning_field: endpoint.provider.name == "deepseek",
            endpoint,
            model,
            window: settings.context_window.or(facts.window),
            facts,
            cache_ttl: CacheTtl::FiveMinutes,
            max_output: settings.max_output_tokens.or(profile.max_tokens),
            effort: settings.effort,
            temperature: profile.temperature,
            caching,
            takes_tools: true,
            tool_calls: settings.tool_calls,
            billions: None,
            server: None,
        }
    }

    pub fn provider(&self) -> &'static str {
        self.endpoint.provider.name
    }

    /// Whether a schema may take over from the model's own tool calls unasked.
    pub fn may_be_constrained(&self) -> bool {
        self.tool_calls == ToolCalls::Auto && !self.endpoint.provider.is_hosted()
    }

    /// Replies are replayed in their native form only where this is the same.
    pub fn origin(&self) -> String {
        format!("{}/{}/{}", self.endpoint.dialect.name(), self.provider(), self.model)
    }

    pub fn url(&self) -> Url {
        match &self.endpoint.cloud {
            Some(cloud) => cloud.url(&self.endpoint, &self.model),
            None => self.endpoint.dialect.url(self),
        }
    }

    /// Under any gateway's name for it, such as `anthropic/claude-sonnet-5.6` or `team-opus`.
    pub fn is_claude(&self) -> bool {
        let name = self.model.to_lowercase();
        let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
        self.endpoint.provider.is_hosted()
            && words.any(|word| matches!(word, "claude" | "opus" | "sonnet" | "haiku"))
            // Open models are named after the Claude that they learnt from.
            && !name.contains("distill")
    }

    /// The effort by its name on the wire, for a dialect that knows none above `highest`.
    pub fn effort_up_to(&self, highest: Effort) -> Option<&'static str> {
        let wanted = self.effort?.min(highest);
        Some(wanted.nearest(&self.facts.efforts).unwrap_or(wanted).name())
    }

    /// Lowers the output limit to what these US dollars pay for.
    pub fn limit_output_to(&mut self, dollars: f64, input_tokens: u64) {
        let Some(price) = &self.facts.price else { return };
        let rate = price.rates_at(input_tokens).output;
        let affordable = ((dollars * 1e6 / rate) as u64).max(LEAST_AFFORDABLE_OUTPUT);
        if affordable < self.max_output.or(self.facts.output).unwrap_or(USUAL_OUTPUT) {
            self.max_output = Some(affordable);
        }
    }

    /// What the user should know before a request of this size.
    pub fn cautions(&self, input_tokens: u64) -> Vec<String> {
        let mut cautions = Vec::new();
        if let Some(window) = self.window.filter(|window| input_tokens > *window) {
            cautions.push(format!("the prompt may not fit the {window}-token window of the model"));
        }
        if let Some((wanted, used)) = self.effort.zip(self.effort_up_to(Effort::Max))
            && wanted.name() != used
        {
            let (model, wanted) = (&self.model, wanted.name());
            cautions.push(format!("{model} has no effort {wanted}, so {used} is used"));
        }
        cautions
    }
}
