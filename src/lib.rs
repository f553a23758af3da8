//! SnapContext, a coding agent. `docs/architecture.md` is the map of this crate.
//!
//! Imports point down the layers below, never up. `tests/it/import_order.rs` holds that.

// Front ends
mod bench;
mod brain;
mod cli;
mod editor;
mod gateway;
mod server;
mod terminal;

// Drivers
mod chat;
mod plan;
mod queue;
mod run;

// Core
mod agent;
mod prompts;
mod session;
mod tools;
mod verify;

// Services
mod browser;
mod git;
mod hooks;
mod index;
mod lsp;
mod mcp;
mod memory;
mod plugins;
mod provider;
mod sandbox;
mod undo;

// Ground
mod config;
mod platform;
mod policy;
mod workspace;

#[doc(hidden)]
pub mod testing;

/// Runs the program, and returns its exit code.
pub fn main() -> u8 {
    sandbox::run_if_helper();
    if std::env::args_os().nth(1).is_some_and(|first| first == git::lfs::AS_FILTER) {
        return git::lfs::serve_as_filter().is_err().into();
    }
    platform::grow_heap_in_strides();
    cli::main(std::env::args_os().collect())
}
