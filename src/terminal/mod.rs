//! Everything that is printed or asked on a terminal.

mod attached;
mod command_ending;
mod countdown;
mod desktop;
mod editor;
pub mod lines;
mod markdown;
mod output;
mod plain;
mod plan;
mod questions;
pub mod screen;
mod signals;
mod style;
mod summary;
mod typing;

use std::sync::{Arc, Mutex};

pub use countdown::with_countdown;
pub use editor::edit_text;
pub use markdown::{literal, proof_page, summary_page};
pub use output::{
    Format, error, lost_output, notice, print, print_json, print_with, progress, read_stdin,
    read_stdin_as_file, report, warn, write_stdout,
};
pub use plain::{some_of, subject};
pub use questions::{Terminal, is_no, is_yes};
pub use screen::View;
pub use signals::cancel_on_signal;
pub use style::inert;
pub use summary::{cautions, described, evidence};

use crate::agent::Events;
use crate::config::RunSettings;
use crate::platform::locked::Locked;

pub fn renderer(format: Format, settings: &RunSettings) -> Events {
    match format {
        Format::Json => Arc::new(|event| print_json(&event)),
        Format::Plain => {
            let plain = Mutex::new(plain::Plain::new(settings));
            Arc::new(move |event| plain.locked().show(event))
        }
    }
}
