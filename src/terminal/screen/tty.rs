//! The terminal's modes. Whatever is switched on here is switched off again on exit, on a panic,
//! on suspension and while another program has the terminal. Nothing is ever asked of the
//! terminal, so one that does not answer holds nothing up.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, panic, thread};

use crossterm::terminal;

use crate::platform::log::LogError;

/// Bracketed paste, and keys that tell Shift-Enter from Enter where the terminal can.
const ENTER: &str = "\x1b[?2004h\x1b[>1u";
const LEAVE: &str = "\x1b[<u\x1b[?2004l\x1b[?2026l\x1b[0m\x1b[?25h";
/// The alternate screen, which has keyboard modes of its own, with clicks and the wheel.
const COVER: &str = "\x1b[?1049h\x1b[2J\x1b[>1u\x1b[?1000h\x1b[?1006h";
const UNCOVER: &str = "\x1b[?1006l\x1b[?1000l\x1b[<u\x1b[?1049l";

static RAW: AtomicBool = AtomicBool::new(false);
static COVERED: AtomicBool = AtomicBool::new(false);

pub struct Tty(());

impl Tty {
    pub fn open() -> io::Result<Self> {
        let (report, owner) = (panic::take_hook(), thread::current().id());
        panic::set_hook(Box::new(move |panic| {
            // Another thread's panic comes back as an error, and is shown as one.
            if thread::current().id() == owner || !RAW.load(Ordering::Relaxed) {
                release();
                report(panic);
            }
        }));
        claim().map(|()| Self(()))
    }

    pub fn cover(&self, wanted: bool) -> io::Result<()> {
        if COVERED.swap(wanted, Ordering::Relaxed) == wanted {
            return Ok(());
        }
        write(if wanted { COVER } else { UNCOVER })
    }

    /// Gives the terminal back as it was found, for as long as `work` takes.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        release();
        let result = work();
        claim().map(|()| result)
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        release();
    }
}

fn claim() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    RAW.store(true, Ordering::Relaxed);
    write(ENTER)
}

fn release() {
    if COVERED.swap(false, Ordering::Relaxed) {
        write(UNCOVER).log_error();
    }
    if RAW.swap(false, Ordering::Relaxed) {
        write(LEAVE).log_error();
        terminal::disable_raw_mode().log_error();
    }
}

pub fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

pub fn size() -> (usize, usize) {
    let known = terminal::size().ok().filter(|(width, height)| *width > 0 && *height > 0);
    known.map_or((80, 24), |(width, height)| (width.into(), height.into()))
}

pub fn is_coloured() -> bool {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "needs script"]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if env::var_os("ON_A_TERMINAL").is_some() {
            let tty = Tty::open().unwrap();
            tty.cover(true).unwrap();
            panic!("on purpose");
        }
        let line = r#"a=$(stty -g); "$ON_A_TERMINAL" --ignored --nocapture a_panic_is
            [ "$a" = "$(stty -g)" ] && echo same modes"#;
        let mut script = Command::new("script");
        script.args(["-qc", line, "/dev/null"]).env("SHELL", "/bin/sh");
        let output = script.env("ON_A_TERMINAL", env::current_exe().unwrap()).output().unwrap();
        let output = String::from_utf8_lossy(&output.stdout);
        let (_, after) = output.split_once(&format!("{UNCOVER}{LEAVE}")).unwrap();
        assert!(after.contains("on purpose") && after.contains("same modes"), "{output}");
    }
}
