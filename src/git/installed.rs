//! Reads a repository through the installed git. That is for formats which libgit2 cannot open,
//! such as reftables and SHA-256. No filter runs, and the index is written only when asked.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::objects::{Blob, Files, ObjectId};
use super::repo::{self, Folders};
use crate::platform::os_name;
use crate::workspace::rel_path::RelPath;

/// Merges, rebases and the like leave one of these in git's folder.
const UNFINISHED_FILES: [&str; 4] = ["MERGE_HEAD", "rebase-merge", "rebase-apply", "BISECT_LOG"];
const UNFINISHED_REFS: [&str; 2] = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];

pub struct Installed {
    top: PathBuf,
    folders: Folders,
    filters_off: Vec<String>,
}

impl Installed {
    pub fn open(top: &Path) -> Result<Self> {
        let folders = Folders::of(top)?;
        let mut git = Self { top: top.to_owned(), folders, filters_off: Vec::new() };
        git.ask(&["rev-parse", "--git-dir"])?;
        let keys = git.ask(&["config", "--list", "--name-only", "-z"])?;
        let keys = String::from_utf8_lossy(&keys);
        let drivers = filter_drivers(keys.split('\0'));
        let drivers = drivers.context("the repository has a filter that cannot be switched off")?;
        git.filters_off = drivers.iter().flat_map(|driver| switched_off(driver)).collect();
        Ok(git)
    }

    pub fn command(&self) -> Result<Command> {
        let mut git = repo::host_git(&self.top).context("git is not on PATH")?;
        git.args(self.filters_off.iter().flat_map(|setting| ["-c", setting]));
        git.env("GIT_LITERAL_PATHSPECS", "1");
        Ok(git)
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        output_of(self.command()?.args(arguments))
    }

    /// `None` when the name stands for no commit.
    pub fn commit(&self, name: &str) -> Option<ObjectId> {
        let name = format!("{name}^{{commit}}");
        let id = self.ask(&["rev-parse", "-q", "--verify", "--end-of-options", &name]).ok()?;
        ObjectId::printed(&id).ok()
    }

    /// `None` while the branch has no commit.
    pub fn head(&self) -> Result<Option<ObjectId>> {
        let head = self.commit("HEAD");
        let is_named = || self.ask(&["rev-parse", "-q", "--verify", "HEAD"]).is_ok();
        ensure!(head.is_some() || self.branch().is_some() && !is_named(), "HEAD is unreadable");
        Ok(head)
    }

    pub fn branch(&self) -> Option<String> {
        let name = self.ask(&["symbolic-ref", "-q", "HEAD"]).ok()?;
        Some(String::from_utf8_lossy(&name).trim().trim_start_matches("refs/heads/").to_owned())
    }

    pub fn is_mid_operation(&self) -> bool {
        UNFINISHED_FILES.iter().any(|name| self.folders.own.join(name).exists())
            || UNFINISHED_REFS.iter().any(|name| self.commit(name).is_some())
    }

    pub fn files_of(&self, commit: ObjectId) -> Result<Files> {
        let listing = self.ask(&["ls-tree", "-r", "-z", &commit.to_string()])?;
        rows(&listing).map(|(fields, path)| Ok((path, blob(fields[0], fields[2])?))).collect()
    }

    pub fn staged(&self) -> Result<Files> {
        let listing = self.ask(&["ls-files", "--stage", "-z"])?;
        let merged = rows(&listing).filter(|(fields, _)| fields[2] == "0");
        merged.map(|(fields, path)| Ok((path, blob(fields[0], fields[1])?))).collect()
    }

    /// Each changed path in `part`, with the two letters of git's short format.
    pub fn statuses(&self, part: &RelPath) -> Result<Vec<(Vec<u8>, String)>> {
        let mut git = self.command()?;
        git.args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
        git.args(["--ignore-submodules=all", "--"]);
        git.args((*part != RelPath::default()).then(|| part.to_path()));
        let listing = output_of(&mut git)?;
        let entry = |row: &[u8]| {
            Some((row.get(3..)?.to_vec(), String::from_utf8_lossy(&row[..2]).into_owned()))
        };
        Ok(listing.split(|byte| *byte == 0).filter_map(entry).collect())
    }

    /// How a tracked file differs from its version in `commit`.
    pub fn patch(&self, commit: ObjectId, path: &[u8]) -> Result<Vec<u8>> {
        let mut git = self.command()?;
        git.args(["diff-index", "-p", "--no-ext-diff", "--no-textconv", &commit.to_string(), "--"]);
        output_of(git.arg(os_name(path)))
    }

    /// Fills a new index `file` from a commit, and from rows of `update-index -z --index-info`.
    pub fn write_index(&self, file: &Path, commit: Option<ObjectId>, rows: &[u8]) -> Result<()> {
        let start = commit.map_or("--empty".into(), |commit| commit.to_string());
        output_of(self.on_index(file)?.args(["read-tree", &start]))?;
        feed(self.on_index(file)?.args(["update-index", "-z", "--index-info"]), rows).map(drop)
    }

    pub fn write_tree(&self, commit: Option<ObjectId>, rows: &[u8]) -> Result<ObjectId> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("index");
        self.write_index(&file, commit, rows)?;
        ObjectId::printed(&output_of(self.on_index(&file)?.args(["write-tree", "--missing-ok"]))?)
    }

    fn on_index(&self, file: &Path) -> Result<Command> {
        let whole = ["core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false"];
        let mut git = self.command()?;
        git.env("GIT_INDEX_FILE", file).args(whole.iter().flat_map(|setting| ["-c", setting]));
        Ok(git)
    }
}

/// The `filter.NAME` sections among these keys. `None` when one cannot be named to `git -c`.
pub fn filter_drivers<'a>(keys: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let filters = keys.filter(|key| key.starts_with("filter."));
    let mut drivers: Vec<String> =
        filters.filter_map(|key| Some(key.rsplit_once('.')?.0.to_owned())).collect();
    drivers.sort();
    drivers.dedup();
    let is_odd = |driver: &String| driver.contains(['=', char::REPLACEMENT_CHARACTER]);
    (!drivers.iter().any(is_odd)).then_some(drivers)
}

/// No switch turns all filters off, so each is emptied by name.
pub fn switched_off(driver: &str) -> [String; 4] {
    ["clean=", "smudge=", "process=", "required=false"].map(|key| format!("{driver}.{key}"))
}

pub(super) fn output_of(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output().context("cannot start git")?;
    if !output.status.success() {
        bail!("git: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}

/// The input is a file, so that git gets all of it even if we are killed.
pub(super) fn feed(git: &mut Command, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(bytes)?;
    input.rewind()?;
    output_of(git.stdin(input))
}

/// Three words, a tab and a path.
fn rows(listing: &[u8]) -> impl Iterator<Item = ([&str; 3], Vec<u8>)> {
    listing.split(|byte| *byte == 0).filter_map(|row| {
        let (fields, path) = row.split_at(memchr::memchr(b'\t', row)?);
        let fields: Vec<&str> = str::from_utf8(fields).ok()?.split(' ').collect();
        Some((fields.try_into().ok()?, path[1..].to_vec()))
    })
}

fn blob(mode: &str, id: &str) -> Result<Blob> {
    Ok(Blob { id: id.parse()?, mode: u32::from_str_radix(mode, 8)? })
}
