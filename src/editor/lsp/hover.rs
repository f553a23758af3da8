//! What a hover adds to a language's own server: what was decided, and what a change would reach.

use std::collections::BTreeSet;
use std::sync::Arc;

use tower_lsp::lsp_types as lsp;

use super::view::View;
use crate::editor::fenced;
use crate::index::graph::{Answer, Evidence, Node, Operation, Question, documentation};
use crate::memory::{Focus, Store};
use crate::terminal::{literal, some_of};

const MOST_MEMORIES: usize = 5;

/// Describes the likeliest meaning.
pub(super) fn describe(view: &View, meant: &[Node]) -> lsp::Hover {
    let mut parts = Vec::new();
    if let Some(node) = meant.first() {
        let language = node.path().rsplit_once('.').map_or("", |(_, ending)| ending);
        let language = if language.chars().all(char::is_alphanumeric) { language } else { "" };
        parts.push(fenced(language, node.definition().map_or(node.path(), |it| &it.signature)));
        parts.extend(documentation(node).map(|it| literal(&it)));
        parts.extend(decisions(view, node));
        // Direct uses only: each further step reads many files, and a hover must be quick.
        let question = Question {
            operation: Operation::References,
            targets: vec![node.key()],
            depth: None,
            direction: None,
            kinds: Vec::new(),
            limit: Some(usize::MAX),
        };
        parts.extend(view.graph.answer(&question, None).ok().map(|uses| impact(&uses)));
    }
    if meant.len() > 1 {
        parts.push(format!("This is one of {} definitions that the name may mean.", meant.len()));
    }
    let content = lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value: parts.join("\n\n") };
    lsp::Hover { contents: lsp::HoverContents::Markup(content), range: None }
}

fn decisions(view: &View, node: &Node) -> Vec<String> {
    let symbols = Vec::from_iter(node.definition().map(|it| it.qualified_name.clone()));
    let store = Store::of(&view.folder.project, Arc::new(drop));
    let memories = match store.about(Focus { path: node.path().to_owned(), symbols }) {
        Ok(memories) => memories,
        Err(error) => return vec![literal(&format!("The memory cannot be read: {error:#}"))],
    };
    let describe = |memory: &crate::memory::Memory| {
        format!("- {}", literal(memory.prompt_line().trim_start_matches("- ").trim_end()))
    };
    memories.iter().take(MOST_MEMORIES).map(describe).collect()
}

fn impact(Answer { edges, complete, .. }: &Answer) -> String {
    if edges.is_empty() {
        return "**Impact:** no use was found.".into();
    }
    let listed = |names: BTreeSet<&str>| some_of(names.into_iter().map(String::from).collect());
    let users = edges.iter().map(|edge| &edge.from);
    let at_least = if *complete { "" } else { "at least " };
    let files = listed(users.clone().map(Node::path).collect());
    let mut text = format!("{at_least}{} use(s), in {files}.", edges.len());
    let guesses = edges.iter().filter(|edge| edge.evidence == Evidence::NameMatch).count();
    text.extend((guesses > 0).then(|| format!(" {guesses} of them match only by name.")));
    let tests = users.filter(|user| user.is_test() && user.definition().is_some());
    let tests: BTreeSet<&str> = tests.map(Node::name).collect();
    text.extend((!tests.is_empty()).then(|| format!(" Tests that use it: {}.", listed(tests))));
    format!("**Impact:** {}", literal(&text))
}
