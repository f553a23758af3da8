//! Colours code by the kinds of its syntax nodes. The grammars name them alike, so one walk
//! serves every language and no query has to be compiled.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;

use ratatui::style::{Color, Style};
use tree_sitter::{Node, Parser};

use super::text::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, Spans, WARY, span};
use crate::index::Language;

const LARGEST: usize = 64 << 10;
const REMEMBERED: usize = 32;

thread_local! {
    /// A streaming reply is laid out again for each frame, and its finished blocks do not change.
    static RECENT: RefCell<VecDeque<(Language, String, Vec<Spans>)>> = RefCell::default();
}

/// The spans of each line. `tag` is a language's name or a file extension.
pub fn highlight(code: &str, tag: &str) -> Vec<Spans> {
    let Some(language) = language(tag).filter(|_| code.len() <= LARGEST) else {
        let style = |line: &str| match (tag, line.bytes().next()) {
            ("diff" | "patch", Some(b'+')) => GOOD,
            ("diff" | "patch", Some(b'-')) => BAD,
            _ => PLAIN,
        };
        return code.lines().map(|line| vec![span(line, style(line))]).collect();
    };
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|it| it.0 == language && it.1 == code);
        let entry = known.and_then(|at| recent.remove(at));
        let entry = entry
            .unwrap_or_else(|| (language, code.to_owned(), split(code, &marks(code, language))));
        let lines = entry.2.clone();
        recent.push_front(entry);
        recent.truncate(REMEMBERED);
        lines
    })
}

fn language(tag: &str) -> Option<Language> {
    let tag = tag.to_lowercase();
    let extension = match tag.as_str() {
        "python" | "python3" => "py",
        "javascript" | "json" | "jsonc" => "js",
        "typescript" => "ts",
        "rust" => "rs",
        "golang" => "go",
        "kotlin" => "kt",
        "c++" => "cpp",
        "csharp" | "c#" => "cs",
        "ruby" => "rb",
        "shell" | "zsh" => "sh",
        other => other,
    };
    Language::of_path(Path::new(&format!("code.{extension}")))
}

/// In order, and never overlapping.
fn marks(code: &str, language: Language) -> Vec<(Range<usize>, Style)> {
    let mut parser = Parser::new();
    let tree =
        parser.set_language(&language.grammar()).ok().and_then(|()| parser.parse(code, None));
    let Some(tree) = tree else { return Vec::new() };
    let (mut marks, mut cursor, mut parents) = (Vec::new(), tree.walk(), vec![""]);
    loop {
        let node = cursor.node();
        match style_of(node, cursor.field_name(), parents[parents.len() - 1]) {
            Some(style) => marks.push((node.byte_range(), style)),
            None if cursor.goto_first_child() => {
                parents.push(node.kind());
                continue;
            }
            None => {}
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return marks;
            }
            parents.pop();
        }
    }
}

fn style_of(node: Node, field: Option<&str>, parent: &str) -> Option<Style> {
    let kind = node.kind();
    let has = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
    if !node.is_named() {
        let is_word =
            kind.len() > 1 && kind.bytes().all(|it| it.is_ascii_alphabetic() || it == b'#');
        return is_word.then_some(WARY);
    }
    let is_leaf = node.child_count() == 0;
    let names_a_function = field == Some("function")
        || (field == Some("name") && (parent.contains("function") || parent.contains("method")));
    Some(match kind {
        _ if has(&["comment"]) => DIM,
        _ if has(&["string", "char_literal", "character_literal", "heredoc_body"]) => GOOD,
        "true" | "false" | "none" | "null" | "nil" | "boolean_literal" | "null_literal" => ACCENT,
        _ if is_leaf && has(&["number", "integer", "float", "int_literal"]) => ACCENT,
        "type_identifier" | "primitive_type" | "predefined_type" => PLAIN.fg(Color::Blue),
        "command_name" => BOLD,
        _ if is_leaf && names_a_function => BOLD,
        _ => return None,
    })
}

fn split(code: &str, marks: &[(Range<usize>, Style)]) -> Vec<Spans> {
    let mut lines = vec![Spans::new()];
    let mut add = |text: &str, style| {
        for (number, part) in text.split('\n').enumerate() {
            lines.extend((number > 0).then(Spans::new));
            let last = lines.len() - 1;
            lines[last].push(span(part.trim_end_matches('\r'), style));
        }
    };
    let mut done = 0;
    for (range, style) in marks {
        if let Some((gap, marked)) = code.get(done..range.start).zip(code.get(range.clone())) {
            add(gap, PLAIN);
            add(marked, *style);
            done = range.end;
        }
    }
    add(&code[done..], PLAIN);
    lines.truncate(code.lines().count());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_strings_and_comments_stand_out_in_every_language() {
        for (tag, code) in [
            ("python", "def f():\n    return \"é\" # note\n"),
            ("rust", "fn f() {\n    return \"é\"; // note\n}\n"),
            ("ts", "function f() {\n    return \"é\"; // note\n}\n"),
            ("go", "func f() {\n    return \"é\" // note\n}\n"),
            ("c", "int f() {\n    return \"é\"; // note\n}\n"),
        ] {
            let lines = highlight(code, tag);
            let style = |part| lines[1].iter().find(|it| it.content.contains(part)).unwrap().style;
            assert_eq!([style("return"), style("é"), style("note")], [WARY, GOOD, DIM], "{tag}");
            assert_eq!(lines.len(), code.lines().count());
        }
    }
}
