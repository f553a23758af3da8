//! A plugin's files in memory. Every source is read into one, and only this writes them out.
//!
//! Invariant: it holds plain files under plain relative names, so nothing that is written from it
//! can land outside the folder that it is written to.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::{RECORD, manifest};
use crate::platform;
use crate::platform::digest;

pub(super) const MOST_BYTES: u64 = 64 << 20;
pub(super) const MOST_FILES: usize = 5_000;
const LEFT_OUT: [&str; 4] = [".git", "__pycache__", "__MACOSX", RECORD];

#[derive(Default)]
pub(super) struct Bundle {
    /// Each file's bytes, and whether it is executable.
    files: BTreeMap<PathBuf, (Vec<u8>, bool)>,
    size: u64,
}

/// `name` as a path that stays beneath any folder that it is joined to, on any system.
pub(super) fn inner_path(name: &str) -> Option<PathBuf> {
    let parts = name.split(['/', '\\']).filter(|part| !["", "."].contains(part));
    // Windows drops trailing dots and spaces, and reads a colon as a drive or a stream.
    let is_plain = |part: &str| {
        !part.trim_end_matches(['.', ' ']).is_empty()
            && !part.contains(|letter: char| letter == ':' || letter.is_control())
    };
    (!name.starts_with(['/', '\\']) && parts.clone().all(is_plain)).then(|| parts.collect())
}

pub(super) fn not_a_file(name: &str) -> anyhow::Error {
    anyhow!("{name:?} is a link or a special file, which a plugin may not hold")
}

impl Bundle {
    pub fn add(&mut self, name: &str, content: &mut dyn Read, is_executable: bool) -> Result<()> {
        let path = inner_path(name).filter(|path| path.file_name().is_some());
        let Some(path) = path else { bail!("{name:?} would lie outside the plugin's folder") };
        let mut bytes = Vec::new();
        let read = content.take(MOST_BYTES - self.size + 1).read_to_end(&mut bytes);
        self.size += read.with_context(|| format!("cannot read {name:?}"))? as u64;
        ensure!(
            self.size <= MOST_BYTES && self.files.len() < MOST_FILES,
            "it is larger than {} MiB or {MOST_FILES} files",
            MOST_BYTES >> 20
        );
        if !path.iter().any(|part| LEFT_OUT.iter().any(|it| part.eq_ignore_ascii_case(it))) {
            self.files.insert(path, (bytes, is_executable));
        }
        Ok(())
    }

    pub fn of_folder(root: &Path, entry: Option<&Value>) -> Result<Self> {
        let has_manifest = manifest::FILES.iter().any(|it| root.join(it).exists());
        ensure!(has_manifest || entry.is_some(), NO_MANIFEST);
        let (mut bundle, mut waiting) = (Self::default(), vec![PathBuf::new()]);
        while let Some(folder) = waiting.pop() {
            for entry in fs::read_dir(root.join(&folder))? {
                let entry = entry?;
                let (path, found) = (folder.join(entry.file_name()), entry.metadata()?);
                let name = path.to_string_lossy().into_owned();
                match found.file_type() {
                    _ if LEFT_OUT.iter().any(|it| entry.file_name() == *it) => {}
                    kind if kind.is_dir() => waiting.push(path),
                    kind if kind.is_file() => {
                        let is_executable = platform::permits(&found, 0o100);
                        bundle.add(&name, &mut fs::File::open(entry.path())?, is_executable)?;
                    }
                    _ => return Err(not_a_file(&name)),
                }
            }
        }
        bundle.described_by(entry)
    }

    /// A plugin in Claude Code's index need have no manifest. Its entry there stands in, and may pick
    /// some skills out of a folder that several plugins share.
    pub fn described_by(mut self, entry: Option<&Value>) -> Result<Self> {
        let has_manifest =
            manifest::FILES.iter().any(|name| self.files.contains_key(Path::new(name)));
        let Some(entry) = entry.filter(|_| !has_manifest) else { return Ok(self) };
        self.keep_only("skills", &entry["skills"])?;
        self.keep_only("commands", &entry["commands"])?;
        let keys = ["name", "version", "description", "author", "hooks", "mcpServers"];
        let manifest: Value = keys.into_iter().map(|key| (key, entry[key].clone())).collect();
        self.add(manifest::FILES[1], &mut manifest.to_string().as_bytes(), false)?;
        Ok(self)
    }

    /// Leaves in `folder` only what `listed` names, which is a path or a list of them.
    fn keep_only(&mut self, folder: &str, listed: &Value) -> Result<()> {
        let listed = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        let mut picked = Vec::new();
        for name in listed.iter().filter_map(Value::as_str) {
            let is_there = |it: &PathBuf| self.files.keys().any(|path| path.starts_with(it));
            let path = inner_path(name).filter(|it| it.starts_with(folder)).filter(is_there);
            picked.push(path.with_context(|| format!("{name:?} is not in its {folder} folder"))?);
        }
        let is_picked = |path: &Path| picked.iter().any(|it| path.starts_with(it));
        self.files
            .retain(|path, _| picked.is_empty() || is_picked(path) || !path.starts_with(folder));
        Ok(())
    }

    /// The plugin at `inner`, also where an archive has put everything in one top folder.
    pub fn plugin_at(self, inner: &Path) -> Result<Self> {
        let top = self.files.keys().next().and_then(|path| path.iter().next());
        let places = [Some(inner.to_owned()), top.map(|top| Path::new(top).join(inner))];
        let has_manifest = |place: &PathBuf| {
            manifest::FILES.iter().any(|name| self.files.contains_key(&place.join(name)))
        };
        let place = places.into_iter().flatten().find(has_manifest).context(NO_MANIFEST)?;
        let beneath =
            |(path, file): (PathBuf, _)| Some((path.strip_prefix(&place).ok()?.into(), file));
        Ok(Self { files: self.files.into_iter().filter_map(beneath).collect(), size: self.size })
    }

    pub fn digest(&self) -> String {
        let line = |(path, (bytes, is_executable)): (&PathBuf, &(Vec<u8>, bool))| {
            format!("{} {is_executable} {}\n", digest::sha256(bytes), path.display())
        };
        digest::sha256(self.files.iter().map(line).collect::<String>())
    }

    /// `folder` must be new.
    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        for (path, (bytes, is_executable)) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut options = platform::creating_with(if *is_executable { 0o755 } else { 0o644 });
            let mut file = options.write(true).create_new(true).open(path)?;
            file.write_all(bytes)?;
            file.sync_data()?;
        }
        Ok(())
    }
}

const NO_MANIFEST: &str = "it has no plugin.json; a plugin in a subfolder needs --path FOLDER";
