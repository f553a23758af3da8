//! A plan as models and people write it, and what makes it valid.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::condition::Condition;
use super::variables;
use crate::agent::StepReport;
use crate::config::{nearest, parse_json};
use crate::prompts::prompt;

const VERSION: u64 = 1;
const MOST_STEPS: usize = 100;
const LONGEST_ID: usize = 60;

/// Each key of a step, then its other spellings.
const KEYS: &[&[&str]] = &[
    &["id"],
    &["task", "description", "descripcion"],
    &["depends_on", "dependencias", "dependencies"],
    &["check"],
    &["files", "archivos"],
    &["condition", "condicion"],
    &["role"],
    &["action", "accion"],
    &["command", "comando"],
    &["tool", "herramienta"],
    &["args"],
    &["variable"],
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    version: u64,
    /// What the whole plan is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub task: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub id: String,
    pub task: String,
    pub depends_on: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Who does it, if not the Programmer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Run instead of a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Called instead of a model, with `args`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub args: Value,
    /// The name that its result is kept under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
}

impl Plan {
    /// Reads and validates. The error says all that a person or a model needs to mend the plan.
    pub fn read(text: &str) -> Result<Self, String> {
        let value = json_of(text)?;
        let plan = Self::from_value(value.clone())?;
        refuse_unknown_keys(&value, &["version", "task", "steps", "pasos"])?;
        let steps = value.get("steps").or(value.get("pasos")).unwrap_or(&value).as_array();
        for (at, step) in steps.into_iter().flatten().enumerate() {
            refuse_unknown_keys(step, &KEYS.concat())
                .map_err(|fault| format!("step {}: {fault}", at + 1))?;
        }
        Ok(plan)
    }

    /// Like [`Self::read`], for a model's plan, which may have prose around it and remarks in it.
    pub(super) fn find_in(reply: &str) -> Result<Self, String> {
        let is_plan = |value: &Value| {
            let steps = value.get("steps").or(value.get("pasos")).unwrap_or(value);
            steps.get(0).is_some_and(Value::is_object)
        };
        match super::team::json_in(reply).find(is_plan) {
            Some(value) => Self::from_value(value),
            None => {
                let from_brace = &reply[reply.find('{').unwrap_or(0)..];
                Self::from_value(json_of(from_brace.trim_end().trim_end_matches('`'))?)
            }
        }
    }

    fn from_value(value: Value) -> Result<Self, String> {
        if value["version"].as_u64() > Some(VERSION) {
            return Err("it was written by a newer snapcontext".into());
        }
        let listed = value.get("steps").or(value.get("pasos")).unwrap_or(&value).as_array();
        let listed = listed.ok_or(r#"it needs a list of steps, as in {"steps": [...]}"#)?;
        if !(1..=MOST_STEPS).contains(&listed.len()) {
            return Err(format!("it has {} steps, and may have 1 to {MOST_STEPS}", listed.len()));
        }
        let read = |(at, step): (usize, &Value)| {
            Step::read(step, at + 1).map_err(|fault| format!("step {}: {fault}", at + 1))
        };
        let mut plan = Self {
            version: VERSION,
            task: value["task"].as_str().unwrap_or_default().to_owned(),
            steps: listed.iter().enumerate().map(read).collect::<Result<_, _>>()?,
        };
        plan.validate()?;
        Ok(plan)
    }

    fn validate(&mut self) -> Result<(), String> {
        let mut ids = BTreeSet::new();
        if let Some(step) = self.steps.iter().find(|step| !ids.insert(&step.id)) {
            return Err(format!("two steps have the id {:?}", step.id));
        }
        for at in 0..self.steps.len() {
            let step = &self.steps[at];
            let fault = |fault: String| format!("step {:?}: {fault}", step.id);
            let condition = step.condition.as_deref().map(Condition::parse).transpose();
            let condition = condition.map_err(fault)?;
            let unknown = |name: &str| fault(format!("there is no step {name:?}"));
            for name in condition.iter().flat_map(Condition::steps) {
                self.position(name).ok_or_else(|| unknown(name))?;
            }
            let id_of = |name: &String| {
                self.position(name).map(|at| self.steps[at].id.clone()).ok_or_else(|| unknown(name))
            };
            self.steps[at].depends_on =
                step.depends_on.iter().map(id_of).collect::<Result<_, _>>()?;
        }
        match self.cycle() {
            Some(ids) => {
                Err(format!("its steps wait for each other in a cycle: {}", ids.join(" -> ")))
            }
            None => Ok(()),
        }
    }

    /// A step by its id, or else by its number from 1.
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        let numbered = || name.parse::<usize>().ok()?.checked_sub(1);
        let by_id = self.steps.iter().position(|step| step.id == name);
        by_id.or_else(|| numbered().filter(|at| *at < self.steps.len()))
    }

    /// The steps that must have succeeded.
    pub(super) fn needs(&self, at: usize) -> impl Iterator<Item = usize> {
        self.steps[at].depends_on.iter().filter_map(|id| self.position(id))
    }

    /// The steps that must have ended: those it needs, and those whose results it names.
    pub(super) fn waits_for(&self, at: usize) -> Vec<usize> {
        let step = &self.steps[at];
        let condition = step.condition.as_deref().and_then(|text| Condition::parse(text).ok());
        let texts = [&step.task, &step.args.to_string()]
            .into_iter()
            .chain(&step.command)
            .cloned()
            .collect::<Vec<_>>();
        let inserted = texts.iter().flat_map(|text| variables::names(text));
        let variables = inserted.chain(condition.iter().flat_map(Condition::variables));
        let named = condition.iter().flat_map(Condition::steps).filter_map(|it| self.position(it));
        let sources = variables.filter_map(|name| self.source_of(name, at));
        self.needs(at).chain(named).chain(sources).collect()
    }

    /// The nearest step before `at` that sets a variable.
    pub(super) fn source_of(&self, name: &str, at: usize) -> Option<usize> {
        self.steps[..at].iter().rposition(|step| {
            step.variable.as_deref().or(step.tool.as_deref()) == Some(name)
                || step.tool.is_some() && matches!(name, "result" | "resultado")
        })
    }

    fn cycle(&self) -> Option<Vec<&str>> {
        let waits: Vec<_> = (0..self.steps.len()).map(|at| self.waits_for(at)).collect();
        let mut left: BTreeSet<usize> = (0..waits.len()).collect();
        let blocker = |at: usize, left: &BTreeSet<usize>| {
            waits[at].iter().copied().find(|other| left.contains(other))
        };
        while let Some(free) = left.iter().copied().find(|at| blocker(*at, &left).is_none()) {
            left.remove(&free);
        }
        let mut path = vec![*left.first()?];
        loop {
            let next = blocker(*path.last()?, &left)?;
            let start = path.iter().position(|at| *at == next);
            path.push(next);
            if let Some(start) = start {
                return Some(path[start..].iter().map(|at| self.steps[*at].id.as_str()).collect());
            }
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// Every step, not yet started.
    pub fn reports(&self) -> Vec<StepReport> {
        let report = |step: &Step| StepReport {
            id: step.id.clone(),
            task: step.task.clone(),
            depends_on: step.depends_on.clone(),
            files: step.files.clone(),
            runs: step
                .command
                .clone()
                .or(step.tool.as_ref().map(|it| format!("{it} {}", step.args))),
            check: step.check.clone(),
            condition: step.condition.clone(),
            ..StepReport::default()
        };
        self.steps.iter().map(report).collect()
    }
}

impl Step {
    fn read(value: &Value, number: usize) -> Result<Self, String> {
        let fields = english(value.as_object().ok_or("it must be an object")?)?;
        let text = |key: &str| fields.get(key).map(|value| word(value, key)).transpose();
        let text = |key: &str| text(key).map(|text| text.filter(|text| !text.is_empty()));
        let list = |key: &str| -> Result<Vec<String>, String> {
            let value = fields.get(key).copied();
            let items = value.and_then(Value::as_array).map(|items| items.iter().collect());
            items.unwrap_or(Vec::from_iter(value)).into_iter().map(|item| word(item, key)).collect()
        };
        let mut step = Self {
            id: text("id")?.unwrap_or(number.to_string()),
            task: text("task")?.ok_or("it needs a \"task\"")?,
            depends_on: list("depends_on")?,
            files: list("files")?,
            check: text("check")?,
            condition: text("condition")?,
            role: text("role")?,
            command: text("command")?,
            tool: text("tool")?,
            args: fields.get("args").map_or(Value::Null, |args| (*args).clone()),
            variable: text("variable")?,
        };
        if step.id.len() > LONGEST_ID || step.id.contains(char::is_control) {
            return Err(format!("its id must be one line of at most {LONGEST_ID} bytes"));
        }
        step.take_action(text("action")?.map(|action| action.to_lowercase()).as_deref())?;
        Ok(step)
    }

    /// The original's steps name an action, and may fill in fields that it does not use.
    fn take_action(&mut self, action: Option<&str>) -> Result<(), String> {
        let (command, tool) = (self.command.take(), self.tool.take());
        let mut advise = |word: fn(&str) -> String| {
            self.role = Some("advisor".into());
            self.task = word(&self.task);
        };
        match action {
            None if command.is_some() && tool.is_some() => {
                return Err("it may have a \"command\" or a \"tool\", not both".into());
            }
            None => (self.command, self.tool) = (command, tool),
            Some("edit" | "editar") => {}
            Some("run" | "ejecutar") => {
                self.command = Some(command.ok_or("it needs a \"command\"")?)
            }
            Some("tool" | "mcp") => self.tool = Some(tool.ok_or("it needs a \"tool\"")?),
            Some("ask" | "consultar") => self.role = Some("scout".into()),
            Some("advise" | "asesor") => advise(str::to_owned),
            Some("security" | "seguridad") => advise(|task| prompt!(plan::review_security, task)),
            Some("performance" | "rendimiento") => {
                advise(|task| prompt!(plan::review_performance, task))
            }
            Some(other) => {
                return Err(format!(
                    "the action {other:?} is none of edit, run, tool, ask, advise, security and performance"
                ));
            }
        }
        Ok(())
    }
}

fn json_of(text: &str) -> Result<Value, String> {
    parse_json(text).map_err(|error| format!("it is not valid JSON: {error}"))
}

fn refuse_unknown_keys(object: &Value, known: &[&str]) -> Result<(), String> {
    let mut keys = object.as_object().into_iter().flat_map(Map::keys);
    let Some(key) = keys.find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    let advice = match nearest(key, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => "docs/plans.md lists the keys, and a comment starts with //".into(),
    };
    Err(format!("unknown key {key:?}; {advice}"))
}

/// A misspelt `check` or `depends_on` must not be dropped in silence, even from a model's plan.
fn english(
    fields: &Map<String, Value>,
) -> Result<std::collections::BTreeMap<&'static str, &Value>, String> {
    let mut known = std::collections::BTreeMap::new();
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match KEYS.iter().find(|spellings| spellings.contains(&key.as_str())) {
            Some(spellings) if key == spellings[0] => drop(known.insert(spellings[0], value)),
            Some(spellings) => drop(known.entry(spellings[0]).or_insert(value)),
            None => {
                if let Some(meant) = nearest(key, KEYS.iter().map(|spellings| spellings[0])) {
                    return Err(format!("unknown key {key:?}; did you mean {meant:?}?"));
                }
            }
        }
    }
    Ok(known)
}

fn word(value: &Value, key: &str) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(format!("{key:?} must be text")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn refused(steps: Value, why: &str) {
        let fault = Plan::from_value(json!({"steps": steps})).unwrap_err();
        assert!(fault.contains(why), "{fault}");
    }

    #[test]
    fn a_bad_plan_is_told_why() {
        let step = |id: &str, needs: &[&str]| json!({"id": id, "task": "t", "depends_on": needs});
        refused(json!([]), "0 steps");
        refused(json!(vec![json!({"task": "t"}); 101]), "101 steps");
        refused(json!([step("a", &["x"])]), "no step \"x\"");
        refused(json!([step("a", &[]), step("a", &[])]), "two steps");
        refused(json!([step("z", &["a"]), step("a", &["b"]), step("b", &["a"])]), ": a -> b -> a");
        refused(json!([{"task": "t", "condition": "steps[1].result == ok"}]), "1 -> 1");
        refused(json!([{"task": "t", "condition": "sunny"}]), "condition");
        refused(json!([{"task": "t", "chek": "true"}]), "did you mean \"check\"");
        refused(json!([{"id": "a"}]), "needs a \"task\"");
    }

    #[test]
    fn a_plan_is_found_in_prose() {
        let reply = "See [1] and {this}:\n```json\n{\"steps\": [{\"task\": \"a } b\"}]}\n```\nOk?";
        assert_eq!(Plan::find_in(reply).unwrap().steps[0].task, "a } b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn a_valid_plan_can_be_finished_and_reads_back(
            needs in prop::collection::vec(prop::collection::vec(1usize..7, 0..2), 1..7),
        ) {
            let steps: Vec<_> = needs.iter().map(|it| json!({"task": "t", "dependencias": it})).collect();
            if let Ok(plan) = Plan::from_value(json!(steps)) {
                let mut ended = BTreeSet::new();
                for at in (0..steps.len()).cycle().take(steps.len().pow(2)) {
                    if plan.waits_for(at).iter().all(|other| ended.contains(other)) {
                        ended.insert(at);
                    }
                }
                prop_assert_eq!(ended.len(), steps.len());
                prop_assert_eq!(Plan::read(&plan.to_json()), Ok(plan));
            }
        }

        #[test]
        fn no_text_causes_a_panic(text in r#"[\[\]{}":,é a-z()=!.'1]{0,40}"#) {
            let _ = (Plan::find_in(&text), Condition::parse(&text));
        }
    }
}
