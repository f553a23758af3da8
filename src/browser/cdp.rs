//! The Chrome DevTools Protocol over a pipe: JSON messages, each ended by a NUL.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::BrowserError;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

const LARGEST_MESSAGE: u64 = 64 << 20;
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Connection {
    shared: Arc<Shared>,
    /// The page that commands go to. Without one they go to the browser.
    session: Option<String>,
}

struct Shared {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    next: AtomicU64,
    closed: CancellationToken,
}

impl Connection {
    /// `observe` sees each event before any answer that follows it.
    pub fn new(
        from: Box<dyn AsyncRead + Send + Unpin>,
        mut to: Box<dyn AsyncWrite + Send + Unpin>,
        observe: impl Fn(&Self, &str, &Value) + Send + 'static,
    ) -> Self {
        let (outgoing, mut unsent) = mpsc::unbounded_channel::<Vec<u8>>();
        let (waiting, closed) = (Mutex::default(), CancellationToken::new());
        let shared = Shared { outgoing, waiting, next: AtomicU64::new(1), closed: closed.clone() };
        let connection = Self { shared: Arc::new(shared), session: None };
        tokio::spawn(async move {
            while let Some(Some(message)) = closed.run_until_cancelled(unsent.recv()).await {
                if to.write_all(&message).await.and(to.flush().await).is_err() {
                    break;
                }
            }
        });
        let listener = connection.clone();
        tokio::spawn(async move {
            let mut from = BufReader::new(from);
            while let Some(message) = read(&mut from).await {
                if let Some(method) = message["method"].as_str() {
                    observe(&listener.within(&message["sessionId"]), method, &message["params"]);
                } else if let Some(asker) = message["id"]
                    .as_u64()
                    .and_then(|id| listener.shared.waiting.locked().remove(&id))
                {
                    let _ = asker.send(message);
                }
            }
            listener.hang_up();
        });
        connection
    }

    pub fn within(&self, session: &Value) -> Self {
        Self { shared: self.shared.clone(), session: session.as_str().map(String::from) }
    }

    /// Sends a command, whose answer need not be awaited.
    pub fn send(&self, method: &str, params: Value) -> oneshot::Receiver<Value> {
        let id = self.shared.next.fetch_add(1, Ordering::Relaxed);
        let mut message = json!({"id": id, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.as_str().into();
        }
        let (asker, answer) = oneshot::channel();
        self.shared.waiting.locked().insert(id, asker);
        self.shared.outgoing.send(format!("{message}\0").into_bytes()).log_error();
        answer
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, BrowserError> {
        let answer = self.shared.closed.run_until_cancelled(self.send(method, params));
        let Ok(answer) = tokio::time::timeout(TIME_TO_ANSWER, answer).await else {
            self.hang_up();
            return Err(BrowserError::Stuck);
        };
        let mut answer = answer.and_then(Result::ok).ok_or(BrowserError::Gone)?;
        match answer["error"]["message"].as_str() {
            Some(fault) => Err(BrowserError::Failed(format!("the browser says: {fault}"))),
            None => Ok(answer["result"].take()),
        }
    }

    /// The browser exits when its pipe closes.
    pub fn hang_up(&self) {
        self.shared.closed.cancel();
    }

    pub fn is_open(&self) -> bool {
        !self.shared.closed.is_cancelled()
    }
}

/// `None` at the end of the pipe, and for a message past the limit.
async fn read(from: &mut BufReader<Box<dyn AsyncRead + Send + Unpin>>) -> Option<Value> {
    let mut bytes = Vec::new();
    from.take(LARGEST_MESSAGE).read_until(0, &mut bytes).await.ok()?;
    let text = String::from_utf8_lossy(bytes.strip_suffix(&[0])?);
    let mended = |_| serde_json::from_str(&without_lone_surrogates(&text));
    Some(serde_json::from_str(&text).or_else(mended).unwrap_or_default())
}

/// A script that cuts a string inside an emoji leaves half a pair, which `serde_json` rejects.
fn without_lone_surrogates(json: &str) -> String {
    let escapes = r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)";
    let escapes = regex::Regex::new(escapes).expect("the pattern is valid");
    let mend = |found: &regex::Captures| match found.get(1) {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => found[0].to_owned(),
    };
    escapes.replace_all(json, mend).into_owned()
}
