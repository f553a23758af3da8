//! Drives the real executable, a module per capability.

mod agent_loop;
#[cfg(unix)]
mod aider;
mod bench;
mod brain;
mod chat;
mod conversations;
#[cfg(target_os = "linux")]
mod databases;
mod detection;
mod editor;
mod editors;
mod first_contact;
mod first_request;
#[cfg(unix)]
mod gateways;
mod graph;
mod hand_written;
#[cfg(unix)]
mod hooks;
mod import_order;
mod indexing;
mod local;
#[cfg(unix)]
mod logs;
#[cfg(unix)]
mod lsp;
#[cfg(target_os = "linux")]
mod mcp_client;
mod memory;
mod packing;
mod patches;
mod plans;
#[cfg(unix)]
mod plugins;
#[cfg(unix)]
mod policy;
mod prompts;
#[cfg(target_os = "linux")]
mod proof;
mod providers;
mod ranking;
mod reading;
#[cfg(unix)]
mod release;
#[cfg(unix)]
mod runners;
#[cfg(target_os = "linux")]
mod sandbox;
mod seen;
#[cfg(unix)]
mod server;
#[cfg(unix)]
mod set_up;
mod settings;
mod spellings;
#[cfg(unix)]
mod stdout;
mod stored_state;
mod support;
mod team;
mod test_loop;
mod undo;
#[cfg(unix)]
mod ways_in;
#[cfg(unix)]
mod web;
