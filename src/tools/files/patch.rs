//! `apply_patch`, which stands for calls of `edit_file`, `write_file` and `run_command`.
//!
//! The whole patch is checked against the files first, so one that does not fit changes nothing.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::change::Target;
use crate::prompts::prompt;
use crate::provider::{ToolCall, ToolSpec};
use crate::session::Session;
use crate::tools::{ToolError, arguments, typed};
use crate::workspace::edit::patch::{self, Change, Hunk, PatchError};
use crate::workspace::edit::{self, Edit, EditError, Scope};

pub const NAME: &str = "apply_patch";

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "patch")]
    input: String,
}

pub fn spec() -> ToolSpec {
    ToolSpec::of::<Arguments>(NAME, prompt!(tools::apply_patch))
}

/// The calls that make the patch. A command comes with what to say if it works.
pub fn calls(
    session: &Session,
    call: &ToolCall,
) -> Result<Vec<(ToolCall, Option<String>)>, ToolError> {
    let refuse = |why: String| ToolError::Failed(format!("{why}\nNothing was written."));
    let Arguments { input } = typed(Value::Object(
        arguments::parse(&call.arguments).map_err(|it| refuse(it.to_string()))?,
    ))?;
    let part = |name: &str, arguments: Value| ToolCall {
        name: name.to_owned(),
        arguments: arguments.to_string(),
        ..call.clone()
    };
    let command = |line: String| part("run_command", json!({"command": line}));
    let quoted = |name: &str| format!("'{}'", name.replace('\'', r"'\''"));
    let mut touched = HashSet::new();
    let mut calls = Vec::new();
    for file in patch::parse(&input).map_err(|error| refuse(error.to_string()))? {
        let target = Target::open(session, file.path)?;
        let path = target.file.name();
        if !touched.insert(path.to_owned()) {
            return Err(refuse(format!("{path} occurs twice; give all its hunks in one place")));
        }
        match file.change {
            Change::Add(_) if target.before.is_some() => {
                return Err(refuse(format!("{path} exists; use `*** Update File:`")));
            }
            Change::Add(content) | Change::Rewrite(content) => {
                calls.push((
                    part("write_file", json!({"path": file.path, "content": content})),
                    None,
                ));
            }
            // The path as it was given, so that a link goes and not the file behind it.
            Change::Delete => {
                target.existing()?;
                let line = format!("rm -- {}", quoted(file.path));
                calls.push((command(line), Some(format!("Deleted {}", file.path))));
            }
            Change::Update { hunks, move_to } => {
                let edits = edits(&target, &hunks)?;
                if !edits.is_empty() {
                    calls.push((
                        part("edit_file", json!({"path": file.path, "edits": edits})),
                        None,
                    ));
                } else if move_to.is_none() {
                    return Err(refuse(format!("{path}: no line is added or removed")));
                }
                let Some(to) = move_to else { continue };
                let destination = Target::open(session, to)?;
                if destination.before.is_some() || !touched.insert(destination.file.name().into()) {
                    return Err(refuse(format!("{to} exists, so {path} cannot be moved there")));
                }
                let folder = quoted(to.rsplit_once('/').map_or(".", |(folder, _)| folder));
                let line =
                    format!("mkdir -p -- {folder} && mv -- {} {}", quoted(file.path), quoted(to));
                calls.push((command(line), Some(format!("Moved {} to {to}", file.path))));
            }
        }
    }
    Ok(calls)
}

fn edits(target: &Target, hunks: &[Hunk]) -> Result<Vec<Value>, ToolError> {
    let (mut bytes, mut decoded) = target.existing()?.editable();
    let mut edits = Vec::new();
    let mut from = 0;
    for (number, hunk) in (1..).zip(hunks).filter(|(_, hunk)| !hunk.changes_nothing()) {
        let refuse = |error: PatchError| {
            let name = target.file.name();
            let why = error.to_string().replacen("old_string", "its old text", 1);
            let is_ambiguous = matches!(error, PatchError::NoPlace(EditError::Ambiguous { .. }));
            let hint = if is_ambiguous { "; add context lines, or a line after `@@`" } else { "" };
            ToolError::Failed(format!("{name}: hunk {number}: {why}{hint}\nNothing was written."))
        };
        let (old, new) = hunk.as_edit(&decoded.text, &mut from).map_err(refuse)?;
        let edited =
            edit::apply(&bytes, &decoded, Edit { old: &old, new: &new, scope: Scope::Unique });
        let edited = edited.map_err(|error| refuse(error.into()))?;
        bytes = edited.bytes;
        decoded = edited.after;
        edits.push(json!({"old_string": old, "new_string": new}));
    }
    Ok(edits)
}
