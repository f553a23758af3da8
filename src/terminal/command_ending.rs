//! What is left on the screen of a command that has ended: its last lines, and its status.

const LINES_OF_A_SUCCESS: usize = 3;
const LINES_OF_A_FAILURE: usize = 6;

#[derive(Debug, PartialEq)]
pub(super) struct Ending<'a> {
    pub printed: Vec<&'a str>,
    /// After a failure also what explains it, such as a denial by the sandbox.
    pub status: Vec<&'a str>,
}

/// `None` for a tool that runs no command. A sub-agent's name may come before the tool's.
pub(super) fn of<'a>(tool: &str, ok: bool, output: &'a str) -> Option<Ending<'a>> {
    if !tool.ends_with("run_command") && !tool.ends_with("command_status") {
        return None;
    }
    let mut printed: Vec<&str> = output.lines().filter(|it| !it.trim().is_empty()).collect();
    let at = printed.iter().rposition(|line| line.starts_with('[') && line.ends_with(']'));
    let mut status = printed.split_off(at.unwrap_or(printed.len().saturating_sub(1)));
    if ok {
        status.truncate(1);
    }
    printed.retain(|line| *line != "(no output)");
    let most = if ok { LINES_OF_A_SUCCESS } else { LINES_OF_A_FAILURE };
    printed.drain(..printed.len().saturating_sub(most));
    Some(Ending { printed, status })
}
