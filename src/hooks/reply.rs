//! What a hook's exit code and output mean.

use serde_json::{Map, Value};

use super::Event;
use crate::sandbox::Status;

/// The exit code by which a hook objects, as in Claude Code.
const OBJECTION: i32 = 2;
const SHOWN_LINES: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// With the reason.
    pub objection: Option<String>,
    /// Why a person should be asked first.
    pub doubt: Option<String>,
    /// Why the whole run should end.
    pub halt: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub message: Option<String>,
    /// Everything that it printed, where changed arguments are looked for.
    pub fields: Map<String, Value>,
}

impl Reply {
    /// `Err` is a fault of the hook, as opposed to an objection.
    pub fn read(event: Event, status: Status, stdout: &str, stderr: &str) -> Result<Self, String> {
        let (stdout, stderr) = (stdout.trim_start_matches('\u{feff}').trim(), stderr.trim());
        let printed = [stdout, stdout.lines().next_back().unwrap_or_default()];
        let object = printed.into_iter().find_map(|text| serde_json::from_str(text).ok());
        let is_plain = object.is_none();
        let mut reply = object.map(Self::of_object).unwrap_or_default();
        match status {
            Status::Exited(0) if is_plain && stdout.starts_with('{') => {
                return Err("its reply is not valid JSON".into());
            }
            Status::Exited(0) => {
                let is_heard = matches!(event, Event::SessionStart | Event::Prompt);
                if is_plain && is_heard && !stdout.is_empty() {
                    reply.context = Some(stdout.into());
                }
            }
            Status::Exited(OBJECTION) => {
                let said = [stderr, stdout].into_iter().find(|text| !text.is_empty());
                reply.objection.get_or_insert_with(|| said.unwrap_or(NO_REASON).into());
            }
            // The Python tool's hooks often object and fail at once.
            Status::Exited(_) if reply.objection.is_some() => {}
            status => {
                let lines: Vec<&str> = stderr.lines().collect();
                let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
                return Err(if last.is_empty() {
                    status.to_string()
                } else {
                    format!("{status}: {last}")
                });
            }
        }
        Ok(reply)
    }

    /// What it printed for the hooks that follow, as the Python tool's hooks do.
    pub fn own_fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        const OURS: &str = "abort additionalContext context continue decision permissionDecision \
            permissionDecisionReason razon reason stopReason systemMessage updatedInput";
        self.fields.iter().filter(|(key, _)| !OURS.split(' ').any(|ours| ours == *key))
    }

    fn of_object(mut fields: Map<String, Value>) -> Self {
        if let Some(Value::Object(specific)) = fields.remove("hookSpecificOutput") {
            fields.extend(specific);
        }
        let text = |names: &[&str]| {
            let mut texts = names.iter().filter_map(|name| fields.get(*name)?.as_str());
            texts.find(|text| !text.trim().is_empty()).map(|text| text.trim().to_owned())
        };
        let reason = || {
            text(&["permissionDecisionReason", "stopReason", "reason", "razon"])
                .unwrap_or_else(|| NO_REASON.into())
        };
        let decides = |word: &str| {
            let mut decisions = ["permissionDecision", "decision"].into_iter();
            decisions.any(|name| text(&[name]).is_some_and(|it| it.eq_ignore_ascii_case(word)))
        };
        let is = |name: &str, value: bool| fields.get(name) == Some(&Value::Bool(value));
        let halts = is("continue", false);
        Self {
            objection: (halts || is("abort", true) || decides("block") || decides("deny"))
                .then(reason),
            doubt: (decides("ask") || decides("defer")).then(reason),
            halt: halts.then(reason),
            context: text(&["additionalContext", "context"]),
            message: text(&["systemMessage"]),
            fields,
        }
    }
}

const NO_REASON: &str = "it gave no reason";
