//! A scripted model on a loopback port that refuses what the real services refuse.
//!
//! The client works around some refusals by itself, so a server that had to refuse a request for
//! its form fails the test when it is dropped.

mod anthropic;
mod chat;
mod cloud;
mod gemini;
mod http;
mod ollama;
mod responses;
mod rules;
mod turn;

use std::io::{self, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::http::Received;
use self::turn::Delivery;
pub use self::turn::Turn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Anthropic,
    Responses,
    Chat,
    /// Chat completions that insist on getting their reasoning back.
    DeepSeek,
    Gemini,
    Ollama,
}

impl Dialect {
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::Responses, Self::Chat, Self::DeepSeek, Self::Gemini, Self::Ollama];

    pub fn provider(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Responses | Self::Chat => "openai",
            Self::DeepSeek => "deepseek",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }

    /// The one model that the server has: the provider's default.
    pub fn model(self) -> &'static str {
        match self {
            Self::Anthropic => "claude-sonnet-5-6",
            Self::Responses | Self::Chat => "gpt-6.2-sol",
            Self::DeepSeek => "deepseek-flash",
            Self::Gemini => "gemini-4-hydrogen",
            Self::Ollama => "coder:7b",
        }
    }

    pub fn key_variable(self) -> String {
        format!("{}_API_KEY", self.provider().to_uppercase())
    }

    fn path(self) -> &'static str {
        match self {
            Self::Anthropic => "/v1/messages",
            Self::Responses => "/v1/responses",
            Self::Chat | Self::DeepSeek => "/v1/chat/completions",
            Self::Gemini => ":streamGenerateContent?alt=sse",
            Self::Ollama => "/api/chat",
        }
    }

    fn check(self, request: &Received) -> rules::Verdict {
        match self {
            Self::Anthropic => anthropic::check(request),
            Self::Responses => responses::check(&request.body),
            Self::Chat | Self::DeepSeek => chat::check(&request.body, self),
            Self::Gemini => gemini::check(&request.body),
            Self::Ollama => ollama::check(&request.body),
        }
    }

    /// The reply as it goes on the wire, an event at a time.
    fn events(self, turn: &Turn, request: &Value, number: usize) -> Vec<String> {
        let named =
            |event: &Value| format!("event: {}\ndata: {event}\n\n", rules::text(&event["type"]));
        let unnamed = |event: &Value| format!("data: {event}\r\n\r\n");
        match self {
            Self::Anthropic => anthropic::events(turn, request, number).iter().map(named).collect(),
            Self::Responses => responses::events(turn, number).iter().map(named).collect(),
            Self::Chat | Self::DeepSeek => {
                let events = chat::events(turn, request, number);
                events.iter().map(unnamed).chain(["data: [DONE]\n\n".into()]).collect()
            }
            Self::Gemini => gemini::events(turn, number).iter().map(unnamed).collect(),
            Self::Ollama => ollama::events(turn).iter().map(|event| format!("{event}\n")).collect(),
        }
    }

    fn error(self, status: u16, code: &str, message: &str) -> Turn {
        let body = match self {
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": code, "message": message}})
            }
            Self::Gemini => json!({"error": {"code": status, "message": message, "status": code}}),
            Self::Ollama => json!({"error": message}),
            _ => json!({"error": {"message": message, "type": code, "param": null, "code": null}}),
        };
        Turn::status(status, &[], body)
    }
}

pub struct ModelServer {
    dialect: Dialect,
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

type Script = Box<dyn FnMut(&Value) -> Option<Turn> + Send>;

struct State {
    script: Script,
    model: &'static str,
    received: Vec<Received>,
    malformed: Vec<String>,
    stopped: bool,
}

impl ModelServer {
    pub const KEY: &str = "sk-loopback-0123456789abcdef";
    /// What every reply reports: input, the cached part of it (none on Ollama), and output.
    pub const USAGE: (u64, u64, u64) = (1000, 600, 50);

    pub fn start(dialect: Dialect, script: Vec<Turn>) -> Self {
        let mut turns = script.into_iter();
        Self::playing(dialect, Box::new(move |_| turns.next()))
    }

    /// Chooses each reply from the body of the request.
    pub fn responding(
        dialect: Dialect,
        mut reply: impl FnMut(&Value) -> Turn + Send + 'static,
    ) -> Self {
        Self::playing(dialect, Box::new(move |body| Some(reply(body))))
    }

    fn playing(dialect: Dialect, script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State {
            script,
            model: dialect.model(),
            received: Vec::new(),
            malformed: Vec::new(),
            stopped: false,
        }));
        let server =
            Self { dialect, address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().stopped {
                    break;
                }
                let state = state.clone();
                // A client may hang up at any moment.
                thread::spawn(move || drop(serve(dialect, &stream, &state)));
            }
        });
        server
    }

    /// Has this model in place of the provider's default.
    pub fn serving(self, model: &'static str) -> Self {
        self.state.lock().unwrap().model = model;
        self
    }

    pub fn base_url(&self) -> String {
        let versioned = self.dialect.provider() == "openai" || self.dialect == Dialect::DeepSeek;
        format!("http://{}{}", self.address, if versioned { "/v1" } else { "" })
    }

    /// The variables that make the binary talk to this server.
    pub fn env(&self) -> Vec<(String, String)> {
        let dialect = self.dialect;
        let url_variable = match dialect {
            Dialect::Gemini => "GOOGLE_GEMINI_BASE_URL".to_owned(),
            Dialect::Ollama => "OLLAMA_HOST".to_owned(),
            _ => format!("{}_BASE_URL", dialect.provider().to_uppercase()),
        };
        let mut variables = vec![
            ("SNAPCONTEXT_PROVIDER".to_owned(), dialect.provider().to_owned()),
            (url_variable, self.base_url()),
        ];
        if dialect != Dialect::Ollama {
            variables.push((dialect.key_variable(), Self::KEY.to_owned()));
        }
        if dialect == Dialect::Responses {
            variables.push(("SNAPCONTEXT_OPENAI_API".to_owned(), "responses".to_owned()));
        }
        variables
    }

    /// The body of each request for a reply, in order.
    pub fn requests(&self) -> Vec<Value> {
        let asks = |request: &Received| request.path.ends_with(self.dialect.path());
        self.received().into_iter().filter(asks).map(|request| request.body).collect()
    }

    /// Every request of any kind, with its headers.
    pub fn received(&self) -> Vec<Received> {
        self.state.lock().unwrap().received.clone()
    }

    /// Why requests were refused for their form. Asking excuses them.
    pub fn take_malformed(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().malformed)
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.state.lock().unwrap().stopped = true;
        // Wakes the listening thread.
        drop(TcpStream::connect(self.address));
        let malformed = self.take_malformed();
        assert!(thread::panicking() || malformed.is_empty(), "{:?}: {malformed:#?}", self.dialect);
    }
}

fn serve(dialect: Dialect, stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(request) = Received::read(&mut reader)? {
        let unwrapped = cloud::unwrap(&request, dialect);
        let (turn, number) = {
            let mut state = state.lock().unwrap();
            state.received.push(request.clone());
            let turn = match &unwrapped {
                Ok(inner) => answer(dialect, inner, &mut state),
                Err(why) => refuse(dialect, why, &mut state),
            };
            (turn, state.received.len())
        };
        let mut events = match &turn.verbatim {
            Some(verbatim) if verbatim.status != 200 => {
                http::write_whole(stream, verbatim.status, &verbatim.headers, &verbatim.body)?;
                continue;
            }
            Some(verbatim) => vec![verbatim.body.clone()],
            None => dialect.events(&turn, &unwrapped.unwrap_or(request.clone()).body, number),
        };
        let kind = match dialect {
            _ if cloud::is_bedrock(&request) => cloud::EVENT_STREAM,
            Dialect::Ollama => "application/x-ndjson",
            _ => "text/event-stream",
        };
        http::start_chunks(stream, kind)?;
        if matches!(turn.delivery, Delivery::Cut | Delivery::Stall) {
            let call = events.iter().rposition(|event| rules::carries_arguments(event));
            events.truncate(call.unwrap_or(events.len().saturating_sub(4).max(2)));
        }
        let is_framed = cloud::is_bedrock(&request);
        let bytes = if is_framed { cloud::framed(&events) } else { events.concat().into_bytes() };
        match turn.delivery {
            Delivery::Pieces(longest, seed) => http::write_pieces(stream, &bytes, longest, seed)?,
            Delivery::AfterKeepAlives(count) => {
                for _ in 0..count {
                    http::write_chunk(stream, b": still here\n\n")?;
                    thread::sleep(Duration::from_millis(100));
                }
                http::write_chunk(stream, &bytes)?;
            }
            _ if is_framed => http::write_chunk(stream, &bytes)?,
            _ => events.iter().try_for_each(|event| http::write_chunk(stream, event.as_bytes()))?,
        }
        match turn.delivery {
            Delivery::Cut => break,
            Delivery::Stall => return reader.read(&mut [0]).map(drop),
            _ => http::end_chunks(stream)?,
        }
    }
    Ok(())
}

fn answer(dialect: Dialect, request: &Received, state: &mut State) -> Turn {
    if dialect == Dialect::Ollama {
        if let Some(turn) = ollama::describe(request) {
            return turn;
        }
    } else if dialect == Dialect::Gemini {
        if request.header("x-goog-api-key") != ModelServer::KEY {
            let reason = json!({"@type": "google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"});
            let error = json!({"code": 400, "message": "API key not valid.", "details": [reason]});
            return Turn::status(400, &[], json!({"error": error}));
        }
    } else if request.header("authorization") != format!("Bearer {}", ModelServer::KEY) {
        let message = format!("Incorrect key provided: {}", request.header("authorization"));
        return dialect.error(401, "authentication_error", &message);
    }
    if let Some(listing) = listing(dialect, request, state.model) {
        return Turn::status(200, &[], listing);
    }
    if dialect == Dialect::Responses
        && request.path.ends_with(Dialect::Chat.path())
        && request.body["tools"].is_array()
    {
        let message = "Function tools with reasoning_effort are not supported for this model in \
            /v1/chat/completions. To use function tools, use /v1/responses.";
        return dialect.error(400, "invalid_request_error", message);
    }
    if !request.path.ends_with(dialect.path()) {
        return Turn::status(404, &[], "no such path");
    }
    let in_path = request.path.rsplit('/').next().and_then(|last| last.split(':').next());
    let model = request.body["model"].as_str().or(in_path).unwrap_or_default();
    if model != state.model {
        return dialect.error(404, "not_found_error", &format!("model '{model}' not found"));
    }
    if let Err(why) = dialect.check(request) {
        return refuse(dialect, &why, state);
    }
    let exhausted = || dialect.error(400, "invalid_request_error", "the script has no more turns");
    (state.script)(&request.body).unwrap_or_else(exhausted)
}

fn refuse(dialect: Dialect, why: &str, state: &mut State) -> Turn {
    state.malformed.push(why.to_owned());
    dialect.error(400, "invalid_request_error", why)
}

/// Anthropic's list has two pages. Each list also holds a model that is of no use.
fn listing(dialect: Dialect, request: &Received, model: &str) -> Option<Value> {
    let claude = json!({"id": model, "max_input_tokens": 240_000, "max_tokens": 77_000});
    match (dialect, request.path.strip_prefix("/v1/models")?) {
        (Dialect::Responses, "") => Some(json!({"data": [{"id": "tts-1"}, {"id": model}]})),
        (Dialect::Anthropic, rest) if rest.ends_with(model) => Some(claude),
        (Dialect::Anthropic, rest) if rest.ends_with("after_id=old") => {
            Some(json!({"data": [claude], "has_more": false}))
        }
        (Dialect::Anthropic, rest) if rest.starts_with('?') => {
            let retired = json!({"id": "old", "lifecycle": "retired"});
            Some(json!({"data": [retired], "has_more": true, "last_id": "old"}))
        }
        _ => None,
    }
}
