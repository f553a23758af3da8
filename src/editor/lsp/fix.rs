//! "Fix with SnapContext": one turn of a chat about a diagnostic, with the gate's questions put
//! to the editor.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use tokio::task::JoinHandle;
use tower_lsp::{Client, lsp_types as lsp};

use crate::agent::Event;
use crate::chat::{Attachment, Attended, Chat, Handle, Shown, Update, Updates};
use crate::config::Project;
use crate::editor::{Engine, Projects, outcome, with_hint};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::session::{Answer, Detail, Question};
use crate::terminal;
use crate::workspace::text;

pub(super) const COMMAND: &str = "snapcontext.fixDiagnostic";
/// The lines on each side of a diagnostic that go with the task.
const LINES_AROUND: u32 = 40;
const LONGEST_MESSAGE: usize = 4_000;

pub(super) fn actions(uri: &lsp::Url, context: lsp::CodeActionContext) -> lsp::CodeActionResponse {
    let is_wanted = context.only.is_none_or(|kinds| kinds.contains(&lsp::CodeActionKind::QUICKFIX));
    let action = |diagnostic: lsp::Diagnostic| {
        let first_line = diagnostic.message.lines().next().unwrap_or_default();
        let title = format!("Fix with SnapContext: {first_line:.80}");
        let arguments = Some(vec![json!(uri), json!(diagnostic)]);
        lsp::CodeActionOrCommand::CodeAction(lsp::CodeAction {
            command: Some(lsp::Command::new(title.clone(), COMMAND.into(), arguments)),
            title,
            kind: Some(lsp::CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![diagnostic]),
            ..Default::default()
        })
    };
    context.diagnostics.into_iter().filter(|_| is_wanted).map(action).collect()
}

pub(super) fn arguments(
    asked: lsp::ExecuteCommandParams,
) -> Result<(lsp::Url, lsp::Diagnostic), Problem> {
    let read = serde_json::from_value(asked.arguments.into()).ok();
    read.filter(|_| asked.command == COMMAND).ok_or_else(|| {
        Problem::usage(format!("the one command is {COMMAND}, with a URI and a diagnostic"))
    })
}

pub(super) struct Task {
    line: String,
    code: Attachment,
}

/// The agent edits the disk, so an unsaved `buffer` would be at odds with its work.
pub(super) fn task(
    project: &Project,
    path: &str,
    buffer: Option<&str>,
    diagnostic: &lsp::Diagnostic,
) -> Result<Task, Problem> {
    let saved = std::fs::read(project.root.join(path)).ok().and_then(|it| text::decode(&it));
    let is_saved = |buffer: &str| {
        let lines = buffer.trim_start_matches('\u{feff}').lines();
        saved.as_ref().is_some_and(|saved| saved.text.lines().eq(lines))
    };
    if !buffer.is_none_or(is_saved) {
        return Err(Problem::failed(format!("{path} differs from the file on disk"))
            .hint("save or reload it, then ask again"));
    }
    let lsp::Diagnostic { range, source, message, .. } = diagnostic;
    let (first, last) = (range.start.line.saturating_add(1), range.end.line.saturating_add(1));
    let reporter = source.as_deref().unwrap_or("the editor");
    let message = format!("{message:.LONGEST_MESSAGE$}");
    let line = prompt!(editor::fix_diagnostic, reporter, path, first, message);
    let around =
        (first.saturating_sub(LINES_AROUND).max(1), last.max(first).saturating_add(LINES_AROUND));
    Ok(Task { line, code: Attachment::File { path: path.into(), lines: Some(around) } })
}

/// Runs one fix at a time.
pub(super) struct Fixer {
    projects: Projects,
    attended: Attended,
    shows_progress: AtomicBool,
    last: Mutex<Option<(Handle, JoinHandle<()>)>>,
}

impl Fixer {
    pub fn new(projects: Projects, attended: Attended) -> Self {
        Self { projects, attended, shows_progress: AtomicBool::new(false), last: Mutex::default() }
    }

    pub fn show_progress(&self, can: bool) {
        self.shows_progress.store(can, Ordering::Relaxed);
    }

    /// Returns at once, since editors give a command only seconds.
    pub fn start(&self, client: Client, folder: &Path, task: Task) -> Result<(), Problem> {
        let mut last = self.last.locked();
        if last.as_ref().is_some_and(|(chat, _)| !chat.closing().is_cancelled()) {
            return Err(
                Problem::failed("another fix is under way").hint("wait for it, or cancel it")
            );
        }
        // Loaded afresh, since `snapcontext init` may have run while the editor was open.
        let (chat, handle, updates) = Chat::open((self.projects)(folder)?, self.attended)?;
        handle.attach(vec![task.code]);
        handle.send(task.line);
        let engine = Engine::start(chat, handle.clone(), None)?;
        let progress = Progress { client, token: None };
        let follower =
            follow(engine, updates, progress, self.shows_progress.load(Ordering::Relaxed));
        *last = Some((handle, tokio::spawn(follower)));
        Ok(())
    }

    pub async fn stop(&self) {
        let last = self.last.locked().take();
        if let Some((chat, follower)) = last {
            chat.close();
            follower.await.log_error();
        }
    }
}

async fn follow(
    engine: Engine,
    mut updates: Updates,
    mut progress: Progress,
    shows_progress: bool,
) {
    let (client, closing) = (progress.client.clone(), engine.chat.closing());
    let mut report = (lsp::MessageType::WARNING, "the fix was interrupted".to_owned());
    let work = async {
        if shows_progress {
            progress.begin().await;
        }
        while let Some(update) = updates.recv().await {
            match update {
                Update::Ask(question, reply) => {
                    // Apart, since tower-lsp panics on an answer that nobody waits for.
                    let client = client.clone();
                    tokio::spawn(async move { reply.send(ask(&client, question).await) });
                }
                Update::Event(Event::ToolCall { name, arguments, .. }) => {
                    progress.report(format!("{name} {}", terminal::subject(&arguments))).await;
                }
                Update::Event(Event::Notice { message })
                | Update::Show(Shown::Warning(message)) => {
                    client.log_message(lsp::MessageType::WARNING, message).await;
                }
                Update::Event(Event::Result(summary)) => {
                    let problem = summary.problem().map(|it| with_hint(&it));
                    let kind = problem
                        .as_ref()
                        .map_or(lsp::MessageType::INFO, |_| lsp::MessageType::ERROR);
                    let said = problem.unwrap_or_else(|| summary.answer.clone());
                    report = (kind, [vec![said], outcome(&summary)].concat().join("\n"));
                }
                Update::Show(Shown::Problem(problem)) => {
                    report = (lsp::MessageType::ERROR, with_hint(&problem));
                }
                Update::Idle => break,
                _ => {}
            }
        }
    };
    closing.run_until_cancelled(work).await;
    engine.stop().await;
    progress.send(lsp::WorkDoneProgress::End(Default::default())).await;
    client.show_message(report.0, format!("SnapContext: {}", report.1)).await;
}

/// Anything but a clear yes is a no.
async fn ask(client: &Client, question: Question) -> Answer {
    let (Detail::Diff(detail) | Detail::Text(detail)) = question.detail;
    let message = [vec![question.title, detail], question.notes].concat().join("\n");
    let always = question.always.map(|rule| (format!("Always ({rule})"), Answer::Always));
    let choices = [("Yes".into(), Answer::Once), ("No".into(), Answer::No(None))];
    let choices: Vec<(String, Answer)> = choices.into_iter().chain(always).collect();
    let item = |(title, _): &(String, Answer)| lsp::MessageActionItem {
        title: title.clone(),
        properties: Default::default(),
    };
    let items = Some(choices.iter().map(item).collect());
    let chosen = client.show_message_request(lsp::MessageType::WARNING, message, items).await;
    let chosen = chosen.ok().flatten().map(|item| item.title);
    let found = choices.into_iter().find(|(title, _)| Some(title) == chosen.as_ref());
    found.map_or(Answer::No(None), |(_, answer)| answer)
}

struct Progress {
    client: Client,
    /// `None` where the editor shows no progress.
    token: Option<lsp::ProgressToken>,
}

impl Progress {
    async fn begin(&mut self) {
        let token = lsp::ProgressToken::String(format!("snapcontext-{}", fastrand::u32(..)));
        let (client, asked) =
            (self.client.clone(), lsp::WorkDoneProgressCreateParams { token: token.clone() });
        let create =
            async move { client.send_request::<lsp::request::WorkDoneProgressCreate>(asked).await };
        self.token = matches!(tokio::spawn(create).await, Ok(Ok(()))).then_some(token);
        let (title, cancellable) = ("Fix with SnapContext".into(), Some(true));
        let begin = lsp::WorkDoneProgressBegin { title, cancellable, ..Default::default() };
        self.send(lsp::WorkDoneProgress::Begin(begin)).await;
    }

    async fn report(&self, message: String) {
        let report = lsp::WorkDoneProgressReport { message: Some(message), ..Default::default() };
        self.send(lsp::WorkDoneProgress::Report(report)).await;
    }

    async fn send(&self, progress: lsp::WorkDoneProgress) {
        let Some(token) = self.token.clone() else { return };
        let value = lsp::ProgressParamsValue::WorkDone(progress);
        let sent = lsp::ProgressParams { token, value };
        self.client.send_notification::<lsp::notification::Progress>(sent).await;
    }
}
