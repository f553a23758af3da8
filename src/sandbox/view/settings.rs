//! Tools' settings in the home folder name mirrors and versions, without which a cache is not
//! found. They may also hold tokens, so commands get filtered copies.

use std::fs;
use std::sync::LazyLock;

use regex::Regex;

use super::{Access, Cover, Guard, Sources, View, small_text};
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::sandbox::environment::{looks_like_a_key, without_logins};
use crate::sandbox::scratch::Scratch;

const GIT_KEYS: &[&str] = &["name", "email", "directory", "defaultbranch", "autocrlf", "filemode"];
const FILES: &str = ".npmrc .tool-versions .python-version .config/pip/pip.conf .pip/pip.conf \
    .config/uv/uv.toml .config/go/env .config/mise/config.toml .config/pnpm/rc \
    .config/pypoetry/config.toml .config/mise/settings.toml .config/mise.toml .mise.toml .asdfrc \
    .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/config.yaml .gemrc .ruby-version .node-version \
    .nvmrc .mavenrc .sbt/repositories .condarc";
const ON_MACOS: [&str; 4] = [
    "Library/Application Support/go/env",
    "Library/Application Support/pypoetry/config.toml",
    "Library/Application Support/pip/pip.conf",
    "Library/Preferences/pnpm/rc",
];
/// Besides those of variables: parts of a setting's name, and its last word.
const KEY_WORDS: [&str; 5] = ["PWD", "AUTHIDENT", "AUTHORIZATION", "BEARER", "CREDS"];
const LAST_KEY_WORDS: [&str; 4] = ["PAT", "PW", "AUTH", "LOGIN"];

type Filter = fn(&str) -> String;

pub(super) fn add(view: &mut View, from: &Sources) {
    let folder = |name: &str, usual: &str| {
        from.variables.get(name).map_or(from.home.join(usual), std::path::PathBuf::from)
    };
    let cargo = folder("CARGO_HOME", ".cargo");
    let gradle = folder("GRADLE_USER_HOME", ".gradle");
    let git =
        [".gitconfig", ".config/git/config"].map(|it| (from.home.join(it), git_identity as Filter));
    let maven = [".m2/settings.xml", ".m2/toolchains.xml"]
        .map(|it| (from.home.join(it), without_servers as Filter));
    let nuget = [(from.home.join(".nuget/NuGet/NuGet.Config"), without_servers as Filter)];
    let bundler = [(from.home.join(".bundle/config"), without_hosts as Filter)];
    let others = FILES.split(' ').chain(ON_MACOS).map(|name| from.home.join(name));
    let others = others.chain(["config.toml", "config"].map(|name| cargo.join(name)));
    let others = others.chain([gradle.join("gradle.properties")]);
    let others = others.map(|path| (path, without_keys as Filter));
    for (path, filter) in others.chain(git).chain(maven).chain(nuget).chain(bundler) {
        // The host's tools follow this variable, and those inside do not get it.
        let in_config = path.strip_prefix(from.home.join(".config")).ok();
        let moved = in_config.map(|rest| folder("XDG_CONFIG_HOME", ".config").join(rest));
        let text = small_text(moved.as_ref().unwrap_or(&path));
        let Some(text) = text.map(|text| filter(&text)) else { continue };
        if view.enclosing(&path).is_none_or(|(_, it)| it.access == Access::Private) {
            view.copies.push((path, text));
        } else if view
            .enclosing(path.parent().unwrap_or(&path))
            .is_some_and(|(_, it)| matches!(it.access, Access::CopyOnWrite(_)))
            && !path.is_symlink()
        {
            let copy =
                from.scratch.shared().join(digest::short(path.as_os_str().as_encoded_bytes()));
            let source = if fs::write(&copy, text).is_ok() { copy } else { from.scratch.mask() };
            view.put(path, source, Access::Hidden);
        }
    }
}

/// A value that goes on over several lines goes whole.
fn without_keys(text: &str) -> String {
    let mut kept = String::new();
    let mut lines = text.lines();
    while let Some(first) = lines.next() {
        let mut setting = first.to_owned();
        let is_open = |setting: &str| {
            setting.ends_with('\\')
                || ["\"\"\"", "'''"].iter().any(|it| setting.matches(it).count() == 1)
        };
        while !is_comment(first)
            && is_open(&setting)
            && let Some(next) = lines.next()
        {
            setting = format!("{setting}\n{next}");
        }
        if !is_comment(first) && !setting.lines().any(names_a_key) {
            kept += &(without_logins(&setting) + "\n");
        }
    }
    kept
}

/// Also in a comment, where an old token is often left.
pub(super) fn holds_a_key(text: &str) -> bool {
    text.lines().any(|line| {
        let is_setting = !is_comment(line) || line.contains('=');
        let has_long_word = line.split(|it: char| !it.is_alphanumeric()).any(|it| it.len() > 19);
        is_setting && names_a_key(line)
            || is_comment(line) && has_long_word
            || without_logins(line) != line
    })
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

fn names_a_key(line: &str) -> bool {
    let names = line.rsplit_once('=').map_or(line, |(names, _)| names).to_ascii_uppercase();
    let is_heading = line.starts_with('[') && !line.contains('=');
    let first = line.split(['=', ':']).next().unwrap_or(line).trim();
    // The last word of `gpr.pat`, `github_pat` or `githubPat`, but not of `compat`.
    let last = first.rsplit(['.', '_', '-']).next().unwrap_or(first);
    let camel = last.rfind(char::is_uppercase).map_or(last, |at| &last[at..]);
    let is_last = |word: &&str| [last, camel].iter().any(|it| it.eq_ignore_ascii_case(word));
    let is_switch = line.trim_end().ends_with("true") || line.trim_end().ends_with("false");
    !is_heading
        && (looks_like_a_key(&names)
            || KEY_WORDS.iter().any(|word| names.contains(word))
            || !is_switch && LAST_KEY_WORDS.iter().any(is_last))
}

/// Bundler files a login under its host's name, in which each dot is `__`.
fn without_hosts(text: &str) -> String {
    let is_kept = |line: &&str| {
        let name = line.split(':').next().unwrap_or(line);
        let is_tools = ["BUNDLE_MIRROR__", "BUNDLE_BUILD__"].iter().any(|it| name.starts_with(it));
        is_tools || name.starts_with("BUNDLE_") && !name.contains("__") && !line.contains("://")
    };
    let has_login = |line: &&str| !line.contains("://") && line.matches(':').count() > 1;
    let lines = text.lines().filter(is_kept).filter(|line| !has_login(line));
    without_keys(&format!("---\n{}", lines.collect::<Vec<_>>().join("\n")))
}

/// Maven's and NuGet's mirrors and profiles, without their logins.
fn without_servers(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let sections = ["servers", "packageSourceCredentials", "apikeys", "clientCertificates"]
            .map(|name| format!(r"(?i:<{name}\b[^>/]*>.*?</{name}\s*>)"));
        let whole =
            format!(r#"(?s)<!--.*?-->|{}|<add key="[^"]*(?i:pass)[^>]*>"#, sections.join("|"));
        let named = r"<[\w.-]*(?i:pass|pwd|token|secret|key|credential|username)[\w.-]*>(?:<!\[CDATA\[.*?\]\]>|[^<])*</[^>]*>";
        Regex::new(&format!("{whole}|{named}")).expect("the pattern is valid")
    });
    without_logins(&SECRET.replace_all(text, ""))
}

fn git_identity(text: &str) -> String {
    let is_kept = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim().to_ascii_lowercase();
        key.starts_with('[') && !line.contains('=') || GIT_KEYS.contains(&key.as_str())
    };
    text.lines().filter(is_kept).map(|line| without_logins(line) + "\n").collect()
}

impl Guard {
    /// The name in the shared folder of what stands in for a filtered file.
    pub fn copy_name(&self) -> String {
        digest::short(self.path.as_os_str().as_encoded_bytes())
    }
}

/// Writes in place, so that a copy which is mounted follows its file.
pub fn write_filtered<'a>(guards: impl Iterator<Item = &'a Guard>, view: &View, scratch: &Scratch) {
    for guard in guards.filter(|guard| guard.cover == Cover::Filtered) {
        let text = without_keys(&small_text(&view.source_of(&guard.path)).unwrap_or_default());
        let copy = scratch.shared().join(guard.copy_name());
        if small_text(&copy).as_ref() != Some(&text) {
            fs::write(copy, text).log_error();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_stay_and_logins_go() {
        for (filter, kept, secret) in [
            (without_keys as Filter, "a.compat=1\n", "signingKey=one\\\n  decoy\\\n  decoy\n"),
            (without_keys, "always-auth=true\n", "repoPwd=decoy\ngpr.pat=decoy\ngithubPat=decoy\n"),
            (without_keys, "[a]\nb = 1\n", "token = \"\"\"\ndecoy\n\"\"\"\n"),
            (without_keys, "nodeLinker: pnp\n", "  npmAuthIdent: me:decoy\nnpmAuthToken: decoy\n"),
            (without_hosts, "BUNDLE_PATH: \"gems\"\n", "BUNDLE_A__EXAMPLE: \"decoy\"\n"),
            (without_hosts, "BUNDLE_JOBS: \"4\"\n", "BUNDLE_LOCALHOST: \"me:decoy\"\n"),
            (without_servers, "<add key=\"a\"/>", "<apikeys><add value=\"decoy\"/></apikeys>"),
        ] {
            let filtered = filter(&format!("{secret}{kept}{secret}"));
            assert!(filtered.contains(kept) && !filtered.contains("decoy"), "{filtered}");
        }
        assert!(!holds_a_key("# pass this on\nfund=false\n"));
        assert!(holds_a_key("#//a.example/:_authToken=decoy\n"));
    }
}
