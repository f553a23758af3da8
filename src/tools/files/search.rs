//! `search`, on ripgrep's crates. Results come in path order, so a repeated search repeats itself.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::walk::Walk;
use super::{Content, NOTE_BYTES, readable, reading, rename};
use crate::platform::text::Cut;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, typed};
use crate::workspace::notebook::is_notebook;
use crate::workspace::{Located, MAX_FILE_BYTES, text};

const DEFAULT_MATCHES: usize = 100;
const MOST_MATCHES: usize = 2000;
const MOST_CONTEXT: usize = 100;
const SHOWN_LINE_BYTES: usize = 300;
const FILES_PER_BATCH: usize = 512;
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// Spent on ignored files, and only to explain an empty result.
const IGNORED_TIME_LIMIT: Duration = Duration::from_secs(1);

pub struct Search;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    pattern: String,
    #[serde(default)]
    path: String,
    glob: Option<String>,
    limit: Option<usize>,
    context: Option<usize>,
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("search", prompt!(tools::search))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["grep", "buscar_codigo"]
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        rename(arguments, &[("directory", "path"), ("include", "glob")]);
        rename(arguments, &[("-C", "context"), ("context_lines", "context")]);
        rename(arguments, &[("max_resultados", "limit"), ("max_results", "limit")]);
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let arguments: Arguments = typed(arguments)?;
        let start = readable(&session, &arguments.path)?;
        Ok(Action::blocking(reading(&start), move || {
            search(&session, &start, &arguments).map(Into::into)
        }))
    }
}

fn compile(pattern: &str) -> Result<RegexMatcher, ToolError> {
    let bad = |why: &str| ToolError::Failed(format!("bad pattern, so nothing was searched: {why}"));
    if pattern.is_empty() {
        return Err(bad("it is empty"));
    }
    // `crlf` lets `$` match before a carriage return; the searcher still splits lines at LF.
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    // The matcher wraps its pattern in a group, which would let `a)(b` through.
    regex::bytes::Regex::new(pattern)
        .map_err(|error| error.to_string())
        .and_then(|_| builder.build(pattern).map_err(|error| error.to_string()))
        .map_err(|error| {
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            bad(&format!(
                "{cause}. It is a regex for one line; escape literal ( [ {{ with a backslash"
            ))
        })
}

fn search(session: &Session, start: &Located, arguments: &Arguments) -> Result<String, ToolError> {
    let scan = Scan {
        matcher: compile(&arguments.pattern)?,
        start,
        decodes: !arguments.pattern.is_ascii(),
        context: arguments.context.unwrap_or(0).min(MOST_CONTEXT),
    };
    let mut walk = Walk::new(session, start, arguments.glob.as_deref(), TIME_LIMIT)?;
    let mut found = walk.visible();
    let limit = arguments.limit.unwrap_or(DEFAULT_MATCHES).clamp(1, MOST_MATCHES);
    let (hits, unreadable) = scan.files(&found.files, limit + 1, &walk);
    found.unreadable += unreadable;

    let (mut text, mut shown) = (String::new(), 0);
    for (at, Hit { file, lines }) in hits.iter().enumerate().take(limit) {
        let name = session.workspace.name_of(file);
        let previous = at.checked_sub(1).map(|at| &hits[at]).filter(|it| it.file == *file);
        let entry = if scan.context == 0 {
            lines.iter().map(|line| format!("{name}:{}:{}", line.number, line.text)).collect()
        } else {
            with_context(&name, lines, previous.and_then(|hit| hit.lines.last()))
        };
        let room = session.turn.output_limit() - NOTE_BYTES;
        let entry = if shown == 0 { entry.first_bytes(room) } else { &entry };
        if text.len() + entry.len() > room {
            break;
        }
        let _ = write!(text, "{}{entry}", if shown == 0 { "" } else { "\n" });
        shown += 1;
    }
    if shown < hits.len() {
        let _ = write!(
            text,
            "\n[more matches follow these {shown}; narrow `pattern`, `path` or `glob`]"
        );
    } else if walk.is_out_of_time() {
        text.push_str("\n[the search timed out and is incomplete; narrow `path` or `glob`]");
    } else if hits.is_empty() {
        if start.path().metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES) {
            // Says so if the file is binary.
            Content::read(start)?;
        }
        let ignored = walk.ignored(&found.files, IGNORED_TIME_LIMIT);
        let mut names: Vec<_> = scan
            .files(&ignored, 20, &walk)
            .0
            .iter()
            .map(|hit| session.workspace.name_of(hit.file))
            .collect();
        names.dedup();
        names.truncate(5);
        text = match found.files.len() {
            0 => format!("No files to search in {}; check `path` and `glob`.", start.name()),
            count => format!("No matches in {count} file{}.", if count == 1 { "" } else { "s" }),
        };
        if !names.is_empty() {
            let _ =
                write!(text, " Ignored files do match; give one as `path`: {}", names.join(", "));
        } else if walk.is_out_of_time() {
            text.push_str(" Ignored files were not all searched; give their folder as `path`.");
        }
    }
    Ok(text.trim_start_matches('\n').to_owned() + &found.omissions())
}

/// As ripgrep prints them under a heading: `:` marks a match, and `--` a gap.
fn with_context(name: &str, lines: &[Line], previous: Option<&Line>) -> String {
    let lead = match previous.zip(lines.first()) {
        None => Some(name.to_owned()),
        Some((previous, first)) => (first.number > previous.number + 1).then(|| "--".to_owned()),
    };
    let show =
        |it: &Line| format!("{}{}{}", it.number, if it.is_match { ':' } else { '-' }, it.text);
    lead.into_iter().chain(lines.iter().map(show)).collect::<Vec<_>>().join("\n")
}

struct Scan<'a> {
    matcher: RegexMatcher,
    start: &'a Located,
    /// Only a pattern beyond ASCII needs a legacy encoding decoded in order to match.
    decodes: bool,
    context: usize,
}

/// One matching line, among the lines around it that no earlier hit has.
struct Hit<'a> {
    file: &'a PathBuf,
    lines: Vec<Line>,
}

struct Line {
    number: u64,
    text: String,
    is_match: bool,
}

struct Collector<'a, 'f> {
    scan: &'a Scan<'a>,
    file: &'f PathBuf,
    most: usize,
    hits: Vec<Hit<'f>>,
    /// The lines that lead up to the next match.
    leading: Vec<Line>,
}

impl Sink for Collector<'_, '_> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> std::io::Result<bool> {
        let number = found.line_number().unwrap_or(0);
        let mut lines = std::mem::take(&mut self.leading);
        lines.push(Line { number, text: self.scan.excerpt(found.bytes()), is_match: true });
        self.hits.push(Hit { file: self.file, lines });
        Ok(self.hits.len() < self.most)
    }

    fn context(&mut self, _: &Searcher, found: &SinkContext) -> std::io::Result<bool> {
        let number = found.line_number().unwrap_or(0);
        let line = Line { number, text: self.scan.excerpt(found.bytes()), is_match: false };
        match self.hits.last_mut().filter(|_| *found.kind() == SinkContextKind::After) {
            Some(hit) => hit.lines.push(line),
            None => self.leading.push(line),
        }
        Ok(true)
    }
}

impl Scan<'_> {
    /// The first hits, `wanted` at least if there are so many, and how many files failed to open.
    fn files<'f>(&self, files: &'f [PathBuf], wanted: usize, walk: &Walk) -> (Vec<Hit<'f>>, usize) {
        let searcher = || {
            let mut builder = SearcherBuilder::new();
            builder
                .binary_detection(BinaryDetection::quit(0))
                .before_context(self.context)
                .after_context(self.context)
                .heap_limit(Some(MAX_FILE_BYTES as usize));
            builder.build()
        };
        let (mut hits, mut unreadable) = (Vec::new(), 0);
        for batch in files.chunks(FILES_PER_BATCH) {
            let missing = wanted - hits.len();
            let search = |searcher: &mut Searcher, file| match walk.is_out_of_time() {
                true => Some(Vec::new()),
                false => self.file(searcher, file, missing),
            };
            let results: Vec<_> =
                batch.par_iter().with_min_len(32).map_init(searcher, search).collect();
            unreadable += results.iter().filter(|result| result.is_none()).count();
            hits.extend(results.into_iter().flatten().flatten());
            if hits.len() >= wanted {
                break;
            }
        }
        (hits, unreadable)
    }

    fn file<'f>(
        &self,
        searcher: &mut Searcher,
        file: &'f PathBuf,
        most: usize,
    ) -> Option<Vec<Hit<'f>>> {
        let located = self.start.beneath(file)?;
        let mut sink = Collector { scan: self, file, most, hits: Vec::new(), leading: Vec::new() };
        let is_read_as_text = self.decodes || is_notebook(file);
        match is_read_as_text.then(|| Content::read(&located).ok()).flatten() {
            Some(it) => searcher.search_slice(&self.matcher, it.decoded.text.as_bytes(), &mut sink),
            None => searcher.search_file(&self.matcher, &located.open().ok()?, &mut sink),
        }
        .ok()?;
        Some(sink.hits)
    }

    /// A long line is cut to the part around its first match.
    fn excerpt(&self, line: &[u8]) -> String {
        let line = line.trim_ascii_end();
        let line =
            text::decode(line).map_or_else(|| String::from_utf8_lossy(line).into(), |it| it.text);
        if line.len() <= SHOWN_LINE_BYTES {
            return line;
        }
        let found =
            self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
        let from = line.floor_char_boundary(found.saturating_sub(SHOWN_LINE_BYTES / 3));
        let to = line.floor_char_boundary(from + SHOWN_LINE_BYTES);
        let mark = |is_cut| if is_cut { "…" } else { "" };
        format!("{}{}{}", mark(from > 0), &line[from..to], mark(to < line.len()))
    }
}
