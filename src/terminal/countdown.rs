//! The seconds left before a retry, on one line of a terminal that is redrawn.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::output::write_stderr;
use super::style::{Tone, paint};
use crate::agent::{Event, Events};
use crate::platform::locked::Locked;

const TICK: Duration = Duration::from_millis(250);
const ERASE_LINE: &str = "\x1b[K";

/// `events`, with a countdown from each retry until the next event.
pub fn with_countdown(events: Events) -> Events {
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|it| it == "dumb") {
        return events;
    }
    let shown: Mutex<Option<Countdown>> = Mutex::default();
    Arc::new(move |event| {
        let mut shown = shown.locked();
        if let Some(countdown) = shown.take() {
            countdown.erase();
        }
        let due = retry_due(&event);
        events(event);
        *shown = due.map(Countdown::start);
    })
}

pub(super) fn retry_due(event: &Event) -> Option<Instant> {
    let Event::Retry { wait_seconds, .. } = event else { return None };
    Instant::now().checked_add(Duration::try_from_secs_f64(*wait_seconds).ok()?)
}

/// `None` once the wait is over.
pub(super) fn time_left(due: Instant) -> Option<String> {
    let left = due.checked_duration_since(Instant::now())?;
    Some(format!("Retrying in {} s", left.as_secs_f64().ceil()))
}

struct Countdown {
    stop: mpsc::Sender<()>,
    drawing: JoinHandle<()>,
}

impl Countdown {
    fn start(due: Instant) -> Self {
        let (stop, stopped) = mpsc::channel();
        let drawing = thread::spawn(move || {
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
                && let Some(left) = time_left(due)
            {
                write_stderr(&format!("{}{ERASE_LINE}\r", paint(Tone::Dim, &left)));
            }
            write_stderr(&format!("\r{ERASE_LINE}"));
        });
        Self { stop, drawing }
    }

    fn erase(self) {
        drop(self.stop);
        let _ = self.drawing.join();
    }
}
