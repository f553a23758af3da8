//! Has the Architect write a plan, and the user accept it.

use std::sync::Arc;

use super::Plan;
use super::team::{Crew, Desk};
use crate::agent::{self, Agent, Event};
use crate::platform::problem::Problem;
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
    crew: &'a Arc<Crew>,
    agent: Agent,
}

impl<'a> Planner<'a> {
    pub async fn draft(crew: &'a Arc<Crew>, task: &str) -> Result<(Self, Plan), Problem> {
        let tests = match TestCommand::find(&crew.session().project, task) {
            Ok(command) => format!("The tests run with `{}`, after the last step.", command.line()),
            Err(_) => "The project has no test command, so only the checks will be run.".into(),
        };
        let desk = Desk { gate: crew.gate.clone(), events: crew.events_of("architect") };
        let request = format!("{tests}\n\nPlan this task:\n\n{task}");
        let hired = crew.hire(crew.roles.get("architect")?, &desk, &request).await?;
        let mut planner = Self { crew, agent: hired.agent };
        let plan = planner.ask(hired.input, task).await?;
        Ok((planner, plan))
    }

    async fn ask(&mut self, mut input: Vec<String>, task: &str) -> Result<Plan, Problem> {
        let mut repairs = 0;
        loop {
            let reply = self.agent.turn(input).await?;
            let fault = match Plan::find_in(&reply).and_then(|plan| self.vet(plan)) {
                Ok(plan) => return Ok(plan.titled(task)),
                Err(fault) => fault,
            };
            if repairs == REPAIRS {
                return Err(Problem::failed(format!("the model wrote no valid plan: {fault}"))
                    .hint(
                        "try another model, or write the plan by hand and use `plan --from FILE`",
                    ));
            }
            repairs += 1;
            self.crew.notice(format!("the plan goes back for repair: {fault}"));
            input = vec![format!(
                "That plan is not valid: {fault}. Reply with the whole plan as JSON."
            )];
        }
    }

    fn vet(&self, plan: Plan) -> Result<Plan, String> {
        if plan.steps.len() > MOST_STEPS {
            return Err(format!("it has {} steps, and may have {MOST_STEPS}", plan.steps.len()));
        }
        super::check_roles(&plan, self.crew).map_err(|problem| problem.message)?;
        Ok(plan)
    }

    /// The plan as the user leaves it, and whether it may run: not if nobody could be asked.
    pub async fn approve(
        mut self,
        mut plan: Plan,
        review: Option<Review>,
    ) -> Result<(Plan, bool), Problem> {
        let session = self.crew.session();
        loop {
            (self.crew.events)(Event::Plan { steps: plan.reports() });
            let decision = match (&session.attendance, review.clone()) {
                (Attendance::Auto, _) => Decision::Accept,
                (Attendance::Nobody, _) => {
                    return Ok((plan, !session.project.settings.run.confirm));
                }
                (Attendance::Person(_), Some(review)) => {
                    let shown = plan.clone();
                    let asking = off_thread(move || Ok(review(&shown)));
                    session
                        .cancel
                        .run_until_cancelled(asking)
                        .await
                        .ok_or_else(agent::interrupted)??
                }
                (Attendance::Person(_), None) => match session.ask(question(&plan)).await {
                    Some(Answer::Once | Answer::Always) => Decision::Accept,
                    Some(Answer::No(Some(wish))) => Decision::Revise(wish),
                    Some(Answer::No(None) | Answer::Hunks(_)) => Decision::Reject,
                    None => return Err(agent::interrupted()),
                },
            };
            plan = match decision {
                Decision::Accept => return Ok((plan, true)),
                Decision::Reject => {
                    return Err(Problem::failed("the plan was rejected; nothing was changed"));
                }
                Decision::Edited(edited) => edited.titled(&plan.task),
                Decision::Revise(wish) => {
                    let wish = session.redactor.redact(&wish);
                    let input = format!(
                        "The plan is now:\n{}\nChange it as the user asks, and reply with all of it: {wish}",
                        plan.to_json()
                    );
                    self.ask(vec![input], &plan.task).await?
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

fn question(plan: &Plan) -> Question {
    Question {
        title: "Run this plan?".into(),
        detail: Detail::Text(format!("{} step(s), as shown above", plan.steps.len())),
        notes: vec!["To have it changed, answer no and say how.".into()],
        always: None,
    }
}
