//! The variables that a command gets.
//!
//! A contained command gets those that are known to configure tools, since a key can have any
//! name. A command that the user let onto the host gets all but the keys of model providers and
//! our own, since `git push` needs the user's agent and tokens.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

pub type Variables = BTreeMap<String, String>;

const KEPT_NAMES: &str = "PATH USER LOGNAME LANG LANGUAGE TZ CI CC CXX AR LD FC SDKROOT NO_COLOR \
    GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOPROXY GOPRIVATE GONOSUMDB GOTOOLCHAIN GOOS GOARCH \
    GOEXPERIMENT GOWORK CLASSPATH CPATH PERL5LIB SOURCE_DATE_EPOCH DJANGO_SETTINGS_MODULE";
const KEPT_STARTS: &str = "LC_ PYTHON PYTEST_ PYENV_ PIP_ UV_ POETRY_ CONDA_ CARGO_ RUST NODE_ \
    NVM_ NPM_CONFIG_ YARN_ PNPM_ COREPACK_ JAVA_ MAVEN_ GRADLE_ ANDROID_ DOTNET_ PUB_ FLUTTER_ \
    DART_ GEM_ BUNDLE_PATH RBENV_ ASDF_ MISE_ CGO_ CMAKE_ PKG_CONFIG NIX_ SSL_CERT_ GIT_AUTHOR_ \
    GIT_COMMITTER_ GIT_CONFIG_NOSYSTEM";
const KEPT_ENDS: &str =
    "_HOME _ROOT _PATH _ENV FLAGS _OPTS _OPTIONS _VERSION _CA_BUNDLE _CAINFO _PROXY";
/// These name places that a contained command does not have.
const REPLACED: &str = "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_STATE_HOME BASH_ENV SNAPCONTEXT_HOME";
const KEY_WORDS: &str = "KEY TOKEN SECRET PASS CREDENTIAL AUTH_ _AUTH COOKIE PRIVATE_";

/// Nothing may wait for a keyboard.
const UNATTENDED: [(&str, &str); 10] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_MERGE_AUTOEDIT", "no"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PIP_NO_INPUT", "1"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// Package managers build from their caches, or fail at once, instead of retrying for minutes.
const OFFLINE: [(&str, &str); 7] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("UV_OFFLINE", "1"),
    ("PIP_RETRIES", "0"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_prefer_offline", "true"),
    ("npm_config_fetch_retries", "0"),
    ("npm_config_update_notifier", "false"),
];

pub fn inherited() -> Variables {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

/// What a command with the host's toolchain keeps of `inherited`.
pub fn for_toolchain(inherited: &Variables) -> Variables {
    let kept = inherited.iter().filter(|(name, _)| configures_a_tool(name));
    kept.map(|(name, value)| (name.clone(), without_logins(value))).collect()
}

/// Completes `variables` for one contained command.
pub fn contained(mut variables: Variables, passed: &Variables, network: bool) -> Variables {
    let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    variables.extend(UNATTENDED.map(owned));
    if !network {
        variables.retain(|name, _| !name.to_ascii_uppercase().ends_with("_PROXY"));
        variables.extend(OFFLINE.map(owned));
    }
    variables.extend(passed.clone());
    variables
}

/// Java finds its home and temporary folders without `HOME` and `TMPDIR`.
pub fn java_options(variables: &Variables, home: &Path, temporary: &Path) -> String {
    let own = variables.get("JAVA_TOOL_OPTIONS").map_or("", String::as_str);
    format!("{own} \"-Duser.home={}\" \"-Djava.io.tmpdir={}\"", home.display(), temporary.display())
}

pub fn prepare_for_host(command: &mut std::process::Command, passed: &[String]) {
    for name in inherited().keys().filter(|name| !passed.contains(name)) {
        let is_ours = name.starts_with("SNAPCONTEXT_") && looks_like_a_key(name)
            || name == "SNAPCONTEXT_DB_URL";
        let tokens = ["ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_AD_TOKEN"];
        let is_a_models = name.ends_with("_API_KEY") || name.ends_with("_CUSTOM_HEADERS");
        if is_ours || is_a_models || tokens.contains(&name.as_str()) {
            command.env_remove(name);
        }
    }
    command.env_remove("BASH_ENV").envs(UNATTENDED);
}

fn configures_a_tool(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_known = KEPT_NAMES.split(' ').any(|kept| kept == name)
        || KEPT_STARTS.split(' ').any(|start| name.starts_with(start))
        || KEPT_ENDS.split(' ').any(|end| name.ends_with(end));
    is_known && !looks_like_a_key(&name) && !REPLACED.split(' ').any(|gone| gone == name)
}

pub fn looks_like_a_key(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace("AUTHOR_", "");
    KEY_WORDS.split(' ').any(|word| name.contains(word))
}

/// Takes `user:password@` out of each address in `text`.
pub fn without_logins(text: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/ \n]*@").expect("the pattern is valid"));
    if text.contains('@') { LOGIN.replace_all(text, "://").into_owned() } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_keep_their_settings_and_lose_their_keys() {
        for name in ["PATH", "RUSTFLAGS", "VIRTUAL_ENV", "npm_config_registry", "GIT_AUTHOR_NAME"] {
            assert!(configures_a_tool(name), "{name}");
        }
        for name in [
            "OPENAI_API_KEY",
            "CARGO_REGISTRY_TOKEN",
            "NODE_AUTH_TOKEN",
            "npm_config__auth",
            "UV_INDEX_X_PASSWORD",
            "DATABASE_URL",
            "SSH_AUTH_SOCK",
            "DOCKER_HOST",
            "BASH_ENV",
            "ANYTHING",
        ] {
            assert!(!configures_a_tool(name), "{name}");
        }
        assert_eq!(without_logins("https://me:p@ss@host/a@b"), "https://host/a@b");
    }
}
