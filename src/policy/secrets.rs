//! Which files hold secrets. One list serves every route to the model: reading, searching,
//! the index, diffs, direct commands and the sandbox's view of the project.
//!
//! A file is judged by its path alone, without regard to case, so the answer costs no I/O and
//! holds on file systems that ignore case.

mod copies;
mod pathspec;

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::Permissions;
use crate::config::{Overlap, Project};
use crate::platform::problem::Problem;

const NAMES: &[&str] = &[
    ".env",
    ".envrc",
    ".dev.vars",
    ".netrc",
    "_netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    ".git-credentials",
    ".dockercfg",
    ".vault-token",
    ".s3cfg",
    ".boto",
    ".credentials.json",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "kubeconfig",
    "application_default_credentials.json",
    "terraform.tfvars",
];

/// Beginnings and ends of names.
const PATTERNS: &[(&str, &str)] = &[
    (".env.", ""),
    (".env-", ""),
    (".env_", ""),
    ("", ".env"),
    ("id_rsa.", ""),
    ("id_ed25519.", ""),
    ("", ".pem"),
    ("", ".key"),
    ("", ".p8"),
    ("", ".p12"),
    ("", ".pfx"),
    ("", ".ppk"),
    ("", ".jks"),
    ("", ".keystore"),
    ("", ".kdbx"),
    ("", ".tfstate"),
    ("", ".tfstate.backup"),
    ("client_secret", ".json"),
    ("service-account", ".json"),
    ("service_account", ".json"),
];

/// Secret as data (`secrets.yaml`), but not as source code (`secrets.py`).
const DATA_STEMS: &[&str] = &["secrets", ".secrets", "credentials"];
const DATA_ENDINGS: &[&str] = &["", ".json", ".yaml", ".yml", ".toml", ".ini", ".txt", ".csv"];

/// Folders that hold little but keys.
const FOLDERS: &[&str] = &[".ssh", ".gnupg", ".aws", ".azure"];

/// Files that are secret only in a folder of this name.
const IN_FOLDER: &[(&str, &str)] = &[
    (".docker", "config.json"),
    (".kube", "config"),
    (".snapcontext", "keys.json"),
    ("gh", "hosts.yml"),
];

/// Words that mark a name as a template, or as the public half of a key.
const HARMLESS_WORDS: &[&str] =
    &["example", "sample", "template", "tmpl", "dist", "defaults", "schema", "pub"];
const CERTIFICATE_WORDS: &[&str] = &[
    "ca",
    "cacert",
    "cacerts",
    "cert",
    "certs",
    "certificate",
    "certificates",
    "chain",
    "fullchain",
    "roots",
    "public",
    "pubkey",
];
const FIXTURE_WORDS: &[&str] = &["test", "tests", "testing", "e2e", "ci", "fixture", "dummy"];
const FIXTURE_FOLDER_WORDS: &[&str] = &[
    "t", "fixture", "fixtures", "mock", "mocks", "example", "examples", "sample", "samples", "e2e",
    "cypress", "unittest",
];
const NO_TESTS: &[&str] = &["testnet", "latest", "attest", "contest"];
const SOURCE_ENDINGS: &[&str] = &[".py", ".js", ".mjs", ".ts", ".go", ".rs", ".rb", ".md"];

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    root: PathBuf,
    extra: Vec<String>,
    extra_set: GlobSet,
    readable: GlobSet,
    /// What rules forbid to edit.
    locked: GlobSet,
    patterns: String,
    /// Of overlapping projects.
    others: Vec<(Overlap, Self)>,
}

impl Secrets {
    /// The built-in list, with the user's patterns, opt-outs and rules against reading.
    pub fn of(project: &Project) -> Result<Self, Problem> {
        // The walkers have nobody to tell, so a faulty ignore file is reported here.
        crate::config::read_text(&project.root.join(crate::workspace::ignores::FILE))?;
        let mut secrets = Self::of_one(project)?;
        for (overlap, other) in &project.overlapping {
            let theirs = match Permissions::of(other)?.forbids_all_reading() {
                true => Self::new(&other.root, &["**".into()], &[])?,
                false => Self::of_one(other)?,
            };
            if !theirs.extra.is_empty() {
                secrets.patterns += &format!("{overlap:?}{}", theirs.patterns);
                secrets.others.push((overlap.clone(), theirs));
            }
        }
        Ok(secrets)
    }

    fn of_one(project: &Project) -> Result<Self, Problem> {
        let mut extra: Vec<String> =
            project.in_every_layer("secret_files").map(String::from).collect();
        let permissions = Permissions::of(project)?;
        extra.extend(permissions.unreadable_paths());
        // The user's own settings hold provider keys, and may lie where the tools can reach.
        let keys = project.home.config_file();
        if let Ok(inside) = keys.strip_prefix(&project.root) {
            extra.push(format!("./{}", globset::escape(&inside.to_string_lossy())));
        } else if !project.settings.run.add_dirs.is_empty() {
            extra.push(globset::escape(&keys.to_string_lossy()));
        }
        let locked = permissions.locked_paths().flat_map(|text| path_globs(&project.root, text));
        let locked = compile(&locked.collect::<Vec<_>>())?;
        Ok(Self {
            locked,
            ..Self::new(&project.root, &extra, &project.settings.policy.readable_files)?
        })
    }

    /// `extra` adds secrets and `readable` takes paths off the list. A pattern without a slash
    /// matches at any depth, one with a slash from `root`; a folder covers what is beneath it.
    pub fn new(root: &Path, extra: &[String], readable: &[String]) -> Result<Self, Problem> {
        let extra: Vec<String> = extra.iter().flat_map(|text| path_globs(root, text)).collect();
        let readable: Vec<String> =
            readable.iter().flat_map(|text| path_globs(root, text)).collect();
        Ok(Self {
            root: root.to_owned(),
            patterns: format!("with copies {extra:?}{readable:?}"),
            extra_set: compile(&extra)?,
            extra,
            readable: compile(&readable)?,
            locked: GlobSet::empty(),
            others: Vec::new(),
        })
    }

    /// The same list, for a copy of the project.
    pub fn at(&self, root: &Path) -> Self {
        Self { root: root.to_owned(), ..self.clone() }
    }

    /// Text that differs whenever the user's patterns do, for caches of this list's answers.
    pub fn patterns(&self) -> &str {
        &self.patterns
    }

    /// `path` is absolute, or relative to the project's root. Symlinks are the caller's to resolve.
    /// Ask about files: a virtual environment may be a folder called `.env`.
    pub fn is_secret(&self, path: &Path) -> bool {
        let path = self.inside(path);
        let is_copy = || {
            let originals =
                copies::originals(&path.file_name().unwrap_or_default().to_string_lossy());
            originals.iter().any(|name| self.is_listed(&path.with_file_name(name)))
        };
        self.is_listed(path) || is_copy() && !self.readable.is_match(path)
    }

    /// Whether it is secret only by a well-known name, and lies among tests or is named for them.
    pub fn is_named_like_a_fixture(&self, path: &Path) -> bool {
        let path = self.inside(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let is_for_tests = crate::workspace::test_files::is_in_test_folder(path)
            || name.split(['.', '-', '_']).any(|word| FIXTURE_WORDS.contains(&word))
            || path.parent().into_iter().flatten().any(holds_fixtures);
        is_for_tests && !self.is_named_by_the_user(path)
    }

    /// In `secret_files`, or in a rule against reading.
    pub fn is_named_by_the_user(&self, path: &Path) -> bool {
        let path = self.inside(path);
        let is_anothers = |(overlap, other): &(Overlap, Self)| {
            overlap.translate(path).is_some_and(|it| other.extra_set.is_match(it))
        };
        self.extra_set.is_match(path) || self.others.iter().any(is_anothers)
    }

    /// Whether a rule forbids editing this file, or all that this folder could hold.
    pub fn is_locked(&self, path: &Path, is_folder: bool) -> bool {
        let matches = |path: &Path| self.locked.is_match(self.inside(path));
        !self.locked.is_empty()
            && if is_folder {
                matches(&path.join("\0")) && matches(&path.join("\0/\0"))
            } else {
                matches(path)
            }
    }

    fn inside<'a>(&self, path: &'a Path) -> &'a Path {
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        path.strip_prefix(".").unwrap_or(path)
    }

    fn is_listed(&self, path: &Path) -> bool {
        let listed =
            is_well_known(path) || (!self.extra.is_empty() && self.extra_set.is_match(path));
        let is_anothers = |(overlap, other): &(Overlap, Self)| {
            let path = overlap.translate(path).filter(|path| path.is_relative());
            path.is_some_and(|it| other.extra_set.is_match(&it) && !other.readable.is_match(&it))
        };
        (listed || self.others.iter().any(is_anothers)) && !self.readable.is_match(path)
    }
}

/// The globs that a user's path pattern stands for, relative to `root` where it lies inside.
pub(super) fn path_globs(root: &Path, pattern: &str) -> [String; 2] {
    let whole = pattern.starts_with("~/").then(|| crate::platform::expand_home(pattern));
    let pattern = whole.as_deref().and_then(Path::to_str).unwrap_or(pattern).trim_end_matches('/');
    let glob = if let Ok(inside) = Path::new(pattern).strip_prefix(root) {
        inside.to_string_lossy().into_owned()
    } else if pattern.contains('/') {
        pattern.trim_start_matches("./").to_owned()
    } else {
        format!("**/{pattern}")
    };
    let beneath =
        if matches!(glob.as_str(), "" | "**/.") { "**".into() } else { format!("{glob}/**") };
    [beneath, glob]
}

pub(super) fn compile(globs: &[String]) -> Result<GlobSet, Problem> {
    let invalid = |error: globset::Error| {
        Problem::usage(format!("a path pattern is not valid: {error}"))
            .hint("write it like `config/*.local.yml` or `vault/`")
    };
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        let glob = GlobBuilder::new(glob).literal_separator(true).case_insensitive(true).build();
        set.add(glob.map_err(invalid)?);
    }
    set.build().map_err(invalid)
}

/// As `test_data`, `testcerts`, `tlstest`, `__fixtures__` and `mock-server` do.
fn holds_fixtures(folder: &OsStr) -> bool {
    let name = folder.to_string_lossy().to_ascii_lowercase();
    let is_for_tests = |word: &str| {
        let is_a_test = word.starts_with("test") || word.ends_with("test");
        is_a_test && !NO_TESTS.contains(&word) || FIXTURE_FOLDER_WORDS.contains(&word)
    };
    name.split(['.', '-', '_']).any(is_for_tests)
}

fn is_well_known(path: &Path) -> bool {
    let mut parts = path.components().rev().filter_map(|part| match part {
        Component::Normal(part) => Some(part),
        _ => None,
    });
    let Some(name) = parts.next() else { return false };
    let name = name.to_string_lossy().to_ascii_lowercase();
    let parent = parts.clone().next().unwrap_or_default();
    is_secret_name(&name)
        || IN_FOLDER
            .iter()
            .any(|&(folder, file)| file == name && parent.eq_ignore_ascii_case(folder))
        || parts.any(|part| FOLDERS.iter().any(|folder| part.eq_ignore_ascii_case(folder)))
}

fn is_secret_name(name: &str) -> bool {
    let is_data =
        |stem: &&str| name.strip_prefix(stem).is_some_and(|end| DATA_ENDINGS.contains(&end));
    if NAMES.contains(&name) || DATA_STEMS.iter().any(is_data) {
        return true;
    }
    PATTERNS.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
        && !is_harmless(name)
}

fn is_harmless(name: &str) -> bool {
    let words = || name.split(['.', '-', '_', '~']);
    if words().any(|word| word.ends_with("key") && word != "pubkey" || word == "private") {
        return name.ends_with(".example") || name.ends_with(".pub");
    }
    if name.ends_with(".pem") {
        return words().any(|word| CERTIFICATE_WORDS.contains(&word) || word == "pub");
    }
    words().any(|word| HARMLESS_WORDS.contains(&word))
        || SOURCE_ENDINGS.iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_credentials_are_secret() {
        for path in [
            ".env",
            "./api/.ENV.production",
            "deploy/prod.env",
            "/work/app/.env.local",
            "certs/server.key",
            "certs/example.com.key",
            "certs/example.com.pem",
            "certs/ca-key.pem",
            "privkey.pem",
            "id_ed25519",
            "config/secrets.yml",
            "credentials.json",
            ".aws/config",
            ".docker/config.json",
            ".env~",
            "#.env#",
            ".#.env",
            "..env.swp",
            ".env.~1~",
            ".env copy",
            ".env (1)",
            ".env2",
            "Copy of .env",
            ".envrc.bak",
            ".npmrc.orig",
            "prod.env.20240131",
            "id_rsa_old",
            "id_ecdsa.bak~",
            "certs/.server.key.swo",
            "certs/server.key.backup",
            "secrets - Copy (2).yml",
            "secrets.old.yml",
            "credentials (1).json",
            ".docker/config.json.save",
            ".npmrc.new",
            "server.key.dpkg-old",
            "secrets.yml.rpmsave",
            "secrets.yml___jb_tmp___",
            "secrets_BACKUP_4711.yml",
            "secrets_REMOTE_4711.yml",
            "secrets (Ann's conflicted copy 2024-01-31).yml",
            "credentials.sync-conflict-20240131-120000-ABCDEFG.json",
            ".env - Kopie",
            "credentials copia 2.json",
            "old_id_rsa",
            "backup-secrets.yml",
            "server.key.txt",
        ] {
            assert!(Secrets::default().is_secret(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn code_templates_and_certificates_are_not() {
        for path in [
            "secrets.py",
            "pkg/credentials.go",
            "secrets/mod.rs",
            ".env.example",
            ".env.local.sample",
            "certifi/cacert.pem",
            "ca-bundle.pem",
            "id_rsa.pub",
            "src/env.rs",
            ".env.example~",
            "secrets.py.bak",
            "secrets_old.py",
            "notes copy.txt",
            "id_rsa.pub.bak",
            "0001.sql",
            "new_secrets.py",
            "secrets of cooking.txt",
            "notes (draft).txt",
            "~",
            "config.json",
            "",
        ] {
            assert!(!Secrets::default().is_secret(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn users_add_patterns_and_opt_paths_out() {
        let extra = ["vault/".to_owned(), "*.token".to_owned()];
        let secrets = Secrets::new(Path::new("/p"), &extra, &["tests/.env".to_owned()]).unwrap();
        let secret = |path| secrets.is_secret(Path::new(path));
        assert!(secret("vault/a/b.txt") && secret("/p/x/a.token") && secret("/p/.env"));
        assert!(secret("a.token~") && !secret("tests/.env~"));
        assert!(!secret("tests/.env") && !secret("/p/tests/.env"));
        assert!(Secrets::new(Path::new("/p"), &["a[".to_owned()], &[]).is_err());
    }
}
