//! A front end's hold on a chat, from any thread.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::jobs::Order;
use super::names::Names;
use super::report::Reporter;
use super::sharing::PastedImages;
use super::{Attachment, Update, attach, commands};
use crate::agent::Steering;
use crate::platform::locked::Locked;
use crate::policy::Mode;
use crate::session::{Background, Session};

#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    arrived: Notify,
    closing: CancellationToken,
    steering: Steering,
    session: Arc<Session>,
    report: Reporter,
    names: Names,
    pasted: PastedImages,
}

#[derive(Default)]
struct Queue {
    lines: VecDeque<String>,
    attachments: Vec<Attachment>,
    /// Interrupts the line being handled.
    interrupt: Option<CancellationToken>,
    /// Whether that line is a turn of the agent, which further text can steer.
    is_turn: bool,
}

impl Handle {
    pub(super) fn new(session: Arc<Session>, report: Reporter, steering: Steering) -> Self {
        Self(Arc::new(Shared {
            queue: Mutex::default(),
            arrived: Notify::new(),
            closing: CancellationToken::new(),
            steering,
            names: Names::default(),
            pasted: PastedImages::default(),
            session,
            report,
        }))
    }

    /// Text steers a turn under way. Commands and images wait for its end.
    pub fn send(&self, line: String) {
        if commands::is_exit(&line) {
            return self.close();
        }
        let mut queue = self.queue();
        let order = commands::for_jobs(&line).filter(|_| queue.interrupt.is_some());
        if let Some(Ok(order)) = order.map(Order::read)
            && let Some(shown) = order.at_once(&self.0.session)
        {
            return self
                .0
                .report
                .show(shown.unwrap_or_else(|it| super::Shown::Warning(it.message)));
        }
        let is_text = !commands::is_command(&line) && !attach::names_an_image(&line);
        if queue.is_turn && is_text && queue.lines.is_empty() {
            self.0.steering.push(line);
        } else {
            queue.lines.push_back(line);
            self.0.arrived.notify_one();
        }
    }

    /// Sets what goes with the next message.
    pub fn attach(&self, attachments: Vec<Attachment>) {
        self.queue().attachments = attachments;
    }

    pub(super) fn take_attachments(&self) -> Vec<Attachment> {
        std::mem::take(&mut self.queue().attachments)
    }

    /// What was sent and has not been taken up yet.
    pub fn waiting(&self) -> Vec<String> {
        let queue = self.queue();
        self.0.steering.waiting().into_iter().chain(queue.lines.iter().cloned()).collect()
    }

    pub fn interrupt(&self) {
        self.queue().interrupt.iter().for_each(CancellationToken::cancel);
    }

    /// Interrupts the work, and ends the chat.
    pub fn close(&self) {
        self.0.closing.cancel();
    }

    pub fn closing(&self) -> CancellationToken {
        self.0.closing.clone()
    }

    pub fn mode(&self) -> Mode {
        self.0.session.mode()
    }

    pub fn set_mode(&self, mode: Mode) {
        self.0.session.process.mode.set(mode);
    }

    pub fn cycle_mode(&self) {
        match self.mode() {
            Mode::ConfirmEdits => self.set_mode(Mode::AcceptEdits),
            Mode::AcceptEdits => {
                // Accepting edits may have been only on the way, so `/plan` must not go back to it.
                self.0.session.process.mode.reset();
                self.set_mode(Mode::Plan);
            }
            Mode::Plan => self.set_mode(Mode::ReadOnly),
            Mode::ReadOnly => self.set_mode(Mode::ConfirmEdits),
        }
    }

    pub fn jobs(&self) -> &Background {
        &self.0.session.conversation.background
    }

    /// Asks for [`Update::Names`].
    pub fn want_names(&self) {
        let shared = self.0.clone();
        std::thread::spawn(move || shared.names.gather(&shared.session, &shared.report));
    }

    /// Asks for an [`Update::Insert`] that mentions the clipboard's image.
    pub fn paste_image(&self) {
        let shared = self.0.clone();
        tokio::spawn(async move {
            match shared.pasted.paste(&shared.session.project.root).await {
                Ok(mention) => shared.report.send(Update::Insert(mention + " ")),
                Err(problem) => shared.report.fail(problem),
            }
        });
    }

    pub(super) fn delete_pasted_images(&self) {
        self.0.pasted.delete();
    }

    /// Text without the secrets that may not be stored.
    pub fn redact(&self, text: &str) -> String {
        self.0.session.redactor.redact(text).into_owned()
    }

    /// The next line, and what interrupts it. `None` once the chat is closed.
    pub(super) async fn next(&self) -> Option<(String, CancellationToken)> {
        let mut is_idle = false;
        while !self.0.closing.is_cancelled() {
            {
                let mut queue = self.queue();
                if let Some(line) = queue.lines.pop_front() {
                    let interrupt = self.0.closing.child_token();
                    queue.interrupt = Some(interrupt.clone());
                    return Some((line, interrupt));
                }
            }
            if !std::mem::replace(&mut is_idle, true) {
                self.0.report.send(Update::Idle);
            }
            self.0.closing.run_until_cancelled(self.0.arrived.notified()).await;
        }
        None
    }

    /// From now until [`Self::settle`], text steers the agent.
    pub(super) fn steer(&self) {
        self.queue().is_turn = true;
    }

    /// Text that came too late to steer is the next line, unless the work was interrupted.
    pub(super) fn settle(&self) {
        let mut queue = self.queue();
        queue.is_turn = false;
        self.0.steering.take().into_iter().rev().for_each(|line| queue.lines.push_front(line));
        if queue.interrupt.take().is_some_and(|it| it.is_cancelled()) && !queue.lines.is_empty() {
            self.0.report.send(Update::Unsent(queue.lines.drain(..).collect()));
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.locked()
    }
}
