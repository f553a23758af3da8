//! `snapcontext --demo`

use std::sync::Arc;

use super::common::{self, Common};
use super::run;
use crate::agent::Event;
use crate::bench::demo;
use crate::bench::demo::{BuiltInCheck, ScriptedModel};
use crate::config::{Home, Layer, Project, Trust};
use crate::platform::problem::Exit;
use crate::run::Job;
use crate::session::Attendance;
use crate::verify::{TestCommand, Tests};
use crate::{provider, terminal};

const INTRODUCTION: &str = "this demo runs `snapcontext \"fix the bug\" --test-loop` on a \
temporary project. The model's replies are scripted; the index, loop, editor and test loop are \
real, and a check built into this program evaluates the edited code.";

pub fn run(common: &Common) -> anyhow::Result<Exit> {
    let scratch = tempfile::Builder::new().prefix("snapcontext-demo-").tempdir()?;
    let folder = scratch.path().canonicalize()?;
    let root = folder.join("shop");
    demo::create_project(&root)?;
    // A home of its own, so that the user's settings neither shape the demo nor are touched.
    let home = Home::at(folder.join("state"));
    let flags = common.with_switches(Layer::default());
    let project = Project::load(root.clone(), home, flags, Trust::AsSaved)?;
    let events = terminal::renderer(common.format(), &project.settings.run);
    events(Event::Notice { message: INTRODUCTION.into() });

    let gate = run::open_gate(project, demo::TASK, Attendance::Auto, &events)?;
    let session = gate.session().clone();
    let command = TestCommand::Given(demo::COMMAND.into());
    let tests = Tests::new(command, session.clone(), Arc::new(BuiltInCheck { root }));
    let model = Arc::new(ScriptedModel::default());
    let job = Job { task: demo::TASK.into(), model, gate, events: events.clone() };
    let mut agent = None;
    let (summary, installed) = common::block_on(common::supervise(&session, async {
        tokio::join!(
            job.run(Some(tests), &mut agent),
            provider::running_ollama(&session.project.settings.model)
        )
    }))?;
    let exit = run::finish(summary, &events);
    terminal::notice(&match installed.as_deref() {
        Some([model, ..]) => format!(
            "Ollama is running here with {model}. In a project of yours, try: \
             snapcontext \"fix the bug\" --test-loop --local"
        ),
        Some([]) => "Ollama is running here. Pull a model, then add --local to a task".into(),
        None => "to use a real model, run `snapcontext --init`".into(),
    });
    exit
}
