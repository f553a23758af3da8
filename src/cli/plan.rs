//! `snapcontext plan`

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use super::common::Common;
use super::flags::{Flags, ForPlan};
use super::run::{finish, read_task, require_files, run_until_signal};
use crate::agent::Summary;
use crate::config::{Layer, Project, read_text};
use crate::plan::{Decision, Plan, Source, State};
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::run::{FrontEnd, RunRequest, Runner, Strategy, Until};
use crate::terminal;

#[derive(clap::Args)]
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
    /// Start a project in an empty folder
    #[arg(long)]
    new_project: bool,
    /// Fail unless tests run and pass at the end, also where none are found
    #[arg(long)]
    test_loop: bool,
    #[command(flatten)]
    flags: Flags<ForPlan>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let mut layer = args.flags.layer();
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
        (read_task(&args.task)?, Source::Task, None)
    };
    let project = super::trust::project_for_work(common, layer)?;
    let events = terminal::renderer(common.format(), &project.settings.run);
    if let Some(steps) = shown.filter(|_| args.preview) {
        events(crate::agent::Event::Plan { steps });
        return Ok(finish(Summary::default().ending(Ok(())), &events));
    }
    if matches!(source, Source::Task) && !args.new_project {
        require_files(&project)?;
    }
    let task = if task.is_empty() { "a saved plan".into() } else { task };
    let until = if args.test_loop { Until::TestsPass } else { Until::Finished };
    if !args.preview && args.save.is_none() {
        let request = RunRequest::new(task, until, Strategy::Plan(source));
        return carry_out(request, project, args.summary.as_deref(), common);
    }
    let request = RunRequest::new(task, until, Strategy::Draft);
    let front_end = FrontEnd::new(events.clone());
    let mut runner = Runner::open_for(&request, project, common.attendance(), front_end)?;
    let mut summary = run_until_signal(&mut runner, request)?;
    if let Some((plan, file)) = summary.drafted_plan.as_ref().zip(args.save) {
        fs::write(&file, plan)
            .with_context(|| format!("cannot write {}; the plan was:\n{plan}", file.display()))?;
        summary.answer = format!("Saved. Run it with: snapcontext plan --from {}", file.display());
    }
    Ok(finish(summary, &events))
}

/// Also writes the Markdown summary, to `page` and for GitHub's job.
pub(super) fn carry_out(
    request: RunRequest,
    project: Project,
    page: Option<&Path>,
    common: &Common,
) -> anyhow::Result<Exit> {
    let events = terminal::renderer(common.format(), &project.settings.run);
    let front_end = FrontEnd { review: Some(Arc::new(review)), ..FrontEnd::new(events.clone()) };
    let mut runner = Runner::open_for(&request, project, common.attendance(), front_end)?;
    let title = runner.session().redactor.redact(&request.task).into_owned();
    let summary = run_until_signal(&mut runner, request)?;
    super::summary_file::publish(&terminal::summary_page(&title, &summary), page);
    Ok(finish(summary, &events))
}

fn load(file: &Path) -> Result<Plan, Problem> {
    let text = if file == Path::new("-") {
        Some(terminal::read_stdin_as_file()?)
    } else {
        read_text(file)?
    };
    let text = text.ok_or_else(|| {
        Problem::usage(format!("there is no file {}", file.display()))
            .hint("write one with `snapcontext plan \"TASK\" --save FILE`")
    })?;
    Plan::read(&text).map_err(|fault| {
        Problem::usage(format!("{} is not a valid plan: {fault}", file.display()))
            .hint(r#"a plan reads {"steps": [{"id", "task", "depends_on": [...], "check"}]}"#)
    })
}

fn review(plan: &Plan) -> Decision {
    let mut text = plan.to_json();
    super::common::block_on(terminal::Terminal::pass_over_typing()).log_error();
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
