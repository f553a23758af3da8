//! Turns a command into a task of the queue: what to do, and in which folder.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checkout::{Checkout, Remote};
use super::command::Work;
use super::dispatch::Incoming;
use super::github::Issue;
use super::message::Place;
use super::settings::as_text;
use super::{Gateway, text};
use crate::platform::digest;
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::queue::{Kind, Request, Task};
use crate::verify::TestCommand;

const LONGEST_QUOTE: usize = 8_000;
const LONGEST_DIFF: usize = 40_000;

/// Stored with a task, so that a later start can report on it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub place: Place,
    /// What `/status` shows.
    pub title: String,
    pub checkout: Option<Checkout>,
    /// The branch that a pull request with its changes is for.
    pub base: Option<String>,
    pub is_review_of_this_place: bool,
    pub is_delivered: bool,
}

impl Origin {
    const KEY: &str = "gateway_v1";

    pub fn of(task: &Task) -> Option<Self> {
        Self::deserialize(&task.request.origin[Self::KEY]).ok()
    }

    pub fn of_task_in(task: &Task, place: &Place) -> Option<Self> {
        Self::of(task).filter(|origin| origin.place.is_same_conversation(place))
    }

    pub fn stored(&self) -> Value {
        json!({Self::KEY: self})
    }
}

struct Draft {
    kind: Kind,
    text: String,
    origin: Origin,
    /// Of its clone, should it need one.
    name: String,
}

impl Gateway {
    /// Returns the task's id.
    pub(super) async fn submit(&self, incoming: &Incoming, work: &Work) -> Result<String, Problem> {
        let origin = Origin {
            place: incoming.place.clone(),
            title: String::new(),
            checkout: None,
            base: None,
            is_review_of_this_place: false,
            is_delivered: false,
        };
        let name = digest::short(&incoming.key);
        let mut draft = Draft { kind: Kind::Tests, text: String::new(), origin, name };
        let submitting = async {
            self.prepare(&mut draft, work, incoming.issue.as_ref()).await?;
            let clone = draft.origin.checkout.as_ref().map(|it| self.checkouts.folder_of(it));
            let request = Request {
                text: draft.text.clone(),
                kind: draft.kind,
                clone_of: clone.is_some().then(|| self.root.clone()),
                folder: clone.unwrap_or_else(|| self.root.clone()),
                auto: self.is_auto,
                origin: draft.origin.stored(),
                key: Some(incoming.key.clone()),
                ..Request::default()
            };
            Ok(self.queue.submit(request).await?.id)
        };
        let outcome: Result<String, Problem> = submitting.await;
        if outcome.is_err() {
            self.checkouts.remove(&draft.name).await;
        }
        outcome
    }

    async fn prepare(
        &self,
        draft: &mut Draft,
        work: &Work,
        issue: Option<&Issue>,
    ) -> Result<(), Problem> {
        match (work, issue) {
            (Work::PullRequest(number), _) => self.review(draft, *number, "").await,
            (Work::Task(_, focus), Some(issue)) if issue.is_pull_request => {
                draft.origin.is_review_of_this_place = true;
                self.review(draft, issue.number, focus).await
            }
            (Work::Task(kind, wish), Some(issue)) => self.address(draft, *kind, wish, issue).await,
            (Work::Task(kind, wish), None) => {
                (draft.kind, draft.origin.title) = (*kind, self.title(wish));
                draft.text = match kind {
                    Kind::Review => {
                        prompt!(gateway::review_project, wish, report = prompt!(gateway::report))
                    }
                    _ => wish.clone(),
                };
                Ok(())
            }
            (Work::Tests(branch), _) => self.test(draft, branch.as_deref(), issue).await,
        }
    }

    async fn address(
        &self,
        draft: &mut Draft,
        kind: Kind,
        wish: &str,
        issue: &Issue,
    ) -> Result<(), Problem> {
        let reference = format!("refs/heads/{}", issue.default_branch);
        let checkout =
            self.checkouts.make(&draft.name, &self.github()?.remote(), &reference).await?;
        let wish = match (wish, kind) {
            (_, Kind::Review) => prompt!(gateway::review_issue, wish),
            ("", _) => prompt!(gateway::resolve_issue).to_owned(),
            _ => wish.to_owned(),
        };
        draft.text = format!("{wish}\n\n{}", quote("issue", &issue.title, &issue.body));
        // A pull request should carry a verdict wherever there can be one.
        let project = self.queue.options().project(&self.root, &Default::default())?;
        let project = project.in_clone(self.checkouts.folder_of(&checkout));
        let has_tests = TestCommand::find(&project, &draft.text).is_ok();
        draft.kind = if kind == Kind::Run && has_tests { Kind::TestLoop } else { kind };
        draft.origin.base = (!kind.is_read_only()).then(|| issue.default_branch.clone());
        (draft.origin.title, draft.origin.checkout) = (self.title(&issue.title), Some(checkout));
        Ok(())
    }

    async fn review(&self, draft: &mut Draft, number: u64, focus: &str) -> Result<(), Problem> {
        let github = self.github()?;
        let (remote, pull) = (github.remote(), github.get(&format!("pulls/{number}")).await?);
        let head = format!("refs/pull/{number}/head");
        let checkout = self.checkouts.make(&draft.name, &remote, &head).await?;
        let diff = self.checkouts.diff(&checkout, &remote, &as_text(&pull["base"]["ref"])).await?;
        let shown = text::head(&diff, LONGEST_DIFF);
        let rest = if shown.len() < diff.len() { prompt!(gateway::diff_cut) } else { "" };
        let about = quote("pull request", &as_text(&pull["title"]), &as_text(&pull["body"]));
        draft.text = prompt!(
            gateway::review_pull_request,
            focus,
            report = prompt!(gateway::report),
            about,
            diff = shown,
            cut = rest
        );
        (draft.kind, draft.origin.checkout) = (Kind::Review, Some(checkout));
        draft.origin.title = format!("review of pull request {number}");
        Ok(())
    }

    /// On GitHub a branch is the repository's. In a chat it is the project's, if it has it.
    async fn test(
        &self,
        draft: &mut Draft,
        branch: Option<&str>,
        issue: Option<&Issue>,
    ) -> Result<(), Problem> {
        draft.origin.title = self.title(&format!("tests {}", branch.unwrap_or_default()));
        let reference = match (branch, issue) {
            (Some(branch), _) => format!("refs/heads/{branch}"),
            (None, Some(it)) if it.is_pull_request => format!("refs/pull/{}/head", it.number),
            (None, Some(it)) => format!("refs/heads/{}", it.default_branch),
            (None, None) => return Ok(()),
        };
        let local = Remote::holding(&self.root, &reference).filter(|_| issue.is_none());
        let remote = local.or_else(|| Some(self.github.as_ref()?.remote()));
        let remote = remote.ok_or_else(|| Problem::failed("the project has no such branch"))?;
        draft.origin.checkout = Some(self.checkouts.make(&draft.name, &remote, &reference).await?);
        Ok(())
    }

    fn title(&self, text: &str) -> String {
        text::title(&self.redactor.redact(text))
    }
}

fn quote(what: &str, title: &str, body: &str) -> String {
    let lines = title.lines().chain(text::head(body, LONGEST_QUOTE).lines());
    let quoted: String = lines.flat_map(|line| ["\n> ", line]).collect();
    prompt!(gateway::quote, what, quoted)
}
