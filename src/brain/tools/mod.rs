//! The tools, a file for each subject.

mod claims;
mod decisions;
mod dependencies;
mod documents;
mod graph;
mod handoff;
mod help;
mod inbox;
mod memories;
mod query;
mod reading;
mod recall;
mod receipt;
mod remember;
mod retrieval;
mod semantics;
mod shared;
mod swarm;
mod tasks;
mod upkeep;

use super::catalog::{Entry, built_in};
use super::fields::{object, text};

/// By the tiers that `snipara_help` knows. The core tools are `primary`, wherever they stand.
pub const TIERS: &[(&str, &[&[Entry]])] = &[
    ("utility", &[query::TOOLS, reading::TOOLS, help::TOOLS, documents::TOOLS]),
    ("power_user", &[recall::TOOLS, remember::TOOLS, handoff::TOOLS, upkeep::TOOLS, graph::TOOLS]),
    ("team", &[inbox::TOOLS, decisions::TOOLS, shared::TOOLS, WORK, &[super::prove::ENTRY]]),
    ("advanced", &[claims::TOOLS, swarm::TOOLS, tasks::TOOLS]),
];

const WORK: &[Entry] = &[
    built_in("work_state", &[text("work_id").required()]),
    built_in("work_state_update", &[text("work_id").required(), object("changes").required()])
        .writing(),
];
