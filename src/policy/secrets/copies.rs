//! The names that editors, file managers and people give to a copy of a file.

const WORDS: &[&str] = &[
    "backup", "bak", "bck", "bkp", "copy", "old", "orig", "original", "prev", "rej", "save",
    "saved", "swn", "swo", "swp", "temp", "tmp", "un",
];
const SEPARATORS: [char; 6] = ['.', '-', '_', ' ', '(', '~'];
const MOST_MARKS: usize = 4;

/// The names of which this one may be a copy, in lower case. For most names there is none.
pub(super) fn originals(name: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let mut name = name.to_ascii_lowercase();
    for _ in 0..MOST_MARKS {
        let in_the_stem = || {
            let (stem, ending) = name.rsplit_once('.')?;
            Some(format!("{}.{ending}", without_last_mark(stem)?))
        };
        let at_an_end = without_first_mark(&name).or_else(|| without_last_mark(&name));
        let Some(shorter) = at_an_end.map(String::from).or_else(in_the_stem) else { break };
        // Vim hides its files behind a dot.
        found.extend(shorter.strip_prefix('.').filter(|it| it.len() > 1).map(String::from));
        found.push(shorter.clone());
        name = shorter;
    }
    found
}

fn without_first_mark(name: &str) -> Option<&str> {
    let marks = ["#", ".#", "._", "copy of "];
    marks.iter().find_map(|mark| name.strip_prefix(mark)).filter(|rest| !rest.is_empty())
}

fn without_last_mark(name: &str) -> Option<&str> {
    let is_mark = |letter: char| letter.is_ascii_digit() || "~#)".contains(letter);
    let after_word = |word: &&str| name.strip_suffix(word).filter(|it| it.ends_with(SEPARATORS));
    let rest = Some(name.trim_end_matches(is_mark)).filter(|rest| rest.len() < name.len());
    let rest = rest.or_else(|| WORDS.iter().find_map(after_word))?;
    Some(rest.trim_end_matches(SEPARATORS)).filter(|rest| !rest.is_empty())
}
