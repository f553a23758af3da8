//! Looks a bare name up: in the scopes around it, then in imports, then in its package.

use std::sync::Arc;

use super::bindings::{self, Place};

use super::resolve::Meaning;
use super::source::{Source, stem_of};
use super::{Graph, Node};
use crate::index::Language::{self, *};
use crate::index::{Import, Kind};

/// Receivers that every program has, and whose methods share names with many of ours.
const GLOBALS: &[&str] = &["std", "console", "document", "window", "process", "dict", "str"];

/// Whether a name that the file neither defines nor imports cannot be the project's.
pub(super) fn imports_all_it_uses(source: &Source) -> bool {
    match source.language {
        Python | Rust | Go => true,
        JavaScript | TypeScript | Tsx => {
            !source.facts.imports.is_empty() || source.text.contains("export")
        }
        _ => false,
    }
}

/// Whether a method can name the other members of its type without `self`.
pub(super) fn has_implicit_self(language: Language) -> bool {
    matches!(language, Java | Kotlin | CSharp | Cpp | Ruby | Swift | Dart)
}

impl Graph<'_> {
    pub(super) fn look_up(&self, scope: &Node, name: &str) -> Meaning {
        self.remembered(scope, name, || {
            let source = &scope.source;
            let found = self.keyword(scope, name).or_else(|| self.in_scopes(scope, name));
            let found = found
                .or_else(|| self.imported(source, name))
                .or_else(|| self.in_package(source, name));
            let is_built_in = || {
                GLOBALS.contains(&name)
                    || name.starts_with(char::is_uppercase)
                        && (imports_all_it_uses(source) || self.named(name).is_empty())
            };
            found.unwrap_or_else(|| if is_built_in() { Meaning::Foreign } else { Meaning::Unknown })
        })
    }

    fn keyword(&self, scope: &Node, name: &str) -> Option<Meaning> {
        let own_type = || {
            let mut around = scope.outwards().map(|node| match node.kind() {
                Some(Kind::Class | Kind::Interface) => vec![node],
                Some(Kind::Method | Kind::Extension) => self.owners(&node),
                _ => Vec::new(),
            });
            around.find(|types| !types.is_empty())
        };
        match (scope.source.language, name) {
            (Rust, "crate" | "super") => self.rust_module(scope, name),
            (_, "self" | "this" | "Self") | (Python, "cls") | (Php, "static") => {
                Some(match own_type() {
                    Some(types) => Meaning::Instance(types),
                    None if scope.source.language == Rust && name == "self" => {
                        Meaning::Nodes(vec![module_of(scope)])
                    }
                    None => Meaning::Opaque,
                })
            }
            (_, "super") | (CSharp, "base") | (Php, "parent") => {
                let bases: Vec<_> = own_type()?.iter().flat_map(|it| self.bases(it)).collect();
                Some(if bases.is_empty() { Meaning::Foreign } else { Meaning::Instance(bases) })
            }
            _ => None,
        }
    }

    fn rust_module(&self, scope: &Node, word: &str) -> Option<Meaning> {
        match module_of(scope).parent() {
            Some(outer) if word == "super" => Meaning::of(vec![module_of(&outer)]),
            _ => self.files(self.layout().rust_module(scope.path(), word)),
        }
    }

    fn in_scopes(&self, scope: &Node, name: &str) -> Option<Meaning> {
        let (source, implicit) = (&scope.source, has_implicit_self(scope.source.language));
        let namesakes = source.named(name);
        scope.outwards().find_map(|level| {
            // A constructor shares its type's name, and the type is what the name means.
            let is_here = |node: &&Node| {
                let is_apart = level.position.is_none() && node.owner_name().is_some();
                let beside_alias =
                    node.parent().is_some_and(|it| it.kind() == Some(Kind::TypeAlias));
                (node.parent().as_ref() == Some(&level) || beside_alias)
                    && !is_apart
                    && !node.is_constructor()
            };
            let is_visible =
                !level.is_type() || implicit || level == *scope && source.language == Python;
            let here = namesakes.iter().filter(is_here).filter(|_| is_visible).cloned().collect();
            Meaning::of(here).or_else(|| self.local(&level, name)).or_else(|| {
                let owners = match level.kind() {
                    _ if !implicit => return None,
                    Some(Kind::Class | Kind::Interface) => vec![level],
                    Some(Kind::Method) => self.owners(&level),
                    _ => return None,
                };
                let mut owners = owners.iter().filter(|owner| owner.short_name() != name);
                owners.find_map(|owner| self.member_of_type(owner, name))
            })
        })
    }

    /// A parameter or variable of the function `scope`.
    fn local(&self, scope: &Node, name: &str) -> Option<Meaning> {
        let (source, definition) =
            (&scope.source, scope.definition().filter(|_| scope.is_callable())?);
        let named_at = source.offset(definition.name_line, definition.name_column);
        let header =
            &source.text[named_at..source.offset(definition.end_line + 1, 0).max(named_at)];
        let opening = header.find('(').filter(|at| !header[..*at].contains('\n'));
        let body = named_at
            + opening.and_then(|at| Some(at + bindings::closing(&header[at..])?)).unwrap_or(0);
        let mentions = source
            .mentions(name)
            .filter(|it| it.enclosing == scope.position && it.receiver.is_none());
        let found = mentions.filter_map(|mention| {
            let start = source.offset(mention.line, mention.column);
            let place = if start < body { Place::Parameters } else { Place::Body };
            bindings::at(source.language, &source.text, start, start + name.len(), place)
        });
        Meaning::agreed(found.map(|binding| self.bound(scope, binding)))
    }

    fn imported(&self, source: &Arc<Source>, name: &str) -> Option<Meaning> {
        let imports = &source.facts.imports;
        let mut by_name =
            imports.iter().filter(|import| bound_name(source.language, import) == Some(name));
        let direct = by_name.next().map(|import| match source.language {
            // `import a.b` binds `a`.
            Python if import.name.is_none() && import.alias.is_none() => {
                self.module(source, import, name)
            }
            _ => self.import_target(source, import),
        });
        direct.or_else(|| {
            let mut open = imports.iter().filter(|import| opens_module(source.language, import));
            open.find_map(|import| match self.module(source, import, &import.module) {
                Meaning::Namespace(space) => self.in_namespace(&space, name),
                Meaning::Nodes(nodes) => nodes.iter().find_map(|node| match node.is_type() {
                    true => self.member_of_type(node, name),
                    false => self.exported(node, name),
                }),
                _ => None,
            })
        })
    }

    /// The module that an import names, or the definition that it takes from there.
    pub(super) fn import_target(&self, source: &Arc<Source>, import: &Import) -> Meaning {
        let module = self.module(source, import, &import.module);
        match (import.name.as_deref(), module) {
            // A Python package needs no file of its own.
            (Some(name), Meaning::Foreign) if source.language == Python => {
                let joint = if import.module.ends_with('.') { "" } else { "." };
                self.module(source, import, &format!("{}{joint}{name}", import.module))
            }
            (Some("default"), Meaning::Nodes(files)) => {
                self.default_export(&files[0]).unwrap_or(Meaning::Nodes(files))
            }
            (None, Meaning::Nodes(files)) if files[0].source.text.contains("module.exports =") => {
                self.default_export(&files[0]).unwrap_or(Meaning::Nodes(files))
            }
            (None | Some("*"), module) => module,
            (Some(name), module) => self.member(module, name),
        }
    }

    pub(super) fn module(&self, source: &Arc<Source>, import: &Import, written: &str) -> Meaning {
        match source.language {
            Rust => match self.evaluate(&source.node_at(import.line), written) {
                Meaning::Nodes(nodes) => Meaning::Nodes(nodes),
                _ => Meaning::Foreign,
            },
            Java | Kotlin | CSharp | Php if !written.ends_with(".php") => {
                let mut names = written.split(['.', '\\']);
                let first = Meaning::Namespace(names.next().unwrap_or_default().to_owned());
                names.fold(first, |space, name| self.member(space, name))
            }
            _ => self.files(self.layout().find(source, written)).unwrap_or(Meaning::Foreign),
        }
    }

    /// What a module offers under `name`, be it its own, passed on, or a module within it.
    pub(super) fn exported(&self, module: &Node, name: &str) -> Option<Meaning> {
        let source = &module.source;
        let found = self.remembered(module, &format!("::{name}"), || {
            let mut own = source.named(name);
            // In `module.exports = { name() {} }` the object is no scope of its own.
            own.retain(|node| {
                node.parent().as_ref() == Some(module)
                    && (module.position.is_some() || node.owner_name().is_none())
            });
            let child = || self.files(self.layout().child(source, name));
            let passed_on = || match source.language {
                Rust if name == "super" => self.rust_module(module, name),
                Go => None,
                _ => self.imported(source, name),
            };
            let passed_on = || passed_on().filter(|it| !matches!(it, Meaning::Unknown));
            Meaning::of(own).or_else(passed_on).or_else(child).unwrap_or(Meaning::Unknown)
        });
        (!matches!(found, Meaning::Unknown)).then_some(found)
    }

    fn default_export(&self, file: &Node) -> Option<Meaning> {
        let text = &file.source.text;
        let (_, rest) =
            text.split_once("export default ").or_else(|| text.split_once("module.exports = "))?;
        let mut words = rest
            .lines()
            .next()
            .filter(|line| !line.starts_with('{'))?
            .split([' ', '(', ';', '<', '*']);
        let name = words.find(|word| {
            !matches!(*word, "" | "async" | "function" | "class" | "abstract" | "new")
        })?;
        self.exported(file, name)
    }

    /// What a file sees without importing it.
    fn in_package(&self, source: &Arc<Source>, name: &str) -> Option<Meaning> {
        match source.language {
            Rust => self.files(
                self.layout()
                    .child(source, name)
                    .or_else(|| self.layout().rust_module(&source.path, name)),
            ),
            Go => self.top_level(source, name, |node| node.source.folder() == source.folder()),
            Java | Kotlin => self.in_namespace(&source.namespace, name),
            CSharp | Php => {
                let mut spaces = std::iter::successors(Some(source.namespace.as_str()), |space| {
                    (!space.is_empty())
                        .then(|| space.rsplit_once('.').map_or("", |(outer, _)| outer))
                });
                spaces.find_map(|space| self.in_namespace(space, name))
            }
            C | Cpp | Swift | Ruby => self.global(source, name),
            Python | JavaScript | TypeScript | Tsx | Dart | Bash => None,
        }
    }

    pub(super) fn in_namespace(&self, space: &str, name: &str) -> Option<Meaning> {
        let is_there = |node: &&Node| {
            let declares = matches!(node.source.language, Java | Kotlin | CSharp | Php);
            declares && node.owner_name().is_none() && node.source.namespace == space
        };
        Meaning::of(self.named(name).iter().filter(is_there).cloned().collect())
    }

    /// A name in a language with one global scope: the only one, or the one whose header is used.
    pub(super) fn global(&self, source: &Arc<Source>, name: &str) -> Option<Meaning> {
        let is_shared = |node: &Node| {
            let is_private =
                |word| node.definition().is_some_and(|it| it.signature.starts_with(word));
            let is_hidden =
                is_private("static ") && !node.path().ends_with(".h") || is_private("private ");
            let is_local_macro = node.kind() == Some(Kind::Macro) && node.path().ends_with(".c");
            node.path() == source.path || !is_hidden && !is_local_macro
        };
        let mut nodes = self.top_level(source, name, is_shared)?.into_nodes();
        let in_one_file = |nodes: &[Node]| nodes.iter().all(|node| node.path() == nodes[0].path());
        if !in_one_file(&nodes) {
            nodes.retain(|node| {
                source.facts.imports.iter().any(|it| stem_of(&it.module) == node.stem())
            });
        }
        Meaning::of(nodes.clone()).filter(|_| in_one_file(&nodes))
    }

    fn top_level(
        &self,
        source: &Source,
        name: &str,
        is_visible: impl Fn(&Node) -> bool,
    ) -> Option<Meaning> {
        let mut nodes = self.named(name).to_vec();
        nodes.retain(|node| {
            let in_ruby_module = source.language == Ruby
                && !node.is_callable()
                && node.parent().is_some_and(|it| it.kind() == Some(Kind::Module));
            (node.owner_name().is_none() || in_ruby_module)
                && source.is_akin_to(&node.source)
                && is_visible(node)
        });
        Meaning::of(nodes)
    }

    fn files<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Option<Meaning> {
        Meaning::of(
            paths.into_iter().filter_map(|path| Some(self.source(path)?.node(None))).collect(),
        )
    }
}

/// The Rust module around a node: a `mod` block, or the file.
fn module_of(node: &Node) -> Node {
    node.outwards().find(|it| it.kind() == Some(Kind::Module)).unwrap_or_else(|| node.file())
}

/// The name by which a file knows what it imports.
pub(super) fn bound_name(language: Language, import: &Import) -> Option<&str> {
    let whole = || match language {
        Python => import.module.split('.').next(),
        Go => import
            .module
            .rsplit('/')
            .find(|part| part.strip_prefix('v').is_none_or(|n| n.parse::<u8>().is_err())),
        _ => None,
    };
    import.alias.as_deref().or(import.name.as_deref()).or_else(whole)
}

/// Whether an import brings every name of its module into scope.
pub(super) fn opens_module(language: Language, import: &Import) -> bool {
    match (import.name.as_deref(), import.alias.as_deref()) {
        (Some("*"), None) | (None, Some(".")) => true,
        (None, None) => matches!(language, C | Cpp | CSharp | Dart | Bash | Php | Ruby),
        _ => false,
    }
}
