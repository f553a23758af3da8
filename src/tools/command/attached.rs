//! A command that the user typed, on the user's own terminal.

use std::ffi::OsString;

use futures_util::future::BoxFuture;

use crate::sandbox::process::shell_command;
use crate::sandbox::{Finished, SandboxError, prepare_for_host};
use crate::session::{Attendance, Session};

/// `None` unless the person has lent their terminal for this call.
pub(super) fn start<'a>(
    session: &'a Session,
    line: &str,
) -> Option<BoxFuture<'a, Result<Finished, SandboxError>>> {
    let Attendance::Person(person) = &session.turn.attendance else { return None };
    let mut shell = shell_command(line);
    shell.current_dir(&session.project.root);
    prepare_for_host(&mut shell, &session.project.settings.sandbox.pass_variables);
    // Our keys stay out, but pagers, editors and prompts are wanted here.
    let replaced = shell.get_envs().filter(|(_, value)| value.is_some());
    let replaced: Vec<OsString> = replaced.map(|(name, _)| name.to_owned()).collect();
    for name in replaced {
        match std::env::var_os(&name) {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    person.run_on_terminal(shell)
}
