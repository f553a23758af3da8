//! Splits a Markdown file into its sections, at compile time.

const HEADING: &[u8] = b"\n## ";

#[derive(Clone, Copy)]
pub struct Section {
    pub(super) name: &'static str,
    /// Without the blank lines around it.
    text: &'static str,
}

pub const fn count(mut file: &str) -> usize {
    let mut count = 0;
    while let (_, Some(rest)) = split_once(file, HEADING) {
        file = rest;
        count += 1;
    }
    count
}

pub const fn split<const COUNT: usize>(file: &'static str) -> [Section; COUNT] {
    let mut sections = [Section { name: "", text: "" }; COUNT];
    let (_, mut rest) = split_once(file, HEADING);
    let mut at = 0;
    while let Some(remaining) = rest {
        let (section, after) = split_once(remaining, HEADING);
        let (name, Some(text)) = split_once(section, b"\n") else { panic!("a section is empty") };
        sections[at] = Section { name: name.trim_ascii(), text: text.trim_ascii() };
        rest = after;
        at += 1;
    }
    sections
}

pub const fn find(mut sections: &[Section], name: &str) -> &'static str {
    let mut found = None;
    while let [section, rest @ ..] = sections {
        if is_same(section.name, name) {
            assert!(found.is_none(), "two sections of the file have this name");
            found = Some(section.text);
        }
        sections = rest;
    }
    found.expect("the file has no section of this name")
}

/// The text before `mark`, and the text after it if it is there. `str`'s own is not `const`.
pub(super) const fn split_once<'a>(text: &'a str, mark: &[u8]) -> (&'a str, Option<&'a str>) {
    let mut rest = text.as_bytes();
    while let [first, after_first @ ..] = rest {
        if *first == mark[0] && starts_with(rest, mark) {
            let (before, after) = text.split_at(text.len() - rest.len());
            return (before, Some(after.split_at(mark.len()).1));
        }
        rest = after_first;
    }
    (text, None)
}

pub(super) const fn is_same(one: &str, other: &str) -> bool {
    one.len() == other.len() && starts_with(one.as_bytes(), other.as_bytes())
}

const fn starts_with(mut bytes: &[u8], mut start: &[u8]) -> bool {
    while let ([byte, more_bytes @ ..], [wanted, more_wanted @ ..]) = (bytes, start) {
        if *byte != *wanted {
            return false;
        }
        bytes = more_bytes;
        start = more_wanted;
    }
    start.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str =
        "# Title\n\nFor people.\n\n## one\n\né\n\n### Kept\nb ## c\n\n## one_more\n\nd\n";
    const SECTIONS: &[Section] = &split::<{ count(FILE) }>(FILE);

    #[test]
    fn a_section_runs_to_the_next_heading_of_its_level() {
        assert_eq!(find(SECTIONS, "one"), "é\n\n### Kept\nb ## c");
        assert_eq!(find(SECTIONS, "one_more"), "d");
    }

    #[test]
    #[should_panic(expected = "no section")]
    fn a_missing_section_is_refused() {
        find(SECTIONS, "on");
    }
}
