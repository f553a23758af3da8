//! Matches line by line, past differences in blanks and typographic characters.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::indent::{Shift, Style};
use super::{Candidate, Edit, Fit, MAX_LISTED, Scope};

/// Bounds the work on a file made of one repeated line. Past it, nothing matches.
const MAX_COMPARISONS: usize = 50_000_000;

pub(super) fn find(text: &str, edit: Edit) -> Vec<Candidate> {
    if edit.old.chars().all(|c| is_blank(c) || c == '\n') {
        return Vec::new();
    }
    // Both strings may stop inside the next line's indent, which then is no part of the change.
    let overhang = edit.old.rsplit_once('\n').map(|(_, last)| last).filter(|last| {
        last.chars().all(is_blank) && edit.new.rsplit_once('\n').is_some_and(|new| new.1 == *last)
    });
    let [old, new] =
        [edit.old, edit.new].map(|text| split(&text[..text.len() - overhang.map_or(0, str::len)]));
    let file = split(text);
    let search = Search {
        file_style: Style::of(indents(&file)),
        edit_style: Style::of(indents(&old).chain(indents(&new))),
        text,
        file,
        old,
        new,
    };

    let (mut found, mut comparisons) = (Vec::new(), 0);
    for first in 0..search.file.len() {
        search.at(first, &mut found, &mut comparisons);
        if comparisons > MAX_COMPARISONS {
            return Vec::new();
        }
        if edit.scope == Scope::Unique && found.len() > MAX_LISTED {
            break;
        }
    }
    found
}

struct Line<'a> {
    start: usize,
    indent: &'a str,
    body: &'a str,
    trailing: &'a str,
    /// The body with plain characters for typographic ones, one for one.
    folded: Cow<'a, str>,
}

impl Line<'_> {
    /// Where an offset into the folded body falls in the text.
    fn offset(&self, folded: usize) -> usize {
        let in_body = match &self.folded {
            Cow::Borrowed(_) => folded,
            Cow::Owned(text) => {
                self.body.chars().take(text[..folded].chars().count()).map(char::len_utf8).sum()
            }
        };
        self.start + self.indent.len() + in_body
    }

    fn end(&self) -> usize {
        self.start + self.indent.len() + self.body.len() + self.trailing.len()
    }
}

fn split<'a>(text: &'a str) -> Vec<Line<'a>> {
    let mut next = 0;
    let line = |line: &'a str| {
        let (rest, trailing) = line.split_at(line.trim_end_matches(is_blank).len());
        let (indent, body) = rest.split_at(rest.len() - rest.trim_start_matches(is_blank).len());
        let folded = if body.is_ascii() { body.into() } else { body.chars().map(fold).collect() };
        let start = next;
        next += line.len() + 1;
        Line { start, indent, body, trailing, folded }
    };
    text.split('\n').map(line).collect()
}

fn indents<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = &'a str> {
    lines.iter().filter(|line| !line.body.is_empty()).map(|line| line.indent)
}

fn fold(c: char) -> char {
    match c {
        '‘' | '’' | '‚' | '‛' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' => ' ',
        other => other,
    }
}

/// Whether two lines differ only in the blanks at their ends, and in typographic characters.
pub(super) fn is_alike(line: &str, quoted: &str) -> bool {
    let [line, quoted] = [line, quoted].map(|it| it.trim_matches(is_blank).chars().map(fold));
    line.eq(quoted)
}

fn is_blank(c: char) -> bool {
    matches!(fold(c), ' ' | '\t')
}

struct Search<'a> {
    text: &'a str,
    file: Vec<Line<'a>>,
    old: Vec<Line<'a>>,
    new: Vec<Line<'a>>,
    file_style: Style,
    edit_style: Style,
}

impl Search<'_> {
    /// Adds the matches that start in the line `first`.
    fn at(&self, first: usize, found: &mut Vec<Candidate>, comparisons: &mut usize) {
        let (mut old, mut new) = (&self.old[..], &self.new[..]);
        let ends_line = |lines: &[Line]| matches!(lines, [_, .., last] if last.end() == last.start);
        let mut to_line_end = false;
        // The edit may assume a final newline that the file lacks. None is added.
        if first + old.len() == self.file.len() + 1 && ends_line(old) && !self.text.ends_with('\n')
        {
            old = &old[..old.len() - 1];
            new = &new[..new.len() - usize::from(ends_line(new))];
            to_line_end = true;
        }
        let Some(block) = self.file.get(first..first + old.len()) else { return };
        let last = old.len() - 1;
        let mut consider = |from: usize, to: usize| {
            if !to_line_end || to == block[last].folded.len() {
                found.extend(self.candidate(block, old, new, from..to));
            }
        };

        if last == 0 {
            let (line, wanted) = (&block[0].folded, &*old[0].folded);
            let mut from = 0;
            while let Some(offset) = line[from..].find(wanted).filter(|_| !wanted.is_empty()) {
                *comparisons += 1 + line.len() / 16;
                if *comparisons > MAX_COMPARISONS {
                    return;
                }
                consider(from + offset, from + offset + wanted.len());
                from = line.ceil_char_boundary(from + offset + 1);
            }
        } else if block[0].folded.ends_with(&*old[0].folded)
            && block[last].folded.starts_with(&*old[last].folded)
        {
            let equal = (1..last).take_while(|at| block[*at].folded == old[*at].folded).count();
            *comparisons += equal;
            if equal == last - 1 {
                consider(block[0].folded.len() - old[0].folded.len(), old[last].folded.len());
            }
        }
    }

    /// `span` runs from an offset in the first folded line of `block` to one in its last.
    fn candidate(
        &self,
        block: &[Line],
        old: &[Line],
        new: &[Line],
        span: Range<usize>,
    ) -> Option<Candidate> {
        let last = old.len() - 1;
        let (head, tail) = (&block[0], &block[last]);
        let starts_line = span.start == 0 && !old[0].body.is_empty();
        let ends_line = span.end == tail.folded.len() || old[last].body.is_empty();

        let end = match (old[last].body.is_empty(), old[last].trailing) {
            (true, "") => tail.start,
            (true, _) if tail.body.is_empty() => tail.end(),
            (true, blanks) => tail.indent.starts_with(blanks).then(|| tail.start + blanks.len())?,
            (false, "") => tail.offset(span.end),
            (false, _) if ends_line => tail.end(),
            (false, blanks) => tail.folded[span.end..]
                .starts_with(blanks)
                .then(|| tail.offset(span.end + blanks.len()))?,
        };
        let inner_start = || match (old[0].body.is_empty(), old[0].indent) {
            (true, _) if old[0].trailing.is_empty() => Some(head.end()),
            (true, _) => Some(head.offset(span.start)),
            (false, blanks) => {
                let before = head.folded[..span.start].strip_suffix(blanks)?;
                Some(head.offset(before.len()))
            }
        };

        let pairs_from = |skipped: usize| -> Vec<_> {
            let lines = old.iter().zip(block).skip(skipped).filter(|(old, _)| !old.body.is_empty());
            lines.map(|(old, found)| (old.indent, found.indent)).collect()
        };
        // Either the first line is quoted with its indent, or the edit starts somewhere within it.
        let readings = [(starts_line.then_some(head.start), 0), (inner_start(), 1)];
        readings.into_iter().find_map(|(start, skipped)| {
            let (range, pairs) = (start?..end, pairs_from(skipped));
            let shift = if pairs.iter().all(|(written, found)| written == found) {
                None
            } else if last == 0 && old[0].indent.is_empty() {
                return None;
            } else {
                let shift = Shift::explaining(&pairs, self.edit_style, self.file_style)?;
                let is_whole = skipped == 0 || old[0].body.is_empty();
                Some((ends_line && (is_whole || shift.columns == 0)).then_some(shift)?)
            };
            let bodies = keep_typography(&self.text[range.clone()], old, new);
            let lines = new.iter().zip(bodies).enumerate().map(|(index, (line, body))| {
                let indent = match &shift {
                    Some(shift) if index >= skipped && !body.is_empty() => {
                        shift.apply(line.indent, &pairs)?
                    }
                    _ => line.indent.to_owned(),
                };
                Some(indent + &body + line.trailing)
            });
            let text = lines.collect::<Option<Vec<_>>>().map(|lines| lines.join("\n"));
            let fit = if shift.is_some() { Fit::Indentation } else { Fit::Characters };
            Some(Candidate { range, text, fit })
        })
    }
}

/// The bodies of `new`, with the file's own characters wherever they only repeat `old`.
fn keep_typography(matched: &str, old: &[Line], new: &[Line]) -> Vec<String> {
    let found = split(matched);
    let misquoted =
        |index: &usize| found.get(*index).is_some_and(|line| line.body != old[*index].body);
    let places: HashMap<_, _> =
        (0..old.len()).filter(misquoted).map(|at| (old[at].body, at)).collect();
    let body = |(index, line): (usize, &Line)| {
        let in_place = Some(index).filter(|index| *index < old.len() && misquoted(index));
        let Some(place) = places.get(line.body).copied().or(in_place) else {
            return line.body.to_owned();
        };
        let [written, actual, mut body] = [old[place].body, found[place].body, line.body]
            .map(|text| text.chars().collect::<Vec<_>>());
        if written.len() == actual.len() {
            let head = written.iter().zip(&body).take_while(|(a, b)| a == b).count();
            let backwards = written[head..].iter().rev().zip(body[head..].iter().rev());
            let tail = backwards.take_while(|(a, b)| a == b).count();
            let length = body.len();
            body[..head].copy_from_slice(&actual[..head]);
            body[length - tail..].copy_from_slice(&actual[actual.len() - tail..]);
        }
        body.into_iter().collect()
    };
    new.iter().enumerate().map(body).collect()
}
