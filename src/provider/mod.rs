//! Model APIs behind one message type.
//!
//! Invariant: the same history always becomes the same bytes, so a conversation that only grows
//! keeps its cached prefix. A key is sent to its own provider's address and nowhere else.

mod catalog;
mod choose;
mod client;
mod constrained;
mod derived_schema;
mod dialect;
mod draft;
mod endpoint;
mod error;
mod failure;
mod fallback;
mod frames;
mod http;
mod image;
mod json;
mod local;
mod message;
mod message_order;
mod printed;
mod quirks;
pub mod routing;
mod schema;
mod size;
mod target;
mod verify;
pub mod xpu;

use std::time::Duration;

use futures_util::future::BoxFuture;

pub use catalog::{PROVIDERS, Provider};
pub use choose::{connect, connect_telling, expects_light, intended, obey_local_flag};
pub use endpoint::configured_url;
pub use error::ProviderError;
pub use image::Image;
pub(crate) use json::Lookup;
pub use local::{SUGGESTED_DOWNLOAD, SUGGESTED_MODEL, pull, running_ollama};
pub use message::{
    Message, Reply, Request, StopReason, ToolCall, ToolResult, ToolSpec, Usage, estimate_tokens,
    least_tokens,
};
pub use schema::portable;
pub use verify::{check_settings, verify};

use crate::config::Price;

/// Says what is being done while a model is fetched, loaded or started.
pub type Tell<'a> = &'a (dyn Fn(String) + Sync);

pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// Retries what is worth retrying. Dropping the future cancels the request.
    fn reply<'a>(
        &'a self,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Text(String),
    Reasoning(String),
    /// What was streamed so far is void.
    Retrying {
        attempt: u32,
        wait: Duration,
        reason: String,
    },
    Notice(String),
}

impl Progress {
    /// What the user should hear of a request whose reply is not shown.
    pub fn remark(self) -> Option<String> {
        match self {
            Self::Notice(text) | Self::Retrying { reason: text, .. } => Some(text),
            Self::Text(_) | Self::Reasoning(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelInfo {
    pub provider: String,
    pub model: String,
    /// In tokens, where it is known.
    pub window: Option<u64>,
    pub price: Option<Price>,
    /// Whether it gets the prompt, tools and pack for small models.
    pub is_light: bool,
}

impl ModelInfo {
    /// In US dollars, where the price is known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let price = self.price?;
        let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
        let millionths = fresh as f64 * price.input
            + usage.cached as f64 * price.cached.unwrap_or(price.input)
            + usage.cache_written as f64 * price.cache_write.unwrap_or(price.input)
            + usage.output as f64 * price.output;
        Some(millionths / 1e6)
    }
}
