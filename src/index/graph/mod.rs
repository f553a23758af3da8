//! Who defines, calls, imports and extends what.
//!
//! Invariant: nothing is stored. A question parses only the files that the index says may matter,
//! so the answer is never stale and indexing pays nothing for it. An edge that rests on a name
//! alone is marked as such.

mod bindings;
mod edges;
mod modules;
mod overview;
mod places;
mod question;
pub mod render;
mod resolve;
mod scopes;
mod sharpen;
mod source;
mod target;
mod walk;

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::overview::Overview;
pub use self::places::Place;
pub use self::question::{Answer, Operation, Question, documentation};
pub use self::source::Node;
use self::source::Source;
use super::{Index, Role};

/// The files that one look-up of a name parses. Hand-written ones come first.
const MAX_FILES_PER_NAME: usize = 1000;

pub struct Graph<'a> {
    index: &'a Index,
    sources: RefCell<HashMap<String, Option<Arc<Source>>>>,
    definitions: RefCell<HashMap<String, Arc<[Node]>>>,
    /// What names mean, by scope and name. Holds `Unknown` while one is being worked out.
    meanings: RefCell<HashMap<(Node, String), resolve::Meaning>>,
    layout: OnceCell<modules::Layout<'a>>,
    nesting: Cell<usize>,
    /// Whether a limit left files unread.
    incomplete: Cell<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum EdgeKind {
    Calls,
    References,
    Imports,
    Inherits,
    Contains,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    In,
    Out,
    Both,
}

/// What an edge rests on, surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    LanguageServer,
    /// Scopes, imports and declared types lead there.
    Resolved,
    NameMatch,
}

#[derive(Clone)]
pub struct Edge {
    pub from: Node,
    pub to: Node,
    pub kind: EdgeKind,
    /// In the file of `from`.
    pub line: u32,
    pub evidence: Evidence,
}

impl<'a> Graph<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self {
            index,
            sources: RefCell::default(),
            definitions: RefCell::default(),
            meanings: RefCell::default(),
            layout: OnceCell::new(),
            nesting: Cell::new(0),
            incomplete: Cell::new(false),
        }
    }

    fn source(&self, path: &str) -> Option<Arc<Source>> {
        if let Some(known) = self.sources.borrow().get(path) {
            return known.clone();
        }
        let source = Source::load(self.index, path);
        self.sources.borrow_mut().insert(path.to_owned(), source.clone());
        source
    }

    /// Parses, side by side, those of `paths` that are code and whose text passes `wanted`.
    fn load(&self, mut paths: Vec<&str>, wanted: impl Fn(&str) -> bool + Sync) -> Vec<Arc<Source>> {
        paths.retain(|path| source::may_be_code(path));
        paths.sort_by_cached_key(|path| (source::rank(Role::of(path)), *path));
        paths.dedup();
        if paths.len() > MAX_FILES_PER_NAME {
            paths.truncate(MAX_FILES_PER_NAME);
            self.incomplete.set(true);
        }
        let (index, mut sources) = (self.index, self.sources.borrow_mut());
        let unread: Vec<_> = paths.iter().filter(|path| !sources.contains_key(**path)).collect();
        let parse = |path: &&&str| {
            let text = index.text(path).filter(|text| wanted(text))?;
            Some((path.to_string(), Source::parse(path, text)))
        };
        sources.extend(unread.par_iter().filter_map(parse).collect::<Vec<_>>());
        let loaded = paths.iter().filter_map(|path| sources.get(*path)?.clone());
        loaded.filter(|source| wanted(&source.text)).collect()
    }

    /// Every definition of this unqualified name outside a function's body.
    fn named(&self, name: &str) -> Arc<[Node]> {
        if let Some(known) = self.definitions.borrow().get(name) {
            return known.clone();
        }
        let sources = self.load(self.index.files_defining(name), |_| true);
        let mut nodes: Vec<_> = sources.iter().flat_map(|source| source.named(name)).collect();
        nodes.retain(|node| !node.parent().is_some_and(|parent| parent.is_callable()));
        nodes.sort_by_key(Node::rank);
        let nodes: Arc<[Node]> = nodes.into();
        self.definitions.borrow_mut().insert(name.to_owned(), nodes.clone());
        nodes
    }
}
