//! Reads a plugin from one commit of a repository. Nothing is checked out, so no hook, filter or
//! submodule of that repository comes into play.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::bundle::{Bundle, MOST_BYTES, MOST_FILES, not_a_file};

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// The files beneath `inner`, and the commit that `revision` stood for.
pub(super) async fn fetch(url: &str, revision: &str, inner: &Path) -> Result<(Bundle, String)> {
    ensure!(
        !revision.starts_with(['-', '+']) && !revision.contains([':', '*']),
        "{revision:?} is not a branch, a tag or a commit"
    );
    let scratch = tempfile::tempdir()?;
    git2::Repository::init_bare(scratch.path())?;
    // The user's own git has their credentials, and speaks HTTPS and SSH.
    let mut git = tokio::process::Command::new("git");
    git.current_dir(scratch.path()).arg("--git-dir").arg(scratch.path());
    git.args(["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, revision]);
    git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file").env("GIT_TERMINAL_PROMPT", "0");
    let fetching = git.stdin(Stdio::null()).kill_on_drop(true).output();
    let fetched = tokio::time::timeout(TIME_LIMIT, fetching).await.context("git took too long")?;
    let fetched = fetched.context("git cannot be run; install it")?;
    ensure!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr).trim());
    read(scratch.path(), inner)
}

fn read(folder: &Path, inner: &Path) -> Result<(Bundle, String)> {
    let repository = git2::Repository::open_bare(folder)?;
    let commit = repository.revparse_single("FETCH_HEAD")?.peel_to_commit()?;
    let top = match inner.file_name() {
        Some(_) => commit.tree()?.get_path(inner)?.id(),
        None => commit.tree_id(),
    };
    let (objects, mut bundle) = (repository.odb()?, Bundle::default());
    let (mut waiting, mut folders) = (vec![(String::new(), top)], 0);
    while let Some((prefix, tree)) = waiting.pop() {
        folders += 1;
        ensure!(folders <= MOST_FILES, "it has more than {MOST_FILES} folders");
        for entry in &repository.find_tree(tree)? {
            let name = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
            match entry.filemode() {
                0o040_000 => waiting.push((name + "/", entry.id())),
                mode @ (0o100_644 | 0o100_755) => {
                    let (size, _) = objects.read_header(entry.id())?;
                    ensure!(size as u64 <= MOST_BYTES, "{name:?} is too large");
                    let blob = repository.find_blob(entry.id())?;
                    bundle.add(&name, &mut blob.content(), mode == 0o100_755)?;
                }
                _ => return Err(not_a_file(&name)),
            }
        }
    }
    Ok((bundle, commit.id().to_string()))
}
