//! What is known of the served project: its verdict, plan, history and graph.

use axum::extract::{Path, State};

use super::error::ApiError;
use super::responses::{About, LastPlan, LastVerdict, PlanProgress, StepDiff, Steps};
use super::{Reply, Shared};
use crate::index::graph::{Graph, Overview};
use crate::platform::locked::Locked;
use crate::session::Session;
use crate::undo::{Entry, Reverted};
use crate::verify::{TestCommand, Verdict};
use crate::{plan, provider, queue};

const MOST_STEPS: usize = 200;

pub(super) async fn about(State(server): Shared) -> Reply<About> {
    let never_asks = server.setup.never_asks;
    let describe = move |Session { project, redactor, .. }: &Session| {
        let tests = TestCommand::find(project, "").ok().map(|tests| tests.line());
        Ok(About {
            name: project.root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            root: project.root.to_string_lossy().into_owned(),
            provider: provider::intended(&project.settings.model).map(|it| it.name),
            model: project.settings.model.model.clone(),
            test_command: tests.map(|line| redactor.redact(&line).into_owned()),
            confirms_edits: project.settings.run.confirm,
            may_ask: !never_asks,
        })
    };
    server.consult(describe).await
}

pub(super) async fn verdict(State(server): Shared) -> Reply<LastVerdict> {
    let judge = |Session { project, .. }: &Session| {
        let data = project.home.project_data(&project.root);
        Ok(LastVerdict { verdict: Verdict::last(&project.root, &data)? })
    };
    server.consult(judge).await
}

pub(super) async fn plan(State(server): Shared) -> Reply<LastPlan> {
    let read = |session: &Session| {
        let last = plan::State::last(&session.project).ok();
        Ok(LastPlan { plan: last.map(|it| PlanProgress { task: it.plan.task, steps: it.steps }) })
    };
    server.consult(read).await
}

pub(super) async fn graph(State(server): Shared) -> Reply<Overview> {
    let shared = server.clone();
    let draw = move |session: &Session| {
        let _alone = shared.drawing.locked();
        Ok(Graph::new(&session.open_index()?).overview())
    };
    server.consult(draw).await
}

pub(super) async fn steps(State(server): Shared) -> Reply<Steps> {
    let list = |session: &Session| {
        let newest: Vec<_> =
            session.turn.recorder.log()?.into_iter().rev().take(MOST_STEPS).collect();
        Ok(Steps { steps: newest })
    };
    server.consult(list).await
}

pub(super) async fn diff(State(server): Shared, Path(id): Path<u64>) -> Reply<StepDiff> {
    let show = move |session: &Session| {
        let is_secret = |path: &str| session.secrets.is_secret(&session.project.root.join(path));
        if step(session, id)?.step.changes.iter().any(|change| is_secret(&change.path)) {
            return Err(ApiError::forbidden("that step changed a secret file, so it is not shown"));
        }
        let diff = session.turn.recorder.diff(Some(id))?;
        Ok(StepDiff { diff: session.redactor.redact(&diff).into_owned() })
    };
    server.consult(show).await
}

pub(super) async fn revert(State(server): Shared, Path(id): Path<u64>) -> Reply<Reverted> {
    let undo = move |session: &Session| {
        step(session, id)?;
        Ok(queue::revert_steps(&session.project, vec![id])?)
    };
    server.consult(undo).await
}

fn step(session: &Session, id: u64) -> Result<Entry, ApiError> {
    let found = session.turn.recorder.log()?.into_iter().find(|entry| entry.step.id == id);
    found.ok_or_else(|| ApiError::missing(format!("there is no step {id}")))
}
