//! How an editor helps its user to a key.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    AuthMethod, AuthMethodAgent, AuthMethodTerminal, ClientCapabilities,
};

use crate::config::Project;
use crate::editor::with_hint;
use crate::platform::problem::Problem;
use crate::provider;

const STORED_KEY: &str = "stored-key";

pub(super) fn methods(client: &ClientCapabilities) -> Vec<AuthMethod> {
    // Editors said so in `_meta` before the protocol had a field for it.
    let said_earlier = client.meta.as_ref().and_then(|meta| meta.get("terminal-auth"));
    let has_terminal = client.auth.terminal || said_earlier.is_some_and(|it| *it == true);
    let login = AuthMethodTerminal::new("login", "Set up a provider")
        .description("Pick a provider, test its key and store it")
        .args(vec!["--login".into()]);
    let stored = AuthMethodAgent::new(STORED_KEY, "Use a key that is set up")
        .description("From `snapcontext init`, or a variable such as ANTHROPIC_API_KEY");
    let login = has_terminal.then_some(AuthMethod::Terminal(login));
    login.into_iter().chain([AuthMethod::Agent(stored)]).collect()
}

/// Succeeds if the settings lead to a model.
pub(super) async fn authenticate(
    method: &str,
    project: Result<Project, Problem>,
) -> Result<(), Error> {
    if method != STORED_KEY {
        let problem = Problem::usage(format!("`{method}` is no method to authenticate with"));
        return Err(super::error(&problem.hint(format!("use `{STORED_KEY}`"))));
    }
    let project = project.map_err(|problem| super::error(&problem))?;
    let checked = provider::check_settings(&project.settings.model).await;
    checked.map_err(|error| required(&error.into()))
}

/// The error on which an editor offers the methods.
pub(super) fn required(problem: &Problem) -> Error {
    let mut error = Error::auth_required();
    error.message = with_hint(problem);
    error
}
