//! What a model would otherwise spend its first calls on: where it is, and what commands may do.
//!
//! It goes into the first message and never into the system prompt, which stays the same from run
//! to run, and so stays cached.

use std::path::Path;

use crate::config::Project;
use crate::git;
use crate::platform::time;
use crate::policy::Mode;
use crate::prompts::prompt;
use crate::sandbox::{self, Grant, Grants};
use crate::session::{Attendance, Session};
use crate::verify::{TestCommand, detect};
use crate::workspace::ignores;

const TREE_BYTES: usize = 240;
const LONGEST_COMMAND: usize = 200;
const NAMED_CHANGES: usize = 8;
const NAMED_GRANTS: usize = 6;
/// The folders whose own folders say more than their name.
const CONTAINERS: [&str; 6] = ["src", "packages", "crates", "apps", "pkg", "internal"];

/// Blocks. A small model is told only what it may do, as it acts on whatever it is shown.
pub fn describe(session: &Session, task: &str, is_light: bool) -> String {
    let mode = match session.mode() {
        Mode::ReadOnly => Some(prompt!(context::read_only)),
        Mode::ConfirmEdits => Some(prompt!(context::edits_are_confirmed)),
        Mode::AcceptEdits | Mode::Plan => None,
    };
    if is_light {
        return mode.unwrap_or_default().to_owned();
    }
    let project = &session.project;
    // Commands see a working copy at the project's own path.
    let root = &session.original.as_deref().unwrap_or(session).project.root;
    let now = time::local(time::now());
    let date = now.split(' ').next().unwrap_or_default();
    let system = std::env::consts::OS;
    let mut lines = vec![prompt!(context::place, date, system, root = root.display())];
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    let inside = here.strip_prefix(root).ok().filter(|folder| !folder.as_os_str().is_empty());
    lines.extend(inside.map(|folder| prompt!(context::started_in, folder = folder.display())));
    lines.extend(branch(&project.root).map(|branch| prompt!(context::branch, branch)));
    let names = tree(session, &project.root);
    lines.extend((!names.is_empty()).then(|| prompt!(context::tree, names)));
    let command = TestCommand::find(project, task).ok().map(|command| command.line());
    let command = command.filter(|line| line.len() <= LONGEST_COMMAND);
    let is_news = |path: &String| command.as_ref().is_none_or(|line| !line.contains(path));
    lines.extend(interpreter(project).filter(is_news).map(|path| prompt!(context::python, path)));
    lines.extend(command.map(|command| prompt!(context::test_command, command)));
    lines.extend(mode.map(str::to_owned));
    lines.push(commands(session));
    lines.join("\n")
}

/// A further line, once the index has said which files are being worked on.
pub fn changes(paths: &[String]) -> Option<String> {
    let more = if paths.len() > NAMED_CHANGES { ", …" } else { "" };
    let paths = paths[..paths.len().min(NAMED_CHANGES)].join(", ") + more;
    (!paths.is_empty()).then(|| prompt!(context::uncommitted, paths))
}

fn commands(session: &Session) -> String {
    let project = &session.original.as_deref().unwrap_or(session).project;
    let settings = &session.project.settings.sandbox;
    let has_a_person = matches!(session.turn.attendance, Attendance::Person(_));
    if settings.disposable_environment {
        return prompt!(context::unconfined).into();
    }
    if settings.sandbox == Some(false) {
        return if has_a_person {
            prompt!(context::no_sandbox).into()
        } else {
            prompt!(context::no_sandbox_and_nobody).into()
        };
    }
    // A damaged file is reported by the first command.
    let grants = Grants::of(&project.home, &project.root).load().unwrap_or_default();
    let limits = if grants.contains(&Grant::Network) {
        prompt!(context::sandbox_with_the_network)
    } else {
        prompt!(context::sandbox)
    };
    let is_told =
        |grant: &&Grant| matches!(grant, Grant::Port(_) | Grant::Read(_) | Grant::Write(_));
    let more: Vec<String> =
        grants.iter().filter(is_told).take(NAMED_GRANTS).map(Grant::to_string).collect();
    let mut sentences = vec![limits.to_owned()];
    sentences
        .extend((!more.is_empty()).then(|| prompt!(context::granted, grants = more.join("; "))));
    sentences.push(if has_a_person {
        prompt!(context::needs_a_person).into()
    } else {
        prompt!(context::needs_a_rule).into()
    });
    sentences.join(" ")
}

/// The project's own Python, which `python` on the `PATH` is not.
fn interpreter(project: &Project) -> Option<String> {
    let is_usable = !sandbox::uses_an_image(&project.settings.sandbox, &project.root);
    detect::own_python(&project.root).filter(|_| is_usable)
}

fn branch(root: &Path) -> Option<String> {
    let repository = git::open_repository(git::find_top(root)?).ok()?;
    let head = repository.find_reference("HEAD").ok()?;
    let name = head.symbolic_target_bytes().unwrap_or(b"none (detached)");
    Some(String::from_utf8_lossy(name).trim_start_matches("refs/heads/").to_owned())
}

/// The project's top, folders first.
fn tree(session: &Session, root: &Path) -> String {
    let mut walk = ignores::walker(root);
    walk.max_depth(Some(2)).require_git(false).add_custom_ignore_filename(ignores::FILE);
    walk.filter_entry(|entry| {
        let parent = entry.path().parent().and_then(Path::file_name).unwrap_or_default();
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.depth() < 2 || is_folder && CONTAINERS.iter().any(|name| parent == *name)
    });
    let mut entries = Vec::new();
    for entry in walk.build().flatten().skip(1) {
        let Some(name) = entry.path().strip_prefix(root).ok().and_then(Path::to_str) else {
            continue;
        };
        if !name.contains(char::is_control) && !session.secrets.is_secret(Path::new(name)) {
            let is_file = !entry.file_type().is_some_and(|kind| kind.is_dir());
            let name = name.replace('\\', "/") + if is_file { "" } else { "/" };
            // Names in capitals, such as LICENSE, say the least.
            entries.push((is_file, entry.depth(), name.starts_with(char::is_uppercase), name));
        }
    }
    entries.sort_unstable();
    let mut names = String::new();
    for (.., name) in entries {
        if names.len() + name.len() > TREE_BYTES {
            return names + "…";
        }
        names.extend([&name, " "]);
    }
    names.trim_end().to_owned()
}
