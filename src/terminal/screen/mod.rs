//! The chat's two screens, inline and full. They show the same state with the same widgets.
//!
//! The chat runs on a thread of its own, so that no tool or request can delay a key.

mod app;
mod cell;
mod choosing;
mod composer;
mod dialog;
mod diff;
mod draft;
mod feed;
mod footer;
mod full;
mod highlight;
mod inline;
mod input;
mod keys;
mod markdown;
mod menu;
mod pane;
mod table;
mod text;
mod todos;
mod tty;
mod vim;

use std::io::{self, BufWriter, Stdout};
use std::time::{Duration, Instant};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

pub use app::View;

use app::{App, Errand};
use inline::Inline;
use input::Input;
use tty::Tty;

use super::editor::{edit, edit_text};
use super::signals::{Listener, Signal};
use crate::chat::{Handle, Shown, Updates};
use crate::config::Project;
use crate::platform;
use crate::platform::log::LogError;
use crate::platform::stop::Exit;

/// Updates are drawn together, at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);
const KEY_FRAME: Duration = Duration::from_millis(4);

struct Screen {
    app: App,
    inline: Inline,
    /// Present while the alternate screen is up.
    full: Option<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    coloured: bool,
    tty: Tty,
}

/// Shows a chat until it is closed, or a signal ends it.
pub async fn run(
    project: &Project,
    chat: Handle,
    mut updates: Updates,
    view: View,
) -> io::Result<Exit> {
    let [mut ends, mut quits, mut interrupts, mut continues] =
        [Signal::End, Signal::Quit, Signal::Interrupt, Signal::Continue].map(Listener::to);
    let coloured = tty::is_coloured();
    let (closing, app) = (chat.closing(), App::new(project, chat, view));
    let mut screen =
        Screen { app, inline: Inline::new(coloured), full: None, coloured, tty: Tty::open()? };
    screen.draw()?;
    // The reader of keys would spin on a closed terminal, and never report it.
    platform::signal_hang_up();
    let mut input = Input::default();
    let (mut drawn, mut due) = (Instant::now(), None::<Instant>);
    let exit = loop {
        let wake = due.into_iter().chain(screen.app.next_change()).min();
        let pause = tokio::select! {
            biased;
            () = ends.next() => break Exit::Interrupted,
            () = quits.next() => break Exit::Interrupted,
            () = interrupts.next() => break Exit::Interrupted,
            () = closing.cancelled() => break Exit::Done,
            () = continues.next() => {
                screen.app.errands.push(Errand::Redraw);
                Duration::ZERO
            }
            event = input.next() => {
                let Some(event) = event else { break Exit::Interrupted };
                screen.app.input(event, tty::size().0);
                KEY_FRAME
            }
            update = updates.recv() => {
                let Some(update) = update else { break Exit::NotDone };
                screen.app.apply(update);
                FRAME
            }
            () = sleep_until(wake) => Duration::ZERO,
        };
        for errand in std::mem::take(&mut screen.app.errands) {
            if matches!(
                errand,
                Errand::Attach(..)
                    | Errand::EditDraft
                    | Errand::EditFile(_)
                    | Errand::SetUp(..)
                    | Errand::Suspend
            ) {
                // Its reader would take the keys that are meant for the other program.
                drop(input);
                screen.run(errand)?;
                // A Ctrl-C that was pressed meanwhile was not meant for us.
                (input, interrupts) = (Input::default(), Listener::to(Signal::Interrupt));
            } else {
                screen.run(errand)?;
            }
        }
        due = due.into_iter().chain([drawn + pause]).min();
        if due.is_some_and(|due| due <= Instant::now()) {
            screen.draw()?;
            (drawn, due) = (Instant::now(), None);
        }
    };
    screen.app.feed.close();
    // A terminal that has hung up takes no more.
    screen.withdraw().log_error();
    Ok(exit)
}

async fn sleep_until(moment: Option<Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment.into()).await,
        None => std::future::pending().await,
    }
}

impl Screen {
    fn draw(&mut self) -> io::Result<()> {
        self.app.pass_time();
        if self.app.view == View::Inline && self.app.pager.is_none() {
            self.uncover()?;
            tty::write(&self.inline.frame(&mut self.app, tty::size()))?;
        } else {
            if self.full.is_none() {
                tty::write(&self.inline.erase(tty::size()))?;
                self.tty.cover(true)?;
                let stdout = BufWriter::with_capacity(64 << 10, io::stdout());
                self.full = Some(Terminal::new(CrosstermBackend::new(stdout))?);
            }
            if let Some(terminal) = &mut self.full {
                terminal.draw(|frame| full::draw(frame, &mut self.app, self.coloured))?;
            }
        }
        self.app.feed.trim();
        Ok(())
    }

    fn uncover(&mut self) -> io::Result<()> {
        if let Some(mut terminal) = self.full.take() {
            // Ratatui would do this when dropped, and print if the terminal had hung up.
            if terminal.show_cursor().is_err() {
                std::mem::forget(terminal);
            }
        }
        self.tty.cover(false)
    }

    /// Leaves the cursor on an empty line below the conversation.
    fn withdraw(&mut self) -> io::Result<()> {
        self.uncover()?;
        match self.app.view {
            View::Inline => tty::write(&self.inline.withdraw(&self.app, tty::size())),
            View::FullScreen => Ok(()),
        }
    }

    fn run(&mut self, errand: Errand) -> io::Result<()> {
        let outcome = match errand {
            Errand::Ring => return tty::write("\x07"),
            Errand::Redraw => return self.lend(|| ()),
            Errand::Suspend => return self.lend(platform::suspend),
            Errand::SetUp(root, reply) => {
                let would_cover = self.app.view == View::FullScreen;
                return self.lend(|| {
                    let is_saved = super::desktop::set_up(&root);
                    if !is_saved && would_cover {
                        super::Terminal::ask_line("Press Enter to go back to the chat.");
                    }
                    let _ = reply.send(is_saved);
                });
            }
            Errand::Attach(process, reply) => {
                let finished = self.lend(|| super::attached::run(*process))?;
                // The full screen covers what it printed.
                if let (View::FullScreen, Ok(finished)) = (self.app.view, &finished) {
                    self.app.show(Shown::Text(finished.output.clone()));
                }
                let _ = reply.send(finished);
                Ok(())
            }
            Errand::EditFile(path) => self.lend(|| edit(&path))?,
            Errand::EditDraft => {
                let draft = self.app.composer.text();
                self.lend(|| edit_text(&draft, ".md"))?
                    .map(|text| self.app.composer.set(text.trim_end()))
            }
        };
        outcome.unwrap_or_else(|problem| self.app.show(Shown::Problem(problem)));
        Ok(())
    }

    fn lend<T>(&mut self, work: impl FnOnce() -> T) -> io::Result<T> {
        self.withdraw()?;
        self.tty.lend(work)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.uncover().log_error();
    }
}
