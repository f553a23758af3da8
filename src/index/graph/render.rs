//! An answer as text, JSON, DOT or Mermaid. Names come from source files, and stay text in each.

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::walk::Reached;
use super::{Answer, Edge, EdgeKind, Evidence, Node, Operation};
use crate::platform::text::Cut;

const MAX_SOURCE_BYTES: usize = 160;
/// For all the bodies of an answer together, and for each.
const BODY_LINES: u32 = 200;
const LEAST_BODY_LINES: u32 = 40;
const LONG_LINE_BYTES: usize = 500;

pub fn text(answer: &Answer) -> String {
    let mut lines = Vec::new();
    let subjects = answer.subjects.iter().map(|node| describe(node) + mark(answer.evidence));
    match answer.operation {
        Operation::Outline => lines.extend(outline(answer)),
        Operation::Export => lines.extend(answer.edges.iter().map(arrow)),
        Operation::Definition => lines.extend(subjects),
        Operation::References => {
            lines.extend(subjects);
            lines.extend(or_none(answer.edges.iter().map(|edge| {
                let source = edge.from.source.line(edge.line).trim();
                let shown = source.first_bytes(MAX_SOURCE_BYTES);
                let of = if answer.subjects.len() > 1 {
                    format!(" [{}]", edge.to.key())
                } else {
                    String::new()
                };
                format!("  {}:{} {shown}{of}{}", edge.from.path(), edge.line, mark(edge.evidence))
            })));
        }
        Operation::Impact => {
            lines.extend(subjects);
            lines.extend(or_none(answer.reached.iter().map(|step| {
                format!("  depth {}: {}{}", step.depth, plain_arrow(&step.by), mark(step.evidence))
            })));
        }
        _ => {
            lines.extend(subjects);
            lines.extend(answer.documentation.clone());
            if !answer.subjects.is_empty() {
                lines.extend(or_none(answer.edges.iter().map(|edge| format!("  {}", arrow(edge)))));
            }
        }
    }
    if !answer.external.is_empty() && answer.operation != Operation::Outline {
        let label = if answer.operation == Operation::Imports {
            "outside the project"
        } else {
            "defined at"
        };
        lines.push(format!("{label}: {}", answer.external.join(", ")));
    }
    if matches!(answer.operation, Operation::Impact | Operation::Card)
        && !answer.subjects.is_empty()
    {
        lines.push("tests:".into());
        lines.extend(or_none(
            answer.tests.iter().map(|test| format!("  {}{}", test.node.key(), mark(test.evidence))),
        ));
    }
    if answer.omitted > 0 {
        lines.push(format!("[{} more; raise the limit or narrow the target]", answer.omitted));
    }
    if !answer.complete {
        lines.push("[incomplete: there was too much to follow it all]".into());
    }
    lines.join("\n")
}

/// The numbered lines of each subject's definition. A long one is cut, with the way to go on.
pub fn bodies(answer: &Answer) -> String {
    let room = (BODY_LINES / answer.subjects.len().max(1) as u32).max(LEAST_BODY_LINES);
    let mut lines = Vec::new();
    for node in answer.subjects.iter().take((BODY_LINES / LEAST_BODY_LINES) as usize) {
        let Some(definition) = node.definition() else { continue };
        let last = definition.end_line.min(definition.start_line + room - 1);
        lines.push(format!("==> {} <==", node.path()));
        lines.extend((definition.start_line..=last).map(|number| {
            let line = node.source.line(number).trim_end();
            format!("{number}\t{}", line.abridged_to_bytes(LONG_LINE_BYTES))
        }));
        if last < definition.end_line {
            let end = definition.end_line;
            lines.push(format!(
                "[it ends at line {end}; read_file goes on from offset {}]",
                last + 1
            ));
        }
    }
    lines.iter().flat_map(|line| ["\n", line]).collect()
}

fn or_none(lines: impl Iterator<Item = String>) -> Vec<String> {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { vec!["  none found".into()] } else { lines }
}

fn outline(answer: &Answer) -> Vec<String> {
    let mut lines = Vec::new();
    for node in &answer.subjects {
        let Some(definition) = node.definition() else {
            let inside =
                answer.edges.iter().filter(|edge| edge.from == *node).map(|edge| edge.to.path());
            let imports: Vec<_> =
                inside.chain(answer.external.iter().map(String::as_str)).collect();
            lines.push(node.path().to_owned());
            lines.extend((!imports.is_empty()).then(|| format!("imports: {}", imports.join(", "))));
            continue;
        };
        let indent = "  ".repeat(node.outwards().count() - 2);
        lines.push(format!(
            "{indent}{}-{} {}",
            definition.start_line, definition.end_line, definition.signature
        ));
    }
    lines
}

fn describe(node: &Node) -> String {
    match node.definition() {
        None => node.path().to_owned(),
        Some(it) => format!(
            "{}:{}-{} {}: {}",
            node.path(),
            it.start_line,
            it.end_line,
            it.qualified_name,
            it.signature
        ),
    }
}

fn arrow(edge: &Edge) -> String {
    plain_arrow(edge) + mark(edge.evidence)
}

fn plain_arrow(Edge { from, to, kind, line, .. }: &Edge) -> String {
    let doer = from.definition().map(|it| format!(" {}", it.qualified_name)).unwrap_or_default();
    let place =
        to.definition().map(|it| format!(" ({}:{})", to.path(), it.name_line)).unwrap_or_default();
    format!("{}:{line}{doer} {} {}{place}", from.path(), verb(*kind), to.name())
}

fn verb(kind: EdgeKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn mark(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::LanguageServer => " [lsp]",
        Evidence::Resolved => "",
        Evidence::NameMatch => " [name match]",
    }
}

pub fn json(answer: &Answer) -> Value {
    let depths: HashMap<_, _> =
        answer.reached.iter().map(|step| (&step.node, step.depth)).collect();
    let node = |node: &Node| {
        let definition = node.definition();
        json!({
            "key": node.key(),
            "name": node.name(),
            "kind": definition.map_or("file".into(), |it| format!("{:?}", it.kind).to_lowercase()),
            "path": node.path(),
            "start_line": definition.map(|it| it.start_line),
            "end_line": definition.map(|it| it.end_line),
            "signature": definition.map(|it| &it.signature),
            "role": if node.is_test() { "test".into() } else { format!("{:?}", node.source.role).to_lowercase() },
            "depth": depths.get(node).unwrap_or(&0),
        })
    };
    let edge = |edge: &Edge| {
        json!({
            "from": edge.from.key(), "to": edge.to.key(), "kind": edge.kind,
            "path": edge.from.path(), "line": edge.line, "evidence": edge.evidence,
        })
    };
    let test = |test: &Reached| json!({"key": test.node.key(), "depth": test.depth, "evidence": test.evidence});
    json!({
        "operation": answer.operation,
        "subjects": answer.subjects.iter().map(Node::key).collect::<Vec<_>>(),
        "evidence": answer.evidence,
        "nodes": nodes(answer).into_iter().map(node).collect::<Vec<_>>(),
        "edges": answer.edges.iter().map(edge).collect::<Vec<_>>(),
        "tests": answer.tests.iter().map(test).collect::<Vec<_>>(),
        "external": answer.external,
        "documentation": answer.documentation,
        "omitted": answer.omitted,
        "complete": answer.complete,
    })
}

pub fn dot(answer: &Answer) -> String {
    let escape = |label: String| {
        label
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace(char::is_control, " ")
    };
    let lines = diagram(
        answer,
        |id, label| format!("  n{id} [label=\"{}\"];", escape(label)),
        |from, to, edge| {
            let style = if edge.evidence == Evidence::NameMatch { ", style=dashed" } else { "" };
            format!("  n{from} -> n{to} [label=\"{}\"{style}];", edge_label(edge))
        },
    );
    format!("digraph code {{\n  rankdir=LR;\n  node [shape=box];\n{lines}\n}}")
}

pub fn mermaid(answer: &Answer) -> String {
    let escape = |label: String| -> String {
        let is_plain = |c: char| c.is_alphanumeric() || " ./:-_".contains(c);
        // A double underscore would be read as emphasis.
        let escaped =
            label.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", c as u32) });
        escaped.collect::<String>().replace("__", "#95;#95;")
    };
    let lines = diagram(
        answer,
        |id, label| format!("  n{id}[\"{}\"]", escape(label)),
        |from, to, edge| {
            let arrow = if edge.evidence == Evidence::NameMatch { "-.->" } else { "-->" };
            format!("  n{from} {arrow}|{}| n{to}", edge_label(edge))
        },
    );
    format!("flowchart LR\n{lines}")
}

fn edge_label(edge: &Edge) -> String {
    verb(edge.kind) + if edge.evidence == Evidence::NameMatch { " by name" } else { "" }
}

fn diagram(
    answer: &Answer,
    node: impl Fn(usize, String) -> String,
    edge: impl Fn(usize, usize, &Edge) -> String,
) -> String {
    let nodes = nodes(answer);
    let ids: HashMap<_, _> = nodes.iter().copied().zip(0..).collect();
    let mut seen = HashSet::default();
    let edges = answer.edges.iter().map(|it| edge(ids[&it.from], ids[&it.to], it));
    let nodes = nodes.iter().map(|it| node(ids[it], it.key()));
    nodes.chain(edges.filter(|line| seen.insert(line.clone()))).collect::<Vec<_>>().join("\n")
}

fn nodes(answer: &Answer) -> Vec<&Node> {
    let ends = answer.edges.iter().flat_map(|edge| [&edge.from, &edge.to]);
    let mut seen = HashSet::default();
    answer.subjects.iter().chain(ends).filter(|node| seen.insert(*node)).collect()
}
