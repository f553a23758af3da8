//! `snapcontext [run] "task"`

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::common::{self, Common};
use super::flags::RunFlags;
use crate::agent::context::Opening;
use crate::agent::{Conversations, Event, Events, Summary};
use crate::config::Project;
use crate::plan::best_of;
use crate::platform::problem::{Exit, Problem};
use crate::policy::Secrets;
use crate::provider::routing::Kind;
use crate::provider::{Image, routing};
use crate::run::Job;
use crate::run::server_loop::{ONLY_ERRORS, Pace, ServerLoop};
use crate::session::{Attendance, Caller, Session};
use crate::tools::Gate;
use crate::verify::{TestCommand, Tests};
use crate::{run, terminal};

const OTHER_LOOPS: [&str; 5] =
    ["test_loop", "test_command", "lint_command", "best_of", "multi_agent"];

#[derive(clap::Args)]
pub struct Args {
    /// What to do; `-` reads it from stdin
    task: Vec<String>,
    /// Run the tests and retry until they pass
    #[arg(long)]
    test_loop: bool,
    /// Start the dev server, and retry until its output and page are clean
    #[arg(long, conflicts_with_all = OTHER_LOOPS)]
    server_loop: bool,
    /// The same, with your verdict after each check
    #[arg(long, conflicts_with_all = OTHER_LOOPS, conflicts_with = "server_loop")]
    manual_loop: bool,
    /// Show the model a PNG, JPEG, GIF or WebP image with the task
    #[arg(long, value_name = "FILE", conflicts_with_all = ["best_of", "multi_agent"])]
    image: Vec<PathBuf>,
    /// Make N independent attempts, and keep the smallest whose tests pass
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=32))]
    #[arg(conflicts_with_all = ["go_on", "resume", "multi_agent"])]
    best_of: Option<u32>,
    /// Go on with this project's last conversation
    #[arg(long = "continue", conflicts_with_all = ["resume", "preview"])]
    go_on: bool,
    /// Go on with a conversation from `snapcontext history`
    #[arg(long, value_name = "ID", conflicts_with = "preview")]
    resume: Option<String>,
    /// Show what would be sent, and change nothing
    #[arg(long)]
    preview: bool,
    /// Show the model's reasoning
    #[arg(long)]
    show_reasoning: bool,
    /// Start a project in an empty folder
    #[arg(long)]
    new_project: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    pub fn is_a_sentence(&self) -> bool {
        self.task.first().is_some_and(|word| word.contains(' '))
    }

    /// `None` when no server loop was asked for.
    fn pace(&self, common: &Common) -> Result<Option<Pace>, Problem> {
        if self.manual_loop && !matches!(common.attendance(), Attendance::Person(_)) {
            return Err(Problem::usage(
                "--manual-loop asks you, which takes a terminal and no --auto",
            )
            .hint("--server-loop asks nothing"));
        }
        let wants_server = self.server_loop || self.flags.server.names_a_command();
        let wants_tests = self.test_loop || self.flags.tests.names_a_command();
        if wants_server && (wants_tests || self.best_of.is_some()) {
            return Err(Problem::usage("--server-command cannot be used with another loop"));
        }
        Ok(if self.manual_loop {
            Some(Pace::Manual)
        } else {
            wants_server.then_some(Pace::Automatic)
        })
    }
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let pace = args.pace(common)?;
    let task = match pace {
        Some(_) if args.task.is_empty() => ONLY_ERRORS.to_owned(),
        _ => read_task(&args.task)?,
    };
    let mut layer = args.flags.layer();
    layer.switch("show_reasoning", args.show_reasoning, false);
    let mut project = super::trust::project_for_work(common, layer)?;
    if !args.new_project {
        require_files(&project)?;
    }
    let images = read_images(&project, &args.image)?;
    let server = pace.map(|pace| ServerLoop::new(&project, pace)).transpose()?;
    let conversations = Conversations::of(&project);
    let stored = match &args.resume {
        Some(id) => Some(conversations.open(id)?),
        None => args.go_on.then(|| conversations.last()).transpose()?,
    };
    if project.settings.team.multi_agent
        && !args.preview
        && stored.is_none()
        && server.is_none()
        && images.is_empty()
        && args.best_of.is_none()
    {
        let args =
            super::plan::Args::of_task(task, args.flags, args.test_loop, args.show_reasoning);
        return super::plan::run(args, common);
    }
    let wants_tests = args.test_loop || args.flags.tests.names_a_command();
    project.settings.model.choose_variant(if wants_tests { "fix" } else { "run" });
    let mut events = terminal::renderer(common.format(), &project.settings.run);
    if common.format() == terminal::Format::Plain && !project.settings.chat.plain {
        events = terminal::with_countdown(events);
    }
    let gate = open_gate(project, &task, common.attendance(), &events)?;
    if !args.preview {
        gate.session().enter()?;
    }
    let tests = wants_tests.then(|| TestCommand::find(&gate.session().project, &task));
    if args.preview {
        if let Some(server) = &server {
            gate.offer_browser();
            terminal::progress(&format!("a real run starts with `{}`", server.command()));
        }
        args.image.iter().for_each(|it| terminal::progress(&format!("{}: attached", it.display())));
        let tests = tests.transpose()?;
        return common::block_on(preview(&gate, &task, tests, common))?;
    }
    let tests = tests.transpose()?.map(|it| Tests::new(it, gate.session().clone(), gate.clone()));
    let work = async |job: &Job| {
        if let Some(attempts) = args.best_of {
            return Ok(best_of::run(job, attempts).await);
        }
        let mut agent = job.new_agent();
        stored.map_or(Ok(()), |stored| agent.resume(stored))?;
        images.into_iter().for_each(|image| agent.show(image));
        Ok(match server {
            Some(server) => job.run_with_server(server, &mut Some(agent)).await,
            None => job.run(tests, &mut Some(agent)).await,
        })
    };
    finish(with_job(gate, task, Kind::Editing, &events, work)?, &events)
}

/// Connects the model for that kind of task, and supervises the work.
pub(super) fn with_job<T>(
    gate: Arc<Gate>,
    task: String,
    kind: Kind,
    events: &Events,
    work: impl AsyncFnOnce(&Job) -> Result<T, Problem>,
) -> anyhow::Result<T> {
    let session = gate.session().clone();
    let work = async {
        let settings = routing::settings(&session.project, kind, &task);
        let model = run::connect(&session, &settings).await?;
        work(&Job { task, model, gate, events: events.clone() }).await
    };
    Ok(common::block_on(common::supervise(&session, work))??)
}

pub(super) fn open_gate(
    project: Project,
    task: &str,
    attendance: Attendance,
    events: &Events,
) -> Result<Arc<Gate>, Problem> {
    let events = events.clone();
    let notice = Arc::new(move |message| events(Event::Notice { message }));
    let session = Session::open(project, task, Caller::Model, attendance, notice)?;
    if session.project.settings.context.auto_context {
        session.read_index_ahead();
    }
    Ok(Arc::new(Gate::new(session)))
}

pub(super) fn finish(summary: Summary, events: &Events) -> anyhow::Result<Exit> {
    let code = summary.exit_code;
    events(Event::Result(Box::new(summary)));
    if code == 0 { Ok(Exit::Done) } else { Err(super::ExitWith(code).into()) }
}

/// Stdin is read only when asked for, so an open and silent pipe cannot hold a run up.
pub(super) fn read_task(words: &[String]) -> Result<String, Problem> {
    let read = |word: &String| if word == "-" { terminal::read_stdin() } else { Ok(word.clone()) };
    let task = words.iter().map(read).collect::<Result<Vec<_>, _>>()?.join(" ");
    if task.trim().is_empty() {
        return Err(Problem::usage("the task is empty")
            .hint("say what to do, as in: snapcontext \"fix the bug\" --test-loop"));
    }
    Ok(task.trim().to_owned())
}

pub(super) fn read_images(project: &Project, paths: &[PathBuf]) -> Result<Vec<Image>, Problem> {
    let read = |path: &PathBuf| {
        let whole = std::path::absolute(path).unwrap_or(path.clone());
        Image::read(&whole, &Secrets::of(project)?).map_err(|cause| {
            Problem::usage(format!("{} cannot be attached: {cause}", path.display()))
                .hint("--image takes a PNG, JPEG, GIF or WebP file of up to 3.75 MB")
        })
    };
    paths.iter().map(read).collect()
}

pub(super) fn require_files(project: &Project) -> Result<(), Problem> {
    let mut entries = std::fs::read_dir(&project.root).into_iter().flatten().flatten();
    let is_ours = |name: std::ffi::OsString| name == ".git" || name == ".snapcontext";
    if entries.all(|entry| is_ours(entry.file_name())) {
        return Err(Problem::usage(format!("the folder {} is empty", project.root.display()))
            .hint("run this inside a project, or add --new-project to start one here"));
    }
    Ok(())
}

async fn preview(
    gate: &Arc<Gate>,
    task: &str,
    tests: Option<TestCommand>,
    common: &Common,
) -> anyhow::Result<Exit> {
    let opening = Opening::build(gate, None, task, "").await?;
    let (tools, test_command) = (&opening.tools, tests.map(|tests| tests.line()));
    if common.json {
        terminal::print_json(&json!({
            "type": "result",
            "ok": true,
            "exit_code": 0,
            "system": opening.system,
            "tools": tools,
            "message": opening.blocks,
            "files": opening.files,
            "instructions": opening.instructions,
            "tokens": opening.tokens,
            "test_command": test_command,
        }));
        return Ok(Exit::Done);
    }
    let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
    terminal::print(&format!("== System prompt ==\n{}\n", opening.system));
    terminal::print(&format!("\n== Tools ==\n{}\n", names.join(", ")));
    terminal::print(&format!("\n== First message ==\n{}\n", opening.blocks.join("\n\n")));
    for file in &opening.files {
        terminal::progress(&format!("{}: {}", file.path, file.reasons.join("; ")));
    }
    if let Some(command) = test_command {
        terminal::progress(&format!(
            "a real run starts with `{command}`, and its failures steer this choice"
        ));
    }
    terminal::progress(&format!("about {} tokens; nothing was sent or changed", opening.tokens));
    Ok(Exit::Done)
}
