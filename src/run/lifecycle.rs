//! Opens, interrupts and closes a session, for a run and for what a person does by hand.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::config::Project;
use crate::git;
use crate::platform::problem::Problem;
use crate::session::{Attendance, Caller, Notice, Session};
use crate::tools::{Gate, HookRunner};
use crate::verify::work::Item;

/// A gate for calls that a person makes, with no model. `title` names them in the undo history.
pub fn open_by_hand(
    project: Project,
    title: &str,
    attendance: Attendance,
    notice: Notice,
) -> Result<Gate, Problem> {
    Session::open(project, title, Caller::Person, attendance, notice).map(Gate::new)
}

/// Call before the first change: switches to `--branch`, and checks the item of `--work`.
pub fn enter(project: &Project) -> Result<(), Problem> {
    if project.settings.git.git_commit {
        git::check_for_commits(&project.root)?;
    }
    if let Some(branch) = &project.settings.git.branch {
        git::switch_branch(&project.root, branch, project.into())?;
    }
    Item::bound(project).map(drop)
}

/// Does `work` until it ends or `interrupt` comes, and leaves no process of the session behind.
pub async fn supervise<T>(
    session: &Arc<Session>,
    interrupt: &CancellationToken,
    work: impl Future<Output = T>,
) -> T {
    let work_and_close = async {
        let result = work.await;
        close(session).await;
        result
    };
    interruptible(session, interrupt, work_and_close).await
}

/// The work is cancelled rather than dropped, so that a step under way is still recorded. The
/// session has a token of its own, since its time limit must not reach the caller.
pub async fn interruptible<T>(
    session: &Session,
    interrupt: &CancellationToken,
    work: impl Future<Output = T>,
) -> T {
    let mut work = Box::pin(work);
    tokio::select! {
        biased;
        () = interrupt.cancelled() => session.turn.cancel.cancel(),
        result = &mut work => return result,
    }
    work.await
}

pub(super) async fn close(session: &Arc<Session>) {
    crate::tools::review_background(session).await;
    HookRunner::of(session).end_session().await;
    session.close().await;
}
