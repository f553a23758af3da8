//! Git's commit hooks. A step can edit what a hook runs, so hooks are never started from here: they
//! become a shell script for the caller's sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::blobs::Draft;
use crate::git::write::Git;
use crate::platform::permission_bits;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;

/// Runs a script in the sandbox, at the project's root. Returns its output, and fails if it does.
pub type RunHook<'a> = dyn Fn(&str) -> Result<String> + 'a;

const BEFORE: [(&str, &str); 3] = [
    ("pre-commit", ""),
    ("prepare-commit-msg", r#" "$draft/COMMIT_EDITMSG" message"#),
    ("commit-msg", r#" "$draft/COMMIT_EDITMSG""#),
];
const AFTER: &str = "post-commit";

pub struct Hooks<'a> {
    git: &'a Git,
    folder: PathBuf,
}

impl<'a> Hooks<'a> {
    pub fn find(git: &'a Git) -> Self {
        let configured =
            git.repository.config().and_then(|config| config.get_path("core.hooksPath"));
        let usual = git.repository.commondir().join("hooks");
        Self { git, folder: configured.map_or(usual, |folder| git.top.join(folder)) }
    }

    pub fn any_before(&self) -> bool {
        BEFORE.iter().any(|(name, _)| self.has(name))
    }

    pub fn any_after(&self) -> bool {
        self.has(AFTER)
    }

    fn has(&self, name: &str) -> bool {
        fs::metadata(self.folder.join(name)).is_ok_and(|found| {
            found.is_file() && permission_bits(&found).is_none_or(|mode| mode & 0o111 != 0)
        })
    }

    /// Returns the message as the hooks leave it. They see the draft as the index, and may stage
    /// into their copy of it, although the repository is read-only to them.
    pub fn run_before(&self, draft: &Draft, message: &str, run: &RunHook) -> Result<String> {
        let shelf = self.shelf()?;
        let mut index = git2::Index::open(&shelf.path().join("index"))?;
        draft.fill(self.git, &mut index)?;
        index.write()?;
        fs::write(shelf.path().join("COMMIT_EDITMSG"), format!("{}\n", message.trim_end()))?;

        let marker = format!("message-{:016x}", fastrand::u64(..));
        let mut script = self.preamble();
        script += &format!(
            r#"draft=$(mktemp -d); trap 'rm -rf "$draft"' EXIT; mkdir "$draft/objects"
cp {shelf}/index {shelf}/COMMIT_EDITMSG "$draft"
export GIT_INDEX_FILE="$draft/index" GIT_OBJECT_DIRECTORY="$draft/objects" GIT_EDITOR=:
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$(cd {objects} && pwd)"
"#,
            shelf = self.word(shelf.path())?,
            objects = self.word(&self.git.repository.commondir().join("objects"))?,
        );
        for (name, arguments) in BEFORE.iter().filter(|(name, _)| self.has(name)) {
            script += &format!("{}{arguments}\n", self.reachable(name, shelf.path())?);
        }
        script += &format!("echo {marker}; cat \"$draft/COMMIT_EDITMSG\"; echo {marker}\n");
        let refused = || Problem::new(Stop::CommitRefused, "a commit hook refused");
        let output = run(&script).with_context(refused)?;
        let message = output.rsplit(&marker).nth(1).context("the commit hooks left no message")?;
        Ok(message.trim().to_owned())
    }

    pub fn run_after(&self, run: &RunHook) -> Result<()> {
        let shelf = self.shelf()?;
        let script = self.preamble() + &self.reachable(AFTER, shelf.path())?;
        run(&script).map(drop).context("the post-commit hook failed")
    }

    /// A temporary folder that the sandbox can read and that no snapshot sees.
    fn shelf(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::Builder::new()
            .prefix("snapcontext-")
            .tempdir_in(self.git.repository.path())?)
    }

    fn preamble(&self) -> String {
        format!("set -e; cd ./{}\n", "../".repeat(self.git.prefix.names().count()))
    }

    /// The sandbox hides the user's home, where global hooks live, so those are copied.
    fn reachable(&self, name: &str, shelf: &Path) -> Result<String> {
        let hook = self.folder.join(name);
        if self
            .git
            .repository
            .config()?
            .open_level(git2::ConfigLevel::Local)?
            .get_path("core.hooksPath")
            .is_ok()
            || hook.starts_with(&self.git.top)
            || hook.starts_with(self.git.repository.commondir())
        {
            return self.word(&hook);
        }
        fs::copy(&hook, shelf.join(name))?;
        self.word(&shelf.join(name))
    }

    /// Relative where it can be, since a container may mount the project elsewhere.
    fn word(&self, path: &Path) -> Result<String> {
        let path =
            path.strip_prefix(&self.git.top).map_or(path.to_owned(), |it| Path::new(".").join(it));
        Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
    }
}
