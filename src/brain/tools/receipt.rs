//! The advisory receipt of `minimum_change_mode="review"`.
//!
//! Invariant: a check is `confirmed` only by what was read here, in manifests, lockfiles and the
//! diff. A caller's own receipt proves nothing.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::dependencies;
use crate::brain::call::{Call, Checked};
use crate::brain::fields::{Field, anything, choice, list, object, record, share, text};
use crate::git::WorkingTree;

const CHECK: &[Field] = &[
    choice("status", "asserted confirmed candidate unknown not_applicable needs_review"),
    choice("source", "code_impact git_diff lockfile manifest runtime test_runner caller_assertion"),
    list("evidence", &anything(""), 10),
    text("scope"),
    text("observed_at"),
    share("confidence"),
    object("adapter_receipt"),
];
const PRESERVED: &[Field] = &[
    record("validation", CHECK),
    record("error_contract", CHECK),
    record("security_auth", CHECK),
    record("accessibility", CHECK),
    record("public_contract", CHECK),
    record("tests", CHECK),
];
const CHECKS: &[Field] = &[
    record("existing_capability", CHECK),
    record("stdlib_or_native", CHECK),
    record("installed_dependency", CHECK),
    record("smallest_safe_diff", CHECK),
    record("validation_surface", CHECK),
    record("preservation", PRESERVED),
];
pub const MODE: Field = choice("minimum_change_mode", "off review").or("off");
pub const EVIDENCE: Field = record("minimum_change_evidence", CHECKS).folded();

pub fn review(call: &Call) -> Option<Value> {
    if call["minimum_change_mode"] != "review" {
        return None;
    }
    let judge = |field: &Field| {
        let claim = &call["minimum_change_evidence"][field.name];
        let verdict = match field.name {
            "preservation" => {
                PRESERVED.iter().map(|it| (it.name, unchecked(&claim[it.name]))).collect()
            }
            _ if claim.items("evidence").is_empty() || claim["status"] == "not_applicable" => {
                unchecked(claim)
            }
            "installed_dependency" => checked(claim, "lockfile_manifest", dependency(call, claim)),
            "smallest_safe_diff" => checked(claim, "git_diff", diff(call, claim)),
            _ => unchecked(claim),
        };
        (field.name, verdict)
    };
    Some(json!({"advisory": true, "checks": CHECKS.iter().map(judge).collect::<Value>()}))
}

fn unchecked(claim: &Value) -> Value {
    json!({"status": match claim.given("status") {
        Some("confirmed") => "asserted",
        Some(status) => status,
        None if claim.items("evidence").is_empty() => "unknown",
        None => "asserted",
    }})
}

fn checked(claim: &Value, adapter: &str, finding: Result<String, String>) -> Value {
    let (mut verdict, detail) = match finding {
        Ok(detail) => (json!({"status": "confirmed"}), detail),
        Err(detail) => (unchecked(claim), detail),
    };
    verdict["checked_by"] = adapter.into();
    verdict["detail"] = detail.into();
    verdict
}

/// What each piece of evidence names: all of a text, or one field of an object.
fn subjects<'a>(claim: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    claim.items("evidence").iter().map(move |it| it.as_str().unwrap_or(it.text(field)).trim())
}

fn dependency(call: &Call, claim: &Value) -> Result<String, String> {
    let installed = dependencies::installed(call.brain.session());
    let found = subjects(claim, "detail").map(|said| {
        let name = said.split(' ').next().unwrap_or_default();
        let found = installed.iter().find(|it| it.is_called(name));
        found
            .map(|it| format!("{} is in {} and {}", it.name, it.manifest, it.lockfile))
            .ok_or_else(|| format!("{name:.80} is not both a direct dependency and locked"))
    });
    Ok(found.collect::<Result<Vec<_>, _>>()?.join("; "))
}

fn diff(call: &Call, claim: &Value) -> Result<String, String> {
    let changed = changed_files(call).map_err(|error| format!("{error:#}"))?;
    let claimed: BTreeSet<String> =
        subjects(claim, "path").map(|it| call.brain.relative(it)).collect();
    match changed.symmetric_difference(&claimed).next() {
        None => Ok(format!("the diff touches exactly the {} file(s) named", changed.len())),
        Some(path) if changed.contains(path) => Err(format!("the diff also touches {path}")),
        Some(path) => Err(format!("the diff does not touch {path:.200}")),
    }
}

/// All that is not committed, but for secret files.
pub fn changed_files(call: &Call) -> Result<BTreeSet<String>> {
    let session = call.brain.session();
    let is_hidden = |path: &Path| session.secrets.is_secret(path);
    Ok(WorkingTree::open(&session.project.root, Path::new(""), &is_hidden)?
        .changed()?
        .into_iter()
        .collect())
}
