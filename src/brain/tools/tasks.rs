//! A swarm's tree of tasks, in four levels.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::swarm::{self, SWARM, Swarm};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{
    Field, choice, integer, list, object, prose, record, switch, text, texts,
};

const LEVELS: &str = "N0_INITIATIVE N1_FEATURE N2_WORKSTREAM N3_TASK";
const TASK: Field = text("task_id").required();
const DESCRIPTION: Field = prose("description", 20_000);
const PRIORITY: Field = choice("priority", "P0 P1 P2");
const CRITERIA: Field = list("acceptance_criteria", &object(""), 50);
const DESCRIBING: &str = "title description owner priority eta_target execution_target workstream_type \
    acceptance_criteria context_refs evidence_required is_blocking";

pub const TOOLS: &[Entry] = &[
    tool(
        "htask_create",
        &[
            text("swarm_id"),
            text("swarm_name").or("tasks"),
            choice("level", LEVELS).or("N3_TASK"),
            text("title").required(),
            DESCRIPTION.required(),
            text("owner").required(),
            text("parent_id"),
            PRIORITY.or("P1"),
            text("eta_target"),
            text("execution_target"),
            text("workstream_type"),
            CRITERIA,
            texts("context_refs"),
            list("evidence_required", &object(""), 50),
            switch("is_blocking", true),
        ],
        create,
    )
    .hosted("auto_create_swarm swarm_description swarm_max_agents custom_workstream_type context_query")
    .writing(),
    tool("htask_get", &[SWARM, TASK, switch("include_children", true)], |call| {
        let swarm = swarm::read(call)?;
        Ok(swarm.tree(swarm.task(call.text("task_id"))?, usize::from(call.is_on("include_children")), true))
    }),
    tool(
        "htask_tree",
        &[SWARM, text("task_id"), integer("max_depth", 1, 4).or("4"), switch("include_completed", true)],
        tree,
    )
    .hosted("include_archived"),
    tool(
        "htask_update",
        &[
            SWARM,
            TASK,
            record(
                "updates",
                &[text("title"), DESCRIPTION, text("owner"), PRIORITY, text("eta_target"), CRITERIA, texts("context_refs"), choice("status", "PENDING IN_PROGRESS FAILED CANCELLED")],
            )
            .required(),
        ],
        |call| {
            amend(call, &call["updates"], &|_, task| {
                Ok(serde_json::from_value::<Option<Status>>(call["updates"]["status"].clone())?.unwrap_or(task.status))
            })
        },
    )
    .hosted("is_admin")
    .writing(),
    tool(
        "htask_block",
        &[
            SWARM,
            TASK,
            choice("blocker_type", "TECH DEPENDENCY ACCESS PRODUCT INFRA SECURITY OTHER").required(),
            prose("blocker_reason", 2000).required(),
            text("blocked_by_task_id"),
            text("required_input"),
            text("eta_recovery"),
            text("escalation_to"),
        ],
        |call| {
            let blocker = call.pick("blocker_type blocker_reason blocked_by_task_id required_input eta_recovery escalation_to");
            amend(call, &json!({"blocker": blocker}), &|_, task| {
                ensure!(!task.is_over(), "{} is over already", task.task_id);
                Ok(Status::Blocked)
            })
        },
    )
    .writing(),
    tool("htask_unblock", &[SWARM, TASK, prose("resolution", 2000)], |call| {
        amend(call, &json!({"blocker": null, "resolution": call["resolution"]}), &|_, task| {
            ensure!(task.status == Status::Blocked, "{} is not blocked", task.task_id);
            Ok(Status::Pending)
        })
    })
    .writing(),
    tool(
        "htask_complete",
        &[SWARM, TASK, list("evidence", &object(""), 50), object("result"), texts("learnings"), text("decision_impact")],
        complete,
    )
    .hosted("work_profile model_requirements routing_receipt create_memory")
    .writing(),
    tool("htask_verify_closure", &[SWARM, TASK], |call| {
        let swarm = swarm::read(call)?;
        let obstacles = swarm.obstacles(swarm.task(call.text("task_id"))?, &[]);
        Ok(json!({"can_close": obstacles.is_empty(), "obstacles": obstacles}))
    }),
    tool("htask_close", &[SWARM, TASK], complete).writing(),
    tool("htask_delete", &[SWARM, TASK, switch("cascade", false)], delete)
        .hosted("force is_admin")
        .writing(),
    tool(
        "htask_recommend_batch",
        &[SWARM, text("feature_id"), text("workstream_type"), text("owner"), integer("limit", 1, 50).or("5"), text("claim_for_agent")],
        recommend,
    )
    .hosted("exclude_blocked")
    .writing(),
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    task_id: String,
    parent_id: Option<String>,
    level: String,
    status: Status,
    #[serde(flatten)]
    details: Value,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    Pending,
    InProgress,
    Blocked,
    Failed,
    Completed,
    Cancelled,
}

impl Task {
    fn is_over(&self) -> bool {
        matches!(self.status, Status::Completed | Status::Cancelled)
    }
}

impl Swarm {
    fn task(&self, id: &str) -> Result<&Task> {
        let found = self.tasks.iter().find(|task| task.task_id == id);
        found.with_context(|| format!("there is no task `{id}`; snipara_htask_tree shows them"))
    }

    fn children(&self, parent: Option<&str>) -> Vec<&Task> {
        self.tasks.iter().filter(|task| task.parent_id.as_deref() == parent).collect()
    }

    /// The task, and each one above it.
    fn lineage<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| self.task(task.parent_id.as_deref()?).ok())
    }

    fn tree(&self, task: &Task, depth: usize, with_finished: bool) -> Value {
        let mut shown = json!(task);
        if depth > 0 {
            let children = self
                .children(Some(&task.task_id))
                .into_iter()
                .filter(|it| with_finished || !it.is_over());
            shown["children"] =
                children.map(|child| self.tree(child, depth - 1, with_finished)).collect();
        }
        shown
    }

    fn obstacles(&self, task: &Task, evidence: &[Value]) -> Vec<String> {
        let is_given = |needed: &Value| {
            evidence
                .iter()
                .chain(task.details.items("evidence"))
                .any(|it| it["type"] == needed["type"])
        };
        let lacking = task.details.items("evidence_required").iter().filter(|it| !is_given(it));
        let open = self
            .children(Some(&task.task_id))
            .into_iter()
            .filter(|it| !it.is_over() && it.details["is_blocking"] != false);
        let mut obstacles: Vec<String> =
            open.map(|child| format!("{} is still open", child.task_id)).collect();
        obstacles
            .extend(lacking.map(|it| format!("evidence of the type {} is missing", it["type"])));
        obstacles.extend((task.status == Status::Blocked).then(|| "it is blocked".into()));
        obstacles
    }
}

fn create(call: &Call) -> Result<Value> {
    let id = match call.given("swarm_id") {
        Some(id) => id.to_owned(),
        None => swarm::create(call, call.text("swarm_name"), true)?.text("swarm_id").into(),
    };
    swarm::change_in(call, &id, &|swarm| {
        let (level, parent) = (call.text("level"), call.given("parent_id"));
        if let Some(parent) = parent {
            let above = &swarm.task(parent)?.level;
            ensure!(
                above.as_str() < level,
                "a task of the level {level} cannot be under one of {above}"
            );
        }
        swarm.tasks_made += 1;
        let task_id = format!("T{}", swarm.tasks_made);
        let task = Task {
            task_id,
            parent_id: parent.map(String::from),
            level: level.into(),
            status: Status::Pending,
            details: call.pick(DESCRIBING),
        };
        let mut report = json!(task);
        report["swarm_id"] = id.as_str().into();
        swarm.tasks.push(task);
        Ok(report)
    })
}

fn tree(call: &Call) -> Result<Value> {
    let (swarm, with_finished) = (swarm::read(call)?, call.is_on("include_completed"));
    let mut tops = match call.given("task_id") {
        Some(id) => vec![swarm.task(id)?],
        None => swarm.children(None),
    };
    tops.retain(|task| with_finished || !task.is_over());
    Ok(
        json!({"tasks": Vec::from_iter(tops.iter().map(|task| swarm.tree(task, call.number("max_depth") - 1, with_finished)))}),
    )
}

/// Sets the `details` of the task that the call names, and the status that `next` allows.
fn amend(
    call: &Call,
    details: &Value,
    next: &dyn Fn(&Swarm, &Task) -> Result<Status>,
) -> Result<Value> {
    swarm::change(call, &|swarm| {
        let mut task = swarm.task(call.text("task_id"))?.clone();
        task.status = next(swarm, &task)?;
        let fields = [&task.details, details].into_iter().filter_map(Value::as_object).flatten();
        let mut merged: Map<_, _> =
            fields.map(|(name, value)| (name.clone(), value.clone())).collect();
        merged.retain(|name, value| name != "status" && !value.is_null());
        task.details = merged.into();
        swarm
            .tasks
            .iter_mut()
            .filter(|it| it.task_id == task.task_id)
            .for_each(|it| *it = task.clone());
        Ok(json!(task))
    })
}

fn complete(call: &Call) -> Result<Value> {
    amend(
        call,
        &call.pick("evidence result learnings decision_impact"),
        &|swarm, task| match &swarm.obstacles(task, call.items("evidence"))[..] {
            [] => Ok(Status::Completed),
            obstacles => bail!("{} stays open: {}", task.task_id, obstacles.join("; ")),
        },
    )
}

fn delete(call: &Call) -> Result<Value> {
    swarm::change(call, &|swarm| {
        let id = &swarm.task(call.text("task_id"))?.task_id;
        let under =
            swarm.tasks.iter().filter(|task| swarm.lineage(task).any(|it| it.task_id == *id));
        let doomed: Vec<String> = under.map(|task| task.task_id.clone()).collect();
        ensure!(
            doomed.len() == 1 || call.is_on("cascade"),
            "{id} has tasks under it; `cascade` deletes them too"
        );
        swarm.tasks.retain(|task| !doomed.contains(&task.task_id));
        Ok(json!({"deleted": doomed}))
    })
}

fn recommend(call: &Call) -> Result<Value> {
    swarm::change(call, &|swarm| {
        let is_ready = |task: &&Task| {
            let in_line = |test: &dyn Fn(&Task) -> bool| swarm.lineage(task).any(test);
            (task.status, task.level.as_str()) == (Status::Pending, "N3_TASK")
                && !in_line(&|it| it.status == Status::Blocked || it.is_over())
                && call.given("feature_id").is_none_or(|id| in_line(&|it| it.task_id == id))
                && call
                    .given("workstream_type")
                    .is_none_or(|kind| in_line(&|it| it.details["workstream_type"] == kind))
                && call.given("owner").is_none_or(|owner| task.details["owner"] == owner)
        };
        let mut ready: Vec<&Task> = swarm.tasks.iter().filter(is_ready).collect();
        ready.sort_by_key(|task| task.details.text("priority"));
        let ids: Vec<String> =
            ready.iter().take(call.number("limit")).map(|it| it.task_id.clone()).collect();
        if let Some(agent) = call.given("claim_for_agent") {
            for task in swarm.tasks.iter_mut().filter(|it| ids.contains(&it.task_id)) {
                (task.status, task.details["claimed_by"]) = (Status::InProgress, agent.into());
            }
        }
        Ok(json!({"tasks": ids.iter().map(|id| swarm.task(id)).collect::<Result<Vec<_>>>()?}))
    })
}
