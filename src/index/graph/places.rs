//! What an editor asks: exact places, in text that may not be saved yet.

use std::ops::Range;

use super::source::{Source, rank};
use super::{EdgeKind, Graph, Node};
use crate::index::chunk::Shape;
use crate::index::{FileId, Kind};
use crate::platform::text::Cut;

/// The files that one search for symbols parses.
const MOST_FILES_SEARCHED: usize = 60;

/// A name in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    /// Counted from 1.
    pub line: u32,
    pub line_text: String,
    pub bytes: Range<usize>,
}

impl Place {
    fn new(source: &Source, line: u32, column: usize, name: &str) -> Self {
        let (path, line_text) = (source.path.clone(), source.line(line).to_owned());
        Self { path, line, line_text, bytes: column..column + name.len() }
    }
}

impl Node {
    /// Where its name is written; for a file, its start.
    pub fn place(&self) -> Place {
        let column = self.definition().map_or(0, |it| it.name_column as usize);
        Place::new(&self.source, self.line(), column, self.short_name())
    }
}

impl Graph<'_> {
    /// Answers as if the file held this text. It must come before any question.
    pub fn assume(&self, path: &str, text: String) {
        self.sources.borrow_mut().insert(path.to_owned(), Source::parse(path, text));
    }

    /// What the name at a place means. `column` gets the line's text, and returns a byte of it.
    pub fn meant_at(&self, path: &str, line: u32, column: &dyn Fn(&str) -> usize) -> Vec<Node> {
        let Some(source) = self.source(path) else { return Vec::new() };
        let text = source.line(line);
        let characters = text.first_bytes(column(text)).chars().count();
        self.at_position(source.node(None), line, characters as u32 + 1).nodes
    }

    pub fn places_of_uses(&self, node: &Node) -> Vec<Place> {
        use EdgeKind::{Calls, Imports, Inherits, References};

        let (name, mut places) = (node.short_name(), Vec::new());
        for edge in self.incoming(node, &[Calls, References, Imports, Inherits]) {
            let (source, found) = (&edge.from.source, places.len());
            for reference in source.facts.references.iter().filter(|it| it.line == edge.line) {
                let meant = self.resolve(source, reference);
                if meant.map_or(reference.name == name, |meant| meant.contains(node)) {
                    let column = reference.column as usize;
                    places.push(Place::new(source, edge.line, column, &reference.name));
                }
            }
            // An import, or a call that reaches it through another name.
            if places.len() == found {
                let column = source.line(edge.line).rfind(name).filter(|_| !name.is_empty());
                let name = column.map_or("", |_| name);
                places.push(Place::new(source, edge.line, column.unwrap_or(0), name));
            }
        }
        places.sort_by(|a, b| {
            (&a.path, a.line, a.bytes.start).cmp(&(&b.path, b.line, b.bytes.start))
        });
        places.dedup();
        places
    }

    /// The definitions whose names hold the letters of `query` in order, closest first.
    pub fn symbols_like(&self, query: &str, limit: usize) -> Vec<Node> {
        let (index, wanted) = (self.index, query.to_lowercase().replace("::", "."));
        let best_in = |file: FileId| {
            let chunks = index.chunks(file).map(|(_, chunk)| chunk);
            let named = chunks.filter(|it| !matches!(it.shape, Shape::Section | Shape::Lines));
            let best = named.filter_map(|it| distance(&wanted, &it.name)).min()?;
            Some((best.0, rank(index.file(file).role), best.1, file))
        };
        let mut files: Vec<_> = (0..index.files.len() as FileId).filter_map(best_in).collect();
        files.sort_unstable();
        let best = files.iter().take(MOST_FILES_SEARCHED).map(|it| index.path(it.3));
        // A short constant has no chunk of its own, and unsaved text has none at all.
        let assumed: Vec<String> = self.sources.borrow().keys().cloned().collect();
        let others = index.files_defining(query).into_iter().take(MOST_FILES_SEARCHED);
        let paths = best.chain(others).chain(assumed.iter().map(String::as_str)).collect();
        let mut found = Vec::new();
        for source in self.load(paths, |_| true) {
            let nodes = source.nodes().filter(|node| node.kind() != Some(Kind::Extension));
            found.extend(nodes.filter_map(|node| Some((distance(&wanted, node.name())?, node))));
        }
        found.sort_by_key(|((how, length), node)| (*how, node.rank(), *length));
        found.into_iter().take(limit).map(|(_, node)| node).collect()
    }
}

/// How a qualified name fits a query in lower case, and its length. Less is closer.
fn distance(wanted: &str, name: &str) -> Option<(usize, usize)> {
    let name = name.to_lowercase();
    let name = if wanted.contains('.') { &name[..] } else { name.rsplit('.').next()? };
    let mut letters = name.chars();
    if !wanted.chars().all(|letter| letters.any(|it| it == letter)) {
        return None;
    }
    let fits = [name == wanted, name.starts_with(wanted), name.contains(wanted), true];
    Some((fits.iter().position(|fits| *fits)?, name.len()))
}
