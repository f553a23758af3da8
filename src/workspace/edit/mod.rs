//! Finds the text that an edit means, and decides what takes its place. Pure.
//!
//! Invariant: tolerance covers only what a model cannot see or tends to misquote: line ends,
//! blanks, typographic quotes and pasted line numbers. Text that is merely similar never matches,
//! and two candidates are never chosen between.

mod indent;
mod line_ends;
mod nearest;
mod numbers;
pub mod patch;
#[cfg(test)]
mod tests;
mod tolerant;

use std::ops::Range;

use encoding_rs::{BIG5, EUC_JP, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

use self::line_ends::Unified;
pub use self::line_ends::keep_line_ends;
use super::text::{Decoded, Format, Splice, Unencodable};

/// How many places an ambiguous edit lists.
const MAX_LISTED: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Unique,
    All,
}

/// How loosely the text had to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    Characters,
    Indentation,
    LineNumbers,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Edited {
    pub bytes: Vec<u8>,
    pub after: Decoded,
    /// The first line of each replacement, before the edit.
    pub lines: Vec<usize>,
    pub fit: Fit,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("old_string is empty, but the file is not")]
    EmptyOld,
    #[error("old_string and new_string are the same")]
    Identical,
    #[error("the file already reads as new_string there")]
    NoEffect,
    #[error("old_string was not found{}", introduce(.nearest))]
    NotFound { nearest: Option<String> },
    #[error("old_string matches more than once, at lines {}", list(.lines))]
    Ambiguous { lines: Vec<usize> },
    #[error("old_string is indented deeper than the file, and new_string cannot be shifted to fit")]
    Outdented,
    #[error(transparent)]
    Unencodable(#[from] Unencodable),
}

impl EditError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::EmptyOld => "quote a neighbouring line, and repeat it in new_string",
            Self::Identical | Self::NoEffect => "put the changed text in new_string",
            Self::NotFound { .. } | Self::Outdented => "copy old_string exactly from the file",
            Self::Ambiguous { .. } => {
                "add neighbouring lines to single one out, or set replace_all"
            }
            Self::Unencodable(_) => "use an escape sequence or another character",
        }
    }
}

fn introduce(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|text| format!("; the nearest text is:\n{text}")).unwrap_or_default()
}

fn list(lines: &[usize]) -> String {
    let listed: Vec<_> = lines.iter().take(MAX_LISTED).map(usize::to_string).collect();
    listed.join(", ") + if lines.len() > MAX_LISTED { " and more" } else { "" }
}

/// Applies an edit to a file's `bytes`, of which `before` is the decoded form.
pub fn apply(bytes: &[u8], before: &Decoded, edit: Edit) -> Result<Edited, EditError> {
    let reread = reread_to_fit(bytes, before, edit.old);
    let before = reread.as_ref().unwrap_or(before);
    let edit = if before.format.bom {
        let [old, new] = [edit.old, edit.new].map(|text| text.trim_start_matches('\u{feff}'));
        Edit { old, new, ..edit }
    } else {
        edit
    };
    let (splices, fit) = plan(&before.text, edit)?;
    let edited = before.splice(bytes, &splices)?;
    if edited == bytes {
        return Err(EditError::NoEffect);
    }
    let lines = line_numbers(&before.text, splices.iter().map(|splice| splice.range.start));
    Ok(Edited { after: before.format.decode(&edited), bytes: edited, lines, fit })
}

/// A legacy encoding is guessed, and a short file can mislead the guess. An `old` that occurs
/// under another encoding is better evidence.
fn reread_to_fit(bytes: &[u8], guessed: &Decoded, old: &str) -> Option<Decoded> {
    let evidence = old.lines().map(str::trim).find(|line| !line.is_ascii())?;
    if !guessed.format.is_legacy() || guessed.text.contains(evidence) {
        return None;
    }
    [WINDOWS_1252, SHIFT_JIS, WINDOWS_1251, WINDOWS_1250, GBK, EUC_JP, EUC_KR, BIG5]
        .into_iter()
        .map(|encoding| Format { encoding, bom: false }.decode(bytes))
        .find(|other| other.text.contains(evidence) && !other.text.contains('\u{fffd}'))
}

fn plan(text: &str, edit: Edit) -> Result<(Vec<Splice>, Fit), EditError> {
    if edit.old.is_empty() && !text.is_empty() {
        return Err(EditError::EmptyOld);
    }
    if edit.old == edit.new {
        return Err(EditError::Identical);
    }
    if edit.old.is_empty() {
        return Ok((vec![Splice { range: 0..0, text: edit.new.to_owned() }], Fit::Exact));
    }
    let [old, new] = [edit.old, edit.new].map(|text| text.replace("\r\n", "\n"));
    // An edit that spells out carriage returns, or changes nothing else, is about them.
    if edit.old.contains('\r') || old == new {
        let found = exact(text, edit);
        if !found.is_empty() {
            return choose(text, found, edit.scope);
        }
    }

    let unified = Unified::new(text);
    let edit = Edit { old: &old, new: &new, ..edit };
    let mut found = candidates(&unified.text, edit);
    if found.is_empty()
        && let Some((old, new)) = numbers::strip(edit.old, edit.new)
    {
        found = candidates(&unified.text, Edit { old: &old, new: &new, ..edit });
        // A number stands before a whole line, so a match further along is something else.
        found.retain(|found| indent_before(&unified.text, found.range.start).is_some());
        found.iter_mut().for_each(|found| found.fit = Fit::LineNumbers);
    }
    if found.is_empty() {
        return Err(EditError::NotFound { nearest: nearest::find(&unified.text, edit.old) });
    }
    let (splices, fit) = choose(&unified.text, found, edit.scope)?;
    Ok((splices.iter().map(|splice| unified.restore(splice)).collect(), fit))
}

struct Candidate {
    range: Range<usize>,
    /// `None` when the new text cannot be indented to fit.
    text: Option<String>,
    fit: Fit,
}

fn candidates(text: &str, edit: Edit) -> Vec<Candidate> {
    let found = exact(text, edit);
    if found.is_empty() { tolerant::find(text, edit) } else { found }
}

fn exact(text: &str, edit: Edit) -> Vec<Candidate> {
    let finder = memchr::memmem::Finder::new(edit.old);
    let removes_lines =
        edit.new.is_empty() && edit.old.ends_with('\n') && !edit.old.trim().is_empty();
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(offset) = finder.find(&text.as_bytes()[from..]) {
        let (start, end) = (from + offset, from + offset + edit.old.len());
        // Left behind, a removed line's indent would be added to the next line's.
        let orphaned = removes_lines.then(|| indent_before(text, start)).flatten().unwrap_or(0);
        let text = Some(edit.new.to_owned());
        found.push(Candidate { range: start - orphaned..end, text, fit: Fit::Exact });
        from = match edit.scope {
            Scope::Unique if found.len() > MAX_LISTED => break,
            // Overlapping matches count as two.
            Scope::Unique => start + 1,
            Scope::All => end,
        };
    }
    found
}

/// The length of the blanks before `offset`, if nothing else precedes it on its line.
fn indent_before(text: &str, offset: usize) -> Option<usize> {
    let rest = text[..offset].trim_end_matches([' ', '\t']);
    (rest.is_empty() || rest.ends_with('\n')).then_some(offset - rest.len())
}

fn choose(
    text: &str,
    found: Vec<Candidate>,
    scope: Scope,
) -> Result<(Vec<Splice>, Fit), EditError> {
    if scope == Scope::Unique && found.len() > 1 {
        let lines = line_numbers(text, found.iter().map(|found| found.range.start));
        return Err(EditError::Ambiguous { lines });
    }
    let (mut splices, mut loosest) = (Vec::<Splice>::new(), Fit::Exact);
    for Candidate { range, text, fit } in found {
        if splices.last().is_none_or(|last| last.range.end <= range.start) {
            splices.push(Splice { range, text: text.ok_or(EditError::Outdented)? });
            loosest = loosest.max(fit);
        }
    }
    Ok((splices, loosest))
}

fn line_numbers(text: &str, ascending: impl Iterator<Item = usize>) -> Vec<usize> {
    let (mut line, mut counted) = (1, 0);
    let number = |offset: usize| {
        let offset = offset.max(counted);
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..offset]).count();
        counted = offset;
        line
    };
    ascending.map(number).collect()
}
