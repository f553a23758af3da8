//! Which of the host's files a contained command sees, and how. Every backend enforces the same
//! view: what is not listed here does not exist inside.

mod guards;
mod packages;
mod repository;
mod settings;
mod system;
mod toolchains;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

pub use guards::{Cover, Guard, Scanner};
pub use settings::write_filtered;
pub use toolchains::names_a_cache;

use super::Grant;
use super::environment::Variables;
use super::scratch::{self, Scratch};
use crate::policy::Secrets;

/// Where `Scratch::shared` appears inside.
pub const SHARED: &str = "/.snapcontext";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub access: Access,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    Writable,
    /// Writable, and backed by the sandbox's own scratch folder.
    Private,
    /// Writes go to `upper` in this folder, and never to the source.
    CopyOnWrite(PathBuf),
    /// The source is a stand-in that covers what is there.
    Hidden,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// By their path inside. A folder sorts before what is beneath it, which is mounting order.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// Symlinks at the top, such as `/bin`.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Tools' settings without their credentials, for the private home.
    #[serde(skip)]
    copies: Vec<(PathBuf, String)>,
}

/// What a view is made from.
pub struct Sources<'a> {
    /// The project first, then the added folders.
    pub roots: &'a [PathBuf],
    /// The user's home folder, which is also the path of the private one.
    pub home: &'a Path,
    /// Our own state folder, which holds keys.
    pub state: &'a Path,
    pub variables: &'a Variables,
    pub secrets: &'a Secrets,
    pub grants: &'a [Grant],
    pub hides_outer_repository: bool,
    pub scratch: &'a Scratch,
}

impl View {
    /// The project, what was granted and the private folders: all that an image needs.
    pub fn of_project(from: &Sources) -> Self {
        let mut view = Self::default();
        view.add_project(from);
        view.hide_state(from);
        view
    }

    /// Also the host's system, toolchains and package caches.
    pub fn with_toolchains(from: &Sources) -> Self {
        let mut view = Self::default();
        view.add_project(from);
        system::add(&mut view, from.scratch);
        toolchains::add(&mut view, from);
        settings::add(&mut view, from);
        view.hide_state(from);
        view.protect_submounts();
        view
    }

    /// Enough for our own binary to run.
    #[cfg(target_os = "linux")]
    pub fn of_system(scratch: &Scratch) -> Self {
        let mut view = Self::default();
        view.put(SHARED, scratch.shared(), Access::ReadOnly);
        system::add(&mut view, scratch);
        view
    }

    fn add_project(&mut self, from: &Sources) {
        self.put("/tmp", from.scratch.temporary(), Access::Private);
        self.put(from.home, from.scratch.home(), Access::Private);
        self.put(SHARED, from.scratch.shared(), Access::ReadOnly);
        for grant in from.grants {
            let (path, access) = match grant {
                Grant::Read(path) | Grant::Secret(path) => (path, Access::ReadOnly),
                Grant::Write(path) => (path, Access::Writable),
                Grant::Network | Grant::Port(_) | Grant::Variable(_) => continue,
            };
            // A link that a command has put in its place would lead somewhere never granted.
            let is_real = path.canonicalize().is_ok_and(|real| real == *path);
            let is_covered = from.roots.iter().any(|root| path.starts_with(root))
                || access == Access::ReadOnly && self.can_write(path);
            if is_real && !is_covered {
                self.put(path, path, access);
            }
        }
        for root in from.roots {
            self.put(root, root, Access::Writable);
        }
        let with_git = from
            .roots
            .iter()
            .filter(|root| !from.hides_outer_repository || root.join(".git").exists());
        for folder in with_git.flat_map(|root| repository::folders_outside(root)) {
            self.put(&folder, &folder, Access::ReadOnly);
        }
    }

    fn hide_state(&mut self, from: &Sources) {
        let state = from.state.canonicalize().unwrap_or_else(|_| from.state.to_owned());
        if !from.roots.iter().any(|root| root.starts_with(&state)) {
            self.hide(&state, from.scratch);
        }
    }

    pub fn put(&mut self, target: impl Into<PathBuf>, source: impl Into<PathBuf>, access: Access) {
        self.mounts.insert(target.into(), Mount { source: source.into(), access });
    }

    /// Covers the host's `path` wherever it would show.
    pub fn hide(&mut self, path: &Path, scratch: &Scratch) {
        let Some(Ok(real)) = path.exists().then(|| path.canonicalize()) else { return };
        let cover = if real.is_dir() { scratch.empty() } else { scratch.mask() };
        self.cover(&real, &cover, &Access::Hidden);
    }

    /// Puts an empty folder that commands can write in the place of the host's.
    fn replace_folder(&mut self, path: &Path, scratch: &Scratch) {
        let own = scratch.layer(path);
        if path.is_dir() && !path.is_symlink() && fs::create_dir_all(&own).is_ok() {
            self.cover(path, &own, &Access::Private);
        } else {
            self.hide(path, scratch);
        }
    }

    fn cover(&mut self, real: &Path, cover: &Path, access: &Access) {
        let showing = self.mounts.iter().filter(|(_, mount)| mount.shows_host());
        let places = showing.filter_map(|(target, mount)| {
            let place = target.join(real.strip_prefix(&mount.source).ok()?);
            // A mount of the very path is a grant, and wins.
            (real != mount.source && self.enclosing(&place)?.0 == target).then_some(place)
        });
        for place in places.collect::<Vec<_>>() {
            self.put(place, cover, access.clone());
        }
    }

    /// The mount that decides what `path` is inside.
    pub fn enclosing(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|folder| self.mounts.get_key_value(folder))
    }

    /// The host's path behind one inside.
    pub fn source_of(&self, path: &Path) -> PathBuf {
        let behind = |(target, mount): (&PathBuf, &Mount)| {
            Some(
                mount
                    .source
                    .components()
                    .chain(path.strip_prefix(target).ok()?.components())
                    .collect(),
            )
        };
        self.enclosing(path).and_then(behind).unwrap_or_else(|| path.to_owned())
    }

    /// The host's paths that something else stands in for, inside what is shown.
    #[cfg(target_os = "linux")]
    pub fn covered_on_the_host(&self) -> Vec<PathBuf> {
        let covers = self.mounts.iter().filter(|(_, mount)| !mount.shows_host());
        let behind = |(target, _): (&PathBuf, &Mount)| {
            let folder = target.parent().filter(|folder| self.shows(folder))?;
            Some(self.source_of(folder).join(target.file_name()?))
        };
        covers.filter_map(behind).collect()
    }

    /// Whether the host's `path` is there inside.
    pub fn shows(&self, path: &Path) -> bool {
        self.enclosing(path).is_some_and(|(_, mount)| mount.shows_host())
            || self.links.keys().any(|link| path.starts_with(link))
    }

    /// Whether a command's writes to `path` reach the host.
    fn can_write(&self, path: &Path) -> bool {
        self.enclosing(path).is_some_and(|(_, mount)| mount.access == Access::Writable)
    }

    /// Making a mount read-only leaves those beneath it writable, so each is listed itself.
    pub fn protect_submounts(&mut self) {
        for point in system::writable_mount_points() {
            let is_read_only = |(target, mount): (&PathBuf, &Mount)| {
                mount.access == Access::ReadOnly && mount.source == *target
            };
            if self.enclosing(&point).is_some_and(is_read_only) && point.exists() {
                self.put(&point, &point, Access::ReadOnly);
            }
        }
    }

    /// Readies the scratch folder for mounting. An engine would create the mount points as
    /// root, where the user could not remove them. No command may be running.
    pub fn furnish(&self) -> Result<(), String> {
        self.try_furnish().map_err(|error| format!("its folder cannot be prepared: {error}"))
    }

    fn try_furnish(&self) -> io::Result<()> {
        for (target, mount) in &self.mounts {
            if let Access::CopyOnWrite(layer) = &mount.access {
                scratch::remove(&layer.join("work"));
                fs::create_dir_all(layer.join("work"))?;
                fs::create_dir_all(layer.join("upper"))?;
                scratch::let_host_win(&layer.join("upper"), &mount.source);
            }
            let Some((base, relative)) = self.private_place(target) else { continue };
            if mount.source.is_dir() {
                scratch::make_folders(base, relative)?;
            } else {
                create_file(base, relative, "")?;
            }
        }
        for (target, text) in &self.copies {
            if let Some((base, relative)) = self.private_place(target) {
                create_file(base, relative, text)?;
            }
        }
        Ok(())
    }

    fn private_place<'a>(&'a self, target: &'a Path) -> Option<(&'a Path, &'a Path)> {
        let (above, mount) = self.enclosing(target.parent()?)?;
        let relative = target.strip_prefix(above).ok()?;
        (mount.access == Access::Private).then_some((&mount.source, relative))
    }
}

impl Mount {
    fn shows_host(&self) -> bool {
        !matches!(self.access, Access::Private | Access::Hidden)
    }
}

fn create_file(base: &Path, relative: &Path, text: &str) -> io::Result<()> {
    scratch::make_folders(base, relative.parent().unwrap_or(Path::new("")))?;
    let path = base.join(relative);
    scratch::remove(&path);
    io::Write::write_all(&mut fs::File::create_new(path)?, text.as_bytes())
}

/// The options that mount `layer` over `lower`.
pub fn overlay_options(lower: &Path, layer: &Path) -> String {
    let escape = |path: &Path| {
        path.to_string_lossy().replace('\\', r"\\").replace(',', r"\,").replace(':', r"\:")
    };
    let (upper, work) = (escape(&layer.join("upper")), escape(&layer.join("work")));
    format!("lowerdir={},upperdir={upper},workdir={work}", escape(lower))
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// A small regular file's text. Anything else, such as a pipe, could block for ever.
pub fn small_text(path: &Path) -> Option<String> {
    let found = fs::metadata(path).ok()?;
    (found.is_file() && found.len() <= 1 << 18).then(|| fs::read_to_string(path).ok())?
}
