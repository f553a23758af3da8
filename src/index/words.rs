//! Turns text into terms, the same way for files and for tasks.
//!
//! A term is a 32-bit hash. The rare collision adds a stray candidate and never hides a real one.

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};

pub type Term = u32;

const MAX_WORD_BYTES: usize = 100;
const MAX_STEMMED_BYTES: usize = 24;
const MAX_REMEMBERED_WORDS: usize = 200_000;

/// Separate vocabularies that share one dictionary.
#[derive(Clone, Copy)]
pub enum Space {
    /// Stemmed words and parts of identifiers.
    Word,
    /// The exact name of something defined.
    Defined,
    /// A word in the names of a file's folders.
    Path,
    /// A word in a file's own name.
    FileName,
    /// The exact name of something in an import.
    Imported,
    /// The lower-case name by which a file is imported.
    Module,
    /// Three words in a row in a string literal.
    Phrase,
}

impl Space {
    pub fn term(self, text: &str) -> Term {
        self.narrow(hash(text.as_bytes()))
    }

    pub fn narrow(self, hash: u64) -> Term {
        mix(hash, self as u64) as Term
    }
}

/// A quick hash that stays the same between builds, as stored values must.
pub fn hash(bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks::<8>();
    let state =
        words.iter().fold(bytes.len() as u64, |state, word| mix(state, u64::from_le_bytes(*word)));
    mix(state, tail.iter().fold(0, |last, &byte| last << 8 | u64::from(byte)))
}

pub fn mix(state: u64, value: u64) -> u64 {
    let product =
        u128::from(state.rotate_left(23) ^ value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// The identifiers and words of `text`. Scripts without spaces yield one word for each character.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < bytes.len() {
            let start = at;
            let mut gap = 0;
            while let Some(&byte) = bytes.get(at) {
                if byte.is_ascii_alphanumeric() || byte == b'_' {
                    at += 1;
                    continue;
                }
                if byte.is_ascii() {
                    gap = 1;
                    break;
                }
                let letter = text[at..].chars().next()?;
                let stands_alone = letter >= '\u{2e80}';
                if !letter.is_alphabetic() {
                    gap = letter.len_utf8();
                } else if !stands_alone || at == start {
                    at += letter.len_utf8();
                }
                if gap > 0 || stands_alone {
                    break;
                }
            }
            let word = &text[start..at];
            at += gap;
            if !word.is_empty() && word.len() <= MAX_WORD_BYTES && !is_noise(word) {
                return Some(word);
            }
        }
        None
    })
}

/// Addresses, masks and long numbers would swell the dictionary and are rarely searched for.
fn is_noise(word: &str) -> bool {
    word.as_bytes()[0].is_ascii_digit()
        && (word.len() > 6 || word.len() == 1 || word.starts_with("0x"))
}

/// The `HTTP`, `Server` and `2` of `HTTPServer_2`.
pub fn parts(word: &str) -> impl Iterator<Item = &str> {
    word.split('_').flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let starts_part = |&at: &usize| {
                let (before, here) = (bytes[at - 1], bytes[at]);
                let lower_follows = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
                before.is_ascii_digit() != here.is_ascii_digit()
                    || here.is_ascii_uppercase() && (before.is_ascii_lowercase() || lower_follows)
            };
            let (part, after) =
                rest.split_at((1..bytes.len()).find(starts_part).unwrap_or(bytes.len()));
            rest = after;
            (!part.is_empty()).then_some(part)
        })
    })
}

/// The term of a word taken whole: `query_set`, `QuerySet` and `querysets` share one.
pub fn whole(word: &str) -> Term {
    let mut plain = word.to_lowercase();
    plain.retain(|c| c != '_');
    if (4..=MAX_STEMMED_BYTES).contains(&plain.len())
        && plain.bytes().all(|b| b.is_ascii_lowercase())
    {
        return Space::Word.term(&Stemmer::create(Algorithm::English).stem(&plain));
    }
    Space::Word.term(&plain)
}

/// Remembers the terms of the words that it has met, since stemming is the slow step.
#[derive(Default)]
pub struct Vocabulary {
    known: HashMap<u64, (u32, u32)>,
    terms: Vec<Term>,
}

impl Vocabulary {
    /// The term of the whole word, then those of its parts.
    pub fn terms(&mut self, word: &str) -> &[Term] {
        let key = hash(word.as_bytes());
        let (start, end) = self.known.get(&key).copied().unwrap_or_else(|| self.learn(key, word));
        &self.terms[start as usize..end as usize]
    }

    fn learn(&mut self, key: u64, word: &str) -> (u32, u32) {
        let mut terms = vec![whole(word)];
        if parts(word).nth(1).is_some() {
            terms.extend(parts(word).filter(|part| part.len() > 1).map(|part| self.terms(part)[0]));
        }
        if self.known.len() >= MAX_REMEMBERED_WORDS {
            *self = Self::default();
        }
        let range = (self.terms.len() as u32, (self.terms.len() + terms.len()) as u32);
        self.terms.extend(terms);
        self.known.insert(key, range);
        range
    }
}

/// A term for every three words in a row.
pub fn phrases(text: &str) -> impl Iterator<Item = Term> {
    let mut last = [0; 2];
    words(text).enumerate().filter_map(move |(position, word)| {
        let this = word.bytes().fold(0, |state, byte| mix(state, u64::from(byte | 0x20)));
        let phrase = Space::Phrase.narrow(mix(mix(last[0], last[1]), this));
        last = [last[1], this];
        (position >= 2).then_some(phrase)
    })
}

/// The folders of a path, then its file's name without the extension. A file that stands for its
/// folder, like `__init__.py`, goes by the folder's name.
pub fn module_path(path: &str) -> Vec<&str> {
    let mut names: Vec<&str> = path.split('/').collect();
    let file = names.pop().unwrap_or_default();
    let stem = stem_of(file);
    if names.is_empty() || !matches!(stem, "__init__" | "mod" | "index") {
        names.push(stem);
    }
    names
}

/// A file's name without its folders and its last extension.
pub fn stem_of(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}
