//! JSON-RPC with a child process.
//!
//! Invariant: no call waits past its deadline. Reading and writing each have a thread, so a server
//! that stops doing either holds up nothing else.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{ChildStdout, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::diagnostics::{Diagnostic, errors_among};
use super::positions::path_of;
use crate::platform::Tied;
use crate::platform::locked::Locked;
use crate::platform::log::{LogError, StderrLog};
use crate::platform::text::Cut;

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 4096;
const POLL: Duration = Duration::from_millis(25);

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("stopped")]
    Stopped,
    #[error("did not answer in time")]
    TimedOut,
    #[error("was interrupted")]
    Interrupted,
    #[error("refused: {0}")]
    Refused(String),
}

pub(super) struct Published {
    pub version: Option<i64>,
    pub errors: Vec<Diagnostic>,
    pub at: Instant,
}

#[derive(Default)]
pub(super) struct Inbox {
    replies: HashMap<u64, Result<Value, String>>,
    /// Only for files that are open: the others' are not kept.
    pub diagnostics: HashMap<PathBuf, Option<Published>>,
    /// Work that the server has begun and not ended, such as loading the project.
    pub busy: HashSet<String>,
    closed: bool,
}

type Shared = Arc<(Mutex<Inbox>, Condvar)>;

pub(super) struct Connection {
    _server: Tied,
    outbox: mpsc::Sender<Value>,
    inbox: Shared,
    cancel: CancellationToken,
    last_id: u64,
}

impl Connection {
    pub fn start(
        mut command: Command,
        settings: Value,
        cancel: CancellationToken,
    ) -> io::Result<Self> {
        let label = format!("language server {}", command.get_program().display());
        tracing::info!("{label} starting");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(StderrLog::pipe(&label)?);
        let (outbox, messages) = mpsc::channel::<Value>();
        let mut child = Tied::spawn(command)?;
        let mut stdin = child.take_stdin().ok_or(io::ErrorKind::BrokenPipe)?;
        thread::spawn(move || {
            for body in messages.iter().map(|message| message.to_string()) {
                // A server that has gone is noticed by the reader.
                stdin
                    .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
                    .log_error();
            }
        });
        let stdout = child.take_stdout().ok_or(io::ErrorKind::BrokenPipe)?;
        let inbox = Shared::default();
        let (shared, answers) = (inbox.clone(), outbox.clone());
        thread::spawn(move || listen(stdout, &shared, &answers, &settings));
        Ok(Self { _server: child, outbox, inbox, cancel, last_id: 0 })
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.outbox.send(json!({"jsonrpc": "2.0", "method": method, "params": params})).log_error();
    }

    pub fn request(
        &mut self,
        method: &str,
        params: Value,
        deadline: Instant,
    ) -> Result<Value, Failure> {
        self.last_id += 1;
        let id = self.last_id;
        self.outbox
            .send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
            .log_error();
        self.wait(deadline, |inbox| inbox.replies.remove(&id))?.map_err(Failure::Refused)
    }

    pub fn wait<T>(
        &self,
        deadline: Instant,
        mut ready: impl FnMut(&mut Inbox) -> Option<T>,
    ) -> Result<T, Failure> {
        let mut inbox = self.inbox();
        loop {
            match ready(&mut inbox) {
                Some(found) => return Ok(found),
                None if inbox.closed => return Err(Failure::Stopped),
                None if self.cancel.is_cancelled() => return Err(Failure::Interrupted),
                None if Instant::now() > deadline => return Err(Failure::TimedOut),
                None => {
                    inbox = self
                        .inbox
                        .1
                        .wait_timeout(inbox, POLL)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0
                }
            }
        }
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.0.locked()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let deadline = Instant::now() + Duration::from_millis(300);
        if self.request("shutdown", Value::Null, deadline).is_ok() {
            self.notify("exit", Value::Null);
            let _ = self.wait(deadline, |_| None::<()>);
        }
    }
}

fn listen(stdout: ChildStdout, shared: &Shared, answers: &mpsc::Sender<Value>, settings: &Value) {
    let mut reader = BufReader::new(stdout);
    let lock = || shared.0.locked();
    while let Some(mut message) = read_message(&mut reader) {
        let (id, params) = (message["id"].clone(), &message["params"]);
        match message["method"].as_str() {
            Some(method) if !id.is_null() => {
                answers.send(
                    json!({"jsonrpc": "2.0", "id": id, "result": answer(method, params, settings)}),
                ).log_error();
            }
            Some("textDocument/publishDiagnostics") => {
                let errors = errors_among(&params["diagnostics"]);
                let mut inbox = lock();
                if let Some(slot) =
                    path_of(&params["uri"]).and_then(|path| inbox.diagnostics.get_mut(&path))
                {
                    *slot = Some(Published {
                        version: params["version"].as_i64(),
                        errors,
                        at: Instant::now(),
                    });
                }
            }
            Some("$/progress") => match params["value"]["kind"].as_str() {
                Some("begin") => drop(lock().busy.insert(params["token"].to_string())),
                Some("end") => drop(lock().busy.remove(&params["token"].to_string())),
                _ => {}
            },
            Some("experimental/serverStatus") if params["quiescent"] == true => {
                lock().busy.remove(LOADING);
            }
            Some("experimental/serverStatus") => drop(lock().busy.insert(LOADING.into())),
            Some(_) => {}
            None => {
                let reply = match message["error"]["message"].as_str() {
                    Some(error) => Err(error.first_chars(200).to_owned()),
                    None => Ok(message["result"].take()),
                };
                lock().replies.extend(id.as_u64().map(|id| (id, reply)));
            }
        }
        shared.1.notify_all();
    }
    lock().closed = true;
    shared.1.notify_all();
}

/// Stands in [`Inbox::busy`] until rust-analyzer reports that it has loaded the project.
pub(super) const LOADING: &str = "loading";

fn answer(method: &str, params: &Value, settings: &Value) -> Value {
    match method {
        "workspace/configuration" => {
            let section = |item: &Value| match item["section"].as_str() {
                Some(path) => path.split('.').fold(settings, |value, key| &value[key]).clone(),
                None => settings.clone(),
            };
            params["items"].as_array().into_iter().flatten().map(section).collect()
        }
        "workspace/applyEdit" => json!({"applied": false}),
        _ => Value::Null,
    }
}

/// `None` at the end of the stream, or at anything that is not a message.
fn read_message(reader: &mut impl BufRead) -> Option<Value> {
    let mut length = None;
    loop {
        let mut header = String::new();
        if reader.take(MAX_HEADER_BYTES).read_line(&mut header).ok()? == 0 {
            return None;
        }
        match header.trim().to_ascii_lowercase().split_once("content-length:") {
            Some((_, value)) => length = Some(value.trim().parse::<u64>().ok()?),
            None if header.trim().is_empty() && length.is_some() => break,
            None => {}
        }
    }
    let mut body = Vec::new();
    reader
        .take(length.filter(|length| *length <= MAX_MESSAGE_BYTES)?)
        .read_to_end(&mut body)
        .ok()?;
    serde_json::from_slice(&body).ok().filter(Value::is_object)
}
