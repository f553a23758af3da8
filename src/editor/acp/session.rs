//! One session: the editor's orders go to a chat, and the chat's updates come back.

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, CurrentModeUpdate, McpServer, PromptResponse, SessionId, SessionModeId,
    SessionModeState, SessionUpdate, StopReason,
};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::modes::Way;
use super::relay::Relay;
use super::{Editor, error, prompt};
use crate::agent::{Conversations, Event, Stored};
use crate::chat;
use crate::chat::{Attended, Chat, Shown, Update, Updates};
use crate::config::Project;
use crate::editor::{Engine, fenced, with_hint};
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::{Exit, Stop};
use crate::policy::Mode;

pub(super) enum Order {
    Prompt(Vec<ContentBlock>, Responder),
    SetMode(SessionModeId, Responder),
    Cancel,
}

pub(super) struct Running {
    orders: mpsc::UnboundedSender<Order>,
    task: JoinHandle<()>,
}

impl Running {
    /// Where the session has ended, dropping the order answers it with an error.
    pub fn order(&self, order: Order) {
        self.orders.send(order).log_error();
    }

    pub async fn close(self) {
        drop(self.orders);
        self.task.await.log_error();
    }
}

pub(super) struct Session {
    editor: Editor,
    engine: Engine,
    updates: Updates,
    relay: Relay,
    way: &'static Way,
    /// What the settings say.
    usual: Mode,
    /// Shown with the next prompt, since editors drop text that comes between turns.
    warnings: Vec<String>,
    turn: Option<Turn>,
}

/// A prompt that waits for its answer.
struct Turn {
    responder: Responder,
    has_begun: bool,
    is_cancelled: bool,
    lacks_a_model: bool,
    problem: Option<Problem>,
}

impl Session {
    pub fn new(
        project: Project,
        attended: Attended,
        editor: Editor,
        servers: &[McpServer],
    ) -> Result<Self, Problem> {
        Self::open(project, attended, editor, servers, None)
    }

    pub fn load(
        project: Project,
        attended: Attended,
        editor: Editor,
        servers: &[McpServer],
    ) -> Result<Self, Problem> {
        let stored = Conversations::of(&project).open(&editor.session.0)?;
        Relay::new(editor.clone(), &project).replay(stored.conversation.records());
        Self::open(project, attended, editor, servers, Some(stored))
    }

    fn open(
        project: Project,
        attended: Attended,
        editor: Editor,
        servers: &[McpServer],
        stored: Option<Stored>,
    ) -> Result<Self, Problem> {
        let (relay, warnings) = (Relay::new(editor.clone(), &project), project.warnings.clone());
        let (mut chat, handle, updates) = Chat::open(project, attended)?;
        chat.offer_model_tools();
        chat.add_servers(super::servers::entries(servers));
        if stored.is_none() {
            chat.store_as(editor.session.to_string());
        }
        let usual = handle.mode();
        let engine = Engine::start(chat, handle, stored)?;
        let way = Way::of(usual);
        Ok(Self { editor, engine, updates, relay, way, usual, warnings, turn: None })
    }

    pub fn id(&self) -> SessionId {
        self.editor.session.clone()
    }

    pub fn modes(&self) -> SessionModeState {
        self.way.among_all()
    }

    pub fn spawn(self) -> Running {
        let (orders, inbox) = mpsc::unbounded_channel();
        Running { orders, task: tokio::spawn(self.run(inbox)) }
    }

    async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        let closing = self.engine.chat.closing();
        loop {
            tokio::select! {
                order = orders.recv() => match order {
                    Some(order) => self.obey(order),
                    None => break,
                },
                Some(update) = self.updates.recv() => self.take(update),
                () = closing.cancelled() => {
                    self.fail(Problem::failed("internal error: the session stopped"));
                    self.end_turn();
                    break;
                }
            }
        }
        self.cancel();
        self.end_turn();
        self.engine.stop().await;
    }

    fn obey(&mut self, order: Order) {
        let (responder, answer) = match order {
            Order::Cancel => return self.cancel(),
            Order::SetMode(id, responder) => (responder, self.set_mode(&id.0).map(|()| json!({}))),
            Order::Prompt(blocks, responder) => match self.send(blocks) {
                Ok(()) => {
                    self.turn = Some(Turn {
                        responder,
                        has_begun: false,
                        is_cancelled: false,
                        lacks_a_model: false,
                        problem: None,
                    });
                    return;
                }
                Err(problem) => (responder, Err(problem)),
            },
        };
        responder.respond_with_result(answer.map_err(|problem| error(&problem))).log_error();
    }

    fn send(&mut self, blocks: Vec<ContentBlock>) -> Result<(), Problem> {
        if self.turn.is_some() {
            return Err(Problem::usage("this session is still working on a prompt")
                .hint("wait for it, or cancel it"));
        }
        let (line, attachments) = prompt::read(blocks)?;
        if chat::needs_its_own_screen(&line) {
            return Err(Problem::usage("that command belongs to the terminal")
                .hint("use the editor's own list of sessions and files"));
        }
        let command = if chat::is_command(&line) { "" } else { self.way.command };
        self.engine.chat.attach(attachments);
        self.engine.chat.send(format!("{command}{line}"));
        Ok(())
    }

    fn set_mode(&mut self, id: &str) -> Result<(), Problem> {
        self.way = Way::named(id).ok_or_else(|| {
            Problem::usage(format!("there is no mode `{id}`"))
                .hint(format!("the modes are {}", Way::ids()))
        })?;
        self.engine.chat.set_mode(self.way.permissions.unwrap_or(self.usual));
        Ok(())
    }

    fn cancel(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.is_cancelled = true;
            self.engine.chat.interrupt();
        }
    }

    fn take(&mut self, update: Update) {
        let is_working = self.turn.as_ref().is_some_and(|turn| turn.has_begun);
        match update {
            Update::Began(_) => self.begin_turn(),
            Update::Commands(choices) => self.relay.commands(&choices),
            Update::Status(status) => self.relay.status(&status),
            Update::Ask(question, reply) => self.relay.calls.ask(question, reply),
            Update::Pick(question, reply) => self.relay.calls.pick(question, reply),
            Update::Event(Event::Notice { message }) if !is_working => self.warnings.push(message),
            // A missing model, for one, is reported again by the prompt that needs it.
            _ if !is_working => {}
            Update::Event(event) => {
                if let Event::Result(summary) = &event
                    && let Some(problem) = summary.problem()
                {
                    self.fail(problem);
                }
                self.relay.event("", event);
                self.follow_mode();
            }
            Update::Show(shown) => self.show(shown),
            Update::Choose { title, choices } => {
                let lines = choices.iter().map(|it| format!("{}  {}\n", it.value, it.detail));
                self.relay.note(&format!("{title}. Send one of these:"));
                self.relay.paragraph(&fenced("", &lines.collect::<String>()));
            }
            Update::NoModel => self.turn.iter_mut().for_each(|turn| turn.lacks_a_model = true),
            Update::Idle => self.end_turn(),
            _ => {}
        }
    }

    fn show(&mut self, shown: Shown) {
        match shown {
            Shown::Note(text) => self.relay.note(&text),
            Shown::Warning(text) => self.relay.note(&format!("warning: {text}")),
            Shown::Text(text) => self.relay.paragraph(&fenced("", &text)),
            Shown::Diff(diff) => self.relay.paragraph(&fenced("diff", &diff)),
            Shown::Markdown(text) => self.relay.paragraph(&text),
            Shown::Problem(problem) => self.fail(problem),
        }
    }

    fn fail(&mut self, problem: Problem) {
        if let Some(turn) = &mut self.turn {
            turn.problem = Some(problem);
        }
    }

    fn begin_turn(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        turn.has_begun = true;
        // A cancel that came before the chat took the line up had nothing to interrupt.
        if turn.is_cancelled {
            self.engine.chat.interrupt();
        }
        std::mem::take(&mut self.warnings).into_iter().for_each(|it| self.show(Shown::Warning(it)));
    }

    fn end_turn(&mut self) {
        let Some(Turn { responder, is_cancelled, lacks_a_model, problem, .. }) = self.turn.take()
        else {
            return;
        };
        let ending = match problem {
            _ if is_cancelled => Ok(StopReason::Cancelled),
            Some(problem) if lacks_a_model => Err(super::auth::required(&problem)),
            Some(problem) => self.ending(&problem),
            None => Ok(StopReason::EndTurn),
        };
        self.relay.end_turn();
        self.follow_mode();
        responder.respond_with_result(ending.map(|it| json!(PromptResponse::new(it)))).log_error();
    }

    /// `/mode` changes it, and so does a plan's approval.
    fn follow_mode(&mut self) {
        let mode = self.engine.chat.mode();
        if mode != self.way.permissions.unwrap_or(self.usual) {
            self.way = Way::of(mode);
            self.editor
                .update(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(self.way.id)));
        }
    }

    /// Work that is not done is still a turn. A fault of the settings or the provider is an error.
    fn ending(&mut self, problem: &Problem) -> Result<StopReason, Error> {
        if matches!(problem.exit(), Exit::Usage | Exit::Provider) {
            return Err(error(problem));
        }
        self.relay.note(&format!("not done: {}", with_hint(problem)));
        Ok(match problem.stop {
            Stop::StepLimit => StopReason::MaxTurnRequests,
            Stop::TokenLimit => StopReason::MaxTokens,
            Stop::ModelRefused => StopReason::Refusal,
            _ => StopReason::EndTurn,
        })
    }
}
