//! The little that the classifier needs to see of the disk.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, socket or device.
    Special,
}

pub trait Files {
    /// What is at the path itself, without following a link there.
    fn kind(&self, path: &Path) -> Option<Kind>;
    fn link_target(&self, path: &Path) -> Option<PathBuf>;
    fn entries(&self, folder: &Path) -> Vec<(OsString, Kind)>;
    /// The beginning of a regular file.
    fn text(&self, path: &Path) -> Option<String>;
}

pub struct Disk;

impl Files for Disk {
    fn kind(&self, path: &Path) -> Option<Kind> {
        Some(kind_of(fs::symlink_metadata(path).ok()?.file_type()))
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    fn entries(&self, folder: &Path) -> Vec<(OsString, Kind)> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .map(|entry| (entry.file_name(), entry.file_type().map_or(Kind::Special, kind_of)))
            .collect()
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.kind(path).filter(|&kind| kind == Kind::File)?;
        let mut text = String::new();
        fs::File::open(path).ok()?.take(16 * 1024).read_to_string(&mut text).ok()?;
        Some(text)
    }
}

fn kind_of(found: fs::FileType) -> Kind {
    match found {
        _ if found.is_symlink() => Kind::Link,
        _ if found.is_dir() => Kind::Folder,
        _ if found.is_file() => Kind::File,
        _ => Kind::Special,
    }
}
