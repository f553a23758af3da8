//! The log file that `--debug` or `SNAPCONTEXT_LOG` asks for.
//!
//! Invariant: every entry passes [`redacted`] whole, so the file can be attached to a bug report.
//! Only this crate's events are kept, because libraries log headers and bodies.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;
use std::{env, panic, process};

use regex::Regex;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::config::Home;
use crate::platform::log::{self, LogError};
use crate::platform::problem::Problem;
use crate::platform::{create_private_folder, creating_with, time};
use crate::policy::{REDACTION_MARKER, Redactor};
use crate::sandbox::looks_like_a_key;
use crate::terminal;

const VARIABLE: &str = "SNAPCONTEXT_LOG";
const LARGEST_FILE: usize = 50 << 20;
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// Starts the log if the variable asks for one.
pub fn start_from_variable() -> Result<(), Problem> {
    let value = env::var_os(VARIABLE).unwrap_or_default();
    let level = level_named(&value.to_string_lossy()).ok_or_else(|| {
        Problem::usage(format!("{VARIABLE}: {value:?} is not a log level"))
            .hint("set it to 1 for everything, to info, warn or error for less, or to 0 for no log")
    })?;
    if level != LevelFilter::OFF {
        start(level);
    }
    Ok(())
}

fn level_named(name: &str) -> Option<LevelFilter> {
    match name.trim().to_ascii_lowercase().as_str() {
        "" | "0" | "false" | "no" | "off" => Some(LevelFilter::OFF),
        "1" | "true" | "yes" | "on" | "debug" | "trace" => Some(LevelFilter::DEBUG),
        "info" => Some(LevelFilter::INFO),
        "warn" => Some(LevelFilter::WARN),
        "error" => Some(LevelFilter::ERROR),
        _ => None,
    }
}

/// Only the first call counts. A log that cannot be written does not stop the command.
pub fn start(level: LevelFilter) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| match install(level) {
        Ok(path) => terminal::notice(&format!("the log is {}", path.display())),
        Err(error) => terminal::warn(&format!("no log is written: {error:#}")),
    });
}

fn install(level: LevelFilter) -> anyhow::Result<PathBuf> {
    let folder = Home::locate()?.writable().join("logs");
    let started = time::utc(time::now()).replace(':', "");
    let path = folder.join(format!("{started}-{}.log", process::id()));
    let file = create_private_folder(&folder)
        .and_then(|()| creating_with(0o600).append(true).create_new(true).open(&path))
        .map_err(|error| anyhow::anyhow!("cannot create {}: {error}", path.display()))?;
    let writer = Arc::new(LogFile { file, size: AtomicUsize::new(0) });
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(writer);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let subscriber = tracing_subscriber::registry().with(lines.log_internal_errors(false));
    tracing::subscriber::set_global_default(subscriber.with(ours))?;

    let keys = env::vars_os().filter(|(name, _)| looks_like_a_key(&name.to_string_lossy()));
    log::conceal(keys.map(|(_, value)| value.to_string_lossy().into_owned()));
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        tracing::error!("{panic}");
        usual_hook(panic);
    }));
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!("snapcontext {version} on {} {}", env::consts::OS, env::consts::ARCH);
    remove_old_logs(&folder);
    Ok(path)
}

fn remove_old_logs(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let written = entry.metadata().and_then(|found| found.modified());
        let is_old = written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR));
        if is_old && path.extension().is_some_and(|it| it == "log") {
            fs::remove_file(path).log_error();
        }
    }
}

/// Unbuffered, so that a crash loses nothing. The subscriber hands over one whole entry a write.
struct LogFile {
    file: File,
    size: AtomicUsize,
}

impl Write for &LogFile {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let before = self.size.fetch_add(entry.len(), Ordering::Relaxed);
        if before < LARGEST_FILE {
            let mut text = redacted(&String::from_utf8_lossy(entry), log::concealed());
            if before + entry.len() >= LARGEST_FILE {
                text += "the log is full, and ends here\n";
            }
            (&self.file).write_all(text.as_bytes())?;
        }
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// An address keeps only its host: logins, paths and queries all carry keys somewhere.
fn redacted(entry: &str, secrets: Vec<String>) -> String {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"://(?:[^/\s]*@)?([^/\s?#"`)]+)[^\s"`)]*"#).expect("the pattern is valid")
    });
    static AUTHORIZATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(bearer |authorization\W{1,4}(?:basic|bot|token) )[\w.~+/=-]{8,}")
            .expect("the pattern is valid")
    });
    let text = Redactor::for_log(secrets).redact(entry);
    let text = ADDRESS.replace_all(&text, "://$1");
    let text = AUTHORIZATION.replace_all(&text, format!("${{1}}{REDACTION_MARKER}"));
    // Indented, a server's own lines cannot pass for entries.
    format!("{}\n", terminal::inert(text.trim_end()).replace('\n', "\n    "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(entry: &str, expected: &str) {
        let clean = redacted(entry, vec!["correcthorse".into(), "true".into()]);
        assert_eq!(clean, format!("{}\n", expected.replace('█', REDACTION_MARKER)));
    }

    #[test]
    fn an_entry_loses_whatever_may_be_a_key() {
        check("password correcthorse is true\n", "password █ is true");
        check("url (https://me:p@ss@host:8/bot1/x?key=2) failed", "url (https://host:8) failed");
        check("http://host?key=2 and file:///a.c", "http://host and file:///a.c");
        check("Authorization: Bearer abc.def-123", "Authorization: Bearer █");
        check("\"authorization\": \"Basic bWU6cGFzcw==\"", "\"authorization\": \"Basic █\"");
        check("one\ntwo\n", "one\n    two");
    }
}
