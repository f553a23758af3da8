//! Reads what a task says: its words, the names and places that it mentions, and what it wants.

use foldhash::{HashMap, HashSet};

use super::spanish;
use crate::index::role::listed;
use crate::index::words::{self, Term, Vocabulary};
use crate::platform::text::Cut;

/// Of a longer task only the start and the end are read: the request and the last error.
const END_BYTES: usize = 16 * 1024;

const MAX_TITLE_BYTES: usize = 200;

const STOP_WORDS: &str = "a about above after again also am an and any are as at be because been \
    before being but by can cannot could did didn do does doesn doing don down during each even \
    few for from further had has have having he hello her here hi him his how however i if in \
    into is isn it its itself just let like ll m may me might more most much must my no nor not of \
    off on once only or other our out over own please re really s same seem seems she should so \
    some such t than thank thanks that the their them then there these they think this those \
    through to too under until up us ve very was we were what when where whether which while who \
    why will with would you your bug fix fixes fixed issue problem expected actual behavior \
    behaviour reproduce description steps currently instead";

/// Headings under which a bug report lists what is installed.
const SETUP_HEADINGS: &str = "version versions environment system installation platform";

pub struct Task<'a> {
    pub terms: Vec<Word<'a>>,
    pub names: Vec<Name<'a>>,
    pub places: Vec<Place<'a>>,
    pub lines: Vec<&'a str>,
    /// The lines that are not pasted code or output.
    pub sentences: Vec<&'a str>,
    pub title: &'a str,
    /// Some of its terms are English guesses for its words.
    pub is_translated: bool,
}

pub struct Word<'a> {
    pub term: Term,
    pub text: &'a str,
    pub in_title: bool,
    /// How often it occurs outside pasted code and output.
    pub in_prose: u32,
    pub form: Form,
    /// The bytes of the task that come before the line that first holds it.
    pub offset: usize,
}

/// The strongest form in which a word is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Two neighbouring words as one: "query set" may mean `QuerySet`.
    Joined,
    /// Part of an identifier.
    Part,
    Plain,
    Code,
}

/// Something that may be the name of a definition.
pub struct Name<'a> {
    pub text: &'a str,
    /// The `a` of each `a.name`.
    pub owners: Vec<&'a str>,
    pub in_title: bool,
    pub in_prose: bool,
    /// It is written as code somewhere, and so is no ordinary word.
    pub is_code: bool,
}

/// Something that may be a path or a module, as in `a/b.py:12` or `a::b`.
pub struct Place<'a> {
    pub text: &'a str,
    pub line: Option<u32>,
    /// The line of the task that holds it.
    pub context: &'a str,
    pub in_prose: bool,
}

impl<'a> Task<'a> {
    pub fn read(text: &'a str) -> Self {
        let head = text.first_bytes(END_BYTES);
        let tail = text.last_bytes(END_BYTES);
        let pieces = if text.len() <= 2 * END_BYTES { [text, ""] } else { [head, tail] };
        let lines = pieces.into_iter().flat_map(str::lines).map(str::trim);
        let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
        let title = lines.first().map_or("", |line| line.first_bytes(MAX_TITLE_BYTES));
        let mut reader = Reader {
            task: Self {
                terms: Vec::new(),
                names: Vec::new(),
                places: Vec::new(),
                lines: Vec::new(),
                sentences: Vec::new(),
                title,
                is_translated: false,
            },
            stop_words: STOP_WORDS.split(' ').collect(),
            is_spanish: spanish::is_spanish(words::words(head)),
            vocabulary: Vocabulary::default(),
            terms: HashMap::default(),
            names: HashMap::default(),
            offset: 0,
        };
        if reader.is_spanish {
            reader.stop_words.extend(spanish::STOP_WORDS.split(' '));
        }
        let (mut fenced, mut commented, mut aside) = (false, false, false);
        for (number, &line) in lines.iter().enumerate() {
            // Issue templates keep their instructions in comments.
            commented |= number > 0 && !fenced && line.starts_with("<!--");
            if line.starts_with("```") && line.matches("```").count() == 1 {
                fenced = !fenced;
            } else if number > 0 && !fenced && is_form_heading(line) {
                aside = words::words(line).any(|word| listed(SETUP_HEADINGS, &word.to_lowercase()));
            } else if !commented && !aside {
                reader.line(line, number == 0, number == 0 || !fenced && is_prose(line));
            }
            commented &= !line.contains("-->");
            reader.offset += line.len();
        }
        let mut task = reader.task;
        task.terms.sort_by_key(|word| (!word.in_title, word.in_prose == 0));
        task.lines = lines;
        task.is_translated = reader.is_spanish;
        task
    }

    /// Whether the title holds one of the words of `list`.
    pub fn title_says(&self, list: &str) -> bool {
        words::words(self.title).any(|word| listed(list, &word.to_lowercase()))
    }
}

struct Reader<'a> {
    task: Task<'a>,
    stop_words: HashSet<&'static str>,
    is_spanish: bool,
    vocabulary: Vocabulary,
    terms: HashMap<Term, usize>,
    names: HashMap<&'a str, usize>,
    offset: usize,
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &'a str, is_first: bool, in_prose: bool) {
        self.task.sentences.extend(in_prose.then_some(line));
        let mut quoted = false;
        let mut read_to = 0;
        let mut previous = "";
        for word in words::words(line) {
            let start = word.as_ptr().addr() - line.as_ptr().addr();
            let (gap, after) = (&line[read_to..start], &line[start + word.len()..]);
            read_to = start + word.len();
            quoted ^= gap.split(|c| c != '`').filter(|run| !run.is_empty()).count() % 2 == 1;
            let in_title = is_first && start < MAX_TITLE_BYTES;
            let owner = (matches!(gap, "." | "::" | "->" | "#") && !previous.is_empty())
                .then_some(previous);
            let owns =
                after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphabetic));
            let is_capital = word.starts_with(char::is_uppercase) && matches!(gap, " " | " <");
            let is_code = quoted
                || owner.is_some()
                || owns
                || after.starts_with('(')
                || word.contains('_')
                || words::parts(word).nth(1).is_some()
                || is_capital;
            let before = std::mem::replace(&mut previous, word);
            if self.is_stop_word(word) && !(after.starts_with('(') || word.len() == 1 && quoted) {
                continue;
            }
            let position = *self.names.entry(word).or_insert_with(|| {
                let owners = Vec::new();
                self.task.names.push(Name { text: word, owners, in_title, in_prose, is_code });
                self.task.names.len() - 1
            });
            let name = &mut self.task.names[position];
            name.in_prose |= in_prose;
            name.is_code |= is_code;
            name.owners.extend(owner.filter(|owner| !name.owners.contains(owner)));
            self.word(word, if is_code { Form::Code } else { Form::Plain }, in_title, in_prose);
            if words::parts(word).nth(1).is_some() {
                for part in words::parts(word).filter(|part| part.len() > 1) {
                    if !self.is_stop_word(part) {
                        self.word(part, Form::Part, in_title, in_prose);
                    }
                }
            }
            if in_prose && gap.len() == 1 && !before.is_empty() && !self.is_stop_word(before) {
                let both = &line[start - 1 - before.len()..read_to];
                self.term(
                    words::whole(&[before, word].concat()),
                    both,
                    Form::Joined,
                    in_title,
                    in_prose,
                );
            }
        }
        self.task.places.extend(places(line, in_prose));
        // A path with spaces in it has to be quoted.
        let spaced = line.split(['`', '"', '\'']).skip(1).step_by(2).filter(|it| {
            it.contains(' ')
                && it.rsplit(' ').next().is_some_and(|end| end.trim_end_matches('.').contains('.'))
        });
        self.task.places.extend(spaced.filter(|_| in_prose).map(|text| Place {
            text,
            line: None,
            context: line,
            in_prose,
        }));
    }

    fn is_stop_word(&self, word: &str) -> bool {
        self.stop_words.contains(word.to_lowercase().as_str())
    }

    fn word(&mut self, text: &'a str, form: Form, in_title: bool, in_prose: bool) {
        let mut terms = vec![self.vocabulary.terms(text)[0]];
        if self.is_spanish && in_prose {
            terms.extend(spanish::english(text).iter().map(|guess| words::whole(guess)));
            terms.sort_unstable();
            terms.dedup();
        }
        terms.into_iter().for_each(|term| self.term(term, text, form, in_title, in_prose));
    }

    fn term(&mut self, term: Term, text: &'a str, form: Form, in_title: bool, in_prose: bool) {
        let position = *self.terms.entry(term).or_insert_with(|| {
            self.task.terms.push(Word {
                term,
                text,
                in_title,
                in_prose: 0,
                form,
                offset: self.offset,
            });
            self.task.terms.len() - 1
        });
        let word = &mut self.task.terms[position];
        word.in_prose += u32::from(in_prose);
        word.form = word.form.max(form);
    }
}

/// A short heading, as the template of a bug report has them.
fn is_form_heading(line: &str) -> bool {
    let is_bold = line.starts_with("**") && line.trim_end_matches(':').ends_with("**");
    (line.starts_with("##") || is_bold)
        && line.split_whitespace().count() <= 4
        && !line.contains(['`', '_', '/', '.'])
}

/// Tells a sentence from pasted code or output.
fn is_prose(line: &str) -> bool {
    let is_plain = |word: &&str| {
        word.trim_end_matches([',', '.', ':', '?', '!'])
            .chars()
            .all(|c| c.is_alphabetic() || c == '\'')
    };
    let (plain, all) =
        (line.split_whitespace().filter(is_plain).count(), line.split_whitespace().count());
    let is_statement = ["from ", "import ", "File ", "class ", "def ", "return ", ">>>", "at "]
        .iter()
        .any(|it| line.starts_with(it));
    !is_statement && (plain >= 6 || plain >= 2 && plain * 2 > all && !line.contains(" = "))
}

fn places(line: &str, in_prose: bool) -> impl Iterator<Item = Place<'_>> {
    let is_part = |c: char| c.is_alphanumeric() || "_-./\\:@+".contains(c);
    line.split(move |c| !is_part(c)).filter_map(move |token| {
        let start = token.as_ptr().addr() - line.as_ptr().addr();
        let numbered = token
            .match_indices(':')
            .find(|(at, _)| token[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
        let text = numbered.map_or(token, |(at, _)| &token[..at]).trim_end_matches(":line");
        let text = text.trim_end_matches(['.', ':', '-']);
        let line_number = line_number(&line[start + text.len()..]);
        let is_bare_name =
            text.ends_with("file") && text.starts_with(char::is_uppercase) || text == "README";
        (text.contains(['.', '/', '\\', ':']) || is_bare_name).then_some(Place {
            text,
            line: line_number,
            context: line,
            in_prose,
        })
    })
}

/// The line that follows a path, in the forms that compilers and runtimes print.
fn line_number(after: &str) -> Option<u32> {
    const MARKS: [&str; 10] =
        ["\", line ", ", line ", ": line ", ":line ", " on line ", " line ", "#L", ":[", ":", "("];
    let digits = MARKS.iter().find_map(|mark| after.strip_prefix(mark)).or_else(|| {
        // Dart prints `file.dart 12:5`.
        after
            .strip_prefix(' ')
            .filter(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(':'))
    })?;
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
