//! What differs between operating systems, behind one set of names.

pub mod atomic;
mod blocking;
pub mod desktop;
pub mod digest;
mod home_folder;
pub mod http;
pub mod inbound;
pub mod locked;
pub mod log;
pub mod metadata;
pub mod problem;
#[cfg(unix)]
mod pseudo_terminal;
pub mod python;
pub mod stop;
pub mod text;
mod tied;
pub mod time;
#[cfg(unix)]
mod unix;
pub mod versioned;
#[cfg(windows)]
mod windows;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use blocking::off_thread;
pub use home_folder::{claude_folder, codex_folder, expand_home};
use log::LogError;
#[cfg(unix)]
pub use pseudo_terminal::run_on_terminal;
pub use tied::Tied;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Whether the file has any of these permission bits. Never on Windows, which has none.
pub fn permits(found: &fs::Metadata, bits: u32) -> bool {
    permission_bits(found).is_some_and(|mode| mode & bits != 0)
}

/// Looks a program up on PATH, passing over any that the project could have put there.
pub fn program_outside(name: &str, top: &Path) -> Option<PathBuf> {
    let outside = |path: &PathBuf| fs::canonicalize(path).is_ok_and(|real| !real.starts_with(top));
    which::which_all(name).ok()?.filter(|path| path.is_absolute()).find(outside)
}

/// Removes a file, link or folder, if there is one. Tools leave folders that forbid writing.
/// What can be removed is removed, even where the whole cannot.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_folder(path);
            // An overlay leaves an empty folder of root's, which can be removed but not listed.
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries.for_each(|entry| remove_tree(&entry.path()).log_error());
            fs::remove_dir(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// A program's output as text. On Windows, older programs write the console's code page while
/// others write UTF-8 into the same pipe, so `legacy` reads each line that is not UTF-8.
pub fn decode_lines(bytes: &[u8], legacy: impl Fn(&[u8]) -> String) -> String {
    let mut text = String::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        match str::from_utf8(line) {
            Ok(line) => text += line,
            Err(_) => text += &legacy(line),
        }
    }
    text
}

/// Left alone, glibc grows each thread's heap a page at a time, with a system call for each.
/// Pages that are never touched cost no memory.
pub fn grow_heap_in_strides() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a number that the allocator reads.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 4 << 20);
    }
}
