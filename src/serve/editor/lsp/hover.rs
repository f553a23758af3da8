//! What a hover adds to a language's own server: what was decided, and what a change would reach.

use std::collections::BTreeSet;
use std::sync::Arc;

use tower_lsp::lsp_types as lsp;

use super::view::View;
use crate::index::graph::{Answer, EdgeKind, Node, Operation, Question};
use crate::memory::{Focus, Store};
use crate::serve::editor::fenced;
use crate::ui::{literal, some_of};

const MOST_MEMORIES: usize = 5;

/// Describes the likeliest meaning.
pub(super) fn describe(view: &View, meant: &[Node]) -> lsp::Hover {
    let mut parts = Vec::new();
    if let Some(node) = meant.first() {
        let language = node.path().rsplit_once('.').map_or("", |(_, ending)| ending);
        let language = if language.chars().all(char::is_alphanumeric) { language } else { "" };
        parts.push(fenced(language, node.definition().map_or(node.path(), |it| &it.signature)));
        let question = Question {
            operation: Operation::Card,
            targets: vec![node.key()],
            depth: None,
            direction: None,
            kinds: Vec::new(),
            limit: Some(usize::MAX),
        };
        let card = view.graph.answer(&question, None).ok();
        parts.extend(card.iter().flat_map(|card| &card.documentation).map(|it| literal(it)));
        parts.extend(decisions(view, node));
        parts.extend(card.map(|card| impact(node, &card)));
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

fn impact(node: &Node, card: &Answer) -> String {
    let uses = card.edges.iter().filter(|it| it.to == *node && it.kind != EdgeKind::Contains);
    let files: BTreeSet<String> = uses.clone().map(|edge| edge.from.path().to_owned()).collect();
    let tests: Vec<String> = card.tests.iter().map(|test| test.node.name().to_owned()).collect();
    let at_least = if card.complete { "" } else { "at least " };
    let used = match uses.count() {
        0 => "no use was found.".to_owned(),
        count => format!("{at_least}{count} use(s), in {}.", some_of(Vec::from_iter(files))),
    };
    let tested = match tests.is_empty() {
        true => "No test was found that reaches it.".to_owned(),
        false => format!("Tests that reach it: {}.", some_of(tests)),
    };
    format!("**Impact:** {} {}", literal(&used), literal(&tested))
}
