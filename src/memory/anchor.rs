//! Ties a memory to the files and symbols that it is about, and tells when they have moved on.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::index::{self, Definition, Index};
use crate::workspace::{Workspace, text};

const MOST_ANCHORS: usize = 20;
const MOST_NAMES: usize = 200;
/// A name defined in more places than this does not point anywhere.
const MOST_HOMES: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    /// Qualified, as `Class.method`.
    pub symbol: Option<String>,
    /// Of the code when the memory was written, whitespace aside.
    pub fingerprint: String,
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.symbol.iter().try_for_each(|symbol| write!(f, "::{symbol}"))
    }
}

impl Anchor {
    /// `place` is a path, or `path::Symbol`.
    pub fn is_at(&self, place: &str) -> bool {
        let (path, symbol) = place.split_once("::").unwrap_or((place, ""));
        self.path == path.trim_start_matches("./")
            && self.symbol.as_deref().unwrap_or("").ends_with(symbol)
    }
}

/// Anchors for `files` (each a path, or `path::Symbol`) and for the files and symbols that `text`
/// names. A file is anchored as a whole only where none of its symbols is, since any edit to it
/// then makes the memory stale. What the index does not hold is left out.
pub fn anchors_for(index: &Index, text: &str, files: &[String]) -> Vec<Anchor> {
    let is_edge = |c: char| !(c.is_alphanumeric() || "_./-".contains(c));
    let tokens = text.split(is_edge).map(|token| token.trim_end_matches(['.', '-']));
    let tokens: BTreeSet<&str> =
        tokens.filter(|token| token.len() > 2).take(MOST_NAMES * 10).collect();
    let given = files.iter().map(|file| file.split_once("::").unwrap_or((file, "")));
    let given: Vec<_> =
        given.map(|(path, symbol)| (path.trim_start_matches("./"), symbol)).collect();
    let mentioned = tokens.iter().copied().filter(|token| token.contains('.'));
    let mut paths: BTreeSet<&str> = given.iter().map(|(path, _)| *path).chain(mentioned).collect();
    let named_outright = paths.clone();
    let looks_like_code = |name: &&&str| {
        name.contains(['_', '.'])
            || name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase)
            || ["(", "`"].iter().any(|mark| text.contains(&format!("{name}{mark}")))
    };
    let names: Vec<&str> =
        tokens.iter().filter(looks_like_code).copied().take(MOST_NAMES).collect();
    for name in &names {
        let homes = index.files_defining(name.rsplit('.').next().unwrap_or(name));
        paths.extend(homes.iter().filter(|_| homes.len() <= MOST_HOMES));
    }

    let mut anchors = BTreeSet::new();
    for path in paths {
        let Some(source) = index.text(path) else { continue };
        let is_outright = named_outright.contains(path);
        let is_meant = |definition: &&Definition| {
            [&definition.name, &definition.qualified_name].into_iter().any(|name| {
                given.contains(&(path, name))
                    || names.contains(&name.as_str())
                    || is_outright
                        && definition.kind.is_callable()
                        && tokens.contains(name.as_str())
            })
        };
        let definitions = definitions(path, &source);
        let mut symbols: Vec<_> =
            definitions.iter().filter(is_meant).map(|it| Some(it.qualified_name.clone())).collect();
        symbols.extend((symbols.is_empty() && is_outright).then_some(None));
        anchors.extend(symbols.into_iter().filter_map(|symbol| {
            let fingerprint = fingerprint(&source, &definitions, symbol.as_deref())?;
            Some(Anchor { path: path.to_owned(), symbol, fingerprint })
        }));
    }
    anchors.into_iter().take(MOST_ANCHORS).collect()
}

/// What happened to the file or symbol that it names. It is serialised as its words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Staleness {
    Changed(String),
    Gone(String),
}

impl fmt::Display for Staleness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(what) => write!(f, "{what} has changed"),
            Self::Gone(what) => write!(f, "{what} is gone"),
        }
    }
}

impl Serialize for Staleness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `None` while every anchor holds.
pub(super) fn staleness(root: &Path, anchors: &[Anchor]) -> Option<Staleness> {
    anchors.first()?;
    let workspace = Workspace::open(root, &[]).ok()?;
    anchors.iter().find_map(|Anchor { path, symbol, fingerprint: then }| {
        let bytes = workspace.locate_writable(path).and_then(|file| file.read()).ok();
        let Some(source) = bytes.and_then(|bytes| text::decode(&bytes)) else {
            return Some(Staleness::Gone(path.clone()));
        };
        let definitions =
            symbol.as_ref().map(|_| definitions(path, &source.text)).unwrap_or_default();
        let what = symbol.as_ref().map_or(path.clone(), |symbol| format!("{symbol} in {path}"));
        match fingerprint(&source.text, &definitions, symbol.as_deref()) {
            None => Some(Staleness::Gone(what)),
            Some(now) => (now != *then).then_some(Staleness::Changed(what)),
        }
    })
}

fn definitions(path: &str, source: &str) -> Vec<Definition> {
    index::facts(Path::new(path), source).unwrap_or_default().definitions
}

/// `None` when there is no such symbol. Overloads count together.
fn fingerprint(source: &str, definitions: &[Definition], symbol: Option<&str>) -> Option<String> {
    let own = definitions.iter().filter(|it| Some(it.qualified_name.as_str()) == symbol);
    let spans: Vec<_> = own.map(|it| it.start_line..=it.end_line).collect();
    if symbol.is_some() && spans.is_empty() {
        return None;
    }
    let is_inside =
        |number: &u32| symbol.is_none() || spans.iter().any(|span| span.contains(number));
    let mut hasher = Sha256::new();
    for (_, line) in (1..).zip(source.lines()).filter(|(number, _)| is_inside(number)) {
        line.split_whitespace().for_each(|word| hasher.update(word));
    }
    Some(crate::platform::digest::hex(&hasher.finalize()[..8]))
}
