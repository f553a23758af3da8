//! SnapContext, a coding agent. `docs/architecture.md` is the map of this crate.
//!
//! Imports point down that page's list of modules, never up.

// Front ends
pub mod bench;
pub mod brain;
pub mod cli;
pub mod editor;
pub mod gateway;
pub mod server;
pub mod terminal;

// Drivers
pub mod chat;
pub mod plan;
pub mod queue;
pub mod run;

// Core
pub mod agent;
pub mod session;
pub mod tools;
pub mod verify;

// Services
pub mod browser;
pub mod git;
pub mod hooks;
pub mod index;
pub mod lsp;
pub mod mcp;
pub mod memory;
pub mod plugins;
pub mod provider;
pub mod sandbox;
pub mod undo;

// Ground
pub mod config;
pub mod platform;
pub mod policy;
pub mod workspace;
