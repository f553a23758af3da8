//! Reads a failed command's output for what the sandbox refused.
//!
//! The test loop stops on a denial, so a message alone is not enough where a fact can be checked:
//! the port must be open on the host, the path must exist there, the variable must be set there.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Grant;
use super::view::{Access, Cover, Guard, View, small_text};

const NO_NETWORK: &str = "temporary failure in name resolution|network is unreachable|\
    could(?: not|n't) resolve host|getaddrinfo eai_again|enetunreach|failed host lookup|\
    network connectivity is disabled|because the network was disabled|--offline was specified|\
    you're using offline mode|got socket error trying to find package|unknownhostexception|\
    from versions: none|lookup [!-~]+ on [!-~]+:53";
const REFUSED: &str =
    "connection ?refused|econnrefused|(?:could not|couldn't|failed to|can't) connect";
const UNWRITABLE: &str = "read-only ?file ?system|erofs|resource busy|readonly database";
const UNREADABLE: &str = "permission denied|no such device or address|eacces|enxio|not permitted";
const ABSENT: &str = "no such file|not found|enoent|cannot find|does not exist|can't open";
const UNSET: &str = "keyerror|not set|unset|unbound|undefined|not defined|must be set|missing|\
    required|not ?present|not found|null or not";
/// Of databases and queues, whose clients often leave the port out of their errors.
const SERVICE_PORTS: &[(&str, u16)] = &[
    ("postgres", 5432),
    ("psycopg", 5432),
    ("asyncpg", 5432),
    ("mysql", 3306),
    ("redis", 6379),
    ("mongo", 27017),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denial {
    Network,
    HostPort(u16),
    ReadPath(PathBuf),
    WritePath(PathBuf),
    Variable(String),
    SecretFile(PathBuf),
    /// A write to `.git`, the project's settings or a work item, which no grant allows.
    Protected(PathBuf),
    /// A write to what a rule forbids editing.
    Locked(PathBuf),
    /// A write to what is too large to save for undo.
    Unsaved(PathBuf),
    /// A write to packages that other projects share.
    Linked(PathBuf),
}

impl Denial {
    /// What would lift it.
    pub fn grant(&self) -> Option<Grant> {
        let grant = match self.clone() {
            Self::Network => Grant::Network,
            Self::HostPort(port) => Grant::Port(port),
            Self::ReadPath(path) => Grant::Read(path),
            Self::WritePath(path) | Self::Unsaved(path) | Self::Linked(path) => Grant::Write(path),
            Self::Variable(name) => Grant::Variable(name),
            Self::SecretFile(path) => Grant::Secret(path),
            Self::Protected(_) | Self::Locked(_) => return None,
        };
        (!grant.is_too_broad()).then_some(grant)
    }

    /// The next step, for a person.
    pub fn hint(&self) -> String {
        match self.grant() {
            Some(grant) => format!(
                "to allow it for this project: snapcontext sandbox grant {}",
                grant.arguments()
            ),
            None if matches!(self, Self::Locked(_)) => {
                "`snapcontext permissions list` shows the rule".into()
            }
            None => "only a command approved for the host can write there".into(),
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => f.write_str("the network is off"),
            Self::HostPort(port) => write!(f, "port {port} of the host is out of reach"),
            Self::ReadPath(path) => write!(f, "{} is hidden", path.display()),
            Self::WritePath(path) | Self::Protected(path) => {
                write!(f, "{} is read-only", path.display())
            }
            Self::Locked(path) => write!(f, "the user's rule forbids editing {}", path.display()),
            Self::Unsaved(path) => {
                write!(f, "{} is too large to save for undo, and so read-only", path.display())
            }
            Self::Linked(path) => {
                write!(f, "{} is linked to a shared store, and so read-only", path.display())
            }
            Self::Variable(name) => write!(f, "the variable {name} is withheld"),
            Self::SecretFile(path) => write!(f, "the secret file {} is unreadable", path.display()),
        }
    }
}

/// How the command was contained.
pub struct Circumstances<'a> {
    pub root: &'a Path,
    pub line: &'a str,
    pub view: &'a View,
    pub guards: &'a BTreeSet<Guard>,
    /// Variables that are set on the host and were not passed on.
    pub withheld: &'a [String],
    pub network: bool,
    /// Ports of the host that it could not reach.
    pub closed_ports: &'a [u16],
}

pub fn diagnose(output: &str, around: &Circumstances) -> Option<Denial> {
    static SIGNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
        [NO_NETWORK, REFUSED, UNWRITABLE, UNREADABLE, ABSENT, UNSET]
            .map(|sign| Regex::new(&format!("(?i-u){sign}")).expect("the pattern is valid"))
    });
    let [no_network, refused, unwritable, unreadable, absent, unset] = &*SIGNS;
    // A warning, a comparison or a quoted line of source only mentions an error.
    let is_report = |line: &&str| {
        let line = line.to_ascii_lowercase();
        line.starts_with("warning: failed to remove")
            || !["assert", "warn", "raise ", "throw ", "side_effect", "expect("]
                .iter()
                .any(|word| line.contains(word))
    };
    let saying = |sign: &'static Regex| {
        output.lines().rev().filter(|line| sign.is_match(line)).filter(is_report).take(50)
    };
    let offline = !around.network;

    saying(unreadable)
        .find_map(|line| around.secret_in(line))
        .or_else(|| saying(unwritable).find_map(|line| around.unwritable_in(line)))
        // Seatbelt answers a write with "Operation not permitted".
        .or_else(|| {
            saying(unreadable)
                .filter(|it| it.contains("not permitted"))
                .find_map(|line| around.unwritable_in(line))
        })
        .or_else(|| {
            saying(unwritable)
                .find(|it| it.contains("database"))
                .and_then(|_| around.unsaved_database())
        })
        .or_else(|| {
            saying(refused)
                .next()
                .filter(|_| offline)
                .and_then(|_| around.port_in(output, saying(refused)))
        })
        .or_else(|| saying(no_network).next().filter(|_| offline).map(|_| Denial::Network))
        .or_else(|| saying(unset).find_map(|line| around.variable_in(line)))
        .or_else(|| saying(absent).find_map(|line| around.hidden_in(line)))
        // Landlock and Seatbelt refuse what the others hide.
        .or_else(|| saying(unreadable).find_map(|line| around.hidden_in(line)))
}

/// The line of a failed command's output that a sandbox could have caused, though no fact says so.
pub fn doubtful_line(output: &str) -> Option<&str> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            format!("(?i-u){NO_NETWORK}|{REFUSED}|{UNWRITABLE}|{UNREADABLE}|command not found");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    output.lines().map(str::trim).rfind(|line| SIGN.is_match(line) && !line.contains("assert"))
}

impl Circumstances<'_> {
    fn secrets(&self) -> impl Iterator<Item = &PathBuf> {
        self.guards.iter().filter(|guard| guard.cover == Cover::SecretFile).map(|guard| &guard.path)
    }

    fn secret_in(&self, line: &str) -> Option<Denial> {
        let secret = paths_in(line).find_map(|named| {
            let whole = self.root.join(named);
            self.secrets()
                .find(|it| **it == whole)
                .or_else(|| self.secrets().find(|it| it.ends_with(named)))
        });
        secret.cloned().map(Denial::SecretFile)
    }

    fn unwritable_in(&self, line: &str) -> Option<Denial> {
        let named = || paths_in(line).map(|named| self.root.join(named));
        let denial = |guard: &Guard| match guard.cover {
            Cover::ReadOnly => Some(Denial::Protected(guard.path.clone())),
            Cover::Locked => Some(Denial::Locked(guard.path.clone())),
            Cover::Unsaved => Some(Denial::Unsaved(guard.path.clone())),
            Cover::Linked => Some(Denial::Linked(guard.path.clone())),
            Cover::SecretFile | Cover::Folder | Cover::Filtered => None,
        };
        // The innermost first.
        let touched = |guard: &&Guard| named().any(|path| path.starts_with(&guard.path));
        if let Some(denial) = self.guards.iter().rev().filter(touched).find_map(denial) {
            return Some(denial);
        }
        // The last, since a message may begin with the path of the program that reports it.
        let is_locked = |path: &PathBuf| {
            self.view.enclosing(path).is_none_or(|it| it.1.access == Access::ReadOnly)
        };
        let path = named().filter(is_locked).last()?;
        if let Some(git) = path.ancestors().find(|folder| folder.ends_with(".git")) {
            return Some(Denial::Protected(git.to_owned()));
        }
        let existing = path.ancestors().find(|it| it.exists()).filter(|it| it.parent().is_some());
        Some(Denial::WritePath(existing.and_then(|it| it.canonicalize().ok()).unwrap_or(path)))
    }

    /// SQLite does not say which file it could not write.
    fn unsaved_database(&self) -> Option<Denial> {
        let is_database = |path: &Path| {
            path.extension()
                .is_some_and(|it| ["db", "sqlite", "sqlite3"].iter().any(|end| it == *end))
        };
        let mut unsaved = self.guards.iter().filter(|guard| guard.cover == Cover::Unsaved);
        unsaved.find(|guard| is_database(&guard.path)).map(|it| Denial::Unsaved(it.path.clone()))
    }

    fn hidden_in(&self, line: &str) -> Option<Denial> {
        let named = paths_in(line).filter(|path| path.is_absolute() || path.starts_with(".."));
        let mut real = named.filter_map(|path| self.root.join(path).canonicalize().ok());
        // Every sandbox has these, though an image's differ from the host's.
        let is_made_anew = |path: &Path| {
            ["/proc", "/dev", "/sys", "/usr", "/bin", "/lib", "/etc"]
                .iter()
                .any(|it| path.starts_with(it))
                || self.view.mounts.keys().any(|target| target.starts_with(path))
        };
        real.find(|path| !self.view.shows(path) && !is_made_anew(path)).map(Denial::ReadPath)
    }

    /// The variable is the host's, or a `.env` file that could not be loaded would have set it.
    fn variable_in(&self, line: &str) -> Option<Denial> {
        let is_name = |word: &&str| {
            word.len() > 2
                && !word.contains(char::is_lowercase)
                && !word.starts_with(char::is_numeric)
        };
        words(line).filter(is_name).find_map(|name| {
            if self.withheld.iter().any(|withheld| withheld == name) {
                return Some(Denial::Variable(name.into()));
            }
            let sets = |entry: &str| {
                entry
                    .trim()
                    .trim_start_matches("export ")
                    .split_once('=')
                    .is_some_and(|it| it.0.trim() == name)
            };
            let file = self
                .secrets()
                .find(|file| small_text(file).is_some_and(|text| text.lines().any(sets)));
            file.cloned().map(Denial::SecretFile)
        })
    }

    fn port_in<'t>(&self, output: &str, refusals: impl Iterator<Item = &'t str>) -> Option<Denial> {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r#"(?i-u)(?:localhost|127\.0\.0\.1|::1\]?|port)["']?[\s,:=/]{1,3}(\d{2,5})\b"#;
            Regex::new(pattern).expect("the pattern is valid")
        });
        let ports = |text: &str| -> Vec<u16> {
            ADDRESS.captures_iter(text).filter_map(|it| it[1].parse().ok()).collect()
        };
        let closed =
            |ports: Vec<u16>| ports.into_iter().find(|port| self.closed_ports.contains(port));
        let refused: Vec<u16> = refusals.flat_map(ports).collect();
        if !refused.is_empty() {
            return closed(refused).map(Denial::HostPort);
        }
        // Python's error names no port: look in the command, the traceback and the files it cites.
        let cited = output
            .lines()
            .flat_map(paths_in)
            .chain(paths_in(self.line))
            .filter(|it| it.extension().is_some());
        let cited: BTreeSet<_> =
            cited.map(|path| self.root.join(path)).filter(|it| it.starts_with(self.root)).collect();
        let sources =
            cited.iter().filter(|file| !file.to_string_lossy().contains("-packages")).take(200);
        let by_client = || {
            SERVICE_PORTS
                .iter()
                .filter(|(client, _)| output.contains(client))
                .map(|it| it.1)
                .collect()
        };
        closed(ports(self.line))
            .or_else(|| closed(ports(output)))
            .or_else(|| {
                sources.filter_map(|file| small_text(file)).find_map(|text| closed(ports(&text)))
            })
            .or_else(|| closed(by_client()))
            .map(Denial::HostPort)
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// What might be paths: quoted text, and words.
fn paths_in(line: &str) -> impl Iterator<Item = &Path> {
    const QUOTES: [char; 5] = ['\'', '"', '`', '‘', '’'];
    let quoted =
        line.split(QUOTES).skip(1).filter(|text| text.contains(' ') && text.starts_with('/'));
    let loose =
        line.split(|letter: char| QUOTES.contains(&letter) || " \t:,()[]=".contains(letter));
    let is_part_of_quoted = |word: &&str| {
        line.split(QUOTES).skip(1).step_by(2).any(|text| text.starts_with(&format!("{word} ")))
    };
    let loose = loose
        .filter(|word| !word.is_empty())
        .filter(move |word| !word.starts_with('/') || !is_part_of_quoted(word));
    quoted.chain(loose).map(|text| Path::new(text.strip_prefix("./").unwrap_or(text)))
}

/// The TCP ports that are open on this machine, without connecting to any.
pub fn open_ports() -> Vec<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|it| std::fs::read_to_string(it).unwrap_or_default());
    let listening = |row: &str| {
        let fields: Vec<&str> = row.split_ascii_whitespace().collect();
        let port = fields.get(1)?.rsplit(':').next().filter(|_| fields.get(3) == Some(&"0A"))?;
        u16::from_str_radix(port, 16).ok()
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(listening).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::Denial::*;
    use super::*;

    #[test]
    fn a_denial_needs_a_message_and_a_fact() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let (root, data) = (base.join("app"), base.join("my data"));
        [&root, &data].iter().for_each(|it| fs::create_dir(it).unwrap());
        fs::write(root.join(".env"), "export API_URL=x\n").unwrap();
        fs::write(root.join("db.py"), "PORT = 7001\n").unwrap();
        let mut view = View::default();
        view.put(&root, &root, Access::Writable);
        view.put("/usr", "/usr", Access::ReadOnly);
        let guard = |name, cover| Guard { path: root.join(name), cover, inode: 0 };
        let around = Circumstances {
            root: &root,
            line: "pytest",
            view: &view,
            guards: &[guard(".env", Cover::SecretFile), guard(".git", Cover::ReadOnly)].into(),
            withheld: &["DATABASE_URL".into()],
            network: false,
            closed_ports: &[5432, 7001],
        };
        let (env, shown) = (root.join(".env"), data.display());
        for (output, expected) in [
            ("curl: (6) Could not resolve host: example.com", Some(Network)),
            ("E   assert 'ok' == 'Network is unreachable'", None),
            ("WARNING: no telemetry: Network is unreachable\nFAILED test_sum", None),
            ("Error: connect ECONNREFUSED 127.0.0.1:5432", Some(HostPort(5432))),
            ("at \"localhost\" (::1), port 5432 failed: Connection refused", Some(HostPort(5432))),
            ("Error: connect ECONNREFUSED 127.0.0.1:8080\nsee db.py", None),
            ("db.py:3: in f\nConnectionRefusedError: [Errno 111]", Some(HostPort(7001))),
            ("ConnectionRefusedError: [Errno 111]", None),
            ("cat: ./.env: Permission denied", Some(SecretFile(env.clone()))),
            ("KeyError: 'API_URL'", Some(SecretFile(env))),
            ("KeyError: 'DATABASE_URL'", Some(Variable("DATABASE_URL".into()))),
            ("KeyError: 'OTHER'\nDATABASE_URL is fine", None),
            ("bash: run.sh: Permission denied", None),
            (
                "Unable to create '.git/index.lock': Read-only file system",
                Some(Protected(root.join(".git"))),
            ),
            ("/bin/sh: /usr/new/x: Read-only file system", Some(WritePath("/usr".into()))),
            (&format!("No such file or directory: '{shown}'"), Some(ReadPath(data.clone()))),
            (&format!("No such file or directory: '{shown}/none'"), None),
            ("touch: .git/x: Operation not permitted", Some(Protected(root.join(".git")))),
            ("kill: (1) - Operation not permitted", None),
            ("/usr/bin/env: 'foo': No such file or directory", None),
        ] {
            assert_eq!(diagnose(output, &around), expected, "{output}");
        }
    }
}
