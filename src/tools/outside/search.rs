//! `tool_search`: finds outside tools by words, and shows their schemas.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rust_stemmers::{Algorithm, Stemmer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::CALL;
use crate::platform::log::LogError;
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, typed};

pub(super) const NAME: &str = "tool_search";
const MOST_DESCRIBED: usize = 5;
const MOST_NAMED: usize = 150;
const MOST_SERVERS_NAMED: usize = 30;
/// How long a search that has found something waits for servers that are still starting.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Search;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(default)]
    query: String,
}

/// Names the servers, since the model has nothing else to guess from.
pub(super) fn spec_for(session: &Session) -> ToolSpec {
    let servers = session.mcp().all.iter().take(MOST_SERVERS_NAMED);
    let names: Vec<&str> = servers.map(|server| &*server.definition.name).collect();
    let mut spec = Search.spec();
    if !names.is_empty() {
        spec.description +=
            &format!(" {}", prompt!(tools::tool_search_servers, names = names.join(", ")));
    }
    spec
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>(NAME, prompt!(tools::tool_search))
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { query } = typed(arguments)?;
        Ok(Action::new(Effect::Read { path: None }, async move {
            ask_servers(&session, &query).await;
            Ok(report(&session, &query).into())
        }))
    }
}

/// Starts the servers whose tools are unknown, side by side. One that has failed is left alone
/// unless the query names it, so that it does not hold up every search.
async fn ask_servers(session: &Session, query: &str) {
    let servers = session.mcp().all.iter().filter(|server| {
        server.needs_asking()
            && (server.failure().is_none() || query.contains(&server.definition.name))
    });
    let mut asking: FuturesUnordered<_> = servers.map(|server| server.ask_catalog()).collect();
    tokio::time::timeout(PATIENCE, async { while asking.next().await.is_some() {} })
        .await
        .log_error();
    while ranked(crate::tools::outside_tools(session), query).is_empty()
        && asking.next().await.is_some()
    {}
}

fn report(session: &Session, query: &str) -> String {
    let found = ranked(crate::tools::outside_tools(session), query);
    let count = if query.trim().is_empty() { 0 } else { found.len().min(MOST_DESCRIBED) };
    let (best, others) = found.split_at(count);
    let mut parts = vec![match found.len() {
        0 => "No tool matches. Try other words, or no query to list them all.".to_owned(),
        _ if best.is_empty() => format!("Search for a name to see its arguments, then use {CALL}."),
        _ => format!("Call these with {CALL}."),
    }];
    let describe =
        |it: &ToolSpec| format!("{}\n{}\narguments: {}", it.name, it.description.trim(), it.schema);
    parts.extend(best.iter().map(describe));
    if !others.is_empty() {
        let names: Vec<&str> = others.iter().take(MOST_NAMED).map(|it| &*it.name).collect();
        parts.push(format!("{} more: {}", others.len(), names.join(", ")));
    }
    for server in &session.mcp().all {
        let name = &server.definition.name;
        let is_among_best = best.iter().any(|it| it.name.starts_with(&server.naming.prefix));
        parts.extend(match (server.catalog(), server.failure()) {
            (None, Some(failure)) => Some(failure),
            (None, None) => Some(format!("The server `{name}` is still starting.")),
            (Some(catalog), _) if is_among_best && !catalog.instructions.is_empty() => {
                Some(format!("The server `{name}` says: {}", catalog.instructions))
            }
            (Some(_), _) => None,
        });
    }
    parts.join("\n\n")
}

/// The best first. A word counts for more in a name, and the fewer tools have it.
fn ranked(tools: Vec<ToolSpec>, query: &str) -> Vec<ToolSpec> {
    let stemmer = Stemmer::create(Algorithm::English);
    let query = query.trim().to_lowercase();
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    // "query" and "queries" share only "quer".
    let stems: Vec<String> = words.map(|word| stemmer.stem(word).into_owned()).collect();
    let stems =
        stems.iter().map(|stem| if stem.len() > 3 { stem.trim_end_matches('i') } else { stem });
    if query.is_empty() || query == "*" {
        return tools;
    }
    let texts: Vec<_> =
        tools.iter().map(|it| (it.name.to_lowercase(), it.description.to_lowercase())).collect();
    let exact = |(name, _): &(String, String)| {
        if query.split([' ', ',']).any(|it| it == name) { 1 << 20 } else { 0 }
    };
    let mut scores: Vec<usize> = texts.iter().map(exact).collect();
    for stem in stems {
        let weight = |(name, text): &(String, String)| {
            3 * usize::from(name.contains(stem)) + usize::from(text.contains(stem))
        };
        let weights: Vec<usize> = texts.iter().map(weight).collect();
        let holders = weights.iter().filter(|weight| **weight > 0).count().max(1);
        scores
            .iter_mut()
            .zip(weights)
            .for_each(|(score, weight)| *score += (weight * 1000).div_ceil(holders));
    }
    let mut scored: Vec<_> =
        scores.into_iter().zip(tools).filter(|(score, _)| *score > 0).collect();
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.into_iter().map(|(_, tool)| tool).collect()
}
