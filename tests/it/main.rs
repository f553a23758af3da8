//! Drives the real executable, a module per capability.

mod detection;
mod editor;
mod first_contact;
mod graph;
mod history;
mod lsp;
mod reading;
mod settings;
mod support;
