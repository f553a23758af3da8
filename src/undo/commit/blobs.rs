//! Carries changes of files on disk over to HEAD and to the index.

use anyhow::{Context, Result};
use git2::{Index, IndexEntry, IndexTime, Oid};

use crate::git::ignore_rules::Rules;
use crate::git::index;
use crate::git::write::Git;
use crate::undo::byproducts::ByProducts;
use crate::undo::journal::{Journal, State, Transition};
use crate::undo::merge;
use crate::workspace::rel_path::{RelPath, name_some};

const FILE: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;
const SYMLINK: u32 = 0o120_000;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Blob {
    id: Oid,
    mode: u32,
}

struct Update {
    /// From the repository's top.
    path: RelPath,
    old: Option<Blob>,
    new: Option<Blob>,
}

/// A commit that is not made yet.
pub struct Draft {
    pub parent: Option<Oid>,
    updates: Vec<Update>,
    /// Files where the step's change cannot be told apart from uncommitted work.
    entangled: Vec<RelPath>,
}

impl Draft {
    pub fn new(
        git: &Git,
        parent: Option<Oid>,
        journal: &Journal,
        transitions: &[Transition],
        by_products: &ByProducts,
    ) -> Result<Self> {
        let mut draft = Self { parent, updates: Vec::new(), entangled: Vec::new() };
        let head = draft.index(git)?;
        for transition in transitions.iter().filter(|it| !it.path.is_work_document()) {
            let path = git.prefix.join(transition.path.as_bytes());
            let old = blob_at(&head, &path);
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

    fn index(&self, git: &Git) -> Result<Index> {
        let mut index = Index::new()?;
        self.fill(git, &mut index)?;
        Ok(index)
    }

    /// Makes `index` hold exactly what will be committed.
    pub fn fill(&self, git: &Git, index: &mut Index) -> Result<()> {
        if let Some(parent) = self.parent {
            index.read_tree(&git.repository.find_commit(parent)?.tree()?)?;
        }
        self.updates.iter().try_for_each(|update| put(index, &update.path, update.new))
    }

    pub fn tree(&self, git: &Git) -> Result<Oid> {
        Ok(self.index(git)?.write_tree_to(&git.repository)?)
    }

    /// Without this, the user's index would hold the commit's inverse. What they staged stays.
    pub fn update_index(&self, git: &Git) -> Result<()> {
        let mut index = git.repository.index()?;
        if index.path().is_none() {
            // A split or sparse index stays so only if git writes it.
            let listed = index::stand_in(&git.repository).context("git cannot list it")?;
            return self.update_index_through_git(git, &listed);
        }
        index.read(true)?;
        if git.can_stage() {
            return self.update_index_through_git(git, &index);
        }
        index::doubt_young_entries(&git.repository, &mut index)?;
        for Update { path, old, new } in &self.updates {
            if let Some(merged) = carry(git, *old, *new, blob_at(&index, path))? {
                put(&mut index, path, merged)?;
            }
        }
        Ok(index.write()?)
    }

    fn update_index_through_git(&self, git: &Git, index: &Index) -> Result<()> {
        let mut rows = Vec::new();
        for Update { path, old, new } in &self.updates {
            let Some(merged) = carry(git, *old, *new, blob_at(index, path))? else { continue };
            let fields = match merged {
                Some(Blob { id, mode }) => format!("{mode:o} {id}\t"),
                None => format!("0 {}\t", "0".repeat(40)),
            };
            rows.extend([fields.as_bytes(), path.as_bytes(), b"\0"].concat());
        }
        git.stage(&rows)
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

fn blob_at(index: &Index, path: &RelPath) -> Option<Blob> {
    index.get_path(&path.to_path(), 0).map(|entry| Blob { id: entry.id, mode: entry.mode })
}

fn to_blob(git: &Git, journal: &Journal, path: &RelPath, state: State) -> Result<Option<Blob>> {
    Ok(match state {
        State::Absent | State::Folder { .. } => None,
        State::Link { id } => {
            Some(Blob { id: git.repository.blob(&journal.store.get(id)?)?, mode: SYMLINK })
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
            let [from, to, current] = [from, to, current].map(|it| git.repository.find_blob(it.id));
            let merged = merge::bytes(from?.content(), to?.content(), current?.content());
            merged.map(|merged| git.repository.blob(&merged)).transpose()?
        }
        None => None,
    };
    Ok(id.map(|id| Some(Blob { id, mode })))
}

fn put(index: &mut Index, path: &RelPath, blob: Option<Blob>) -> Result<()> {
    let Some(Blob { id, mode }) = blob else { return Ok(index.remove_path(&path.to_path())?) };
    // With no metadata, git compares the file's content the next time it looks.
    let (ctime, mtime) = (IndexTime::new(0, 0), IndexTime::new(0, 0));
    let [dev, ino, uid, gid, file_size] = [0; 5];
    let path = path.as_bytes().to_vec();
    let entry = IndexEntry {
        ctime,
        mtime,
        dev,
        ino,
        mode,
        uid,
        gid,
        file_size,
        id,
        flags: 0,
        flags_extended: 0,
        path,
    };
    Ok(index.add(&entry)?)
}
