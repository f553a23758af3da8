//! Hooks that are declared in JSON, in the shape of Claude Code's `hooks` setting.

use std::path::Path;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Event, Hook, Hooks, Origin, Program};
use crate::platform::problem::Problem;
use crate::plugins::file_in;
use crate::policy::{Effect, Mode, Permissions, Reach, Rule, Ruling, Stance};

pub(super) const VERSION: u64 = 1;
const LONGEST_TIMEOUT: f64 = 86_400.0;

#[derive(Deserialize)]
struct Handler {
    command: String,
    /// With these, `command` is a program and no shell is used.
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    #[serde(default)]
    priority: i64,
    on_error: Option<OnError>,
    #[serde(default, rename = "async")]
    only_watches: bool,
    #[serde(rename = "if")]
    condition: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnError {
    Block,
    Continue,
}

/// Which tools, or sub-agents, a hook is for.
#[derive(Clone, Debug, Default)]
pub struct Matcher {
    pub text: String,
    /// `None` where `text` is a list of names.
    pattern: Option<Regex>,
    /// Such as `Bash(git push *)` or `Edit(*.ts)`.
    pub condition: Option<String>,
}

impl Matcher {
    fn new(text: &str) -> Result<Self, String> {
        let text = if text.trim() == "*" { "" } else { text.trim() };
        let is_list = text.chars().all(|it| it.is_alphanumeric() || "_-|, ".contains(it));
        let pattern = (!is_list).then(|| Regex::new(text)).transpose();
        let pattern = pattern.map_err(|error| format!("the matcher is not a regex: {error}"))?;
        Ok(Self { text: text.into(), pattern, condition: None })
    }

    /// `names` are all that the subject goes by. An event without a subject has none.
    pub fn matches(&self, names: &[String], arguments: Option<&Value>, root: &Path) -> bool {
        let is_named = |name: &String| match &self.pattern {
            Some(pattern) => pattern.is_match(name),
            None => self.text.split(['|', ',']).any(|it| it.trim().eq_ignore_ascii_case(name)),
        };
        (self.text.is_empty() || names.is_empty() || names.iter().any(is_named))
            && self
                .condition
                .as_ref()
                .zip(arguments)
                .is_none_or(|(it, given)| holds(it, names, given, root))
    }
}

/// A condition is read as a permission rule is, so `Bash(rm *)` sees through `cd x && rm y`.
fn holds(condition: &str, names: &[String], arguments: &Value, root: &Path) -> bool {
    let (tool, pattern) = condition.split_once('(').unwrap_or((condition, "*)"));
    let pattern = pattern.strip_suffix(')');
    let (kind, effect) = match (arguments["command"].as_str(), arguments["path"].as_str()) {
        (Some(line), _) => {
            let (line, reach) = (line.into(), Reach::Contained);
            ("run_command", Effect::Command { line, reach, reason: None, warning: None })
        }
        (None, Some(path)) => ("read_file", Effect::Read { path: Some(path.into()) }),
        (None, None) => return names.iter().any(|name| name == tool),
    };
    let rules = Permissions::new(root, vec![Rule::new(Stance::Deny, kind, pattern, None)]);
    names.iter().any(|name| name == tool || (tool, name.as_str()) == ("Edit", "Write"))
        && rules.decide(kind, &effect, Mode::AcceptEdits) != Ruling::Allow
}

/// One value, or each of a list.
fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Hooks {
    /// `object` holds events, or holds them under `hooks` as a whole settings file does.
    pub(super) fn add_declared(
        &mut self,
        object: &Map<String, Value>,
        origin: &Origin,
    ) -> Result<(), Problem> {
        let file = origin.file.display();
        let faulty = |cause: String| {
            Problem::usage(format!("{file}: {cause}")).hint("docs/hooks.md describes the format")
        };
        if object.get("version").and_then(Value::as_u64).is_some_and(|found| found > VERSION) {
            let message = format!("{file} was written by a newer snapcontext");
            return Err(Problem::usage(message).hint("upgrade snapcontext"));
        }
        let events = match object.get("hooks") {
            Some(Value::Object(events)) => events,
            Some(_) => return Err(faulty("`hooks` must be an object with a key per event".into())),
            None => object,
        };
        let is_note =
            |key: &str| key.starts_with(['$', '/']) || ["version", "description"].contains(&key);
        for (name, groups) in events.iter().filter(|(key, _)| !is_note(key)) {
            match Event::named(name) {
                Ok(event) => each(groups)
                    .iter()
                    .try_for_each(|group| self.add_group(event, group, origin))
                    .map_err(|cause| faulty(format!("{name}: {cause}")))?,
                Err(cause) => self.remarks.push(format!("{file}: a hook never runs: {cause}")),
            }
        }
        Ok(())
    }

    fn add_group(&mut self, event: Event, group: &Value, origin: &Origin) -> Result<(), String> {
        let matcher = match &group["matcher"] {
            Value::Null => Matcher::default(),
            text => Matcher::new(text.as_str().ok_or("`matcher` must be text")?)?,
        };
        for handler in each(group.get("hooks").unwrap_or(group)) {
            match handler["type"].as_str().unwrap_or("command") {
                "command" => self.all.push(hook(event, matcher.clone(), handler, origin)?),
                kind @ ("prompt" | "agent" | "http" | "mcp_tool") => {
                    let file = origin.file.display();
                    self.remarks.push(format!("{file}: a hook of type {kind:?} never runs"));
                }
                other => return Err(format!("`type` is {other:?}, and must be \"command\"")),
            }
        }
        Ok(())
    }
}

fn hook(event: Event, matcher: Matcher, handler: &Value, origin: &Origin) -> Result<Hook, String> {
    let new = |program| Hook::new(event, program, origin.clone());
    if let Some(text) = handler.as_str() {
        let program = match &origin.plugin {
            Some(folder) => Program::Script(file_in(folder, text)?),
            None => Program::Shell(text.into()),
        };
        return Ok(Hook { matcher, ..new(program) });
    }
    let handler = Handler::deserialize(handler).map_err(|error| error.to_string())?;
    if handler.command.trim().is_empty() {
        return Err("the command is empty".into());
    }
    if handler.timeout.is_some_and(|seconds| seconds <= 0.0 || seconds > LONGEST_TIMEOUT) {
        return Err(format!("`timeout` is in seconds, above 0 and at most {LONGEST_TIMEOUT}"));
    }
    let usual = new(match handler.args {
        Some(arguments) => Program::Direct(handler.command, arguments),
        None => Program::Shell(handler.command),
    });
    let may_fail = handler.only_watches || handler.on_error == Some(OnError::Continue);
    Ok(Hook {
        matcher: Matcher { condition: handler.condition, ..matcher },
        timeout: handler.timeout.map_or(usual.timeout, Duration::from_secs_f64),
        priority: handler.priority,
        is_guard: usual.is_guard && !may_fail,
        ..usual
    })
}
