//! Tools that are found at run time. They pass the same gate as ours.
//!
//! Invariant: what the model is offered is settled from what is already known, without waiting.
//! Whatever is not in that list, or comes later, is reached through `tool_search` and `tool_call`,
//! so the list never has to change.

mod mcp;
mod search;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use mcp::{prompt_tool, server_tools};

use super::{Rights, Tool, ToolError, Writes, arguments, plugin_tools, typed};
use crate::mcp::names;
use crate::prompts::prompt;
use crate::provider::{ToolCall, ToolSpec, estimate_tokens, portable};
use crate::session::Session;

const CALL: &str = "tool_call";
/// With more, models choose worse among them.
const MOST_LISTED: usize = 24;
/// Of the first request, which must leave room for code.
const PERCENT_OF_FIRST_REQUEST: u64 = 30;

/// Every outside tool that is known without starting anything. A new source is added here.
fn known(session: &Session) -> Vec<Arc<dyn Tool>> {
    session.mcp().all.iter().flat_map(server_tools).chain(plugin_tools::all(session)).collect()
}

pub fn outside_tools(session: &Session) -> Vec<ToolSpec> {
    known(session).iter().map(|tool| tool.spec()).collect()
}

/// Whether a rule or a role may mean an outside tool by this, though none is known by it yet.
pub fn is_outside_name(name: &str) -> bool {
    name.starts_with(names::START) || name == "mcp*" || name == search::NAME
}

pub(super) fn offered(session: &Session, rights: &Rights) -> Vec<ToolSpec> {
    let may_change = rights.writes == Writes::Anything;
    let tools = known(session).into_iter();
    let tools =
        tools.filter(|tool| tool.is_offered(session) && (may_change || tool.is_read_only()));
    let all: Vec<_> = tools.collect();
    let specs = || {
        let specs = all.iter().map(|tool| tool.spec()).filter(|spec| rights.has(&spec.name));
        portable(&specs.collect::<Vec<_>>()).0
    };
    // A role that names its tools gets just those.
    if rights.tools.is_some() {
        return specs();
    }
    let room = session.project.settings.run.first_request_tokens.get();
    let mut listed = if all.len() <= MOST_LISTED { specs() } else { Vec::new() };
    if estimate_tokens(&json!(listed).to_string()) > room / 100 * PERCENT_OF_FIRST_REQUEST {
        listed.clear();
    }
    // A server may add tools at any time.
    if listed.len() < all.len() || may_change && !session.mcp().all.is_empty() {
        listed.extend([search::spec_for(session), call_spec()]);
    }
    listed
}

/// What Claude Code would call an MCP server's tool.
pub(super) fn foreign_name(session: &Session, name: &str) -> Option<String> {
    let server = session.mcp().owner_of(name)?;
    Some(format!("mcp__{}__{}", server.definition.name, name.strip_prefix(&server.naming.prefix)?))
}

/// Asks the server that the name points to, if no list holds it.
pub(super) async fn find(
    session: &Session,
    name: &str,
) -> Result<Option<Arc<dyn Tool>>, ToolError> {
    if name == search::NAME {
        return Ok(Some(Arc::new(search::Search)));
    }
    let look = || known(session).into_iter().find(|tool| tool.spec().name == name);
    match (look(), session.mcp().owner_of(name)) {
        (None, Some(server)) => {
            server.ask_catalog().await.map(|_| look()).map_err(ToolError::Failed)
        }
        (found, _) => Ok(found),
    }
}

#[derive(Deserialize, JsonSchema)]
struct NamedCall {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

fn call_spec() -> ToolSpec {
    ToolSpec::of::<NamedCall>(CALL, prompt!(tools::tool_call))
}

/// The call inside a `tool_call`, so that rights, hooks and rules see the real tool.
pub(super) fn unwrapped(call: &ToolCall) -> Result<ToolCall, ToolError> {
    if call.name != CALL {
        return Ok(call.clone());
    }
    let given = arguments::parse(&call.arguments);
    let given = given.and_then(|given| arguments::check(given, &call_spec().schema));
    let given = given.map_err(|fault| {
        ToolError::Failed(format!("{fault}. {CALL} takes {{name, arguments?}}"))
    })?;
    let NamedCall { name, arguments } = typed(given)?;
    Ok(ToolCall { id: call.id.clone(), name, arguments: Value::Object(arguments).to_string() })
}
