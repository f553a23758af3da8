//! Drives the real executable, a module per capability.

mod detection;
mod editor;
mod first_contact;
mod history;
mod reading;
mod settings;
mod support;
