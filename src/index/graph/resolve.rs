//! Works out what an expression such as `self.store.load` stands for, one name at a time.

use std::sync::Arc;

use super::bindings::{self, Binding, Place};
use super::source::{Source, stem_of};
use super::{Evidence, Graph, Node};
use crate::index::{Kind, Language, Reference};

/// Bounds chains of imports, bases and assignments, and with them the stack.
const MAX_NESTING: usize = 24;
const MAX_BINDINGS: usize = 8;
/// Calls that give back what they were called on, as far as its type goes.
const TRANSPARENT: &[&str] =
    &["unwrap", "expect", "await", "clone", "as_ref", "as_mut", "new", "default"];

#[derive(Clone, PartialEq)]
pub(super) enum Meaning {
    /// Definitions, or the files of a module.
    Nodes(Vec<Node>),
    /// Some value of one of these types.
    Instance(Vec<Node>),
    /// A package that is declared inside files, as in Java, with dots.
    Namespace(String),
    /// Not from this project.
    Foreign,
    /// A value whose type does not show.
    Opaque,
    /// A name whose origin does not show.
    Unknown,
}

impl Meaning {
    pub fn of(nodes: Vec<Node>) -> Option<Self> {
        (!nodes.is_empty()).then_some(Self::Nodes(nodes))
    }

    /// What a name that is bound in several places holds, unless they disagree.
    pub fn agreed(bindings: impl Iterator<Item = Self>) -> Option<Self> {
        let mut all: Vec<_> = bindings.take(MAX_BINDINGS).collect();
        all.first()?;
        all.retain(|meaning| *meaning != Self::Opaque);
        all.dedup();
        Some(all.pop().filter(|_| all.is_empty()).unwrap_or(Self::Opaque))
    }

    pub fn into_nodes(self) -> Vec<Node> {
        match self {
            Self::Nodes(nodes) => nodes,
            _ => Vec::new(),
        }
    }
}

impl Graph<'_> {
    /// What a reference refers to. With `None`, any definition of that name might be meant.
    pub(super) fn resolve(&self, source: &Arc<Source>, reference: &Reference) -> Option<Vec<Node>> {
        let (scope, name) = (source.node(reference.enclosing), reference.name.as_str());
        let joint = if is_scoped(source, reference) { "::" } else { "" };
        let meaning = match &reference.receiver {
            // The `save` of `void Store::save() {…}` is the definition itself.
            Some(_) if scope.short_name() == name && is_in_own_name(&scope, reference) => {
                return Some(Vec::new());
            }
            None if !reference.is_call && is_label(source, reference) => return Some(Vec::new()),
            None => match self.look_up(&scope, name) {
                Meaning::Foreign if self.is_imported_by_alias(source, name) => Meaning::Unknown,
                Meaning::Unknown if super::scopes::imports_all_it_uses(source) => Meaning::Foreign,
                meaning => meaning,
            },
            Some(receiver) => match self.evaluate(&scope, &format!("{receiver}{joint}")) {
                // C++ namespaces are not tracked, so `space::name` is looked up as `name`.
                Meaning::Unknown
                    if source.language == Language::Cpp && is_scoped(source, reference) =>
                {
                    self.global(source, name).unwrap_or(Meaning::Unknown)
                }
                // Another crate's path.
                Meaning::Unknown
                    if source.language == Language::Rust && is_scoped(source, reference) =>
                {
                    Meaning::Foreign
                }
                Meaning::Opaque => Meaning::Unknown,
                owner => self.member(owner, name),
            },
        };
        match meaning {
            Meaning::Unknown => None,
            meaning => Some(meaning.into_nodes()),
        }
    }

    /// Whether an import that leads nowhere ends in the name of a file that defines `name`, as it
    /// does when a build tool or a search path maps it there.
    fn is_imported_by_alias(&self, source: &Source, name: &str) -> bool {
        let imports =
            source.facts.imports.iter().filter(|import| import.name.as_deref() == Some(name));
        imports.filter_map(|import| import.module.rsplit(['/', '.']).next()).any(|module| {
            let files = self.index.files_defining(name);
            files.iter().any(|path| stem_of(path) == module)
        })
    }

    /// As [`Self::resolve`], falling back on the definitions that the name could mean.
    pub(super) fn targets(
        &self,
        source: &Arc<Source>,
        reference: &Reference,
    ) -> (Vec<Node>, Evidence) {
        match self.resolve(source, reference) {
            Some(nodes) => (nodes, Evidence::Resolved),
            None => {
                let mut nodes = self.named(&reference.name).to_vec();
                nodes.retain(|node| could_mean(source, reference, node));
                (nodes, Evidence::NameMatch)
            }
        }
    }

    pub(super) fn evaluate(&self, scope: &Node, expression: &str) -> Meaning {
        let Some(names) = bindings::chain(expression) else {
            let is_literal = expression.trim_start().starts_with(['"', '\'', '[', '{', '`']);
            return if is_literal { Meaning::Foreign } else { Meaning::Opaque };
        };
        if matches!(names[..], ["None" | "null" | "nil" | "nullptr" | "NULL" | "undefined"]) {
            return Meaning::Opaque;
        }
        // The start of a path is no variable, even where one has its name.
        let starts_path = scope.source.language == Language::Rust
            && expression.contains(&format!("{}::", names[0]))
            && names[0] != "Self";
        let outside = scope.outwards().find(|around| !(starts_path && around.is_callable()));
        let first = self.look_up(outside.as_ref().unwrap_or(scope), names[0]);
        let is_namespaced = scope.source.language == Language::Cpp && expression.contains("::");
        names[1..].iter().fold(first, |owner, name| match self.member(owner.clone(), name) {
            Meaning::Nodes(nodes) => Meaning::Nodes(nodes),
            Meaning::Unknown if matches!(owner, Meaning::Unknown) && is_namespaced => {
                self.global(&scope.source, name).unwrap_or(Meaning::Unknown)
            }
            // An enum's variant is one of its values.
            Meaning::Unknown
                if name.starts_with(char::is_uppercase)
                    && matches!(&owner, Meaning::Nodes(nodes) if nodes[0].is_type()) =>
            {
                self.value_of(owner)
            }
            _ if TRANSPARENT.contains(name) => self.value_of(owner),
            meaning => meaning,
        })
    }

    /// Runs one step of a resolution, unless the steps are nested too deeply.
    pub(super) fn nested<T>(&self, step: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.nesting.get();
        self.nesting.set(depth + 1);
        let found = if depth < MAX_NESTING { step() } else { None };
        self.nesting.set(depth);
        found
    }

    /// Works `meaning` out once. Asked again meanwhile, as in a cycle of imports, it is unknown.
    pub(super) fn remembered(
        &self,
        scope: &Node,
        name: &str,
        meaning: impl FnOnce() -> Meaning,
    ) -> Meaning {
        let key = (scope.clone(), name.to_owned());
        if let Some(known) = self.meanings.borrow().get(&key) {
            return known.clone();
        }
        let work = || {
            self.meanings.borrow_mut().insert(key.clone(), Meaning::Unknown);
            let meaning = meaning();
            self.meanings.borrow_mut().insert(key, meaning.clone());
            Some(meaning)
        };
        self.nested(work).unwrap_or(Meaning::Unknown)
    }

    pub(super) fn member(&self, owner: Meaning, name: &str) -> Meaning {
        match self.value_of(owner) {
            Meaning::Nodes(modules) => {
                let found = modules.iter().find_map(|module| self.exported(module, name));
                found.unwrap_or(Meaning::Unknown)
            }
            Meaning::Instance(types) => {
                let found = types.iter().find_map(|owner| self.member_of_type(owner, name));
                found.unwrap_or(Meaning::Unknown)
            }
            Meaning::Namespace(space) => self
                .in_namespace(&space, name)
                .unwrap_or_else(|| Meaning::Namespace(format!("{space}.{name}"))),
            other => other,
        }
    }

    /// What using a definition gives: a type's instance, a function's result, a variable's value.
    fn value_of(&self, meaning: Meaning) -> Meaning {
        let Meaning::Nodes(nodes) = &meaning else { return meaning };
        let (node, source) = (&nodes[0], &nodes[0].source);
        let Some(definition) = node.definition().filter(|it| it.kind != Kind::Module) else {
            return meaning;
        };
        if node.is_type() {
            return Meaning::Instance(nodes.clone());
        }
        self.remembered(node, "()", || {
            let binding = if node.is_constructor() {
                node.owner_name().map(Binding::Typed)
            } else if node.is_callable() {
                bindings::returned(source.language, &definition.signature, &definition.name)
                    .map(Binding::Typed)
            } else {
                let start = source.offset(definition.name_line, definition.name_column);
                bindings::at(
                    source.language,
                    &source.text,
                    start,
                    start + definition.name.len(),
                    Place::Member,
                )
            };
            self.bound(node, binding.unwrap_or(Binding::Opaque))
        })
    }

    pub(super) fn bound(&self, scope: &Node, binding: Binding) -> Meaning {
        let meaning = match binding {
            Binding::Assigned(value) => self.evaluate(scope, value),
            Binding::Typed(written) => match bindings::core_type(written) {
                None | Some("Any" | "any" | "object" | "Object" | "dynamic" | "mixed") => {
                    Meaning::Opaque
                }
                Some(name) => match self.evaluate(scope, name) {
                    // Most likely a type parameter.
                    Meaning::Foreign | Meaning::Unknown if name.len() == 1 => Meaning::Opaque,
                    Meaning::Unknown if self.named(name).is_empty() => Meaning::Foreign,
                    meaning => meaning,
                },
            },
            Binding::Opaque => Meaning::Opaque,
        };
        match self.value_of(meaning) {
            Meaning::Instance(types) => Meaning::Instance(types),
            // What a foreign function returns may well be ours; what a foreign type holds is not.
            Meaning::Foreign | Meaning::Namespace(_) if is_definite(binding) => Meaning::Foreign,
            _ => Meaning::Opaque,
        }
    }

    pub(super) fn member_of_type(&self, owner: &Node, name: &str) -> Option<Meaning> {
        let found = self.remembered(owner, &format!(".{name}"), || {
            let mut members = owner.source.named(name);
            members.retain(|member| member.owner_name() == Some(owner.short_name()));
            if members.is_empty()
                && !matches!(owner.source.language, Language::Python | Language::Java)
            {
                // Methods written apart from their type: in an `impl`, an extension or a `.cpp`.
                members = self.named(name).to_vec();
                members.retain(|member| {
                    member.owner_name() == Some(owner.short_name())
                        && self.owners(member).contains(owner)
                });
            }
            let inherited =
                || self.bases(owner).iter().find_map(|base| self.member_of_type(base, name));
            Meaning::of(members)
                .or_else(|| self.field(owner, name))
                .or_else(inherited)
                .unwrap_or(Meaning::Unknown)
        });
        (!matches!(found, Meaning::Unknown)).then_some(found)
    }

    /// A field that is no definition of its own, such as `self.store = Store()`.
    fn field(&self, owner: &Node, name: &str) -> Option<Meaning> {
        let (source, definition) = (&owner.source, owner.definition()?);
        let inside = source
            .mentions(name)
            .filter(|it| (definition.start_line..=definition.end_line).contains(&it.line));
        let meanings = inside.filter_map(|mention| {
            let scope = source.node(mention.enclosing);
            let place = match mention.receiver {
                _ if scope == *owner => Place::Member,
                None if scope.is_constructor() && source.language != Language::Python => {
                    Place::Parameters
                }
                Some(_) => Place::Body,
                None => return None,
            };
            let start = source.offset(mention.line, mention.column);
            // In C++ this is also how a method is declared.
            if mention.is_call {
                return None;
            }
            let binding =
                bindings::at(source.language, &source.text, start, start + name.len(), place)?;
            Some(self.bound(&scope, binding))
        });
        Meaning::agreed(meanings)
    }

    /// The type that a member belongs to, or that a block adds to.
    pub(super) fn owners(&self, member: &Node) -> Vec<Node> {
        let written = match member.parent() {
            _ if member.kind() == Some(Kind::Extension) => Some(member.short_name()),
            Some(parent)
                if parent.position.is_some()
                    && parent.kind() != Some(Kind::Extension)
                    && member.owner_name() == Some(parent.short_name()) =>
            {
                return vec![parent];
            }
            _ => member.owner_name(),
        };
        let outside = member.outwards().find(|it| matches!(it.kind(), None | Some(Kind::Module)));
        let found =
            written.zip(outside).map(|(name, scope)| self.look_up(&scope, name).into_nodes());
        found.into_iter().flatten().filter(Node::is_type).collect()
    }

    /// What a type extends or implements, also through blocks beside it.
    pub(super) fn bases(&self, owner: &Node) -> Vec<Node> {
        let find = || {
            let blocks = owner.source.nodes().filter(|node| {
                node == owner
                    || node.kind() == Some(Kind::Extension)
                        && node.short_name() == owner.short_name()
            });
            let written = blocks.flat_map(|block| {
                block.definition().map(|it| it.bases.clone()).unwrap_or_default()
            });
            let outside = owner.parent().unwrap_or_else(|| owner.file());
            let found = written.flat_map(|base| self.evaluate(&outside, &base).into_nodes());
            Meaning::of(found.filter(|base| base != owner).collect()).unwrap_or(Meaning::Unknown)
        };
        self.remembered(owner, "..", find).into_nodes()
    }
}

fn is_definite(binding: Binding) -> bool {
    match binding {
        Binding::Typed(_) => true,
        Binding::Assigned(value) => bindings::chain(value).is_none_or(|names| {
            names.len() <= 2 && names.iter().any(|name| name.starts_with(char::is_uppercase))
        }),
        Binding::Opaque => false,
    }
}

fn is_in_own_name(scope: &Node, reference: &Reference) -> bool {
    scope.definition().filter(|it| it.name_line == reference.line).is_some_and(|it| {
        let before =
            scope.source.line(it.name_line).get(it.name_column as usize..reference.column as usize);
        before.is_some_and(|text| !text.contains(['(', '=']))
    })
}

fn is_scoped(source: &Source, reference: &Reference) -> bool {
    source.text[..source.offset(reference.line, reference.column)].ends_with("::")
}

/// The `name` of `f(name=1)` or `{name: 1}`, which refers to nothing in scope.
fn is_label(source: &Source, reference: &Reference) -> bool {
    let (before, rest) = source.text.split_at(source.offset(reference.line, reference.column));
    let after = rest.get(reference.name.len()..).unwrap_or_default();
    let mark = if source.language == Language::Python { '=' } else { ':' };
    after.strip_prefix(mark).is_some_and(|rest| !rest.starts_with(mark))
        && before.trim_end().ends_with(['(', ',', '{'])
}

/// Whether a reference that resolves to nothing might mean `node`, by its name.
pub(super) fn could_mean(source: &Source, reference: &Reference, node: &Node) -> bool {
    let is_member = node.owner_name().is_some() && !node.is_type();
    let fits = match reference.receiver {
        // Without an import of its file, the receiver can hardly be a module.
        Some(_) => {
            is_member
                || !matches!(
                    source.language,
                    Language::Python | Language::Rust | Language::Go | Language::C
                )
        }
        None => !is_member || super::scopes::has_implicit_self(source.language),
    };
    fits && source.is_akin_to(&node.source) && (node.rank() != 1 || source.role == node.source.role)
}
