//! `snapcontext [run] "task"`

use std::io::IsTerminal;
use std::path::PathBuf;

use super::common::{self, Common};
use super::flags::{Flags, ForRun};
use crate::agent::{Conversations, Event, Events, Summary};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Secrets;
use crate::provider::Image;
use crate::run::server_loop::{ONLY_ERRORS, Pace};
use crate::run::{FrontEnd, RunRequest, Runner, Strategy, Until};
use crate::session::Attendance;
use crate::terminal;

const ASK_FOR_TESTS: [&str; 6] = [
    "test_command",
    "lint_command",
    "require_proof",
    "allow_old_failures",
    "may_change_tests",
    "hunk_check_seconds",
];
const OTHER_LOOPS: [&str; 5] =
    ["test_loop", "test-command", "lint-command", "best_of", "multi-agent"];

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
    #[arg(long, value_name = "FILE", conflicts_with_all = ["best_of", "multi-agent"])]
    image: Vec<PathBuf>,
    /// Make N independent attempts, and keep the smallest whose tests pass
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=32))]
    #[arg(conflicts_with_all = ["go_on", "resume", "multi-agent"])]
    best_of: Option<u32>,
    /// Go on with this project's last conversation
    #[arg(long = "continue", short = 'c', group = "earlier", conflicts_with = "preview")]
    go_on: bool,
    /// Go on with a conversation from `snapcontext history`
    #[arg(long, short, value_name = "ID", group = "earlier", conflicts_with = "preview")]
    resume: Option<String>,
    /// Go on in a copy of that conversation
    #[arg(long, requires = "earlier")]
    fork: bool,
    /// Name the conversation, for --resume
    #[arg(long, conflicts_with_all = ["best_of", "multi-agent", "preview"])]
    name: Option<String>,
    /// Send piped input along with the task, and never open the chat
    #[arg(long, short)]
    print: bool,
    /// Show what would be sent, and change nothing
    #[arg(long)]
    preview: bool,
    /// Write a Markdown summary, with the proof's receipt, to this file
    #[arg(long, value_name = "FILE", conflicts_with = "preview")]
    summary: Option<PathBuf>,
    /// Start a project in an empty folder
    #[arg(long)]
    new_project: bool,
    #[command(flatten)]
    flags: Flags<ForRun>,
}

impl Args {
    pub fn is_a_sentence(&self) -> bool {
        self.task.first().is_some_and(|word| word.contains(' '))
    }

    /// A flag that only the test loop uses asks for it.
    fn wants_tests(&self) -> bool {
        self.test_loop || ASK_FOR_TESTS.iter().any(|key| self.flags.has(key))
    }

    /// `None` when no server loop was asked for.
    fn pace(&self, common: &Common) -> Result<Option<Pace>, Problem> {
        if self.manual_loop && !matches!(common.attendance(), Attendance::Person(_)) {
            return Err(Problem::usage(
                "--manual-loop asks you, which takes a terminal and no --auto",
            )
            .hint("--server-loop asks nothing"));
        }
        let wants_server = self.server_loop || self.flags.has("server_command");
        if wants_server && (self.wants_tests() || self.best_of.is_some()) {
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
        _ if args.print => read_task(&with_piped_input(&args.task))?,
        _ => read_task(&args.task)?,
    };
    let project = super::trust::project_for_work(common, args.flags.layer())?;
    if !args.new_project {
        require_files(&project)?;
    }
    let images = read_images(&project, &args.image)?;
    let conversations = Conversations::of(&project);
    let resume = match &args.resume {
        Some(id) => Some(conversations.open(id)?),
        None => args.go_on.then(|| conversations.last()).transpose()?,
    };
    let name = args.name.as_deref();
    let resume = resume.map(|it| super::history::take_up(&project, it, args.fork, name));
    let resume = resume.transpose()?;
    let until = match pace {
        Some(pace) => Until::ServerIsClean(pace),
        None if args.wants_tests() => Until::TestsPass,
        None => Until::Finished,
    };
    let strategy = match args.best_of {
        Some(attempts) => Strategy::BestOf(attempts),
        // The team keeps no conversation that could have a name.
        None if args.preview || name.is_some() => Strategy::OneAgent,
        None => Strategy::Usual,
    };
    let request = RunRequest { task, until, strategy, resume, images };
    if request.is_a_plan(&project) {
        return super::plan::carry_out(request, project, args.summary.as_deref(), common);
    }
    let mut events = terminal::renderer(common.format(), &project.settings.run);
    if common.format() == terminal::Format::Plain && !project.settings.chat.plain {
        events = terminal::with_countdown(events);
    }
    let front_end = FrontEnd::new(events.clone());
    let mut runner = Runner::open_for(&request, project, common.attendance(), front_end)?;
    if args.preview {
        return common::block_on(super::preview::show(&runner, &request, &args.image, common))?;
    }
    if let Some(name) = name.filter(|_| request.resume.is_none()) {
        conversations.give_name(&runner.conversation.promise_id(), name)?;
    }
    let title = runner.session().redactor.redact(&request.task).into_owned();
    let summary = run_until_signal(&mut runner, request)?;
    if let Some(file) = &args.summary {
        super::summary_file::publish(&terminal::summary_page(&title, &summary), Some(file));
    }
    Ok(finish(summary, &events))
}

/// Ctrl-C and SIGTERM interrupt the run.
pub(super) fn run_until_signal(
    runner: &mut Runner,
    request: RunRequest,
) -> anyhow::Result<Summary> {
    let session = runner.session().clone();
    Ok(common::block_on(common::supervise(&session, runner.run(request)))??)
}

pub(super) fn finish(summary: Summary, events: &Events) -> Exit {
    let exit = summary.stop.exit();
    events(Event::Result(Box::new(summary)));
    exit
}

fn with_piped_input(words: &[String]) -> Vec<String> {
    let mut words = words.to_vec();
    let is_piped =
        words.is_empty() && !std::io::stdin().is_terminal() || crate::platform::has_piped_input();
    if is_piped && words.iter().all(|word| word != "-") {
        words.last_mut().into_iter().for_each(|last| last.push_str("\n\n"));
        words.push("-".into());
    }
    words
}

/// Stdin is read only when asked for, so an open and silent pipe cannot hold a run up.
pub(super) fn read_task(words: &[String]) -> Result<String, Problem> {
    let read = |word: &String| if word == "-" { terminal::read_stdin() } else { Ok(word.clone()) };
    let task = words.iter().map(read).collect::<Result<Vec<_>, _>>()?.join(" ");
    if task.trim().is_empty() {
        return Err(Problem::usage("the task is empty")
            .hint("say what to do, as in: snapcontext \"fix the bug\" --test-loop"));
    }
    if words.iter().all(|word| word != "-") && crate::platform::has_piped_input() {
        terminal::warn("piped input is not read; to send it, add `-` after the task");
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
