//! What is kept from commands inside the project, and what is made safe after them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Containment;
use crate::platform::locked::Locked;
use crate::sandbox::Grant;
use crate::sandbox::view::{Cover, Guard};

/// Each is a mount. Beyond these, whole folders are made read-only.
const MOST_UNSAVED: usize = 200;

impl Containment {
    pub(super) fn guards(&mut self) -> BTreeSet<Guard> {
        let root = &self.site.roots[0];
        let mut guards = self.scanner.scan();
        *self.site.fixtures.locked() = self.scanner.fixtures();
        let is_granted = |path: &PathBuf| {
            self.grants.iter().any(|it| matches!(it, Grant::Write(open) if path.starts_with(open)))
        };
        guards.retain(|guard| guard.cover != Cover::Linked || !is_granted(&guard.path));
        let mut unsaved = self.site.unsaved.locked().clone();
        unsaved.retain(|path| !is_granted(path));
        self.scanner.add(&mut guards, &fewer(unsaved, root), Cover::Unsaved);
        if let Some((copy, scanner)) = self.site.stand_in.as_ref().zip(self.copy_scanner.as_mut()) {
            guards = copy.guards(root, guards, scanner.scan());
        }
        guards.retain(|guard| !self.grants.contains(&Grant::Secret(guard.path.clone())));
        guards
    }

    /// Call when no command can write to the repositories of the last scan.
    pub(super) fn settle_repositories(&mut self) {
        let found = self.scanner.repositories();
        self.disarm(&found);
        self.repositories.get_or_insert_default().accept(found);
    }

    pub fn disarm(&self, markers: &[PathBuf]) {
        // In a working copy, commands cannot reach the project's own folders.
        if let Some(known) = self.repositories.as_ref().filter(|_| self.site.stand_in.is_none()) {
            known.disarm(markers, &self.site.roots).into_iter().for_each(&*self.site.notice);
        }
    }

    pub fn accept(&mut self, markers: Vec<PathBuf>) {
        if let Some(known) = &mut self.repositories {
            known.accept(markers);
        }
    }
}

/// Replaces the paths of the most crowded folders by those folders.
fn fewer(mut paths: Vec<PathBuf>, root: &Path) -> Vec<PathBuf> {
    while paths.len() > MOST_UNSAVED {
        let mut crowds: BTreeMap<&Path, usize> = BTreeMap::new();
        for folder in paths.iter().filter_map(|path| path.parent()) {
            *crowds.entry(folder).or_default() += 1;
        }
        let crowded = crowds.into_iter().max_by_key(|(folder, count)| (*folder != root, *count));
        let Some(folder) = crowded.map(|(folder, _)| folder.to_owned()) else { break };
        paths.retain(|path| !path.starts_with(&folder));
        paths.push(folder);
    }
    paths.sort();
    paths
}
