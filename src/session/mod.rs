//! What the tools of a run share, by how long it lasts. Opening a session starts nothing.

mod background;
mod commit;
mod conversation;
mod hook_state;
mod identity;
mod learning;
mod person;
mod process;
mod seen;
mod services;
mod suite_runs;
mod turn;
mod web;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

pub use background::{Background, BackgroundJob, keep_recent};
pub use commit::commit;
pub use conversation::ConversationState;
pub use hook_state::HookSession;
pub use identity::{claim_state, forget_the_gone};
pub use person::{Answer, Attendance, Detail, Person, Question};
pub use process::{LiveOutput, ProcessState};
pub use seen::{Knowledge, Seen};
pub use suite_runs::{ReportFile, Transcript};
pub use turn::{Caller, TurnState};
pub use web::{KnownSites, Searcher, WebRules, has_link};

use crate::config::Project;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::policy::{Mode, Permissions, Redactor, Scope, Secrets};
use crate::sandbox::{Sandbox, StandIn};
use crate::workspace::Workspace;

/// Tells the user something in passing.
pub type Notice = Arc<dyn Fn(String) + Send + Sync>;

/// One turn's view of a project.
pub struct Session {
    pub project: Project,
    pub workspace: Workspace,
    pub secrets: Secrets,
    pub redactor: Redactor,
    pub process: Arc<ProcessState>,
    pub conversation: Arc<ConversationState>,
    pub turn: TurnState,
    /// In a working copy, the session of the project itself.
    pub original: Option<Arc<Self>>,
}

impl Session {
    pub fn open(
        project: Project,
        task: &str,
        caller: Caller,
        attendance: Attendance,
        notice: Notice,
    ) -> Result<Arc<Self>, Problem> {
        let secrets = Secrets::of(&project)?;
        let sandbox = Sandbox::new(
            &project.root,
            &project.settings.run.add_dirs,
            &project.home,
            &project.settings.sandbox,
            &secrets,
            notice.clone(),
        );
        let redactor = Redactor::new(project.secret_values());
        Ok(Arc::new(Self {
            process: Arc::default(),
            conversation: ConversationState::new(sandbox, notice),
            turn: TurnState::new(&project, &redactor.redact(task), caller, attendance)?,
            workspace: open_workspace(&project)?,
            original: None,
            secrets,
            redactor,
            project,
        }))
    }

    /// The session of a chat's next turn. It has its own record of steps, and an interrupt of this
    /// one does not carry over.
    pub fn next_turn(
        &self,
        project: Project,
        task: &str,
        caller: Caller,
        attendance: Attendance,
    ) -> Result<Arc<Self>, Problem> {
        let redactor = Redactor::new(project.secret_values());
        let fresh = TurnState::new(&project, &redactor.redact(task), caller, attendance)?;
        Ok(Arc::new(Self {
            process: self.process.clone(),
            conversation: self.conversation.clone(),
            secrets: Secrets::of(&project)?,
            workspace: open_workspace(&project)?,
            turn: fresh.after(&self.turn),
            original: None,
            redactor,
            project,
        }))
    }

    /// A session in a working copy, with this one's rules and interrupt. It asks nobody: what a
    /// person approves is the copy's result.
    pub fn in_copy(
        self: &Arc<Self>,
        stand_in: StandIn,
        notice: Notice,
    ) -> Result<Arc<Self>, Problem> {
        let attendance = match self.turn.attendance {
            Attendance::Nobody => Attendance::Nobody,
            Attendance::Auto | Attendance::Person(_) => Attendance::Auto,
        };
        let sandbox = self.conversation.sandbox.with(stand_in.clone(), notice.clone())?;
        self.of_copy(&stand_in.copy, &stand_in.shared, sandbox, attendance, notice)
    }

    /// A session in a copy that stays at its own path, and has links to the `linked` folders. Where
    /// there is no sandbox, its commands need the same approval as this session's.
    pub fn beside(
        self: &Arc<Self>,
        copy: &Path,
        linked: Vec<PathBuf>,
    ) -> Result<Arc<Self>, Problem> {
        let attendance = match self.turn.attendance {
            Attendance::Nobody => Attendance::Nobody,
            Attendance::Auto => Attendance::Auto,
            Attendance::Person(_) => Attendance::Person(Box::new(person::SameAs(self.clone()))),
        };
        let notice: Notice = Arc::new(drop);
        let sandbox = self.conversation.sandbox.around(copy, linked, notice.clone());
        self.of_copy(copy, &[], sandbox, attendance, notice)
    }

    fn of_copy(
        self: &Arc<Self>,
        copy: &Path,
        shared: &[PathBuf],
        sandbox: Sandbox,
        attendance: Attendance,
        notice: Notice,
    ) -> Result<Arc<Self>, Problem> {
        let mut project = self.project.clone();
        project.root = copy.to_owned();
        let mut workspace = open_workspace(&project)?;
        workspace.stand_in_for(&self.project.root, shared);
        let secrets = self.secrets.at(copy);
        let fresh = TurnState::new(&project, "", self.turn.caller, attendance)?;
        let permissions = Mutex::new(self.permissions().clone());
        Ok(Arc::new(Self {
            process: self.process.clone(),
            conversation: ConversationState::new(sandbox, notice),
            turn: TurnState {
                cancel: self.turn.cancel.clone(),
                learning: self.turn.learning.clone(),
                permissions,
                ..fresh
            },
            original: Some(self.original.as_ref().unwrap_or(self).clone()),
            redactor: Redactor::new(project.secret_values()),
            workspace,
            secrets,
            project,
        }))
    }

    pub fn notify(&self, message: String) {
        (self.conversation.notice)(message);
    }

    /// For what is found anew at every step.
    pub fn notify_once(&self, message: String) {
        if self.process.notified.locked().insert(message.clone()) {
            self.notify(message);
        }
    }

    /// `None` when nobody can be asked, or the run is interrupted first.
    pub async fn ask(&self, question: Question) -> Option<Answer> {
        let Attendance::Person(person) = &self.turn.attendance else { return None };
        self.turn.cancel.run_until_cancelled(person.ask(question)).await
    }

    /// Waits until no other run of this project is in a step that may change any file. This one
    /// has the turn while the result lives.
    pub async fn command_turn(&self) -> Result<Arc<std::fs::File>, Problem> {
        let mut is_told = false;
        loop {
            if let Some(turn) = self.turn.recorder.try_command_turn()? {
                return Ok(turn);
            }
            if !std::mem::replace(&mut is_told, true) {
                self.notify("waiting for a command of another run in this project".into());
            }
            let pause = tokio::time::sleep(std::time::Duration::from_millis(25));
            if self.turn.cancel.run_until_cancelled(pause).await.is_none() {
                return Err(Problem::failed("not run: the run was interrupted"));
            }
        }
    }

    /// Records what changed since the last step, if a command was running on.
    pub fn finish_meanwhile(&self) {
        let meanwhile = self.conversation.meanwhile.locked().take();
        match meanwhile.map(crate::undo::Meanwhile::finish) {
            Some(Ok(Some((step, _))))
                if self.mode() == Mode::ConfirmEdits && !step.changes.is_empty() =>
            {
                let paths: Vec<_> = step.changes.into_iter().map(|change| change.path).collect();
                self.notify(format!(
                    "changed while a background command ran: {}; if that was not you, \
                     `snapcontext revert {}` takes it back",
                    crate::workspace::rel_path::name_some(&paths),
                    step.id
                ));
            }
            Some(Err(error)) => self.notify(format!("{error:#}")),
            _ => {}
        }
    }

    /// The files that the caller knows. What a person reads by hand, the model has not seen.
    pub fn seen(&self) -> &Arc<Seen> {
        match self.turn.caller {
            Caller::Model => &self.conversation.seen,
            Caller::Person => &self.turn.seen_by_hand,
        }
    }

    pub fn mode(&self) -> Mode {
        let settings = &self.project.settings.run;
        self.process.mode.get(self.turn.caller).unwrap_or(match self.turn.attendance {
            _ if settings.read_only => Mode::ReadOnly,
            Attendance::Nobody | Attendance::Person(_) if settings.confirm => Mode::ConfirmEdits,
            _ => Mode::AcceptEdits,
        })
    }

    pub fn permissions(&self) -> MutexGuard<'_, Permissions> {
        self.turn.permissions.locked()
    }

    /// A hint that offers `revert` only after a change, since it would else undo an earlier run.
    pub fn or_revert(&self, next_step: &str) -> String {
        if self.turn.recorder.changes().is_empty() {
            next_step.to_owned()
        } else {
            format!("{next_step}; `snapcontext revert` undoes the edits")
        }
    }

    /// What a direct command may read.
    pub fn scope(&self) -> Result<Scope, Problem> {
        let mut scope = Scope::of(&self.project)?;
        // No saved rule knows a working copy's folder.
        if self.original.is_some() {
            scope.secrets = self.secrets.clone();
        }
        Ok(scope)
    }

    /// Ends every process and container that the session started.
    pub async fn close(&self) {
        // A working copy only borrows the MCP servers.
        if let Some(servers) = self.process.mcp.get().filter(|_| self.original.is_none()) {
            servers.close().await;
        }
        self.conversation.close().await;
        self.finish_meanwhile();
        let retention = (&self.project.settings.undo).into();
        match self.turn.recorder.prune_if_due(retention) {
            Ok(true) => forget_the_gone(&self.project),
            Ok(false) => {}
            Err(error) => self.notify(format!("old snapshots could not be pruned: {error:#}")),
        }
        self.turn.stop_language_servers();
    }
}

fn open_workspace(project: &Project) -> Result<Workspace, Problem> {
    let mut workspace = Workspace::open(&project.root, &project.settings.run.add_dirs)?;
    if project.is_a_clone() {
        workspace.stand_in_for(project.root_of_rules(), &[]);
    }
    Ok(workspace)
}
