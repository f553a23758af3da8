//! What a front end asks for, and what follows from that alone.

use super::server_loop::Pace;
use crate::agent::Stored;
use crate::config::{ModelSettings, Project};
use crate::plan::Source;
use crate::plan::team::ReviewOrder;
use crate::prompts::prompt;
use crate::provider::Image;
use crate::provider::routing::{self, Kind};

pub struct RunRequest {
    pub task: String,
    pub until: Until,
    pub strategy: Strategy,
    /// The conversation to go on with, in place of the runner's own.
    pub resume: Option<Stored>,
    pub images: Vec<Image>,
}

/// What ends a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// The model has replied to a message in a chat.
    Replied,
    /// The model has answered a question. Changes that it tried on the way do not matter.
    Answered,
    /// The same for a review.
    Reviewed,
    /// The model says that the task is finished.
    Finished,
    TestsPass,
    ServerIsClean(Pace),
}

/// Who does the work.
pub enum Strategy {
    /// One agent, or the team where the settings turn it on.
    Usual,
    OneAgent,
    Plan(Source),
    /// Only writes a plan.
    Draft,
    /// That many independent attempts.
    BestOf(u32),
    /// The advisor's role.
    Advisor,
    /// The reviewer's role, on a change.
    Review(ReviewOrder),
    /// No model: the tests run once.
    TestsOnly,
}

impl RunRequest {
    pub fn new(task: impl Into<String>, until: Until, strategy: Strategy) -> Self {
        Self { task: task.into(), until, strategy, resume: None, images: Vec::new() }
    }

    pub fn review(order: ReviewOrder) -> Self {
        let task = match &order.base {
            Some(base) => prompt!(advisor::review_branch, base),
            None => prompt!(advisor::review_uncommitted).into(),
        };
        Self::new(task, Until::Reviewed, Strategy::Review(order))
    }

    pub fn is_a_plan(&self, project: &Project) -> bool {
        match self.strategy {
            Strategy::Plan(_) => true,
            // The team can neither go on with a conversation nor see an image.
            Strategy::Usual => {
                project.settings.team.multi_agent
                    && matches!(self.until, Until::Finished | Until::TestsPass)
                    && self.resume.is_none()
                    && self.images.is_empty()
            }
            _ => false,
        }
    }

    pub(super) fn may_change_files(&self) -> bool {
        !matches!(self.until, Until::Answered | Until::Reviewed)
            && !matches!(self.strategy, Strategy::Draft)
    }

    /// The model that the request is routed to.
    pub fn model_settings(&self, project: &Project) -> ModelSettings {
        let (kind, task) = match (&self.strategy, self.until) {
            (Strategy::Draft, _) => (Kind::Planning, &*self.task),
            // A chat stays with one model whatever is said, so that its cached prefix holds.
            (_, Until::Replied) => (Kind::Chat, ""),
            (_, Until::Answered) => (Kind::Chat, &*self.task),
            (_, Until::Reviewed) => (Kind::Reasoning, &*self.task),
            (_, Until::Finished | Until::TestsPass | Until::ServerIsClean(_)) => {
                (Kind::Editing, &*self.task)
            }
        };
        routing::settings(project, kind, task)
    }

    /// Which variant of the user's prompt profiles applies.
    pub(super) fn prompt_variant(&self, project: &Project) -> Option<&'static str> {
        match (&self.strategy, self.until) {
            _ if self.is_a_plan(project) => None,
            (Strategy::Draft | Strategy::Advisor | Strategy::Review(_), _) => None,
            (Strategy::BestOf(_), _) | (_, Until::TestsPass) => Some("fix"),
            _ => Some("run"),
        }
    }
}
