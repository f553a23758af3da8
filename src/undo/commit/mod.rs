//! Commits of a step's changes alone.
//!
//! The commit is built on HEAD by a three-way merge per file, so the user's staged and unstaged
//! work stays out of it, even within the same file.

mod blobs;
mod hooks;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::Serialize;

pub use hooks::RunHook;

use super::byproducts::ByProducts;
use super::journal::{Record, StepKind, Transition};
use super::pending::Scope;
use super::recorder::{Recorder, net_effect};
use super::revert::{Reverted, name_steps};
use crate::git::Programs;
use crate::git::objects::ObjectId;
use crate::git::write::Git;
use crate::workspace::rel_path::name_some;
use blobs::Draft;
use hooks::Hooks;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Committed {
    /// `None` when nothing was left to commit.
    pub commit: Option<String>,
    pub notices: Vec<String>,
}

impl Recorder {
    /// Commits the steps of this run that no commit holds yet. After an error they wait for the
    /// next call.
    pub fn commit(
        &self,
        message: &str,
        programs: Programs,
        run_hook: &RunHook,
    ) -> Result<Committed> {
        if self.waiting().is_empty() {
            return Ok(Committed::default());
        }
        let git = Git::open(&self.journal.root, programs)?;
        let _turn = self.journal.turn("committing")?;
        let mut steps = self.waiting();
        let mut draft = self.draft(&git, &net_effect(&steps))?;
        if draft.is_empty() {
            self.settle(&steps, None)?;
            return Ok(Committed { commit: None, notices: draft.notices() });
        }

        let hooks = Hooks::find(&git);
        let mut message = message.to_owned();
        if hooks.any_before() {
            message =
                self.as_step("commit hooks", || hooks.run_before(&draft, &message, run_hook))??;
            // What a formatter did to the step's own files belongs in its commit.
            let own: BTreeSet<_> = net_effect(&steps).into_iter().map(|it| it.path).collect();
            steps = self.waiting();
            let mut net = net_effect(&steps);
            net.retain(|transition| own.contains(&transition.path));
            draft = self.draft(&git, &net)?;
        }
        let mut committed = publish(&git, &draft, &message)?;
        self.settle(&steps, committed.commit.as_deref())?;
        if committed.commit.is_some()
            && hooks.any_after()
            && let Err(error) = self.as_step("post-commit hook", || hooks.run_after(run_hook))?
        {
            committed.notices.push(format!("{error:#}"));
        }
        Ok(committed)
    }

    /// Does what follows a commit, for a process that was killed right after it committed the
    /// steps that wait on top of `parent`. Returns that commit, if there is one.
    pub fn finish_commit(
        &self,
        parent: Option<&str>,
        programs: Programs,
    ) -> Result<Option<String>> {
        let git = Git::open(&self.journal.root, programs)?;
        let parent = parent.map(str::parse::<ObjectId>).transpose()?;
        let Some(head) = git.objects.head()?.filter(|head| Some(*head) != parent) else {
            return Ok(None);
        };
        let steps = self.waiting();
        let net = net_effect(&steps);
        // HEAD may have moved for another reason.
        if !self.draft(&git, &net)?.is_empty() {
            return Ok(None);
        }
        let by_products = ByProducts::load(&self.journal)?;
        git.wait_for_index()?;
        Draft::new(&git, parent, &self.journal, &net, &by_products)?.update_index(&git)?;
        let recorded = steps.iter().find_map(|step| step.commit.clone());
        let commit = recorded.unwrap_or_else(|| head.to_string());
        self.settle(&steps, Some(&commit))?;
        Ok(Some(commit))
    }

    /// Adds the inverse of those reverted steps whose commits are on the current branch. Like
    /// `git revert`, it runs no pre-commit or commit-msg hook.
    pub fn commit_revert(&self, reverted: &Reverted, programs: Programs) -> Result<Committed> {
        let records = self.journal.records(reverted.reverted[0] - 1)?;
        let (own, mut undone): (Vec<_>, Vec<_>) =
            records.into_iter().partition(|it| it.id == reverted.step.id);
        undone.retain(|it| reverted.reverted.contains(&it.id) && it.commit.is_some());
        if undone.is_empty() {
            self.settle(&own, None)?;
            return Ok(Committed::default());
        }
        let git = Git::open(&self.journal.root, programs)?;
        let _turn = self.journal.turn("committing")?;
        undone.retain(|it| it.commit.as_deref().is_some_and(|commit| git.is_on_branch(commit)));
        let mut inverse = net_effect(&undone);
        inverse.iter_mut().for_each(|it| std::mem::swap(&mut it.before, &mut it.after));
        let ids: Vec<u64> = undone.iter().map(|record| record.id).collect();
        let message = format!("revert: {}\n", name_steps(&ids));
        let committed = publish(&git, &self.draft(&git, &inverse)?, &message)?;
        self.settle(&own, committed.commit.as_deref())?;
        Ok(committed)
    }

    /// A commit message for the steps that wait: the task, then what each step was.
    pub fn describe_waiting(&self) -> String {
        let subject = crate::git::subject(&self.task, 66);
        let whole = if subject == self.task { String::new() } else { format!("\n{}\n", self.task) };
        let line = |record: Record| format!("\nStep {}: {}", record.id, record.heading.label);
        let steps: String = self.waiting().into_iter().map(line).collect();
        format!("step: {subject}\n{whole}{steps}\n")
    }

    fn waiting(&self) -> Vec<Record> {
        let progress = self.progress();
        progress.records.iter().filter(|it| !progress.settled.contains(&it.id)).cloned().collect()
    }

    fn settle(&self, steps: &[Record], commit: Option<&str>) -> Result<()> {
        self.progress().settled.extend(steps.iter().map(|record| record.id));
        for step in steps.iter().filter(|_| commit.is_some()) {
            self.journal.rewrite(&Record { commit: commit.map(str::to_owned), ..step.clone() })?;
        }
        Ok(())
    }

    fn draft(&self, git: &Git, transitions: &[Transition]) -> Result<Draft> {
        let mut by_products = ByProducts::load(&self.journal)?;
        for record in self.progress().records.iter().filter(|it| it.heading.kind == StepKind::Edit)
        {
            record.transitions.iter().for_each(|it| by_products.forget(&it.path));
        }
        Draft::new(git, git.objects.head()?, &self.journal, transitions, &by_products)
    }

    fn as_step<T>(&self, label: &str, work: impl FnOnce() -> T) -> Result<T> {
        let pending = self.begin(label, Scope::Tree)?;
        let result = work();
        self.finish(pending)?;
        Ok(result)
    }
}

fn publish(git: &Git, draft: &Draft, message: &str) -> Result<Committed> {
    let mut notices = draft.notices();
    if draft.is_empty() {
        return Ok(Committed { commit: None, notices });
    }
    if message.trim().is_empty() {
        bail!("the commit message is empty");
    }
    git.wait_for_index()?;
    let commit = git.commit(draft.parent, draft.tree(git)?, message)?;
    if let Err(error) = draft.update_index(git) {
        notices.push(format!(
            "git's index could not follow the commit ({error:#}); `git reset` these paths: {}",
            name_some(&draft.paths())
        ));
    }
    Ok(Committed { commit: Some(commit.to_string()), notices })
}
