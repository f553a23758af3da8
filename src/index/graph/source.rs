//! A parsed file, and the nodes in it.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use crate::index::syntax::embedded;
use crate::index::{Definition, Facts, Index, Kind, Language, Reference, Role, facts};
use crate::platform::text::Cut;

pub(super) struct Source {
    pub path: String,
    pub text: String,
    pub language: Language,
    pub facts: Facts,
    pub role: Role,
    /// The declared package or namespace, with dots.
    pub namespace: String,
    line_starts: Vec<usize>,
    defined: HashMap<String, Vec<usize>>,
    mentioned: HashMap<String, Vec<usize>>,
}

/// A script may have no extension, only a `#!` line.
pub(super) fn may_be_code(path: &str) -> bool {
    let path = Path::new(path);
    Language::of_path(path).or_else(|| embedded::language(path)).is_some()
        || path.extension().is_none()
}

/// Lower for the code that people mean when they do not say.
pub(super) fn rank(role: Role) -> u8 {
    match role {
        Role::Source => 0,
        Role::Test => 1,
        Role::Example | Role::Support | Role::Docs | Role::Data => 2,
        Role::Foreign => 3,
    }
}

impl Source {
    pub fn load(index: &Index, path: &str) -> Option<Arc<Self>> {
        Self::parse(path, index.text(path)?)
    }

    pub fn parse(path: &str, text: String) -> Option<Arc<Self>> {
        fn positions<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<String, Vec<usize>> {
            let mut positions: HashMap<String, Vec<usize>> = HashMap::default();
            for (position, name) in names.enumerate() {
                positions.entry(name.clone()).or_default().push(position);
            }
            positions
        }
        let language =
            embedded::language(Path::new(path)).or_else(|| Language::of(Path::new(path), &text))?;
        let facts = facts(Path::new(path), &text)?;
        let feeds = memchr::memchr_iter(b'\n', text.as_bytes());
        let declared = text.lines().take(200).find_map(|line| {
            let line = line.trim_start_matches("<?php").trim_start();
            let rest = line.strip_prefix("package ").or_else(|| line.strip_prefix("namespace "))?;
            Some(rest.trim_start().split([';', '{', ' ']).next()?.replace('\\', "."))
        });
        let head = text.first_bytes(400).to_lowercase();
        let is_generated = head.contains("@generated")
            || head.contains("generated") && head.contains("do not edit");
        Some(Arc::new(Self {
            path: path.to_owned(),
            role: if is_generated { Role::Foreign } else { Role::of(path) },
            namespace: declared.unwrap_or_default(),
            line_starts: [0].into_iter().chain(feeds.map(|feed| feed + 1)).collect(),
            defined: positions(facts.definitions.iter().map(|it| &it.name)),
            mentioned: positions(facts.references.iter().map(|it| &it.name)),
            language,
            facts,
            text,
        }))
    }

    pub fn node(self: &Arc<Self>, position: Option<usize>) -> Node {
        Node { source: self.clone(), position }
    }

    pub fn nodes(self: &Arc<Self>) -> impl Iterator<Item = Node> {
        (0..self.facts.definitions.len()).map(|position| self.node(Some(position)))
    }

    /// The definitions of a name. A block that only adds to a type does not define it.
    pub fn named(self: &Arc<Self>, name: &str) -> Vec<Node> {
        let nodes = self.defined.get(name).into_iter().flatten().map(|at| self.node(Some(*at)));
        nodes.filter(|node| node.kind() != Some(Kind::Extension)).collect()
    }

    pub fn mentions(&self, name: &str) -> impl DoubleEndedIterator<Item = &Reference> {
        self.mentioned.get(name).into_iter().flatten().map(|at| &self.facts.references[*at])
    }

    /// The innermost definition around a line, else the file.
    pub fn node_at(self: &Arc<Self>, line: u32) -> Node {
        let holds = |it: &Definition| (it.start_line..=it.end_line).contains(&line);
        self.node(self.facts.definitions.iter().rposition(holds))
    }

    pub fn line(&self, number: u32) -> &str {
        self.text[self.offset(number, 0)..].lines().next().unwrap_or_default()
    }

    pub fn offset(&self, line: u32, column: u32) -> usize {
        let start = self.line_starts.get(line.saturating_sub(1) as usize);
        self.text.floor_char_boundary(start.map_or(usize::MAX, |start| start + column as usize))
    }

    pub fn folder(&self) -> &str {
        folder_of(&self.path)
    }

    /// Whether code in one language can name code in the other.
    pub fn is_akin_to(&self, other: &Self) -> bool {
        let family = |language| match language {
            Language::TypeScript | Language::Tsx => Language::JavaScript,
            Language::Kotlin => Language::Java,
            Language::Cpp => Language::C,
            other => other,
        };
        family(self.language) == family(other.language)
    }
}

pub(super) fn stem_of(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(path)
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A file, or a definition in it.
#[derive(Clone)]
pub struct Node {
    pub(super) source: Arc<Source>,
    pub(super) position: Option<usize>,
}

impl Node {
    pub fn path(&self) -> &str {
        &self.source.path
    }

    /// `None` for a file.
    pub fn definition(&self) -> Option<&Definition> {
        self.position.map(|position| &self.source.facts.definitions[position])
    }

    /// Names this node alone, and is accepted as a target. Overloads are told apart by line.
    pub fn key(&self) -> String {
        let Some(definition) = self.definition() else { return self.path().to_owned() };
        if self.is_overloaded() {
            return format!("{}::{}@{}", self.path(), self.name(), definition.name_line);
        }
        format!("{}::{}", self.path(), self.name())
    }

    /// The qualified name, or the path of a file.
    pub fn name(&self) -> &str {
        self.definition().map_or(self.path(), |definition| &definition.qualified_name)
    }

    pub fn line(&self) -> u32 {
        self.definition().map_or(1, |definition| definition.name_line)
    }

    /// Whether this is a test's code, also where tests share a file with what they test.
    pub fn is_test(&self) -> bool {
        let is_marked = |node: Node| {
            let above = node.definition().map_or(0, |it| it.start_line);
            let attributes = (1..above).rev().map(|line| node.source.line(line).trim());
            attributes.take_while(|line| line.starts_with("#[")).any(|line| line.contains("test"))
        };
        self.source.role == Role::Test || self.outwards().any(is_marked)
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        self.definition().map(|definition| definition.kind)
    }

    pub(super) fn short_name(&self) -> &str {
        self.definition().map_or("", |definition| &definition.name)
    }

    /// The unqualified name of the type that this is a member of.
    pub(super) fn owner_name(&self) -> Option<&str> {
        let owner = self.name().strip_suffix(self.short_name())?.strip_suffix('.')?;
        owner.rsplit('.').next().filter(|_| self.position.is_some())
    }

    pub(super) fn is_callable(&self) -> bool {
        self.kind().is_some_and(Kind::is_callable)
    }

    pub(super) fn is_type(&self) -> bool {
        matches!(
            self.kind(),
            Some(Kind::Class | Kind::Interface | Kind::Extension | Kind::TypeAlias)
        )
    }

    pub(super) fn is_constructor(&self) -> bool {
        const NAMES: &[&str] = &["__init__", "constructor", "initialize", "init", "__construct"];
        let name = self.short_name();
        self.is_callable()
            && self.owner_name().is_some_and(|owner| owner == name || NAMES.contains(&name))
    }

    pub(super) fn is_overloaded(&self) -> bool {
        let mut namesakes = self.source.named(self.short_name()).into_iter();
        namesakes.any(|other| other != *self && other.name() == self.name())
    }

    /// The name of its file, without the ending.
    pub(super) fn stem(&self) -> &str {
        stem_of(self.path())
    }

    pub(super) fn file(&self) -> Self {
        self.source.node(None)
    }

    /// `None` for a file.
    pub(super) fn parent(&self) -> Option<Self> {
        Some(self.source.node(self.definition()?.parent))
    }

    /// This node, and each one around it up to the file.
    pub(super) fn outwards(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    pub(super) fn children(&self) -> impl Iterator<Item = Self> {
        self.source.nodes().filter(|node| node.parent().as_ref() == Some(self))
    }

    pub(super) fn rank(&self) -> u8 {
        rank(self.source.role)
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.position == other.position && self.path() == other.path()
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.path(), self.position).hash(state);
    }
}
