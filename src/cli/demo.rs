//! `snapcontext --demo`

use std::sync::Arc;

use super::common::{self, Common};
use super::run;
use crate::agent::Event;
use crate::bench::demo;
use crate::bench::demo::{BuiltInCheck, ScriptedModel};
use crate::config::{Home, Layer, Project, Trust};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::run::{FrontEnd, RunRequest, Runner, Strategy, Until};
use crate::session::Attendance;
use crate::{provider, terminal};

const INTRODUCTION: &str = "this demo runs `snapcontext \"fix the bug\" --test-loop` on a \
temporary project. The model is scripted, and cheats at first. The index, loop, editor and proof are \
real, and a check built into this program evaluates the edited code.";

pub fn run(common: &Common) -> anyhow::Result<Exit> {
    if common.names_a_project() {
        let problem = Problem::usage("the demo works in a temporary project of its own");
        return Err(problem.hint("leave out --directory and --trust-project").into());
    }
    let scratch = tempfile::Builder::new().prefix("snapcontext-demo-").tempdir()?;
    let folder = scratch.path().canonicalize()?;
    let root = folder.join("shop");
    demo::create_project(&root)?;
    // A home of its own, so that the user's settings neither shape the demo nor are touched.
    let home = Home::at(folder.join("state"));
    let flags = common.with_switches(Layer::default());
    let mut project = Project::load(root.clone(), home, flags, Trust::AsSaved)?;
    project.settings.run.test_command = Some(demo::COMMAND.into());
    // The built-in check runs no command, so the proof need not start a sandbox.
    project.settings.sandbox.sandbox = Some(false);
    let events = terminal::renderer(common.format(), &project.settings.run);
    events(Event::Notice { message: INTRODUCTION.into() });

    let request = RunRequest::new(demo::TASK, Until::TestsPass, Strategy::OneAgent);
    let front_end = FrontEnd {
        model: Some(Arc::new(ScriptedModel::default())),
        test_runner: Some(Arc::new(BuiltInCheck { root })),
        ..FrontEnd::new(events.clone())
    };
    let mut runner = Runner::open_for(&request, project, Attendance::Auto, front_end)?;
    let session = runner.session().clone();
    let (summary, installed) = common::block_on(common::supervise(&session, async {
        tokio::join!(runner.run(request), provider::running_ollama(&session.project.settings.model))
    }))?;
    let exit = run::finish(summary?, &events);
    terminal::notice(&match installed.as_deref() {
        Some([model, ..]) => format!(
            "Ollama is running here with {model}. In a project of yours, try: \
             snapcontext \"fix the bug\" --test-loop --local"
        ),
        Some([]) => "Ollama is running here. Pull a model, then add --local to a task".into(),
        None => "to use a real model, run `snapcontext --init`".into(),
    });
    Ok(exit)
}
