//! A swarm: a named group of agents with shared state, events, claims and tasks.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::claims::{self, Resource};
use super::tasks::Task;
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, anything, choice, integer, object, prose, switch, text, texts};
use crate::brain::ledger;
use crate::platform::digest;
use crate::platform::time::{now, utc};

const KEPT_EVENTS: usize = 200;
const USUAL_AGENTS: usize = 10;
pub const SWARM: Field = text("swarm_id").required();
const AGENT: Field = text("agent_id").required();
const KEY: Field = text("key").required();
const RESOURCE_TYPE: Field = choice("resource_type", "file function module component other");

pub const TOOLS: &[Entry] = &[
    tool(
        "swarm_create",
        &[
            text("name").required(),
            prose("description", 2000),
            integer("max_agents", 1, 1000).or("10"),
            switch("reuse_existing", false),
        ],
        |call| create(call, call.text("name"), call.is_on("reuse_existing")),
    )
    .hosted("task_timeout claim_timeout config")
    .writing(),
    tool("swarm_delete", &[SWARM], delete).writing(),
    tool(
        "swarm_join",
        &[
            SWARM,
            AGENT,
            choice("role", "coordinator worker observer").or("worker"),
            texts("capabilities"),
        ],
        join,
    )
    .writing(),
    tool("swarm_leave", &[SWARM, AGENT], leave).writing(),
    tool("swarm_members", &[SWARM], |call| Ok(json!({"members": read(call)?.members}))),
    tool(
        "claim",
        &[
            SWARM,
            AGENT,
            RESOURCE_TYPE.required(),
            text("resource_id").required(),
            integer("timeout_seconds", 1, 86_400).or("300"),
        ],
        claim,
    )
    .writing(),
    tool("release", &[SWARM, AGENT, text("claim_id"), RESOURCE_TYPE, text("resource_id")], release)
        .writing(),
    tool(
        "state_set",
        &[
            SWARM,
            AGENT,
            KEY,
            anything("value").required(),
            integer("expected_version", 0, u32::MAX as u64),
            integer("ttl_seconds", 1, 31_536_000),
        ],
        set,
    )
    .writing(),
    tool("state_get", &[SWARM, KEY], |call| Ok(read(call)?.value(call.text("key"))))
        .hosted("agent_id"),
    tool("state_poll", &[SWARM, texts("keys").required(), object("last_versions")], poll),
    tool("broadcast", &[SWARM, AGENT, text("event_type").required(), object("payload")], broadcast)
        .writing(),
    tool(
        "swarm_events",
        &[
            SWARM,
            text("event_type"),
            text("agent_id"),
            text("since"),
            integer("limit", 1, 200).or("50"),
        ],
        events,
    ),
];

#[derive(Default, Serialize, Deserialize)]
pub struct Swarm {
    name: String,
    description: String,
    max_agents: usize,
    members: BTreeMap<String, Member>,
    state: BTreeMap<String, Shared>,
    events: Vec<Event>,
    pub tasks: Vec<Task>,
    pub tasks_made: u64,
}

#[derive(Serialize, Deserialize)]
struct Member {
    role: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    capabilities: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct Event {
    agent_id: String,
    event_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Map<String, Value>>,
    number: u64,
    at: String,
}

#[derive(Serialize, Deserialize)]
struct Shared {
    value: Value,
    version: u64,
    updated_by: String,
    expires_at: Option<u64>,
}

impl Shared {
    fn is_live(&self) -> bool {
        self.expires_at.is_none_or(|end| end > now())
    }
}

impl Swarm {
    fn value(&self, key: &str) -> Value {
        match self.state.get(key).filter(|it| it.is_live()) {
            Some(it) => {
                json!({"key": key, "found": true, "value": it.value, "version": it.version, "updated_by": it.updated_by})
            }
            None => json!({"key": key, "found": false, "version": 0}),
        }
    }

    fn member<'a>(&self, call: &'a Call) -> Result<&'a str> {
        let agent = call.text("agent_id");
        ensure!(
            self.members.contains_key(agent),
            "{agent} is not in this swarm; call snipara_swarm_join"
        );
        Ok(agent)
    }
}

fn ledger_of(id: &str) -> String {
    format!("swarm.{id}")
}

fn missing(id: &str) -> String {
    format!("there is no swarm `{id}`; snipara_swarm_create makes one")
}

pub fn read(call: &Call) -> Result<Swarm> {
    let id = call.text("swarm_id");
    ledger::read::<Option<Swarm>>(call.store(), &ledger_of(id))?.with_context(|| missing(id))
}

pub fn change(call: &Call, change: &dyn Fn(&mut Swarm) -> Result<Value>) -> Result<Value> {
    change_in(call, call.text("swarm_id"), change)
}

pub fn change_in(
    call: &Call,
    id: &str,
    change: &dyn Fn(&mut Swarm) -> Result<Value>,
) -> Result<Value> {
    ledger::change(call.store(), &ledger_of(id), &|swarm: &mut Option<Swarm>| {
        change(swarm.as_mut().with_context(|| missing(id))?)
    })
}

pub fn create(call: &Call, name: &str, may_exist: bool) -> Result<Value> {
    let id = digest::short(name);
    ledger::change(call.store(), &ledger_of(&id), &|swarm: &mut Option<Swarm>| {
        let is_new = swarm.is_none();
        ensure!(
            is_new || may_exist,
            "the swarm `{name}` exists, with the id {id}; `reuse_existing` takes that one"
        );
        swarm.get_or_insert_with(|| Swarm {
            name: name.into(),
            description: if call["name"] == name { call.text("description") } else { "" }.into(),
            max_agents: call["max_agents"].as_u64().map_or(USUAL_AGENTS, |it| it as usize),
            ..Swarm::default()
        });
        Ok(json!({"swarm_id": id, "name": name, "created": is_new}))
    })
}

fn delete(call: &Call) -> Result<Value> {
    let id = call.text("swarm_id");
    let report = ledger::change(call.store(), &ledger_of(id), &|swarm: &mut Option<Swarm>| {
        Ok(json!({"deleted": swarm.take().with_context(|| missing(id))?.name}))
    })?;
    claims::release_in_swarm(call, None).and(Ok(report))
}

fn join(call: &Call) -> Result<Value> {
    change(call, &|swarm| {
        swarm.members.insert(call.text("agent_id").into(), Member::deserialize(&call.arguments)?);
        ensure!(
            swarm.members.len() <= swarm.max_agents,
            "the swarm is full, with {} agents",
            swarm.max_agents
        );
        Ok(json!({"name": swarm.name, "description": swarm.description, "members": swarm.members}))
    })
}

fn leave(call: &Call) -> Result<Value> {
    let report = change(call, &|swarm| {
        swarm.members.remove(swarm.member(call)?);
        Ok(json!({"members": swarm.members}))
    })?;
    claims::release_in_swarm(call, call.given("agent_id")).and(Ok(report))
}

fn resource(call: &Call) -> Resource {
    let kind = match call.text("resource_type") {
        "file" | "" => "FILE",
        "function" => "SYMBOL",
        "module" => "PACKAGE",
        _ => "OTHER",
    };
    Resource::new(call, kind, call.text("resource_id"))
}

fn claim(call: &Call) -> Result<Value> {
    let agent = read(call)?.member(call)?.into();
    let mut report = claims::claim(
        call,
        agent,
        vec![resource(call)],
        "EXCLUSIVE",
        call["timeout_seconds"].as_u64(),
    )?;
    report["claim_id"] = report["leaseId"].clone();
    Ok(report)
}

fn release(call: &Call) -> Result<Value> {
    let (agent, id) = (read(call)?.member(call)?, call.given("claim_id"));
    ensure!(
        id.is_some() || call.given("resource_id").is_some(),
        "give `claim_id` or `resource_id`"
    );
    claims::release(call, agent, &|lease| match id {
        Some(id) => lease.lease_id == id,
        None => lease.actor_id == agent && lease.resources.contains(&resource(call)),
    })
}

fn set(call: &Call) -> Result<Value> {
    change(call, &|swarm| {
        let (key, updated_by) = (call.text("key"), swarm.member(call)?.into());
        swarm.state.retain(|_, it| it.is_live());
        let version = swarm.state.get(key).map_or(0, |it| it.version);
        let is_expected = call["expected_version"].as_u64().is_none_or(|it| it == version);
        ensure!(is_expected, "nothing was set: `{key}` is at version {version}; read it again");
        let expires_at = call["ttl_seconds"].as_u64().map(|seconds| now() + seconds);
        swarm.state.insert(
            key.into(),
            Shared { value: call["value"].clone(), version: version + 1, updated_by, expires_at },
        );
        Ok(json!({"key": key, "version": version + 1}))
    })
}

fn poll(call: &Call) -> Result<Value> {
    let swarm = read(call)?;
    let values = call.texts("keys").into_iter().map(|key| swarm.value(key));
    let changed =
        values.filter(|it| it.number("version") != call["last_versions"].number(it.text("key")));
    Ok(json!({"updated": Vec::from_iter(changed)}))
}

fn broadcast(call: &Call) -> Result<Value> {
    change(call, &|swarm| {
        swarm.member(call)?;
        let event = Event {
            agent_id: call.text("agent_id").into(),
            event_type: call.text("event_type").into(),
            payload: call["payload"].as_object().cloned(),
            number: swarm.events.last().map_or(0, |last| last.number) + 1,
            at: utc(now()),
        };
        let answer = json!(event);
        swarm.events.push(event);
        swarm.events.drain(..swarm.events.len().saturating_sub(KEPT_EVENTS));
        Ok(answer)
    })
}

fn events(call: &Call) -> Result<Value> {
    let mut events = read(call)?.events;
    let is_wanted = |name: &str, value: &str| call[name].is_null() || call[name] == value;
    events.retain(|event| {
        is_wanted("event_type", &event.event_type)
            && is_wanted("agent_id", &event.agent_id)
            && event.at.as_str() >= call.text("since")
    });
    Ok(json!({"events": events[events.len().saturating_sub(call.number("limit"))..]}))
}
