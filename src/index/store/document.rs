//! Reads one file and turns it into chunks and their terms.

use std::cell::RefCell;
use std::path::Path;

use foldhash::HashMap;

use super::skip::{self, Skip};
use crate::index::chunk::{self, Chunk, Shape};
use crate::index::words::{self, Space, Term, Vocabulary};
use crate::index::{Role, syntax};

/// How a term occurs in a chunk: a count above two flag bits.
#[derive(Clone, Copy, Default)]
pub struct Occurrence(pub u32);

impl Occurrence {
    const IN_NAME: u32 = 1;
    const IN_OWNER: u32 = 2;
    const ONCE: u32 = 4;

    pub fn count(self) -> u32 {
        self.0 / Self::ONCE
    }

    /// The term is part of the chunk's own name.
    pub fn in_name(self) -> bool {
        self.0 & Self::IN_NAME != 0
    }

    /// The term is part of the name of the chunk's class.
    pub fn in_owner(self) -> bool {
        self.0 & Self::IN_OWNER != 0
    }
}

pub struct Document {
    pub role: Role,
    /// Each with its length in terms. Never empty.
    pub chunks: Vec<(Chunk, u32)>,
    /// Term, chunk and occurrence, in the order of the chunks.
    pub postings: Vec<(Term, u32, Occurrence)>,
}

impl Document {
    pub fn new(path: &str, text: &str) -> Result<Self, Skip> {
        thread_local!(static VOCABULARY: RefCell<Vocabulary> = RefCell::default());
        skip::by_content(path, text)?;
        Ok(VOCABULARY.with_borrow_mut(|vocabulary| analyse(path, text, vocabulary)))
    }
}

fn analyse(path: &str, text: &str, vocabulary: &mut Vocabulary) -> Document {
    let code = syntax::embedded::code_of(Path::new(path), text);
    let language = code.as_ref().map(|(language, _)| *language);
    let role = match Role::of(path) {
        Role::Support if language.is_some() && !path.contains('.') && path != "configure" => {
            Role::Source
        }
        role => role,
    };
    let lines: Vec<&str> = text.lines().collect();
    let definitions = code.and_then(|(language, code)| syntax::outline(language, &code));
    let definitions = definitions.unwrap_or_default();
    let mut chunks = if language.is_none() && (role == Role::Docs || path.ends_with(".md")) {
        chunk::of_headings(&lines)
    } else {
        chunk::of_definitions(&definitions, &lines)
    };
    let owners = chunk::cover(&mut chunks, &lines);
    if chunks.is_empty() {
        let (name, shape) = (String::new(), Shape::Lines);
        chunks.push(Chunk { name, shape, start_line: 1, end_line: 1, name_line: 1, branches: 0 });
    }
    let mut texts = vec![Vec::new(); chunks.len()];
    for (line, owner) in lines.iter().zip(&owners) {
        if let Some(owner) = owner {
            texts[*owner].push(*line);
        }
    }
    let mut exact = vec![Vec::new(); chunks.len()];
    for definition in definitions.iter().filter(|it| it.kind != syntax::Kind::Extension) {
        if let Some(Some(owner)) = owners.get(definition.name_line as usize - 1) {
            exact[*owner].push(Space::Defined.term(&definition.name));
        }
    }
    exact[0].extend(path_terms(path, vocabulary));

    let mut document = Document { role, chunks: Vec::new(), postings: Vec::new() };
    let mut found: HashMap<Term, u32> = HashMap::default();
    for (index, ((mut chunk, lines), exact)) in (0..).zip(chunks.into_iter().zip(texts).zip(exact))
    {
        let mut length = 0;
        let mut count = |term| *found.entry(term).or_default() += Occurrence::ONCE;
        exact.into_iter().for_each(&mut count);
        for line in lines {
            let code = line.trim_start();
            if language.is_some() && is_import(code) {
                words::words(code).for_each(|word| count(Space::Imported.term(word)));
            }
            chunk.branches += u32::from(role == Role::Source && is_branch(code));
            for word in words::words(line) {
                let terms = vocabulary.terms(word);
                length += terms.len() as u32;
                terms.iter().copied().for_each(&mut count);
            }
            if role == Role::Source {
                literals(line).flat_map(words::phrases).for_each(&mut count);
            }
        }
        let (owner, name) = match chunk.shape {
            Shape::Section => ("", chunk.name.as_str()),
            _ => chunk.name.rsplit_once('.').unwrap_or(("", &chunk.name)),
        };
        for (text, flag) in [(name, Occurrence::IN_NAME), (owner, Occurrence::IN_OWNER)] {
            for word in words::words(text) {
                for &term in vocabulary.terms(word) {
                    *found.entry(term).or_default() |= flag;
                }
            }
        }
        document.postings.extend(found.drain().map(|(term, how)| (term, index, Occurrence(how))));
        found.shrink_to(256);
        document.chunks.push((chunk, length));
    }
    document
}

fn path_terms(path: &str, vocabulary: &mut Vocabulary) -> Vec<Term> {
    let names = words::module_path(path);
    let mut terms = vec![Space::Module.term(&words::stem_of(path).to_lowercase())];
    terms.extend(names.last().map(|name| Space::Module.term(&name.to_lowercase())));
    for (from_end, name) in names.iter().rev().enumerate() {
        let space = if from_end == 0 { Space::FileName } else { Space::Path };
        for word in words::words(name) {
            terms.extend(vocabulary.terms(word).iter().map(|&term| space.narrow(term.into())));
        }
    }
    terms
}

/// The quoted stretches of a line of code.
fn literals(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let open = memchr::memchr3(b'"', b'\'', b'`', rest.as_bytes())?;
        let inside = &rest[open + 1..];
        let close = memchr::memchr(rest.as_bytes()[open], inside.as_bytes())?;
        rest = &inside[close + 1..];
        Some(&inside[..close])
    })
}

/// A guess from the start of a line, which is enough for ranking. The graph parses imports.
pub fn is_import(code: &str) -> bool {
    const STARTS: [&str; 9] = [
        "import ", "from ", "#include", "use ", "pub use ", "using ", "require", "source ",
        "} from ",
    ];
    let is_go_path =
        code.starts_with('"') && code.ends_with('"') && code.contains('/') && !code.contains(' ');
    let is_required =
        code.ends_with([')', ';']) && code.starts_with(['c', 'v']) && code.contains("= require(");
    is_go_path || is_required || STARTS.iter().any(|start| code.starts_with(start))
}

fn is_branch(code: &str) -> bool {
    let code = code.trim_start_matches(['}', ' ']).trim_start_matches("else ");
    let keyword = code.split([' ', '(', ':']).next();
    matches!(
        keyword,
        Some(
            "if" | "elif"
                | "elsif"
                | "unless"
                | "for"
                | "while"
                | "case"
                | "when"
                | "match"
                | "guard"
                | "except"
                | "catch"
        )
    )
}
