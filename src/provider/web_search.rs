//! A search by the provider's own tool. It is a request apart, so that the conversation never holds
//! blocks which only that provider can read.

use reqwest::Url;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::endpoint::Endpoint;
use super::{Lookup, Message, Meter, Model, ProviderError, Request, Terms, Usage};
use crate::prompts::prompt;

/// In US dollars, besides the tokens. Anthropic and OpenAI both list $10 a thousand.
const FEE: f64 = 0.01;
const MOST_SEARCHES: u32 = 3;

pub struct SearchReport {
    pub text: String,
    /// The title and address of each page.
    pub sources: Vec<(String, String)>,
}

/// Where a search would be sent, if this service can search.
pub(super) fn address(endpoint: &Endpoint) -> Option<Url> {
    tool(endpoint).map(|_| endpoint.base.clone())
}

pub(super) fn tool(endpoint: &Endpoint) -> Option<Value> {
    match (endpoint.provider.name, endpoint.dialect) {
        _ if endpoint.cloud.is_some() => None,
        ("anthropic", Dialect::Anthropic) => Some(
            json!({"type": "web_search_20250305", "name": "web_search", "max_uses": MOST_SEARCHES}),
        ),
        ("openai", Dialect::Responses) => Some(json!({"type": "web_search"})),
        _ => None,
    }
}

pub async fn search_the_web(
    model: &dyn Model,
    meter: &dyn Meter,
    query: &str,
) -> Result<SearchReport, ProviderError> {
    let messages = [Message::User(vec![query.to_owned()])];
    let request = Request { system: prompt!(provider::search), tools: &[], messages: &messages };
    let terms = Terms { meter: Some(meter), searches: true, ..Terms::default() };
    let reply = model.reply_on(terms, request, &drop).await?;
    let blocks = reply.native.map(|native| native.blocks).unwrap_or_default();
    let is_a_search =
        |block: &&Value| matches!(block.text("/type"), "server_tool_use" | "web_search_call");
    let searches = blocks.iter().filter(is_a_search).count();
    meter.charge(Usage::default(), Some(FEE * searches as f64));
    if searches == 0 {
        return Err(ProviderError::settings(
            "the provider answered without searching",
            "the user can choose a service with --search-service",
        ));
    }
    Ok(SearchReport { text: reply.text, sources: sources(&blocks) })
}

/// Anthropic lists its results, and OpenAI annotates its answer with them.
fn sources(blocks: &[Value]) -> Vec<(String, String)> {
    let parts = blocks.iter().flat_map(|block| block.list("/content"));
    let pages = parts.flat_map(|part| std::iter::once(part).chain(part.list("/annotations")));
    let mut sources: Vec<(String, String)> = Vec::new();
    for page in pages {
        let url = page.text("/url");
        if !url.is_empty() && sources.iter().all(|(_, known)| known != url) {
            sources.push((page.text("/title").to_owned(), url.to_owned()));
        }
    }
    sources
}
