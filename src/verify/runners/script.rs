//! Wraps a test command in a script that asks for reports and prints them afterwards.
//!
//! Printing is the one way out that every sandbox has. The reports follow a random marker, so
//! that nothing which a test prints is taken for one.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{Line, Runner, pattern};
use crate::sandbox::{Capture, Finished, plain};
use crate::session::{ReportFile, Transcript};
use crate::verify::TestResult;
use crate::verify::narrow::Wanted;

pub(super) const FOLDER_PREFIX: &str = "snapcontext-tests.";
/// Of more output than this, the start and the later half are kept.
const LARGEST_STREAM: usize = 128 << 20;
const KEPT_START: usize = 1 << 20;
const SHELL: &str = r#""${BASH:-sh}" -c"#;

/// How a runner turns down what it was asked for, before any test runs.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    let complaint = "(?i:unrecognized|unknown|unexpected|invalid) (?i:option|argument|switch)";
    let ours = "junit|--logger|--reporter|--outputFile|--bail|--no-fail-fast|--json|--tool-config";
    let node = "is not allowed in NODE_OPTIONS|'--test-reporter' must match";
    pattern(&format!("{complaint}.*(?:{ours})|{node}|Cannot find module '.*{FOLDER_PREFIX}"))
});

#[derive(Clone)]
pub struct Script {
    line: String,
    exports: String,
    /// `None` when no report is asked for.
    wrapper: Option<Wrapper>,
}

#[derive(Clone)]
struct Wrapper {
    marker: String,
    text: String,
}

impl Script {
    /// `wanted` are the tests to run at least; with none, all of them run.
    pub fn for_tests(
        line: &str,
        root: &Path,
        wanted: &[&TestResult],
        variables: &[(String, String)],
    ) -> Self {
        let mut setup = Setup {
            line: Line::parse(line),
            root,
            wanted,
            before: String::new(),
            after: String::new(),
        };
        super::prepare(&mut setup);
        let marker = format!("snapcontext-{:032x}", fastrand::u128(..));
        let text = format!(
            r#"SNAPCONTEXT_REPORTS=$(mktemp -d "${{TMPDIR:-/tmp}}/{FOLDER_PREFIX}XXXXXX") || exec {SHELL} {unchanged}
shims=$SNAPCONTEXT_REPORTS/bin
case $OSTYPE in msys*|cygwin*) SNAPCONTEXT_REPORTS=$(cygpath -m "$SNAPCONTEXT_REPORTS") ;; esac
export SNAPCONTEXT_REPORTS
trap 'rm -rf "$SNAPCONTEXT_REPORTS"' EXIT
report() {{ if [ -f "$1" ]; then printf '\n%s %s\n' {marker} "$2"; cat "$1"; fi; }}
printf '%s ' {marker}; pwd -P
{before}{SHELL} {changed}
status=$?
for file in "$SNAPCONTEXT_REPORTS"/*.xml "$SNAPCONTEXT_REPORTS"/*.json "$SNAPCONTEXT_REPORTS"/*.trx; do
  report "$file" "${{file##*/}}"
done
{after}exit $status"#,
            unchanged = word(line),
            changed = word(&setup.line.text()),
            before = setup.before,
            after = setup.after,
        );
        Self { wrapper: Some(Wrapper { marker, text }), ..Self::plain(line, variables) }
    }

    /// The line as it is.
    pub fn plain(line: &str, variables: &[(String, String)]) -> Self {
        let export = |(name, value): &(String, String)| format!("export {name}={}\n", word(value));
        let exports = variables.iter().map(export).collect();
        Self { line: line.to_owned(), exports, wrapper: None }
    }

    /// What rules, hooks and people are shown.
    pub fn line(&self) -> &str {
        &self.line
    }

    /// What the shell is given.
    pub fn text(&self) -> String {
        self.exports.clone() + self.wrapper.as_ref().map_or(&self.line, |wrapper| &wrapper.text)
    }

    /// What to run instead, if a runner was too old or too different for this script.
    pub fn after_refusal(&self, transcript: &Transcript) -> Option<Self> {
        let was_refused = self.wrapper.is_some()
            && !transcript.finished.status.success()
            && transcript.reports.is_empty()
            && REFUSAL.is_match(&transcript.printed);
        let (line, exports) = (&self.line, &self.exports);
        was_refused.then(|| Self { line: line.clone(), exports: exports.clone(), wrapper: None })
    }

    /// What starts the script's own lines.
    pub fn marker(&self) -> Option<&str> {
        self.wrapper.as_ref().map(|wrapper| wrapper.marker.as_str())
    }

    pub fn collector(&self) -> Collector {
        let marker = self.wrapper.as_ref().map(|wrapper| wrapper.marker.clone());
        Collector { marker, stream: Vec::new(), omitted: 0 }
    }
}

/// Takes in all that a script prints.
pub struct Collector {
    marker: Option<String>,
    stream: Vec<u8>,
    omitted: u64,
}

impl Collector {
    pub fn push(&mut self, bytes: &[u8]) {
        if self.stream.len() > LARGEST_STREAM {
            self.omitted += self.stream.drain(KEPT_START..LARGEST_STREAM / 2).len() as u64;
        }
        self.stream.extend_from_slice(bytes);
    }

    pub fn finish(self, finished: Finished) -> Transcript {
        let is_cut = self.omitted > 0;
        let Some(marker) = self.marker else { return Transcript::without_reports(finished) };
        let mut parts = split(&self.stream, &marker).into_iter();
        let (root, printed) = parts.next().unwrap_or((String::new(), &self.stream));
        let report = |(name, bytes): (String, &[u8])| ReportFile {
            name,
            text: String::from_utf8_lossy(bytes).into_owned(),
        };
        let reports = parts.map(report).collect();
        let printed = plain(printed);
        let mut capture = Capture::default();
        capture.push(super::as_usually_printed(&printed).as_bytes());
        let (output, omitted) = capture.finish();
        let finished = Finished { output, omitted: omitted + self.omitted, ..finished };
        Transcript { finished, printed, is_cut, root, reports }
    }
}

/// The rest of each marker's line, and what follows that line.
fn split<'a>(stream: &'a [u8], marker: &str) -> Vec<(String, &'a [u8])> {
    let starts: Vec<usize> = memchr::memmem::find_iter(stream, marker).collect();
    let part = |(index, start): (usize, &usize)| {
        let next = starts.get(index + 1);
        let part = &stream[start + marker.len()..*next.unwrap_or(&stream.len())];
        let part = part.strip_suffix(b"\n").filter(|_| next.is_some()).unwrap_or(part);
        let (title, body) = part.split_at(memchr::memchr(b'\n', part).map_or(0, |end| end + 1));
        (String::from_utf8_lossy(title).trim().to_owned(), body)
    };
    starts.iter().enumerate().map(part).collect()
}

/// One shell word that means `text`.
pub(super) fn word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A script in the making. In its shell text, `$SNAPCONTEXT_REPORTS` is the folder for reports.
pub(super) struct Setup<'a> {
    pub line: Line,
    pub root: &'a Path,
    wanted: &'a [&'a TestResult],
    before: String,
    after: String,
}

impl<'a> Setup<'a> {
    /// Where the command runs.
    pub fn folder(&self) -> PathBuf {
        self.root.join(&self.line.folder)
    }

    /// The tests to narrow `runner` to, unless it has to run them all.
    pub fn wanted(&self, runner: Runner) -> Option<Wanted<'a>> {
        Wanted::of(self.wanted, runner)
    }

    pub fn run_before(&mut self, shell: &str) {
        self.before.extend([shell, "\n"]);
    }

    /// `shell` can call `report FILE NAME`.
    pub fn run_after(&mut self, shell: &str) {
        self.after.extend([shell, "\n"]);
    }

    /// Adds to what the user has set. `value` stands between double quotes.
    pub fn extend_variable(&mut self, name: &str, value: &str) {
        self.run_before(&format!(r#"export {name}="${{{name}:+${name} }}{value}""#));
    }

    /// Puts a file into the folder for reports.
    pub fn write(&mut self, name: &str, text: &str) {
        let text = word(&text.replace('\r', ""));
        self.run_before(&format!(r#"printf %s {text} > "$SNAPCONTEXT_REPORTS/{name}""#));
    }

    /// Gives `flags` to each `PROGRAM test` that a script starts, through a stand-in on `PATH`.
    /// A variable would also reach the program's other subcommands, and those that tests start.
    pub fn intercept(&mut self, program: &str, flags: &str) {
        // CMake would remember the stand-in's path after it is gone.
        if self.folder().join("CMakeLists.txt").exists() {
            return;
        }
        let first = flags.split([' ', '=']).next().unwrap_or(flags);
        let shim = word(&format!(
            r#"#!/bin/sh
here=${{0%/*}}:
PATH=${{PATH%%"$here"*}}${{PATH#*"$here"}}
case " $* " in
  *" {first}"*) ;;
  " test "*) shift; exec {program} test {flags} "$@" ;;
esac
exec {program} "$@"
"#
        ));
        let _ = writeln!(
            self.before,
            r#"if command -v {program} >/dev/null; then
  if [ ! -d "$shims" ]; then mkdir "$shims"; PATH=$shims:$PATH; fi
  printf %s {shim} > "$shims/{program}"; chmod +x "$shims/{program}"
fi"#
        );
    }
}
