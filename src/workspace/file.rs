//! Reads and replaces a located file.
//!
//! Invariant: a write either lands whole on the content that its caller saw, or changes nothing.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::time::{Duration, SystemTime};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use sha2::{Digest, Sha256};

use super::Located;
use super::rebuildable::is_in_packages;
use crate::platform::atomic::rename_patiently;
use crate::platform::log::LogError;
use crate::platform::{creating_within, take_identity};

/// The largest file that is read into memory.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContentHash([u8; 32]);

impl ContentHash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

/// Each message continues a sentence that starts with the path.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("is outside the project")]
    Outside,
    #[error("belongs to an installed dependency, which can be read but not changed")]
    Dependency,
    #[error("is a loop of symbolic links")]
    LinkLoop,
    #[error("does not exist")]
    Missing,
    #[error("is a folder")]
    Folder,
    #[error("is {0}, not a regular file")]
    Special(&'static str),
    #[error("is {} MB, over the limit of {} MB", .0.div_ceil(1 << 20), MAX_FILE_BYTES >> 20)]
    TooLarge(u64),
    #[error("is read-only")]
    ReadOnly,
    #[error("changed while the edit was waiting, so nothing was written")]
    Changed,
    #[error("could not be accessed: {0}")]
    Io(io::Error),
    #[error("could not be written, and is as it was: {0}")]
    WriteFailed(io::Error),
}

impl FileError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Outside => "use a path inside the project; the user can add one with --add-dir",
            Self::Dependency => "change the project's own code instead",
            Self::LinkLoop | Self::Special(_) => "name a regular file",
            Self::Missing => "find the path with list_files or search",
            Self::Folder => "list it with list_files",
            Self::TooLarge(_) => "use search, or a command such as head",
            Self::ReadOnly => "ask the user whether it should be made writable",
            Self::Changed => "read it again, then redo the edit",
            Self::Io(_) => "check the path and its permissions",
            Self::WriteFailed(_) => "check the free space and the folder's permissions",
        }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::NotFound { Self::Missing } else { Self::Io(error) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Parents {
    MustExist,
    Create,
}

impl Located {
    /// Opens a regular file for reading. Never blocks on a FIFO or a device.
    pub fn open(&self) -> Result<File, FileError> {
        let (folder, name) = self.folder(Parents::MustExist)?;
        open_regular(&folder, name, OpenOptions::new().read(true))
    }

    pub fn read(&self) -> Result<Vec<u8>, FileError> {
        read_bounded(&self.open()?)
    }

    /// Fails as [`Self::write`] would on a read-only file, so that no one is asked in vain.
    pub fn check_writable(&self) -> Result<(), FileError> {
        let (folder, name) = self.folder(Parents::MustExist)?;
        open_writable(&folder, name).map(drop)
    }

    /// Replaces the content `expected`, or with `None` creates the file and its folders.
    pub fn write(&self, expected: Option<ContentHash>, bytes: &[u8]) -> Result<(), FileError> {
        if !self.writable {
            return Err(FileError::Dependency);
        }
        let written = match expected {
            Some(expected) => self.replace(expected, bytes),
            None => self.create(bytes),
        };
        written.map_err(|error| match error {
            FileError::Io(error) => FileError::WriteFailed(error),
            FileError::Missing => FileError::Changed,
            other => other,
        })
    }

    fn create(&self, bytes: &[u8]) -> Result<(), FileError> {
        let (folder, name) = self.folder(Parents::Create)?;
        let mut draft = Draft::new(&folder)?;
        draft.fill(bytes)?;
        // Unlike a rename, a link never replaces a file that appeared meanwhile.
        match folder.hard_link(&draft.name, &folder, name) {
            Ok(()) => Ok(()),
            Err(_) if folder.symlink_metadata(name).is_ok() => Err(FileError::Changed),
            Err(_) => Ok(folder.rename(&draft.name, &folder, name)?),
        }
    }

    fn replace(&self, expected: ContentHash, bytes: &[u8]) -> Result<(), FileError> {
        let (folder, name) = self.folder(Parents::MustExist)?;
        let original = open_writable(&folder, name)?;
        // A file's hard links follow its edit, but a package's lead to a store that projects share.
        let links = cap_fs_ext::MetadataExt::nlink(&cap_std::fs::Metadata::from_file(&original)?);
        let twins_follow = links > 1 && !is_in_packages(&self.inside);
        let draft =
            if twins_follow { None } else { Draft::standing_in_for(&original, &folder, bytes)? };
        drop(original);
        // Compared last, and by name: another editor may have renamed a new file into place.
        let file = open_writable(&folder, name)?;
        let before = read_bounded(&file)?;
        if ContentHash::of(&before) != expected {
            return Err(FileError::Changed);
        }
        let old_time = file.metadata()?.modified()?;
        let put_in_place =
            |draft: Draft| rename_patiently(&mut || folder.rename(&draft.name, &folder, name));
        match draft.map(put_in_place) {
            // A file that is a mount point, as in many containers, cannot be renamed over.
            Some(Err(error)) if error.kind() != ErrorKind::ResourceBusy => return Err(error.into()),
            Some(Ok(())) => {}
            Some(Err(_)) | None => overwrite(&file, &before, bytes)?,
        }
        outdate_bytecode(&folder, name, old_time);
        Ok(())
    }

    fn folder(&self, parents: Parents) -> Result<(Dir, &OsStr), FileError> {
        let mut parts = self.inside.iter();
        let name = parts.next_back().ok_or(FileError::Folder)?;
        let mut folder = self.root.try_clone()?;
        for part in parts {
            if parents == Parents::Create
                && let Err(error) = folder.create_dir(part)
                && error.kind() != ErrorKind::AlreadyExists
            {
                return Err(error.into());
            }
            folder = folder.open_dir_nofollow(part)?;
        }
        Ok((folder, name))
    }
}

/// Python trusts its cached bytecode while a file's size and time, in whole seconds, are the same.
/// A quick edit of equal length would otherwise be tested as the code that it replaced.
fn outdate_bytecode(folder: &Dir, name: &OsStr, old_time: SystemTime) {
    let next_second = old_time + Duration::from_secs(1);
    if name.as_encoded_bytes().ends_with(b".py")
        && next_second > SystemTime::now()
        && folder.exists("__pycache__")
        && let Ok(file) = open_writable(folder, name)
    {
        // The edit itself has landed, whatever becomes of this.
        file.set_modified(next_second).log_error();
    }
}

fn open_regular(folder: &Dir, name: &OsStr, options: &mut OpenOptions) -> Result<File, FileError> {
    // Looked at first, because merely opening a device can have effects.
    require_regular(folder.symlink_metadata(name)?.file_type())?;
    let file = folder.open_with(name, options.follow(FollowSymlinks::No).nonblock(true))?;
    require_regular(file.metadata()?.file_type())?;
    Ok(file.into_std())
}

fn open_writable(folder: &Dir, name: &OsStr) -> Result<File, FileError> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem};

    match open_regular(folder, name, OpenOptions::new().read(true).write(true)) {
        // The superuser can open anything; the mode still says what its owner meant.
        Ok(file) if file.metadata()?.permissions().readonly() => Err(FileError::ReadOnly),
        Err(FileError::Io(error))
            if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) =>
        {
            Err(FileError::ReadOnly)
        }
        other => other,
    }
}

fn require_regular(kind: cap_std::fs::FileType) -> Result<(), FileError> {
    use cap_fs_ext::FileTypeExt;

    Err(match kind {
        _ if kind.is_file() => return Ok(()),
        _ if kind.is_dir() => FileError::Folder,
        _ if kind.is_symlink() => FileError::Special("a symbolic link"),
        _ if kind.is_fifo() => FileError::Special("a FIFO (named pipe)"),
        _ if kind.is_socket() => FileError::Special("a socket"),
        _ => FileError::Special("a device"),
    })
}

fn read_bounded(file: &File) -> Result<Vec<u8>, FileError> {
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Err(FileError::TooLarge(size));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    match file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        grown if grown > MAX_FILE_BYTES => Err(FileError::TooLarge(grown)),
        _ => Ok(bytes),
    }
}

/// Writes in place. The file grows first, so that a full disk is met before any old byte is lost.
fn overwrite(mut file: &File, before: &[u8], after: &[u8]) -> io::Result<()> {
    let (head, growth) = after.split_at(before.len().min(after.len()));
    let mut write_at = |offset: usize, bytes: &[u8]| {
        file.seek(SeekFrom::Start(offset as u64))?;
        file.write_all(bytes)
    };
    let written = write_at(before.len(), growth).and_then(|()| {
        write_at(0, head).map_err(|error| match write_at(0, before) {
            Ok(()) => error,
            Err(_) => io::Error::other(format!(
                "{error}; its old content could not be put back, so it may be damaged"
            )),
        })
    });
    let length = if written.is_ok() { after.len() } else { before.len() };
    written.and(file.set_len(length as u64)).and_then(|()| file.sync_all())
}

/// A temporary file beside its target, removed unless it was renamed.
struct Draft<'a> {
    folder: &'a Dir,
    name: String,
    file: File,
}

impl<'a> Draft<'a> {
    fn new(folder: &'a Dir) -> io::Result<Self> {
        Self::with(folder, &mut OpenOptions::new())
    }

    fn with(folder: &'a Dir, options: &mut OpenOptions) -> io::Result<Self> {
        let name = format!(".snapcontext-{:016x}.tmp", fastrand::u64(..));
        let file = folder.open_with(&name, options.write(true).create_new(true))?.into_std();
        Ok(Self { folder, name, file })
    }

    /// `None` when a new file cannot be all that `original` is, which must then be kept.
    fn standing_in_for(original: &File, folder: &'a Dir, bytes: &[u8]) -> io::Result<Option<Self>> {
        let mut draft = match Self::with(folder, &mut creating_within(0o600)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(None),
            draft => draft?,
        };
        if !take_identity(original, &draft.file)? {
            return Ok(None);
        }
        draft.fill(bytes)?;
        // Last, because a write or a change of owner clears the set-user-ID bit.
        draft.file.set_permissions(original.metadata()?.permissions())?;
        Ok(Some(draft))
    }

    fn fill(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.file.sync_data()
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        crate::platform::log::unless_absent(self.folder.remove_file(&self.name));
    }
}
