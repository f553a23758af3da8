//! `list_files`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::walk::Walk;
use super::{NOTE_BYTES, readable, reading, rename};
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, typed};
use crate::workspace::Located;

const DEFAULT_ENTRIES: usize = 200;
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub struct ListFiles;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(default)]
    path: String,
    glob: Option<String>,
    limit: Option<usize>,
}

impl Tool for ListFiles {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("list_files", prompt!(tools::list_files))
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        rename(
            arguments,
            &[("directory", "path"), ("max_archivos", "limit"), ("max_files", "limit")],
        );
        rename(arguments, &[("extensiones", "extensions"), ("pattern", "glob")]);
        let Some(given) = arguments.remove("extensions") else { return };
        let listed = given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice);
        let words = listed.iter().filter_map(Value::as_str).flat_map(|text| text.split([',', ' ']));
        let endings: Vec<_> = words
            .map(|word| word.trim_start_matches(['*', '.']))
            .filter(|word| !word.is_empty())
            .collect();
        if !endings.is_empty() {
            arguments.insert("glob".into(), format!("*.{{{}}}", endings.join(",")).into());
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let arguments: Arguments = typed(arguments)?;
        let start = readable(&session, &arguments.path)?;
        Ok(Action::blocking(reading(&start), move || {
            list(&session, &start, &arguments).map(Into::into)
        }))
    }
}

fn list(session: &Session, start: &Located, arguments: &Arguments) -> Result<String, ToolError> {
    let mut walk = Walk::new(session, start, arguments.glob.as_deref(), TIME_LIMIT)?;
    let found = walk.visible();
    let mut notes = found.omissions();
    if walk.is_out_of_time() {
        notes.push_str("\n[the listing timed out and is incomplete; narrow `path`]");
    }
    let files: Vec<_> = found.files.iter().chain(&found.links).map(PathBuf::as_path).collect();
    if files.is_empty() {
        let ignored = walk.ignored(&[], Duration::from_secs(2));
        let example = ignored.first().map(|file| {
            format!(", but for ignored ones such as {}", session.workspace.name_of(file))
        });
        return Ok(format!("No files in {}{}{notes}", start.name(), example.unwrap_or_default()));
    }

    let limit = arguments.limit.unwrap_or(DEFAULT_ENTRIES).max(1);
    let entries = |depth: usize| -> Vec<String> {
        let describe = |(path, count): (&Path, usize)| match session.workspace.name_of(path) {
            name if count == 0 => name,
            name => format!("{name}/ ({count} files)"),
        };
        collapse(&files, start.path(), depth).into_iter().map(describe).collect()
    };
    let budget = session.turn.output_limit() - NOTE_BYTES;
    let fitting = |lines: &[String]| {
        let ends = lines.iter().scan(0, |bytes, line| {
            *bytes += line.len() + 1;
            Some(*bytes)
        });
        ends.take(limit).take_while(|bytes| *bytes <= budget).count()
    };
    // The deepest view that fits, so that a large tree is summed up rather than cut off.
    let mut lines = entries(usize::MAX);
    if fitting(&lines) < lines.len() {
        let views = (2..16).map(entries).take_while(|lines| fitting(lines) == lines.len());
        lines = views.last().unwrap_or_else(|| entries(1));
        let left_out = lines.split_off(fitting(&lines)).len();
        let cut =
            if left_out > 0 { format!(", {left_out} entries not shown") } else { String::new() };
        notes +=
            &format!("\n[{} files in all{cut}; narrow `path` or `glob` for more]", files.len());
    }
    Ok(lines.join("\n") + &notes)
}

/// Each file within `depth` of `start` with a count of 0, and each folder there with its files.
fn collapse<'a>(files: &[&'a Path], start: &Path, depth: usize) -> BTreeMap<&'a Path, usize> {
    let base = start.components().count();
    let mut entries = BTreeMap::new();
    for file in files {
        let excess = file.components().count().saturating_sub(base).saturating_sub(depth);
        *entries.entry(file.ancestors().nth(excess).unwrap_or(file)).or_default() += excess.min(1);
    }
    entries
}
