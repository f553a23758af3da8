//! Puts plugins in the user's folder, and takes them out.
//!
//! Invariant: a plugin is there whole or not at all. It is written beside its place, and renamed
//! into it only once it has been checked and approved.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::bundle::Bundle;
use super::{Plugin, RECORD, Record, Source, user_folder};
use crate::config::Project;
use crate::platform::atomic::write_private;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::versioned::{refuse_newer, write_versioned};

const UNFINISHED: &str = ".unfinished-";

/// Fails if a plugin's hooks cannot be read. The caller brings it, since hooks are built on plugins.
type HookCheck = fn(&Plugin) -> Result<(), Problem>;

/// The user's plugin folder, which one command changes at a time.
pub struct Shelf {
    folder: PathBuf,
    check_hooks: HookCheck,
    _lock: File,
}

/// A plugin that is ready to be shown, and is not installed yet.
pub struct Staged {
    pub plugin: Plugin,
    /// Where it came from, for people.
    pub origin: String,
    _scratch: TempDir,
}

impl Shelf {
    pub fn open(project: &Project, check_hooks: HookCheck) -> Result<Self> {
        let folder = user_folder(project);
        let file = folder.join(".lock");
        let open = || {
            if !file.exists() {
                write_private(&file, b"")?;
            }
            File::open(&file)
        };
        let lock = open().with_context(|| format!("cannot write in {}", folder.display()))?;
        lock.try_lock().map_err(|_| {
            Problem::failed("another `snapcontext plugin` command is at work").hint("wait for it")
        })?;
        for entry in fs::read_dir(&folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
                // A killed command left it, and the next one tries again.
                fs::remove_dir_all(entry.path()).log_error();
            }
        }
        Ok(Self { folder, check_hooks, _lock: lock })
    }

    pub async fn fetch(&self, project: &Project, source: &Source) -> Result<Staged> {
        let staging = async {
            let fetched = source.fetch(project).await?;
            let record = Record {
                enabled: true,
                source: Some(source.for_the_record()),
                pin: Some(fetched.pin),
            };
            self.stage(&fetched.bundle, record, fetched.origin)
        };
        staging.await.with_context(|| format!("cannot install {source}"))
    }

    pub(super) fn stage(&self, bundle: &Bundle, record: Record, origin: String) -> Result<Staged> {
        let scratch = self.scratch()?;
        let folder = scratch.path().canonicalize()?.join("plugin");
        bundle.write_to(&folder)?;
        let checked = Plugin::read(&folder, None).and_then(|plugin| {
            plugin.mcp_servers()?;
            (self.check_hooks)(&plugin)?;
            Ok(plugin)
        });
        // The place where it was checked means nothing to the user.
        let here = format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR);
        let plugin =
            checked.map_err(|it| Problem { message: it.message.replace(&here, ""), ..it })?;
        Ok(Staged { plugin: Plugin { record, ..plugin }, origin, _scratch: scratch })
    }

    /// Returns the folder that it is in now. One that it replaces stays enabled or disabled.
    pub fn install(&self, staged: Staged, replacing: Option<&Plugin>) -> Result<PathBuf> {
        let Plugin { folder, record, .. } = &staged.plugin;
        let enabled = replacing.is_none_or(|old| old.record.enabled);
        write_versioned(&folder.join(RECORD), &Record { enabled, ..record.clone() })?;
        let place = match replacing {
            Some(old) => self.entry_of(old)?,
            None => self.folder.join(staged.plugin.name()),
        };
        let moved = match replacing {
            Some(_) => exchange(folder, &place),
            None if place.exists() => Err(io::ErrorKind::AlreadyExists.into()),
            None => fs::rename(folder, &place),
        };
        moved.with_context(|| format!("cannot put the plugin in {}", place.display()))?;
        Ok(place)
    }

    /// Also removes a folder of that name whose manifest cannot be read.
    pub fn remove(&self, name: &str, found: Result<&Plugin, Problem>) -> Result<()> {
        let damaged = self.folder.join(name);
        let place = match found {
            Ok(plugin) => self.entry_of(plugin)?,
            Err(_) if super::manifest::check_name(name).is_ok() && damaged.is_dir() => damaged,
            Err(problem) => return Err(problem.into()),
        };
        refuse_newer(&place.join(RECORD))?;
        fs::rename(&place, self.scratch()?.path().join("plugin"))
            .with_context(|| format!("cannot remove {}", place.display()))
    }

    /// Its name on the shelf, which may be a link to where it is being written.
    fn entry_of(&self, plugin: &Plugin) -> Result<PathBuf, Problem> {
        let entry = plugin.record_file.parent().filter(|_| !plugin.is_the_projects);
        entry.map(Path::to_owned).ok_or_else(|| {
            Problem::usage(format!("`{}` is part of this project", plugin.name()))
                .hint("change it in .snapcontext/plugins, or use `snapcontext plugin disable`")
        })
    }

    fn scratch(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.folder)
    }
}

/// Puts `new` at `place`, in one step where the file system can.
fn exchange(new: &Path, place: &Path) -> io::Result<()> {
    if crate::platform::swap(new, place) {
        return Ok(());
    }
    let old = new.with_extension("old");
    fs::rename(place, &old)?;
    fs::rename(new, place).map_err(|error| match fs::rename(&old, place) {
        Ok(()) => error,
        Err(_) => {
            io::Error::other(format!("{error}; the old version is lost, so install it again"))
        }
    })
}
