//! A working copy that contained commands see in the project's place.
//!
//! Invariant: of the project itself they reach only the shared folders, and whatever is guarded
//! in the project is guarded in the copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::view::{Access, Guard, Scanner, View};
use super::{Notice, Sandbox, SandboxError, Site};
use crate::config::SandboxSettings;

#[derive(Clone, Debug)]
pub struct StandIn {
    pub copy: PathBuf,
    /// Folders, relative to the root, that are the project's own and not the copy's.
    pub shared: Vec<PathBuf>,
}

impl Sandbox {
    /// Another sandbox like this one, around the copy. It starts nothing.
    pub fn with(&self, stand_in: StandIn, notice: Notice) -> Result<Self, SandboxError> {
        let site = &*self.site;
        if site.settings.disposable_environment {
            return Err(SandboxError::Unavailable("commands run on the host itself".into()));
        }
        let settings = SandboxSettings {
            sandbox_session: false,
            sandbox_forward: Vec::new(),
            ..site.settings.clone()
        };
        Ok(Self::at(Site { stand_in: Some(stand_in), settings, notice, ..site.clone() }))
    }
}

impl StandIn {
    pub(super) fn mount(&self, root: &Path, view: &mut View) {
        view.put(root, &self.copy, Access::Writable);
        for folder in self.shared.iter().map(|folder| root.join(folder)) {
            view.put(&folder, &folder, Access::Writable);
        }
    }

    pub(super) fn scanner(&self, site: &Site) -> Scanner {
        let memory = site.state.project_cache(&self.copy).join("secrets-v1.json");
        let roots = std::slice::from_ref(&self.copy);
        Scanner::new(roots, site.state.path(), &site.secrets.at(&self.copy), memory)
    }

    /// The copy's guards and those of the shared folders, by their paths inside.
    pub(super) fn guards(
        &self,
        root: &Path,
        of_project: BTreeSet<Guard>,
        of_copy: BTreeSet<Guard>,
    ) -> BTreeSet<Guard> {
        let is_shared =
            |guard: &Guard| self.shared.iter().any(|it| guard.path.starts_with(root.join(it)));
        let moved = |guard: Guard| {
            Some(Guard { path: root.join(guard.path.strip_prefix(&self.copy).ok()?), ..guard })
        };
        of_project
            .into_iter()
            .filter(is_shared)
            .chain(of_copy.into_iter().filter_map(moved))
            .collect()
    }
}
