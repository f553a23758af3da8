//! Which nodes of each grammar matter. A table by node id is far quicker to build and to run than
//! a tree-sitter query.

use std::sync::OnceLock;

use super::Kind;
use crate::index::Language;

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Defines(Kind),
    /// Wraps a definition together with its decorators.
    Decorated,
    Import,
    Call,
    /// `receiver.name`
    Member,
    Name,
    Other,
}

/// The rule for each node id of the grammar.
pub fn of(language: Language) -> &'static [Rule] {
    static TABLES: [OnceLock<Vec<Rule>>; Language::COUNT] =
        [const { OnceLock::new() }; Language::COUNT];
    TABLES[language as usize].get_or_init(|| {
        let grammar = language.grammar();
        let rule = |id| match grammar.node_kind_for_id(id) {
            Some(node) if grammar.node_kind_is_named(id) => rule(language, node),
            _ => Rule::Other,
        };
        (0..grammar.node_kind_count() as u16).map(rule).collect()
    })
}

fn rule(language: Language, node: &str) -> Rule {
    if let Some(kind) = defines(language, node) {
        return Rule::Defines(kind);
    }
    match node {
        "decorated_definition" => Rule::Decorated,
        "import" if language == Language::Kotlin => Rule::Import,
        "import_declaration" if language != Language::Go => Rule::Import,
        "use_declaration" if language == Language::Rust => Rule::Import,
        "import_statement"
        | "import_from_statement"
        | "import_spec"
        | "export_statement"
        | "preproc_include"
        | "using_directive"
        | "namespace_use_declaration"
        | "import_or_export"
        | "part_directive"
        | "require_expression"
        | "require_once_expression"
        | "include_expression"
        | "include_once_expression" => Rule::Import,
        "call"
        | "call_expression"
        | "new_expression"
        | "macro_invocation"
        | "method_invocation"
        | "object_creation_expression"
        | "invocation_expression"
        | "function_call_expression"
        | "member_call_expression"
        | "nullsafe_member_call_expression"
        | "scoped_call_expression"
        | "constructor_invocation"
        | "const_object_expression"
        | "cascade_call_expression"
        | "command"
        | "struct_expression"
        | "composite_literal"
        | "jsx_opening_element"
        | "jsx_self_closing_element" => Rule::Call,
        "attribute" if language == Language::Python => Rule::Member,
        "member_expression"
        | "field_expression"
        | "selector_expression"
        | "field_access"
        | "scoped_identifier"
        | "scoped_type_identifier"
        | "qualified_identifier"
        | "qualified_type"
        | "qualified_name"
        | "navigation_expression"
        | "scope_resolution"
        | "member_access_expression"
        | "null_aware_member_expression"
        | "method_reference"
        | "class_constant_access_expression"
        | "nested_type_identifier" => Rule::Member,
        _ if is_name(node) => Rule::Name,
        _ => Rule::Other,
    }
}

pub fn is_name(node: &str) -> bool {
    matches!(
        node,
        "identifier"
            | "type_identifier"
            | "field_identifier"
            | "property_identifier"
            | "private_property_identifier"
            | "shorthand_property_identifier"
            | "package_identifier"
            | "namespace_identifier"
            | "simple_identifier"
            | "constant"
            | "name"
            | "command_name"
    )
}

fn defines(language: Language, node: &str) -> Option<Kind> {
    use Language::*;
    Some(match (language, node) {
        (Python | C | Cpp | Php | Bash, "function_definition")
        | (Rust, "function_item" | "function_signature_item")
        | (Go, "method_elem")
        | (Ruby, "method" | "singleton_method")
        | (Kotlin, "secondary_constructor")
        | (Swift, "init_declaration" | "deinit_declaration" | "protocol_function_declaration")
        | (CSharp, "destructor_declaration" | "local_function_statement")
        | (Dart, "getter_declaration" | "setter_declaration" | "declaration")
        | (TypeScript | Tsx, "method_signature" | "abstract_method_signature")
        | (TypeScript | Tsx, "function_signature")
        | (JavaScript | TypeScript | Tsx, "pair" | "assignment_expression" | "call_expression")
        | (JavaScript | TypeScript | Tsx, "function_expression")
        | (_, "function_declaration" | "generator_function_declaration")
        | (_, "method_declaration" | "method_definition" | "constructor_declaration") => {
            Kind::Function
        }
        (Python, "class_definition")
        | (Rust, "struct_item" | "enum_item" | "union_item")
        | (
            C | Cpp,
            "struct_specifier" | "enum_specifier" | "union_specifier" | "class_specifier",
        )
        | (Ruby, "class")
        | (Go, "type_spec")
        | (_, "class_declaration" | "abstract_class_declaration" | "enum_declaration")
        | (_, "record_declaration" | "struct_declaration" | "object_declaration") => Kind::Class,
        (Rust, "trait_item")
        | (_, "interface_declaration" | "trait_declaration" | "protocol_declaration")
        | (_, "mixin_declaration" | "annotation_type_declaration") => Kind::Interface,
        (Rust, "impl_item") | (Dart, "extension_declaration") => Kind::Extension,
        (Rust, "mod_item") | (Ruby, "module") => Kind::Module,
        (Rust, "type_item")
        | (C | Cpp, "type_definition" | "alias_declaration")
        | (_, "type_alias" | "type_alias_declaration" | "typealias_declaration")
        | (CSharp, "delegate_declaration") => Kind::TypeAlias,
        (Python | Ruby, "assignment")
        | (Rust, "const_item" | "static_item")
        | (Go, "const_spec" | "var_spec")
        | (C | Cpp, "init_declarator" | "enumerator")
        | (Php, "const_element")
        | (Dart, "static_final_declaration" | "initialized_identifier")
        | (Bash, "variable_assignment")
        | (Kotlin | Swift | CSharp, "property_declaration")
        | (_, "variable_declarator" | "field_definition" | "public_field_definition") => {
            Kind::Variable
        }
        (Rust, "macro_definition") | (C | Cpp, "preproc_def" | "preproc_function_def") => {
            Kind::Macro
        }
        _ => return None,
    })
}
