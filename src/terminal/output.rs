//! Data goes to stdout and progress to stderr. A closed pipe is never an error.

use std::io::{self, IsTerminal, Read, Write};

use serde_json::json;

use super::style::{Tone, inert, paint};
use crate::platform::problem::Problem;

const LARGEST_INPUT: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Plain,
    Json,
}

/// Prints data and ends its line. A terminal gets it inert, a pipe gets it as it is.
pub fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { inert(text) } else { text.into() };
    let _ = writeln!(stdout, "{}", text.strip_suffix('\n').unwrap_or(&text));
    let _ = stdout.flush();
}

pub fn print_json(value: &impl serde::Serialize) {
    if let Ok(line) = serde_json::to_string(value) {
        print(&line);
    }
}

/// Writes text that is already painted or inert.
pub(super) fn write_stderr(painted: &str) {
    let _ = io::stderr().write_all(painted.as_bytes());
}

pub fn progress(text: &str) {
    write_stderr(&format!("{}\n", inert(text)));
}

fn labelled(tone: Tone, label: &str, text: &str) {
    write_stderr(&format!("{} {}\n", paint(tone, label), inert(text)));
}

pub fn notice(text: &str) {
    labelled(Tone::Cyan, "note:", text);
}

pub fn warn(text: &str) {
    labelled(Tone::Yellow, "warning:", text);
}

pub fn error(text: &str) {
    labelled(Tone::Red, "error:", text);
}

pub(super) fn hint(text: &str) {
    labelled(Tone::Cyan, "hint:", text);
}

pub fn report(problem: &Problem, format: Format) {
    error(&problem.message);
    problem.hint.iter().for_each(|text| hint(text));
    if format == Format::Json {
        print_json(&json!({
            "type": "result",
            "ok": false,
            "exit_code": problem.exit() as u8,
            "stop": problem.stop,
            "error": problem.message,
            "hint": problem.hint,
        }));
    }
}

/// All of stdin, in any text encoding.
pub fn read_stdin() -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(LARGEST_INPUT + 1).read_to_end(&mut bytes);
    read.map_err(|error| Problem::usage(format!("cannot read stdin: {error}")))?;
    if bytes.len() as u64 > LARGEST_INPUT {
        return Err(Problem::usage("the input on stdin is larger than 16 MiB")
            .hint("save it as a file in the project and name that file"));
    }
    let decoded = crate::workspace::text::decode(&bytes).map(|decoded| decoded.text);
    decoded.ok_or_else(|| Problem::usage("the input on stdin is not text"))
}
