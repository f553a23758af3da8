//! A verdict as one line of `state.md`.

use serde::Serialize;

use super::document::{join, split};
use crate::verify::verdict::{Validity, Verdict, judge};

const VERDICT: &str = "[verificacion:v1]";
const OBSOLETE: &str = "[obsoleto:v1]";
const DISTURBED: &str = "cambios_durante_tests";

/// A verdict read back from a work item.
#[derive(Clone, Debug, Serialize)]
pub struct Recorded {
    pub validity: Validity,
    pub passed: bool,
    pub tree_sha: Option<String>,
    pub current_tree_sha: Option<String>,
    pub command: Option<String>,
    pub time: Option<String>,
    #[serde(skip)]
    pairs: Vec<String>,
}

pub fn line(verdict: &Verdict) -> String {
    let reason = match verdict.validity {
        Validity::Valid => "tree_coincidente",
        Validity::Obsolete if verdict.changed_during_tests.is_empty() => "tree_distinto",
        Validity::Obsolete => DISTURBED,
        Validity::Undetermined => "git_no_disponible",
    };
    let pairs = [
        format!("resultado={}", if verdict.passed { "pasa" } else { "falla" }),
        format!("validity={}", verdict.validity),
        format!("motivo={reason}"),
        format!("tree_sha={}", verdict.tree_sha.as_deref().unwrap_or_default()),
        format!("commit={}", verdict.commit.as_deref().unwrap_or_default()),
        format!("working_tree_clean={}", verdict.working_tree_clean),
        "scope=no definido".to_owned(),
        format!("comando={}", verdict.command),
        format!("instante={}", verdict.time),
    ];
    format!("{VERDICT} {}", join(&pairs))
}

impl Recorded {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let pairs = split(line.strip_prefix(VERDICT)?);
        Some(Self {
            validity: Validity::Undetermined,
            passed: value(&pairs, "resultado")? == "pasa",
            tree_sha: value(&pairs, "tree_sha"),
            current_tree_sha: None,
            command: value(&pairs, "comando"),
            time: value(&pairs, "instante"),
            pairs,
        })
    }

    pub(super) fn against(self, now: Option<String>) -> Self {
        let disturbed = Vec::from_iter(value(&self.pairs, "motivo").filter(|it| it == DISTURBED));
        let validity = judge(self.tree_sha.as_deref(), &disturbed, now.as_deref());
        Self { validity, current_tree_sha: now, ..self }
    }

    /// `list` with this verdict at its end, unless it is not obsolete or its tree is listed.
    pub(super) fn appended_to(&self, list: &str) -> Option<String> {
        let (tested, now) = (self.tree_sha.as_ref()?, self.current_tree_sha.as_ref()?);
        if self.validity != Validity::Obsolete || list.contains(&format!("tree_sha={tested}")) {
            return None;
        }
        let restate = |pair: &String| match pair.as_str() {
            "motivo=tree_coincidente" => "motivo=tree_distinto".to_owned(),
            _ if pair.starts_with("validity=") => "validity=OBSOLETE".to_owned(),
            _ => pair.clone(),
        };
        let pairs: Vec<_> =
            self.pairs.iter().map(restate).chain([format!("tree_actual={now}")]).collect();
        let separator = if list.is_empty() { "" } else { " | " };
        Some(format!("{list}{separator}{OBSOLETE} {}", join(&pairs)))
    }
}

fn value(pairs: &[String], key: &str) -> Option<String> {
    let found = pairs.iter().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
    found.filter(|value| !value.is_empty()).map(str::to_owned)
}
