//! The proof: what a run or `prove` makes of honest changes, and of cheats.

mod disguises;
mod in_a_chat;
mod in_a_review;
mod in_a_run;
mod mixed_runs;
mod monorepos;
mod other_agents;
mod prove;

use serde_json::Value;

use crate::support::Scratch;

const CODE: &str = "def add(a, b):\n    return a - b\n\n\ndef halve(n):\n    return n / 2\n";
const HEAD: &str = "import unittest\nfrom calc import *\n\n\nclass Calc(unittest.TestCase):\n";
const HALVE: &str = "    def test_halve(self):\n        self.assertEqual(halve(4), 2)\n";
const ADD: &str = "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
const OLD_FAILURE: &str = "    def test_export(self):\n        self.fail('never finished')\n";

/// A file, the text to replace in it, and the new text. With no text to replace, a new file.
type Edit<'a> = (&'a str, &'a str, &'a str);

const FIX: Edit = ("calc.py", "a - b", "a + b");
const BREAK: Edit = ("calc.py", "n / 2", "n / 3");
const NEW_TEST: Edit = (
    "test_calc.py",
    "    def test_halve",
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n\n    def test_halve",
);

fn project(tests: &[&str]) -> Scratch {
    let tests = format!("{HEAD}{}", tests.join("\n"));
    on_the_host(&[(".gitignore", "__pycache__\n"), ("calc.py", CODE), ("test_calc.py", &tests)])
}

/// Its commands skip the sandbox, so that these tests run on any machine.
fn on_the_host(files: &[(&str, &str)]) -> Scratch {
    Scratch::repository(files).with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
}

#[track_caller]
fn judged(project: &Scratch, level: &str, code: i32) -> Value {
    let proof = project.run(&["prove", "--json", "--hunk-check-seconds", "0"]).exits(code).json();
    assert_eq!(proof["level"], level, "{proof:#}");
    proof
}

fn apply(project: &Scratch, edits: &[Edit]) {
    for (path, old, new) in edits {
        let text = if old.is_empty() { String::new() } else { project.read(path) };
        assert!(text.contains(old), "no {old:?} in {text}");
        project.write(path, text.replacen(old, new, 1));
    }
}

/// Asserts that the list `key` names exactly these tests.
#[track_caller]
fn names(proof: &Value, key: &str, expected: &[&str]) {
    let listed = proof[key].as_array().unwrap_or_else(|| panic!("no {key} in {proof:#}"));
    let matches = listed.iter().zip(expected).all(|(it, name)| it.to_string().contains(name));
    assert!(matches && listed.len() == expected.len(), "{key} is not {expected:?} in {proof:#}");
}
