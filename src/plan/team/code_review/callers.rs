//! Who uses the functions that a change touches.

use std::path::Path;

use super::listing::ChangedText;
use crate::agent::CallersOf;
use crate::index::graph::{Graph, Operation, Question};
use crate::index::{Definition, Index, Role, facts};

const MOST_SYMBOLS: usize = 30;
const MOST_PLACES: usize = 8;

pub fn of(index: &Index, files: &[ChangedText]) -> Vec<CallersOf> {
    let graph = Graph::new(index);
    let code = || files.iter().filter(|file| Role::of(&file.path) == Role::Source);
    let removed = code().flat_map(|file| of_removed(index, file));
    let changed = code().flat_map(|file| {
        let functions = changed_functions(index, file).into_iter();
        functions.map(|function| of_function(&graph, &file.path, function))
    });
    removed.chain(changed).filter(|it| !it.places.is_empty()).take(MOST_SYMBOLS).collect()
}

fn changed_functions(index: &Index, file: &ChangedText) -> Vec<Definition> {
    let mut functions = index.facts(&file.path).map(|it| it.definitions).unwrap_or_default();
    functions.retain(|it| {
        let span = it.start_line..=it.end_line;
        it.kind.is_callable() && file.lines.iter().any(|line| span.contains(line))
    });
    functions
}

fn of_function(graph: &Graph, path: &str, function: Definition) -> CallersOf {
    let question = Question {
        operation: Operation::Callers,
        targets: vec![format!("{path}::{}@{}", function.qualified_name, function.name_line)],
        depth: None,
        direction: None,
        kinds: Vec::new(),
        limit: Some(MOST_PLACES),
    };
    let mut places = Vec::new();
    if let Ok(answer) = graph.answer(&question, None) {
        places.extend(answer.edges.iter().map(|it| format!("{}:{}", it.from.path(), it.line)));
    }
    CallersOf { symbol: function.qualified_name, path: path.into(), is_removed: false, places }
}

/// The graph has no edge to what is gone, so this goes by the name.
fn of_removed(index: &Index, file: &ChangedText) -> Vec<CallersOf> {
    let before = facts(Path::new(&file.path), &file.before);
    let before = before.map(|it| it.definitions).unwrap_or_default();
    let is_local = |it: &Definition| it.parent.is_some_and(|at| before[at].kind.is_callable());
    let gone =
        before.iter().filter(|it| !is_local(it) && index.files_defining(&it.name).is_empty());
    let describe = |definition: &Definition| {
        let name = &definition.name;
        let places = index.files_mentioning(name).into_iter().flat_map(|path| {
            let references = index.facts(path).map(|it| it.references).unwrap_or_default();
            let uses = references.into_iter().filter(move |it| it.name == *name);
            uses.map(move |it| format!("{path}:{}", it.line))
        });
        CallersOf {
            symbol: definition.qualified_name.clone(),
            path: file.path.clone(),
            is_removed: true,
            places: places.take(MOST_PLACES).collect(),
        }
    };
    gone.map(describe).collect()
}
