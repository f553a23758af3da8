//! What a chat asks of the terminal beyond its text: the clipboard, a notification, and the set-up.

use std::env;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::output::write_stderr;
use crate::chat::Shown;
use crate::config::Project;
use crate::platform::desktop;
use crate::platform::problem::Problem;

/// Asks the terminal to fill the clipboard, which also works over SSH. No terminal says if it did.
pub(super) fn copy(text: &str) -> Shown {
    if !io::stderr().is_terminal() {
        return Shown::Problem(Problem::failed("there is no clipboard here"));
    }
    write_stderr(&format!("\x1b]52;c;{}\x07", STANDARD.encode(text)));
    Shown::Note("Sent to the terminal's clipboard, if the terminal allows that.".into())
}

/// Runs `snapcontext init` on this terminal. Returns whether it saved a provider.
pub(super) fn set_up(root: &Path) -> bool {
    let init = |program| Command::new(program).arg("init").arg("--directory").arg(root).status();
    env::current_exe().and_then(init).is_ok_and(|status| status.success())
}

/// Calls back someone who has not touched the chat for a while.
pub(super) struct Notifier {
    root: PathBuf,
    patience: Duration,
    last_seen: Instant,
}

impl Notifier {
    pub fn new(project: &Project) -> Self {
        let patience = Duration::from_secs(project.settings.chat.notify_seconds);
        Self { root: project.root.clone(), patience, last_seen: Instant::now() }
    }

    pub fn saw_the_user(&mut self) {
        self.last_seen = Instant::now();
    }

    /// `news` is our own text: a notification may show on a locked screen.
    pub fn notify(&mut self, news: &'static str) {
        if self.patience.is_zero() || self.last_seen.elapsed() < self.patience {
            return;
        }
        self.saw_the_user();
        let name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let title = format!("SnapContext in {}", name.replace(char::is_control, ""));
        if shows_notifications() {
            return write_stderr(&format!("\x1b]9;{title}: {news}\x07"));
        }
        let root = self.root.clone();
        tokio::spawn(async move {
            if !desktop::notify(&title, news, &root).await {
                write_stderr("\x07");
            }
        });
    }
}

/// Whether the terminal is one that knows OSC 9. A multiplexer would swallow it.
fn shows_notifications() -> bool {
    const KNOWN: [&str; 6] =
        ["iTerm.app", "iTerm2", "WezTerm", "ghostty", "xterm-ghostty", "xterm-kitty"];
    let is_known = |name: &str| env::var(name).is_ok_and(|value| KNOWN.contains(&value.as_str()));
    ["TMUX", "STY"].iter().all(|name| env::var_os(name).is_none())
        && ["TERM_PROGRAM", "LC_TERMINAL", "TERM"].into_iter().any(is_known)
}
