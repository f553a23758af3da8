//! `git status` and `git diff`, read-only and with no program of the repository's. Paths are
//! relative to the project.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use git2::{Delta, DiffOptions, Patch, Repository, RepositoryState, Status, StatusOptions};

use super::installed::Installed;
use super::objects::{Files, ObjectId, Objects, SUBMODULE};
use super::{changes, index, lfs, repo};
use crate::platform::os_name;
use crate::workspace::rel_path::RelPath;
use crate::workspace::{diff, notebook};

const MAX_DIFF_BYTES: usize = 1 << 20;

pub struct WorkingTree<'a> {
    objects: Objects,
    top: PathBuf,
    staged: Files,
    /// The project's root, from the repository's top.
    prefix: PathBuf,
    /// Of a submodule, its place in the outermost repository.
    place: PathBuf,
    /// The part to look at, from the top.
    part: RelPath,
    is_hidden: &'a dyn Fn(&Path) -> bool,
}

#[derive(Default)]
struct Patches {
    text: String,
    hidden: usize,
    is_cut: bool,
}

impl<'a> WorkingTree<'a> {
    /// Looks at `part` of the project, never naming a file that `is_hidden`.
    pub fn open(root: &Path, part: &Path, is_hidden: &'a dyn Fn(&Path) -> bool) -> Result<Self> {
        let Some(top) = repo::find_top(root) else {
            bail!("this folder is not in a git repository")
        };
        let prefix = root.strip_prefix(top)?.to_owned();
        let Some(part) = RelPath::new(&prefix.join(part)) else {
            bail!("that path is outside the project")
        };
        let objects = Objects::open(top)?;
        let staged = objects.staged()?;
        let top = top.to_owned();
        Ok(Self { objects, top, staged, prefix, place: PathBuf::new(), part, is_hidden })
    }

    /// In git's short format.
    pub fn status(&self) -> Result<String> {
        let mut lines = String::new();
        let mut hidden = 0;
        for (path, code) in self.statuses()? {
            match self.visible(&path) {
                Some(path) => writeln!(lines, "{code} {path}")?,
                None => hidden += 1,
            }
        }
        Ok(format!("## {}\n{}", self.branch()?, finish(lines, hidden)))
    }

    /// The paths that [`Self::status`] lists.
    pub fn changed(&self) -> Result<Vec<String>> {
        let statuses = self.statuses()?;
        let visible = statuses.iter().filter_map(|(path, _)| self.visible(path));
        Ok(visible.map(|path| String::from_utf8_lossy(path.as_bytes()).into()).collect())
    }

    /// Everything not committed: staged, unstaged and untracked.
    pub fn diff(&self) -> Result<String> {
        let mut patches = Patches::default();
        self.add_patches(&mut patches)?;
        patches.text.extend(patches.is_cut.then_some("(more files changed; ask for one path)\n"));
        Ok(finish(patches.text, patches.hidden))
    }

    fn statuses(&self) -> Result<Vec<(Vec<u8>, String)>> {
        let mut changed = self.own_statuses()?;
        for (path, staged, inner) in self.submodules() {
            let has_moved = inner.objects.head()? != Some(staged);
            changed.extend(has_moved.then(|| (path.as_bytes().to_vec(), " M".into())));
            let inside = inner.statuses()?.into_iter();
            changed.extend(inside.map(|(file, code)| (path.join(&file).as_bytes().to_vec(), code)));
        }
        Ok(changed)
    }

    fn own_statuses(&self) -> Result<Vec<(Vec<u8>, String)>> {
        let mut changed = match &self.objects {
            Objects::Library(repository) => statuses_by_the_library(repository, &self.part)?,
            Objects::Installed(git) => git.statuses(&self.part)?,
        };
        for (path, code) in changed.iter_mut().filter(|(_, code)| code.ends_with('M')) {
            if self.is_as_its_pointer_says(path) {
                code.replace_range(1.., " ");
            }
        }
        changed.retain(|(_, code)| code != "  ");
        Ok(changed)
    }

    /// Those that are checked out in the part to look at, each with the commit that is staged.
    fn submodules(&self) -> Vec<(RelPath, ObjectId, Self)> {
        let part = self.part.to_path();
        let open = |path: &[u8], commit| {
            let path = RelPath::new(os_name(path).as_ref())?;
            let relative = path.to_path();
            let inside = part.strip_prefix(&relative).ok().and_then(RelPath::new);
            let part = inside.or_else(|| relative.starts_with(&part).then(RelPath::default))?;
            let top = self.top.join(&relative);
            top.canonicalize().ok().filter(|real| *real == top && top.join(".git").exists())?;
            let objects = Objects::open(&top).ok()?;
            let inner = Self {
                staged: objects.staged().ok()?,
                objects,
                top,
                prefix: self.prefix.clone(),
                place: self.place.join(relative),
                part,
                is_hidden: self.is_hidden,
            };
            Some((path, commit, inner))
        };
        let links = self.staged.iter().filter(|(_, blob)| blob.mode == SUBMODULE);
        links.filter_map(|(path, blob)| open(path, blob.id)).collect()
    }

    /// No filter runs, so each touched LFS file seems to differ from the pointer that git keeps.
    fn is_as_its_pointer_says(&self, path: &[u8]) -> bool {
        let is_short =
            |id: &ObjectId| self.objects.size(*id).is_ok_and(|size| size < lfs::LONGEST_POINTER);
        let staged = self.staged.get(path).map(|blob| blob.id).filter(is_short);
        let pointer = staged.and_then(|id| self.objects.read(id).ok());
        pointer.is_some_and(|pointer| lfs::points_to(&pointer, &self.top.join(os_name(path))))
    }

    fn add_patches(&self, patches: &mut Patches) -> Result<()> {
        match &self.objects {
            Objects::Library(repository) => self.add_by_the_library(repository, patches)?,
            Objects::Installed(git) => self.add_by_the_installed_git(git, patches)?,
        }
        self.submodules().iter().try_for_each(|(_, _, inner)| inner.add_patches(patches))
    }

    fn add_by_the_library(&self, repository: &Repository, patches: &mut Patches) -> Result<()> {
        let mut options = DiffOptions::new();
        options.show_untracked_content(true).recurse_untracked_dirs(true).ignore_submodules(true);
        options.max_size(MAX_DIFF_BYTES as i64);
        if self.part != RelPath::default() {
            options.disable_pathspec_match(true).pathspec(self.part.as_bytes());
        }
        let head = repo::head_commit(repository)?.map(|commit| commit.tree()).transpose()?;
        let diff = repository.diff_tree_to_workdir_with_index(head.as_ref(), Some(&mut options))?;
        let absent = index::not_checked_out(&repository.index()?);
        for (number, delta) in diff.deltas().enumerate() {
            let path = delta.new_file().path_bytes().unwrap_or_default();
            let is_unstaged =
                self.staged.get(path).is_some_and(|it| it.id == delta.old_file().id().into());
            if delta.status() == Delta::Deleted && absent.contains(path)
                || is_unstaged && self.is_as_its_pointer_says(path)
            {
                continue;
            }
            self.add(patches, path, || {
                let Some(mut patch) = Patch::from_diff(&diff, number)? else { return Ok(vec![]) };
                Ok(patch.to_buf()?.to_vec())
            })?;
        }
        Ok(())
    }

    fn add_by_the_installed_git(&self, git: &Installed, patches: &mut Patches) -> Result<()> {
        let head = git.head()?;
        for (path, code) in self.own_statuses()? {
            self.add(patches, &path, || match head.filter(|_| code != "??") {
                Some(head) => git.patch(head, &path),
                None => self.patch_of_new(os_name(&path).as_ref()),
            })?;
        }
        Ok(())
    }

    fn patch_of_new(&self, path: &Path) -> Result<Vec<u8>> {
        let file = self.top.join(path);
        let Ok(found) = fs::symlink_metadata(&file) else { return Ok(Vec::new()) };
        if found.len() > MAX_DIFF_BYTES as u64 {
            return Ok(b"\na large new file\n".to_vec());
        }
        let Some(version) = changes::present(&file, &found)? else { return Ok(Vec::new()) };
        let mut patch = Patch::from_buffers(b"", Some(path), &version.bytes, Some(path), None)?;
        Ok(patch.to_buf()?.to_vec())
    }

    /// A hidden file's patch is never made.
    fn add(
        &self,
        patches: &mut Patches,
        from_top: &[u8],
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let Some(path) = self.visible(from_top) else {
            patches.hidden += 1;
            return Ok(());
        };
        if patches.text.len() > MAX_DIFF_BYTES {
            patches.is_cut = true;
            return Ok(());
        }
        let patch = make()?;
        let patch = String::from_utf8_lossy(&patch);
        let patch = if notebook::is_notebook(&path.to_path()) {
            diff::without_long_lines(&patch)
        } else {
            diff::shortened(&patch)
        };
        let lines = patch.split_inclusive('\n').skip(1).filter(|it| !it.starts_with("index "));
        let mut is_in_heading = true;
        for (number, line) in lines.enumerate() {
            if number == 0 {
                writeln!(patches.text, "diff --git a/{path} b/{path}")?;
            }
            is_in_heading &= !line.starts_with("@@");
            let side = ["--- a/", "+++ b/"].into_iter().find(|side| line.starts_with(side));
            match side.filter(|_| is_in_heading) {
                Some(side) => writeln!(patches.text, "{side}{path}")?,
                None => patches.text += line,
            }
        }
        Ok(())
    }

    fn visible(&self, from_top: &[u8]) -> Option<RelPath> {
        let path = self.place.join(os_name(from_top));
        RelPath::new(path.strip_prefix(&self.prefix).ok().filter(|path| !(self.is_hidden)(path))?)
    }

    fn branch(&self) -> Result<String> {
        const DETACHED: &str = "HEAD (detached)";

        let repository = match &self.objects {
            Objects::Library(repository) => repository,
            Objects::Installed(git) => {
                let state = git.is_mid_operation().then_some(", a merge or the like in progress");
                let name = git.branch().unwrap_or_else(|| DETACHED.into());
                return Ok(name + state.unwrap_or_default());
            }
        };
        let head = repository.find_reference("HEAD")?;
        let name =
            String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or(DETACHED.as_bytes()));
        let name = name.trim_start_matches("refs/heads/");
        Ok(match repository.state() {
            RepositoryState::Clean => name.to_owned(),
            state => format!("{name}, {state:?} in progress"),
        })
    }
}

fn statuses_by_the_library(
    repository: &Repository,
    part: &RelPath,
) -> Result<Vec<(Vec<u8>, String)>> {
    let mut options = StatusOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
    if *part != RelPath::default() {
        options.disable_pathspec_match(true).pathspec(part.as_bytes());
    }
    let absent = index::not_checked_out(&repository.index()?);
    let mut changed = Vec::new();
    for entry in repository.statuses(Some(&mut options))?.iter() {
        let mut status = entry.status();
        if absent.contains(entry.path_bytes()) {
            status.remove(Status::WT_DELETED);
        }
        changed.push((entry.path_bytes().to_vec(), code(status)));
    }
    Ok(changed)
}

fn finish(shown: String, hidden: usize) -> String {
    match hidden {
        0 if shown.is_empty() => "no changes\n".to_owned(),
        0 => shown,
        _ => format!("{shown}({hidden} secret file(s) not shown)\n"),
    }
}

fn code(status: Status) -> String {
    let column = |flags: &[(Status, char)]| {
        flags.iter().find(|it| status.contains(it.0)).map_or(' ', |it| it.1)
    };
    let staged = column(&[
        (Status::INDEX_NEW, 'A'),
        (Status::INDEX_DELETED, 'D'),
        (Status::INDEX_TYPECHANGE, 'T'),
        (Status::INDEX_MODIFIED, 'M'),
    ]);
    let unstaged = column(&[
        (Status::WT_NEW, '?'),
        (Status::WT_DELETED, 'D'),
        (Status::WT_TYPECHANGE, 'T'),
        (Status::WT_MODIFIED, 'M'),
    ]);
    match (staged, unstaged) {
        _ if status.is_conflicted() => "UU".to_owned(),
        (' ', '?') => "??".to_owned(),
        _ => format!("{staged}{unstaged}"),
    }
}
