//! `read_file`

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Content, NOTE_BYTES, readable, reading, rename};
use crate::platform::text::Cut;
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, saved_output, typed};
use crate::workspace::{ContentHash, Located};

const DEFAULT_LINES: usize = 2000;
const LONG_LINE_BYTES: usize = 2000;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("read_file", prompt!(tools::read_file))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["leer_archivo"]
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        let names =
            [("linea_inicio", "offset"), ("start_line", "offset"), ("linea_fin", "end_line")];
        rename(arguments, &names);
        let number = |name| {
            let value = arguments.get(name)?;
            value.as_u64().or_else(|| value.as_str()?.parse().ok())
        };
        if let Some(last) = number("end_line") {
            let before = number("offset").unwrap_or(1).saturating_sub(1);
            arguments.remove("end_line");
            arguments.insert("limit".into(), last.saturating_sub(before).into());
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let arguments: Arguments = typed(arguments)?;
        if let Some(place) = saved_output::place_of(&session, &arguments.path) {
            return Ok(Action::blocking(Effect::Read { path: None }, move || {
                let name = &arguments.path;
                let gone =
                    |_| ToolError::Failed(format!("{name} is no longer kept; run that again"));
                let text = std::fs::read_to_string(place).map_err(gone)?;
                Ok(page(&session, name, &text, &arguments)?.0.into())
            }));
        }
        let file = readable(&session, &arguments.path)?;
        Ok(Action::blocking(reading(&file), move || {
            read(&session, &file, &arguments).map(Into::into)
        }))
    }
}

fn read(session: &Session, file: &Located, arguments: &Arguments) -> Result<String, ToolError> {
    let Content { bytes, decoded, .. } = Content::read(file)?;
    let hash = ContentHash::of(&bytes);
    if decoded.text.is_empty() {
        session.seen().saw_whole(file.path(), hash);
        return Ok(format!("{} is empty", file.name()));
    }
    let (text, complete) = page(session, file.name(), &decoded.text, arguments)?;
    session.seen().saw_lines(file.path(), hash, &complete, decoded.text.lines().count());
    Ok(text)
}

/// Numbered lines of `whole`, and the numbers of those that are shown in full.
fn page(
    session: &Session,
    name: &str,
    whole: &str,
    arguments: &Arguments,
) -> Result<(String, Vec<usize>), ToolError> {
    let total = whole.lines().count();
    let first = arguments.offset.unwrap_or(1).max(1);
    let limit = arguments.limit.unwrap_or(DEFAULT_LINES);
    if first > total {
        let message = format!("offset {first} is past the end of {name}, which has {total} lines");
        return Err(ToolError::Failed(message));
    }
    if limit == 0 {
        return Err(ToolError::Failed(
            "the range holds no lines; `limit` must be 1 or more".into(),
        ));
    }

    let budget = session.turn.output_limit() - NOTE_BYTES;
    let longest = if limit == 1 { budget } else { LONG_LINE_BYTES.min(budget) };
    let (mut text, mut last, mut complete) = (String::new(), first, Vec::new());
    for (line, number) in whole.lines().zip(1..).skip(first - 1).take(limit) {
        let shown = line.first_bytes(longest);
        if number > first && text.len() + shown.len() > budget {
            break;
        }
        let _ = match line.len() - shown.len() {
            0 => {
                complete.push(number);
                writeln!(text, "{number}\t{shown}")
            }
            cut if limit == 1 => writeln!(text, "{number}\t{shown}[{cut} more bytes; use search]"),
            cut => writeln!(text, "{number}\t{shown}[{cut} more bytes; read it with limit 1]"),
        };
        last = number;
    }
    if last < total {
        let _ = write!(text, "[lines {first}-{last} of {total}; go on with offset {}]", last + 1);
    } else if first > 1 {
        let _ = write!(text, "[lines {first}-{last} of {total}]");
    }
    Ok((text, complete))
}
