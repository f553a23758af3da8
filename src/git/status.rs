//! `git status` and `git diff`, in process and read-only. Paths are relative to the project.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use git2::{Delta, DiffOptions, Patch, Repository, RepositoryState, Status, StatusOptions};
use sha2::{Digest, Sha256};

use super::{index, repo};
use crate::platform::metadata::open_regular;
use crate::platform::{digest, os_name};
use crate::workspace::rel_path::RelPath;

const MAX_DIFF_BYTES: usize = 1 << 20;
const SUBMODULE: u32 = 0o160_000;
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\n";

pub struct WorkingTree<'a> {
    repository: Repository,
    /// The project's root, from the repository's top.
    prefix: PathBuf,
    /// Of a submodule, its place in the outermost repository.
    place: PathBuf,
    /// The part to look at, from the top.
    part: RelPath,
    is_hidden: &'a dyn Fn(&Path) -> bool,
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
        Ok(Self {
            repository: repo::open_own(top)?,
            prefix,
            place: PathBuf::new(),
            part,
            is_hidden,
        })
    }

    /// In git's short format.
    pub fn status(&self) -> Result<String> {
        let (mut lines, mut hidden) = (String::new(), 0);
        for (path, status) in self.statuses()? {
            match self.visible(&path) {
                Some(path) => writeln!(lines, "{} {path}", code(status))?,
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

    fn statuses(&self) -> Result<Vec<(Vec<u8>, Status)>> {
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
        if self.part != RelPath::default() {
            options.disable_pathspec_match(true).pathspec(self.part.as_bytes());
        }
        let absent = index::not_checked_out(&self.repository.index()?);
        let mut changed = Vec::new();
        for entry in self.repository.statuses(Some(&mut options))?.iter() {
            let mut status = entry.status();
            if absent.contains(entry.path_bytes()) {
                status.remove(Status::WT_DELETED);
            }
            if status.is_wt_modified() && self.is_as_its_pointer_says(entry.path_bytes()) {
                status.remove(Status::WT_MODIFIED);
            }
            changed.extend((!status.is_empty()).then(|| (entry.path_bytes().to_vec(), status)));
        }
        for (path, staged, inner) in self.submodules()? {
            let head = repo::head_commit(&inner.repository)?.map(|commit| commit.id());
            changed.extend(
                (head != Some(staged)).then(|| (path.as_bytes().to_vec(), Status::WT_MODIFIED)),
            );
            let inside = inner.statuses()?.into_iter();
            changed.extend(
                inside.map(|(file, status)| (path.join(&file).as_bytes().to_vec(), status)),
            );
        }
        Ok(changed)
    }

    /// Those that are checked out in the part to look at, each with the commit that is staged.
    fn submodules(&self) -> Result<Vec<(RelPath, git2::Oid, Self)>> {
        let (Some(top), part) = (self.repository.workdir(), self.part.to_path()) else {
            return Ok(Vec::new());
        };
        let open = |entry: git2::IndexEntry| {
            let path = RelPath::new(os_name(&entry.path).as_ref())?;
            let relative = path.to_path();
            let inside = part.strip_prefix(&relative).ok().and_then(RelPath::new);
            let part = inside.or_else(|| relative.starts_with(&part).then(RelPath::default))?;
            let folder = top.join(&relative);
            folder.canonicalize().ok().filter(|real| *real == folder)?;
            let inner = Self {
                repository: repo::open_own(&folder).ok()?,
                prefix: self.prefix.clone(),
                place: self.place.join(relative),
                part,
                is_hidden: self.is_hidden,
            };
            Some((path, entry.id, inner))
        };
        Ok(self
            .repository
            .index()?
            .iter()
            .filter(|it| it.mode == SUBMODULE)
            .filter_map(open)
            .collect())
    }

    /// libgit2 runs no filter, so to it each LFS file differs from the pointer that git keeps.
    fn is_as_its_pointer_says(&self, path: &[u8]) -> bool {
        let compare = || {
            let path = PathBuf::from(os_name(path));
            let entry = self.repository.index().ok()?.get_path(&path, 0)?;
            let size = self.repository.odb().ok()?.read_header(entry.id).ok()?.0;
            let blob = (size < 1024).then(|| self.repository.find_blob(entry.id).ok())??;
            let pointer = str::from_utf8(blob.content()).ok()?.strip_prefix(LFS_POINTER)?;
            let mut file = open_regular(&self.repository.workdir()?.join(path)).ok()?;
            let mut hasher = Sha256::new();
            let mut buffer = vec![0; 1 << 16];
            while let length @ 1.. = file.read(&mut buffer).ok()? {
                hasher.update(&buffer[..length]);
            }
            Some(pointer.contains(&format!("oid sha256:{}\n", digest::hex(&hasher.finalize()))))
        };
        compare() == Some(true)
    }

    /// Everything not committed: staged, unstaged and untracked.
    pub fn diff(&self) -> Result<String> {
        self.patches().map(|(text, hidden)| finish(text, hidden))
    }

    /// With the number of hidden files.
    fn patches(&self) -> Result<(String, usize)> {
        let mut options = DiffOptions::new();
        options.show_untracked_content(true).recurse_untracked_dirs(true).ignore_submodules(true);
        options
            .old_prefix(Path::new("a").join(&self.place))
            .new_prefix(Path::new("b").join(&self.place));
        options.max_size(MAX_DIFF_BYTES as i64);
        if self.part != RelPath::default() {
            options.disable_pathspec_match(true).pathspec(self.part.as_bytes());
        }
        let head = repo::head_commit(&self.repository)?.map(|commit| commit.tree()).transpose()?;
        let diff =
            self.repository.diff_tree_to_workdir_with_index(head.as_ref(), Some(&mut options))?;
        let (mut text, mut hidden) = (String::new(), 0);
        let absent = index::not_checked_out(&self.repository.index()?);
        for (number, delta) in diff.deltas().enumerate() {
            let path = delta.new_file().path_bytes().unwrap_or_default();
            if delta.status() == Delta::Deleted && absent.contains(path) {
                continue;
            }
            let is_staged = || {
                let staged = self.repository.index().ok()?.get_path(delta.new_file().path()?, 0)?;
                Some(staged.id != delta.old_file().id())
            };
            if is_staged() == Some(false) && self.is_as_its_pointer_says(path) {
                continue;
            }
            let Some(path) = self.visible(path) else {
                hidden += 1;
                continue;
            };
            if text.len() > MAX_DIFF_BYTES {
                text += "(more files changed; ask for one path)\n";
                break;
            }
            let Some(mut patch) = Patch::from_diff(&diff, number)? else { continue };
            let patch = patch.to_buf()?;
            let patch = String::from_utf8_lossy(&patch);
            for line in patch
                .split_inclusive('\n')
                .skip(1)
                .filter(|it| !it.starts_with("index "))
                .enumerate()
            {
                if line.0 == 0 {
                    writeln!(text, "diff --git a/{path} b/{path}")?;
                }
                text += line.1;
            }
        }
        for (_, _, inner) in self.submodules()? {
            let (more, more_hidden) = inner.patches()?;
            text += &more;
            hidden += more_hidden;
        }
        Ok((text, hidden))
    }

    fn visible(&self, from_top: &[u8]) -> Option<RelPath> {
        let path = self.place.join(os_name(from_top));
        RelPath::new(path.strip_prefix(&self.prefix).ok().filter(|path| !(self.is_hidden)(path))?)
    }

    fn branch(&self) -> Result<String> {
        let head = self.repository.find_reference("HEAD")?;
        let name =
            String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or(b"HEAD (detached)"));
        let name = name.trim_start_matches("refs/heads/");
        Ok(match self.repository.state() {
            RepositoryState::Clean => name.to_owned(),
            state => format!("{name}, {state:?} in progress"),
        })
    }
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
