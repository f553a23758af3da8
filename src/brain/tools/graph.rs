//! The code graph.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::receipt;
use super::semantics::{self, Rules};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, choice, integer, list, prose, switch, text, texts};
use crate::brain::library::Library;
use crate::brain::{budget, passwords};
use crate::index::Role;
use crate::index::graph::{Answer, Graph, Operation, Question, render};

const NAME: Field = text("qualified_name");
const KEY: Field = text("symbol_key");
const FILE: Field = text("file_path");
const TOKENS: Field = integer("max_tokens", 500, 20_000).or("4000");
const LIMIT: Field = integer("limit", 1, 200).or("50");
const KINDS: Field =
    list("edge_kinds", &choice("", "CALLS CONTAINS IMPORTS REFERENCES INHERITS"), 5);
const PATH: &[(&str, &str)] = &[("path", "file_path")];
/// In the order that they are given up.
const PARTS: &str = "nodes external documentation related_config related_docs routes edges \
    affected_files minimum_change tests unmapped_files risk_reasons subjects";

pub const TOOLS: &[Entry] = &[
    tool("code_callers", &[NAME, KEY, integer("depth", 1, 4).or("1"), LIMIT, TOKENS], |call| {
        plain(call, Operation::Callers)
    }),
    tool(
        "code_imports",
        &[
            NAME,
            KEY,
            FILE,
            choice("direction", "out in").or("out"),
            switch("include_file_nodes", false),
            LIMIT,
            TOKENS,
        ],
        |call| plain(call, Operation::Imports),
    )
    .aliases(PATH),
    tool(
        "code_neighbors",
        &[
            NAME,
            KEY,
            integer("depth", 1, 4).or("2"),
            KINDS,
            integer("limit", 1, 500).or("200"),
            TOKENS,
        ],
        |call| plain(call, Operation::Neighbors),
    ),
    tool(
        "code_shortest_path",
        &[
            text("from").required(),
            text("to").required(),
            KINDS,
            integer("max_hops", 1, 12).or("6"),
            TOKENS,
        ],
        shortest_path,
    )
    .aliases(&[("from_symbol_key", "from"), ("to_symbol_key", "to")]),
    tool(
        "code_symbol_card",
        &[NAME, KEY, integer("limit", 1, 100).or("20"), semantics::RULES, TOKENS],
        card,
    ),
    tool(
        "code_impact",
        &[
            NAME,
            KEY,
            FILE,
            texts("changed_files"),
            prose("diff_summary", 20_000),
            integer("depth", 1, 6).or("3"),
            choice("direction", "in out both").or("both"),
            KINDS,
            LIMIT,
            semantics::RULES,
            receipt::MODE,
            receipt::EVIDENCE,
            TOKENS,
        ],
        impact,
    )
    .aliases(PATH),
];

fn target(call: &Call) -> Option<&str> {
    ["symbol_key", "qualified_name", "file_path"].into_iter().find_map(|name| call.given(name))
}

fn required_target(call: &Call) -> Result<Vec<String>> {
    Ok(vec![target(call).context("name the symbol with `qualified_name` or `symbol_key`")?.into()])
}

fn ask(call: &Call, graph: &Graph, operation: Operation, targets: Vec<String>) -> Result<Answer> {
    let number = |name: &str| call[name].as_u64().map(|it| it as usize);
    let kinds: Value = call.texts("edge_kinds").iter().map(|it| it.to_lowercase()).collect();
    let question = Question {
        operation,
        targets,
        depth: number("depth").or(number("max_hops")),
        direction: serde_json::from_value(call["direction"].clone())?,
        kinds: serde_json::from_value(kinds)?,
        limit: number("limit"),
    };
    Ok(graph.answer(&question, None)?)
}

fn finish(call: &Call, mut report: Value) -> Result<Value> {
    for edge in report["edges"].as_array_mut().into_iter().flatten() {
        edge["kind"] = edge.text("kind").to_uppercase().into();
    }
    // Redaction may lengthen a signature, so it comes before the measuring.
    passwords::hide_within(&mut report);
    let report = serde_json::from_str(&call.redactor().redact(&report.to_string()))?;
    Ok(budget::fit(report, call.number("max_tokens"), PARTS))
}

fn plain(call: &Call, operation: Operation) -> Result<Value> {
    let library = call.library()?;
    let mut report =
        render::json(&ask(call, &Graph::new(&library.index), operation, required_target(call)?)?);
    if call["include_file_nodes"] == false {
        report["nodes"] =
            report.items("nodes").iter().filter(|it| it["kind"] != "file").cloned().collect();
    }
    finish(call, report)
}

fn shortest_path(call: &Call) -> Result<Value> {
    let (library, ends) = (call.library()?, vec![call.text("from").into(), call.text("to").into()]);
    let answer = ask(call, &Graph::new(&library.index), Operation::Path, ends)?;
    let mut report = render::json(&answer);
    report["found"] = (!answer.edges.is_empty()).into();
    report["hops"] = answer.edges.len().into();
    finish(call, report)
}

fn card(call: &Call) -> Result<Value> {
    let library = call.library()?;
    let answer = ask(call, &Graph::new(&library.index), Operation::Card, required_target(call)?)?;
    let subject = answer.subjects.first().context("nothing in the project has that name")?;
    let (mut report, rules, path) = (render::json(&answer), Rules::of(call)?, subject.path());
    let source = library.text(path)?;
    let mentions =
        subject.definition().map(|it| library.index.files_mentioning(&it.name)).unwrap_or_default();
    let related = |role: Role| {
        Vec::from_iter(mentions.iter().filter(|it| Role::of(it) == role).take(call.number("limit")))
    };
    let users = answer.edges.iter().filter(|edge| edge.to == *subject).count();
    report["role"] = rules.role(&subject.key()).into();
    report["layer"] = semantics::layer(report.text("role")).into();
    report["framework"] =
        library.index.facts(path).and_then(|facts| semantics::framework(&facts)).into();
    report["routes"] =
        subject.definition().map(|it| semantics::routes(&source, it)).unwrap_or_default().into();
    report["related_docs"] = json!(related(Role::Docs));
    report["related_config"] = json!(related(Role::Support));
    rules.judge(&[path], users, !answer.tests.is_empty(), &mut report);
    finish(call, report)
}

/// The files that the call says have changed, and those that its summary names.
fn changed(call: &Call, library: &Library) -> Vec<String> {
    let words =
        call.text("diff_summary").split(|c: char| c.is_whitespace() || "`'\",:;()".contains(c));
    let words = words
        .map(|word| word.trim_end_matches('.'))
        .flat_map(|word| [word, word.trim_start_matches("b/")]);
    let named = words.filter(|word| library.index.offers(word));
    let mut files: Vec<String> = call
        .texts("changed_files")
        .into_iter()
        .chain(named)
        .map(|it| call.brain.relative(it))
        .collect();
    files.sort();
    files.dedup();
    files
}

fn impact(call: &Call) -> Result<Value> {
    let library = call.library()?;
    let (graph, rules) = (Graph::new(&library.index), Rules::of(call)?);
    let (code, unmapped): (Vec<_>, Vec<_>) =
        changed(call, &library).into_iter().partition(|it| library.index.facts(it).is_some());
    let targets: Vec<String> = target(call).map(String::from).into_iter().chain(code).collect();
    ensure!(
        !targets.is_empty() || !unmapped.is_empty(),
        "give `qualified_name`, `symbol_key`, `file_path` or `changed_files`"
    );
    let answer =
        (!targets.is_empty()).then(|| ask(call, &graph, Operation::Impact, targets)).transpose()?;
    let mut report = answer.as_ref().map_or(json!({"edges": []}), render::json);
    let steps = answer.iter().flat_map(|it| &it.reached);
    let users: Vec<_> =
        steps.filter(|step| step.node == step.by.from).map(|step| step.node.path()).collect();
    let subjects = answer.iter().flat_map(|it| &it.subjects).map(|it| it.path());
    let mut files: Vec<&str> =
        subjects.chain(users.iter().copied()).chain(unmapped.iter().map(String::as_str)).collect();
    files.sort_unstable();
    files.dedup();
    let is_tested =
        !report.items("tests").is_empty() || users.iter().any(|path| rules.is_test(path));
    rules.judge(&files, users.len(), is_tested, &mut report);
    report["affected_files"] = json!(files);
    report["unmapped_files"] = json!(unmapped);
    if let Some(receipt) = receipt::review(call) {
        report["minimum_change"] = receipt;
    }
    finish(call, report)
}
