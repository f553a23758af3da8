//! The edges that leave a node, and those that reach it.

use std::sync::Arc;

use foldhash::HashSet;

use super::modules::file_name;
use super::resolve::{Meaning, could_mean};
use super::source::Source;
use super::{Edge, EdgeKind, Evidence, Graph, Node};
use crate::index::{Import, Kind, Language, Reference};

/// A call that could mean more definitions than this says nothing about any of them.
const MAX_GUESSES: usize = 3;

impl Graph<'_> {
    pub(super) fn outgoing(&self, node: &Node, kinds: &[EdgeKind]) -> Vec<Edge> {
        let source = &node.source;
        let mut edges = Vec::new();
        if kinds.contains(&EdgeKind::Contains) {
            edges.extend(
                self.members(node).into_iter().map(|member| contains(node.clone(), member)),
            );
        }
        if kinds.contains(&EdgeKind::Imports) && node.position.is_none() {
            edges.extend(self.imports(source));
        }
        for reference in &source.facts.references {
            let from = source.node(reference.enclosing);
            let is_ours = reference.enclosing == node.position
                || from.kind() == Some(Kind::Extension) && from.short_name() == node.short_name();
            let kind = kind_of(&from, reference);
            if !is_ours || !kinds.contains(&kind) {
                continue;
            }
            let (mut targets, evidence) = match kind {
                EdgeKind::References => {
                    (self.resolve(source, reference).unwrap_or_default(), Evidence::Resolved)
                }
                _ => self.targets(source, reference),
            };
            if evidence == Evidence::NameMatch {
                let best = targets.first().map(Node::rank);
                targets.retain(|target| Some(target.rank()) == best);
            }
            targets.retain(|target| {
                target.position.is_some() && (target != node || reference.is_call)
            });
            if evidence != Evidence::NameMatch || targets.len() <= MAX_GUESSES {
                let edge =
                    |to| Edge { from: node.clone(), to, kind, line: reference.line, evidence };
                edges.extend(targets.into_iter().map(edge));
            }
        }
        tidy(edges)
    }

    pub(super) fn incoming(&self, node: &Node, kinds: &[EdgeKind]) -> Vec<Edge> {
        let mut edges = match node.position {
            _ if kinds == [EdgeKind::Contains] => Vec::new(),
            None if kinds.contains(&EdgeKind::Imports) => self.importers(node),
            None => Vec::new(),
            Some(_) => self.uses(node),
        };
        if node.is_constructor() {
            let made = self.owners(node).into_iter().flat_map(|owner| self.uses(&owner));
            edges.extend(
                made.filter(|edge| edge.kind == EdgeKind::Calls)
                    .map(|edge| Edge { to: node.clone(), ..edge }),
            );
        }
        let holder = self.owners(node).into_iter().next().or_else(|| node.parent());
        edges.extend(holder.map(|holder| contains(holder, node.clone())));
        edges.retain(|edge| kinds.contains(&edge.kind));
        tidy(edges)
    }

    /// What is defined directly in a node, or for a type, in the blocks beside it.
    pub(super) fn members(&self, node: &Node) -> Vec<Node> {
        let is_member = |other: &Node| {
            other.parent().as_ref() == Some(node)
                || node.is_type() && other.owner_name() == Some(node.short_name())
        };
        node.source
            .nodes()
            .filter(is_member)
            .filter(|it| it.kind() != Some(Kind::Extension))
            .collect()
    }

    fn uses(&self, node: &Node) -> Vec<Edge> {
        let mut names = vec![node.short_name().to_owned()];
        let mut edges = Vec::new();
        let mut next = 0;
        // A default export is imported under any name, by files that name only its module.
        if ["export default", "module.exports ="].iter().any(|mark| node.source.text.contains(mark))
        {
            for importer in self.importers(&node.file()) {
                self.note_imports(&importer.from.source, node, |_| true, &mut names, &mut edges);
            }
        }
        while let Some(name) = names.get(next).cloned() {
            next += 1;
            let mut paths = self.index.files_mentioning(&name);
            paths.push(node.path());
            if node.parent().is_some_and(|parent| parent.is_callable()) {
                paths = vec![node.path()];
            }
            for source in self.load(paths, |text| has_word(text, &name)) {
                self.note_imports(
                    &source,
                    node,
                    |import| import.name.as_ref() == Some(&name),
                    &mut names,
                    &mut edges,
                );
                for reference in source.mentions(&name).filter(|_| source.is_akin_to(&node.source))
                {
                    let evidence = match self.resolve(&source, reference) {
                        Some(targets) if targets.contains(node) => Evidence::Resolved,
                        Some(targets) if targets.iter().any(|it| self.may_dispatch(it, node)) => {
                            Evidence::NameMatch
                        }
                        None if next == 1 && could_mean(&source, reference, node) => {
                            Evidence::NameMatch
                        }
                        _ => continue,
                    };
                    let from = source.node(reference.enclosing);
                    let kind = kind_of(&from, reference);
                    let extended =
                        (from.kind() == Some(Kind::Extension)).then(|| self.owners(&from));
                    let from = extended.into_iter().flatten().next().unwrap_or(from);
                    edges.push(Edge {
                        from,
                        to: node.clone(),
                        kind,
                        line: reference.line,
                        evidence,
                    });
                }
            }
        }
        edges
    }

    /// Adds the imports of `node` in `source` as edges, and the names that they give it.
    fn note_imports(
        &self,
        source: &Arc<Source>,
        node: &Node,
        is_candidate: impl Fn(&&Import) -> bool,
        names: &mut Vec<String>,
        edges: &mut Vec<Edge>,
    ) {
        for import in source.facts.imports.iter().filter(is_candidate) {
            if self.import_target(source, import).into_nodes().contains(node) {
                edges.push(imports(source, node.clone(), import.line));
                names.extend(import.alias.clone().filter(|alias| !names.contains(alias)));
            }
        }
    }

    /// Whether a call of the method `declared` may end up in `method`, which overrides it.
    fn may_dispatch(&self, declared: &Node, method: &Node) -> bool {
        if !method.is_callable()
            || method.is_constructor()
            || declared.short_name() != method.short_name()
        {
            return false;
        }
        let (declarers, mut lineage) = (self.owners(declared), self.owners(method));
        // A Go type does not say which interfaces it meets, and Rust may say so in any file.
        let is_structural = matches!(method.source.language, Language::Go | Language::Rust);
        if is_structural
            && !lineage.is_empty()
            && declarers.iter().any(|it| it.kind() == Some(Kind::Interface))
        {
            return true;
        }
        let mut next = 0;
        while let Some(bases) = lineage.get(next).map(|owner| self.bases(owner)) {
            let new: Vec<_> = bases.into_iter().filter(|base| !lineage.contains(base)).collect();
            lineage.extend(new);
            next += 1;
        }
        declarers.iter().any(|owner| lineage.contains(owner))
    }

    /// From a file to each file of the project that it imports.
    pub(super) fn imports(&self, source: &Arc<Source>) -> Vec<Edge> {
        let mut edges = Vec::new();
        for import in &source.facts.imports {
            edges.extend(
                self.imported_files(source, import)
                    .into_iter()
                    .map(|file| imports(source, file, import.line)),
            );
        }
        if source.language == Language::Rust {
            let lines = source.text.lines().zip(1..).filter_map(|(line, number)| {
                let name = line.trim_end().strip_suffix(';')?.split_once("mod ")?.1;
                Some(imports(
                    source,
                    self.source(self.layout().child(source, name)?)?.node(None),
                    number,
                ))
            });
            edges.extend(lines);
        }
        let mut seen = HashSet::default();
        edges.retain(|edge| edge.to != edge.from && seen.insert(edge.to.path().to_owned()));
        edges
    }

    pub(super) fn imported_files(&self, source: &Arc<Source>, import: &Import) -> Vec<Node> {
        let nodes = match self.import_target(source, import) {
            Meaning::Nodes(nodes) => nodes,
            // Of a whole namespace, only the files that are used count.
            Meaning::Namespace(space) if super::scopes::opens_module(source.language, import) => {
                let names: HashSet<_> =
                    source.facts.references.iter().map(|it| it.name.as_str()).collect();
                let types = names.into_iter().filter(|name| name.starts_with(char::is_uppercase));
                let mut used: Vec<_> = types
                    .filter_map(|name| self.in_namespace(&space, name))
                    .flat_map(Meaning::into_nodes)
                    .collect();
                used.sort_by(|a, b| a.path().cmp(b.path()));
                return used.iter().map(Node::file).collect();
            }
            _ => Vec::new(),
        };
        // A name that a module passes on ties the importer to both files.
        let module = self.module(source, import, &import.module).into_nodes();
        let is_whole_module = nodes.first().is_some_and(|node| node.position.is_none());
        let passed_through = module.iter().filter(|_| !is_whole_module);
        nodes.iter().chain(passed_through).map(Node::file).collect()
    }

    fn importers(&self, file: &Node) -> Vec<Edge> {
        use Language::{CSharp, Go, Java, Kotlin, Php};

        let among = |mut paths: Vec<_>, words: &[&str]| -> Vec<Edge> {
            let is_listed = !paths.is_empty();
            paths.extend(words.iter().flat_map(|word| self.index.files_mentioning(word)));
            let sources =
                self.load(paths, |text| is_listed || words.iter().any(|word| has_word(text, word)));
            let akin = sources.iter().filter(|source| source.is_akin_to(&file.source));
            akin.flat_map(|source| self.imports(source)).filter(|edge| edge.to == *file).collect()
        };
        let children: Vec<_> = file.children().collect();
        let mut names: Vec<_> = children.iter().map(Node::short_name).collect();
        let folder = file.source.folder();
        let mut edges = match file.source.language {
            Java | Kotlin | CSharp | Php => {
                return among(Vec::new(), &[&names[..], &[file.stem()]].concat());
            }
            language if language == Go || is_hub(file) => {
                let words = [&names[..], &[file_name(folder.trim_end_matches("/src"))]].concat();
                among(self.layout().in_folder(folder).to_vec(), &words)
            }
            _ => among(Vec::new(), &[file.stem()]),
        };
        // Those that take a name from a package's front file never mention this one.
        let hubs = edges.iter().filter(|edge| is_hub(&edge.from));
        let passed_on: Vec<_> = hubs
            .flat_map(|hub| &hub.from.source.facts.imports)
            .filter(|it| it.module.ends_with(file.stem()))
            .filter_map(|it| it.name.clone())
            .collect();
        names.retain(|name| passed_on.iter().any(|passed| passed == name || passed == "*"));
        edges.extend(among(Vec::new(), &names));
        edges
    }
}

/// Whether a file is imported by its folder's name.
fn is_hub(file: &Node) -> bool {
    matches!(file.stem(), "__init__" | "index" | "mod" | "lib")
}

fn has_word(text: &str, word: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut places = memchr::memmem::find_iter(text.as_bytes(), word).filter(|_| !word.is_empty());
    places.any(|at| !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word))
}

pub(super) fn kind_of(from: &Node, reference: &Reference) -> EdgeKind {
    let is_base = |base: &String| base.rsplit(['.', ':', '\\']).next() == Some(&reference.name);
    // In C, a name with brackets outside any body is a prototype.
    let is_prototype = matches!(from.source.language, Language::C | Language::Cpp)
        && (from.position.is_none() || from.is_type());
    match from.definition() {
        Some(definition) if definition.bases.iter().any(is_base) => EdgeKind::Inherits,
        _ if reference.is_call && !is_prototype => EdgeKind::Calls,
        _ => EdgeKind::References,
    }
}

fn contains(from: Node, to: Node) -> Edge {
    let line = if from.path() == to.path() { to.line() } else { from.line() };
    Edge { from, to, kind: EdgeKind::Contains, line, evidence: Evidence::Resolved }
}

fn imports(source: &Arc<Source>, to: Node, line: u32) -> Edge {
    Edge {
        from: source.node(None),
        to,
        kind: EdgeKind::Imports,
        line,
        evidence: Evidence::Resolved,
    }
}

/// Sure edges first, hand-written code first, and no edge twice.
pub(super) fn tidy(mut edges: Vec<Edge>) -> Vec<Edge> {
    edges.sort_by_cached_key(|edge| {
        (
            edge.evidence == Evidence::NameMatch,
            edge.from.rank(),
            edge.from.path().to_owned(),
            edge.line,
            edge.evidence,
        )
    });
    let mut seen = HashSet::default();
    edges.retain(|edge| seen.insert((edge.from.clone(), edge.to.clone(), edge.kind, edge.line)));
    edges
}
