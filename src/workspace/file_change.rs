//! A file as it was before a change, and as it is after it.

use std::path::PathBuf;

use super::rel_path::RelPath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: RelPath,
    /// `None` where there is no file.
    pub before: Option<Version>,
    pub after: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// Of a link, its target.
    pub bytes: Vec<u8>,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Plain,
    Executable,
    Link,
}

impl FileKind {
    pub fn of_mode(mode: u32) -> Self {
        if mode & 0o100 == 0 { Self::Plain } else { Self::Executable }
    }
}

impl FileChange {
    pub fn file(&self) -> PathBuf {
        self.path.to_path()
    }

    #[cfg(test)]
    pub fn of_texts(path: &str, before: Option<&str>, after: Option<&str>) -> Self {
        let version = |text: &str| Version { bytes: text.into(), kind: FileKind::Plain };
        let path = RelPath::new(path.as_ref()).unwrap();
        Self { path, before: before.map(version), after: after.map(version) }
    }
}
