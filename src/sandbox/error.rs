use std::path::PathBuf;

use crate::platform::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SandboxError {
    /// No sandbox could start, for the reason given. The command did not run.
    #[error("no sandbox is available: {0}")]
    Unavailable(String),
    #[error("the sandbox stopped while the command was running: {0}")]
    Lost(String),
    #[error("the sandbox's setup command failed: {0}")]
    Setup(String),
    #[error("the folder {} does not exist", .0.display())]
    NoFolder(PathBuf),
    #[error("the command could not start: {0}")]
    Start(String),
    #[error("port {port} cannot be forwarded: {cause}")]
    Port { port: u16, cause: String },
    #[error(transparent)]
    Settings(#[from] Problem),
}

impl From<SandboxError> for Problem {
    fn from(error: SandboxError) -> Self {
        let hint = match error {
            SandboxError::Settings(problem) => return problem,
            SandboxError::Unavailable(_) => {
                "nothing was run; `snapcontext doctor` shows the fix, and \
                 --disposable-environment runs everything unconfined on a throwaway machine"
            }
            SandboxError::Lost(_) => "run it again: the next command gets a new sandbox",
            SandboxError::Setup(_) => "correct --sandbox-setup, or `sandbox_setup` in the settings",
            SandboxError::NoFolder(_) => "it was deleted or moved; name a folder that exists",
            SandboxError::Start(_) => "shorten the command, or put it in a script file",
            SandboxError::Port { .. } => "free that port, or use another",
        };
        Self::failed(error.to_string()).hint(hint)
    }
}
