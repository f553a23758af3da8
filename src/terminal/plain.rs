//! Renders a run as lines: progress on stderr, the answer on stdout.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::output::{notice, print, write_stderr};
use super::style::{Tone, inert, paint, paint_diff};
use super::{command_ending, plan, summary};
use crate::agent::Event;
use crate::config::RunSettings;
use crate::platform::text::Cut;
use crate::verify::TestRun;
use crate::workspace::rel_path::name_some;

const SUBJECTS: &[&str] =
    &["command", "pattern", "query", "symbol", "target", "path", "url", "selector", "question"];
const WIDEST_LINE: usize = 200;
/// Lines are only appended, so a running command gets few.
const BETWEEN_TAILS: Duration = Duration::from_secs(5);

pub struct Plain {
    show_reasoning: bool,
    debug: bool,
    /// On a terminal text is shown as it arrives. A pipe gets the final answer alone, so text
    /// is held until it is known not to be that.
    live: bool,
    held: String,
    open_line: Option<Stream>,
    last_tail: Option<Instant>,
    last_proof_run: String,
    /// Starts each line of a step or a sub-agent.
    prefix: String,
    within: HashMap<String, Plain>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Text,
    Reasoning,
}

impl Plain {
    pub fn new(settings: &RunSettings) -> Self {
        Self {
            show_reasoning: settings.show_reasoning,
            debug: settings.debug,
            live: io::stdout().is_terminal(),
            held: String::new(),
            open_line: None,
            last_tail: None,
            last_proof_run: String::new(),
            prefix: String::new(),
            within: HashMap::new(),
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Text { text } if self.live => self.stream(Stream::Text, &text),
            Event::Text { text } => self.held += &text,
            Event::Reasoning { text } if self.show_reasoning => {
                self.stream(Stream::Reasoning, &text)
            }
            Event::Reasoning { .. } | Event::ContextUse(_) | Event::Steered { .. } => {}
            Event::Compacted { before, after } => {
                self.dim(&format!("compacted the conversation from {before} to {after} tokens"));
            }
            Event::Start { provider, model, .. } => self.dim(&format!("model: {provider}/{model}")),
            Event::Context { files, instructions, tokens } => {
                let paths = files.into_iter().map(|file| file.path);
                let names = some_of(instructions.into_iter().chain(paths).collect());
                self.dim(&format!("context: {names} (first request about {tokens} tokens)"));
            }
            Event::Retry { attempt, wait_seconds, reason } => {
                self.held.clear();
                self.end_line();
                let wait = format!("in {wait_seconds:.1} s (Ctrl-C stops)");
                notice(&format!("{}{reason}; retry {attempt} {wait}", self.prefix));
            }
            Event::Reply { model, usage, .. } if self.debug => {
                self.dim(&format!("{model}: {}", summary::tokens(&usage)));
            }
            Event::Reply { .. } => self.end_line(),
            Event::ToolCall { name, arguments, .. } => {
                self.release();
                self.line(&format!("{} {}", paint(Tone::Cyan, &name), inert(&subject(&arguments))));
            }
            Event::CommandOutput(live) => {
                let is_due = self.last_tail.is_none_or(|last| last.elapsed() >= BETWEEN_TAILS);
                if is_due {
                    self.last_tail = Some(Instant::now());
                    let line = live.tail.lines().last().unwrap_or("(no output yet)");
                    self.dim(&format!("  {} s | {}", live.seconds, inert(line)));
                }
            }
            Event::Todos { items } => items.iter().for_each(|it| self.dim(&format!("  {it}"))),
            Event::ToolResult { name, ok, output, diff, .. } => {
                if self.debug {
                    self.dim(&indented(&output));
                } else if let Some(ending) = command_ending::of(&name, ok, &output) {
                    let printed = ending.printed.into_iter().map(first_line);
                    let lines: Vec<_> =
                        printed.chain(ending.status.into_iter().map(Into::into)).collect();
                    let tone = if ok { Tone::Dim } else { Tone::Yellow };
                    self.line(&paint(tone, &indented(&lines.join("\n"))));
                } else if !ok {
                    self.line(&paint(Tone::Yellow, &indented(&first_line(&output))));
                }
                diff.into_iter().for_each(|diff| self.line(&paint_diff(&diff)));
            }
            Event::TestsStarted { command, attempt } => {
                let when =
                    if attempt == 0 { "before".into() } else { format!("attempt {attempt}") };
                let title = paint(Tone::Cyan, &format!("tests ({when})"));
                self.line(&format!("{title} {}", inert(&command)));
            }
            Event::CheckStarted { command } => {
                self.release();
                self.line(&format!("{} {}", paint(Tone::Cyan, "check"), inert(&command)));
            }
            Event::Plan { steps } => self.line(&inert(&plan::tree(&steps))),
            Event::Step(step) => {
                self.within.retain(|name, _| name.split('/').next() != Some(&step.id));
                let (tone, text) = plan::state(&step);
                self.line(&paint(tone, &text));
            }
            Event::Within { name, event } => {
                self.end_line();
                let fresh = Self {
                    live: false,
                    prefix: format!("[{name}] "),
                    held: String::new(),
                    within: HashMap::new(),
                    last_proof_run: String::new(),
                    ..*self
                };
                self.within.entry(name).or_insert(fresh).show(*event);
            }
            Event::Tests(run) => self.tests(&run),
            Event::Proving { run } => {
                if run != self.last_proof_run {
                    self.dim(&format!("proof: running {run}"));
                }
                self.last_proof_run = run;
            }
            Event::Notice { message } => {
                self.end_line();
                notice(&format!("{}{message}", self.prefix));
            }
            Event::Result(result) => {
                self.end_line();
                if !self.live && !result.answer.is_empty() {
                    print(&result.answer);
                }
                summary::show(&result);
            }
        }
    }

    fn tests(&mut self, run: &TestRun) {
        let tone = if run.passed { Tone::Green } else { Tone::Red };
        self.line(&paint(tone, &format!("  {} ({:.1} s)", run.status, run.seconds)));
        if !run.passed {
            // The answer of an attempt that failed is not the final one.
            self.held.clear();
        }
        if self.debug || (run.failures.is_empty() && !run.output.is_empty()) {
            self.dim(&indented(&run.output));
        } else if !run.failures.is_empty() {
            self.dim(&indented(&some_of(run.failures.clone())));
        }
    }

    fn stream(&mut self, stream: Stream, text: &str) {
        if self.open_line != Some(stream) {
            self.end_line();
        }
        self.open_line = Some(stream);
        match stream {
            Stream::Reasoning => write_stderr(&paint(Tone::Dim, text)),
            Stream::Text => write_stdout(&inert(text)),
        }
    }

    fn end_line(&mut self) {
        match self.open_line.take() {
            Some(Stream::Text) => write_stdout("\n"),
            Some(Stream::Reasoning) => write_stderr("\n"),
            None => {}
        }
    }

    fn release(&mut self) {
        let text = std::mem::take(&mut self.held);
        if !text.trim().is_empty() {
            self.line(&inert(text.trim()));
        }
    }

    fn line(&mut self, painted: &str) {
        self.end_line();
        let prefix = inert(&self.prefix);
        write_stderr(
            &painted.split('\n').map(|line| format!("{prefix}{line}\n")).collect::<String>(),
        );
    }

    fn dim(&mut self, text: &str) {
        self.line(&paint(Tone::Dim, text));
    }
}

fn write_stdout(text: &str) {
    super::output::write_stdout(text.as_bytes());
}

pub fn subject(arguments: &Value) -> String {
    SUBJECTS.iter().find_map(|key| arguments[key].as_str()).map(first_line).unwrap_or_default()
}

fn first_line(text: &str) -> String {
    let text = text.trim();
    let line = text.lines().next().unwrap_or_default().first_chars(WIDEST_LINE).to_owned();
    if line.len() < text.len() { line + " …" } else { line }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

pub fn some_of(names: Vec<String>) -> String {
    if names.is_empty() { "no files".into() } else { name_some(&names) }
}
