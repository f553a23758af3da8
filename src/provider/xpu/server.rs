//! Starts llama.cpp's server, shares it within this process, and starts it again if it dies.

use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::gpu::Lack;
use super::launch::{self, Device, Launch, Weights};
use super::process::Process;
use crate::config::{ApiKey, ModelSettings};
use crate::provider::endpoint::Endpoint;
use crate::provider::error::Kind;
use crate::provider::http::Http;
use crate::provider::local::QUICK_LOOK;
use crate::provider::{ProviderError, Tell};

const MOST_RESTARTS: u32 = 3;
const POLL: Duration = Duration::from_millis(100);
const BETWEEN_REMINDERS: Duration = Duration::from_secs(30);
const TIME_TO_LOAD: Duration = Duration::from_secs(15 * 60);
const TIME_TO_DOWNLOAD: Duration = Duration::from_secs(4 * 60 * 60);

/// Two copies of a model would not fit the GPU, so roles and turns share one.
static RUNNING: Mutex<Vec<Weak<Server>>> = Mutex::const_new(Vec::new());

/// It stops when the last model that uses it is dropped.
pub(crate) struct Server {
    pub endpoint: Endpoint,
    launch: Launch,
    settings: ModelSettings,
    state: Mutex<State>,
}

struct State {
    device: Device,
    process: Option<Process>,
    restarts: u32,
}

impl Server {
    pub(super) async fn shared(
        launch: Launch,
        mut endpoint: Endpoint,
        settings: &ModelSettings,
        tell: Tell<'_>,
    ) -> Result<Arc<Self>, ProviderError> {
        let mut running = RUNNING.lock().await;
        running.retain(|server| server.strong_count() > 0);
        if let Some(server) =
            running.iter().filter_map(Weak::upgrade).find(|it| it.launch == launch)
        {
            return Ok(server);
        }
        let unprepared = |error: std::io::Error| failure(&launch, &error.to_string());
        let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let _ = endpoint.base.set_port(Some(free.map_err(unprepared)?.port()));
        // Without a key, any web page could use the server.
        let value = crate::platform::digest::random(24).map_err(unprepared)?;
        endpoint.key = Some(ApiKey { value, source: "the server's own key".into() });
        let device = launch::device(&launch.program, settings).await?;
        let state = Mutex::new(State { device, process: None, restarts: 0 });
        let server = Arc::new(Self { endpoint, launch, settings: settings.clone(), state });
        server.start(&mut *server.state.lock().await, tell).await?;
        running.push(Arc::downgrade(&server));
        Ok(server)
    }

    /// Called before each request.
    pub async fn keep_alive(&self, tell: Tell<'_>) -> Result<(), ProviderError> {
        let mut state = self.state.lock().await;
        let why = match &mut state.process {
            Some(process) => process.end(),
            None => Some("its last start did not finish".into()),
        };
        let Some(why) = why else { return Ok(()) };
        if state.restarts == MOST_RESTARTS {
            return Err(failure(&self.launch, &format!("it keeps stopping ({why})")));
        }
        state.restarts += 1;
        state.process = None;
        tell(format!("llama-server stopped ({why}), and is started again"));
        self.start(&mut state, tell).await
    }

    async fn start(&self, state: &mut State, tell: Tell<'_>) -> Result<(), ProviderError> {
        let http = Http::new(&self.endpoint, &self.settings)?;
        loop {
            self.announce(&state.device, tell);
            match (self.start_on(&state.device, &http, tell).await, &state.device) {
                (Ok(process), _) => {
                    state.process = Some(process);
                    return Ok(());
                }
                (Err(why), Device::Cpu(_)) => return Err(failure(&self.launch, &why)),
                (Err(why), Device::Gpu { name, .. }) => {
                    state.device = Device::Cpu(Some(Lack {
                        what: format!("the server did not start on {name} ({why})"),
                        remedy: "try a smaller --xpu-model or --context-window".into(),
                    }));
                }
            }
        }
    }

    fn announce(&self, device: &Device, tell: Tell) {
        let place = match device {
            Device::Gpu { id, name } => format!("{name} ({id})"),
            Device::Cpu(None) => "the CPU".into(),
            Device::Cpu(Some(Lack { what, remedy })) => {
                tell(format!("falling back to the CPU, which is much slower: {what}; {remedy}"));
                "the CPU".into()
            }
        };
        let download = match self.launch.weights {
            Weights::Hub(_) if !self.launch.offline => {
                "; the first start downloads it from Hugging Face"
            }
            _ => "",
        };
        tell(format!("starting {} on {place}{download}", self.launch.weights.name()));
    }

    async fn start_on(
        &self,
        device: &Device,
        http: &Http,
        tell: Tell<'_>,
    ) -> Result<Process, String> {
        let mut command = Command::new(&self.launch.program);
        command.args(self.launch.arguments(device, self.endpoint.base.port().unwrap_or_default()));
        // In a variable, because every user of the machine can read a command line.
        command.envs(self.endpoint.key.iter().map(|key| ("LLAMA_API_KEY", &key.value)));
        let mut process = Process::start(command).map_err(|error| error.to_string())?;
        let limit = match self.launch.weights {
            Weights::File(_) => TIME_TO_LOAD,
            Weights::Hub(_) => TIME_TO_DOWNLOAD,
        };
        let (started, mut reminder) = (Instant::now(), BETWEEN_REMINDERS);
        while started.elapsed() < limit {
            let health = http.json(self.endpoint.url("../health"), None, QUICK_LOOK).await;
            match process.end() {
                Some(why) => return Err(why),
                None if health.is_ok() => return Ok(process),
                None => tokio::time::sleep(POLL).await,
            }
            if started.elapsed() > reminder {
                tell(format!("still loading the model after {} s", reminder.as_secs()));
                reminder += BETWEEN_REMINDERS;
            }
        }
        Err(format!("it was not ready after {} minutes", limit.as_secs() / 60))
    }
}

fn failure(launch: &Launch, why: &str) -> ProviderError {
    let hint = match launch.weights {
        Weights::File(_) => "check that --xpu-model is a GGUF file that fits in memory",
        Weights::Hub(_) if launch.offline => "--local downloads nothing: run once without it",
        Weights::Hub(_) => "check the network, and that the repository has GGUF files of that kind",
    };
    let message = format!("llama-server cannot serve {}: {why}", launch.weights.name());
    ProviderError::new(Kind::Unavailable, message, hint)
}
