//! Has the Architect write a plan, and the user accept it.

use std::sync::Arc;

use super::Plan;
use super::team::{RoleAgent, Team, Workplace};
use crate::agent::Event;
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::prompts::prompt;
use crate::session::{Answer, Attendance, Detail, Question};
use crate::tools::off_thread;
use crate::verify::TestCommand;

const REPAIRS: usize = 2;
/// A saved plan may be longer.
const MOST_STEPS: usize = 20;

pub enum Decision {
    Accept,
    Reject,
    /// The Architect is to change it as these words say.
    Revise(String),
    /// The user changed it by hand.
    Edited(Plan),
}

/// Puts a plan to the user. It may block.
pub type Review = Arc<dyn Fn(&Plan) -> Decision + Send + Sync>;

pub struct Planner<'a> {
    team: &'a Arc<Team>,
    agent: RoleAgent,
}

impl<'a> Planner<'a> {
    pub async fn draft(
        team: &'a Arc<Team>,
        task: &str,
        discussion: &str,
    ) -> Result<(Self, Plan), Problem> {
        let tests = match TestCommand::find(&team.session().project, task) {
            Ok(command) => prompt!(plan::tests, command = command.line()),
            Err(_) => prompt!(plan::no_tests).into(),
        };
        let workplace = Workplace { gate: team.gate.clone(), events: team.events_of("architect") };
        let mut request = prompt!(plan::draft, tests, task);
        if !discussion.is_empty() {
            let discussion = team.session().redactor.redact(discussion);
            request = format!("{}\n\n{request}", prompt!(plan::discussion, discussion));
        }
        let mut agent = team.spawn_role(team.roles.get("architect")?, &workplace, &request).await?;
        let reply = agent.start().await?;
        let mut planner = Self { team, agent };
        let plan = planner.read_plan(reply, task).await?;
        Ok((planner, plan))
    }

    /// A faulty plan goes back for repair.
    async fn read_plan(&mut self, mut reply: String, task: &str) -> Result<Plan, Problem> {
        let mut repairs = 0;
        loop {
            let fault = match Plan::find_in(&reply).and_then(|plan| self.vet(plan)) {
                Ok(plan) => return Ok(plan.titled(task)),
                Err(fault) => fault,
            };
            if repairs == REPAIRS {
                return Err(Problem::new(
                    Stop::InvalidPlan,
                    format!("the model wrote no valid plan: {fault}"),
                )
                .hint("try another model, or write the plan by hand and use `plan --from FILE`"));
            }
            repairs += 1;
            self.team.notice(format!("the plan goes back for repair: {fault}"));
            let request = prompt!(plan::repair, fault);
            reply = self.agent.follow_up(request).await?;
        }
    }

    fn vet(&self, plan: Plan) -> Result<Plan, String> {
        if plan.steps.len() > MOST_STEPS {
            return Err(format!("it has {} steps, and may have {MOST_STEPS}", plan.steps.len()));
        }
        super::check_roles(&plan, self.team).map_err(|problem| problem.message)?;
        Ok(plan)
    }

    /// The plan as the user leaves it, and whether it may run: not if nobody could be asked.
    pub async fn approve(
        mut self,
        mut plan: Plan,
        review: Option<Review>,
    ) -> Result<(Plan, bool), Problem> {
        let session = self.team.session();
        loop {
            (self.team.events)(Event::Plan { steps: plan.reports() });
            let decision = match (&session.turn.attendance, review.clone()) {
                (Attendance::Auto, _) => Decision::Accept,
                (Attendance::Nobody, _) => {
                    return Ok((plan, !session.project.settings.run.confirm));
                }
                (Attendance::Person(_), Some(review)) => {
                    let shown = plan.clone();
                    let asking = off_thread(move || Ok(review(&shown)));
                    session
                        .turn
                        .cancel
                        .run_until_cancelled(asking)
                        .await
                        .ok_or_else(Problem::interrupted)??
                }
                (Attendance::Person(_), None) => {
                    match session.ask(question(&plan, &session.project)).await {
                        Some(Answer::Once | Answer::Always) => Decision::Accept,
                        Some(Answer::No(Some(wish))) => Decision::Revise(wish),
                        Some(Answer::No(None) | Answer::Hunks(_)) => Decision::Reject,
                        None => return Err(Problem::interrupted()),
                    }
                }
            };
            plan = match decision {
                Decision::Accept => return Ok((plan, true)),
                Decision::Reject => {
                    return Err(Problem::new(
                        Stop::Declined,
                        "the plan was rejected; nothing was changed",
                    ));
                }
                Decision::Edited(edited) => edited.titled(&plan.task),
                Decision::Revise(wish) => {
                    let wish = session.redactor.redact(&wish);
                    let input = prompt!(plan::revise, plan = plan.to_json(), wish);
                    let reply = self.agent.follow_up(input).await?;
                    self.read_plan(reply, &plan.task).await?
                }
            };
        }
    }
}

impl Plan {
    fn titled(mut self, task: &str) -> Self {
        task.clone_into(&mut self.task);
        self
    }
}

fn question(plan: &Plan, project: &Project) -> Question {
    let commits = if super::commits_steps(project) { "; each is committed when done" } else { "" };
    Question {
        title: "Run this plan?".into(),
        detail: Detail::Text(format!("{} step(s), as shown above{commits}", plan.steps.len())),
        notes: vec!["To have it changed, answer no and say how.".into()],
        always: None,
    }
}
