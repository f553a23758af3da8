//! The flags that every subcommand takes, and the project that they lead to.

use std::path::PathBuf;
use std::sync::Arc;

use super::flags::{Flags, ForEveryCommand};
use super::log_file;
use super::worktree::{self, IfMissing};
use crate::config::{Home, Layer, Project, Trust};
use crate::platform::log;
use crate::platform::problem::Problem;
use crate::session::{Attendance, Session, claim_state};
use crate::terminal::Format;
use crate::{provider, terminal, workspace};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Every command")]
pub struct Common {
    /// The project's folder [default: the git root of the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Work in a git worktree beside the project, on the branch NAME
    #[arg(long, global = true, value_name = "NAME", require_equals = true)]
    worktree: Option<Option<String>>,
    /// Print JSON; for a run, one event a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Never prompt; refuse what would need a question
    #[arg(long, global = true)]
    pub auto: bool,
    /// Obey all of the project's own settings, for this run only
    #[arg(long, global = true)]
    trust_project: bool,
    #[command(flatten)]
    switches: Flags<ForEveryCommand>,
}

impl Common {
    /// Starts the log if the variable or the flag asks for one.
    pub fn start_log(&self) -> Result<(), Problem> {
        log_file::start_from_variable()?;
        if self.switches.has("debug") {
            log_file::start(LevelFilter::DEBUG);
        }
        Ok(())
    }

    /// From here on, the project is the one in the worktree that the flag names.
    pub fn enter_worktree(&mut self, missing: IfMissing) -> anyhow::Result<()> {
        let name = match self.worktree.clone() {
            None => return Ok(()),
            Some(Some(name)) => name,
            Some(None) if missing == IfMissing::Create => worktree::new_name(),
            Some(None) => return Err(Problem::usage("--worktree needs a name here").into()),
        };
        self.directory = Some(worktree::enter(&name, missing, self)?);
        self.worktree = Some(Some(name));
        Ok(())
    }

    /// A hint such as `snapcontext revert` would otherwise be followed in the wrong tree.
    pub fn remind_of_worktree(&self) {
        if let Some((name, root)) = self.worktree.clone().flatten().zip(self.directory.as_ref()) {
            let root = root.display();
            terminal::notice(&format!("this ran in {root}; other commands need --worktree {name}"));
        }
    }

    /// The command that goes on with a conversation.
    pub fn resuming(&self, conversation: &str) -> String {
        let mut words = vec!["snapcontext"];
        words.extend(self.worktree.iter().flatten().flat_map(|name| ["--worktree", name]));
        words.extend(["--resume", conversation]);
        shlex::try_join(words).unwrap_or_default()
    }

    /// Loads the settings, with a subcommand's own `flags` on top, and shows what was ignored.
    pub fn project(&self, flags: Layer) -> Result<Project, Problem> {
        self.project_at(self.root()?, flags)
    }

    pub fn project_at(&self, root: PathBuf, flags: Layer) -> Result<Project, Problem> {
        let flags = self.with_switches(flags);
        let home = Home::locate()?;
        claim_state(&home, &root)?.iter().for_each(|notice| terminal::warn(notice));
        let mut project = Project::load(root, home, flags, self.trust())?;
        project.warnings.extend(project.home.stand_in_warning());
        // A file or a variable can set `debug` too.
        if project.settings.run.debug {
            log_file::start(LevelFilter::DEBUG);
        }
        if log::is_on() {
            log::conceal(project.secret_values());
        }
        provider::obey_local_flag(&mut project);
        project.warnings.iter().for_each(|warning| terminal::warn(warning));
        Ok(project)
    }

    pub fn with_switches(&self, mut flags: Layer) -> Layer {
        flags.cover_with(&self.switches.layer());
        flags
    }

    pub fn names_a_project(&self) -> bool {
        self.directory.is_some() || self.trust_project
    }

    pub fn trust(&self) -> Trust {
        if self.trust_project { Trust::ForThisRun } else { Trust::AsSaved }
    }

    /// The same flags, as if the command had been given in `folder`.
    pub fn started_in(&self, folder: &std::path::Path) -> Self {
        let found = || folder.canonicalize().map_or(folder.into(), |it| workspace::find_root(&it));
        Self { directory: Some(self.directory.clone().unwrap_or_else(found)), ..self.clone() }
    }

    pub fn root(&self) -> Result<PathBuf, Problem> {
        let named = self.directory.as_deref();
        let folder = named.unwrap_or(".".as_ref());
        let unusable = |cause: String| {
            Problem::usage(format!("cannot work in {}: {cause}", folder.display()))
                .hint("name an existing folder with --directory")
        };
        let found = folder.canonicalize().map_err(|error| unusable(error.to_string()))?;
        if !found.is_dir() {
            return Err(unusable("it is not a folder".into()));
        }
        let root = if named.is_some() { found } else { workspace::find_root(&found) };
        claim_state(&Home::locate()?, &root)?.iter().for_each(|notice| terminal::warn(notice));
        Ok(root)
    }

    /// Prints a report in the form that was asked for.
    pub fn show(&self, json: &impl serde::Serialize, text: &str) {
        if self.json { terminal::print_json(json) } else { terminal::print(text) }
    }

    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { Format::Plain }
    }

    pub fn attendance(&self) -> Attendance {
        match terminal::Terminal::open() {
            _ if self.auto => Attendance::Auto,
            Some(terminal) => Attendance::Person(Box::new(terminal)),
            None => Attendance::Nobody,
        }
    }
}

/// Runs asynchronous work. One thread is enough, since blocking work has a pool of its own.
pub fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // An unanswered prompt or a background index must not hold up the exit.
    runtime.shutdown_background();
    Ok(result)
}

/// Runs `work` with Ctrl-C and SIGTERM cancelling the session, and leaves no process behind.
pub async fn supervise<T>(session: &Arc<Session>, work: impl Future<Output = T>) -> T {
    let interrupt = CancellationToken::new();
    let signals = terminal::cancel_on_signal(interrupt.clone());
    let result = crate::run::supervise(session, &interrupt, work).await;
    signals.abort();
    result
}
