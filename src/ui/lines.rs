//! The chat as plain lines, for pipes, dumb terminals and screen readers: text is only ever
//! appended, and choices are numbered.

use std::io::{self, BufRead, IsTerminal};

use super::output::{Format, error, hint, print, progress, warn, write_stderr};
use super::signals::{Listener, Signal};
use super::style::paint_diff;
use super::{renderer, screen};
use crate::agent::{Event, Record};
use crate::config::Project;
use crate::job::chat::{Handle, Shown, Update, Updates};
use crate::problem::{Exit, Problem};
use crate::provider::Message;
use crate::tools::{Answer, Detail, Question};
use crate::workspace::diff;

const MOST_CHOICES: usize = 20;

/// Shows a chat until its input ends. For piped input, returns the exit code of the last line.
pub async fn run(project: &Project, chat: Handle, updates: Updates, format: Format) -> u8 {
    let is_typed = io::stdin().is_terminal();
    let (closing, mut ends) = (chat.closing(), Listener::to(Signal::End));
    let mut lines = Lines { project, chat, format, is_typed, is_working: false, code: 0 };
    tokio::select! {
        () = ends.next() => return Exit::Interrupted as u8,
        () = closing.cancelled() => {}
        () = lines.follow(updates) => {}
    }
    if is_typed && lines.code != Exit::Interrupted as u8 { 0 } else { lines.code }
}

struct Lines<'a> {
    project: &'a Project,
    chat: Handle,
    format: Format,
    is_typed: bool,
    is_working: bool,
    code: u8,
}

impl Lines<'_> {
    async fn follow(&mut self, mut updates: Updates) {
        let mut events = renderer(self.format, &self.project.settings.run);
        let mut interrupts = Listener::to(Signal::Interrupt);
        let mut reader = Reader::default();
        loop {
            let step = async {
                let update = updates.recv().await?;
                if let Update::Began(_) = update {
                    events = renderer(self.format, &self.project.settings.run);
                }
                self.take(update, &*events, &mut reader).await
            };
            tokio::select! {
                going = step => if going.is_none() { return },
                () = interrupts.next() => if self.is_working {
                    self.chat.interrupt();
                } else {
                    self.code = Exit::Interrupted as u8;
                    return;
                },
            }
        }
    }

    /// `None` at the end of the input.
    async fn take(
        &mut self,
        update: Update,
        events: &dyn Fn(Event),
        reader: &mut Reader,
    ) -> Option<()> {
        match update {
            Update::Began(_) => (self.is_working, self.code) = (true, 0),
            Update::Event(event) => {
                if let Event::Result(summary) = &event {
                    self.code = if self.is_typed { 0 } else { summary.exit_code };
                }
                events(event);
            }
            Update::Show(shown) => self.show(shown),
            Update::Ask(question, reply) => drop(reply.send(ask(&question, reader).await)),
            Update::Choose { title, choices } => {
                let labels = choices
                    .iter()
                    .take(MOST_CHOICES)
                    .map(|it| format!("{}  {}", it.label, it.detail));
                if let Some(at) = choose(&title, &labels.collect::<Vec<_>>(), reader).await {
                    reader.ahead = Some(choices[at].value.clone());
                }
            }
            Update::Edit(path) => {
                screen::edit(&path).unwrap_or_else(|it| self.show(Shown::Problem(it)))
            }
            Update::Idle => {
                self.is_working = false;
                self.chat.send(reader.message(self.is_typed).await?);
            }
            Update::Switched(records) => {
                for record in records {
                    match record {
                        Record::Turn(text) | Record::Steered(text) => {
                            progress(&format!("> {text}"))
                        }
                        Record::Message(Message::Assistant(reply)) if !reply.text.is_empty() => {
                            progress(&reply.text);
                        }
                        _ => {}
                    }
                }
            }
            Update::Unsent(_)
            | Update::Status(_)
            | Update::Diff(_)
            | Update::Commands(_)
            | Update::Names(_) => {}
        }
        Some(())
    }

    fn show(&mut self, shown: Shown) {
        match shown {
            Shown::Note(text) => progress(&text),
            Shown::Warning(text) => warn(&text),
            Shown::Text(text) | Shown::Markdown(text) | Shown::Diff(text) => match self.format {
                Format::Plain => print(&text),
                Format::Json => {
                    super::print_json(&serde_json::json!({"type": "output", "text": text}))
                }
            },
            Shown::Problem(problem) => {
                let Problem { exit, message, hint: advice } = &problem;
                self.code = *exit as u8;
                match self.format {
                    Format::Json => super::report(&problem, Format::Json),
                    Format::Plain => {
                        error(message);
                        advice.iter().for_each(|text| hint(text));
                    }
                }
            }
        }
    }
}

/// Reads a line only when one is wanted, so that an editor can have the terminal in between.
#[derive(Default)]
struct Reader {
    /// A read that was interrupted is still under way, and serves the next request.
    pending: Option<tokio::task::JoinHandle<Option<String>>>,
    /// A line to use before reading any.
    ahead: Option<String>,
}

impl Reader {
    async fn line(&mut self) -> Option<String> {
        let read = || {
            let mut bytes = Vec::new();
            (io::stdin().lock().read_until(b'\n', &mut bytes).ok()? > 0).then(|| {
                String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_end().to_owned()
            })
        };
        let line = self.pending.get_or_insert_with(|| tokio::task::spawn_blocking(read)).await;
        self.pending = None;
        line.ok()?
    }

    /// A line that ends in a backslash goes on in the next.
    async fn message(&mut self, prompts: bool) -> Option<String> {
        let mut message = self.ahead.take().unwrap_or_default();
        while message.is_empty() || message.ends_with('\\') {
            if message.pop().is_some() {
                message.push('\n');
            }
            write_stderr(if prompts { "> " } else { "" });
            match self.line().await {
                Some(line) => message += &line,
                None if message.is_empty() => return None,
                None => break,
            }
        }
        Some(message)
    }
}

/// The chosen position. A choice's first letter does as well as its number, where that is clear.
async fn choose(title: &str, labels: &[String], reader: &mut Reader) -> Option<usize> {
    let one_line = |text: &str| text.trim_end().replace('\n', "\\n");
    progress(&one_line(title));
    (1..)
        .zip(labels)
        .for_each(|(number, label)| progress(&format!("  {number}. {}", one_line(label))));
    loop {
        write_stderr(&format!("Choose 1 to {}, or Enter for none: ", labels.len()));
        let line = reader.line().await.filter(|line| !line.is_empty())?.to_lowercase();
        let numbered = line.parse::<usize>().ok().and_then(|it| it.checked_sub(1));
        let named = || labels.iter().position(|label| label.to_lowercase().starts_with(&line));
        if let Some(at) = numbered.or_else(named).filter(|at| *at < labels.len()) {
            return Some(at);
        }
    }
}

async fn ask(question: &Question, reader: &mut Reader) -> Answer {
    let hunks = match &question.detail {
        Detail::Diff(diff) => {
            write_stderr(&format!("{}\n", paint_diff(diff)));
            diff::hunks(diff)
        }
        Detail::Text(text) => {
            text.split('\n').for_each(|line| progress(&format!("  | {line}")));
            Vec::new()
        }
    };
    question.notes.iter().for_each(|note| progress(&note.replace('\n', "\\n")));
    let mut labels = Vec::from(["Yes", "No", "No, with a reason"].map(String::from));
    labels.extend((hunks.len() > 1).then(|| "Hunk by hunk".into()));
    labels.extend(question.always.iter().map(|rule| format!("Always ({rule})")));
    match choose(&question.title, &labels, reader).await {
        Some(0) => Answer::Once,
        None | Some(1) => Answer::No(None),
        Some(2) => {
            write_stderr("Why not? ");
            Answer::No(reader.line().await.filter(|reason| !reason.is_empty()))
        }
        Some(3) if hunks.len() > 1 => {
            let mut kept = Vec::new();
            for hunk in hunks {
                write_stderr(&format!("{}\n", paint_diff(hunk)));
                kept.push(choose("Apply this hunk?", &labels[..2], reader).await == Some(0));
            }
            Answer::Hunks(kept)
        }
        Some(_) => Answer::Always,
    }
}
