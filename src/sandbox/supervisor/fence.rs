//! The sandbox where there are no namespaces: Landlock and seccomp alone.
//!
//! Landlock cannot open a folder and close a part of it. So it lets commands only read the project,
//! and `steward` makes their changes for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    Scope, path_beneath_rules,
};

use super::{calls, confine};
use crate::platform::locked::Locked;
use crate::sandbox::view::{Access, Guard, View};

const READABLE: [&str; 2] = ["/proc", "/sys"];
/// Without `/dev/pts`, which holds the user's own terminals.
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"];

pub(super) struct Fence {
    view: View,
    /// Held while a change is made, so that no other one moves a folder under it.
    pub guards: Mutex<Vec<PathBuf>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    Project,
    /// Landlock lets commands write here themselves.
    Own,
    Closed,
}

impl Fence {
    /// Also returns the guarantees that it cannot give.
    pub fn new(view: View) -> Result<(Self, Vec<String>)> {
        // Before that, any file that can be read can be emptied.
        ensure!(confine::landlock_version() >= 3, "it needs Landlock of Linux 6.2 or later");
        ensure!(calls::can_hold(), "seccomp cannot hold a command's calls here");
        let mut gaps = vec![
            "without the network there is no loopback either, and never a Unix socket or a terminal",
            "package caches are read-only, and so is /tmp: commands get a TMPDIR",
            "commands see the names of your files and processes, and share /dev/shm",
            "memory and processes are checked 20 times a second, not capped by the kernel",
            "a command that kills its supervisor can outlive the run",
        ];
        if confine::landlock_version() < 6 {
            gaps.push("a command can signal your other processes");
        }
        let fence = Self { view, guards: Mutex::default() };
        Ok((fence, gaps.into_iter().map(String::from).collect()))
    }

    pub fn guard(&self, guards: Vec<Guard>) {
        self.guards.locked().extend(guards.into_iter().map(|guard| guard.path));
    }

    /// `real` holds no symlink.
    pub fn zone(&self, real: &Path, guards: &[PathBuf]) -> Zone {
        let is_private = |mount: &&crate::sandbox::view::Mount| mount.access == Access::Private;
        let mut private = self.view.mounts.values().filter(is_private);
        if private.any(|mount| real.starts_with(&mount.source)) || real.starts_with("/dev/shm") {
            return Zone::Own;
        }
        let is_writable =
            self.view.enclosing(real).is_some_and(|it| it.1.access == Access::Writable);
        let is_guarded = guards.iter().any(|guard| lies_in(real, guard));
        if is_writable && !is_guarded { Zone::Project } else { Zone::Closed }
    }

    pub fn restrict_this_thread(&self) -> Result<()> {
        let all = AccessFs::from_all(ABI::V3);
        let reading = AccessFs::from_read(ABI::V3);
        let mut rules: Vec<(PathBuf, BitFlags<AccessFs>)> = Vec::new();
        rules.extend(READABLE.map(|path| (path.into(), reading)));
        rules.extend(DEVICES.map(|path| (path.into(), all)));
        let hidden = self.view.covered_on_the_host();
        for mount in self.view.mounts.values() {
            match mount.access {
                Access::Private => rules.push((mount.source.clone(), all)),
                Access::Hidden => {}
                Access::ReadOnly | Access::Writable | Access::CopyOnWrite(_) => {
                    allow_reading(&mount.source, &hidden, &mut rules);
                }
            }
        }
        let scopes = Scope::AbstractUnixSocket | Scope::Signal;
        let mut ruleset = Ruleset::default().handle_access(all)?.scope(scopes)?.create()?;
        for (path, rights) in rules {
            ruleset = ruleset.add_rules(path_beneath_rules([path], rights))?;
        }
        let status = ruleset.restrict_self()?.ruleset;
        ensure!(status != RulesetStatus::NotEnforced, "Landlock is switched off");
        Ok(())
    }
}

/// A folder that holds something hidden is allowed entry by entry.
fn allow_reading(path: &Path, hidden: &[PathBuf], rules: &mut Vec<(PathBuf, BitFlags<AccessFs>)>) {
    if !hidden.iter().any(|it| it.starts_with(path)) {
        return rules.push((path.to_owned(), AccessFs::from_read(ABI::V3)));
    }
    if hidden.iter().any(|it| it == path) {
        return;
    }
    rules.push((path.to_owned(), AccessFs::ReadDir.into()));
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A rule on a link would open its target.
        if !entry.path().is_symlink() {
            allow_reading(&entry.path(), hidden, rules);
        }
    }
}

/// Whatever the case of its letters, which a folder shared from a Mac ignores.
pub(super) fn lies_in(path: &Path, folder: &Path) -> bool {
    let mut names = path.iter();
    folder.iter().all(|name| names.next().is_some_and(|it| it.eq_ignore_ascii_case(name)))
}
