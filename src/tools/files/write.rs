//! `write_file`

use std::collections::HashSet;
use std::sync::Arc;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::change::Target;
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::{Knowledge, Session};
use crate::tools::{Action, Tool, ToolError, typed};

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: String,
    content: String,
}

impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("write_file", prompt!(tools::write_file))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["editar_archivo"]
    }

    fn edits_files(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { path, content } = typed(arguments)?;
        let mut target = Target::open(&session, &path)?;
        let name = target.file.name();
        let refuse = |why: &str| Err(ToolError::Failed(format!("{name} was not written: {why}")));
        match target.knowledge {
            _ if target.text().is_empty() => {}
            Knowledge::Unseen => return refuse("you have not read it; read it, or use edit_file"),
            Knowledge::Part | Knowledge::Outdated => {
                return refuse("you have seen only part of it; read the rest, or use edit_file");
            }
            Knowledge::Whole => {}
        }
        if let Some(line) = placeholder(target.text(), &content) {
            return refuse(&format!("`{line}` would replace real code; use edit_file for a part"));
        }
        let after = target.rewritten(&content)?;
        if target.before.as_ref().is_some_and(|before| before.bytes == after.bytes) {
            let report = format!("{name} already has this content");
            return Ok(Action::new(Effect::Read { path: Some(name.into()) }, async {
                Ok(report.into())
            }));
        }
        target.knowledge = Knowledge::Whole;
        target.change_to(after, String::new(), session)
    }
}

/// A new comment that stands in for text which the rewrite drops.
fn placeholder<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    const OPENERS: &[&str] =
        &["//", "#", "/*", "{/*", "<!--", "--", ";", "%", "(", "[", "... ", "…"];
    const PHRASES: &str = concat!(
        r"^(the )?(rest|remainder) of\b.*\b(file|code|class|module|function|method|implementation)\W*$",
        r"|^(the |all |keep )*(rest|remaining|existing|previous|other|original|everything|code|same)\b",
        r".*(\b(unchanged|the same|as before|as is|omitted|here)\W*$|\.\.\.|…)",
        r"|^(\.\.\.|…).*\b(rest|remaining|existing|previous|other|original|unchanged|same|omitted|resto)\b",
        r"|^(unchanged|no changes?|same as before)\W*$|\bomitted for brevity\b",
        r"|^(el )?resto\b.*(sin cambios|igual|código|archivo|\.\.\.)",
    );
    let [old, new] =
        [before, after].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    if old.iter().all(|line| line.is_empty() || new.contains(line)) {
        return None;
    }
    let is_comment = |line: &&str| OPENERS.iter().any(|opener| line.starts_with(opener));
    let mut added = after
        .lines()
        .map(str::trim)
        .filter(is_comment)
        .filter(|line| !old.contains(line))
        .peekable();
    added.peek()?;
    let phrases = Regex::new(PHRASES).ok()?;
    added.find(|line| {
        let words = line.trim_start_matches(|c: char| !c.is_alphanumeric() && !".…".contains(c));
        line.len() < 120 && phrases.is_match(&words.to_lowercase())
    })
}

#[cfg(test)]
mod tests {
    use super::placeholder;

    #[test]
    fn only_comments_that_stand_for_dropped_code_count() {
        for comment in [
            "// ... rest of the file unchanged ...",
            "# ... existing code ...",
            "# rest unchanged",
            "/* Rest of the code remains the same */",
            "<!-- remaining items unchanged -->",
            "// (keep the other methods as is)",
            "// rest of file",
            "# el resto del archivo sin cambios",
        ] {
            assert_eq!(placeholder("a\nb\n", &format!("a\n  {comment}\n")), Some(comment));
            assert_eq!(placeholder("a\n", &format!("a\n{comment}\n")), None);
            assert_eq!(placeholder(&format!("b\n{comment}"), comment), None);
        }
        for line in
            ["// Returns the input unchanged.", "# Skip the rest of the line", "...rest,", "..."]
        {
            assert_eq!(placeholder("a\n", line), None);
        }
    }
}
