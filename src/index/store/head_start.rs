//! Reads the manifest on another core while a run is still being set up.
//!
//! What is read may be old by the time it is used. That is safe, since it is then checked against
//! the disk like any other.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::manifest::Stored;
use super::{FOLDER, MANIFEST};
use crate::platform::locked::Locked;

#[derive(Clone, Default)]
pub struct HeadStart(Arc<Mutex<Option<JoinHandle<Stored>>>>);

impl HeadStart {
    /// `cache` is the project's cache folder.
    pub fn begin(&self, cache: PathBuf) {
        let path = cache.join(FOLDER).join(MANIFEST);
        // The second compiles a pattern, once for the process, that the walk needs first.
        let read = move || {
            rayon::join(|| Stored::read(&path), ignore::gitignore::gitconfig_excludes_path).0
        };
        *self.0.locked() = thread::Builder::new().spawn(read).ok();
    }

    /// Only the first caller gets it.
    pub fn take(&self) -> Option<Stored> {
        let reading = self.0.locked().take();
        reading?.join().ok()
    }
}
