//! Times what a run does besides waiting for the model, on the user's own project.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::agent::light;
use crate::config::Project;
use crate::index::{Index, Options, syntax_errors};
use crate::platform::problem::Problem;
use crate::policy::Secrets;
use crate::provider::{self, estimate_tokens};
use crate::tools::{Gate, off_thread};
use crate::undo::{Recorder, Scope};
use crate::verify::TestCommand;
use crate::workspace::edit::{self, Edit};
use crate::workspace::text;

const TIME_FOR_A_COMMAND: Duration = Duration::from_secs(60);

#[derive(Serialize)]
pub struct Phase {
    pub name: &'static str,
    /// `None` when it failed.
    pub milliseconds: Option<f64>,
    pub detail: String,
}

impl Phase {
    fn since(started: Instant, name: &'static str, outcome: Result<String, String>) -> Self {
        let milliseconds = outcome.is_ok().then(|| started.elapsed().as_micros() as f64 / 1000.0);
        Self { name, milliseconds, detail: outcome.unwrap_or_else(|why| why) }
    }
}

/// Changes no file of the project. The cold figures come from a temporary state folder.
pub async fn run(gate: &Arc<Gate>, task: &str) -> Result<Vec<Phase>, Problem> {
    let (project, task) = (gate.session().project.clone(), task.to_owned());
    let measuring = off_thread(move || Ok(on_disk(&project, &task)?));
    let measured = gate.session().turn.cancel.run_until_cancelled(measuring).await;
    let mut phases = measured.ok_or_else(Problem::interrupted)??;
    for (name, detail) in
        [("sandbox, first command", "start and snapshot"), ("sandbox, next command", "")]
    {
        let started = Instant::now();
        let ran = gate.run_command("true", TIME_FOR_A_COMMAND).await;
        phases.push(Phase::since(
            started,
            name,
            ran.map(|_| detail.into()).map_err(|why| why.to_string()),
        ));
    }
    if gate.session().turn.cancel.is_cancelled() { Err(Problem::interrupted()) } else { Ok(phases) }
}

fn on_disk(project: &Project, task: &str) -> anyhow::Result<Vec<Phase>> {
    let state = tempfile::Builder::new().prefix("snapcontext-bench-").tempdir()?;
    let (secrets, options) = (Secrets::of(project)?, Options::of(project)?);
    let open = || Index::open(&project.root, state.path(), &secrets, options.clone());
    let (mut phases, mut started) = (Vec::new(), Instant::now());
    let mut lap = |name, outcome| {
        phases.push(Phase::since(started, name, outcome));
        started = Instant::now();
    };
    lap("index, cold", Ok(format!("{} file(s)", open()?.paths().count())));
    let index = open()?;
    lap("index, warm", Ok(String::new()));
    let ranking = index.rank(task, project.settings.context.max_files.get());
    lap("rank", Ok(format!("{} file(s) for {task:?}", ranking.files.len())));
    let is_light = provider::expects_light(&project.settings.model);
    let pack = index.pack(&ranking, light::first_request_tokens(project, is_light));
    lap("pack", Ok(format!("about {} tokens", estimate_tokens(&pack.text))));
    let mut paths = ranking.files.iter().map(|file| file.path.as_str()).chain(index.paths());
    let edited = paths.find_map(|path| edit_in_memory(path, &index.text(path)?));
    lap("edit and syntax check", edited.ok_or_else(|| "there is no text file".into()));
    let command = TestCommand::find(project, task);
    lap("find the tests", Ok(command.map_or_else(|problem| problem.message, |it| it.line())));
    let recorder = Recorder::new(&project.root, &state.path().join("data"), task);
    for name in ["snapshot, cold", "snapshot, warm"] {
        let taken = recorder.begin(name, Scope::Tree).and_then(|step| recorder.finish(step));
        lap(name, taken.map(|_| String::new()).map_err(|error| format!("{error:#}")));
    }
    Ok(phases)
}

fn edit_in_memory(path: &str, content: &str) -> Option<String> {
    let old = content.lines().max_by_key(|line| line.len())?;
    let edit = Edit { old, new: &format!("{old} "), scope: edit::Scope::All };
    let edited = edit::apply(content.as_bytes(), &text::decode(content.as_bytes())?, edit).ok()?;
    std::hint::black_box(syntax_errors(path.as_ref(), &edited.after.text));
    Some(format!("{path}, in memory"))
}
