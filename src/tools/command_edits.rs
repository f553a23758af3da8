//! Rules and approvals for edits hold for a sandboxed command's edits too. Those are known only
//! after it, so they are kept or taken back then.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{ToolError, off_thread};
use crate::policy::{Effect, Reach, Ruling};
use crate::session::{Answer, Caller, Detail, Question, Session};
use crate::undo::CommandEdit;
use crate::workspace::rel_path::name_some;

#[derive(Default)]
struct Objections {
    /// Each with the reason.
    forbidden: Vec<(CommandEdit, String)>,
    /// Each with its diff.
    to_ask: Vec<(CommandEdit, String)>,
}

/// `None` when all is kept, and else what the model must know.
pub(super) async fn review(session: &Arc<Session>, effect: &Effect, step: u64) -> Option<String> {
    let Effect::Command { line, reach: Reach::Contained | Reach::Network, .. } = effect else {
        return None;
    };
    settle(session, line, step).await.unwrap_or_else(|error| {
        let fault = format!("edits that were not approved could not be taken back: {error}");
        session.notify(fault.clone());
        Some(fault)
    })
}

async fn settle(
    session: &Arc<Session>,
    line: &str,
    step: u64,
) -> Result<Option<String>, ToolError> {
    let shared = session.clone();
    let Objections { forbidden, to_ask } = off_thread(move || objections(&shared, step)).await?;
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
    let names: Vec<String> = unwanted.iter().map(|it| it.path().display().to_string()).collect();
    let shared = session.clone();
    let undo = off_thread(move || Ok(shared.turn.recorder.take_back(step, &unwanted)?)).await?;
    let names = name_some(&names);
    session.notify(format!(
        "took back the command's edits of {names}; `snapcontext revert {undo}` makes them again"
    ));
    Ok(Some(format!("its edits of {names} were taken back: {}", reasons.join("; "))))
}

fn objections(session: &Session, step: u64) -> Result<Objections, ToolError> {
    let recorder = &session.turn.recorder;
    // A person has typed this very command, or approved it.
    let is_approved = session.turn.caller == Caller::Person
        || session.project.settings.sandbox.sandbox == Some(false);
    let mut objections = Objections::default();
    let mut is_by_product = None;
    for edit in recorder.edits_of(step) {
        let tool = if edit.is_new() { "write_file" } else { "edit_file" };
        let effect = Effect::Edit { path: edit.path(), diff: String::new(), protected: false };
        let ruling = session.permissions().decide(tool, &effect, session.mode());
        let mut is_by_product =
            || is_by_product.get_or_insert_with(|| recorder.by_product_test())(&edit);
        match ruling {
            Ruling::Allow => {}
            Ruling::Ask { .. } if is_approved || edit.is_new_and_ignored() => {}
            _ if is_by_product() => {}
            Ruling::Refuse(why) => objections.forbidden.push((edit, why)),
            Ruling::Ask { .. } if session.secrets.is_secret(&edit.path()) => {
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
    let question = Question {
        title: "Keep this command's edits?".into(),
        detail: Detail::Diff(edits.iter().map(|(_, diff)| diff.as_str()).collect()),
        notes: vec![format!("made by: {}", session.redactor.redact(line))],
        always: None,
    };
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
