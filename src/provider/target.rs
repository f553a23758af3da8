//! One model at one endpoint, with every setting that shapes a request to it.

use std::sync::Arc;

use super::endpoint::Endpoint;
use super::xpu::Server;
use crate::config::{Effort, ModelSettings, PromptCaching, ToolCalls};

#[derive(Clone)]
pub(super) struct Target {
    pub endpoint: Endpoint,
    pub model: String,
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub caching: PromptCaching,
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
        Self {
            endpoint,
            model,
            window: settings.context_window,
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

    /// The effort by its name on the wire, for a model that knows none above `highest`.
    pub fn effort_up_to(&self, highest: Effort) -> Option<&'static str> {
        self.effort.map(|effort| match effort.min(highest) {
            Effort::Low => "low",
            Effort::Medium => "medium",
            Effort::High => "high",
            Effort::Xhigh => "xhigh",
            Effort::Max => "max",
        })
    }
}
