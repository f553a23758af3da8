//! Tool calls and questions as the editor shows them.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    Diff, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, SessionUpdate, ToolCall, ToolCallContent, ToolCallId,
    ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use serde_json::Value;
use tokio::sync::oneshot;

use super::Editor;
use super::diffs::{self, Patch};
use crate::chat::{MultipleChoice, Picked};
use crate::config::Project;
use crate::editor::fenced;
use crate::session::{Answer, Detail, LiveOutput, Question};
use crate::terminal;
use crate::workspace::text;

/// A larger file is shown as its hunks alone.
const LARGEST_WHOLE_FILE: u64 = 256 << 10;
const LONGEST_IN_TITLE: usize = 200;

/// The step or sub-agent that makes a call (empty for the conversation itself), and its own id.
pub(super) type Key = (String, String);

#[derive(Clone, Copy)]
enum Moment {
    BeforeTheChange,
    AfterTheChange,
}

pub(super) struct Calls {
    editor: Editor,
    root: PathBuf,
    other_roots: Vec<PathBuf>,
    open: Vec<(Key, ToolCallId)>,
}

impl Calls {
    pub fn new(editor: Editor, project: &Project) -> Self {
        let other_roots = project.settings.run.add_dirs.iter().flat_map(|it| it.canonicalize());
        let other_roots = other_roots.collect();
        Self { editor, root: project.root.clone(), other_roots, open: Vec::new() }
    }

    pub fn begin(&mut self, key: Key, tool: &str, arguments: Value) {
        let caller = if key.0.is_empty() { String::new() } else { format!("[{}] ", key.0) };
        let title = format!("{caller}{tool} {}", terminal::subject(&arguments));
        let place = arguments["path"].as_str().map(|it| ToolCallLocation::new(self.root.join(it)));
        // Some models number their calls afresh in each reply.
        let id = new_id();
        let call = ToolCall::new(id.clone(), title.trim_end())
            .kind(kind_of(tool))
            .status(ToolCallStatus::InProgress)
            .locations(Vec::from_iter(place))
            .raw_input(arguments);
        self.editor.update(SessionUpdate::ToolCall(call));
        self.open.push((key, id));
    }

    /// Of calls that run side by side, it is not known whose output this is.
    pub fn show_output(&self, live: &LiveOutput) {
        if let [(_, id)] = &self.open[..] {
            let tail = if live.tail.is_empty() { String::new() } else { fenced("", &live.tail) };
            let text = format!("{tail}running for {} s", live.seconds);
            let fields = ToolCallUpdateFields::new().content(vec![text.into()]);
            self.editor
                .update(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.clone(), fields)));
        }
    }

    pub fn end(&mut self, key: &Key, ok: bool, output: &str, diff: Option<&str>) {
        let Some(at) = self.open.iter().position(|(open, _)| open == key) else { return };
        let mut content = diff.map_or_else(Vec::new, |it| self.shown(it, Moment::AfterTheChange));
        content.extend((!output.is_empty()).then(|| fenced("", output).into()));
        let fields = ToolCallUpdateFields::new().status(status(ok)).content(content);
        let update = ToolCallUpdate::new(self.open.remove(at).1, fields);
        self.editor.update(SessionUpdate::ToolCallUpdate(update));
    }

    /// Ends the calls that an interrupt left without a result.
    pub fn abandon(&mut self) {
        while let Some((key, _)) = self.open.first().cloned() {
            self.end(&key, false, "", None);
        }
    }

    /// The question belongs to the call that is under way.
    pub fn pick(&self, question: MultipleChoice, reply: oneshot::Sender<Picked>) {
        if let Some((_, id)) = self.open.last() {
            super::choices::ask(&self.editor, id.clone(), question, reply);
        }
    }

    /// Anything but a clear yes is a no.
    pub fn ask(&self, question: Question, reply: oneshot::Sender<Answer>) {
        let (mut title, mut content) = (question.title, Vec::new());
        let kind = match &question.detail {
            Detail::Diff(diff) => {
                content.extend(self.shown(diff, Moment::BeforeTheChange));
                Some(ToolKind::Edit)
            }
            Detail::Text(text) => {
                // Some editors show the title alone.
                if text.len() <= LONGEST_IN_TITLE && !text.contains('\n') {
                    title = format!("{title} {text}");
                }
                content.push(fenced("", text).into());
                None
            }
        };
        content.extend(question.notes.iter().map(|note| terminal::literal(note).into()));
        let editor = self.editor.clone();
        // A question that belongs to no one call, such as a plan's, stands as a call of its own.
        let (id, stands_alone) = match &self.open[..] {
            [((caller, _), id)] if caller.is_empty() => (id.clone(), false),
            _ => (new_id(), true),
        };
        if stands_alone {
            editor.update(SessionUpdate::ToolCall(ToolCall::new(id.clone(), &title)));
        }
        let fields = ToolCallUpdateFields::new()
            .title(title)
            .kind(kind)
            .status(ToolCallStatus::Pending)
            .content(content);
        let call = ToolCallUpdate::new(id.clone(), fields);
        let offers_always = question.always.is_some();
        let request =
            RequestPermissionRequest::new(editor.session.clone(), call, options(question.always));
        let sent = editor.connection.send_request(request);
        tokio::spawn(async move {
            let answer = match sent.block_task().await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(chosen)) => match &*chosen.option_id.0 {
                    "once" => Answer::Once,
                    "always" if offers_always => Answer::Always,
                    _ => Answer::No(None),
                },
                _ => Answer::No(None),
            };
            let is_allowed = answer != Answer::No(None) && !reply.is_closed();
            if stands_alone || is_allowed {
                let now =
                    if stands_alone { status(is_allowed) } else { ToolCallStatus::InProgress };
                let update = ToolCallUpdate::new(id, ToolCallUpdateFields::new().status(now));
                editor.update(SessionUpdate::ToolCallUpdate(update));
            }
            let _ = reply.send(answer);
        });
    }

    fn shown(&self, diff: &str, moment: Moment) -> Vec<ToolCallContent> {
        let patches = diffs::parse(diff);
        let mut content: Vec<_> = patches.iter().flat_map(|it| self.texts(it, moment)).collect();
        // Such as a change of mode, or of a binary file.
        let says_more = |line: &str| line.starts_with(['#', 'B']) || line.starts_with("old mode");
        if content.is_empty() || diff.lines().any(says_more) {
            content.push(fenced("diff", diff).into());
        }
        content
    }

    /// The whole file where the patch fits what is on disk, and else each hunk.
    fn texts(&self, patch: &Patch, moment: Moment) -> Vec<ToolCallContent> {
        let outside = Path::new("/").join(&patch.path);
        let is_outside = self.other_roots.iter().any(|root| outside.starts_with(root));
        let path = if is_outside { outside } else { self.root.join(&patch.path) };
        let whole = small_text(&path).and_then(|now| match moment {
            Moment::BeforeTheChange => patch.applied_to(&now).map(|after| (now, after)),
            Moment::AfterTheChange => patch.taken_from(&now).map(|before| (before, now)),
        });
        let hunks = || patch.hunks.iter().map(|[old, new]| (old.text.clone(), new.text.clone()));
        let describe = |(before, after): (String, String)| {
            Diff::new(&path, after).old_text(Some(before).filter(|it| !it.is_empty())).into()
        };
        whole.map_or_else(|| hunks().collect(), |it| vec![it]).into_iter().map(describe).collect()
    }
}

fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_WHOLE_FILE)?;
    Some(text::decode(&std::fs::read(path).ok()?)?.text)
}

fn options(always: Option<String>) -> Vec<PermissionOption> {
    let always = always.map(|rule| {
        let name = format!("Always ({rule})");
        PermissionOption::new("always", name, PermissionOptionKind::AllowAlways)
    });
    let once = PermissionOption::new("once", "Yes", PermissionOptionKind::AllowOnce);
    let no = PermissionOption::new("no", "No", PermissionOptionKind::RejectOnce);
    [once].into_iter().chain(always).chain([no]).collect()
}

fn new_id() -> ToolCallId {
    format!("call-{:012x}", fastrand::u64(..1 << 48)).into()
}

fn status(ok: bool) -> ToolCallStatus {
    if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

fn kind_of(tool: &str) -> ToolKind {
    match tool {
        "read_file" | "list_files" | "git_status" | "git_diff" => ToolKind::Read,
        "edit_file" | "write_file" | "apply_patch" => ToolKind::Edit,
        "search" | "semantic_search" | "code_graph" | "recall" => ToolKind::Search,
        "run_command" | "command_status" | "tests" | "check" => ToolKind::Execute,
        _ if tool.starts_with("http_") || tool.starts_with("web_") => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}
