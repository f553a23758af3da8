//! Runs git so that the repository's configuration and attributes start no program, and so that
//! secret files stay out of patches and search results.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use super::{Host, ask, invocation, is_outside, quote, quote_path};
use crate::git::{installed, lfs};
use crate::policy::GitCall;

const DEEPEST_SUBMODULE: usize = 8;
/// The command line outranks every configuration file and whatever those include.
const SETTINGS: &[&str] = &[
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "diff.submodule=short",
    "gpg.program=/dev/null",
    "gpg.ssh.program=/dev/null",
    "gpg.x509.program=/dev/null",
    "log.showSignature=false",
    "mailmap.file=/dev/null",
    "status.submoduleSummary=false",
    "submodule.recurse=false",
    "grep.fallbackToNoIndex=false",
];

pub fn render(call: &GitCall, host: &Host) -> Result<String, String> {
    let git = Git { program: &host.find("git")?, call, host };
    let mut arguments = vec!["-C".to_owned(), call.cwd.to_string_lossy().into_owned()];
    let top = &call.work_tree;
    let has_submodules =
        matches!(call.subcommand.as_str(), "status" | "diff") && top.join(".gitmodules").is_file();
    let depth = if has_submodules { DEEPEST_SUBMODULE } else { 0 };
    arguments.extend(global_options(&git.filters_switched_off(depth)?));
    arguments.extend(call.subcommand.split(' ').map(String::from));
    arguments.extend(safety_options(&call.subcommand).iter().map(|&option| option.to_owned()));
    if matches!(call.subcommand.as_str(), "status" | "diff") && !has_submodules {
        // A repository inside has a configuration of its own, which was not looked at.
        arguments.push("--ignore-submodules=dirty".into());
    }
    arguments.extend_from_slice(&call.options);
    let mut exclusions = Vec::new();
    if call.shows_contents {
        exclusions = git.exclusions()?;
        let below_top = host.scope.root.strip_prefix(&call.work_tree).unwrap_or(Path::new(""));
        if call.subcommand != "grep" && !below_top.as_os_str().is_empty() {
            arguments.push(format!("--relative={}/", below_top.display()));
        }
        // Without these, a pathspec would also hide merges and commits that it leaves empty.
        if matches!(call.subcommand.as_str(), "log" | "show") && !call.names_paths {
            arguments.extend(["--full-history".into(), "--sparse".into()]);
        }
    }
    arguments.extend_from_slice(&call.operands);
    arguments.extend(exclusions);
    let mut text = String::new();
    for (name, value) in variables(top) {
        text.push_str(&format!("{name}={} ", quote_path(Path::new(&value))?));
    }
    if call.subcommand == "diff" && cfg!(unix) {
        text.extend(
            git.unlockable_index()?.map(|path| format!("GIT_INDEX_FILE={} ", quote(&path))),
        );
    }
    Ok(text + &invocation(git.program, &arguments)?)
}

fn global_options(extra: &[String]) -> Vec<String> {
    let settings = SETTINGS.iter().copied().chain(extra.iter().map(String::as_str));
    let options = settings.flat_map(|setting| ["-c", setting]);
    options.chain(["--no-pager"]).map(String::from).collect()
}

fn safety_options(subcommand: &str) -> &'static [&'static str] {
    match subcommand {
        "diff" | "log" | "show" => &["--no-ext-diff", "--no-textconv"],
        "blame" => &["--no-textconv", "--no-ignore-revs-file"],
        "grep" => &["--no-textconv"],
        _ => &[],
    }
}

struct Git<'a> {
    program: &'a Path,
    call: &'a GitCall,
    host: &'a Host<'a>,
}

/// Naming the repository stops git from discovering a bare one that was planted in the tree.
fn variables(top: &Path) -> [(&'static str, OsString); 5] {
    [
        ("GIT_DIR", top.join(".git").into()),
        ("GIT_WORK_TREE", top.into()),
        ("GIT_OPTIONAL_LOCKS", "0".into()),
        ("GIT_NO_LAZY_FETCH", "1".into()),
        ("GIT_ALLOW_PROTOCOL", "none".into()),
    ]
}

impl Git<'_> {
    fn query(&self, arguments: &[&str]) -> Result<String, String> {
        self.query_in(&self.call.work_tree, arguments)
    }

    fn query_in(&self, top: &Path, arguments: &[&str]) -> Result<String, String> {
        let mut command = self.host.process(self.program, top);
        let output = ask(command.envs(variables(top)).args(global_options(&[])).args(arguments))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// `git diff` ignores `GIT_OPTIONAL_LOCKS` and rewrites the index whenever it can lock it. The
    /// index's path is padded with slashes to the system's limit, which leaves no room for `.lock`.
    fn unlockable_index(&self) -> Result<Option<String>, String> {
        const LONGEST_PATH: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
        let folder = self.query(&["rev-parse", "--absolute-git-dir"])?;
        let width = LONGEST_PATH - "/index".len();
        Ok(folder.strip_suffix('\n').map(|folder| {
            format!("{folder}{}/index", "/".repeat(width.saturating_sub(folder.len())))
        }))
    }

    /// Git passes these settings on to the submodules, down to `depth`. In the place of git-lfs,
    /// our own program works out the pointers.
    fn filters_switched_off(&self, depth: usize) -> Result<Vec<String>, String> {
        let keys = self.filter_keys(&self.call.work_tree, depth)?;
        let drivers = installed::filter_drivers(keys.split('\0'))
            .ok_or("the repository has a filter that cannot be switched off")?;
        let mut settings = Vec::new();
        let own = || std::env::current_exe().ok().filter(|it| is_outside(it, self.host.scope));
        for driver in drivers {
            match (driver == "filter.lfs").then(own).flatten() {
                // Git would not fall back on `clean` from an empty `process`.
                Some(own) => settings.extend([
                    format!("{driver}.process={} {}", quote_path(&own)?, lfs::AS_FILTER),
                    format!("{driver}.required=false"),
                ]),
                None => settings.extend(installed::switched_off(&driver)),
            }
        }
        Ok(settings)
    }

    fn filter_keys(&self, top: &Path, depth: usize) -> Result<String, String> {
        let mut keys =
            self.query_in(top, &["config", "--null", "--name-only", "--get-regexp", r"^filter\."])?;
        if depth == 0 {
            return Ok(keys);
        }
        let staged = self.query_in(top, &["ls-files", "--stage", "-z"])?;
        for row in staged.split('\0').filter(|row| row.starts_with("160000 ")) {
            let inner = top.join(row.split_once('\t').map_or(row, |(_, path)| path));
            if row.contains(char::REPLACEMENT_CHARACTER) || depth == 1 {
                return Err("its submodules cannot be checked".into());
            }
            if inner.join(".git").symlink_metadata().is_ok() {
                // Git would read another folder, with the repositories in it, than we do.
                let named = self.query_in(&inner, &["config", "core.worktree"])?;
                let own = self.query_in(&inner, &["rev-parse", "--absolute-git-dir"])?;
                let named = Path::new(own.trim_end()).join(named.trim_end()).canonicalize().ok();
                let own = Path::new(own.trim_end()).canonicalize().ok();
                if named != own && named.as_ref() != Some(&inner) {
                    return Err("a submodule's files lie elsewhere".into());
                }
                keys += &self.filter_keys(&inner, depth - 1)?;
            }
        }
        Ok(keys)
    }

    fn exclusions(&self) -> Result<Vec<String>, String> {
        let top = &self.call.work_tree;
        let listed = self.query(&["ls-files", "-z"])?;
        let tracked: Vec<&str> = listed.split_terminator('\0').collect();
        if self.call.subcommand == "grep" {
            // `git grep` opens a tracked file even when a link has replaced a folder above it.
            let folders: BTreeSet<&Path> =
                tracked.iter().flat_map(|file| Path::new(file).ancestors().skip(1)).collect();
            if let Some(link) = folders.iter().find(|folder| top.join(folder).is_symlink()) {
                return Err(format!("the tracked folder `{}` is now a link", link.display()));
            }
        }
        Ok(self.host.scope.secrets.git_exclusions(top, &tracked))
    }
}
