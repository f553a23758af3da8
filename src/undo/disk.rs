//! Single paths of the project, reached one folder at a time, so that no symlink is followed.

use std::io::{self, ErrorKind};
use std::path::Path;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

use super::journal::State;
use super::store::Store;
use crate::platform::{metadata, os_name};
use crate::workspace::rel_path::RelPath;

pub struct Disk(Dir);

impl Disk {
    pub fn open(root: &Path) -> io::Result<Self> {
        Dir::open_ambient_dir(root, cap_std::ambient_authority()).map(Self)
    }

    /// The deepest real folder on the way to `path`, and whether that is its parent.
    pub fn nearest_folder(&self, path: &RelPath) -> io::Result<(Dir, bool)> {
        let mut folder = self.0.try_clone()?;
        for above in path.folders() {
            let name = os_name(above.name());
            match folder.symlink_metadata(&name) {
                Ok(found) if found.is_dir() => folder = folder.open_dir_nofollow(&name)?,
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => return Ok((folder, false)),
            }
        }
        Ok((folder, true))
    }

    /// What is at `path` now, with its bytes saved in the store.
    pub fn capture(&self, path: &RelPath, store: &Store) -> io::Result<State> {
        let (folder, true) = self.nearest_folder(path)? else { return Ok(State::Absent) };
        let name = os_name(path.name());
        let found = match folder.symlink_metadata(&name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(State::Absent),
            other => other?,
        };
        if found.is_symlink() {
            let target = folder.read_link_contents(&name)?;
            return Ok(State::Link { id: store.put(target.as_os_str().as_encoded_bytes())? });
        }
        if found.is_dir() {
            let opened = folder.open_dir_nofollow(&name)?.into_std_file();
            return Ok(State::Folder { mode: metadata::mode(&opened.metadata()?) });
        }
        if !found.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = folder.open_with(&name, &reading())?.into_std();
        Ok(State::File { mode: metadata::mode(&file.metadata()?), id: store.put_file(&mut file)? })
    }
}

pub fn reading() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    options
}
