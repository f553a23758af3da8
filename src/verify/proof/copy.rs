//! The copy of the project in which the runs of a proof are made.
//!
//! Commands see it at the project's own path where a sandbox can mount it there. The project's
//! dependencies and build output then lie beneath it, and what is written to them is thrown away.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use cap_std::fs::Dir;

use super::sides::{Change, Tree};
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::{creating_within, off_thread, os_name, remove_tree, symlink, symlink_within};
use crate::sandbox::{Sharing, StandIn};
use crate::session::Session;
use crate::undo::{self, Mirrored, Times};
use crate::verify::results::Selection;
use crate::verify::{Outcome, Tests};
use crate::workspace::file_change::{FileKind, Version};

pub struct ProofCopy {
    session: Arc<Session>,
    variables: Vec<(String, String)>,
    /// Tests have written here, so no link in it is followed to the outside.
    folder: Dir,
    /// The time of the files last written.
    clock: SystemTime,
    _lock: File,
}

impl ProofCopy {
    pub async fn open(session: &Arc<Session>, change: &Change) -> Result<Self, Problem> {
        // A plan's working copy has no dependencies of its own.
        let project = session.original.as_ref().unwrap_or(session).clone();
        let source = project.clone();
        let (copy, lock, mirrored) = off_thread(move || {
            let (copy, lock) = take_folder(&source)?;
            let is_secret = |path: &_| source.secrets.is_secret(path);
            let mirrored = undo::mirror(&source.project.root, &copy, &is_secret, Times::Kept);
            let mirrored = mirrored.inspect_err(|_| remove_tree(&copy).log_error())?;
            anyhow::Ok((copy, lock, mirrored))
        })
        .await??;
        let folder = Dir::open_ambient_dir(&copy, cap_std::ambient_authority());
        let folder = folder.context("cannot open the copy of the project")?;
        let (session, variables) = match mounted(&project, &copy, &mirrored).await {
            Ok(session) => (session, Vec::new()),
            Err(cause) => {
                tracing::info!("the proof's copy is used at its own path: {cause}");
                (beside(&project, &copy, &mirrored)?, python_variables(&copy, change))
            }
        };
        Ok(Self { session, variables, folder, clock: SystemTime::UNIX_EPOCH, _lock: lock })
    }

    pub fn lay_out(&mut self, change: &Change, tree: Tree) -> Result<(), Problem> {
        let versions = change.files.iter().map(|file| (file.whole.file(), file.in_tree(tree)));
        self.put(versions.collect())
    }

    /// Files that differ get a new time, in a later second than any before, since Python trusts a
    /// cached module of the same second and size.
    pub fn put(&mut self, mut files: Vec<(PathBuf, Option<&Version>)>) -> Result<(), Problem> {
        let is_first = self.clock == SystemTime::UNIX_EPOCH;
        files.retain(|(path, version)| is_first || !self.holds(path, *version));
        if files.is_empty() {
            return Ok(());
        }
        self.clock = SystemTime::now().max(self.clock + Duration::from_secs(1));
        // Removals first, for a file that takes a folder's place.
        files.sort_by_key(|(_, version)| version.is_some());
        for (path, version) in files {
            let written = self.write(&path, version);
            written.with_context(|| format!("cannot write {} in the copy", path.display()))?;
        }
        Ok(())
    }

    pub async fn run(
        &self,
        tests: &Tests,
        selection: Selection<'_>,
        timeout: Option<Duration>,
    ) -> Result<Outcome, Problem> {
        let tests = tests.in_session(self.session.clone(), timeout);
        tests.with_variables(self.variables.clone()).run_selection(selection).await
    }

    pub async fn close(self) {
        let Self { session, folder, _lock, .. } = self;
        drop(folder);
        session.close().await;
        let removed = off_thread(move || remove(&session, &session.project.root)).await;
        removed.map(LogError::log_error).log_error();
    }

    fn holds(&self, path: &Path, version: Option<&Version>) -> bool {
        match (self.folder.symlink_metadata(path), version) {
            (Err(_), None) => true,
            (Ok(found), Some(Version { bytes, kind })) if found.is_file() => {
                #[cfg(unix)]
                if *kind != FileKind::of_mode(cap_std::fs::MetadataExt::mode(&found)) {
                    return false;
                }
                *kind != FileKind::Link && self.folder.read(path).is_ok_and(|it| it == *bytes)
            }
            _ => false,
        }
    }

    fn write(&self, path: &Path, version: Option<&Version>) -> io::Result<()> {
        match self.folder.symlink_metadata(path) {
            Ok(found) if found.is_dir() && version.is_none() => return Ok(()),
            Ok(found) if found.is_dir() => self.folder.remove_dir_all(path)?,
            Ok(_) => self.folder.remove_file(path)?,
            Err(_) => {}
        }
        let mut folders = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        let Some(Version { bytes, kind }) = version else {
            // Python would import an empty folder as a package.
            folders.find(|folder| self.folder.remove_dir(folder).is_err());
            return Ok(());
        };
        folders.next().map_or(Ok(()), |folder| self.folder.create_dir_all(folder))?;
        let mode = match kind {
            FileKind::Link => return symlink_within(&self.folder, &os_name(bytes), path.as_ref()),
            FileKind::Executable => 0o755,
            FileKind::Plain => 0o644,
        };
        let mut file = self
            .folder
            .open_with(path, creating_within(mode).write(true).create_new(true))?
            .into_std();
        file.write_all(bytes)?;
        file.set_modified(self.clock)
    }
}

/// The first folder that no other proof holds, rid of what a killed one left there.
fn take_folder(session: &Session) -> anyhow::Result<(PathBuf, File)> {
    let parent = session.project.home.project_cache(&session.project.root).join("proofs");
    fs::create_dir_all(&parent).with_context(|| format!("cannot make {}", parent.display()))?;
    let mut number = 0;
    loop {
        number += 1;
        let lock = File::create(parent.join(format!("{number}.lock")))?;
        match lock.try_lock() {
            Ok(()) => {
                let copy = parent.canonicalize()?.join(number.to_string());
                remove(session, &copy)?;
                return Ok((copy, lock));
            }
            Err(fs::TryLockError::WouldBlock) => {}
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

fn remove(session: &Session, copy: &Path) -> io::Result<()> {
    let home = &session.project.home;
    let state = [home.project_data(copy), home.project_cache(copy)];
    undo::remove_trees(&[&state[..], &[layers_of(copy), copy.to_owned()]].concat())
}

fn layers_of(copy: &Path) -> PathBuf {
    copy.with_extension("layers")
}

async fn mounted(
    project: &Arc<Session>,
    copy: &Path,
    mirrored: &Mirrored,
) -> Result<Arc<Session>, Problem> {
    for folder in &mirrored.build_output {
        fs::create_dir_all(copy.join(folder)).context("cannot make a folder in the copy")?;
    }
    let stand_in = StandIn {
        copy: copy.to_owned(),
        shared: [&mirrored.shared[..], &mirrored.build_output].concat(),
        sharing: Sharing::CopyOnWrite(layers_of(copy)),
    };
    let session = project.in_copy(stand_in, Arc::new(drop))?;
    match session.conversation.sandbox.backend().await {
        Ok(_) => Ok(session),
        Err(error) => {
            session.close().await;
            Err(error.into())
        }
    }
}

/// The copy at its own path, with links to the project's dependencies.
fn beside(
    project: &Arc<Session>,
    copy: &Path,
    mirrored: &Mirrored,
) -> Result<Arc<Session>, Problem> {
    let mut linked = Vec::new();
    for folder in &mirrored.shared {
        let (own, place) = (project.project.root.join(folder), copy.join(folder));
        let link = remove_tree(&place).and_then(|()| symlink(&own, &place));
        link.with_context(|| format!("cannot link to {}", own.display()))?;
        linked.push(own);
    }
    project.beside(copy, linked)
}

/// An editable install names the project's own folder, so the copy's packages must come first.
fn python_variables(copy: &Path, change: &Change) -> Vec<(String, String)> {
    let mut folders = Vec::new();
    for file in change.code_side().map(|file| file.whole.file()) {
        let is_package = |folder: &&Path| copy.join(folder).join("__init__.py").exists();
        let top = file.ancestors().skip(1).find(|folder| !is_package(folder));
        let top = copy.join(top.unwrap_or("".as_ref()));
        if file.extension().is_some_and(|it| it == "py") && !folders.contains(&top) {
            folders.push(top);
        }
    }
    if folders.is_empty() {
        return Vec::new();
    }
    folders.extend(std::env::var_os("PYTHONPATH").iter().flat_map(std::env::split_paths));
    let joined = std::env::join_paths(folders).unwrap_or_default();
    let path = ("PYTHONPATH".into(), joined.to_string_lossy().into_owned());
    vec![path, ("PYTHONDONTWRITEBYTECODE".into(), "1".into())]
}
