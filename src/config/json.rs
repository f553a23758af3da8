//! The JSON that people write: with comments and trailing commas, as editors allow in settings.
//!
//! Invariant: a key that is given two values is an error, since either could be a guard.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{ParseOptions, ParseStringErrorKind, ast, parse_to_ast};
use serde_json::{Map, Value};

use super::read_text;
use crate::platform::atomic::write_private;
use crate::platform::problem::Problem;

const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Text with no value is `null`. The error starts with its line and column.
pub fn parse_json(text: &str) -> Result<Value, String> {
    let Some(tree) = tree_of(text)? else { return Ok(Value::Null) };
    refuse_repeated_keys(&tree, text)?;
    Ok(tree.into())
}

/// Parses a file that must hold one object. An empty file is an empty object.
pub fn parse_object(path: &Path, text: &str) -> Result<Map<String, Value>, Problem> {
    let bad = |cause: String| {
        Problem::usage(format!("{}: {cause}", path.display()))
            .hint("correct that file; it must hold one JSON object")
    };
    match parse_json(text).map_err(bad)? {
        Value::Object(object) => Ok(object),
        Value::Null => Ok(Map::new()),
        _ => Err(bad(format!("{}: expected an object", position_of(&[], text)))),
    }
}

/// The line and column of what these keys and indices lead to, as far as they lead.
pub fn position_of(steps: &[&str], text: &str) -> String {
    let tree = tree_of(text).ok().flatten();
    let (mut node, mut at) = (tree.as_ref(), tree.as_ref().map_or(0, Ranged::start));
    for &step in steps {
        let found = match node {
            Some(ast::Value::Object(object)) => object.get(step).map(|it| (&it.value, it.start())),
            Some(ast::Value::Array(array)) => {
                let item = step.parse::<usize>().ok().and_then(|index| array.elements.get(index));
                item.map(|it| (it, it.start()))
            }
            _ => None,
        };
        (node, at) = found.map_or((None, at), |(inner, start)| (Some(inner), start));
    }
    line_and_column(text, at)
}

/// Whether the key only holds a comment, as `"//"` and `"_note"` do.
pub(super) fn is_remark(key: &str) -> bool {
    key.starts_with(['$', '_', '/'])
}

fn tree_of(text: &str) -> Result<Option<ast::Value<'_>>, String> {
    let parsed = parse_to_ast(text, &Default::default(), &DIALECT);
    parsed.map(|parsed| parsed.value).map_err(|error| explain(&error, text))
}

fn explain(error: &ParseError, text: &str) -> String {
    use ParseStringErrorKind::{ExpectedFourHexDigits, InvalidEscape};

    let at = error.range().start;
    let advice = match error.kind() {
        ParseErrorKind::String(InvalidEscape | ExpectedFourHexDigits) => r"; write \ as \\",
        _ if text[at..].starts_with(['“', '”', '„', '‘', '’']) => "; write quotes as \"",
        _ if text[at..].starts_with('#') => "; start a comment with //",
        _ if text[at..].starts_with("```") => "; remove the lines of ```",
        _ => "",
    };
    let cause = error.kind().to_string().to_lowercase().replace("json", "JSON");
    format!("{}: {cause}{advice}", line_and_column(text, at))
}

fn line_and_column(text: &str, at: usize) -> String {
    let before = &text[..at];
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    format!("line {}, column {column}", before.matches('\n').count() + 1)
}

fn refuse_repeated_keys(node: &ast::Value<'_>, text: &str) -> Result<(), String> {
    match node {
        ast::Value::Array(array) => {
            array.elements.iter().try_for_each(|item| refuse_repeated_keys(item, text))
        }
        ast::Value::Object(object) => {
            let mut seen = HashMap::new();
            for entry in &object.properties {
                let (key, value) = (entry.name.as_str(), &entry.value);
                if let Some(first) = seen.insert(key, value)
                    && !is_remark(key)
                    && Value::from(first.clone()) != Value::from(value.clone())
                {
                    let place = line_and_column(text, entry.start());
                    return Err(format!("{place}: {key:?} is given twice; keep one, or join them"));
                }
                refuse_repeated_keys(value, text)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Makes the file hold `new`. What does not change keeps its comments and its layout.
pub fn save_json(path: &Path, new: &Value) -> io::Result<()> {
    let edited = || {
        let root = CstRootNode::parse(&read_text(path).ok()??, &DIALECT).ok()?;
        let text = edit(&root.value()?, new).then(|| root.to_string())?;
        parse_json(&text).is_ok_and(|saved| saved == *new).then_some(text)
    };
    write_private(path, edited().unwrap_or_else(|| format!("{new:#}\n")).as_bytes())
}

/// Says whether `old` could be made equal to `new` in place.
fn edit(old: &CstNode, new: &Value) -> bool {
    let is_equal = |old: &CstNode, new: &Value| old.to_serde_value().as_ref() == Some(new);
    match (old.as_object(), old.as_array(), new) {
        (Some(object), _, Value::Object(entries)) => {
            for entry in object.properties() {
                let key = entry.decoded_name().unwrap_or_default();
                match entries.get(&key) {
                    None => entry.remove(),
                    Some(_) if is_remark(&key) => {}
                    Some(new) if entry.value().is_some_and(|old| edit(&old, new)) => {}
                    Some(new) => entry.set_value(input(new)),
                }
            }
            for (key, value) in entries.iter().filter(|(key, _)| object.get(key).is_none()) {
                object.append(key, input(value));
            }
            true
        }
        (_, Some(array), Value::Array(items)) => {
            let elements = array.elements();
            let is_aligned = elements.len() == items.len();
            let mut waiting = items.iter().peekable();
            for old in elements {
                let fits =
                    |new: &&Value| if is_aligned { edit(&old, new) } else { is_equal(&old, new) };
                if waiting.next_if(fits).is_none() {
                    old.remove();
                }
            }
            for item in waiting {
                array.append(input(item));
            }
            true
        }
        _ => is_equal(old, new),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(entries) => CstInputValue::Object(
            entries.iter().map(|(key, it)| (key.clone(), input(it))).collect(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof![any::<i8>().prop_map(Value::from), "[aé\"\n]{0,2}".prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec(("[abé]", inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..<_>::default()
        })]

        #[test]
        fn any_text_is_read_or_refused_with_its_place(text in r#"[{}\[\]",:/*\\ \nu1é“😀]{0,16}"#) {
            if let Err(error) = parse_json(&text) {
                prop_assert!(error.starts_with("line "), "{error}");
            }
        }

        #[test]
        fn an_edit_gives_the_new_value_and_keeps_the_comments(old in values(), new in values()) {
            let text = format!("{{\n  // why\n  \"kept\": 1,\n  \"changed\": {old:#},\n}}\n");
            let wanted = serde_json::json!({"kept": 1, "changed": new});
            let root = CstRootNode::parse(&text, &DIALECT).unwrap();
            prop_assert!(edit(&root.value().unwrap(), &wanted));
            prop_assert_eq!(parse_json(&root.to_string()), Ok(wanted));
            prop_assert!(root.to_string().contains("// why"));
        }
    }
}
