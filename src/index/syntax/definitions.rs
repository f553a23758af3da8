//! Reads one definition out of the node that holds it.

use tree_sitter::Node;

use super::{Definition, Kind, child_of_kind, field, line_of, one_line, source};
use crate::index::Language;

const MAX_NAME_BYTES: usize = 200;
const MAX_SIGNATURE_BYTES: usize = 240;

/// The definition and the byte at which its name starts, if `node` really defines something.
pub fn read(
    language: Language,
    node: Node,
    kind: Kind,
    parent: Option<(usize, &Definition)>,
    text: &str,
) -> Option<(Definition, usize)> {
    let outer = parent.map(|(_, definition)| definition);
    let kind = refine(node, kind, text)?;
    if kind == Kind::Variable && outer.is_some_and(|it| it.kind.is_callable() || it.kind == kind) {
        return None;
    }
    let name_node = name_node(language, node)?;
    let (written_owner, name) = split_name(node, source(name_node, text))?;
    let owner = match (receiver_type(node, text).or(written_owner), outer) {
        (Some(owner), _) => Some(owner),
        // `typedef struct a {…} b` defines two names side by side.
        (None, Some(outer)) if outer.kind != Kind::TypeAlias => Some(outer.qualified_name.clone()),
        (None, _) => None,
    };
    let is_member =
        owner.is_some() && outer.is_none_or(|it| !it.kind.is_callable() && it.kind != Kind::Module);
    let end = node.end_position();
    let definition = Definition {
        qualified_name: owner.map_or_else(|| name.clone(), |owner| format!("{owner}.{name}")),
        name,
        kind: if kind == Kind::Function && is_member { Kind::Method } else { kind },
        start_line: line_of(node),
        end_line: (end.row as u32 + u32::from(end.column > 0)).max(line_of(node)),
        name_line: line_of(name_node),
        name_column: name_node.start_position().column as u32,
        signature: signature(node, name_node, text),
        parent: parent.map(|(index, _)| index),
        bases: if kind.is_callable() { Vec::new() } else { bases(node, text) },
    };
    Some((definition, name_node.start_byte()))
}

/// Some nodes define one thing or another, or nothing, depending on what they hold.
fn refine(node: Node, kind: Kind, text: &str) -> Option<Kind> {
    let held = || field(node, &["value", "right"]).map(|value| value.kind());
    match node.kind() {
        "struct_specifier" | "enum_specifier" | "union_specifier" | "class_specifier"
        | "mod_item" => node.child_by_field_name("body").map(|_| kind),
        "pair" | "assignment_expression" => is_function(held()?).then_some(kind),
        // As in `memo(function Row() {…})`. Elsewhere it goes by the name that it is given to.
        "function_expression" => {
            node.child_by_field_name("name")?;
            matches!(node.parent()?.kind(), "arguments" | "return_statement").then_some(kind)
        }
        "call_expression" => is_test_case(node, text).then_some(kind),
        "variable_declarator" | "field_definition" | "public_field_definition" => match held() {
            Some(value) if is_function(value) => Some(Kind::Function),
            Some("class") => Some(Kind::Class),
            _ if field(node, &["value"])
                .is_some_and(|it| source(it, text).starts_with("require(")) =>
            {
                None
            }
            _ => Some(kind),
        },
        "type_spec" => Some(match node.child_by_field_name("type")?.kind() {
            "interface_type" => Kind::Interface,
            _ => kind,
        }),
        "class_declaration" => {
            let keyword = node.children(&mut node.walk()).find_map(|child| match child.kind() {
                "extension" => Some(Kind::Extension),
                "interface" => Some(Kind::Interface),
                _ => None,
            });
            keyword.or(Some(kind))
        }
        _ => Some(kind),
    }
}

fn is_function(node: &str) -> bool {
    matches!(node, "function_expression" | "arrow_function" | "generator_function")
}

/// JavaScript's `it("adds", () => …)`.
fn is_test_case(call: Node, text: &str) -> bool {
    field(call, &["function"]).is_some_and(|callee| matches!(source(callee, text), "it" | "test"))
}

fn name_node(language: Language, node: Node) -> Option<Node> {
    match node.kind() {
        "impl_item" => field(node, &["type"]),
        "call_expression" => child_of_kind(field(node, &["arguments"])?, &["string"]),
        "assignment" => {
            field(node, &["left"]).filter(|left| matches!(left.kind(), "identifier" | "constant"))
        }
        "secondary_constructor" | "deinit_declaration" => {
            node.children(&mut node.walk()).find(|it| matches!(it.kind(), "constructor" | "deinit"))
        }
        "property_declaration" if language == Language::Kotlin => {
            child_of_kind(child_of_kind(node, &["variable_declaration"])?, &["identifier"])
        }
        "function_definition" | "type_definition" | "init_declarator"
            if matches!(language, Language::C | Language::Cpp) =>
        {
            let mut inner = field(node, &["declarator"])?;
            while inner.kind().ends_with("_declarator") {
                inner = field(inner, &["declarator"]).or_else(|| inner.named_child(0))?;
            }
            Some(inner)
        }
        "declaration"
        | "method_declaration"
        | "function_declaration"
        | "getter_declaration"
        | "setter_declaration"
            if language == Language::Dart =>
        {
            let mut inner = node;
            while let Some(signature) =
                inner.named_children(&mut node.walk()).find(|it| it.kind().ends_with("_signature"))
            {
                inner = signature;
            }
            let names = inner.children_by_field_name("name", &mut node.walk()).last();
            names.or_else(|| field(inner, &["operator"]))
        }
        _ => field(node, &["name", "key", "left", "property"])
            .or_else(|| child_of_kind(node, &["identifier", "type_identifier", "name"]))
            .filter(|name| !name.kind().ends_with("_pattern")),
    }
}

/// Splits `A<T>::b` or `A.prototype.b` into the owner `A` and the name `b`.
fn split_name(node: Node, written: &str) -> Option<(Option<String>, String)> {
    if written.len() > MAX_NAME_BYTES {
        return None;
    }
    if written.starts_with(['"', '\'']) {
        return Some((None, one_line(written.trim_matches(['"', '\'']), MAX_NAME_BYTES)));
    }
    let plain =
        if written.contains("operator") { written.into() } else { without_brackets(written) };
    let mut parts: Vec<&str> = plain.split(['.', ':']).map(str::trim).collect();
    let last = parts.pop().filter(|name| !name.is_empty())?;
    if node.kind() == "impl_item" {
        return Some((None, last.rsplit([' ', '&']).next()?.to_owned()));
    }
    parts.retain(|part| !matches!(*part, "" | "prototype" | "this" | "module" | "exports"));
    Some(((!parts.is_empty()).then(|| parts.join(".")), one_line(last, MAX_NAME_BYTES)))
}

/// The `T` of Go's `func (t *T) name()`.
fn receiver_type(node: Node, text: &str) -> Option<String> {
    let receiver = field(node, &["receiver"]).filter(|it| it.kind() == "parameter_list")?;
    let written = source(field(receiver.named_child(0)?, &["type"])?, text);
    Some(without_brackets(written).trim_start_matches('*').to_owned())
}

fn signature(node: Node, name: Node, text: &str) -> String {
    let function = field(node, &["value", "right"]).filter(|it| is_function(it.kind()));
    let body = field(function.unwrap_or(node), &["body"])
        .or_else(|| child_of_kind(node, &["function_body", "class_body", "enum_class_body"]))
        .filter(|body| body.start_byte() >= name.end_byte());
    let end = body.map_or(node.end_byte(), |body| body.start_byte());
    let end = text.floor_char_boundary(end.min(name.end_byte() + 4 * MAX_SIGNATURE_BYTES));
    let rest = text.get(name.end_byte()..end).unwrap_or_default();
    let rest = if body.is_some() { rest } else { rest.lines().next().unwrap_or_default() };
    // Comments between the declaration and its body are not part of it.
    let kept = rest.find("\n").map_or(rest.len(), |_| {
        let is_remark = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('#');
        rest.len()
            - rest.split_inclusive('\n').rev().take_while(is_remark).map(str::len).sum::<usize>()
    });
    let head = text.get(node.start_byte()..name.end_byte() + kept).unwrap_or_default();
    one_line(head, MAX_SIGNATURE_BYTES).trim_end_matches([' ', ':', '{', ';']).to_owned()
}

fn bases(node: Node, text: &str) -> Vec<String> {
    const CLAUSES: [&str; 14] = [
        "superclass",
        "super_interfaces",
        "extends_interfaces",
        "interfaces",
        "mixins",
        "class_heritage",
        "extends_type_clause",
        "base_class_clause",
        "base_list",
        "base_clause",
        "class_interface_clause",
        "delegation_specifiers",
        "inheritance_specifier",
        "trait_bounds",
    ];
    const KEYWORDS: [&str; 8] =
        ["extends", "implements", "with", "public", "private", "protected", "virtual", "by"];
    let mut clauses: Vec<Node> = field(node, &["superclasses", "trait"]).into_iter().collect();
    clauses.extend(node.named_children(&mut node.walk()).filter(|it| CLAUSES.contains(&it.kind())));
    clauses.extend(embedded(node, text));
    let mut bases = Vec::new();
    for clause in clauses {
        let written = source(clause, text).trim_start_matches(['(', '<', ':', '*']);
        let plain = without_brackets(written.strip_prefix("include ").unwrap_or(written));
        let names = plain.split([',', '+']).filter(|part| !part.contains('='));
        let names = names.flat_map(str::split_whitespace).filter(|word| !KEYWORDS.contains(word));
        bases.extend(names.filter(|name| name.contains(char::is_alphabetic)).map(str::to_owned));
    }
    bases
}

/// Inheritance that is written in the body: Go's embedded types and Ruby's `include`.
fn embedded<'tree>(node: Node<'tree>, text: &str) -> Vec<Node<'tree>> {
    let body = match node.kind() {
        "type_spec" => field(node, &["type"])
            .map(|it| child_of_kind(it, &["field_declaration_list"]).unwrap_or(it)),
        "class" | "module" => field(node, &["body"]),
        _ => None,
    };
    let Some(body) = body else { return Vec::new() };
    let base = |member: Node<'tree>| match member.kind() {
        "field_declaration" if field(member, &["name"]).is_none() => field(member, &["type"]),
        "type_elem" => Some(member),
        "call" => source(member, text).starts_with("include ").then_some(member),
        _ => None,
    };
    body.named_children(&mut body.walk()).filter_map(base).collect()
}

/// Drops type arguments and call arguments.
fn without_brackets(text: &str) -> String {
    let mut depth = 0_usize;
    let outside = |c: &char| {
        match c {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    };
    text.chars().filter(outside).collect()
}
