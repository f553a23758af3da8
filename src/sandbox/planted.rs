//! A command can make a `.git` where there was none, as `git init` and `cargo new` do. The user's
//! own git would later run its hooks, and the programs that its settings name, outside the sandbox.
//! So these are set aside. Nothing is deleted.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::view::small_text;
use crate::platform::{inode, remove_tree};

const SET_ASIDE: &str = "set-aside";
const BARE_PARTS: [&str; 6] = ["HEAD", "config", "commondir", "hooks", "objects", "refs"];
/// Settings that name no program and no other folder. A `*` stands for a subsection.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates \
    core.ignorecase core.precomposeunicode core.symlinks core.autocrlf core.eol \
    core.sparsecheckout core.sparsecheckoutcone extensions.objectformat extensions.refstorage \
    user.name user.email init.defaultbranch commit.gpgsign pull.rebase remote.*.url remote.*.fetch \
    remote.*.tagopt remote.*.promisor remote.*.partialclonefilter branch.*.remote branch.*.merge \
    submodule.active submodule.*.url submodule.*.active";

/// The `.git` entries that are the user's, or were already seen to.
#[derive(Default)]
pub struct Repositories {
    paths: HashSet<(PathBuf, u64)>,
}

impl Repositories {
    pub fn accept(&mut self, markers: impl IntoIterator<Item = PathBuf>) {
        for marker in markers {
            let found = fs::symlink_metadata(&marker);
            self.paths.extend(found.map(|found| (marker, inode(&found))));
        }
    }

    /// Returns what the user should hear. A marker stays unknown until it is guarded and accepted.
    pub fn disarm(&self, markers: &[PathBuf], roots: &[PathBuf]) -> Vec<String> {
        let mut notices = Vec::new();
        for marker in markers {
            let Ok(found) = fs::symlink_metadata(marker) else { continue };
            // Its folder may have been moved. A guarded one cannot be deleted, so no inode is reused.
            let is_known = |(path, known): &(PathBuf, u64)| {
                *known == inode(&found) && (path == marker || !path.exists())
            };
            if self.paths.iter().any(is_known) {
                continue;
            }
            let mut moved = Vec::new();
            let outcome = if found.is_dir() {
                disarm_folder(marker, &mut moved)
            } else if self.points_somewhere_safe(marker, roots) {
                Ok(())
            } else {
                set_aside(marker, &mut moved)
            };
            let shown = marker.display();
            if let Err(error) = outcome {
                notices.push(format!(
                    "{shown} is new, and could not be made safe ({error}): \
                     look at its hooks and settings before you run git there"
                ));
            } else if !moved.is_empty() {
                notices.push(format!(
                    "{shown} is new, and could make git run programs outside the sandbox; \
                     renamed to end in .{SET_ASIDE}: {}",
                    moved.join(", ")
                ));
            }
        }
        notices
    }

    /// To a repository that no command could write.
    fn points_somewhere_safe(&self, marker: &Path, roots: &[PathBuf]) -> bool {
        let named = small_text(marker).filter(|_| !marker.is_symlink());
        let named = named.as_deref().and_then(|text| text.strip_prefix("gitdir:"));
        let target =
            named.and_then(|it| marker.with_file_name("").join(it.trim()).canonicalize().ok());
        target.is_some_and(|target| {
            !roots.iter().any(|root| target.starts_with(root))
                || self.paths.iter().any(|(known, _)| target.starts_with(known))
        })
    }
}

/// Git also takes a folder with `HEAD`, `objects` and `refs` for a repository. Where one of the
/// `changed` paths lets such a folder run programs, it loses its `HEAD`. Returns the notices.
pub fn disarm_bare(changed: &[PathBuf]) -> Vec<String> {
    let of_repository = |path: &PathBuf| {
        let mut parts = path.ancestors().take(2);
        let part = parts.find(|it| BARE_PARTS.iter().any(|name| it.ends_with(name)))?;
        part.parent().map(Path::to_owned)
    };
    let is_armed = |folder: &PathBuf| {
        let has = |name: &str| fs::symlink_metadata(folder.join(name)).is_ok();
        let is_harmless = |config: String| harmless_part(&config) == config;
        has("HEAD")
            && (has("commondir")
                || has("objects")
                    && has("refs")
                    && (has_hooks(folder)
                        || has("config")
                            && !small_text(&folder.join("config")).is_some_and(is_harmless)))
    };
    let folders: BTreeSet<PathBuf> = changed.iter().filter_map(of_repository).collect();
    let disarm = |folder: PathBuf| {
        let done = match set_aside(&folder.join("HEAD"), &mut Vec::new()) {
            Ok(()) => format!("its HEAD is renamed to HEAD.{SET_ASIDE}"),
            Err(error) => format!("it could not be made safe ({error})"),
        };
        format!("{} could make git run programs outside the sandbox; {done}", folder.display())
    };
    folders.into_iter().filter(is_armed).map(disarm).collect()
}

fn has_hooks(git: &Path) -> bool {
    let hooks = git.join("hooks");
    let is_sample = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|it| it.path().extension().is_some_and(|end| end == "sample"))
    };
    let only_samples = fs::read_dir(&hooks).is_ok_and(|mut entries| entries.all(is_sample));
    hooks.is_symlink() || hooks.exists() && !only_samples
}

fn disarm_folder(git: &Path, moved: &mut Vec<String>) -> io::Result<()> {
    if has_hooks(git) {
        set_aside(&git.join("hooks"), moved)?;
    }
    // These hold or name further settings, hooks, or commands for `git rebase --continue`.
    for name in ["commondir", "config.worktree", "modules", "worktrees", "rebase-merge"] {
        set_aside(&git.join(name), moved)?;
    }
    let config = git.join("config");
    let text = small_text(&config).filter(|_| !config.is_symlink());
    let harmless = harmless_part(text.as_deref().unwrap_or_default());
    if text.as_ref() != Some(&harmless) && fs::symlink_metadata(&config).is_ok() {
        set_aside(&config, moved)?;
        io::Write::write_all(&mut fs::File::create_new(config)?, harmless.as_bytes())?;
    }
    Ok(())
}

fn set_aside(path: &Path, moved: &mut Vec<String>) -> io::Result<()> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(());
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let aside = path.with_file_name(format!("{name}.{SET_ASIDE}"));
    remove_tree(&aside)?;
    fs::rename(path, aside)?;
    moved.push(name.into_owned());
    Ok(())
}

/// Keeps only lines in the plain form that git itself writes, so that none can hide another.
fn harmless_part(config: &str) -> String {
    let is_plain = |text: &str| !text.contains(|it: char| "\\\"[]".contains(it) || it.is_control());
    let mut section = None;
    let mut kept = String::new();
    for line in config.lines() {
        let text = line.trim();
        let is_kept = if let Some(heading) = text.strip_prefix('[') {
            let heading = heading.strip_suffix(']').unwrap_or("[");
            section = match heading.strip_suffix('"').and_then(|it| it.split_once(" \"")) {
                Some((name, part)) => {
                    (is_plain(name) && is_plain(part)).then(|| format!("{name}.*"))
                }
                None => is_plain(heading).then(|| heading.to_owned()),
            };
            section.is_some()
        } else {
            section.as_ref().zip(text.split_once('=')).is_some_and(|(section, (key, value))| {
                let key = format!("{section}.{}", key.trim());
                // `ext::` and its like name a program to fetch with.
                is_plain(value)
                    && !value.contains("::")
                    && HARMLESS.split(' ').any(|known| known.eq_ignore_ascii_case(&key))
            })
        };
        kept.extend([line, "\n"].into_iter().filter(|_| is_kept));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clones_settings_stay_and_programs_go() {
        let cloned = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://a.example/b\n";
        assert_eq!(harmless_part(cloned), cloned);
        for (config, kept) in [
            ("[core]\nfsmonitor = x\nbare = false\n", "[core]\nbare = false\n"),
            ("[core] pager = x\nbare = false\n", ""),
            ("[user]\nname = a\\\n[core]\nhooksPath = x\n", "[user]\n[core]\n"),
            ("[include]\npath = ../x\n", "[include]\n"),
            ("[remote \"a\"]\nurl = ext::x\n", "[remote \"a\"]\n"),
        ] {
            assert_eq!(harmless_part(config), kept);
        }
    }
}
