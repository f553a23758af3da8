//! Drives the real executable, a module per capability.

mod editor;
mod reading;
mod settings;
mod support;
