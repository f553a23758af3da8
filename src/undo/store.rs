//! File contents, named as git names them and kept exactly as they were on disk.
//!
//! What a recorded step needs is always copied into `objects/`. Until a step needs it, a file that
//! equals its blob in the repository is only borrowed: `borrowed/` holds hard links to git's
//! objects, which cost no space and outlive a command that runs `git gc` or removes `.git`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::git::Id;
use crate::platform::atomic::{self, Draft};
use crate::platform::create_private_folder;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

#[derive(Clone, Debug)]
pub struct Store {
    pub objects: PathBuf,
    pub borrowed: PathBuf,
    unflushed: Arc<Mutex<Unflushed>>,
}

#[derive(Debug, Default)]
struct Unflushed {
    /// Files, and the folders that name them.
    paths: BTreeSet<PathBuf>,
    bytes: u64,
}

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self {
            objects: folder.join("objects"),
            borrowed: folder.join("borrowed"),
            unflushed: Arc::default(),
        }
    }

    pub fn path(&self, id: Id) -> PathBuf {
        self.objects.join(id.fanned_out())
    }

    pub fn has(&self, id: Id) -> bool {
        self.path(id).exists()
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Id> {
        let id = Id::of_blob(bytes);
        if !self.holds(id, bytes.len() as u64) {
            self.write(|copy| copy.write_all(bytes).map(|()| id))?;
        }
        Ok(id)
    }

    pub fn put_file(&self, file: &mut File) -> io::Result<Id> {
        let id = Id::of_file(file, &mut io::sink())?;
        let size = file.stream_position()?;
        self.put_hashed(file, id, size)
    }

    /// Returns another id if the file has changed since it was hashed.
    pub fn put_hashed(&self, file: &mut File, id: Id, size: u64) -> io::Result<Id> {
        if self.holds(id, size) {
            return Ok(id);
        }
        file.rewind()?;
        self.write(|copy| Id::of_file(file, copy))
    }

    /// The size tells a whole copy from one that a power cut left short.
    fn holds(&self, id: Id, size: u64) -> bool {
        fs::metadata(self.path(id)).is_ok_and(|found| found.len() == size)
    }

    fn write(&self, fill: impl FnOnce(&mut File) -> io::Result<Id>) -> io::Result<Id> {
        create_private_folder(&self.objects)?;
        let mut copy = Draft::new_in(&self.objects)?;
        let id = fill(copy.file())?;
        let path = self.path(id);
        create_private_folder(path.parent().unwrap_or(&self.objects))?;
        let size = copy.file().stream_position()?;
        copy.put_at(&path)?;
        let mut unflushed = self.unflushed.locked();
        unflushed.paths.extend(path.ancestors().take(3).map(Path::to_owned));
        unflushed.bytes += size;
        Ok(id)
    }

    /// Makes the copies so far outlive a power cut.
    pub fn flush(&self) -> io::Result<()> {
        // Held throughout, so that no other thread goes on before its copies are safe.
        let mut unflushed = self.unflushed.locked();
        if unflushed.paths.is_empty() {
            return Ok(());
        }
        // Pruning may have taken a copy that nothing needed.
        unflushed.paths.retain(|path| path.exists());
        atomic::flush(&Vec::from_iter(unflushed.paths.iter().map(PathBuf::as_path)))?;
        let grown = self.growth() + std::mem::take(&mut *unflushed).bytes;
        fs::write(self.growth_file(), grown.to_string())
    }

    /// About how many bytes came since the last pruning.
    pub fn growth(&self) -> u64 {
        fs::read_to_string(self.growth_file()).ok().and_then(|it| it.parse().ok()).unwrap_or(0)
    }

    pub fn growth_file(&self) -> PathBuf {
        self.objects.with_file_name("growth")
    }

    pub fn get(&self, id: Id) -> io::Result<Vec<u8>> {
        let bytes = fs::read(self.path(id))?;
        if Id::of_blob(&bytes) != id {
            return Err(io::Error::other("its saved copy is damaged"));
        }
        Ok(bytes)
    }

    /// Links a loose object. It may be packed instead, or on another file system: then this does
    /// nothing.
    pub fn borrow_loose(&self, git_objects: &Path, id: Id) {
        let name = id.fanned_out();
        link(&git_objects.join(&name), &self.borrowed.join(name));
    }

    pub fn borrow_packs(&self, git_objects: &Path) {
        for pack in fs::read_dir(git_objects.join("pack")).into_iter().flatten().flatten() {
            if pack.path().extension().is_some_and(|end| end == "pack" || end == "idx") {
                link(&pack.path(), &self.borrowed.join("pack").join(pack.file_name()));
            }
        }
    }
}

fn link(original: &Path, link: &Path) {
    let missing = fs::hard_link(original, link).is_err_and(|e| e.kind() == io::ErrorKind::NotFound);
    if missing && original.is_file() && link.parent().map(create_private_folder).is_some() {
        // Without the link, the repository's own copy still serves.
        fs::hard_link(original, link).log_error();
    }
}
