//! The name that git gives to content.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{fmt, str};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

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
    pub fn fanned_out(self) -> PathBuf {
        let hex = self.to_string();
        Path::new(&hex[..2]).join(&hex[2..])
    }
}

fn header(kind: &str, size: u64) -> Sha1 {
    Sha1::new().chain_update(format!("{kind} {size}\0"))
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::platform::digest::hex(&self.0))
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
