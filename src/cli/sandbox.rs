//! `snapcontext sandbox`

mod grants;

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::common::{self, Common};
use super::doctor::Check;
use super::flags::{Flags, ForSandboxRun};
use super::reports::SandboxReport;
use super::{ExitWith, explain};
use crate::config::{BackendChoice, Layer, Project};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Secrets;
use crate::sandbox::{self, BackendKind, Finished, Placement, Sandbox, Status, Stream, Streams};
use crate::terminal;

/// As timeout(1) has it.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run a command in the sandbox, and return its exit code
    Run(RunArgs),
    /// Say whether a command would run directly or contained, and run nothing
    Explain(explain::Args),
    /// Let this project's commands reach something more
    #[command(subcommand)]
    Grant(grants::Subject),
    /// Take a grant back
    #[command(subcommand)]
    Revoke(grants::Subject),
    /// List this project's grants
    Grants,
    /// Remove leftover containers, and this project's session and private caches
    Clean,
}

#[derive(clap::Args)]
struct RunArgs {
    /// A command line quoted as one argument, or a program and its arguments
    #[arg(required = true, value_name = "COMMAND")]
    words: Vec<String>,
    /// Let this command use the network
    #[arg(long)]
    network: bool,
    /// Time limit
    #[arg(long, value_name = "SECONDS", default_value = "3600")]
    timeout: NonZeroU64,
    #[command(flatten)]
    flags: Flags<ForSandboxRun>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    match args.action {
        Action::Run(args) => run_contained(&args, common),
        Action::Explain(args) => explain::run(args, common),
        Action::Grant(subject) => grants::grant(subject, common),
        Action::Revoke(subject) => grants::revoke(subject, common),
        Action::Grants => grants::list(common),
        Action::Clean => clean(common),
    }
}

fn open(project: &Project) -> Result<Sandbox, Problem> {
    let (settings, notice) = (&project.settings, Arc::new(|text: String| terminal::notice(&text)));
    let secrets = Secrets::of(project)?;
    Ok(Sandbox::new(
        &project.root,
        &settings.run.add_dirs,
        &project.home,
        &settings.sandbox,
        &secrets,
        notice,
    ))
}

fn run_contained(args: &RunArgs, common: &Common) -> anyhow::Result<Exit> {
    let mut flags = args.flags.layer();
    flags.set("sandbox", Some(true));
    flags.set("disposable_environment", Some(false));
    let project = common.project(flags)?;
    let line = command_line(&args.words, &project)?;
    let (sandbox, cancel) = (open(&project)?, CancellationToken::new());
    let placement =
        if args.network { Placement::ContainedWithNetwork } else { Placement::Contained };
    let (streams, mut is_unread) =
        (if common.json { Streams::Merged } else { Streams::Apart }, false);
    let pass_on = |stream, bytes: &[u8]| {
        let is_written = match stream {
            _ if common.json => true,
            Stream::Stdout => terminal::write_stdout(bytes),
            Stream::Stderr => io::stderr().write_all(bytes).is_ok(),
        };
        if !is_written {
            is_unread = true;
            cancel.cancel();
        }
    };
    let finished = common::block_on(async {
        let _signals = terminal::cancel_on_signal(cancel.clone());
        let finished = match sandbox.start(&line, placement, streams, &cancel).await {
            Ok(running) => {
                running.finish(Duration::from_secs(args.timeout.get()), &cancel, pass_on).await
            }
            Err(error) => Err(error),
        };
        sandbox.shutdown().await;
        finished
    })?;
    let finished = finished.map_err(Problem::from)?;
    if is_unread { Ok(Exit::Done) } else { Err(ExitWith(conclude(&finished, common)).into()) }
}

/// The line, made to start in the current folder where that is part of the project.
fn command_line(words: &[String], project: &Project) -> Result<String, Problem> {
    let unquotable = |error| Problem::usage(format!("the command cannot be run: {error}"));
    let line = match words {
        [line] if line.trim().is_empty() => return Err(Problem::usage("the command is empty")),
        [line] => line.clone(),
        _ => shlex::try_join(words.iter().map(String::as_str)).map_err(unquotable)?,
    };
    let here = std::env::current_dir().unwrap_or_default();
    match here.strip_prefix(&project.root).ok().and_then(|folder| folder.to_str()) {
        None | Some("") => Ok(line),
        Some(folder) => {
            Ok(format!("cd ./{} || exit; {line}", shlex::try_quote(folder).map_err(unquotable)?))
        }
    }
}

fn conclude(finished: &Finished, common: &Common) -> u8 {
    let code = match finished.status {
        Status::Exited(code) => u8::try_from(code).unwrap_or(1),
        Status::Signalled(signal) => u8::try_from(128 + signal).unwrap_or(1),
        Status::TimedOut => TIMED_OUT,
        Status::Cancelled => Exit::Interrupted as u8,
    };
    if common.json {
        terminal::print_json(&SandboxReport::Finished {
            exit_code: code,
            status: finished.status.to_string(),
            output: &finished.output,
            omitted_bytes: finished.omitted,
            denial: finished.denial.as_ref().map(ToString::to_string),
        });
    } else if let Some(denial) = &finished.denial {
        terminal::notice(&format!("in the sandbox, {denial}; {}", denial.hint()));
    }
    if matches!(finished.status, Status::TimedOut | Status::Signalled(_)) {
        terminal::error(&format!("the command did not finish: {}", finished.status));
    }
    code
}

fn clean(common: &Common) -> anyhow::Result<Exit> {
    let project = common.project(Layer::default())?;
    let cleaned = common::block_on(sandbox::clean(&project.home, &project.root))?;
    let containers = match &cleaned.docker_error {
        Some(cause) => format!("No container was looked for: {cause}"),
        None => format!("Containers removed: {}", cleaned.containers),
    };
    common.show(&cleaned, &format!("{containers}. This project's private caches are cleared."));
    Ok(Exit::Done)
}

/// For `doctor`: the sandbox in force, and each guarantee that it cannot give.
pub async fn checks(project: &Project) -> Vec<Check> {
    const NAME: &str = "sandbox";
    let settings = &project.settings.sandbox;
    if settings.disposable_environment {
        let detail =
            "none: the environment is declared disposable, so every command runs unconfined";
        return vec![Check::warning(
            NAME,
            detail,
            "unset disposable_environment on a machine that you keep",
        )];
    }
    let probed = match open(project) {
        Ok(sandbox) => {
            let backend = sandbox.backend().await;
            sandbox.shutdown().await;
            backend.map_err(Problem::from)
        }
        Err(problem) => Err(problem),
    };
    let backend = match probed {
        Ok(backend) => backend,
        Err(problem) => {
            let fix = match std::env::consts::OS {
                _ if settings.sandbox == Some(false) => {
                    "leave out --no-sandbox, or unset SNAPCONTEXT_SANDBOX"
                }
                "windows" => "start Docker Desktop, or run SnapContext inside WSL",
                _ => {
                    "start Docker or Podman, or allow user namespaces; until then each command needs approval"
                }
            };
            let profile = namespaces().filter(|_| problem.message.contains("apparmor"));
            return [Check::warning(NAME, problem.message, fix)]
                .into_iter()
                .chain(profile)
                .collect();
        }
    };
    let mut detail = backend.description;
    let was_second = cfg!(target_os = "linux") && settings.sandbox_backend == BackendChoice::Auto;
    if was_second && backend.kind == BackendKind::Native {
        let cause = sandbox::docker_error().await;
        detail += &format!(
            "; Docker: {}",
            cause.as_deref().unwrap_or("it failed the probe (see --sandbox-backend docker)")
        );
    }
    if cfg!(windows) {
        detail += "; inside WSL, commands would use your own toolchain";
    }
    let gaps = backend.gaps.into_iter().map(|gap| Check::ok("sandbox limit", gap));
    let profile = namespaces().filter(|_| backend.kind == BackendKind::Fenced);
    std::iter::once(Check::ok(NAME, detail)).chain(gaps).chain(profile).collect()
}

#[cfg(target_os = "linux")]
fn namespaces() -> Option<Check> {
    let detail = "the full sandbox needs them; on Ubuntu, this AppArmor profile allows them";
    Some(Check::warning("user namespaces", detail, sandbox::apparmor_remedy()?))
}

#[cfg(not(target_os = "linux"))]
fn namespaces() -> Option<Check> {
    None
}
