//! `snapcontext bench context`

use std::num::NonZeroUsize;
use std::path::Path;

use serde::Serialize;

use crate::agent::context::Opening;
use crate::bench::context::{Fix, PastTree, fixes};
use crate::cli::common::{self, Common};
use crate::cli::flags::{Flags, ForBenchContext};
use crate::config::Project;
use crate::git;
use crate::index::{Index, Options};
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::run::{FrontEnd, Runner};
use crate::session::Attendance;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Use this many of the latest fixes
    #[arg(long, value_name = "N", default_value = "30")]
    commits: NonZeroUsize,
    /// Only list the fixes
    #[arg(long)]
    list: bool,
    /// Start each task without an index
    #[arg(long, conflicts_with = "list")]
    cold: bool,
    #[command(flatten)]
    flags: Flags<ForBenchContext>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Report<'a> {
    List { fixes: &'a [Fix] },
    Measured { tasks: usize, some: usize, all: usize, fixes: &'a [Trial<'a>] },
}

#[derive(Serialize)]
struct Trial<'a> {
    #[serde(flatten)]
    fix: &'a Fix,
    held: usize,
    tokens: u64,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<()> {
    let mut project = common.project(args.flags.layer())?;
    let top = git::find_top(&project.root).map(Path::to_owned).ok_or_else(|| {
        Problem::usage("this folder is not in a git repository")
            .hint("the tasks come from a repository's history, so run this in one")
    })?;
    let fixes = fixes(&top, args.commits.get())?;
    if fixes.is_empty() {
        let hint = "one has \"fix\" or the like in a title of five words, and changes a test and \
            at most 40 lines in one or two source files; a shallow clone may have none";
        return Err(Problem::failed("no commit here can serve as a task").hint(hint).into());
    }
    let title = |fix: &Fix| format!("{} {}", &fix.commit[..10], fix.task.escape_debug());
    if args.list {
        let lines: String = fixes.iter().map(|fix| title(fix) + "\n").collect();
        common.show(&Report::List { fixes: &fixes }, &lines);
        return Ok(());
    }
    let folder = tempfile::Builder::new().prefix("snapcontext-bench-").tempdir()?;
    project.root = folder.path().canonicalize()?;
    let tree = PastTree::new(&top, &project.root)?;
    let mut trials = Vec::new();
    let measured = fixes.iter().try_for_each(|fix| {
        tree.go_before(fix)?;
        let opening = first_request(&project, &fix.task, args)?;
        let held = fix.held_by(&opening.blocks.concat());
        terminal::progress(&format!("{held} of {}: {}", fix.places.len(), title(fix)));
        trials.push(Trial { fix, held, tokens: opening.tokens });
        anyhow::Ok(())
    });
    forget_index(&project);
    measured?;

    let tasks = trials.len();
    let some = trials.iter().filter(|trial| trial.held > 0).count();
    let all = trials.iter().filter(|trial| trial.held == trial.fix.places.len()).count();
    let share = |count: usize| format!("{count} ({:.0}%)", 100.0 * count as f32 / tasks as f32);
    let text = format!(
        "Of {tasks} past fixes, the first request held some of the changed lines in {}, and all \
         of them in {}.",
        share(some),
        share(all)
    );
    common.show(&Report::Measured { tasks, some, all, fixes: &trials }, &text);
    Ok(())
}

fn first_request(project: &Project, task: &str, args: &Args) -> anyhow::Result<Opening> {
    if args.cold {
        forget_index(project);
    } else {
        // A ranking reads the history, too.
        Index::of(project, Options::default())?.rank(task, 1);
    }
    let front_end = FrontEnd::new(super::notices());
    let gate = Runner::open(project.clone(), task, Attendance::Auto, front_end)?.new_gate();
    let building = common::supervise(gate.session(), Opening::build(&gate, None, task, ""));
    let opening = common::block_on(building)??;
    if gate.session().turn.cancel.is_cancelled() {
        return Err(Problem::interrupted().into());
    }
    Ok(opening)
}

fn forget_index(project: &Project) {
    crate::index::end_builds(std::time::Duration::ZERO);
    let cache = project.home.project_cache(&project.root);
    if cache.exists() {
        std::fs::remove_dir_all(cache).log_error();
    }
}
