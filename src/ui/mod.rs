//! Everything that is printed or asked on a terminal.

mod output;
mod signals;
mod style;
mod terminal;

pub use output::{Format, error, notice, print, print_json, progress, read_stdin, report, warn};
pub use signals::cancel_on_signal;
pub use style::inert;
pub use terminal::Terminal;
