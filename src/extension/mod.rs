//! What users add to the agent: hooks, plugins and MCP servers.

pub mod hooks;
pub mod mcp;
pub mod plugins;
mod python;
