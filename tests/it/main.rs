//! Drives the real executable, a module per capability.

mod settings;
mod support;
