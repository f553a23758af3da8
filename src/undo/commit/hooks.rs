//! Git's commit hooks. A step can edit what a hook runs, so hooks are never started from here: they
//! become a shell script for the caller's sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::blobs::Draft;
use crate::git::repo::Folders;
use crate::git::write::Git;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::platform::{permission_bits, remove_tree};

/// Runs a script in the sandbox, at the project's root. Returns its output, and fails if it does.
pub type RunHook<'a> = dyn Fn(&str) -> Result<String> + 'a;

const BEFORE: [(&str, &str); 3] = [
    ("pre-commit", ""),
    ("prepare-commit-msg", r#" "$draft/COMMIT_EDITMSG" message"#),
    ("commit-msg", r#" "$draft/COMMIT_EDITMSG""#),
];
const AFTER: &str = "post-commit";
const SHELF: &str = "snapcontext-";

/// Makes `$draft` a repository like the real one, which is read-only. Tools such as lint-staged
/// stash there and keep files there, and they drop `GIT_DIR`, so a `git` on PATH leads them to it.
const OWN_REPOSITORY: &str = r#"draft=$(mktemp -d "${TMPDIR:-/tmp}/snapcontext.XXXXXX"); trap 'rm -rf "$draft"' EXIT
mkdir "$draft/objects" "$draft/bin"; cp "$own/HEAD" "$shelf/index" "$shelf/COMMIT_EDITMSG" "$draft"
for name in config refs reftable packed-refs shallow info; do
  [ ! -e "$common/$name" ] || cp -R "$common/$name" "$draft"
done
for name in hooks modules; do [ ! -e "$common/$name" ] || ln -s "$common/$name" "$draft/$name"; done
export GIT_INDEX_FILE="$draft/index" GIT_OBJECT_DIRECTORY="$draft/objects" GIT_EDITOR=:
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$common/objects"
if real=$(command -v git); then
  # With reftables, the HEAD that was copied is the main worktree's.
  if [ -d "$own/reftable" ] && [ "$own" != "$common" ]; then
    git --git-dir="$draft" -c core.hooksPath=/dev/null symbolic-ref HEAD "$(git symbolic-ref -q HEAD)" 2>/dev/null ||
      git --git-dir="$draft" -c core.hooksPath=/dev/null update-ref --no-deref HEAD "$(git rev-parse HEAD)"
  fi
  export HOOK_GIT="$real" HOOK_REPOSITORY="$own" HOOK_DRAFT="$draft" HOOK_TOP="$PWD" PATH="$draft/bin:$PATH"
  cat > "$draft/bin/git" <<'END'
#!/bin/sh
case " $* " in
  *" -C "* | *" --git-dir"* | *" init "* | *" clone "*) ;;
  *) [ "$("$HOOK_GIT" rev-parse --absolute-git-dir 2>/dev/null)" != "$HOOK_REPOSITORY" ] ||
    export GIT_DIR="$HOOK_DRAFT" GIT_WORK_TREE="$HOOK_TOP" ;;
esac
exec "$HOOK_GIT" "$@"
END
  chmod +x "$draft/bin/git"
fi
"#;

pub struct Hooks<'a> {
    git: &'a Git,
    folder: PathBuf,
}

impl<'a> Hooks<'a> {
    pub fn find(git: &'a Git) -> Self {
        let configured = git.settings.path("core.hooksPath");
        // The caller has the turn to commit, so any shelf is that of a killed process.
        for entry in fs::read_dir(&git.folders.own).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(SHELF.as_bytes()) {
                remove_tree(&entry.path()).log_error();
            }
        }
        let usual = git.folders.common.join("hooks");
        Self { git, folder: configured.map_or(usual, |folder| git.top.join(folder)) }
    }

    pub fn any_before(&self) -> bool {
        BEFORE.iter().any(|(name, _)| self.has(name))
    }

    pub fn any_after(&self) -> bool {
        self.has(AFTER)
    }

    fn has(&self, name: &str) -> bool {
        self.has_file(name) || !self.configured(name).is_empty()
    }

    /// The commands of the `hook.NAME` sections whose `event` is this one.
    fn configured(&self, event: &str) -> Vec<&str> {
        let settings = &self.git.settings;
        let mut sections: Vec<&str> = Vec::new();
        for setting in settings.all().iter().filter(|it| it.key.starts_with("hook.")) {
            let Some(section) = setting.key.strip_suffix(".event") else { continue };
            // An empty value clears the list.
            if setting.value.is_empty() || setting.value == event {
                sections.retain(|known| *known != section);
            }
            sections.extend((setting.value == event).then_some(section));
        }
        sections.retain(|section| settings.switch(&format!("{section}.enabled")) != Some(false));
        sections.iter().filter_map(|section| settings.text(&format!("{section}.command"))).collect()
    }

    /// The lines that run one event's hooks, in git's order.
    fn calls(&self, event: &str, arguments: &str, shelf: &Path) -> Result<String> {
        let mut lines = String::new();
        for command in self.configured(event) {
            let script = format!("{command} \"$@\"");
            lines += &format!("sh -c {} {event}{arguments}\n", shlex::try_quote(&script)?);
        }
        if self.has_file(event) {
            lines += &format!("{}{arguments}\n", self.reachable(event, shelf)?);
        }
        Ok(lines)
    }

    fn has_file(&self, name: &str) -> bool {
        fs::metadata(self.folder.join(name)).is_ok_and(|found| {
            found.is_file() && permission_bits(&found).is_none_or(|mode| mode & 0o111 != 0)
        })
    }

    /// Returns the message as the hooks leave it. They see the draft as the index, and may stage
    /// into their copy of it, although the repository is read-only to them.
    pub fn run_before(&self, draft: &Draft, message: &str, run: &RunHook) -> Result<String> {
        let shelf = self.shelf()?;
        draft.write_index(self.git, &shelf.path().join("index"))?;
        fs::write(shelf.path().join("COMMIT_EDITMSG"), format!("{}\n", message.trim_end()))?;

        let marker = format!("message-{:016x}", fastrand::u64(..));
        let mut script = self.preamble();
        let Folders { own, common } = &self.git.folders;
        for (name, folder) in [("shelf", shelf.path()), ("own", own), ("common", common)] {
            script += &format!("{name}=$(cd {} && pwd -P)\n", self.word(folder)?);
        }
        script += OWN_REPOSITORY;
        for (name, arguments) in BEFORE {
            script += &self.calls(name, arguments, shelf.path())?;
        }
        script += &format!("echo {marker}; cat \"$draft/COMMIT_EDITMSG\"; echo {marker}\n");
        let refused = || Problem::new(Stop::CommitRefused, "a commit hook refused");
        let output = run(&script).with_context(refused)?;
        let message = output.rsplit(&marker).nth(1).context("the commit hooks left no message")?;
        Ok(message.trim().to_owned())
    }

    pub fn run_after(&self, run: &RunHook) -> Result<()> {
        let shelf = self.shelf()?;
        let script = self.preamble() + &self.calls(AFTER, "", shelf.path())?;
        run(&script).map(drop).context("the post-commit hook failed")
    }

    /// A temporary folder that the sandbox can read and that no snapshot sees.
    fn shelf(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::Builder::new().prefix(SHELF).tempdir_in(&self.git.folders.own)?)
    }

    fn preamble(&self) -> String {
        format!("set -e; cd ./{}\n", "../".repeat(self.git.prefix.names().count()))
    }

    /// The sandbox hides the user's home, where global hooks live, so those are copied.
    fn reachable(&self, name: &str, shelf: &Path) -> Result<String> {
        let hook = self.folder.join(name);
        if self.git.settings.find("core.hooksPath").is_some_and(|it| it.is_the_repositorys)
            || hook.starts_with(&self.git.top)
            || hook.starts_with(&self.git.folders.common)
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
