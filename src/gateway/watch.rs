//! Follows a task for its conversation: progress in one message that is edited, each question,
//! and the outcome.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::github::PullRequest;
use super::message::{Message, Place, Slot};
use super::tasks::Origin;
use super::{Gateway, Service, report};
use crate::agent::Summary;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::queue::{Asked, Status, Task, TaskEvent};
use crate::session::Answer;
use crate::terminal;

const LINES_OF_PROGRESS: usize = 8;
/// The earlier start may have written a moment ago, and services allow one message a second.
const PAUSE_AFTER_RESTART: Duration = Duration::from_secs(1);

impl Gateway {
    /// Takes up the tasks whose outcome an earlier start did not deliver.
    pub(super) fn resume(self: &Arc<Self>) -> Result<(), Problem> {
        let is_owed = |it: Origin| !it.is_delivered && self.account(it.place.service).is_some();
        for task in self.queue.list(usize::MAX)?.into_iter().rev() {
            if Origin::of(&task).is_some_and(is_owed) {
                let gateway = self.clone();
                self.spawn(async move {
                    tokio::time::sleep(PAUSE_AFTER_RESTART).await;
                    gateway.watch(&task.id, Slot::New).await;
                });
            }
        }
        Ok(())
    }

    pub(super) async fn watch(&self, id: &str, first: Slot<'_>) {
        let Ok(task) = self.queue.task(id) else { return };
        let Some(origin) = Origin::of(&task) else { return };
        if matches!(first, Slot::First) || !task.status.is_final() {
            self.follow(&task, &origin.place, first).await;
        }
        if let Some(task) = self.queue.task(id).ok().filter(|task| task.status.is_final()) {
            terminal::progress(&format!("task {id}: {}", task.status.word()));
            self.conclude(&task, origin).await;
        }
    }

    async fn follow(&self, task: &Task, place: &Place, first: Slot<'_>) {
        let id = &task.id;
        let Ok(mut follower) = self.queue.follow(id, 0) else { return };
        let progress = |lines: &VecDeque<String>| {
            let status = self.queue.task(id).map_or(task.status, |task| task.status);
            let headline = match status.is_final() {
                true => format!("Task {id} has ended."),
                false => report::state(id, status),
            };
            Message::new(headline, Vec::from_iter(lines.iter().cloned()).join("\n"))
        };
        let pace = Duration::from_secs(if place.service == Service::Github { 30 } else { 4 });
        let mut lines = VecDeque::new();
        let mut shown = progress(&lines);
        let mut card = self.send(place, first, shown.clone()).await;
        let (mut due, mut has_ended) = (Instant::now() + pace, false);
        while !has_ended {
            tokio::select! {
                entry = follower.next() => match entry {
                    None => has_ended = true,
                    Some(entry) => {
                        match entry.event() {
                            Some(TaskEvent::Question { asked, .. }) => {
                                self.ask(id, place, &asked).await;
                            }
                            Some(TaskEvent::Run(event)) => lines.extend(report::activity(&event)),
                            Some(TaskEvent::Answered { .. }) | None => {}
                        }
                        lines.drain(..lines.len().saturating_sub(LINES_OF_PROGRESS));
                        continue;
                    }
                },
                () = sleep_until(due) => {}
            }
            let now = progress(&lines);
            if let Some(known) = card.clone().filter(|_| now != shown) {
                // One that cannot be edited, since someone deleted it perhaps, is given up.
                card = self.send(place, Slot::Edit(&known), now.clone()).await.and(card);
            }
            (shown, due) = (now, Instant::now() + pace);
        }
    }

    async fn ask(&self, id: &str, place: &Place, asked: &Asked) {
        let is_open = self.queue.task(id).is_ok_and(|task| task.questions.contains(asked));
        if is_open && self.send(place, Slot::New, report::question(id, asked)).await.is_none() {
            let why = format!("it could not be shown on {}; it may be too large", place.service);
            self.queue.answer(id, asked.id, Answer::No(Some(why))).log_error();
        }
    }

    async fn conclude(&self, task: &Task, mut origin: Origin) {
        let summary = task.summary.clone().unwrap_or_default();
        let mut headline = vec![report::state(&task.id, task.status)];
        headline.extend(report::verdict(&summary));
        let mut details = report::details(&summary);
        let mut reason_to_keep = None;
        match self.propose(task, &origin, &summary).await {
            // After a crash nothing says what it had changed, so only the clone holds that.
            Ok(None) if task.status == Status::Interrupted && origin.base.is_some() => {
                headline.push("Its unfinished work is kept on the gateway's machine.".into());
                reason_to_keep = Some("it was interrupted".to_owned());
            }
            Ok(None) => {}
            Ok(Some(number)) => headline.push(format!("The change is in pull request #{number}.")),
            Err(problem) => {
                headline.push("No pull request could be opened.".into());
                details = format!("error: {problem}\n{details}");
                reason_to_keep = Some(problem.to_string());
            }
        }
        if let Some(why) = &reason_to_keep {
            let folder = task.request.folder.display();
            terminal::warn(&format!("task {}: {why}; its work is kept in {folder}", task.id));
        }
        let mut outcome = Message::new(headline.join(" "), details);
        let copy = outcome.clone();
        if origin.place.service == Service::Github {
            outcome.body = report::for_github(&outcome.body);
        }
        let slot = match &origin.checkout {
            Some(it) if origin.is_review_of_this_place && summary.ok => Slot::Review(&it.commit),
            _ => Slot::New,
        };
        if self.send(&origin.place, slot, outcome).await.is_none() {
            return;
        }
        (origin.is_delivered, origin.place.interaction) = (true, None);
        self.queue.set_origin(&task.id, origin.stored()).log_error();
        if let Some(checkout) = origin.checkout.filter(|_| reason_to_keep.is_none()) {
            self.checkouts.remove(&checkout.name).await;
        }
        let chat = self.account(Service::Telegram).and_then(|account| account.get("chat_id"));
        if let Some(chat) = chat.filter(|_| origin.place.service != Service::Telegram) {
            self.send(&Place::new(Service::Telegram, chat.to_owned()), Slot::New, copy).await;
        }
    }

    /// Opens the pull request of an issue's task; a draft, unless the task succeeded.
    async fn propose(
        &self,
        task: &Task,
        origin: &Origin,
        summary: &Summary,
    ) -> Result<Option<u64>, Problem> {
        let (Some(checkout), Some(base), Status::Done | Status::Failed) =
            (&origin.checkout, &origin.base, task.status)
        else {
            return Ok(None);
        };
        let (github, issue) = (self.github()?, &origin.place.conversation);
        let (title, branch) = (&origin.title, format!("snapcontext/issue-{issue}-{}", task.id));
        let (message, remote) = (format!("{title}\n\nFor issue #{issue}."), github.remote());
        let pushed = self.checkouts.push(checkout, &summary.changes, &message, &remote, &branch);
        let Some(tree) = pushed.await? else { return Ok(None) };
        let tested = summary.tests.as_ref().and_then(|it| it.verdict.as_ref()?.tree_sha.as_ref());
        let verdict = match report::verdict(summary) {
            None => "No tests were run, so this change is not verified.".to_owned(),
            Some(verdict) if tested == Some(&tree) => {
                format!("{verdict} That is this commit's tree.")
            }
            Some(verdict) => format!("{verdict} This commit's tree is another, so run them again."),
        };
        let details = report::for_github(&report::details(summary));
        let description = Message::new(format!("Closes #{issue}.\n\n{verdict}\n"), details);
        let description = description.made_safe(&self.redactor, Service::Github)?;
        let wanted =
            PullRequest { title, branch: &branch, base, description, is_draft: !summary.is_done() };
        github.open(wanted).await.map(Some)
    }
}
