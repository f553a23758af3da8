//! A working copy that contained commands see in the project's place.
//!
//! Invariant: of the project itself they reach only the shared folders, and whatever is guarded
//! in the project is guarded in the copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::view::{Access, Guard, Scanner, View};
use super::{Notice, Sandbox, SandboxError, Site};
use crate::config::SandboxSettings;
use crate::platform::locked::Locked;

#[derive(Clone, Debug)]
pub struct StandIn {
    pub copy: PathBuf,
    /// Folders, relative to the root, that are the project's own and not the copy's.
    pub shared: Vec<PathBuf>,
    pub sharing: Sharing,
}

/// Where writes to the shared folders go.
#[derive(Clone, Debug)]
pub enum Sharing {
    ToTheProject,
    /// To layers in this folder.
    CopyOnWrite(PathBuf),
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

    /// Another sandbox like this one, for a copy that stays at its own path. Its commands can read
    /// the `linked` folders.
    pub fn around(&self, copy: &Path, linked: Vec<PathBuf>, notice: Notice) -> Self {
        let site = &*self.site;
        let settings = SandboxSettings { sandbox_session: false, ..site.settings.clone() };
        Self::at(Site {
            roots: [&[copy.to_owned()], &site.roots[1..]].concat(),
            secrets: std::sync::Arc::new(site.secrets.locked().at(copy).into()),
            shown: std::sync::Arc::new(linked.into()),
            stand_in: None,
            fixtures: Default::default(),
            unsaved: Default::default(),
            settings: SandboxSettings { sandbox_forward: Vec::new(), ..settings },
            state: site.state.clone(),
            notice,
        })
    }
}

impl StandIn {
    pub(super) fn mount(&self, root: &Path, view: &mut View) {
        view.put(root, &self.copy, Access::Writable);
        for (number, folder) in self.shared.iter().map(|it| root.join(it)).enumerate() {
            let access = match &self.sharing {
                Sharing::ToTheProject => Access::Writable,
                Sharing::CopyOnWrite(layers) => {
                    Access::CopyOnWrite(layers.join(number.to_string()))
                }
            };
            view.put(&folder, &folder, access);
        }
    }

    pub(super) fn scanner(&self, site: &Site) -> Scanner {
        let memory = site.state.project_cache(&self.copy).join("secrets-v1.json");
        let roots = std::slice::from_ref(&self.copy);
        Scanner::new(roots, site.state.path(), &site.secrets.locked().at(&self.copy), memory)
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
