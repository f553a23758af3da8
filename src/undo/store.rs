//! File contents, named as git names them and kept exactly as they were on disk.
//!
//! What a recorded step needs is always copied into `objects/`. Until a step needs it, a file that
//! equals its blob in the repository is only borrowed: `borrowed/` holds hard links to git's
//! objects, which cost no space and outlive a command that runs `git gc` or removes `.git`.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::git::Id;
use crate::platform::atomic::Draft;
use crate::platform::create_private_folder;
use crate::platform::log::LogError;

#[derive(Clone, Debug)]
pub struct Store {
    pub objects: PathBuf,
    pub borrowed: PathBuf,
}

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self { objects: folder.join("objects"), borrowed: folder.join("borrowed") }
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
        if self.holds(id, file.stream_position()?) {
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
        copy.put_at(&path)?;
        Ok(id)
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
