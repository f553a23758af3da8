//! Turns a path that a model wrote into a place inside a root.
//!
//! Invariant: a [`Located`] path holds no symlink, and is opened from its root's handle without
//! following any. A link swapped in after the check makes the open fail; it cannot redirect it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::resolve::{Found, resolve};
use super::{FileError, dependencies};
use crate::platform::problem::Problem;

const PROTECTED_FOLDERS: &[&str] = &[".git", ".snapcontext", ".work"];

/// The git root of `cwd`, else `cwd`.
pub fn find_root(cwd: &Path) -> PathBuf {
    let is_root = |folder: &&Path| {
        let git = folder.join(".git");
        git.is_file() || git.join("HEAD").exists()
    };
    cwd.ancestors().find(is_root).filter(|top| !holds_the_home(top)).unwrap_or(cwd).to_owned()
}

/// A repository there keeps dotfiles. It makes no project of all that the user owns.
pub fn holds_the_home(folder: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| home.starts_with(folder))
}

#[derive(Clone, Debug)]
pub struct Workspace {
    project: Root,
    extra: Vec<Root>,
    /// In a working copy: the project that it stands in for, and the folders left there.
    original: Option<(PathBuf, Vec<PathBuf>)>,
}

#[derive(Clone, Debug)]
struct Root {
    path: PathBuf,
    handle: Arc<Dir>,
}

impl Root {
    fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let handle = Arc::new(Dir::open_ambient_dir(&path, ambient_authority())?);
        Ok(Self { path, handle })
    }
}

impl Workspace {
    pub fn open(root: &Path, extra_roots: &[PathBuf]) -> Result<Self, Problem> {
        let open = |path: &Path, flag: &str| {
            Root::open(path).map_err(|error| {
                Problem::usage(format!("cannot open the folder {}: {error}", path.display()))
                    .hint(format!("give {flag} a folder that exists"))
            })
        };
        Ok(Self {
            original: None,
            project: open(root, "--directory")?,
            extra: extra_roots
                .iter()
                .map(|path| open(path, "--add-dir"))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Commands see this folder at the path `original`, so their paths must lead here too.
    pub fn stand_in_for(&mut self, original: &Path, shared: &[PathBuf]) {
        self.original = Some((original.to_owned(), shared.to_vec()));
    }

    /// A working copy lies in the state folder, yet its files are the project's.
    pub fn is_in_copy(&self, path: &Path) -> bool {
        self.original.is_some() && path.starts_with(self.root())
    }

    /// The project's folder, canonical.
    pub fn root(&self) -> &Path {
        &self.project.path
    }

    /// Finds a path to read: inside a root, or among installed dependencies. It need not exist.
    pub fn locate(&self, path: impl AsRef<Path>) -> Result<Located, FileError> {
        let path = path.as_ref();
        let given = self.absolute(path);
        let resolved = resolve_links(&given)?;
        let mut roots = std::iter::once(&self.project).chain(&self.extra);
        let (root, writable) = match roots.find(|root| resolved.starts_with(&root.path)) {
            Some(root) => (root.clone(), true),
            None => {
                let store = dependencies::store_of(&resolved).ok_or(FileError::Outside)?;
                (Root::open(&store)?, false)
            }
        };
        let inside = resolved.strip_prefix(&root.path).map_err(|_| FileError::Outside)?.to_owned();
        let name = self.name_of(&resolved);
        Ok(Located { given, resolved, name, root: root.handle, inside, writable })
    }

    /// Finds a path to write: inside a root. It need not exist.
    pub fn locate_writable(&self, path: impl AsRef<Path>) -> Result<Located, FileError> {
        let located = self.locate(path)?;
        if located.writable { Ok(located) } else { Err(FileError::Dependency) }
    }

    /// Whether a resolved path is in the project, and no part of an installed package.
    pub fn is_own(&self, path: &Path) -> bool {
        let mut inside = path.ancestors().take_while(|folder| *folder != self.root());
        path.starts_with(self.root()) && !inside.any(dependencies::is_package_folder)
    }

    /// How an absolute path is shown: from the project's folder when inside it, with `/`.
    pub fn name_of(&self, path: &Path) -> String {
        match path.strip_prefix(self.root()) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }

    fn absolute(&self, mut path: &Path) -> PathBuf {
        if let Some((original, shared)) = &self.original {
            path = path.strip_prefix(original).unwrap_or(path);
            if shared.iter().any(|folder| path.starts_with(folder)) {
                return original.join(path);
            }
        }
        match (path.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) if !self.root().join("~").exists() => home.join(rest),
            _ => self.root().join(path),
        }
    }
}

/// A checked path.
#[derive(Clone, Debug)]
pub struct Located {
    given: PathBuf,
    resolved: PathBuf,
    name: String,
    pub(super) root: Arc<Dir>,
    pub(super) inside: PathBuf,
    pub(super) writable: bool,
}

impl Located {
    /// Absolute, with its symlinks as they were written.
    pub fn given(&self) -> &Path {
        &self.given
    }

    /// Absolute, with every symlink resolved.
    pub fn path(&self) -> &Path {
        &self.resolved
    }

    /// The resolved path as people and models see it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A file that a walk of this folder found. Opening it fails if the way holds a symlink.
    pub fn beneath(&self, found: &Path) -> Option<Self> {
        let rest = found.strip_prefix(&self.resolved).ok()?;
        let extend = |path: &Path| path.components().chain(rest.components()).collect::<PathBuf>();
        Some(Self {
            given: extend(&self.given),
            resolved: found.to_owned(),
            name: extend(self.name.as_ref()).to_string_lossy().into_owned(),
            inside: extend(&self.inside),
            root: self.root.clone(),
            writable: false,
        })
    }

    /// Whether a write here could make git, or this program, run something else later.
    pub fn is_protected(&self) -> bool {
        let root = self.resolved.ancestors().nth(self.inside.components().count());
        let given = root.and_then(|root| self.given.strip_prefix(root).ok());
        // Some file systems ignore case, and Windows drops trailing dots and spaces.
        self.inside.iter().chain(given.into_iter().flatten()).any(|part| {
            let part = part.to_string_lossy().to_lowercase();
            PROTECTED_FOLDERS.contains(&part.trim_end_matches(['.', ' ']))
        })
    }
}

/// Like `canonicalize`, but the path's tail, or a link's target, may be missing.
fn resolve_links(path: &Path) -> Result<PathBuf, FileError> {
    if let Ok(resolved) = path.canonicalize() {
        return Ok(resolved);
    }
    let look_at = |path: &Path| fs::read_link(path).map_or(Found::Plain, Found::Link);
    resolve(Path::new(""), path, look_at).map(with_canonical_start).ok_or(FileError::LinkLoop)
}

/// Spells the part that exists as the file system does, so that it compares equal to a root.
pub fn with_canonical_start(path: PathBuf) -> PathBuf {
    let respelled = path.ancestors().find_map(|start| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    respelled.unwrap_or(path)
}
