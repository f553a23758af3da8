//! `snapcontext graph OPERATION TARGET...`

use std::collections::BTreeMap;
use std::sync::Arc;

use super::common::{self, Common};
use super::doctor::Check;
use super::flags::{Flags, ForGraph};
use crate::config::Project;
use crate::index::graph::{Direction, EdgeKind, Graph, Operation, Question, render};
use crate::index::{Index, Language};
use crate::lsp::ServerKind;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::session::Attendance;
use crate::terminal;

/// How many files `doctor` looks at to learn the project's languages.
const SAMPLED_FILES: usize = 5000;

#[derive(clap::Args)]
pub struct Args {
    operation: Operation,
    /// Name, Type.method, PATH, PATH::Name or PATH:LINE[:COLUMN]. `impact` defaults to the
    /// uncommitted files
    targets: Vec<String>,
    /// How many edges to follow, 1 to 6 [default: 3 for impact, 6 for path, else 1]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// For impact, imports and neighbors
    #[arg(long)]
    direction: Option<Direction>,
    /// Follow only these edges
    #[arg(long, alias = "edge-kinds", value_delimiter = ',', ignore_case = true)]
    kinds: Vec<EdgeKind>,
    /// The most results to show [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    lsp: Flags<ForGraph>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Dot,
    Mermaid,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let Args { operation, targets, depth, direction, kinds, limit, format, lsp } = args;
    let project = common.project(lsp.layer())?;
    let notice = Arc::new(|text: String| terminal::notice(&text));
    let gate = crate::run::open_by_hand(project, "graph", Attendance::Auto, notice)?;
    let session = gate.session().clone();
    let format = if common.json { Format::Json } else { format };
    let mut question = Question { operation, targets, depth, direction, kinds, limit };

    let asker = session.clone();
    let ask = move || -> anyhow::Result<String> {
        let index = asker.open_index()?;
        question.targets.iter_mut().for_each(|target| from_current_folder(target, &index));
        if operation == Operation::Impact && question.targets.is_empty() {
            question.targets = uncommitted(&index)?;
        }
        let answer = Graph::new(&index).answer(&question, asker.language_servers())?;
        Ok(match format {
            Format::Text => render::text(&answer),
            Format::Json => render::json(&answer).to_string(),
            Format::Dot => render::dot(&answer),
            Format::Mermaid => render::mermaid(&answer),
        })
    };
    let asked =
        async { session.turn.cancel.run_until_cancelled(tokio::task::spawn_blocking(ask)).await };
    let Some(text) = common::block_on(common::supervise(&session, asked))? else {
        return Ok(Exit::Interrupted);
    };
    terminal::print(&session.redactor.redact(&text??));
    Ok(Exit::Done)
}

/// A path typed in a subfolder means the file there, if there is one.
fn from_current_folder(target: &mut String, index: &Index) {
    let path = target.split(':').next().unwrap_or_default();
    let found = crate::platform::expand_home(path)
        .canonicalize()
        .ok()
        .filter(|_| path.contains(['.', '/']));
    if let Some(inside) =
        found.as_deref().and_then(|it| it.strip_prefix(index.root()).ok()?.to_str())
    {
        *target = format!("{inside}{}", &target[path.len()..]);
    }
}

fn uncommitted(index: &Index) -> Result<Vec<String>, Problem> {
    let changed = || {
        let repository = git2::Repository::discover(index.root()).ok()?;
        let mut options = git2::StatusOptions::new();
        let statuses = repository
            .statuses(Some(options.include_untracked(true).recurse_untracked_dirs(true)))
            .ok()?;
        let top = repository.workdir()?.canonicalize().ok()?;
        let inside = |entry: git2::StatusEntry| {
            let path = top.join(str::from_utf8(entry.path_bytes()).ok()?);
            Language::of_path(&path)?;
            Some(path.strip_prefix(index.root()).ok()?.to_str()?.to_owned())
        };
        Some(
            statuses
                .iter()
                .filter_map(inside)
                .filter(|path| index.text(path).is_some())
                .collect::<Vec<_>>(),
        )
    };
    changed().filter(|paths| !paths.is_empty()).ok_or_else(|| {
        Problem::usage("git shows no uncommitted code to start from")
            .hint("name a symbol or a file")
    })
}

/// One check for each language of the project that has a known server.
pub fn doctor_checks(project: &Project) -> Vec<Check> {
    const NAME: &str = "language server";
    let files = ignore::Walk::new(&project.root).flatten().take(SAMPLED_FILES);
    let kinds: BTreeMap<_, _> = files
        .filter_map(|file| ServerKind::of(file.path()))
        .map(|kind| (kind.name, kind))
        .collect();
    let check = |kind: &ServerKind| match kind.find() {
        None => Check::warning(
            NAME,
            format!("{}: none on PATH; only --lsp needs one", kind.name),
            kind.install,
        ),
        Some((program, _)) if kind.is_placeholder(&program) => Check::warning(
            NAME,
            format!("{}: {} does not start", kind.name, program.display()),
            kind.install,
        ),
        Some((program, _)) if project.settings.lsp.lsp && !project.trusted => {
            let detail =
                format!("{}: {} starts only in a trusted project", kind.name, program.display());
            Check::warning(NAME, detail, "run `snapcontext trust`")
        }
        Some((program, _)) => Check::ok(NAME, format!("{}: {}", kind.name, program.display())),
    };
    let checks: Vec<_> = kinds.into_values().map(check).collect();
    if checks.is_empty() { vec![Check::ok(NAME, "no file here would use one")] } else { checks }
}
