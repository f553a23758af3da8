//! `snapcontext bench`

mod context;
mod deep;
mod reports;
mod swe;

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::reports::{BenchReport, TaskEntry};
use super::common::{self, Common};
use super::flags::{Flags, ForBenchCheck, ForBenchPhases};
use crate::agent::{Event, Events};
use crate::bench::light::Tally;
use crate::bench::{Arena, Effort, Suite, light, phases};
use crate::config::Layer;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::run::{FrontEnd, Runner};
use crate::session::Attendance;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    mode: Option<Mode>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Subcommand)]
enum Mode {
    /// Try the editor on flawed edits; needs no model (the default)
    Light,
    /// See how often a first request holds this repository's past fixes; needs no model
    Context(context::Args),
    /// Run the whole agent on the tasks, and count what it solves
    Deep(deep::Args),
    /// Run SWE-bench tasks, and write the predictions for its harness
    Swe(swe::Args),
    /// Time each phase of a run on this project; needs no model
    Phases {
        /// What to rank the files for
        #[arg(id = "words", value_name = "TASK")]
        task: Vec<String>,
        #[command(flatten)]
        flags: Flags<ForBenchPhases>,
    },
    /// List the tasks
    List,
    /// Check that each task's tests fail before its solution and pass after it
    Check(Flags<ForBenchCheck>),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tasks")]
struct Choice {
    /// Only this task, or the tasks of this language; may be repeated
    #[arg(long = "task", global = true, value_name = "ID", value_delimiter = ',')]
    names: Vec<String>,
    /// A file of tasks to use instead of the built-in ones; may be repeated
    #[arg(long = "tasks", global = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Choice {
    fn suite(&self) -> Result<Suite, Problem> {
        let mut suite = Suite::load(&self.files)?;
        suite.keep(&self.names)?;
        Ok(suite)
    }
}

pub fn run(Args { mode, choice }: Args, common: &Common) -> anyhow::Result<Exit> {
    match mode.unwrap_or(Mode::Light) {
        Mode::Light => show_light(&light::run(&choice.suite()?), common),
        Mode::List => list(&choice.suite()?, common),
        Mode::Deep(args) => return deep::run(&args, &choice.suite()?, common),
        Mode::Check(flags) => return deep::check(flags.layer(), &choice.suite()?, common),
        Mode::Swe(args) => return swe::run(&args, &choice, common),
        Mode::Phases { .. } | Mode::Context(_)
            if !(choice.names.is_empty() && choice.files.is_empty()) =>
        {
            let problem = Problem::usage("this is measured on your project, not on tasks");
            return Err(problem.hint("leave out --task and --tasks").into());
        }
        Mode::Context(args) => context::run(&args, common)?,
        Mode::Phases { task, flags } => time_phases(&task, flags.layer(), common)?,
    }
    Ok(Exit::Done)
}

fn list(suite: &Suite, common: &Common) {
    let tasks = || suite.tasks.iter();
    let entries =
        tasks().map(|it| TaskEntry { id: &it.id, language: &it.language, prompt: &it.prompt });
    let lines = tasks().map(|task| {
        let words: Vec<&str> = task.prompt.split_whitespace().take(12).collect();
        format!("{:<32}{:<12}{}…\n", task.id, task.language, words.join(" "))
    });
    common.show(&BenchReport::Tasks(entries.collect()), &lines.collect::<String>());
}

fn show_light(report: &light::Report, common: &Common) {
    let line = |name: &str, Tally { cases, applied_rightly, refused, applied_wrongly }: &Tally| {
        format!("{name:<28}{cases:>6}{applied_rightly:>17}{refused:>9}{applied_wrongly:>17}\n")
    };
    let mut text = format!("Flawed edits, derived from {} tasks\n", report.tasks);
    for (title, total, to_refuse) in [
        ("Should be applied", &report.to_apply, false),
        ("Must be refused", &report.to_refuse, true),
    ] {
        text += &format!("\n{title:<28} cases  applied rightly  refused  applied wrongly\n");
        let rows = report.flaws.iter().filter(|row| row.must_be_refused == to_refuse);
        text.extend(rows.map(|row| line(&format!("  {}", row.flaw), &row.tally)));
        text += &line("  all", total);
    }
    if !report.wrong.is_empty() {
        text += "\n--json shows each wrong edit.";
    }
    common.show(report, &text);
}

fn time_phases(words: &[String], flags: Layer, common: &Common) -> anyhow::Result<()> {
    const USUAL_TASK: &str = "fix the error when reading the configuration";
    let task = if words.is_empty() { USUAL_TASK.into() } else { super::run::read_task(words)? };
    let project = common.project(flags)?;
    super::run::require_files(&project)?;
    let gate = Runner::open(project, &task, Attendance::Auto, FrontEnd::new(notices()))?.new_gate();
    let phases = common::block_on(common::supervise(gate.session(), phases::run(&gate, &task)))??;
    let lines = phases.iter().map(|phase| {
        let time = phase.milliseconds.map_or("failed".into(), |time| format!("{time:.1} ms"));
        format!("{:<24}{time:>12}  {}", phase.name, phase.detail).trim_end().to_owned() + "\n"
    });
    common.show(&BenchReport::Phases(&phases), &lines.collect::<String>());
    Ok(())
}

fn notices() -> Events {
    Arc::new(|event| {
        if let Event::Notice { message } = event {
            terminal::notice(&message);
        }
    })
}

/// Works in a temporary project, under the user's settings and none of the current folder's.
fn in_arena<T>(
    flags: Layer,
    common: &Common,
    work: impl AsyncFnOnce(&Arena) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let unable = |error| Problem::failed(format!("cannot set up the benchmark: {error}"));
    let folder = tempfile::Builder::new().prefix("snapcontext-bench-").tempdir().map_err(unable)?;
    let root = folder.path().canonicalize().map_err(unable)?.join("project");
    std::fs::create_dir(&root).map_err(unable)?;
    let project = common.project_at(root, flags)?;
    let run = &project.settings.run;
    let events = if run.debug { terminal::renderer(common.format(), run) } else { notices() };
    let cancel = CancellationToken::new();
    let arena = Arena::new(project, events, cancel.clone());
    let working = async {
        terminal::cancel_on_signal(cancel);
        work(&arena).await
    };
    common::block_on(working).map_err(unable)?
}

fn describe(effort: &Effort) -> String {
    let Effort { steps, input_tokens, output_tokens, seconds, cost } = effort;
    let cost = cost.map(|cost| format!(", ${cost:.2}")).unwrap_or_default();
    format!("{steps} steps, {input_tokens} tokens in, {output_tokens} out, {seconds:.1} s{cost}")
}
