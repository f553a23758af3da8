//! `edit_file`

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::change::Target;
use super::{Content, aider, rename};
use crate::config::Editor;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, typed};
use crate::workspace::edit::{self, Edit, EditError, Fit, Scope};

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
    #[serde(default)]
    edits: Vec<Replacement>,
}

#[derive(Deserialize, JsonSchema)]
struct Replacement {
    old_string: String,
    new_string: String,
    // Accepted, but too rare to be worth its tokens.
    #[serde(default)]
    #[schemars(skip)]
    replace_all: bool,
}

impl Replacement {
    fn as_edit(&self) -> Edit<'_> {
        let scope = if self.replace_all { Scope::All } else { Scope::Unique };
        Edit { old: &self.old_string, new: &self.new_string, scope }
    }
}

impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("edit_file", prompt!(tools::edit_file))
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        rename(arguments, &[("old_str", "old_string"), ("new_str", "new_string")]);
        // A call may also put all of its edits in the list.
        if arguments.get("old_string").is_none_or(Value::is_null)
            && let Some(Value::Array(edits)) = arguments.get_mut("edits")
            && edits.first().is_some_and(Value::is_object)
            && let Value::Object(first) = edits.remove(0)
        {
            arguments.extend(first);
        }
    }

    fn edits_files(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { path, old_string, new_string, replace_all, edits: further } =
            typed(arguments)?;
        let first = Replacement { old_string, new_string, replace_all };
        let edits: Vec<_> =
            [&first].into_iter().chain(&further).map(Replacement::as_edit).collect();
        let target = Target::open(&session, &path)?;
        if let ([Edit { old: "", new, .. }], None) = (&edits[..], &target.before) {
            let created = target.rewritten(new)?;
            return target.change_to(created, String::new(), session);
        }

        let settings = &session.project.settings.editor;
        let by_aider = || {
            let text = aider::edit(&session, &target, &edits)?;
            Ok::<_, ToolError>((target.rewritten(&text)?, " with aider".to_owned()))
        };
        let (after, remark) = match apply_all(target.existing()?, &edits) {
            Ok(_) | Err((_, EditError::NotFound { .. } | EditError::Outdented))
                if settings.editor == Editor::Aider =>
            {
                by_aider()?
            }
            Ok((cells, remark)) if target.existing()?.notebook.is_some() => {
                (target.rewritten(&cells.decoded.text)?, remark)
            }
            Ok(edited) => edited,
            Err((index, error)) => {
                let which =
                    if edits.len() > 1 { format!(" edit {}:", index + 1) } else { "".into() };
                let (name, hint) = (target.file.name(), error.hint());
                let refusal = format!("{name}:{which} {error}\nNothing was written; {hint}.");
                if !(settings.editor_fallback && matches!(error, EditError::NotFound { .. })) {
                    return Err(ToolError::Failed(refusal));
                }
                by_aider()
                    .map_err(|also| ToolError::Failed(format!("{refusal}\nFallback: {also}")))?
            }
        };
        target.change_to(after, remark, session)
    }
}

/// The new content and a remark on how it came about, or the edit that failed.
fn apply_all(before: &Content, edits: &[Edit]) -> Result<(Content, String), (usize, EditError)> {
    let (bytes, decoded) = before.editable();
    let mut content = Content { bytes, decoded, notebook: None };
    let (mut lines, mut loosest) = (Vec::new(), Fit::Exact);
    for (index, edit) in edits.iter().enumerate() {
        let edited =
            edit::apply(&content.bytes, &content.decoded, *edit).map_err(|error| (index, error))?;
        content = Content { bytes: edited.bytes, decoded: edited.after, notebook: None };
        lines.extend(edited.lines);
        loosest = loosest.max(edited.fit);
    }
    let place = match lines[..] {
        [line] => format!(" at line {line}"),
        _ => format!(", {} replacements", lines.len()),
    };
    let tolerance = match loosest {
        Fit::Exact => "",
        Fit::Characters => "; blanks or quotes differed from the file's",
        Fit::Indentation => "; the new text was indented to fit the file",
        Fit::LineNumbers => "; pasted line numbers were dropped",
    };
    Ok((content, place + tolerance))
}
