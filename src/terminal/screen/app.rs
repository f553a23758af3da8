//! The state that both renderers show, and how a chat's updates change it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use tokio::sync::oneshot;

use super::cell::{Call, Cell, Outcome};
use super::choosing::Choosing;
use super::composer::Composer;
use super::dialog::{Approval, Picker, Purpose, Stage};
use super::feed::Feed;
use super::pane::{Pager, Panes};
use crate::agent::{Event, Record, Summary, TODO_TOOL, Todo};
use crate::chat::{Choice, Handle, Prompts, Shown, Status, Update};
use crate::config::Project;
use crate::platform::stop::Stop;
use crate::policy::Mode;
use crate::provider::Message;
use crate::sandbox::{Finished, SandboxError};
use crate::session::LiveOutput;
use crate::terminal::desktop::{self, Notifier};
use crate::terminal::plain::some_of;
use crate::terminal::{countdown, plan, summary};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Inline,
    FullScreen,
}

/// What only the owner of the terminal can do.
pub enum Errand {
    Attach(Box<std::process::Command>, oneshot::Sender<Result<Finished, SandboxError>>),
    EditDraft,
    EditFile(PathBuf),
    /// In that project.
    SetUp(PathBuf, oneshot::Sender<bool>),
    Suspend,
    Ring,
    Redraw,
}

pub struct Work {
    pub since: Instant,
    pub doing: String,
    pub retry_due: Option<Instant>,
    /// The command that is running, and when that was heard.
    pub command: Option<(LiveOutput, Instant)>,
}

pub struct App {
    pub chat: Handle,
    pub view: View,
    pub feed: Feed,
    pub composer: Composer,
    pub status: Status,
    pub work: Option<Work>,
    /// The first is the one on show.
    pub approvals: VecDeque<Approval>,
    pub choosing: Option<Choosing>,
    /// What the model has listed in this turn.
    pub todos: Vec<Todo>,
    pub picker: Option<Picker>,
    pub pager: Option<Pager>,
    pub panes: Panes,
    /// Takes the status line's place until the next key.
    pub flash: Option<&'static str>,
    pub errands: Vec<Errand>,
    /// When a key last went into a draft that is still unsent.
    pub typed: Option<Instant>,
    pub notifier: Notifier,
    root: PathBuf,
    show_reasoning: bool,
    bell: bool,
}

impl App {
    pub fn new(project: &Project, chat: Handle, view: View) -> Self {
        let home = std::env::home_dir();
        let in_home = home.as_ref().and_then(|home| project.root.strip_prefix(home).ok());
        let root = in_home.map_or(project.root.clone(), |rest| PathBuf::from("~").join(rest));
        let mut feed = Feed::default();
        feed.push(Cell::Banner(root.display().to_string()));
        Self {
            composer: Composer::new(Prompts::of(project, chat.clone()), &project.settings.chat),
            chat,
            view,
            feed,
            status: Status::default(),
            work: None,
            approvals: VecDeque::new(),
            choosing: None,
            todos: Vec::new(),
            picker: None,
            pager: None,
            panes: Panes::default(),
            flash: None,
            errands: Vec::new(),
            typed: None,
            notifier: Notifier::new(project),
            root: project.root.clone(),
            show_reasoning: project.settings.run.show_reasoning,
            bell: project.settings.chat.bell,
        }
    }

    pub fn show(&mut self, shown: Shown) {
        self.feed.push(Cell::Shown(shown));
    }

    /// When the screen next changes by itself. While idle, never.
    pub fn next_change(&self) -> Option<Instant> {
        if let Some(choosing) = &self.choosing {
            return choosing.held_until;
        }
        match self.approvals.front().map(|approval| &approval.stage) {
            Some(Stage::Waiting(until)) => Some(*until),
            Some(_) => None,
            None => self.work.as_ref().map(|_| Instant::now() + super::footer::SPIN),
        }
    }

    pub fn pass_time(&mut self) {
        if let Some(choosing) = &mut self.choosing {
            choosing.held_until.take_if(|until| *until <= Instant::now());
        }
        if let Some(approval) = self.approvals.front_mut()
            && matches!(approval.stage, Stage::Waiting(until) if until <= Instant::now())
        {
            approval.stage = Stage::Asking;
        }
    }

    /// Puts the first question's subject on the screen.
    pub fn propose(&mut self) {
        if let Some(approval) = self.approvals.front_mut() {
            approval.hold(self.typed);
            approval.edits_are_asked = self.chat.mode() == Mode::ConfirmEdits;
            self.notifier.notify("A question is waiting.");
            self.feed.push(Cell::Proposal(approval.question.clone()));
            self.panes.follow();
            self.ring();
        }
    }

    fn ring(&mut self) {
        self.errands.extend(self.bell.then_some(Errand::Ring));
    }

    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Began(line) => {
                self.feed.push(Cell::User(self.chat.redact(&line)));
                let doing = "Working".into();
                self.work =
                    Some(Work { since: Instant::now(), doing, retry_due: None, command: None });
                self.approvals.clear();
            }
            Update::Event(event) => self.observe(event),
            Update::Show(shown) => self.show(shown),
            Update::Ask(question, reply) => {
                self.approvals.push_back(Approval::new(question, reply));
                if self.approvals.len() == 1 {
                    self.propose();
                }
            }
            Update::Pick(question, reply) => {
                self.choosing = Some(Choosing::new(question, reply, self.typed));
                self.notifier.notify("A question is waiting.");
                self.panes.follow();
                self.ring();
            }
            Update::Attach(process, reply) => self.errands.push(Errand::Attach(process, reply)),
            Update::Choose { title, choices } => {
                self.picker = Some(Picker::new(title, choices, Purpose::Send));
            }
            Update::Edit(path) => self.errands.push(Errand::EditFile(path)),
            Update::NoModel => {
                let choices = vec![
                    Choice::new("Set one up now", "pick a provider, and give its key", "/login"),
                    Choice::new("Show the commands", "many need no model", "/help"),
                ];
                let title = "No model is set up".into();
                // Someone who is typing would lose their keys to it.
                if self.composer.is_empty() {
                    self.picker = Some(Picker::new(title, choices, Purpose::Send));
                }
            }
            Update::SetUp(reply) => self.errands.push(Errand::SetUp(self.root.clone(), reply)),
            Update::Copy(text) => self.show(desktop::copy(&text)),
            Update::Insert(text) => self.composer.draft.insert(&text),
            Update::ToggleVim => {
                let note = self.composer.toggle_vim();
                self.show(Shown::Note(note.into()));
            }
            Update::Idle => {
                self.choosing = None;
                if self.work.take().is_some() {
                    self.notifier.notify("The turn has ended.");
                }
                self.approvals.clear();
                self.feed.running.clear();
                self.feed.close();
            }
            Update::Unsent(mut lines) => {
                lines.extend(Some(self.composer.text()).filter(|own| !own.is_empty()));
                self.composer.set(&lines.join("\n"));
            }
            Update::Switched(records) => {
                if self.view == View::FullScreen {
                    self.feed.clear();
                }
                self.panes.follow();
                records.into_iter().for_each(|record| self.replay(record));
                self.feed.running.clear();
            }
            Update::Status(status) => {
                self.panes.set_files(&status.files);
                self.status = *status;
            }
            Update::Diff(diff) => self.panes.set_diff(diff),
            Update::Commands(commands) => self.composer.offer_commands(commands),
            Update::Names(names) => self.composer.offer_names(names),
        }
    }

    fn observe(&mut self, event: Event) {
        if let Some((work, due)) = self.work.as_mut().zip(countdown::retry_due(&event)) {
            work.retry_due = Some(due);
        }
        let is_aside = matches!(event, Event::Notice { .. } | Event::Within { .. });
        if let Some(work) = self.work.as_mut().filter(|_| !is_aside) {
            work.command = None;
        }
        match event {
            Event::CommandOutput(live) => {
                if let Some(work) = &mut self.work {
                    work.command = Some((live, Instant::now()));
                }
            }
            Event::Context { files, instructions, .. } => {
                let paths = instructions.into_iter().chain(files.into_iter().map(|it| it.path));
                let paths: Vec<String> = paths.collect();
                if !paths.is_empty() {
                    self.show(Shown::Note(format!("context: {}", some_of(paths))));
                }
            }
            Event::ContextUse(_) => self.doing("Thinking"),
            Event::Text { text } => {
                self.doing("Writing");
                self.feed.stream(Cell::Reply(text));
            }
            Event::Reasoning { text } if self.show_reasoning => {
                self.feed.stream(Cell::Reasoning(text))
            }
            Event::Retry { attempt, wait_seconds, reason } => {
                self.feed.retract();
                self.show(Shown::Warning(format!(
                    "{reason}; retry {attempt} in {wait_seconds:.1} s"
                )));
            }
            Event::Reply { .. } => self.feed.close(),
            Event::Todos { items } => self.todos = items,
            // The list itself is on the screen.
            Event::ToolCall { name, .. } if name == TODO_TOOL => {}
            Event::ToolCall { id, name, arguments } => {
                self.doing("Working");
                self.feed.running.push(Call { id, name, arguments });
            }
            Event::ToolResult { id, ok, output, diff, .. } => {
                self.feed.finish_call(&id, Outcome { ok, output, diff, was_proposed: false });
            }
            Event::TestsStarted { command, .. } | Event::CheckStarted { command } => {
                self.doing(&format!("Testing: {command}"))
            }
            Event::Proving { run } => self.doing(&format!("Proving: {run}")),
            Event::Tests(run) => {
                self.panes.set_tests(&run);
                self.feed.push(Cell::Tests(run));
            }
            Event::Notice { message } => self.show(Shown::Note(message)),
            Event::Compacted { before, after } => {
                self.show(Shown::Note(format!("Compacted from about {before} to {after} tokens.")));
            }
            Event::Steered { text } => self.feed.push(Cell::User(text)),
            Event::Plan { steps } => {
                self.show(Shown::Text(plan::tree(&steps)));
                self.panes.set_plan(steps);
            }
            Event::Step(step) => {
                self.show(Shown::Note(plan::state(&step).1));
                self.panes.set_step(*step);
            }
            Event::Within { name, event } => self.observe_within(&name, *event),
            Event::Result(summary) => self.conclude(*summary),
            Event::Start { .. } | Event::Reasoning { .. } => {}
        }
    }

    /// Steps and sub-agents may run side by side, so their calls are shown and their words are not.
    fn observe_within(&mut self, agent: &str, event: Event) {
        match event {
            Event::ToolCall { id, name, arguments } => {
                let (id, name) = (format!("{agent}/{id}"), format!("[{agent}] {name}"));
                self.feed.running.push(Call { id, name, arguments });
            }
            Event::ToolResult { id, name, ok, output, diff } => {
                self.observe(Event::ToolResult {
                    id: format!("{agent}/{id}"),
                    name,
                    ok,
                    output,
                    diff,
                });
            }
            Event::Notice { message } => self.show(Shown::Note(format!("[{agent}] {message}"))),
            Event::Tests(_) | Event::Retry { .. } => self.observe(event),
            _ => self.doing(&format!("Working: {agent}")),
        }
    }

    fn doing(&mut self, what: &str) {
        self.work.iter_mut().for_each(|work| what.clone_into(&mut work.doing));
    }

    fn conclude(&mut self, summary: Summary) {
        self.choosing = None;
        if !self.todos.is_empty() {
            let items = std::mem::take(&mut self.todos);
            self.show(Shown::Note(items.iter().map(|item| format!("{item}\n")).collect()));
        }
        if !summary.changes.is_empty() {
            let changed = some_of(summary::described(&summary.changes));
            self.show(Shown::Note(format!("changed: {changed}  (/diff, /undo)")));
        }
        summary::cautions(&summary).into_iter().for_each(|text| self.show(Shown::Warning(text)));
        summary::evidence(&summary).into_iter().for_each(|it| self.feed.push(Cell::Receipt(it)));
        if summary.stop == Stop::Interrupted {
            return self.show(Shown::Note("Interrupted.".into()));
        }
        // Someone who has just declined an edit does not need to be told so as an error.
        let problem = summary.problem().filter(|it| it.stop != Stop::ChangesRefused);
        let headline = summary.proof.as_ref().map(|proof| proof.headline());
        if let Some(problem) = problem.filter(|it| Some(&it.message) != headline.as_ref()) {
            self.show(Shown::Problem(problem));
        }
        self.ring();
    }

    fn replay(&mut self, record: Record) {
        match record {
            Record::Turn(text) | Record::Steered(text) => self.feed.push(Cell::User(text)),
            Record::Message(Message::Assistant(reply)) => {
                self.feed.stream(Cell::Reply(reply.text));
                self.feed.close();
                self.feed.running.extend(reply.calls.into_iter().map(|call| {
                    let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                    Call { id: call.id, name: call.name, arguments }
                }));
            }
            Record::Message(Message::ToolResults(results)) => {
                for result in results {
                    let outcome = Outcome {
                        ok: !result.is_error,
                        output: result.content,
                        ..Outcome::default()
                    };
                    self.feed.finish_call(&result.call_id, outcome);
                }
            }
            _ => {}
        }
    }
}
