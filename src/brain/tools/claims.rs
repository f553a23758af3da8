//! Who works on what: sessions, and claims that expire. They advise; no file is ever locked.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, choice, integer, list, prose, record, text, texts};
use crate::brain::ledger;
use crate::platform::digest;
use crate::platform::time::now;

const LEDGER: &str = "claims";
const SESSION_SECONDS: u64 = 1800;
const EXCLUSIVE_SECONDS: u64 = 300;
const HOSTED: &str =
    "actorType actorLabel sessionId workSessionId client swarmId metadata persist status";
const ACTOR: Field = text("actorId");
const RESOURCES: Field = list(
    "resources",
    &record(
        "",
        &[
            choice("kind", "FILE ROUTE SYMBOL PACKAGE SCHEMA DOC PROJECT").required(),
            text("id").required(),
            text("label"),
            text("sourcePath"),
        ],
    ),
    100,
);
const INTENT: &[Field] = &[
    ACTOR,
    text("branch"),
    prose("summary", 2000),
    texts("files"),
    texts("routes"),
    texts("symbols"),
    RESOURCES,
];
/// What another's claim in each mode means for me, mildest first.
const VERDICTS: [(&str, &str); 5] = [
    ("WATCH", "ALLOW"),
    ("ADVISORY", "ALLOW"),
    ("REQUIRES_ACK", "REQUIRES_ACK"),
    ("EXCLUSIVE", "REVIEW_REQUIRED"),
    ("HARD_BLOCK", "BLOCKED"),
];

pub const TOOLS: &[Entry] = &[
    tool("collaboration_status", &[], |call| Ok(json!(current(call)?))),
    tool("collaboration_start", INTENT, start).hosted(HOSTED).writing(),
    tool("collaboration_guard", INTENT, guard).hosted(HOSTED),
    tool(
        "collaboration_claim",
        &[
            ACTOR,
            RESOURCES.required(),
            choice("mode", "WATCH ADVISORY REQUIRES_ACK EXCLUSIVE HARD_BLOCK").or("ADVISORY"),
            text("reason"),
            integer("ttlSeconds", 30, 86_400),
            integer("expiresInMinutes", 1, 1440),
        ],
        |call| {
            let seconds =
                call["ttlSeconds"].as_u64().or(call["expiresInMinutes"].as_u64().map(|it| it * 60));
            claim(call, actor(call)?, resources(call), call.text("mode"), seconds)
        },
    )
    .hosted(HOSTED)
    .writing(),
    tool("collaboration_release", &[ACTOR, text("leaseId").required()], |call| {
        release(call, &actor(call)?, &|lease| lease.lease_id == call.text("leaseId"))
    })
    .hosted(HOSTED)
    .writing(),
];

#[derive(Default, Serialize, Deserialize)]
struct Board {
    sessions: Vec<Lease>,
    leases: Vec<Lease>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    pub lease_id: String,
    pub actor_id: String,
    mode: String,
    pub resources: Vec<Resource>,
    /// Seconds since 1970.
    expires_at: u64,
    about: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    kind: String,
    id: String,
}

impl Resource {
    pub fn new(call: &Call, kind: &str, id: &str) -> Self {
        let is_path = matches!(kind, "FILE" | "DOC" | "PACKAGE");
        let id =
            if is_path { call.brain.relative(id).trim_end_matches('/').into() } else { id.into() };
        Self { kind: kind.into(), id }
    }

    /// A folder covers what is in it, and a file its `path::Symbol`.
    fn covers(&self, other: &Self) -> bool {
        let has_place = |it: &Self| matches!(&*it.kind, "FILE" | "DOC" | "PACKAGE" | "SYMBOL");
        let rest = other.id.strip_prefix(&self.id).filter(|_| has_place(self) && has_place(other));
        self == other
            || self.kind == "PROJECT"
            || rest.is_some_and(|rest| {
                rest.is_empty() || rest.starts_with('/') || rest.starts_with("::")
            })
    }
}

impl Lease {
    fn is_exclusive(&self) -> bool {
        matches!(&*self.mode, "EXCLUSIVE" | "HARD_BLOCK")
    }

    fn stands_in_the_way(&self, actor: &str, wanted: &[Resource]) -> bool {
        let meets = |ours: &Resource| wanted.iter().any(|it| it.covers(ours) || ours.covers(it));
        self.actor_id != actor && self.resources.iter().any(meets)
    }
}

impl Board {
    fn expire(&mut self) {
        self.sessions.retain(|it| it.expires_at > now());
        self.leases.retain(|it| it.expires_at > now());
    }
}

fn current(call: &Call) -> Result<Board> {
    let mut board: Board = ledger::read(call.store(), LEDGER)?;
    board.expire();
    Ok(board)
}

fn change(call: &Call, change: &dyn Fn(&mut Board) -> Result<Value>) -> Result<Value> {
    ledger::change(call.store(), LEDGER, &|board: &mut Board| {
        board.expire();
        change(board)
    })
}

/// On stdio a process serves one client. Over HTTP nothing tells clients apart.
fn actor(call: &Call) -> Result<String> {
    let own =
        || (!call.client.is_remote).then(|| format!("{}#{}", call.client.name, std::process::id()));
    call.given("actorId")
        .map(String::from)
        .or_else(own)
        .context("over HTTP, say who you are with `actorId`")
}

fn resources(call: &Call) -> Vec<Resource> {
    let listed = [("FILE", "files"), ("ROUTE", "routes"), ("SYMBOL", "symbols")].into_iter();
    let listed =
        listed.flat_map(|(kind, name)| call.texts(name).into_iter().map(move |id| (kind, id)));
    let given = call.items("resources").iter().map(|it| (it.text("kind"), it.text("id")));
    listed.chain(given).map(|(kind, id)| Resource::new(call, kind, id)).collect()
}

fn lease(
    call: &Call,
    actor_id: String,
    resources: Vec<Resource>,
    mode: &str,
    seconds: u64,
) -> Result<Lease> {
    let about = call.pick("branch summary reason swarm_id");
    Ok(Lease {
        lease_id: digest::random(8)?,
        actor_id,
        mode: mode.into(),
        resources,
        expires_at: now() + seconds,
        about,
    })
}

fn start(call: &Call) -> Result<Value> {
    let session = lease(call, actor(call)?, resources(call), "WATCH", SESSION_SECONDS)?;
    change(call, &|board| {
        board.sessions.retain(|it| it.actor_id != session.actor_id);
        board.sessions.push(session.clone());
        Ok(
            json!({"session": session, "guard": judge(board, &session.actor_id, &session.resources)}),
        )
    })
}

fn guard(call: &Call) -> Result<Value> {
    Ok(judge(&current(call)?, &actor(call)?, &resources(call)))
}

fn judge(board: &Board, actor: &str, wanted: &[Resource]) -> Value {
    let others = board.leases.iter().chain(&board.sessions);
    let conflicts: Vec<&Lease> = others.filter(|it| it.stands_in_the_way(actor, wanted)).collect();
    let harshest = VERDICTS.iter().rfind(|(mode, _)| conflicts.iter().any(|it| it.mode == *mode));
    json!({"decision": harshest.map_or("ALLOW", |(_, verdict)| verdict), "conflicts": conflicts})
}

/// Granted unless another holds any of it exclusively.
pub fn claim(
    call: &Call,
    actor: String,
    resources: Vec<Resource>,
    mode: &str,
    seconds: Option<u64>,
) -> Result<Value> {
    let mut wanted = lease(call, actor, resources, mode, 0)?;
    wanted.expires_at +=
        seconds.unwrap_or(if wanted.is_exclusive() { EXCLUSIVE_SECONDS } else { SESSION_SECONDS });
    change(call, &|board| {
        let in_the_way = |it: &&Lease| it.stands_in_the_way(&wanted.actor_id, &wanted.resources);
        let conflicts: Vec<Lease> = board.leases.iter().filter(in_the_way).cloned().collect();
        if mode != "WATCH" && conflicts.iter().any(Lease::is_exclusive) {
            return Ok(json!({"granted": false, "conflicts": conflicts}));
        }
        let mut granted = wanted.clone();
        if let Some(at) = board
            .leases
            .iter()
            .position(|it| (&it.actor_id, &it.resources) == (&wanted.actor_id, &wanted.resources))
        {
            granted.lease_id = board.leases.remove(at).lease_id;
        }
        board.leases.push(granted.clone());
        Ok(
            json!({"granted": true, "leaseId": granted.lease_id, "expiresAt": granted.expires_at, "conflicts": conflicts}),
        )
    })
}

pub fn release(call: &Call, actor: &str, is_meant: &dyn Fn(&Lease) -> bool) -> Result<Value> {
    change(call, &|board| {
        let Some(at) = board.leases.iter().position(is_meant) else {
            bail!("there is no such claim; it may have expired")
        };
        let holder = &board.leases[at].actor_id;
        ensure!(
            holder == actor,
            "that claim is {holder}'s; it ends when they release it or it expires"
        );
        Ok(json!({"released": board.leases.remove(at).lease_id}))
    })
}

/// Ends the claims made in a swarm: one member's, or all.
pub fn release_in_swarm(call: &Call, member: Option<&str>) -> Result<Value> {
    change(call, &|board| {
        board.leases.retain(|it| {
            it.about["swarm_id"] != call["swarm_id"]
                || member.is_some_and(|member| member != it.actor_id)
        });
        Ok(Value::Null)
    })
}
