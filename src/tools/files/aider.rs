//! Hands an edit to an installed aider.
//!
//! Invariant: aider works on a private copy and is told "no" whenever it asks for more. Its result
//! is only a proposal, which takes the same way through the gate as any other edit.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::change::Target;
use crate::platform::text::Cut;
use crate::policy::Mode;
use crate::prompts::prompt;
use crate::session::Session;
use crate::tools::ToolError;
use crate::workspace::edit::{Edit, Scope};
use crate::workspace::text::LineEnd;

const TIME_LIMIT: Duration = Duration::from_secs(600);
/// These follow the user's options, and so override them.
const OPTIONS: &[&str] = &[
    "--no-git",
    "--no-auto-lint",
    "--no-auto-test",
    "--no-suggest-shell-commands",
    "--no-detect-urls",
    "--no-check-update",
    "--no-show-release-notes",
    "--no-show-model-warnings",
    "--no-analytics",
    "--no-pretty",
    "--no-fancy-input",
    "--encoding=utf-8",
    "--line-endings=lf",
    "--message-file=request.md",
];

/// The file's text as aider would have it.
pub(super) fn edit(
    session: &Session,
    target: &Target,
    edits: &[Edit],
) -> Result<String, ToolError> {
    let settings = &session.project.settings;
    let (before, request) = (LineEnd::Lf.apply(target.text()), request(edits));
    let holds_secret = |text: &String| session.redactor.redact(text) != *text;
    let refuse = |why: &str| Err(ToolError::Refused(format!("aider was not started: {why}")));
    if matches!(session.mode(), Mode::ReadOnly | Mode::Plan) {
        return refuse("this run is read-only");
    } else if settings.model.local {
        return refuse("--local cannot vouch for the model that it would use");
    } else if holds_secret(&before) || holds_secret(&request) {
        return refuse("the file holds a secret, which it would send to its model");
    }
    let options = shlex::split(settings.editor.aider_options.as_deref().unwrap_or_default());
    let Some(options) = options else { return refuse("--aider-options has an unclosed quote") };
    let program = which::which("aider").map_err(|_| {
        let fix = "install it with `pipx install aider-chat`, or use --editor builtin";
        ToolError::Failed(format!("aider is not on PATH; {fix}"))
    })?;

    let name = target.file.path().file_name().unwrap_or_default();
    let run = || -> io::Result<(String, String)> {
        let folder = tempfile::tempdir()?;
        let at = |name: &str| folder.path().join(name);
        // In a folder of its own, a file such as `.aider.conf.yml` is not read as settings.
        let copy = at("copy").join(name);
        fs::create_dir(at("copy"))?;
        fs::write(&copy, &before)?;
        fs::write(at("request.md"), &request)?;
        // At the end of its input, aider would take the default answer, which is yes.
        fs::write(at("answers"), "n\n".repeat(1000))?;
        let log = File::create(at("log"))?;

        let mut command = Command::new(program);
        // Both `--yes` and `--yes-always` would overrule the answers.
        command.args(options.iter().filter(|option| !option.starts_with("--yes")));
        command.args(OPTIONS).arg(&copy).current_dir(folder.path());
        command.env_remove("AIDER_YES_ALWAYS").env("TMPDIR", folder.path());
        command.stdin(File::open(at("answers"))?).stdout(log.try_clone()?).stderr(log);
        wait(spawn_confined(command, folder.path())?, session)?;
        Ok((fs::read_to_string(&copy)?, String::from_utf8_lossy(&fs::read(at("log"))?).into()))
    };
    let (after, log) =
        run().map_err(|error| ToolError::Failed(format!("aider failed: {error}")))?;
    if after == before {
        let ending = log.last_bytes(600).trim();
        return Err(ToolError::Failed(format!("aider changed nothing. Its last words:\n{ending}")));
    }
    Ok(after)
}

fn request(edits: &[Edit]) -> String {
    let mut request = format!("{}\n", prompt!(editor::aider));
    for Edit { old, new, scope } in edits {
        let change = match scope {
            Scope::Unique => prompt!(editor::aider_replace, old, new),
            Scope::All => prompt!(editor::aider_replace_all, old, new),
        };
        request += &format!("\n{change}\n");
    }
    request
}

fn wait(mut child: Child, session: &Session) -> io::Result<()> {
    let deadline = Instant::now() + TIME_LIMIT;
    while child.try_wait()?.is_none() {
        if session.turn.cancel.is_cancelled() || Instant::now() > deadline {
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Where the kernel offers Landlock, aider can write only to `folder` and to its own state, even
/// if its settings file says yes to everything.
#[cfg(target_os = "linux")]
fn spawn_confined(mut command: Command, folder: &Path) -> io::Result<Child> {
    use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

    let state = std::env::home_dir().unwrap_or_else(|| folder.to_owned()).join(".aider");
    let _ = fs::create_dir(&state);
    let writing = AccessFs::from_write(ABI::V3);
    let confine = || {
        let allowed = path_beneath_rules([folder, &state, Path::new("/dev/null")], writing);
        Ruleset::default().handle_access(writing)?.create()?.add_rules(allowed)?.restrict_self()
    };
    // The restriction binds the thread that asks for it, and what that thread starts.
    let spawn = || confine().map_err(io::Error::other).and_then(|_| command.spawn());
    thread::scope(|scope| scope.spawn(spawn).join())
        .unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))
}

#[cfg(not(target_os = "linux"))]
fn spawn_confined(mut command: Command, _folder: &Path) -> io::Result<Child> {
    command.spawn()
}
