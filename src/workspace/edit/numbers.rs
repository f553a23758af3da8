//! Removes line numbers that were pasted into an edit along with the text.

/// The edit without its numbers, if every line of `old` has one and they run in sequence.
pub(super) fn strip(old: &str, new: &str) -> Option<(String, String)> {
    let lines: Vec<_> = old.split_inclusive('\n').map(split).collect::<Option<_>>()?;
    let first = lines.first()?.0;
    let in_sequence = lines.iter().zip(first..).all(|((number, _), expected)| *number == expected);
    let old: String = lines.iter().map(|(_, text)| *text).collect();
    if !in_sequence || old.trim().is_empty() {
        return None;
    }
    // Added lines may come with no number or a repeated one; a distant number is part of the text.
    let plausible = first..=first + (lines.len() + new.lines().count()) as u64;
    let new = new.split_inclusive('\n').map(|line| match split(line) {
        Some((number, text)) if plausible.contains(&number) => text,
        _ => line,
    });
    Some((old, new.collect()))
}

fn split(line: &str) -> Option<(u64, &str)> {
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
    let number: u32 = digits.parse().ok()?;
    let marked = ["\t", ": ", "| ", " | ", "→"].iter().find_map(|mark| rest.strip_prefix(mark));
    // An empty line often loses the blank after its mark.
    let empty =
        || Some(rest.trim_start_matches([':', '|', ' '])).filter(|rest| matches!(*rest, "" | "\n"));
    Some((number.into(), marked.or_else(empty)?))
}
