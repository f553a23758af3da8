//! What a source file defines, mentions and imports, read from its tree-sitter parse.
//!
//! Broken source is ordinary input: whatever parsed is reported. Trees are walked with a cursor,
//! never by recursion, and a parse that runs past its time limit is given up.
//!
//! Lines count from 1. Columns are byte offsets in their line, from 0.

mod definitions;
pub(super) mod embedded;
mod imports;
mod references;
mod rules;
mod skeleton;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::Language;
use crate::platform::text::Cut;
use crate::workspace::text::single_spaced;
use rules::Rule;

const PARSE_LIMIT: Duration = Duration::from_secs(5);
/// Definitions nested deeper are left out, which bounds the length of qualified names.
const MAX_NESTING: usize = 16;
const FACTORY_LINES: u32 = 80;
const MAX_ERRORS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// In source order, so a parent comes before its members.
    pub definitions: Vec<Definition>,
    pub references: Vec<Reference>,
    pub imports: Vec<Import>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// With its enclosing types and functions, joined by dots in every language: `Class.method`.
    /// Packages and namespaces are not part of it.
    pub qualified_name: String,
    pub kind: Kind,
    pub start_line: u32,
    pub end_line: u32,
    pub name_line: u32,
    pub name_column: u32,
    /// The declaration without its body, on one line.
    pub signature: String,
    /// The enclosing definition, as an index into [`Facts::definitions`].
    pub parent: Option<usize>,
    /// What it extends or implements, as written, without type arguments.
    pub bases: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Method,
    /// A class, struct, enum, union, record or object.
    Class,
    /// An interface, trait, protocol or mixin.
    Interface,
    /// A block that adds to a type defined elsewhere: Rust's `impl`, an `extension`.
    Extension,
    Module,
    TypeAlias,
    /// A constant, global or field.
    Variable,
    Macro,
}

impl Kind {
    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub name: String,
    /// It is called or constructed here, and not only named.
    pub is_call: bool,
    pub line: u32,
    pub column: u32,
    /// What stands before the `.`, `->` or `::`, as written: `self`, `os.path`, `make()`.
    pub receiver: Option<String>,
    /// The innermost definition around it, as an index into [`Facts::definitions`].
    pub enclosing: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// As written: `..pkg.mod`, `./util`, `crate::a`, `java.util`, `stdio.h`.
    pub module: String,
    /// The one name taken from it, `*` for all of them, or `None` for the module itself.
    pub name: Option<String>,
    pub alias: Option<String>,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

/// Everything in `text`. `None` when no grammar fits or the parse took too long.
pub fn facts(path: &Path, text: &str) -> Option<Facts> {
    let (language, code) = embedded::code_of(path, text)?;
    extract(language, &code, Depth::Everything)
}

/// The definitions outside function bodies, which is all that the stored index needs.
pub(super) fn outline(language: Language, text: &str) -> Option<Vec<Definition>> {
    Some(extract(language, &skeleton::of(language, text), Depth::Outline)?.definitions)
}

/// Where `text` does not parse. Empty also when no grammar fits or the parse took too long.
pub fn syntax_errors(path: &Path, text: &str) -> Vec<SyntaxError> {
    let mut errors = Vec::new();
    let Some(tree) = Language::of(path, text).and_then(|language| parse(language, text)) else {
        return errors;
    };
    visit(&tree, |node| {
        if errors.len() == MAX_ERRORS || !node.has_error() {
            return Next::Skip;
        }
        let message = if node.is_missing() {
            format!("missing `{}`", node.kind())
        } else if node.is_error() {
            let first_line = source(node, text).lines().next().unwrap_or_default();
            format!("cannot parse `{}`", one_line(first_line, 60))
        } else if node.children(&mut node.walk()).any(|child| child.has_error()) {
            return Next::Descend;
        } else {
            // The missing token is one that the grammar hides, such as a line break.
            format!("incomplete {}", node.kind().replace('_', " "))
        };
        errors.push(SyntaxError { line: line_of(node) as usize, message });
        Next::Skip
    });
    errors
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Outline,
    Everything,
}

fn extract(language: Language, text: &str, depth: Depth) -> Option<Facts> {
    let tree = parse(language, text)?;
    let rules = rules::of(language);
    let mut facts = Facts::default();
    // The definitions around the cursor, each with the byte at which it ends.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut defining = HashSet::default();
    let mut uses = references::Uses::default();
    let mut decorator_lines = HashMap::default();
    visit(&tree, |node| {
        let rule = rules.get(usize::from(node.kind_id())).copied().unwrap_or(Rule::Other);
        if rule == Rule::Other {
            return Next::Descend;
        }
        while open.pop_if(|(_, end)| *end <= node.start_byte()).is_some() {}
        let enclosing = open.last().map(|&(index, _)| index);
        // In JavaScript a call may also define a test case.
        if depth == Depth::Everything && (rule == Rule::Call || node.kind() == "call_expression") {
            facts.imports.extend(imports::of_call(language, node, text));
            uses.note_call(node, text);
        }
        match rule {
            Rule::Decorated => {
                if let Some(inner) = node.child_by_field_name("definition") {
                    decorator_lines.insert(inner.id(), line_of(node));
                }
            }
            Rule::Defines(kind) if open.len() < MAX_NESTING => {
                let parent = enclosing.map(|index| (index, &facts.definitions[index]));
                if let Some((mut found, name_start)) =
                    definitions::read(language, node, kind, parent, text)
                {
                    found.start_line =
                        decorator_lines.remove(&node.id()).unwrap_or(found.start_line);
                    let is_leaf = found.kind.is_callable() && !is_factory(language, &found)
                        || found.kind == Kind::Macro;
                    defining.insert(name_start);
                    open.push((facts.definitions.len(), node.end_byte()));
                    facts.definitions.push(found);
                    if is_leaf && depth == Depth::Outline {
                        return Next::Skip;
                    }
                }
            }
            _ if depth == Depth::Outline => {}
            Rule::Import => {
                let found = imports::of_statement(language, source(node, text), line_of(node));
                if !found.is_empty() {
                    facts.imports.extend(found);
                    return Next::Skip;
                }
            }
            Rule::Member => uses.note_member(node, text),
            Rule::Name if !defining.contains(&node.start_byte()) => {
                facts.references.push(uses.reference(node, text, enclosing));
                return Next::Skip;
            }
            Rule::Name | Rule::Call | Rule::Defines(_) | Rule::Other => {}
        }
        Next::Descend
    });
    Some(facts)
}

/// A long function of JavaScript is often a module in all but name, with functions of its own.
fn is_factory(language: Language, function: &Definition) -> bool {
    matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
        && function.end_line - function.start_line >= FACTORY_LINES
}

fn parse(language: Language, text: &str) -> Option<Tree> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    PARSER.with_borrow_mut(|parser| {
        parser.reset();
        parser.set_language(&language.grammar()).ok()?;
        let deadline = Instant::now() + PARSE_LIMIT;
        let mut in_time = |_: &ParseState| {
            if Instant::now() < deadline {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut in_time);
        let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    })
}

#[derive(PartialEq)]
enum Next {
    Descend,
    Skip,
}

fn visit<'tree>(tree: &'tree Tree, mut enter: impl FnMut(Node<'tree>) -> Next) {
    let mut cursor = tree.walk();
    loop {
        if enter(cursor.node()) == Next::Descend && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

fn source<'text>(node: Node, text: &'text str) -> &'text str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

fn field<'tree>(node: Node<'tree>, names: &[&str]) -> Option<Node<'tree>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

fn child_of_kind<'tree>(node: Node<'tree>, kinds: &[&str]) -> Option<Node<'tree>> {
    node.named_children(&mut node.walk()).find(|child| kinds.contains(&child.kind()))
}

/// The start of `text`, with runs of white space made one space.
fn one_line(text: &str, max_bytes: usize) -> String {
    let start = text.first_bytes(max_bytes * 4);
    let mut line = single_spaced(start);
    line.truncate(line.floor_char_boundary(max_bytes));
    line
}
