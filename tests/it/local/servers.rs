//! Ollama, llama.cpp and LM Studio on loopback, with any installed models.

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Ollama,
    LlamaCpp,
    LmStudio,
    /// Some other program, which answers everything with `{}`.
    Stranger,
}

#[derive(Clone)]
pub struct Served {
    pub name: &'static str,
    pub billions: f64,
    pub tools: bool,
    pub window: u64,
    /// The window that LM Studio has it loaded with.
    pub loaded: Option<u64>,
}

impl Served {
    pub fn new(name: &'static str, billions: f64) -> Self {
        Self { name, billions, tools: true, window: 131_072, loaded: None }
    }

    pub fn without_tools(self) -> Self {
        Self { tools: false, ..self }
    }
}

pub struct Server {
    kind: Kind,
    pub port: u16,
    state: Arc<Mutex<State>>,
    _runtime: tokio::runtime::Runtime,
}

struct State {
    models: Vec<Served>,
    /// Assistant messages, or `{"error"}`. After the last, it says "Done."
    script: VecDeque<Value>,
    received: Vec<(String, Value)>,
}

impl Server {
    pub fn start(kind: Kind, models: &[Served], script: &[Value]) -> Self {
        let (models, script) = (models.to_vec(), script.iter().cloned().collect());
        let state = Arc::new(Mutex::new(State { models, script, received: Vec::new() }));
        let shared = state.clone();
        let app = axum::Router::new().fallback(async move |uri: Uri, body: String| {
            let (mut state, body) = (shared.lock().unwrap(), body.parse().unwrap_or(Value::Null));
            state.received.push((uri.path().to_owned(), body.clone()));
            match state.answer(kind, uri.path(), &body) {
                Ok(text) => (StatusCode::OK, text),
                Err(why) => (StatusCode::BAD_REQUEST, json!({"error": why}).to_string()),
            }
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        runtime
            .spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await });
        Self { kind, port, state, _runtime: runtime }
    }

    /// Moves the place where such a server is looked for, without choosing it.
    pub fn variable(&self) -> (&'static str, String) {
        match self.kind {
            Kind::Ollama => ("OLLAMA_HOST", format!("127.0.0.1:{}", self.port)),
            Kind::LmStudio => ("LMSTUDIO_BASE_URL", format!("http://127.0.0.1:{}", self.port)),
            Kind::LlamaCpp | Kind::Stranger => ("LLAMA_ARG_PORT", self.port.to_string()),
        }
    }

    /// The bodies of the requests whose path holds this.
    pub fn received(&self, path: &str) -> Vec<Value> {
        let received = &self.state.lock().unwrap().received;
        received.iter().filter(|it| it.0.contains(path)).map(|it| it.1.clone()).collect()
    }
}

impl State {
    fn answer(&mut self, kind: Kind, path: &str, body: &Value) -> Result<String, String> {
        let all = |entry: fn(&Served) -> Value| self.models.iter().map(entry).collect::<Vec<_>>();
        let named = self.models.iter().position(|model| body["model"] == model.name);
        let named = named.ok_or("model not found");
        let answer = match (kind, path) {
            (Kind::Stranger, _) => json!({}),
            (Kind::Ollama, "/api/tags") => json!({"models": all(|it| json!({"name": it.name}))}),
            (Kind::Ollama, "/api/show") => {
                let model = &self.models[named?];
                let capabilities = ["completion", "tools"];
                json!({"capabilities": capabilities[..=usize::from(model.tools)],
                    "details": {"parameter_size": format!("{}B", model.billions)},
                    "model_info": {"llama.context_length": model.window}})
            }
            (Kind::Ollama, "/api/pull") => return Ok(self.pull()),
            (Kind::Ollama, "/api/chat") => {
                json!({"message": self.chat(named?, body)?, "done": true, "done_reason": "stop",
                    "prompt_eval_count": 100, "eval_count": 10})
            }
            (Kind::LlamaCpp, "/props") => {
                json!({"default_generation_settings": {"n_ctx": self.models[0].window},
                    "chat_template_caps": {"supports_tools": self.models[0].tools}})
            }
            (Kind::LlamaCpp, "/v1/models") => {
                json!({"data": all(|it| json!({"id": it.name, "meta": {"n_params": it.billions * 1e9}}))})
            }
            (Kind::LmStudio, "/api/v1/models") => json!({"models": all(lm_studio_entry)}),
            (Kind::LmStudio, "/api/v1/models/load") => {
                self.models[named?].loaded = body["context_length"].as_u64();
                json!({"instance_id": body["model"], "status": "loaded"})
            }
            (Kind::LlamaCpp | Kind::LmStudio, "/v1/chat/completions") => {
                json!({"choices": [{"message": self.chat(named?, body)?, "finish_reason": "stop"}]})
            }
            _ => return Err("no such path".into()),
        };
        Ok(format!("{answer}\n"))
    }

    fn chat(&mut self, model: usize, body: &Value) -> Result<Value, String> {
        let has_tool_turn =
            |message: &Value| message["role"] == "tool" || message["tool_calls"].is_array();
        let uses_tools = body["tools"].is_array()
            || body["messages"].as_array().unwrap().iter().any(has_tool_turn);
        if uses_tools && !self.models[model].tools {
            return Err("the template cannot show tools".into());
        }
        let next = self.script.pop_front().unwrap_or_else(|| super::says("Done."));
        next["error"].as_str().map_or(Ok(next.clone()), |why| Err(why.into()))
    }

    fn pull(&mut self) -> String {
        let part =
            |done: u64| json!({"status": "pulling", "total": 5_000_000_000_u64, "completed": done});
        let last =
            self.script.pop_front_if(|next| next["error"].is_string()).unwrap_or_else(|| {
                self.models.push(Served::new("qwen3:8b", 8.2));
                json!({"status": "success"})
            });
        let events =
            [json!({"status": "pulling manifest"}), part(0), part(9), part(2_500_000_000), last];
        events.map(|event| format!("{event}\n")).concat()
    }
}

fn lm_studio_entry(model: &Served) -> Value {
    let instance = |window| json!({"id": model.name, "config": {"context_length": window}});
    json!({"type": if model.billions < 0.2 { "embedding" } else { "llm" }, "key": model.name,
        "params_string": format!("{}B", model.billions), "max_context_length": model.window,
        "loaded_instances": Vec::from_iter(model.loaded.map(instance)),
        "capabilities": {"trained_for_tool_use": model.tools}})
}
