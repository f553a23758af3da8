//! The tools that need someone to be watching: a question, a plan to approve, and a to-do list.
//! Only the agent that the user talks to gets them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::report::Reporter;
use super::servers::Servers;
use super::{Attended, Chat, MultipleChoice, Picked, Shown};
use crate::agent::{ASK_TOOL, Event, PLAN_TOOL, TODO_TOOL, Todo, TodoStatus};
use crate::policy::{Effect, Mode};
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, typed};

const MOST_CHOICES: usize = 8;
const MOST_TODOS: usize = 50;
const NO_EFFECT: Effect = Effect::Read { path: None };

impl Chat {
    /// For a front end that shows [`Event::Todos`] and answers [`super::Update::Pick`].
    pub fn offer_model_tools(&mut self) {
        let report = &self.report;
        self.runner.offer(Arc::new(KeepTodos(report.clone())));
        if self.attended == Attended::ByAPerson {
            let servers = self.servers.clone();
            self.runner.offer(Arc::new(AskUser { report: report.clone(), servers }));
            self.runner.offer(Arc::new(ProposePlan(report.clone())));
        }
    }
}

/// The model's words as one redacted line.
fn line(session: &Session, text: &str) -> String {
    session.redactor.redact(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

struct AskUser {
    report: Reporter,
    servers: Servers,
}

#[derive(Deserialize, JsonSchema)]
struct Asking {
    question: String,
    choices: Vec<String>,
}

impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Asking>(ASK_TOOL, prompt!(tools::ask_user))
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        if let Some(choices) = arguments.remove("options") {
            arguments.insert("choices".into(), choices);
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Asking { question, choices } = typed(arguments)?;
        let title = line(&session, &question);
        let choices: Vec<String> = choices.iter().map(|choice| line(&session, choice)).collect();
        if title.is_empty()
            || !(2..=MOST_CHOICES).contains(&choices.len())
            || choices.iter().any(String::is_empty)
        {
            let fault = format!("give a question and 2 to {MOST_CHOICES} choices, none empty");
            return Err(ToolError::Failed(fault));
        }
        let report = self.report.clone();
        let servers = self.servers.clone();
        Ok(Action::new(NO_EFFECT, async move {
            // The question may be about a page that the user cannot open yet.
            servers.offer(&session).await;
            // The label keeps it from posing as a question of ours.
            let title = format!("The model asks: {title}");
            let answer = match report.pick(MultipleChoice { title, choices: choices.clone() }).await
            {
                Picked::Choice(at) => format!("The user chose: {}", choices[at]),
                Picked::Words(words) => format!("The user answered: {words}"),
                Picked::Nothing => "The user chose none. Stop, and wait for their message.".into(),
            };
            Ok(answer.into())
        }))
    }
}

struct ProposePlan(Reporter);

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    plan: String,
}

/// An editor that approves by itself takes the first, so that one gives the least.
const VERDICTS: [(&str, Mode); 3] = [
    ("Yes, and ask before each edit", Mode::ConfirmEdits),
    ("Yes, and accept edits", Mode::AcceptEdits),
    ("No, keep planning", Mode::Plan),
];

impl Tool for ProposePlan {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Proposal>(PLAN_TOOL, prompt!(tools::propose_plan))
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Proposal { plan } = typed(arguments)?;
        if session.mode() != Mode::Plan {
            return Err(ToolError::Failed("plan mode is off, so no plan needs approval".into()));
        }
        if plan.trim().is_empty() {
            return Err(ToolError::Failed("the plan is empty".into()));
        }
        let report = self.0.clone();
        Ok(Action::new(NO_EFFECT, async move {
            report.show(Shown::Markdown(session.redactor.redact(&plan).into_owned()));
            let title = "Carry out this plan?".into();
            let choices = VERDICTS.iter().map(|(label, _)| (*label).to_owned()).collect();
            let answer = match report.pick(MultipleChoice { title, choices }).await {
                Picked::Choice(at) if VERDICTS[at].1 != Mode::Plan => {
                    session.process.mode.set(VERDICTS[at].1);
                    "The user approved the plan.".into()
                }
                Picked::Words(words) => format!("The plan is not approved. The user says: {words}"),
                Picked::Choice(_) | Picked::Nothing => {
                    "The plan is not approved. Stop, and ask what should change.".into()
                }
            };
            Ok(answer.into())
        }))
    }
}

struct KeepTodos(Reporter);

#[derive(Deserialize, JsonSchema)]
struct TodoList {
    items: Vec<Todo>,
}

impl Tool for KeepTodos {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<TodoList>(TODO_TOOL, prompt!(tools::todo))
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        if let Some(items) = arguments.remove("todos") {
            arguments.insert("items".into(), items);
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let TodoList { mut items } = typed(arguments)?;
        for item in &mut items {
            item.text = line(&session, &item.text);
        }
        if items.len() > MOST_TODOS || items.iter().any(|item| item.text.is_empty()) {
            return Err(ToolError::Failed(format!("give at most {MOST_TODOS} items, none empty")));
        }
        let events = self.0.events();
        Ok(Action::new(NO_EFFECT, async move {
            let done = items.iter().filter(|item| item.status == TodoStatus::Completed).count();
            let progress = format!("{done} of {} done", items.len());
            events(Event::Todos { items });
            Ok(progress.into())
        }))
    }
}
