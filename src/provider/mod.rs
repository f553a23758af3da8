//! Model APIs behind one message type.
//!
//! Invariant: the same history always becomes the same bytes, so a conversation that only grows
//! keeps its cached prefix. A key is sent to its own provider's address and nowhere else.

mod bill;
mod catalog;
mod choose;
mod client;
mod cloud;
mod constrained;
mod credentials;
mod derived_schema;
mod dialect;
mod draft;
mod endpoint;
mod error;
mod facts;
mod failure;
mod fallback;
mod frames;
mod headers;
mod http;
mod image;
mod json;
mod listing;
mod local;
mod message;
mod message_order;
mod printed;
mod quirks;
mod refusal;
mod retry;
pub mod routing;
mod schema;
mod size;
mod target;
mod terms;
mod verify;
mod web_search;
pub mod xpu;

use std::time::Duration;

use futures_util::future::BoxFuture;

pub use catalog::{PROVIDERS, Provider};
pub use choose::{connect, connect_telling, expects_light, intended, obey_local_flag};
pub use endpoint::configured_url;
pub use error::ProviderError;
pub use facts::{WORKING_WINDOW, catalogue_date};
pub use image::Image;
pub(crate) use json::Lookup;
pub use listing::{Offer, catalogued_models, reachable_models};
pub use local::{SUGGESTED_DOWNLOAD, SUGGESTED_MODEL, pull, running_ollama};
pub use message::{
    Message, Reply, Request, StopReason, ToolCall, ToolResult, ToolSpec, Usage, estimate_tokens,
    least_tokens,
};
pub use schema::portable;
pub use terms::{Meter, Terms, Waiter};
pub use verify::{check_settings, verify};
pub use web_search::search_the_web;

use crate::config::Price;

/// Says what is being done while a model is fetched, loaded or started.
pub type Tell<'a> = &'a (dyn Fn(String) + Sync);

pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// Retries what is worth retrying. Dropping the future cancels the request.
    fn reply_on<'a>(
        &'a self,
        terms: Terms<'a>,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>>;

    /// For a request that belongs to no run, and so to no budget.
    fn reply<'a>(
        &'a self,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        self.reply_on(Terms::default(), request, progress)
    }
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
    /// The tokens that a conversation may fill, where the window is known.
    pub window: Option<u64>,
    pub price: Option<Price>,
    /// The service says with each reply what it cost.
    pub reports_cost: bool,
    /// Whether it gets the prompt, tools and pack for small models.
    pub is_light: bool,
    /// Where a search goes, if the service has a search tool of its own.
    pub search_address: Option<reqwest::Url>,
}

impl ModelInfo {
    pub fn is_priced(&self) -> bool {
        self.price.is_some() || self.reports_cost
    }
}
