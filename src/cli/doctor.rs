//! `snapcontext doctor`: what works here, what does not, and the fix for each.

use std::env;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;

use super::common::{self, Common};
use super::flags::{Flags, ForDoctor};
use super::reports::DoctorReport;
use crate::config::{DatabaseSettings, Project};
use crate::index::{Index, Options};
use crate::memory::Store;
use crate::platform::stop::Exit;
use crate::terminal;
use crate::verify::TestCommand;

const LITTLE_ROOM: u64 = 100 << 20;
const NO_ROOM: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// First set a damaged memory store aside, and discard this project's index
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    flags: Flags<ForDoctor>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub health: Health,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// A feature is lost, but a run can go ahead.
    Warning,
    Failed,
}

impl Check {
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, health: Health::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name, health: Health::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub fn failed(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { health: Health::Failed, ..Self::warning(name, detail, fix) }
    }
}

async fn checks(project: &Project) -> Vec<Check> {
    let mut checks = Vec::new();
    checks.extend(super::init::doctor_checks(project).await);
    checks.extend(super::xpu::doctor_check(&project.settings.model).await);
    checks.push(state(project));
    checks.push(git(project));
    checks.extend(super::sandbox::checks(project).await);
    checks.extend(super::permissions::checks(project));
    checks.push(test_command(project));
    checks.extend(super::set_up::checks(project));
    checks.push(browser(project));
    checks.extend(super::graph::doctor_checks(project));
    checks.extend(super::mcp::server_checks(project).await);
    checks.extend(database(project).await);
    checks
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let checks = match common.project(args.flags.layer()) {
        Ok(project) => {
            if args.repair {
                repair(&project)?;
            }
            common::block_on(checks(&project))?
        }
        Err(problem) if common.json => return Err(problem.into()),
        Err(problem) => return Err(anyhow::Error::from(problem).context("the settings are broken")),
    };
    let healthy = checks.iter().all(|check| check.health != Health::Failed);
    if common.json {
        terminal::print_json(&DoctorReport { ok: healthy, checks: &checks });
    } else {
        checks.iter().for_each(show);
    }
    Ok(if healthy { Exit::Done } else { Exit::NotDone })
}

fn repair(project: &Project) -> anyhow::Result<()> {
    Store::of(project, Arc::new(|notice| terminal::warn(&notice))).repair()?;
    Index::of(project, Options::default())?.discard().context("cannot remove the index")?;
    terminal::progress("The memory store was checked, and the index will be built anew.");
    Ok(())
}

fn show(check: &Check) {
    let mark = match check.health {
        Health::Ok => "ok",
        Health::Warning => "warn",
        Health::Failed => "FAIL",
    };
    terminal::print(&format!("{mark:<5}{:<18}{}", check.name, check.detail));
    if let Some(fix) = &check.fix {
        terminal::print(&format!("{:<23}fix: {fix}", ""));
    }
}

fn state(project: &Project) -> Check {
    let (usual, used) = (project.home.path(), project.home.writable());
    for folder in [&used, &project.root] {
        let Some(free) = crate::platform::free_bytes(folder).filter(|free| *free < LITTLE_ROOM)
        else {
            continue;
        };
        let detail =
            format!("the disk of {} is full: {} MB are free", folder.display(), free >> 20);
        let fix =
            "free some space; `snapcontext revert --prune` and `snapcontext sandbox clean` help";
        let check = Check::warning("state", detail, fix);
        return if free < NO_ROOM { Check { health: Health::Failed, ..check } } else { check };
    }
    if usual == used {
        return Check::ok("state", usual.display().to_string());
    }
    let detail = format!("{} is not writable, so {} stands in", usual.display(), used.display());
    Check::warning("state", detail, "set SNAPCONTEXT_HOME to a folder that lasts")
}

async fn database(project: &Project) -> Option<Check> {
    let url = DatabaseSettings::without_password(project.settings.database.db_url.as_ref()?);
    Some(match crate::tools::database::probe(project).await {
        Ok(()) => Check::ok("database", url),
        Err(fault) => Check::warning("database", fault, "start the database, or correct db_url"),
    })
}

fn git(project: &Project) -> Check {
    let top = crate::git::find_top(&project.root);
    match (top.map(|top| (top, crate::git::objects::Objects::open(top))), which::which("git")) {
        (None, git) => Check::warning(
            "git",
            "not a repository: undo works, commits and git diffs do not",
            if git.is_ok() { "run `git init`" } else { "install git, and run `git init`" },
        ),
        (Some((_, Err(error))), _) => Check::failed(
            "git",
            format!("the repository cannot be read: {}", error.root_cause()),
            "run `git status` to see why",
        ),
        (Some(_), Err(_)) => {
            Check::warning("git", "git is not on PATH: the agent cannot run it", "install git")
        }
        (Some((top, _)), Ok(_)) => Check::ok("git", top.join(".git").display().to_string()),
    }
}

fn browser(project: &Project) -> Check {
    match crate::browser::find(project) {
        Ok(program) => Check::ok("browser", program.display().to_string()),
        Err(problem) => {
            Check::warning("browser", problem.message, problem.hint.unwrap_or_default())
        }
    }
}

fn test_command(project: &Project) -> Check {
    const NAME: &str = "test command";
    let command = match TestCommand::find(project, "") {
        Ok(command) => command,
        Err(problem) => {
            return Check::warning(NAME, problem.message, problem.hint.unwrap_or_default());
        }
    };
    let TestCommand::Detected(suites) = &command else { return Check::ok(NAME, command.line()) };
    let missing = suites.iter().find_map(|suite| {
        let folder = project.root.join(&suite.folder);
        let is_missing = |it: &String| which::which_in(it, env::var_os("PATH"), &folder).is_err();
        suite.programs().into_iter().find(is_missing)
    });
    match missing {
        None => Check::ok(NAME, command.line()),
        Some(program) => Check::warning(
            NAME,
            format!("`{}` needs {program}, which was not found", command.line()),
            format!("install {program}, or name another command with --test-command CMD"),
        ),
    }
}
