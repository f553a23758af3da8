//! The advisor: what the index shows with no model, then a read-only review that starts there.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{Team, Workplace};
use crate::agent::{Job, Summary};
use crate::index::{Definition, Kind};
use crate::platform::problem::Problem;
use crate::session::Session;
use crate::workspace::test_files::is_test_file;

const MOST_METHODS: usize = 20;
const SHORTEST_DUPLICATE: usize = 6;
const MOST_IN_PROMPT: usize = 40;
const VAGUE_NAMES: &[&str] =
    &["foo", "bar", "baz", "tmp", "temp", "func", "stuff", "thing", "do_stuff"];

/// A kind, the endings of the files it applies to (none is all), a pattern, what it means, and
/// what to do. Only `obsolete` is looked for without `--deep`.
const PATTERNS: &[[&str; 5]] = &[
    [
        "obsolete",
        "py",
        r"^\s*except\s*:",
        "a bare `except` also catches Ctrl-C",
        "name the exceptions",
    ],
    ["obsolete", "py", r"[=!]= *None\b|\.has_key\(", "an outdated test", "use `is None` or `in`"],
    [
        "obsolete",
        "js jsx ts tsx",
        r"^\s*var\s",
        "`var` ignores block scope",
        "use `const` or `let`",
    ],
    [
        "security",
        "py js jsx ts tsx php rb",
        r"(^|[^.\w])(eval|exec)\(",
        "text is run as code",
        "parse the text instead",
    ],
    [
        "security",
        "",
        r"os\.system\(|shell *= *True",
        "a command goes through the shell",
        "pass a list of arguments",
    ],
    [
        "security",
        "",
        r#"(?i)(execute|query)\( *(f["']|`.*\$\{|.*["'] *(\+|%|\.format))"#,
        "SQL is built from text",
        "bind parameters",
    ],
    [
        "security",
        "",
        r"\.innerHTML *\+?=|dangerouslySetInnerHTML",
        "text is written as HTML",
        "set the text, or escape it",
    ],
    [
        "security",
        "",
        r"(open|readFile|send_file|sendFile)\w*\(.*\b(request|req)\.",
        "a path comes from a request",
        "resolve it and check its folder",
    ],
    [
        "security",
        "",
        r#"(?i)(password|secret|api_?key|token)\w* *[:=] *["'][^"'\s]{8,}["']"#,
        "a secret may be in the code",
        "read it from the environment",
    ],
    [
        "performance",
        "py",
        r"\bin .*\.readlines\(\)",
        "a whole file is read to loop over it",
        "loop over the file itself",
    ],
    [
        "performance",
        "py",
        r"\.(pop\(0\)|insert\(0,)",
        "a list is used as a queue",
        "use `collections.deque`",
    ],
    [
        "performance",
        "js jsx ts tsx",
        r"\.forEach\(async",
        "nothing waits for these calls",
        "use `Promise.all`",
    ],
];

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    PATTERNS.iter().map(|row| Regex::new(row[2]).expect("the pattern is valid")).collect()
});

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub file: String,
    pub line: u32,
    pub description: String,
    pub solution: &'static str,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, file, line, description, solution } = self;
        write!(f, "{file}:{line}: {kind}: {description}; {solution}")
    }
}

pub struct Scope {
    /// Files or folders, from the root. Empty for the whole project.
    pub paths: Vec<String>,
    /// A function with more lines is long.
    pub longest_function: u32,
    /// Security and performance too.
    pub deep: bool,
}

/// The gravest kinds first.
pub fn findings(session: &Session, scope: &Scope) -> Result<Vec<Finding>, Problem> {
    let index = session.open_index()?;
    let is_wanted = |path: &&str| {
        let path = std::path::Path::new(path);
        scope.paths.iter().any(|it| path.starts_with(it))
            || scope.paths.is_empty() && !is_test_file(path)
    };
    let mut survey = Survey { scope, found: Vec::new(), bodies: HashMap::new() };
    for path in index.paths().filter(is_wanted) {
        if let Some((facts, text)) = index.facts(path).zip(index.text(path)) {
            let lines: Vec<&str> = text.lines().collect();
            survey.definitions(path, &facts.definitions, &lines);
            survey.idioms(path, &lines);
        }
    }
    let order = ["security", "duplicate", "long_function", "large_class", "performance"];
    survey
        .found
        .sort_by_key(|it| order.iter().position(|kind| *kind == it.kind).unwrap_or(order.len()));
    Ok(survey.found)
}

struct Survey<'a> {
    scope: &'a Scope,
    found: Vec<Finding>,
    /// Where each function body was first seen.
    bodies: HashMap<String, String>,
}

impl Survey<'_> {
    fn definitions(&mut self, file: &str, definitions: &[Definition], lines: &[&str]) {
        for (at, definition) in definitions.iter().enumerate() {
            let Definition { name, qualified_name, kind, start_line, end_line, name_line, .. } =
                definition;
            let mut note = |kind, what: String, solution| {
                let description = format!("`{qualified_name}` {what}");
                self.found.push(Finding {
                    kind,
                    file: file.into(),
                    line: *name_line,
                    description,
                    solution,
                });
            };
            if *kind == Kind::Class {
                let methods =
                    definitions.iter().filter(|it| it.parent == Some(at) && it.kind.is_callable());
                if let methods @ MOST_METHODS.. = methods.count() {
                    note(
                        "large_class",
                        format!("has {methods} methods"),
                        "split it by responsibility",
                    );
                }
            }
            if !kind.is_callable() {
                continue;
            }
            let length = end_line.saturating_sub(*start_line) + 1;
            if length > self.scope.longest_function {
                note(
                    "long_function",
                    format!("has {length} lines"),
                    "move its parts into functions",
                );
            }
            if name.len() == 1 && name != "_" || VAGUE_NAMES.contains(&name.as_str()) {
                note("poor_name", "does not say what it does".into(), "rename it");
            }
            let body = lines.get(*name_line as usize..*end_line as usize).unwrap_or_default();
            let body: Vec<&str> =
                body.iter().map(|line| line.trim()).filter(|it| it.len() > 1).collect();
            if body.len() >= SHORTEST_DUPLICATE {
                let here = format!("`{qualified_name}` in {file}:{name_line}");
                let first = self.bodies.entry(body.join("\n")).or_insert(here.clone());
                if *first != here {
                    note("duplicate", format!("has the same body as {first}"), "keep one of them");
                }
            }
        }
    }

    fn idioms(&mut self, file: &str, lines: &[&str]) {
        let ending = file.rsplit('.').next().unwrap_or_default();
        for ([kind, endings, _, description, solution], pattern) in PATTERNS.iter().zip(&*COMPILED)
        {
            let applies = endings.is_empty() || endings.split(' ').any(|it| it == ending);
            if !applies || !(self.scope.deep || *kind == "obsolete") {
                continue;
            }
            let is_comment =
                |line: &str| ["#", "//"].iter().any(|it| line.trim_start().starts_with(it));
            let matches =
                (1..).zip(lines).filter(|(_, line)| !is_comment(line) && pattern.is_match(line));
            self.found.extend(matches.map(|(line, _)| Finding {
                kind,
                file: file.into(),
                line,
                description: (*description).into(),
                solution,
            }));
        }
    }
}

/// The findings as a part of a prompt.
pub fn listed(findings: &[Finding]) -> String {
    findings.iter().take(MOST_IN_PROMPT).map(|finding| format!("- {finding}\n")).collect()
}

/// Has the advisor answer the job's task.
pub async fn review(job: &Job, summary: &mut Summary) -> Result<(), Problem> {
    let team = Team::new(job, job.gate.clone());
    let workplace = Workplace { gate: job.gate.clone(), events: job.events.clone() };
    let mut agent = team.spawn_role(team.roles.get("advisor")?, &workplace, &job.task).await?;
    summary.answer = agent.start().await?;
    Ok(())
}
