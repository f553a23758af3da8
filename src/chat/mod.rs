//! A chat: each line that a person sends is a turn of the one loop, a slash command or a shell
//! command. It prints nothing; a front end sends lines through a [`Handle`] and shows [`Update`]s.

mod attach;
mod by_hand;
mod catalogue;
mod commands;
mod conversation;
mod custom;
mod handed;
mod handle;
mod jobs;
mod mcp;
mod model_tools;
mod models;
mod names;
mod planning;
mod proving;
mod report;
mod reviewing;
mod rewind;
mod rules;
mod servers;
mod set_up;
mod sharing;
mod tools;
mod turn;
mod typed_lines;
mod update;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use attach::dropped_image;
pub use commands::{is_command, needs_its_own_screen};
pub use custom::files as own_commands;
pub use handed::Attachment;
pub use handle::Handle;
pub use proving::Testing;
pub use typed_lines::Prompts;
pub use update::{Choice, MultipleChoice, Picked, Shown, Status, Update};

use report::Reporter;
use servers::Servers;

use crate::agent::Stored;
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::provider::Image;
use crate::run::{self, FrontEnd, NetChange, Runner};
use crate::session::Session;

pub type Updates = mpsc::UnboundedReceiver<Update>;

/// Who answers the gate's questions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attended {
    ByAPerson,
    Auto,
    ByNobody,
}

pub struct Chat {
    /// Its session is that of the line being handled.
    runner: Runner,
    attended: Attended,
    testing: Testing,
    /// Whether the front end can lend its terminal to a command.
    has_terminal: bool,
    servers: Servers,
    handle: Handle,
    report: Reporter,
    changes: NetChange,
    /// A conversation to go on with, once it is needed.
    stored: Option<Stored>,
    /// The conversations that this chat has worked on and left.
    counted: Vec<String>,
    /// Files that go with a message whenever the model does not know them as they are.
    pinned: BTreeSet<String>,
    /// What goes with the next message.
    notes: Vec<String>,
    images: Vec<Image>,
}

impl Chat {
    /// Starts nothing until [`Self::serve`].
    pub fn open(project: Project, attended: Attended) -> Result<(Self, Handle, Updates), Problem> {
        let (sender, updates) = mpsc::unbounded_channel();
        let report = Reporter::new(sender);
        let front_end = FrontEnd::new(report.events());
        let steering = front_end.steering.clone();
        let mut runner = Runner::open(project, "chat", report.attendance(attended), front_end)?;
        runner.enter()?;
        let handle = Handle::new(runner.session().clone(), report.clone(), steering);
        let chat = Self {
            runner,
            attended,
            testing: Testing::WhenAsked,
            has_terminal: false,
            servers: Servers::new(report.clone()),
            handle: handle.clone(),
            report,
            changes: NetChange::default(),
            stored: None,
            pinned: BTreeSet::new(),
            counted: Vec::new(),
            notes: Vec::new(),
            images: Vec::new(),
        };
        Ok((chat, handle, updates))
    }

    /// Handles lines until the chat is closed. Returns the id of the stored conversation.
    pub async fn serve(mut self, stored: Option<Stored>) -> Option<String> {
        let closing = self.handle.closing();
        // Also after a panic, the front end learns that the chat is over.
        let _closes = closing.clone().drop_guard();
        self.report.send(Update::Commands(self.command_choices()));
        self.look_around();
        stored.into_iter().for_each(|stored| self.go_on_with(stored));
        // A line that is already waiting, or piped in, reports a missing model itself.
        let is_watched = self.attended == Attended::ByAPerson && self.handle.waiting().is_empty();
        if let Some(Err(problem)) = closing.run_until_cancelled(self.measure()).await
            && is_watched
        {
            self.fail("", problem);
        }
        while let Some((line, interrupt)) = self.next_line().await {
            self.report.send(Update::Began(line.clone()));
            if let Err(problem) = self.attend_to(&line, &interrupt).await {
                self.fail(&line, problem);
            }
            self.handle.settle();
            self.look_around();
        }
        self.handle.delete_pasted_images();
        self.runner.close().await;
        self.conversation_id()
    }

    async fn attend_to(
        &mut self,
        line: &str,
        interrupt: &CancellationToken,
    ) -> Result<(), Problem> {
        // A key may have been stored meanwhile, from another terminal.
        if self.report.status().model.is_none() {
            self.reread_model_settings()?;
        }
        // A budget of tokens or cost is for the whole chat, so each turn gets what is left of it.
        let mut project = self.runner.project.clone();
        self.report.status().spent.deduct_from(&mut project.settings.run);
        self.runner.next_turn(project, line, self.report.attendance(self.attended))?;
        let (session, report) = (self.session().clone(), self.report.clone());
        let changes = self.changes.clone();
        let follow = async {
            loop {
                report.edited().await;
                report.judge(&session.project);
                report.send(Update::Diff(changes.diff(&session).await));
            }
        };
        let work = async {
            let outcome = self.dispatch(line).await;
            self.servers.offer(&session).await;
            outcome
        };
        let outcome = tokio::select! {
            outcome = run::interruptible(&session, interrupt, work) => outcome,
            () = follow => Ok(()),
        };
        report.send(Update::Diff(changes.diff(&session).await));
        outcome
    }

    fn session(&self) -> &Arc<Session> {
        self.runner.session()
    }

    /// With the model and effort that were chosen during the chat.
    fn project(&self) -> &Project {
        &self.runner.project
    }

    /// Updates what the status line says of the sandbox and, in the background, of the verdict.
    fn look_around(&self) {
        let settings = &self.project().settings.sandbox;
        let sandbox = match self.session().conversation.sandbox.running() {
            _ if settings.disposable_environment || settings.sandbox == Some(false) => None,
            Some(kind) => Some(format!("{kind:?}")),
            None => Some(format!("{:?}", settings.sandbox_backend)),
        };
        self.report
            .update(|status| status.sandbox = sandbox.map_or("off".into(), |it| it.to_lowercase()));
        self.report.judge(self.project());
    }
}
