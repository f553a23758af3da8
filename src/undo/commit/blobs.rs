//! Carries changes of files on disk over to HEAD and to the index.

use std::path::Path;

use anyhow::{Context, Result};

use crate::git::ignore_rules::Rules;
use crate::git::objects::{Blob, EXECUTABLE, FILE, ObjectId, SYMLINK, Update};
use crate::git::write::Git;
use crate::undo::byproducts::ByProducts;
use crate::undo::journal::{Journal, State, Transition};
use crate::undo::merge;
use crate::workspace::rel_path::{RelPath, name_some};

/// A commit that is not made yet.
pub struct Draft {
    pub parent: Option<ObjectId>,
    updates: Vec<Update>,
    /// Files where the step's change cannot be told apart from uncommitted work.
    entangled: Vec<RelPath>,
}

impl Draft {
    pub fn new(
        git: &Git,
        parent: Option<ObjectId>,
        journal: &Journal,
        transitions: &[Transition],
        by_products: &ByProducts,
    ) -> Result<Self> {
        let mut draft = Self { parent, updates: Vec::new(), entangled: Vec::new() };
        let head = git.objects.files_of(parent)?;
        for transition in transitions.iter().filter(|it| !it.path.is_work_document()) {
            let path = git.prefix.join(transition.path.as_bytes());
            let old = head.get(path.as_bytes()).copied();
            let untracked_and_unwanted =
                old.is_none() && (by_products.explains(transition) || is_foreign(git, &path));
            if untracked_and_unwanted || transition.before.id().or(transition.after.id()).is_none()
            {
                continue;
            }
            let blob =
                |state| to_blob(git, journal, &path, state).with_context(|| path.to_string());
            match carry(git, blob(transition.before)?, blob(transition.after)?, old)? {
                Some(new) if new == old => {}
                Some(new) => draft.updates.push(Update { path, old, new }),
                None => draft.entangled.push(transition.path.clone()),
            }
        }
        // Removals first, so that a file can take a folder's place.
        draft.updates.sort_by_key(|update| update.new.is_some());
        Ok(draft)
    }

    pub fn is_empty(&self) -> bool {
        self.updates.is_empty()
    }

    pub fn paths(&self) -> Vec<&RelPath> {
        self.updates.iter().map(|update| &update.path).collect()
    }

    pub fn notices(&self) -> Vec<String> {
        let names = name_some(&self.entangled);
        let notice = format!("not committed, since the change rests on uncommitted work: {names}");
        Vec::from_iter((!self.entangled.is_empty()).then_some(notice))
    }

    /// Makes an index `file` that holds exactly what will be committed.
    pub fn write_index(&self, git: &Git, file: &Path) -> Result<()> {
        git.objects.write_index(file, self.parent, &self.updates)
    }

    pub fn tree(&self, git: &Git) -> Result<ObjectId> {
        git.objects.write_tree(self.parent, &self.updates)
    }

    /// Without this, the user's index would hold the commit's inverse. What they staged stays.
    pub fn update_index(&self, git: &Git) -> Result<()> {
        let staged = git.staged()?;
        let mut updates = Vec::new();
        for Update { path, old, new } in &self.updates {
            let now = staged.get(path.as_bytes()).copied();
            let merged = carry(git, *old, *new, now)?.filter(|merged| *merged != now);
            updates.extend(merged.map(|new| Update { path: path.clone(), old: now, new }));
        }
        git.stage(&updates)
    }
}

/// Ignored, or part of another repository, or of git's own folder.
fn is_foreign(git: &Git, path: &RelPath) -> bool {
    let folders = || path.folders().map(|folder| git.top.join(folder.to_path()));
    let rules = Rules::of_repository(&git.top).with_gitignore(&git.top);
    path.names().any(|name| name.eq_ignore_ascii_case(b".git"))
        || folders().any(|folder| folder.join(".git").exists())
        || folders()
            .fold(rules, |rules, folder| rules.with_gitignore(&folder))
            .is_ignored(&git.top.join(path.to_path()), false)
}

fn to_blob(git: &Git, journal: &Journal, path: &RelPath, state: State) -> Result<Option<Blob>> {
    Ok(match state {
        State::Absent | State::Folder { .. } => None,
        State::Link { id } => {
            Some(Blob { id: git.objects.write(&journal.store.get(id)?)?, mode: SYMLINK })
        }
        State::File { id, mode } => Some(Blob {
            id: git.clean(path, &journal.store.path(id))?,
            mode: if mode & 0o100 != 0 && git.setting("core.fileMode", true) {
                EXECUTABLE
            } else {
                FILE
            },
        }),
    })
}

/// `current` with the change from `from` to `to`; `None` on a conflict.
fn carry(
    git: &Git,
    from: Option<Blob>,
    to: Option<Blob>,
    current: Option<Blob>,
) -> Result<Option<Option<Blob>>> {
    if let Some(merged) = merge::trivial(from, to, current) {
        return Ok(Some(merged));
    }
    let (Some(from), Some(to), Some(current)) = (from, to, current) else { return Ok(None) };
    let Some(mode) = merge::trivial(from.mode, to.mode, current.mode) else { return Ok(None) };
    let id = match merge::trivial(from.id, to.id, current.id) {
        Some(id) => Some(id),
        None if mode == FILE || mode == EXECUTABLE => {
            let [from, to, current] = [from, to, current].map(|it| git.objects.read(it.id));
            let merged = merge::bytes(&from?, &to?, &current?);
            merged.map(|merged| git.objects.write(&merged)).transpose()?
        }
        None => None,
    };
    Ok(id.map(|id| Some(Blob { id, mode })))
}
