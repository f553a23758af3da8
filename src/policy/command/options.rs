//! Splits arguments into options and operands against a list of harmless options.
//! An option that is not listed, abbreviations included, makes the command contained.

use super::Reason;
use super::paths::Place;

/// A mark after an option says what it takes: `=` a value, `?` a value only when attached,
/// `<` a file that is read. `#` among the letters admits counts such as `-20`.
#[derive(Clone, Copy)]
pub struct Harmless {
    pub letters: &'static str,
    /// Long options without their dashes, set apart by white space.
    pub words: &'static str,
}

#[derive(Default)]
pub struct Parsed {
    /// The arguments that were options or their values, as written.
    pub options: Vec<String>,
    pub operands: Vec<String>,
    /// How many operands came before `--`, if there was one.
    pub before_dashes: Option<usize>,
    /// Each option's letter or long name, and its value.
    found: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    AttachedValue,
    File,
}

const MARKS: [char; 3] = ['=', '?', '<'];

impl Takes {
    fn from_mark(rest: &str) -> Self {
        match rest.chars().next() {
            Some('=') => Self::Value,
            Some('?') => Self::AttachedValue,
            Some('<') => Self::File,
            _ => Self::Nothing,
        }
    }
}

impl Harmless {
    fn letter(&self, letter: char) -> Option<Takes> {
        let (_, rest) =
            self.letters.split_once(letter).filter(|_| letter.is_ascii_alphanumeric())?;
        Some(Takes::from_mark(rest))
    }

    fn word(&self, name: &str) -> Option<Takes> {
        let listed =
            self.words.split_whitespace().find(|word| word.trim_end_matches(MARKS) == name)?;
        Some(Takes::from_mark(&listed[name.len()..]))
    }
}

pub fn parse(
    program: &str,
    lists: &[Harmless],
    arguments: &[String],
    place: &Place,
) -> Result<Parsed, Reason> {
    let unknown = |option: &str| format!("`{program} {option}` is not known to be harmless");
    let counts = lists.iter().any(|list| list.letters.contains('#'));
    let mut parsed = Parsed::default();
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        if argument == "--" {
            parsed.before_dashes = Some(parsed.operands.len());
            parsed.operands.extend(rest.cloned());
            break;
        }
        let Some(body) = argument.strip_prefix('-').filter(|body| !body.is_empty()) else {
            parsed.operands.push(argument.clone());
            continue;
        };
        parsed.options.push(argument.clone());
        if counts && body.bytes().all(|byte| byte.is_ascii_digit()) {
            continue;
        }
        let mut named = Vec::new();
        if let Some(long) = body.strip_prefix('-') {
            let (name, value) = long.split_once('=').map_or((long, None), |(a, b)| (a, Some(b)));
            let takes = lists.iter().find_map(|list| list.word(name));
            let takes = takes.filter(|&takes| takes != Takes::Nothing || value.is_none());
            named.push((name, takes.ok_or_else(|| unknown(argument))?, value));
        } else {
            for (at, letter) in body.char_indices() {
                let takes = lists.iter().find_map(|list| list.letter(letter));
                let takes = takes.ok_or_else(|| unknown(&format!("-{letter}")))?;
                let value = Some(&body[at + 1..])
                    .filter(|value| takes != Takes::Nothing && !value.is_empty());
                named.push((&body[at..=at], takes, value));
                if takes != Takes::Nothing {
                    break;
                }
            }
        }
        for (name, takes, attached) in named {
            let value = match (attached, takes) {
                (None, Takes::Value | Takes::File) => {
                    let value =
                        rest.next().ok_or_else(|| format!("`{argument}` lacks its value"))?;
                    parsed.options.push(value.clone());
                    value
                }
                _ => attached.unwrap_or_default(),
            };
            if takes == Takes::File {
                // ripgrep reads `-f=FILE` as `-f FILE`.
                place.check(value).and_then(|_| place.check(value.trim_start_matches('=')))?;
            }
            parsed.found.push((name.to_owned(), value.to_owned()));
        }
    }
    Ok(parsed)
}

impl Parsed {
    /// Each use of the options in `names`, which are set apart by spaces, with its value.
    pub fn uses<'a>(&'a self, names: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let found = self.found.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        found.filter(|(name, _)| names.split(' ').any(|wanted| wanted == *name))
    }

    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.uses(names).map(|(_, value)| value)
    }

    pub fn has(&self, names: &str) -> bool {
        self.uses(names).next().is_some()
    }

    /// The operands that are files, for a program whose first operand is a pattern or script
    /// unless one of `options` gave that.
    pub fn files_after_script(&self, options: &str) -> &[String] {
        let skipped = usize::from(!self.has(options));
        self.operands.get(skipped..).unwrap_or_default()
    }

    /// Options first: GNU and BSD programs disagree about an option that follows an operand.
    pub fn arguments(self) -> Vec<String> {
        let dashes = (!self.operands.is_empty()).then(|| "--".to_owned());
        self.options.into_iter().chain(dashes).chain(self.operands).collect()
    }
}
