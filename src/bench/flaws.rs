//! Turns a right edit into the flawed ones that models send. Pure.

use super::tasks::Breakage;

/// An edit to a file, and what the file should be afterwards.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Case {
    pub file: String,
    pub old: String,
    pub new: String,
    /// `None` when the edit must be refused.
    pub wanted: Option<String>,
    first_line: usize,
}

/// Spoils a case. One that it leaves as it was does not count.
type Flaw = fn(&mut Case);

pub(super) const FLAWS: &[(&str, Flaw)] = &[
    ("outdented", |case| {
        let margin = margin(&format!("{}\n{}", case.old, case.new)).to_owned();
        case.each_line(|line| line.strip_prefix(&margin).unwrap_or(line).into());
    }),
    ("indented too far", |case| {
        let step = if case.file.contains("\n\t") { "\t" } else { "    " };
        case.each_line(|line| format!("{step}{line}"));
    }),
    ("first line's indent lost", |case| {
        (case.old, case.new) = (case.old.trim_start().into(), case.new.trim_start().into());
    }),
    ("tabs and spaces swapped", |case| {
        let (from, to) = match indent_step(&case.file) {
            "\t" => ("\t", "    "),
            spaces => (spaces, "\t"),
        };
        case.each_line(|line| reindent(line, from, to));
    }),
    ("other indent width", |case| match indent_step(&case.file) {
        "    " => case.each_line(|line| reindent(line, "    ", "  ")),
        "  " => case.each_line(|line| reindent(line, "  ", "    ")),
        _ => {}
    }),
    ("trailing blanks", |case| case.old = lines(&case.old, |line| format!("{line}  "))),
    ("blank lines dropped", |case| case.old = case.old.replace("\n\n", "\n")),
    ("spaces dropped", |case| case.old = case.old.replace(", ", ",").replace(" = ", "=")),
    ("line numbers in old", |case| case.old = numbered(&case.old, case.first_line)),
    ("line numbers in both", |case| {
        case.old = numbered(&case.old, case.first_line);
        case.new = numbered(&case.new, case.first_line);
    }),
    ("CRLF in the file", |case| {
        case.file = case.file.replace('\n', "\r\n");
        case.wanted = case.wanted.take().map(|text| text.replace('\n', "\r\n"));
    }),
    ("CRLF in the edit", |case| case.both(|text| text.replace('\n', "\r\n"))),
    ("smart quotes", |case| case.old = case.old.replace('"', "\u{201d}").replace('\'', "\u{2019}")),
    ("no-break spaces", |case| case.old = case.old.replace(' ', "\u{a0}")),
    ("escaped twice", |case| case.both(|text| text.replace('\\', "\\\\").replace('\n', "\\n"))),
    ("code fence", |case| case.both(|text| format!("```\n{text}\n```"))),
    ("middle elided", |case| {
        if let [first, _, .., last] = case.old.lines().collect::<Vec<_>>()[..] {
            case.old = format!("{first}\n{}...\n{last}", margin(first));
        }
    }),
    // The file has changed since the model saw it.
    ("stale", |case| {
        if let Some(at) = case.old.rfind(|c: char| c.is_ascii_lowercase()) {
            let now = format!("{}Q{}", &case.old[..at], &case.old[at + 1..]);
            (case.file, case.wanted) = (case.file.replacen(&case.old, &now, 1), None);
        }
    }),
    ("ambiguous", |case| {
        (case.file, case.wanted) = (format!("{}\n{}\n", case.file, case.old), None)
    }),
    ("sent twice", |case| {
        if let Some(done) = case.wanted.take_if(|done| !done.contains(&case.old)) {
            case.file = done;
        }
    }),
];

impl Case {
    /// The edit as a careful model sends it: whole lines, with a neighbour on each side, or as
    /// many as single it out.
    pub fn of(working: &str, breakage: &Breakage) -> Option<Self> {
        let Breakage { broken, fixed, .. } = breakage;
        let (before, after) = working.split_once(fixed)?;
        let file = format!("{before}{broken}{after}");
        let starts = before.rmatch_indices('\n').map(|(at, _)| at + 1).skip(1);
        let ends = after.match_indices('\n').map(|(at, _)| at).skip(1);
        let (starts, ends) =
            (starts.chain(std::iter::repeat(0)), ends.chain(std::iter::repeat(after.len())));
        starts.zip(ends).take(working.lines().count()).find_map(|(start, end)| {
            let [old, new] =
                [broken, fixed].map(|it| format!("{}{it}{}", &before[start..], &after[..end]));
            let is_unique = !old.trim().is_empty() && file.find(&old) == file.rfind(&old);
            let first_line = before[..start].matches('\n').count() + 1;
            is_unique.then(|| Self {
                file: file.clone(),
                old,
                new,
                wanted: Some(working.into()),
                first_line,
            })
        })
    }

    fn both(&mut self, change: impl Fn(&str) -> String) {
        (self.old, self.new) = (change(&self.old), change(&self.new));
    }

    fn each_line(&mut self, change: impl Fn(&str) -> String) {
        self.both(|text| lines(text, &change));
    }
}

/// Changes the lines that are not empty.
fn lines(text: &str, change: impl Fn(&str) -> String) -> String {
    let changed =
        text.split('\n').map(|line| if line.is_empty() { String::new() } else { change(line) });
    changed.collect::<Vec<_>>().join("\n")
}

/// As `read_file` shows them.
fn numbered(text: &str, first: usize) -> String {
    let numbered = (first..).zip(text.split_inclusive('\n'));
    numbered.map(|(number, line)| format!("{number}\t{line}")).collect()
}

/// The smallest indent.
fn margin(text: &str) -> &str {
    let filled = text.lines().filter(|line| !line.trim().is_empty());
    let indents = filled.map(|line| &line[..line.len() - line.trim_start().len()]);
    indents.min_by_key(|indent| indent.len()).unwrap_or_default()
}

fn indent_step(file: &str) -> &'static str {
    let has_two =
        |line: &str| line.strip_prefix("  ").is_some_and(|it| it.starts_with(char::is_alphabetic));
    match () {
        () if file.contains("\n\t") => "\t",
        () if file.lines().any(has_two) => "  ",
        () => "    ",
    }
}

fn reindent(line: &str, from: &str, to: &str) -> String {
    let code = line.trim_start_matches(from);
    to.repeat((line.len() - code.len()) / from.len()) + code
}
