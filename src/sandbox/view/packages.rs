//! Finds installed packages that are hard links to a store which projects share. Where no
//! supervisor parts a file from the store before it is written, they are read-only.

use std::path::{Path, PathBuf};

use super::entries;

const FILES_TRIED: usize = 40;
const FOLDERS_TRIED: usize = 200;

/// Of a `node_modules`. With pnpm, the tools' caches beside the packages stay writable.
pub(super) fn linked_modules(folder: &Path) -> Option<PathBuf> {
    let own = [".pnpm", ".bun"].map(|name| folder.join(name)).into_iter().find(|it| it.is_dir());
    Some(own.unwrap_or_else(|| folder.to_owned())).filter(|packages| is_linked(packages))
}

/// Of a Python environment.
pub(super) fn linked_site_packages(environment: &Path) -> Vec<PathBuf> {
    let versions = entries(&environment.join("lib")).map(|entry| entry.path());
    let folders = versions.chain([environment.join("Lib")]).map(|it| it.join("site-packages"));
    folders.filter(|packages| is_linked(packages)).collect()
}

/// By a sample. A few links prove nothing, since some packages link a program of their own.
fn is_linked(packages: &Path) -> bool {
    let mut links = Vec::new();
    let mut waiting = vec![packages.to_owned()];
    for _ in 0..FOLDERS_TRIED {
        let Some(folder) = waiting.pop().filter(|_| links.len() < FILES_TRIED) else { break };
        for entry in entries(&folder).filter(|entry| entry.file_name() != "__pycache__") {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => waiting.push(entry.path()),
                Ok(kind) if kind.is_file() && links.len() < FILES_TRIED => {
                    links.extend(count_names(&entry.path()));
                }
                _ => {}
            }
        }
    }
    let shared = links.iter().filter(|count| **count > 1).count();
    shared > 0 && shared * 4 >= links.len()
}

fn count_names(file: &Path) -> Option<u64> {
    let file = crate::platform::metadata::open_regular(file).ok()?;
    Some(cap_fs_ext::MetadataExt::nlink(&cap_std::fs::Metadata::from_file(&file).ok()?))
}
