//! Decides whether a command line may run on the host unasked.
//!
//! Invariant: a line is direct only when every word of it is understood. What then runs is the
//! [`Step`]s found here, quoted afresh and with globs already expanded, never the line itself.
//! A shell that would have read the line differently therefore never sees it.

mod allowlist;
mod danger;
mod files;
mod find;
mod git;
mod options;
mod paths;
mod programs;
mod repository;
mod search;
mod sed;
mod syntax;
#[cfg(test)]
mod tests;
mod word;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use allowlist::allowlist_warning;
pub use git::GitCall;
pub use syntax::Joint;
pub(super) use syntax::{every_command, plain_commands};
pub(super) use word::fits;

use super::Secrets;
use crate::config::Project;
use crate::platform::problem::Problem;
use files::{Disk, Files};
use paths::Place;
use syntax::{Redirect, Simple};

/// What a command is judged against. All paths are absolute and free of symlinks.
#[derive(Clone, Debug)]
pub struct Scope {
    pub root: PathBuf,
    /// The folder that the command starts in.
    pub cwd: PathBuf,
    /// Further folders that count as the project.
    pub extra_roots: Vec<PathBuf>,
    pub secrets: Secrets,
    /// When not empty, replaces the built-in list of programs.
    pub allowlist: Vec<String>,
    /// Git may not read a repository that begins above `root`.
    pub hides_outer_repository: bool,
}

impl Scope {
    pub fn new(root: &Path, secrets: Secrets) -> Self {
        let (root, cwd) = (root.to_owned(), root.to_owned());
        Self {
            root,
            cwd,
            extra_roots: Vec::new(),
            secrets,
            allowlist: Vec::new(),
            hides_outer_repository: false,
        }
    }

    /// The project's root, with the user's settings and rules.
    pub fn of(project: &Project) -> Result<Self, Problem> {
        let added = project.settings.run.add_dirs.iter();
        Ok(Self {
            extra_roots: added.filter_map(|folder| folder.canonicalize().ok()).collect(),
            allowlist: project.settings.policy.sandbox_allowlist.clone(),
            hides_outer_repository: project.settings.sandbox.hides_outer_repository,
            ..Self::new(&project.root, Secrets::of(project)?)
        })
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || self.extra_roots.iter().any(|root| path.starts_with(root))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Direct,
    Contained,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Classification {
    pub decision: Decision,
    pub reason: String,
    /// Names a destructive pattern. A line that has one is never direct.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Classification {
    pub fn is_direct(&self) -> bool {
        self.decision == Decision::Direct
    }
}

/// One command of a direct line, ready to be quoted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub program: String,
    pub call: Call,
    /// Each an operator and its target, such as `2>` and `/dev/null`.
    pub redirects: Vec<(String, String)>,
    pub then: Joint,
}

/// A command's arguments, with what must still be done to keep it harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    Plain(Vec<String>),
    /// A program that the user's allow-list vouches for.
    Listed(Vec<String>),
    /// `cd`. Later steps were judged only in `folder` when it is `certain`.
    Enter {
        folder: PathBuf,
        certain: bool,
    },
    /// ripgrep over folders. Secret files among those that `listing` prints must be left out.
    Ripgrep {
        options: Vec<String>,
        operands: Vec<String>,
        listing: Vec<String>,
        cwd: PathBuf,
    },
    Git(GitCall),
}

/// Why a line is not direct.
type Reason = String;

pub fn classify(line: &str, scope: &Scope) -> Classification {
    classify_with(line, scope, &Disk)
}

/// The steps of a direct line, or the reason why it is contained.
pub fn direct_steps(line: &str, scope: &Scope) -> Result<Vec<Step>, String> {
    steps(line, scope, &Disk)
}

fn classify_with(line: &str, scope: &Scope, files: &dyn Files) -> Classification {
    match steps(line, scope, files) {
        Ok(steps) => {
            let listed = steps.iter().any(|step| matches!(step.call, Call::Listed(_)));
            let reason = if listed {
                "the program is on your allow-list"
            } else {
                "it only reads, inside the project and clear of secrets"
            };
            Classification { decision: Decision::Direct, reason: reason.into(), warning: None }
        }
        Err(reason) => {
            Classification { decision: Decision::Contained, reason, warning: danger::warning(line) }
        }
    }
}

fn steps(line: &str, scope: &Scope, files: &dyn Files) -> Result<Vec<Step>, Reason> {
    const MOST_FOLDERS: usize = 8;
    let commands = syntax::parse(line)?;
    if !scope.allowlist.is_empty() {
        allowlist::check_line(line)?;
    }
    if !scope.contains(&scope.cwd) {
        return Err("the working folder is outside the project".into());
    }
    // A `cd` may fail or be skipped, so a command is judged in every folder that it might run in.
    let mut folders = vec![scope.cwd.clone()];
    let mut if_chain_breaks = Vec::new();
    let mut before = Joint::Sequence;
    let mut steps = Vec::new();
    for command in &commands {
        let judge_in = |cwd: &PathBuf| step(command, before, &Place { scope, files, cwd });
        let step = judge_in(&folders[0])?;
        for other in &folders[1..] {
            if judge_in(other)? != step {
                return Err("what it reads depends on whether an earlier `cd` ran".into());
            }
        }
        if let Call::Enter { folder, certain } = &step.call {
            let left = std::mem::replace(&mut folders, vec![folder.clone()]);
            if_chain_breaks.extend(left.into_iter().filter(|_| !certain));
        }
        if matches!(command.then, Joint::Sequence | Joint::Or) {
            folders.append(&mut if_chain_breaks);
        }
        if folders.len() > MOST_FOLDERS {
            return Err("it changes folder too often to follow".into());
        }
        before = command.then;
        steps.push(step);
    }
    Ok(steps)
}

fn step(command: &Simple, before: Joint, place: &Place) -> Result<Step, Reason> {
    let Some((program, words)) = command.words.split_first() else {
        return Err("it has a redirection without a command".into());
    };
    let program = program.text.clone();
    if program.contains(['/', '\\']) {
        return Err(format!("`{program}` is run by its path, so it could be anything"));
    }
    let mut redirects = Vec::new();
    for redirect in &command.redirects {
        redirects.extend(harmless_redirect(redirect, place)?);
    }
    let mut arguments = Vec::new();
    for word in words {
        arguments.extend(place.expand(word)?);
    }
    let piped = before == Joint::Pipe && !redirects.iter().any(|(operator, _)| operator == "<");
    let call = if !place.scope.allowlist.is_empty() {
        allowlist::judge(&program, &arguments, place)?
    } else if program == "cd" {
        enter(&arguments, before, command.then, place)?
    } else {
        programs::judge(&program, &arguments, piped, place)
            .unwrap_or_else(|| Err(format!("`{program}` is not known to be read-only")))?
    };
    Ok(Step { program, call, redirects, then: command.then })
}

fn enter(arguments: &[String], before: Joint, after: Joint, place: &Place) -> Result<Call, Reason> {
    if matches!(before, Joint::Pipe | Joint::Or) || after == Joint::Pipe {
        return Err("a `cd` in a pipeline or after `||` cannot be followed".into());
    }
    match arguments {
        [folder] if !folder.starts_with('-') => {
            let folder = place.check(folder)?;
            let certain = before == Joint::Sequence && place.is_folder(&folder);
            Ok(Call::Enter { folder, certain })
        }
        _ => Err("`cd` does not name one folder of the project".into()),
    }
}

fn harmless_redirect(redirect: &Redirect, place: &Place) -> Result<Vec<(String, String)>, Reason> {
    let (operator, target) = (redirect.operator.as_str(), redirect.target.text.as_str());
    let pair = |operator: &str, target: &str| (operator.to_owned(), target.to_owned());
    match (operator, target) {
        (">" | ">>" | "1>" | "1>>" | "2>" | "2>>" | "<", "/dev/null")
        | (">&" | "1>&" | "2>&", "1" | "2") => Ok(vec![pair(operator, target)]),
        ("&>" | "&>>" | ">&", "/dev/null") => Ok(vec![pair(">", target), pair("2>&", "1")]),
        ("<", _) if redirect.target.glob.is_none() => {
            place.check(target).map(|_| vec![pair(operator, target)])
        }
        _ if operator.contains('>') => Err(format!("it writes to `{target}`")),
        _ => Err(format!("the redirection `{operator}{target}` cannot be followed")),
    }
}
