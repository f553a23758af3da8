//! The chat as plain lines, for pipes, dumb terminals and screen readers: text is only ever
//! appended, and choices are numbered.

use std::io::{self, BufRead, IsTerminal};
use std::mem::take;

use super::output::{Format, error, hint, print, progress, warn, write_stderr};
use super::signals::{Listener, Signal};
use super::style::paint_diff;
use super::{attached, desktop, editor, renderer, typing};
use crate::agent::{Event, Record};
use crate::chat::{Handle, MultipleChoice, Picked, Shown, Update, Updates};
use crate::config::Project;
use crate::platform::has_typed_line;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Mode;
use crate::provider::Message;
use crate::session::{Answer, Detail, Question};
use crate::workspace::diff;

/// What a slash command prints, as a line of `--json`.
#[derive(serde::Serialize)]
#[serde(tag = "type", rename = "output")]
struct CommandOutput {
    text: String,
}

const MOST_CHOICES: usize = 20;

/// Shows a chat until its input ends. For piped input, returns the exit code of the last line.
pub async fn run(project: &Project, chat: Handle, updates: Updates, format: Format) -> u8 {
    let is_typed = io::stdin().is_terminal();
    let (closing, mut ends) = (chat.closing(), Listener::to(Signal::End));
    let notifier = desktop::Notifier::new(project);
    let mut lines =
        Lines { notifier, project, chat, format, is_typed, state: State::Starting, code: 0 };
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
    state: State,
    notifier: desktop::Notifier,
    code: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The chat, or the line that was sent, has not begun yet.
    Starting,
    Working,
    Reading,
}

impl Lines<'_> {
    async fn follow(&mut self, mut updates: Updates) {
        let mut events = renderer(self.format, &self.project.settings.run);
        let mut interrupts = Listener::to(Signal::Interrupt);
        let mut reader = Reader::default();
        loop {
            let step = async {
                if self.state == State::Reading {
                    self.chat.send(reader.message(self.is_typed).await?);
                    self.notifier.saw_the_user();
                    self.state = State::Starting;
                }
                let update = updates.recv().await?;
                if let Update::Began(_) = update {
                    events = renderer(self.format, &self.project.settings.run);
                }
                self.take(update, &*events, &mut reader).await;
                Some(())
            };
            tokio::select! {
                going = step => if going.is_none() { return },
                () = interrupts.next() => if self.state == State::Working {
                    self.chat.interrupt();
                } else if !reader.draft.is_empty() {
                    reader.draft.clear();
                    progress("\nDropped.");
                } else {
                    self.code = Exit::Interrupted as u8;
                    return;
                },
            }
        }
    }

    async fn take(&mut self, update: Update, events: &dyn Fn(Event), reader: &mut Reader) {
        match update {
            Update::Began(_) => (self.state, self.code) = (State::Working, 0),
            Update::Event(event) => {
                if let Event::Result(summary) = &event {
                    self.code = if self.is_typed { 0 } else { summary.exit_code };
                }
                events(event);
            }
            Update::Show(shown) => self.show(shown),
            Update::Ask(question, reply) => {
                self.notifier.notify("A question is waiting.");
                drop(reply.send(ask(&question, &self.chat, reader).await));
                self.notifier.saw_the_user();
            }
            Update::Pick(question, reply) => drop(reply.send(pick(&question, reader).await)),
            Update::Attach(process, reply) => drop(reply.send(attached::run(*process))),
            Update::Choose { title, choices } => {
                let labels = choices
                    .iter()
                    .take(MOST_CHOICES)
                    .map(|it| format!("{}  {}", it.label, it.detail));
                let title = match choices.len().saturating_sub(MOST_CHOICES) {
                    0 => title,
                    more => format!("{title} ({more} more are not listed)"),
                };
                if let Some(at) = choose(&title, &labels.collect::<Vec<_>>(), reader).await {
                    reader.ahead = Some(choices[at].value.clone());
                }
            }
            Update::Edit(_) if !self.is_typed => {
                let problem =
                    Problem::usage("/edit needs a terminal, and this chat's input is piped");
                self.show(Shown::Problem(problem.hint("/read prints the file")));
            }
            Update::Edit(path) => {
                editor::edit(&path).unwrap_or_else(|it| self.show(Shown::Problem(it)))
            }
            Update::NoModel if self.is_typed => hint("/login sets a provider up here"),
            Update::SetUp(reply) if self.is_typed => {
                let _ = reply.send(desktop::set_up(&self.project.root));
            }
            Update::Copy(text) => self.show(desktop::copy(&text)),
            Update::ToggleVim => {
                self.show(Shown::Problem(Problem::usage("plain lines have no vi keys")));
            }
            Update::Idle => {
                if self.is_typed {
                    self.notifier.notify("The turn has ended.");
                }
                self.state = State::Reading;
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
            | Update::NoModel
            | Update::SetUp(_)
            | Update::Insert(_)
            | Update::Status(_)
            | Update::Diff(_)
            | Update::Commands(_)
            | Update::Names(_) => {}
        }
    }

    fn show(&mut self, shown: Shown) {
        match shown {
            Shown::Note(text) => progress(&text),
            Shown::Warning(text) => warn(&text),
            Shown::Text(text) | Shown::Markdown(text) | Shown::Diff(text) => match self.format {
                Format::Plain => print(&text),
                Format::Json => super::print_json(&CommandOutput { text }),
            },
            Shown::Problem(problem) => {
                let Problem { message, hint: advice, .. } = &problem;
                self.code = problem.exit() as u8;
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
    /// The start of the next message: pasted, or typed before a question.
    draft: String,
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

    /// A line that ends in a backslash goes on in the next, and a paste waits for an Enter of its own.
    async fn message(&mut self, is_typed: bool) -> Option<String> {
        if let Some(chosen) = self.ahead.take() {
            return Some(chosen);
        }
        self.recall_draft();
        loop {
            write_stderr(if is_typed { "> " } else { "" });
            let may_be_pasted = is_typed && !has_typed_line();
            let Some(line) = self.line().await else {
                return Some(take(&mut self.draft)).filter(|it| !is_typed && !it.is_empty());
            };
            self.draft += &line;
            if may_be_pasted {
                tokio::time::sleep(typing::AFTER_ENTER).await;
                let rest = typing::until_a_pause(typing::END_OF_PASTE).await;
                if !rest.trim().is_empty() {
                    self.draft.extend(["\n", rest.as_str()]);
                    self.recall_draft();
                    continue;
                }
            }
            if line.ends_with('\\') {
                self.draft.pop();
                self.draft.push('\n');
            } else if !self.draft.is_empty() {
                return Some(take(&mut self.draft).trim_end().to_owned());
            }
        }
    }

    /// What was typed before a question was meant as a message, and cannot answer it.
    async fn keep_typing(&mut self) {
        let typed = typing::until_a_pause(typing::PAUSE).await;
        if !typed.trim().is_empty() {
            self.draft += &typed;
        }
    }

    fn recall_draft(&self) {
        let held = match self.draft.lines().count() {
            0 => return,
            1 => self.draft.trim_end().to_owned(),
            lines => format!("{lines} lines"),
        };
        progress(&format!("\nNot sent yet: {held}\nAdd to it and press Enter; Ctrl-C drops it."));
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

async fn pick(question: &MultipleChoice, reader: &mut Reader) -> Picked {
    reader.keep_typing().await;
    progress(&question.title);
    (1..).zip(&question.choices).for_each(|(number, it)| progress(&format!("  {number}. {it}")));
    write_stderr(&format!("Choose 1 to {}, or answer in words: ", question.choices.len()));
    reader.line().await.map_or(Picked::Nothing, |line| question.read(&line))
}

async fn ask(question: &Question, chat: &Handle, reader: &mut Reader) -> Answer {
    reader.keep_typing().await;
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
    let may_accept_all =
        matches!(question.detail, Detail::Diff(_)) && chat.mode() == Mode::ConfirmEdits;
    labels.extend(may_accept_all.then(|| "Yes, and accept all edits for this chat".into()));
    match choose(&question.title, &labels, reader).await {
        Some(at) if may_accept_all && at + 1 == labels.len() => {
            chat.set_mode(Mode::AcceptEdits);
            Answer::Once
        }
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
