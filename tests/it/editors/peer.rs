//! The editor's end of a JSON-RPC connection to the binary.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Lines,
    Headers,
}

pub struct Peer {
    pub child: Child,
    framing: Framing,
    incoming: Receiver<Value>,
    last_id: u64,
    /// Everything that has arrived, in order.
    pub heard: Vec<Value>,
}

impl Peer {
    pub fn start(mut command: Command, framing: Framing) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || {
            while let Some(message) = read(&mut output, framing) {
                let _ = sender.send(message);
            }
        });
        Self { child, framing, incoming, last_id: 0, heard: Vec::new() }
    }

    pub fn write(&mut self, text: &str) {
        let framed = match self.framing {
            Framing::Lines => format!("{text}\n"),
            Framing::Headers => format!("Content-Length: {}\r\n\r\n{text}", text.len()),
        };
        self.child.stdin.as_mut().unwrap().write_all(framed.as_bytes()).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        message.as_object_mut().unwrap().retain(|key, value| key != "params" || !value.is_null());
        self.write(&message.to_string());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }

    #[track_caller]
    pub fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(message) = self.incoming.recv_timeout(PATIENCE) else {
                panic!("nothing more came after {:#}", json!(self.heard));
            };
            self.heard.push(message.clone());
            if wanted(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    pub fn hear(&mut self, method: &str) -> Value {
        self.until(|message| message["method"] == method)
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.until(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    /// The error that a request must get, as text.
    #[track_caller]
    pub fn refusal(&mut self, method: &str, params: Value) -> String {
        let id = self.request(method, params);
        let response = self.response(id);
        response.get("error").unwrap_or_else(|| panic!("{response}")).to_string()
    }

    #[track_caller]
    pub fn exits_cleanly(&mut self) {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "it is still running");
            std::thread::sleep(Duration::from_millis(20));
        }
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }

    #[track_caller]
    pub fn hang_up(mut self) {
        drop(self.child.stdin.take());
        self.exits_cleanly();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Anything on stdout but the protocol ends the reading, and so fails the test.
fn read(output: &mut impl BufRead, framing: Framing) -> Option<Value> {
    let mut line = String::new();
    output.read_line(&mut line).ok()?;
    if framing == Framing::Lines {
        return serde_json::from_str(&line).ok();
    }
    let mut body = vec![0; line.strip_prefix("Content-Length:")?.trim().parse().ok()?];
    output.read_line(&mut line).ok()?;
    output.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}
