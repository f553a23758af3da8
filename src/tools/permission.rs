//! The gate's permission step: decide, and ask where the decision is to ask.

use std::sync::atomic::Ordering;

use super::ToolError;
use crate::policy::{Effect, Reach, Rule, RuleStore, Ruling, Zone};
use crate::session::{Answer, Attendance, Detail, Question, Session};

pub(super) enum Permit {
    Whole,
    /// Only the hunks of an edit that are marked true.
    Hunks(Vec<bool>),
}

pub(super) async fn obtain(
    session: &Session,
    tool: &str,
    effect: &Effect,
) -> Result<Permit, ToolError> {
    obtain_despite(session, tool, effect, None).await
}

/// A hook's `doubt` turns what the rules allow into a question.
pub(super) async fn obtain_despite(
    session: &Session,
    tool: &str,
    effect: &Effect,
    doubt: Option<String>,
) -> Result<Permit, ToolError> {
    let ruling = session.permissions().decide(tool, effect, session.mode());
    let (because, always) = match (ruling, doubt) {
        (Ruling::Refuse(why), _) => return Err(ToolError::Refused(why)),
        (_, Some(doubt)) => (Some(format!("a hook asks first: {doubt}")), Vec::new()),
        (Ruling::Allow, None) => return Ok(Permit::Whole),
        (Ruling::Ask { because, always }, None) => (because, always),
    };
    let reaches_the_host = matches!(
        effect,
        Effect::Command { reach: Reach::Host, .. } | Effect::Edit { protected: true, .. }
    );
    if reaches_the_host && session.turn.attendance.is_remote() {
        let why = "this could run a program outside the sandbox, which only a person at that \
                   machine's terminal can approve";
        return Err(ToolError::Refused(why.into()));
    }
    let question = question(session, tool, effect, because, &always);
    let unanswered = unanswered(session, tool, effect, &question);
    let answer = session.ask(question).await;
    session.turn.declined.store(answer == Some(Answer::No(None)), Ordering::Relaxed);
    match answer {
        Some(Answer::Once) => Ok(Permit::Whole),
        Some(Answer::Hunks(kept)) if !kept.contains(&false) => Ok(Permit::Whole),
        Some(Answer::Hunks(kept)) if kept.contains(&true) => Ok(Permit::Hunks(kept)),
        Some(Answer::Always) => {
            if let Err(problem) = RuleStore::of(&session.project.home).add(&always) {
                session.notify(format!("{problem}; the rule holds for this run only"));
            }
            session.permissions().extend(always);
            Ok(Permit::Whole)
        }
        Some(Answer::No(None) | Answer::Hunks(_)) => {
            Err(ToolError::Refused("the user declined".into()))
        }
        Some(Answer::No(Some(why))) => Err(ToolError::Refused(format!("the user declined: {why}"))),
        None => Err(ToolError::Refused(unanswered)),
    }
}

fn question(
    session: &Session,
    tool: &str,
    effect: &Effect,
    because: Option<String>,
    always: &[Rule],
) -> Question {
    let mut notes = Vec::from_iter(because);
    let (title, detail) = match effect {
        Effect::Read { path } => {
            let path = path.as_deref().unwrap_or(&session.project.root);
            (format!("Allow {tool}?"), Detail::Text(path.display().to_string()))
        }
        Effect::Edit { path, diff, .. } => (
            format!("Edit {}?", path.display()),
            Detail::Diff(session.redactor.redact(diff).into()),
        ),
        Effect::Command { line, reach, reason, warning } => {
            notes.extend(reason.clone());
            notes.extend(warning.as_ref().map(|warning| format!("warning: {warning}")));
            let title = match reach {
                Reach::Direct => "Run this read-only command?",
                Reach::Contained => "Run this in the sandbox?",
                Reach::Network => "Run this in the sandbox, with the network?",
                Reach::Host => "Run this on your machine, outside the sandbox?",
            };
            (title.into(), Detail::Text(line.clone()))
        }
        Effect::Web { site, is_own, request, .. } => {
            let is_on_host = !is_own && site.zone() == Zone::Loopback;
            notes.extend(is_on_host.then(|| "no server in the sandbox has that port".into()));
            (format!("Allow {tool} to reach {site}?"), Detail::Text(request.clone()))
        }
        Effect::Other { summary } => (format!("Allow {tool}?"), Detail::Text(summary.clone())),
    };
    let rules: Vec<String> = always.iter().map(Rule::to_string).collect();
    Question { title, detail, notes, always: (!rules.is_empty()).then(|| rules.join("; ")) }
}

/// Tells the model what was missing, and the user what would supply it.
fn unanswered(session: &Session, tool: &str, effect: &Effect, question: &Question) -> String {
    let what = match effect {
        Effect::Command { reach: Reach::Host, .. } => "running outside the sandbox",
        Effect::Command { reach: Reach::Network, .. } => "using the network",
        Effect::Web { site, .. } => &format!("reaching {site}"),
        _ => "this",
    };
    let notes: String = question.notes.iter().map(|note| format!(" ({note})")).collect();
    let why = match session.turn.attendance {
        Attendance::Auto => " under --auto",
        Attendance::Nobody => " without a terminal",
        Attendance::Person(_) => "",
    };
    let remedy = match (effect, &question.always) {
        (_, None) => "",
        (Effect::Edit { .. }, _) => "; the user can pass --auto or --no-confirm",
        (Effect::Web { site, .. }, _) => &format!(
            "; the user can run `snapcontext permissions allow {tool} {}`",
            crate::verify::detect::quote(&site.pattern())
        ),
        _ => "; the user can save a rule with `snapcontext permissions allow`",
    };
    format!("{what} needs approval{notes}, and nobody can be asked{why}{remedy}")
}
