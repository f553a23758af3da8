//! Runs the demo's tests with no Python installed, by evaluating the files as they are on disk.
//!
//! It knows a sliver of the language: functions of integers, `if`, `return` and `assert`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tree_sitter::{Node, Parser};

use super::{SOURCE, TESTS};
use crate::platform::problem::Problem;
use crate::sandbox::{Finished, Status};
use crate::session::{ReportFile, Session, Transcript};
use crate::verify::{CommandRunner, Script};

pub const COMMAND: &str = "(built-in check of tests/test_shipping.py)";

pub struct BuiltInCheck {
    pub root: PathBuf,
}

impl CommandRunner for BuiltInCheck {
    fn run<'a>(
        &'a self,
        _script: &'a Script,
        _timeout: Duration,
    ) -> BoxFuture<'a, Result<Transcript, Problem>> {
        Box::pin(async {
            let started = Instant::now();
            let read = |path| std::fs::read_to_string(self.root.join(path));
            let program = read(SOURCE).and_then(|source| Ok(source + &read(TESTS)?));
            let program = program.map_err(|error| Problem::failed(error.to_string()))?;
            Ok(as_pytest_would(&run_tests(&program), started.elapsed()))
        })
    }

    fn in_session(&self, session: Arc<Session>) -> Arc<dyn CommandRunner> {
        Arc::new(Self { root: session.project.root.clone() })
    }
}

fn as_pytest_would(tests: &[(String, Option<String>)], duration: Duration) -> Transcript {
    let module = TESTS.trim_end_matches(".py").replace('/', ".");
    let mut output = String::new();
    let mut report = String::new();
    for (name, failure) in tests {
        report += &format!(r#"<testcase classname="{module}" name="{name}" file="{TESTS}">"#);
        if let Some(failure) = failure {
            output += &format!("FAILED {TESTS}::{name} - {failure}\n");
            report += &format!("<failure><![CDATA[{failure}]]></failure>");
        }
        report += "</testcase>";
    }
    let failed = tests.iter().filter(|(_, failure)| failure.is_some()).count();
    let passed = tests.len() - failed;
    output += &format!("{failed} failed, {passed} passed in {:.2}s", duration.as_secs_f64());
    let status = Status::Exited((failed > 0).into());
    let finished = Finished { status, output, omitted: 0, duration, denial: None };
    let reports = vec![ReportFile { name: "pytest.xml".into(), text: report }];
    Transcript { reports, ..Transcript::without_reports(finished) }
}

/// Each test's name, and why it fails.
fn run_tests(text: &str) -> Vec<(String, Option<String>)> {
    let mut parser = Parser::new();
    let tree = parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok();
    let Some(tree) = tree.and_then(|()| parser.parse(text, None)) else { return Vec::new() };
    let program = Program { text, module: tree.root_node() };
    let names =
        children(program.module).into_iter().filter_map(|it| it.child_by_field_name("name"));
    let tests = names.map(|name| program.text_of(name)).filter(|name| name.starts_with("test_"));
    tests.map(|name| (name.to_owned(), program.call(name, &[]).err())).collect()
}

struct Program<'a> {
    text: &'a str,
    module: Node<'a>,
}

type Variables<'a> = HashMap<&'a str, i64>;

impl<'a> Program<'a> {
    fn call(&self, name: &str, arguments: &[i64]) -> Result<Option<i64>, String> {
        let is_it = |node: &Node<'a>| {
            node.kind() == "function_definition"
                && field(*node, "name").is_ok_and(|own| self.text_of(own) == name)
        };
        let function = children(self.module).into_iter().find(is_it);
        let function = function.ok_or_else(|| format!("name '{name}' is not defined"))?;
        let parameters = children(field(function, "parameters")?);
        let names = parameters.into_iter().map(|parameter| self.text_of(parameter));
        self.block(field(function, "body")?, &names.zip(arguments.iter().copied()).collect())
    }

    /// The value returned, if the block returns.
    fn block(&self, block: Node<'a>, variables: &Variables) -> Result<Option<i64>, String> {
        for statement in children(block) {
            let operand = || self.value(children(statement).pop().ok_or("no operand")?, variables);
            let returned = match statement.kind() {
                "return_statement" => Some(operand()?),
                "if_statement" if self.value(field(statement, "condition")?, variables)? != 0 => {
                    self.block(field(statement, "consequence")?, variables)?
                }
                "if_statement" if statement.child_by_field_name("alternative").is_none() => None,
                "assert_statement" if operand()? == 0 => {
                    return Err(self.text_of(statement).into());
                }
                "assert_statement" => None,
                _ if self.text_of(statement).starts_with('"') => None,
                other => return Err(format!("cannot run {other}")),
            };
            if returned.is_some() {
                return Ok(returned);
            }
        }
        Ok(None)
    }

    fn value(&self, node: Node<'a>, variables: &Variables) -> Result<i64, String> {
        let text = self.text_of(node);
        let values_in = |parent| -> Result<Vec<i64>, String> {
            children(parent).into_iter().map(|child| self.value(child, variables)).collect()
        };
        let value = match node.kind() {
            "integer" => text.parse().ok(),
            "identifier" => variables.get(text).copied(),
            "call" => {
                let arguments = values_in(field(node, "arguments")?)?;
                self.call(self.text_of(field(node, "function")?), &arguments)?
            }
            "comparison_operator" => {
                match (field(node, "operators")?.kind(), &values_in(node)?[..]) {
                    ("==", [a, b]) => Some((a == b).into()),
                    ("<", [a, b]) => Some((a < b).into()),
                    (">", [a, b]) => Some((a > b).into()),
                    _ => None,
                }
            }
            _ => None,
        };
        value.ok_or_else(|| format!("cannot evaluate {text}"))
    }

    fn text_of(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn field<'a>(node: Node<'a>, name: &str) -> Result<Node<'a>, String> {
    node.child_by_field_name(name).ok_or_else(|| format!("{} has no {name}", node.kind()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_follows_the_code() {
        let with = |body: &str| {
            let program = format!("def f(n):\n    {body}\ndef test_f():\n    assert f(3) == 3\n");
            run_tests(&program).iter().filter(|(_, failure)| failure.is_none()).count()
        };
        assert_eq!(
            [with("return n"), with("return 4"), with("return n +"), with("pass")],
            [1, 0, 0, 0]
        );
    }
}
