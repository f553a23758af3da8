//! Data goes to stdout and progress to stderr.
//!
//! A closed pipe is never an error. Any other failed write to stdout is, once the command has
//! ended: work that is under way is not left half done because its report is lost.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::OnceLock;

use serde::Serialize;

use super::style::{Tone, inert, paint};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::workspace::{hand_written, text};

const LARGEST_INPUT: u64 = 16 << 20;

/// The first write to stdout that failed. Nothing is written after it, so output has no gaps.
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Plain,
    Json,
}

/// Prints data and ends its line. A terminal gets it inert, a pipe gets it as it is.
pub fn print(text: &str) {
    let text = if io::stdout().is_terminal() { inert(text) } else { text.into() };
    print_with(|| writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text)));
}

/// Passes bytes on as they are, and says whether stdout took them.
pub fn write_stdout(bytes: &[u8]) -> bool {
    print_with(|| io::stdout().write_all(bytes));
    STDOUT_ERROR.get().is_none()
}

/// Lets `write` write to stdout, and keeps its failure for [`lost_output`].
pub fn print_with(write: impl FnOnce() -> io::Result<()>) {
    let mut stdout = io::stdout().lock();
    if STDOUT_ERROR.get().is_none()
        && let Err(error) = write().and_then(|()| stdout.flush())
    {
        STDOUT_ERROR.get_or_init(|| error);
    }
}

pub fn lost_output() -> Option<Problem> {
    let error = STDOUT_ERROR.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)?;
    Some(Problem::failed(format!("cannot write to stdout: {error}")))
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
    tracing::warn!("{text}");
    labelled(Tone::Yellow, "warning:", text);
}

pub fn error(text: &str) {
    tracing::error!("{text}");
    labelled(Tone::Red, "error:", text);
}

pub(super) fn hint(text: &str) {
    labelled(Tone::Cyan, "hint:", text);
}

/// The last line of `--json` when a command fails. A run's own result has these fields too.
#[derive(Serialize)]
#[serde(tag = "type", rename = "result")]
struct Failure<'a> {
    ok: bool,
    exit_code: u8,
    stop: Stop,
    error: &'a str,
    hint: Option<&'a str>,
}

pub fn report(problem: &Problem, format: Format) {
    error(&problem.message);
    problem.hint.iter().for_each(|text| hint(text));
    if format == Format::Json {
        print_json(&Failure {
            ok: false,
            exit_code: problem.exit() as u8,
            stop: problem.stop,
            error: &problem.message,
            hint: problem.hint.as_deref(),
        });
    }
}

/// All of stdin, in any text encoding, as a piped log may have.
pub fn read_stdin() -> Result<String, Problem> {
    let decoded = text::decode(&stdin_bytes()?).map(|decoded| decoded.text);
    decoded.ok_or_else(|| Problem::usage("the input on stdin is not text"))
}

/// Stdin, where it stands for a hand-written file.
pub fn read_stdin_as_file() -> Result<String, Problem> {
    hand_written::decode(&stdin_bytes()?)
        .map_err(|error| Problem::usage(format!("cannot read stdin: {error}")))
}

fn stdin_bytes() -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(LARGEST_INPUT + 1).read_to_end(&mut bytes);
    read.map_err(|error| Problem::usage(format!("cannot read stdin: {error}")))?;
    if bytes.len() as u64 > LARGEST_INPUT {
        return Err(Problem::usage("the input on stdin is larger than 16 MiB")
            .hint("save it as a file in the project and name that file"));
    }
    Ok(bytes)
}
