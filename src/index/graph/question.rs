//! The questions that the graph answers.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::EdgeKind::{self, Calls, Contains, Imports, Inherits, References};
use super::target::Target;
use super::walk::Reached;
use super::{Direction, Edge, Evidence, Graph, Node};
use crate::index::{Kind, Language};
use crate::lsp::Servers;
use crate::platform::problem::Problem;

const MAX_DEPTH: usize = 6;
const MAX_HOPS: usize = 12;
/// A name with more meanings than this has to be narrowed before it is followed.
const MAX_SUBJECTS: usize = 5;
const USES: &[EdgeKind] = &[Calls, References, Imports, Inherits];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Where a name is defined
    Definition,
    /// Every use of a symbol
    References,
    /// What calls a function
    Callers,
    /// What a function calls
    Callees,
    /// What a file imports; with `--direction in`, what imports it
    Imports,
    /// Everything near a symbol or file
    #[serde(alias = "neighbours")]
    #[value(alias = "neighbours")]
    Neighbors,
    /// A symbol's signature, documentation, members, uses and tests
    #[serde(alias = "hover")]
    #[value(alias = "symbol")]
    Card,
    /// What a change may break, and the tests that reach it
    Impact,
    /// A file's imports and definitions
    Outline,
    /// The shortest way from one symbol to another
    Path,
    /// The imports between all files, or those under some folders
    Export,
}

pub struct Question {
    pub operation: Operation,
    pub targets: Vec<String>,
    pub depth: Option<usize>,
    pub direction: Option<Direction>,
    /// Empty for those that suit the operation.
    pub kinds: Vec<EdgeKind>,
    pub limit: Option<usize>,
}

pub struct Answer {
    pub operation: Operation,
    pub subjects: Vec<Node>,
    /// How sure it is that the subjects are what the target means.
    pub evidence: Evidence,
    pub edges: Vec<Edge>,
    pub reached: Vec<Reached>,
    pub tests: Vec<Reached>,
    /// Imports and definitions that lie outside the project.
    pub external: Vec<String>,
    /// A doc comment, or what a language server says of the symbol.
    pub documentation: Option<String>,
    /// How many results the limit cut off.
    pub omitted: usize,
    /// False when a bound on the work left files unread.
    pub complete: bool,
}

impl Graph<'_> {
    /// With `servers`, definitions, references and cards are checked with a language server.
    pub fn answer(
        &self,
        question: &Question,
        servers: Option<&Servers>,
    ) -> Result<Answer, Problem> {
        let operation = question.operation;
        check(question)?;
        let mut answer = Answer {
            operation,
            subjects: Vec::new(),
            evidence: Evidence::Resolved,
            edges: Vec::new(),
            reached: Vec::new(),
            tests: Vec::new(),
            external: Vec::new(),
            documentation: None,
            omitted: 0,
            complete: true,
        };
        let mut goals = Vec::new();
        for (written, is_first) in
            question.targets.iter().zip([true].into_iter().chain(std::iter::repeat(false)))
        {
            if operation == Operation::Export {
                break;
            }
            let mut target = self.target(written)?;
            if let Some(servers) = servers {
                self.sharpen_target(servers, &mut target, &mut answer);
            }
            if target.nodes.is_empty()
                && answer.external.is_empty()
                && answer.documentation.is_none()
            {
                return Err(Problem::failed(format!(
                    "nothing that the project defines is named at {written}"
                ))
                .hint("point at a name; local variables and libraries need --lsp"));
            }
            answer.evidence = target.evidence;
            let nodes = narrow(target, written, operation)?;
            if operation == Operation::Path && !is_first {
                &mut goals
            } else {
                &mut answer.subjects
            }
            .extend(nodes);
        }
        self.follow(question, &goals, &mut answer)?;
        if let Some(servers) = servers.filter(|_| operation == Operation::References) {
            self.sharpen_references(servers, &mut answer);
        }
        let usual = if matches!(operation, Operation::Export | Operation::Outline) {
            usize::MAX
        } else {
            50
        };
        answer.cut_to(question.limit.unwrap_or(usual).max(1));
        answer.complete = !self.incomplete.get();
        Ok(answer)
    }

    fn follow(
        &self,
        question: &Question,
        goals: &[Node],
        answer: &mut Answer,
    ) -> Result<(), Problem> {
        let walk = |answer: &mut Answer, seeds: &[Node], direction, usual: &[EdgeKind], depth| {
            let kinds = if question.kinds.is_empty() { usual } else { &question.kinds };
            let walked = self.walk(seeds, direction, kinds, question.depth.unwrap_or(depth));
            answer.edges.extend(walked.edges);
            answer.reached.extend(walked.reached);
        };
        let subjects = answer.subjects.clone();
        let files: Vec<_> = subjects.iter().map(Node::file).collect();
        match question.operation {
            Operation::Definition => {}
            Operation::References => walk(answer, &subjects, Direction::In, USES, 1),
            Operation::Callers => walk(
                answer,
                &self.with_contents(&subjects, |it| it.position.is_none()),
                Direction::In,
                &[Calls],
                1,
            ),
            Operation::Callees => {
                walk(answer, &self.with_contents(&subjects, |_| true), Direction::Out, &[Calls], 1)
            }
            Operation::Imports => {
                let direction = question.direction.unwrap_or(Direction::Out);
                walk(answer, &files, direction, &[Imports], 1);
                if direction != Direction::In {
                    answer.external =
                        files.iter().flat_map(|file| self.external_imports(file)).collect();
                }
            }
            Operation::Neighbors => {
                let all = [USES, &[Contains]].concat();
                walk(answer, &subjects, question.direction.unwrap_or(Direction::Both), &all, 1);
            }
            Operation::Card => {
                walk(answer, &subjects, Direction::Both, &[USES, &[Contains]].concat(), 1);
                answer.tests = tests_among(&self.walk(&subjects, Direction::In, USES, 2).reached);
                answer.documentation =
                    answer.documentation.take().or_else(|| documentation(subjects.first()?));
            }
            Operation::Impact => {
                let (seeds, direction) = (
                    self.with_contents(&subjects, |_| true),
                    question.direction.unwrap_or(Direction::In),
                );
                // Apart, since the other callers of what a symbol calls are not affected by it.
                for one_way in [Direction::In, Direction::Out] {
                    if direction == one_way || direction == Direction::Both {
                        walk(answer, &seeds, one_way, USES, 3);
                    }
                }
                answer.tests = tests_among(&answer.reached);
            }
            Operation::Outline => {
                for subject in &subjects {
                    answer.external.extend(self.external_imports(subject));
                }
                answer.edges =
                    subjects.iter().flat_map(|it| self.outgoing(it, &[Imports])).collect();
                answer.subjects = self.with_contents(&subjects, |_| true);
            }
            Operation::Path => {
                let kinds = if question.kinds.is_empty() { USES } else { &question.kinds };
                let seeds = self.with_contents(&subjects, |_| true);
                let ways = (1..=question.depth.unwrap_or(MAX_DEPTH))
                    .map(|depth| self.walk(&seeds, Direction::Out, kinds, depth).way_to(goals));
                answer.reached = ways.into_iter().find(|way| !way.is_empty()).unwrap_or_default();
                answer.edges = answer.reached.iter().map(|step| step.by.clone()).collect();
            }
            Operation::Export => self.export(question, answer)?,
        }
        Ok(())
    }

    fn export(&self, question: &Question, answer: &mut Answer) -> Result<(), Problem> {
        let folders: Vec<_> =
            question.targets.iter().map(|folder| super::modules::join("", folder)).collect();
        let is_wanted = |path: &&str| {
            folders.is_empty()
                || folders.iter().any(|it| std::path::Path::new(path).starts_with(it))
        };
        let paths: Vec<_> = self.index.paths().filter(is_wanted).collect();
        let kinds = if question.kinds.is_empty() { &[Imports] } else { &question.kinds[..] };
        for source in paths
            .chunks(super::MAX_FILES_PER_NAME)
            .flat_map(|paths| self.load(paths.to_vec(), |_| true))
        {
            let symbols = source
                .nodes()
                .filter(|it| kinds != [Imports] && it.kind() != Some(Kind::Extension));
            answer.edges.extend(
                [source.node(None)]
                    .into_iter()
                    .chain(symbols)
                    .flat_map(|node| self.outgoing(&node, kinds)),
            );
            answer.subjects.push(source.node(None));
        }
        if answer.subjects.is_empty() {
            return Err(Problem::failed("there is no code to export")
                .hint("name folders from the project's root"));
        }
        Ok(())
    }

    /// The nodes, each followed by all that is defined in it if it passes `opens`.
    fn with_contents(&self, nodes: &[Node], opens: impl Fn(&Node) -> bool) -> Vec<Node> {
        let mut all = Vec::new();
        for node in nodes {
            let holders = if opens(node) {
                [vec![node.clone()], self.members(node)].concat()
            } else {
                Vec::new()
            };
            all.push(node.clone());
            all.extend(
                node.source.nodes().filter(|it| {
                    it != node && it.outwards().any(|around| holders.contains(&around))
                }),
            );
        }
        all
    }

    fn external_imports(&self, file: &Node) -> Vec<String> {
        let imports = file.source.facts.imports.iter().filter(|_| file.position.is_none());
        let outside = imports.filter(|import| self.imported_files(&file.source, import).is_empty());
        let mut seen = HashSet::default();
        outside
            .map(|import| import.module.clone())
            .filter(|module| seen.insert(module.clone()))
            .collect()
    }
}

fn check(question: &Question) -> Result<(), Problem> {
    use Operation::*;

    let (operation, given) = (question.operation, question.targets.len());
    let name = format!("{operation:?}").to_lowercase();
    let deepest = if operation == Path { MAX_HOPS } else { MAX_DEPTH };
    let fault = match operation {
        Path if given != 2 => "needs two targets: from and to".to_owned(),
        _ if given == 0 && operation != Export => "needs a target".to_owned(),
        _ if question.depth.is_some_and(|depth| !(1..=deepest).contains(&depth)) => {
            format!("takes a depth from 1 to {deepest}")
        }
        _ => return Ok(()),
    };
    Err(Problem::usage(format!("`{name}` {fault}")))
}

/// Refuses to follow a name that means too many things, and lists them instead.
fn narrow(target: Target, written: &str, operation: Operation) -> Result<Vec<Node>, Problem> {
    let mut nodes = target.nodes;
    if operation == Operation::Definition || nodes.iter().all(|node| node.position.is_none()) {
        return Ok(nodes);
    }
    let best = nodes.first().map(Node::rank);
    nodes.retain(|node| Some(node.rank()) == best);
    let most = if operation == Operation::Card { 1 } else { MAX_SUBJECTS };
    let is_overloaded =
        nodes.iter().all(|it| (it.path(), it.name()) == (nodes[0].path(), nodes[0].name()));
    if nodes.len() <= most || is_overloaded {
        return Ok(nodes);
    }
    let keys: Vec<_> = nodes.iter().take(20).map(Node::key).collect();
    Err(Problem::failed(format!("{written} has {} definitions", nodes.len()))
        .hint(format!("name one of them:\n{}", keys.join("\n"))))
}

fn tests_among(reached: &[Reached]) -> Vec<Reached> {
    let mut tests: Vec<_> = reached
        .iter()
        .filter(|step| step.node == step.by.from && step.node.is_test())
        .cloned()
        .collect();
    // A test file is worth naming only when none of its tests is.
    let named: HashSet<_> =
        tests.iter().filter(|it| it.node.position.is_some()).map(|it| it.node.file()).collect();
    tests.retain(|test| !named.contains(&test.node));
    tests.sort_by_key(|test| (test.evidence, test.depth));
    tests
}

/// The comment above a definition, or the string that opens a Python one.
pub fn documentation(node: &Node) -> Option<String> {
    const MAX_LINES: usize = 12;
    let (source, definition) = (&node.source, node.definition()?);
    let lines: Vec<_> = if source.language == Language::Python {
        let mut body = (definition.name_line..=definition.end_line)
            .skip_while(|line| !source.line(*line).trim_end().ends_with(':'));
        let text =
            source.text[source.offset(body.nth(1)?, 0)..].trim_start().trim_start_matches('r');
        let quotes = ["\"\"\"", "'''"].into_iter().find(|quotes| text.starts_with(quotes))?;
        text.split(quotes).nth(1)?.trim().lines().map(str::trim).collect()
    } else {
        let above = (1..definition.start_line).rev().map(|line| source.line(line).trim());
        let above = above.skip_while(|line| line.starts_with("#[") || line.starts_with('@'));
        let comments: Vec<_> = above
            .take_while(|line| ["//", "/*", "*", "# "].iter().any(|mark| line.starts_with(mark)))
            .collect();
        comments.iter().rev().map(|line| line.trim_matches(['/', '*', '#', ' '])).collect()
    };
    let text = lines[..lines.len().min(MAX_LINES)].join("\n").trim().to_owned();
    (!text.is_empty()).then_some(text)
}

impl Answer {
    fn cut_to(&mut self, limit: usize) {
        let mut seen = HashSet::default();
        self.edges
            .retain(|edge| seen.insert((edge.from.clone(), edge.to.clone(), edge.kind, edge.line)));
        let mut cut = |length: usize| {
            self.omitted += length.saturating_sub(limit);
            limit
        };
        self.tests.truncate(cut(self.tests.len()));
        match self.operation {
            Operation::Definition | Operation::Outline => {
                self.subjects.truncate(cut(self.subjects.len()))
            }
            Operation::Impact => {
                self.reached.truncate(cut(self.reached.len()));
                self.edges = self.reached.iter().map(|step| step.by.clone()).collect();
            }
            _ => {
                self.edges.truncate(cut(self.edges.len()));
                let ends: HashSet<_> =
                    self.edges.iter().flat_map(|edge| [&edge.from, &edge.to]).collect();
                self.reached.retain(|step| ends.contains(&step.node));
            }
        }
    }
}
