//! File contents, named as git names them and kept exactly as they were on disk.
//!
//! What a recorded step needs is always copied into `objects/`. Until a step needs it, a file that
//! equals its blob in the repository is only borrowed: `borrowed/` holds hard links to git's
//! objects, which cost no space and outlive a command that runs `git gc` or removes `.git`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::{fmt, str};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::platform::create_private_folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub [u8; 20]);

impl Id {
    pub fn of(kind: &str, bytes: &[u8]) -> Self {
        Self(header(kind, bytes.len() as u64).chain_update(bytes).finalize().into())
    }

    pub fn of_blob(bytes: &[u8]) -> Self {
        Self::of("blob", bytes)
    }

    /// Hashes a file of any size, passing its bytes on to `copy`.
    pub fn of_file(file: &mut File, copy: &mut impl Write) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let mut hasher = header("blob", size);
        let mut buffer = vec![0; size.clamp(1, 1 << 16) as usize];
        let mut left = size as usize;
        while left > 0 {
            let wanted = left.min(buffer.len());
            file.read_exact(&mut buffer[..wanted])?;
            hasher.update(&buffer[..wanted]);
            copy.write_all(&buffer[..wanted])?;
            left -= wanted;
        }
        Ok(Self(hasher.finalize().into()))
    }

    pub fn from_git(oid: git2::Oid) -> Option<Self> {
        oid.as_bytes().try_into().ok().map(Self)
    }

    /// `ab/cdef…`, as in git's object folder.
    fn fanned_out(self) -> PathBuf {
        let hex = self.to_string();
        Path::new(&hex[..2]).join(&hex[2..])
    }
}

fn header(kind: &str, size: u64) -> Sha1 {
    Sha1::new().chain_update(format!("{kind} {size}\0"))
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::digest::hex(&self.0))
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let bytes: Option<Vec<u8>> = hex.as_bytes().chunks(2).map(byte).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or("not a SHA-1")
    }
}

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
        let mut copy = tempfile::NamedTempFile::new_in(&self.objects)?;
        let id = fill(copy.as_file_mut())?;
        let path = self.path(id);
        create_private_folder(path.parent().unwrap_or(&self.objects))?;
        copy.persist(path)?;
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
        let _ = fs::hard_link(original, link);
    }
}
