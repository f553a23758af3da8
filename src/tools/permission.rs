//! The gate's permission step: decide, and ask where the decision is to ask.

use super::{Answer, Attendance, Detail, Question, Session, ToolError};
use crate::policy::{Effect, Reach};

pub(super) async fn obtain(
    session: &Session,
    tool: &str,
    effect: &Effect,
) -> Result<(), ToolError> {
    let settings = &session.project.settings.run;
    if effect.is_read_only() {
        return Ok(());
    }
    if settings.read_only {
        return Err(ToolError::Refused("this run is read-only".into()));
    }
    let edits_go_ahead = !settings.confirm || matches!(session.attendance, Attendance::Auto);
    let (title, detail) = match effect {
        Effect::Read { .. } | Effect::Command { reach: Reach::Contained, .. } => return Ok(()),
        Effect::Edit { protected: false, .. } if edits_go_ahead => return Ok(()),
        Effect::Edit { path, diff, .. } => {
            (format!("Edit {}?", path.display()), Detail::Diff(diff.clone()))
        }
        Effect::Command { line, .. } => ("Run this?".into(), Detail::Text(line.clone())),
        Effect::Other { summary } => (format!("Allow {tool}?"), Detail::Text(summary.clone())),
    };
    match session.ask(Question { title, detail, notes: Vec::new(), always: None }).await {
        Some(Answer::Once | Answer::Always) => Ok(()),
        Some(Answer::No(None)) => Err(ToolError::Refused("the user declined".into())),
        Some(Answer::No(Some(why))) => Err(ToolError::Refused(format!("the user declined: {why}"))),
        None => Err(ToolError::Refused("this needs approval, and nobody can be asked".into())),
    }
}
