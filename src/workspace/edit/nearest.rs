//! Shows what a missed edit probably meant. This is only ever shown, never applied.

use std::collections::{HashMap, HashSet};

use crate::platform::text::Cut;

const MAX_LINES: usize = 16;
const MAX_LINE_CHARS: usize = 240;
/// A line as common as a closing brace says nothing about where a block is.
const MAX_PLACES: usize = 50;

/// The numbered lines of `text` that are most like `old`.
pub(super) fn find(text: &str, old: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().collect();
    let wanted: Vec<_> = old.lines().map(str::trim).collect();
    let start = by_equal_lines(&lines, &wanted).or_else(|| by_likeness(&lines, &wanted))?;
    // In a long block, show the part where the two first differ.
    let agreed = lines[start..].iter().zip(&wanted).take_while(|(a, b)| a.trim() == **b).count();
    let skipped = if wanted.len() > MAX_LINES && agreed < wanted.len() { agreed } else { 0 };
    let shown = lines.iter().zip(1..).skip((start + skipped).saturating_sub(1));
    let shown = shown
        .take((wanted.len() + 2).min(MAX_LINES))
        .map(|(line, number)| format!("{number}\t{}", line.first_chars(MAX_LINE_CHARS)));
    Some(shown.collect::<Vec<_>>().join("\n"))
}

fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<&str, Vec<usize>> = wanted.iter().map(|line| (*line, vec![])).collect();
    for (place, line) in lines.iter().enumerate() {
        if let Some(places) = places.get_mut(line.trim()) {
            places.push(place);
        }
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (index, line) in wanted.iter().enumerate().filter(|(_, line)| line.len() > 3) {
        let places = &places[line];
        for place in places.iter().filter(|_| places.len() <= MAX_PLACES) {
            *votes.entry(place.saturating_sub(index)).or_default() += line.len();
        }
    }
    let best = votes.into_iter().max_by_key(|(start, votes)| (*votes, usize::MAX - start));
    best.map(|(start, _)| start)
}

fn by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    fn pairs(line: &str) -> impl Iterator<Item = [u8; 2]> {
        let pairs = line.trim().as_bytes().windows(2).take(MAX_LINE_CHARS);
        pairs.map(|pair| [pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase()])
    }
    let (index, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let known: HashSet<_> = pairs(longest).collect();
    let length = pairs(longest).count();
    let percent_alike = |line: &str| {
        let shared = pairs(line).filter(|pair| known.contains(pair)).count().min(length);
        200 * shared / (length + pairs(line).count()).max(1)
    };
    let scored = lines.iter().enumerate().rev().map(|(place, line)| (place, percent_alike(line)));
    let (place, likeness) = scored.max_by_key(|(_, likeness)| *likeness)?;
    (likeness >= 25).then(|| place.saturating_sub(index))
}
