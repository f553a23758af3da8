//! SnapContext, a coding agent. `docs/architecture.md` is the map of this crate.
//!
//! Imports point down that page's list of modules, never up.

// Front ends
pub mod cli;
pub mod gateway;
pub mod serve;
pub mod ui;

// Drivers
pub mod agent;
pub mod job;

// The only way to act
pub mod tools;

// Services
pub mod browser;
pub mod extension;
pub mod history;
pub mod index;
pub mod memory;
pub mod provider;
pub mod sandbox;
pub mod work;

// Ground
pub mod config;
pub mod digest;
pub mod locked;
pub mod platform;
pub mod policy;
pub mod problem;
pub mod workspace;
