//! `snapcontext plan`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use anyhow::Context;

use super::common::Common;
use super::flags::RunFlags;
use super::run::{finish, open_gate, read_task, require_files, with_job};
use crate::agent::Summary;
use crate::config::{Layer, read_text};
use crate::plan::{Decision, Plan, Source, State};
use crate::platform::problem::{Exit, Problem};
use crate::provider::routing::Kind;
use crate::{plan, terminal};

#[derive(clap::Args, Default)]
pub struct Args {
    /// What to do; `-` reads it from stdin
    task: Vec<String>,
    /// Run a saved plan; `-` reads it from stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["resume", "save"])]
    from: Option<PathBuf>,
    /// Write the plan to a file, and run nothing
    #[arg(long, value_name = "FILE", conflicts_with = "resume")]
    save: Option<PathBuf>,
    /// Show the plan, and run nothing
    #[arg(long, conflicts_with = "save")]
    preview: bool,
    /// Go on with this project's last plan
    #[arg(long, conflicts_with = "task")]
    resume: bool,
    /// Write a Markdown summary to this file
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Show the model's reasoning
    #[arg(long)]
    show_reasoning: bool,
    /// Start a project in an empty folder
    #[arg(long)]
    new_project: bool,
    /// A plan always ends with the tests
    #[arg(long, hide = true)]
    test_loop: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    /// For a run with the team switched on.
    pub(super) fn of_task(
        task: String,
        flags: RunFlags,
        test_loop: bool,
        show_reasoning: bool,
    ) -> Self {
        Self {
            task: vec![task],
            flags,
            test_loop,
            show_reasoning,
            new_project: true,
            ..Self::default()
        }
    }
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let mut layer = args.flags.layer();
    layer.switch("show_reasoning", args.show_reasoning, false);
    let (task, source, shown) = if let Some(file) = &args.from {
        let mut plan = load(file)?;
        if !args.task.is_empty() {
            plan.task = read_task(&args.task)?;
        }
        (plan.task.clone(), Source::Saved(plan.clone()), Some(plan.reports()))
    } else if args.resume {
        let state = State::last(&common.project(Layer::default())?)?;
        layer = state.flags_under(layer);
        (state.plan.task, Source::Resume, Some(state.steps))
    } else {
        (read_task(&args.task)?, Source::Task(Some(Arc::new(review))), None)
    };
    let project = super::trust::project_for_work(common, layer)?;
    let events = terminal::renderer(common.format(), &project.settings.run);
    if let Some(steps) = shown.filter(|_| args.preview) {
        events(crate::agent::Event::Plan { steps });
        return finish(Summary { ok: true, ..Summary::default() }, &events);
    }
    if matches!(source, Source::Task(_)) && !args.new_project {
        require_files(&project)?;
    }
    if args.test_loop {
        crate::verify::TestCommand::find(&project, &task)?;
    }
    let title = if task.is_empty() { "a saved plan" } else { &task };
    let gate = open_gate(project, title, common.attendance(), &events)?;
    let title = gate.session().redactor.redact(title).into_owned();
    if args.preview || args.save.is_some() {
        let drafting = async |job: &_| Ok(plan::draft(job).await);
        let (plan, mut summary) = with_job(gate, task, Kind::Planning, &events, drafting)?;
        if let Some((plan, file)) = plan.zip(args.save) {
            fs::write(&file, plan.to_json()).with_context(|| {
                format!("cannot write {}; the plan was:\n{}", file.display(), plan.to_json())
            })?;
            summary.answer =
                format!("Saved. Run it with: snapcontext plan --from {}", file.display());
        }
        return finish(summary, &events);
    }
    gate.session().enter()?;
    let running = async |job: &_| Ok(plan::run(job, source).await);
    let summary = with_job(gate, title.clone(), Kind::Editing, &events, running)?;
    publish(&terminal::markdown(&title, &summary), args.summary.as_deref());
    finish(summary, &events)
}

fn load(file: &Path) -> Result<Plan, Problem> {
    let text =
        if file == Path::new("-") { Some(terminal::read_stdin()?) } else { read_text(file)? };
    let text = text.ok_or_else(|| {
        Problem::usage(format!("there is no file {}", file.display()))
            .hint("write one with `snapcontext plan \"TASK\" --save FILE`")
    })?;
    Plan::read(&text).map_err(|fault| {
        Problem::usage(format!("{} is not a valid plan: {fault}", file.display()))
            .hint(r#"a plan reads {"steps": [{"id", "task", "depends_on": [...], "check"}]}"#)
    })
}

/// The work is done by now, so a summary that cannot be written is only a warning.
fn publish(page: &str, file: Option<&Path>) {
    let of_github = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty());
    let places = [(file, false), (of_github.as_deref().map(Path::new), true)];
    for (path, append) in places.into_iter().filter_map(|(path, append)| Some((path?, append))) {
        let opened = fs::File::options()
            .create(true)
            .write(true)
            .append(append)
            .truncate(!append)
            .open(path);
        if let Err(error) = opened.and_then(|mut file| writeln!(file, "{page}")) {
            terminal::warn(&format!("cannot write the summary to {}: {error}", path.display()));
        }
    }
}

fn review(plan: &Plan) -> Decision {
    let mut text = plan.to_json();
    let _ = super::common::block_on(terminal::Terminal::pass_over_typing());
    loop {
        let prompt = "Run this plan? [y]es, [e]dit, [n]o, or say what to change: ";
        let Some(line) = terminal::Terminal::ask_line(prompt) else { return Decision::Reject };
        match line.to_lowercase().as_str() {
            word if terminal::is_yes(word) => return Decision::Accept,
            word if terminal::is_no(word) => return Decision::Reject,
            "e" | "edit" => {
                match edit(&mut text).and_then(|()| Plan::read(&text).map_err(anyhow::Error::msg)) {
                    Ok(edited) => return Decision::Edited(edited),
                    Err(fault) => terminal::warn(&format!(
                        "the edit is not used: {fault:#}; `e` opens it again"
                    )),
                }
            }
            other if other.contains(' ') => return Decision::Revise(line),
            _ => {}
        }
    }
}

/// `text` keeps a faulty edit, so that the next one starts from it.
fn edit(text: &mut String) -> anyhow::Result<()> {
    *text = terminal::edit_text(text, ".json")?;
    Ok(())
}
