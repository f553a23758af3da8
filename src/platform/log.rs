//! What any module needs in order to write to the log. `cli::log_file` opens it and redacts it.
//!
//! While the log is off, each call here costs one comparison. None may run between `fork` and
//! `exec`, since they lock and allocate. The sandbox's supervisor never opens a log.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::panic::Location;
use std::process::Stdio;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use reqwest::{RequestBuilder, Response};
use tracing::level_filters::LevelFilter;

use super::locked::Locked;

const LONGEST_LINE: usize = 16 << 10;

static SECRETS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn is_on() -> bool {
    LevelFilter::current() != LevelFilter::OFF
}

/// Keeps these values out of every later line of the log.
pub fn conceal(secrets: impl IntoIterator<Item = impl AsRef<str>>) {
    if !is_on() {
        return;
    }
    for secret in secrets {
        // A secret may reach the log a line at a time, or between quotes.
        let lines = secret.as_ref().lines().map(str::trim);
        let forms = lines.flat_map(|line| [line.to_owned(), line.escape_debug().to_string()]);
        SECRETS.locked().extend(forms);
    }
}

pub fn concealed() -> Vec<String> {
    SECRETS.locked().iter().cloned().collect()
}

pub trait LogError {
    /// For a failure that the work can go on without: logs it with the caller's file and line.
    fn log_error(self);
}

impl<T, E: Display> LogError for Result<T, E> {
    #[track_caller]
    fn log_error(self) {
        if let Err(error) = self {
            let caller = Location::caller();
            tracing::debug!(at = %caller, "ignored: {error:#}");
        }
    }
}

/// For a file that need not exist: logs any other failure.
#[track_caller]
pub fn unless_absent<T>(outcome: io::Result<T>) {
    if !outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        outcome.log_error();
    }
}

pub trait SendLogged {
    /// Sends, and logs the host, status, size and time. Paths and headers may hold keys.
    fn send_logged(self) -> impl Future<Output = reqwest::Result<Response>> + Send;
}

impl SendLogged for RequestBuilder {
    async fn send_logged(self) -> reqwest::Result<Response> {
        if !is_on() {
            return self.send().await;
        }
        let (client, request) = self.build_split();
        let request = request?;
        let method = request.method().clone();
        let host = request.url().origin().ascii_serialization();
        let sent_bytes = request.body().and_then(|body| body.as_bytes()).map_or(0, <[u8]>::len);
        let began = Instant::now();
        let outcome = client.execute(request).await;
        let ms = began.elapsed().as_millis();
        match &outcome {
            Ok(response) => {
                let status = response.status().as_u16();
                tracing::info!(%method, %host, status, sent_bytes, ms, "request");
            }
            Err(error) => {
                let first: &(dyn std::error::Error + 'static) = error;
                let causes = std::iter::successors(Some(first), |&cause| cause.source());
                let cause = causes.last().unwrap_or(first);
                tracing::warn!(%method, %host, sent_bytes, ms, "request failed: {cause}");
            }
        }
        outcome
    }
}

/// Logs a server's stderr. Only whole lines go out, because half a key would pass the redactor.
pub struct StderrLog {
    server: String,
    unfinished: Vec<u8>,
    is_skipping_line: bool,
}

impl StderrLog {
    pub fn new(server: &str) -> Self {
        Self { server: server.to_owned(), unfinished: Vec::new(), is_skipping_line: false }
    }

    /// A stderr to give to a child. It leads nowhere while the log is off.
    pub fn pipe(server: &str) -> io::Result<Stdio> {
        if !is_on() {
            return Ok(Stdio::null());
        }
        let (mut reader, writer) = io::pipe()?;
        let mut log = Self::new(server);
        thread::Builder::new().spawn(move || io::copy(&mut reader, &mut log).log_error())?;
        Ok(writer.into())
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if is_on() {
            let lines = self.finished_lines(bytes);
            self.record(&lines);
        }
    }

    /// Logs a last line that has no line end.
    pub fn finish(&mut self) {
        self.push(b"\n");
    }

    fn finished_lines(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut lines = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !self.is_skipping_line {
                self.unfinished.extend(part);
            }
            if self.unfinished.len() > LONGEST_LINE {
                self.unfinished = b"[a very long line is left out]\n".to_vec();
                self.is_skipping_line = true;
            }
            if part.ends_with(b"\n") {
                lines.append(&mut self.unfinished);
                self.is_skipping_line = false;
            }
        }
        lines
    }

    fn record(&self, lines: &[u8]) {
        let text = super::decode_output(lines);
        if !text.trim().is_empty() {
            tracing::info!("stderr of {}: {}", self.server, text.trim_end());
        }
    }
}

impl Write for StderrLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for StderrLog {
    fn drop(&mut self) {
        self.finish();
    }
}

#[test]
fn stderr_is_never_cut_inside_a_line() {
    let mut log = StderrLog::new("server");
    assert_eq!(log.finished_lines(b"one\nkey=dec"), b"one\n");
    assert_eq!(log.finished_lines(b"oy\n"), b"key=decoy\n");
    assert_eq!(log.finished_lines(&[b'x'; LONGEST_LINE + 1]), b"");
    assert_eq!(log.finished_lines(b"rest\ntwo\n"), b"[a very long line is left out]\ntwo\n");
}
