//! Runs git so that the repository's configuration and attributes start no program, and so that
//! secret files stay out of patches and search results.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use super::{Host, ask, invocation, quote, quote_path};
use crate::policy::GitCall;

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
    arguments.extend(global_options(&git.filters_switched_off()?));
    arguments.extend(call.subcommand.split(' ').map(String::from));
    arguments.extend(safety_options(&call.subcommand).iter().map(|&option| option.to_owned()));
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
    for (name, value) in git.variables() {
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

/// A submodule has a configuration of its own, so git must not look into its working tree.
fn safety_options(subcommand: &str) -> &'static [&'static str] {
    match subcommand {
        "diff" => &["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"],
        "log" | "show" => &["--no-ext-diff", "--no-textconv"],
        "status" => &["--ignore-submodules=dirty"],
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

impl Git<'_> {
    /// Naming the repository stops git from discovering a bare one that was planted in the tree.
    fn variables(&self) -> [(&'static str, OsString); 5] {
        [
            ("GIT_DIR", self.call.work_tree.join(".git").into()),
            ("GIT_WORK_TREE", self.call.work_tree.clone().into()),
            ("GIT_OPTIONAL_LOCKS", "0".into()),
            ("GIT_NO_LAZY_FETCH", "1".into()),
            ("GIT_ALLOW_PROTOCOL", "none".into()),
        ]
    }

    fn query(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = self.host.process(self.program, &self.call.work_tree);
        let output = ask(command.envs(self.variables()).args(global_options(&[])).args(arguments))?;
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

    /// No switch turns all filters off, so each that is configured is emptied by name.
    fn filters_switched_off(&self) -> Result<Vec<String>, String> {
        let keys =
            self.query(&["config", "--null", "--name-only", "--get-regexp", r"^filter\."])?;
        let drivers: BTreeSet<&str> =
            keys.split('\0').filter_map(|key| Some(key.rsplit_once('.')?.0)).collect();
        if drivers.iter().any(|driver| driver.contains(['=', char::REPLACEMENT_CHARACTER])) {
            return Err("the repository has a filter that cannot be switched off".into());
        }
        let keys = ["clean=", "smudge=", "process=", "required=false"];
        Ok(drivers.iter().flat_map(|driver| keys.map(|key| format!("{driver}.{key}"))).collect())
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
