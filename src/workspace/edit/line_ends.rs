//! Lets matching ignore line ends, and gives new lines the ends of the lines that they replace.

use std::collections::{HashMap, HashSet};

use crate::workspace::text::{LineEnd, Splice};

/// A text with every CRLF turned into LF. A bare CR is data, and stays.
pub(super) struct Unified {
    pub text: String,
    /// The offsets in `text` of all line feeds.
    feeds: Vec<usize>,
    /// The offsets in `text` of those that had a carriage return.
    returns: Vec<usize>,
}

impl Unified {
    pub fn new(original: &str) -> Self {
        let found = original.match_indices("\r\n").enumerate();
        let returns = found.map(|(removed, (offset, _))| offset - removed).collect();
        let text = original.replace("\r\n", "\n");
        Self { feeds: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), returns, text }
    }

    /// The same splice, for the original text.
    pub fn restore(&self, splice: &Splice) -> Splice {
        if self.returns.is_empty() {
            return splice.clone();
        }
        let original = |offset| offset + self.returns.partition_point(|at| *at < offset);
        let first = self.feeds.partition_point(|at| *at < splice.range.start);
        let old: Vec<_> = self.text[splice.range.clone()].split_inclusive('\n').collect();
        let new: Vec<_> = splice.text.split_inclusive('\n').collect();
        let mut kept: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, line) in old.iter().enumerate() {
            kept.entry(line).or_default().push(index);
        }

        let surviving: HashSet<_> = new.iter().collect();
        let (mut text, mut next) = (String::new(), 0);
        for line in &new {
            // A line that was there keeps its end; another takes that of the line in its place.
            let same = kept
                .get(line)
                .filter(|_| old.len() != new.len())
                .and_then(|places| places.get(places.partition_point(|place| *place + 1 < next)));
            let place = same.copied().unwrap_or(next).min(old.len().saturating_sub(1));
            let is_added = same.is_none()
                && old.len() < new.len()
                && old.get(place).is_some_and(|line| surviving.contains(line));
            next = place + usize::from(!is_added);
            match line.strip_suffix('\n') {
                Some(body) => text.extend([body, self.end_of(first + place).as_str()]),
                None => text.push_str(line),
            }
        }
        Splice { range: original(splice.range.start)..original(splice.range.end), text }
    }

    /// A last line without an end follows the line above it.
    fn end_of(&self, line: usize) -> LineEnd {
        match self.feeds.get(line).or(self.feeds.last()) {
            Some(feed) if self.returns.binary_search(feed).is_ok() => LineEnd::CrLf,
            _ => LineEnd::Lf,
        }
    }
}

/// A whole file's new text, with the line ends of its old text.
pub fn keep_line_ends(before: &str, after: &str) -> String {
    if !before.contains('\n') {
        return after.to_owned();
    }
    let unified = Unified::new(before);
    let whole = Splice { range: 0..unified.text.len(), text: LineEnd::Lf.apply(after) };
    unified.restore(&whole).text
}
