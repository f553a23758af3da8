//! Rules and approvals for edits hold for a sandboxed command's edits too. Those are known only
//! after it, so they are kept or taken back then.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::snapshot::{self, Taken};
use super::{ToolError, off_thread};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::policy::{Effect, Mode, Reach, Ruling};
use crate::session::{Answer, Attendance, Caller, Detail, Question, Session};
use crate::undo::CommandEdit;
use crate::workspace::rel_path::name_some;

const BACKGROUND: &str = "a command in the background";
/// In a command that takes longer, an edit may be one that the user saved meanwhile.
const TOO_QUICK_FOR_THE_USER: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Objections {
    /// Each with the reason.
    forbidden: Vec<(CommandEdit, String)>,
    /// Each with its diff.
    to_ask: Vec<(CommandEdit, String)>,
}

/// `None` when all is kept, and else what the model must know.
pub(super) async fn review(
    session: &Arc<Session>,
    effect: &Effect,
    steps: &[Taken],
    took: Duration,
) -> Option<String> {
    let Effect::Command { line, reach: Reach::Contained | Reach::Network, .. } = effect else {
        return None;
    };
    let may_be_the_users =
        took > TOO_QUICK_FOR_THE_USER && matches!(session.turn.attendance, Attendance::Person(_));
    let mode = match session.mode() {
        Mode::Plan if may_be_the_users => Mode::ConfirmEdits,
        mode => mode,
    };
    let mut remarks = Vec::new();
    for step in steps {
        let edits = step.recorder(session).edits_of(step.id);
        remarks.extend(settle_or_say_why(session, line, step, edits, mode).await);
    }
    (!remarks.is_empty()).then(|| remarks.join("; "))
}

/// The same for what background commands wrote since the last step, which then counts as the turn's
/// change. A server's databases and logs are left alone, and so is all that the user may have written.
pub async fn review_background(session: &Arc<Session>) -> Option<String> {
    if session.conversation.meanwhile.locked().is_none() {
        return None;
    }
    let written = session.conversation.sandbox.take_written().await;
    let inside = written.iter().filter_map(|path| path.strip_prefix(&session.project.root).ok());
    let written: HashSet<PathBuf> =
        inside.filter(|path| *path != Path::new("")).map(Path::to_owned).collect();
    if written.is_empty() {
        return None;
    }
    let shared = session.clone();
    let adopted = off_thread(move || Ok(adopt_written(&shared, &written)?)).await;
    let (step, edits) = adopted.inspect_err(|error| session.notify(error.to_string())).ok()??;
    let mode = if session.mode() == Mode::Plan { Mode::ConfirmEdits } else { session.mode() };
    let remark = settle_or_say_why(session, BACKGROUND, &step, edits, mode).await?;
    Some(format!("A background command ran on, but {remark}."))
}

fn adopt_written(
    session: &Session,
    written: &HashSet<PathBuf>,
) -> anyhow::Result<Option<(Taken, Vec<CommandEdit>)>> {
    let Some(step) = snapshot::cut_meanwhile(session)? else { return Ok(None) };
    let mut edits = step.recorder(session).edits_of(step.id);
    let is_by_product = session.turn.recorder.by_product_test();
    edits.retain(|it| !it.is_ignored() && it.path().ancestors().any(|it| written.contains(it)));
    edits.retain(|it| !is_by_product(it));
    if edits.is_empty() {
        return Ok(None);
    }
    Ok(Some((step.adopted(session, &edits)?, edits)))
}

async fn settle_or_say_why(
    session: &Arc<Session>,
    line: &str,
    step: &Taken,
    edits: Vec<CommandEdit>,
    mode: Mode,
) -> Option<String> {
    settle(session, line, step, edits, mode).await.unwrap_or_else(|error| {
        let fault = format!("edits that were not approved could not be taken back: {error}");
        session.notify(fault.clone());
        Some(fault)
    })
}

async fn settle(
    session: &Arc<Session>,
    line: &str,
    step: &Taken,
    edits: Vec<CommandEdit>,
    mode: Mode,
) -> Result<Option<String>, ToolError> {
    let own_line = line.to_owned();
    let own_step = step.clone();
    let shared = session.clone();
    let Objections { forbidden, to_ask } =
        off_thread(move || objections(&shared, &own_line, &own_step, edits, mode)).await?;
    let (mut unwanted, mut reasons): (Vec<_>, Vec<_>) = forbidden.into_iter().unzip();
    if !to_ask.is_empty() {
        let (declined, reason) = ask(session, line, to_ask).await;
        reasons.extend((!declined.is_empty()).then_some(reason));
        unwanted.extend(declined);
    }
    if unwanted.is_empty() {
        return Ok(None);
    }
    reasons.dedup();
    let name = |edit| path_of(edit, step, session).display().to_string();
    let names = name_some(&unwanted.iter().map(name).collect::<Vec<_>>());
    let shared = session.clone();
    let own_step = step.clone();
    let take_back = move || Ok(own_step.recorder(&shared).take_back(own_step.id, &unwanted)?);
    let undo = off_thread(take_back).await?;
    let redo = step.with_id(undo).revert_command(session);
    session.notify(format!("took back the command's edits of {names}; `{redo}` makes them again"));
    Ok(Some(format!("its edits of {names} were taken back: {}", reasons.join("; "))))
}

/// As a tool's argument names it: whole in an added folder, and else from the project's root.
fn path_of(edit: &CommandEdit, step: &Taken, session: &Session) -> PathBuf {
    step.added_folder(session).map_or_else(|| edit.path(), |folder| folder.join(edit.path()))
}

fn objections(
    session: &Session,
    line: &str,
    step: &Taken,
    edits: Vec<CommandEdit>,
    mode: Mode,
) -> Result<Objections, ToolError> {
    let recorder = step.recorder(session);
    let is_secret = |edit: &CommandEdit| session.secrets.is_secret(&path_of(edit, step, session));
    let named = edits.iter().filter(|edit| edit.is_named_in(line) && !is_secret(edit));
    recorder.count_as_code(named).log_error();
    // A person has typed this very command, or approved it.
    let is_approved = session.turn.caller == Caller::Person
        || session.project.settings.sandbox.sandbox == Some(false);
    let mut objections = Objections::default();
    let mut is_by_product = None;
    for edit in edits {
        let tool = if edit.is_new() { "write_file" } else { "edit_file" };
        let path = path_of(&edit, step, session);
        let effect = Effect::Edit { path, diff: String::new(), protected: false };
        let ruling = session.permissions().decide(tool, &effect, mode);
        let mut is_by_product =
            || is_by_product.get_or_insert_with(|| recorder.by_product_test())(&edit);
        match ruling {
            Ruling::Allow => {}
            Ruling::Ask { .. } if is_approved => {}
            Ruling::Ask { .. } if edit.is_new_and_ignored() && !edit.is_named_in(line) => {}
            Ruling::Refuse(why) if edit.is_named_in(line) => objections.forbidden.push((edit, why)),
            _ if is_by_product() => {}
            Ruling::Refuse(why) => objections.forbidden.push((edit, why)),
            Ruling::Ask { .. } if is_secret(&edit) => {
                let shown = format!("# {}: a secret file changed\n", edit.path().display());
                objections.to_ask.push((edit, shown));
            }
            Ruling::Ask { .. } => {
                let diff = recorder.diff_of(&edit)?;
                objections.to_ask.push((edit, session.redactor.redact(&diff).into_owned()));
            }
        }
    }
    Ok(objections)
}

/// The edits that the user does not want, and why.
async fn ask(
    session: &Session,
    line: &str,
    edits: Vec<(CommandEdit, String)>,
) -> (Vec<CommandEdit>, String) {
    let mut question = Question {
        title: "Keep this command's edits?".into(),
        detail: Detail::Diff(edits.iter().map(|(_, diff)| diff.as_str()).collect()),
        notes: vec![format!("made by: {}", session.redactor.redact(line))],
        always: None,
    };
    if session.mode() == Mode::Plan {
        question.notes.push("This is plan mode: keep only what you saved yourself.".into());
    }
    let answer = session.ask(question).await;
    session.turn.declined.store(answer == Some(Answer::No(None)), Ordering::Relaxed);
    let reason = match &answer {
        Some(Answer::Once | Answer::Always) => return Default::default(),
        Some(Answer::No(Some(why))) => format!("the user declined: {why}"),
        Some(Answer::No(None) | Answer::Hunks(_)) => "the user declined".into(),
        None => "edits need approval, and nobody can be asked; the user can pass --auto or \
                 --no-confirm, or change the rule that asks"
            .into(),
    };
    // A file is kept only with all its hunks.
    let hunks = if let Some(Answer::Hunks(kept)) = answer { kept } else { vec![false] };
    let is_all_kept = !hunks.contains(&false);
    let mut hunks = hunks.into_iter();
    let mut is_kept = |diff: &str| {
        let count = diff.lines().filter(|line| line.starts_with("@@")).count();
        let kept = hunks.by_ref().take(count).filter(|kept| *kept).count();
        is_all_kept || count > 0 && kept == count
    };
    (edits.into_iter().filter(|(_, diff)| !is_kept(diff)).map(|(edit, _)| edit).collect(), reason)
}
