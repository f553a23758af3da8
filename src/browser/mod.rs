//! Drives an installed Chrome or Chromium, in a throwaway profile.
//!
//! Invariant: pages reach the network only through our proxy, which asks a `Warden` before each
//! connection, and the browser's own services reach nothing at all.

mod cdp;
mod element;
mod journal;
mod page;
mod platform;
mod proxy;
mod tree;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;

use cdp::Connection;
use journal::Journal;
pub use journal::{Entry, Kind};
pub use page::Area;
use proxy::Proxy;
pub use proxy::{Obstacle, Warden};

use crate::config::Project;
use crate::platform::Tied;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;

const SWITCHES: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-dev-shm-usage",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,\
     HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,NetworkTimeServiceQuerying",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--log-level=2",
    // Outside the pages' own context there is only a proxy that does not exist, and no DNS.
    "--proxy-server=socks5://nowhere.invalid",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // UDP would pass the proxy by.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];
/// The browser needs no key, so it gets only these.
const VARIABLES: &str = "PATH HOME LANG TZ TMPDIR DISPLAY XAUTHORITY WAYLAND_DISPLAY \
    XDG_RUNTIME_DIR SystemRoot SystemDrive TEMP TMP USERPROFILE LOCALAPPDATA APPDATA";
const VIEWPORT: (u32, u32) = (1280, 800);
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum BrowserError {
    #[error("the browser has closed; browser_open starts a new one")]
    Gone,
    #[error("the page does not respond, as in an endless loop, so the browser was closed")]
    Stuck,
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for BrowserError {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("the browser cannot be started: {error}"))
    }
}

/// The browser to use. One inside the project could be the project's own program.
pub fn find(project: &Project) -> Result<PathBuf, Problem> {
    match &project.settings.web.browser_path {
        Some(path) => which::which_global(path).map_err(|_| {
            Problem::usage(format!("browser_path is {}, which is not a program", path.display()))
                .hint("correct it, or remove it to use the Chrome or Chromium that is installed")
        }),
        None => platform::installed()
            .find(|path| path.is_absolute() && !path.starts_with(&project.root))
            .ok_or_else(|| {
                Problem::failed("no Chrome or Chromium was found").hint(format!(
                    "install one, as with `{}`, or name its program in browser_path",
                    platform::HOW_TO_INSTALL
                ))
            }),
    }
}

/// Whether the browser has to run without its own sandbox.
pub fn is_unconfined(project: &Project) -> bool {
    platform::is_root() || project.settings.sandbox.disposable_environment
}

/// A browser with one page. Dropping it kills the browser.
pub struct Browser {
    page: Connection,
    journal: Arc<Mutex<Journal>>,
    /// The outline that was reported last.
    outline: String,
    process: Tied,
    proxy: Proxy,
    profile: TempDir,
}

impl Browser {
    pub async fn start(
        program: &Path,
        project: &Project,
        warden: Warden,
    ) -> Result<Self, BrowserError> {
        let profile = tempfile::Builder::new().prefix("snapcontext-browser-").tempdir()?;
        let log = profile.path().join("stderr");
        let journal = Journal::default();
        let proxy = Proxy::open(warden, journal.obstacles.clone()).await?;
        let journal = Arc::new(Mutex::new(journal));
        let mut command = command(program, project, profile.path());
        command.stderr(fs::File::create(&log)?);
        let platform::Started { process, from, to } = platform::start(command)?;
        let written = journal.clone();
        let page = Connection::new(from, to, move |page, method, event| {
            // An open dialog would hold up every command.
            if method == "Page.javascriptDialogOpening" {
                let answer = json!({"accept": true, "promptText": event["defaultPrompt"]});
                drop(page.send("Page.handleJavaScriptDialog", answer));
            }
            written.locked().observe(method, event);
        });
        let mut browser = Self { page, journal, outline: String::new(), process, proxy, profile };
        let Err(error) = browser.open_page().await else { return Ok(browser) };
        let said = String::from_utf8_lossy(&std::fs::read(&log).unwrap_or_default()).into_owned();
        browser.close().await;
        let cause = match (error, said.trim()) {
            (BrowserError::Failed(cause), _) => cause,
            (_, "") => "it does not speak the DevTools protocol".into(),
            (_, said) => {
                let lines: Vec<&str> = said.lines().collect();
                lines[lines.len().saturating_sub(5)..].join("\n")
            }
        };
        Err(BrowserError::Failed(format!("{} did not start: {cause}", program.display())))
    }

    async fn open_page(&mut self) -> Result<(), BrowserError> {
        let browser = &self.page;
        let proxy = format!("socks5://{}", self.proxy.address);
        let way_out = json!({"proxyServer": proxy, "proxyBypassList": "<-loopback>"});
        let context = browser.call("Target.createBrowserContext", way_out).await?;
        let context = &context["browserContextId"];
        let downloads = json!({"behavior": "deny", "browserContextId": context});
        browser.call("Browser.setDownloadBehavior", downloads).await?;
        let blank = json!({"url": "about:blank", "browserContextId": context});
        let target = browser.call("Target.createTarget", blank).await?["targetId"].take();
        self.journal.locked().frame = target.as_str().unwrap_or_default().into();
        let attach = json!({"targetId": target, "flatten": true});
        let session = browser.call("Target.attachToTarget", attach).await?;
        self.page = self.page.within(&session["sessionId"]);
        for domain in ["Page", "Runtime", "Log", "Network", "Inspector"] {
            self.page.call(&format!("{domain}.enable"), json!({})).await?;
        }
        // An edit must show at the next load.
        self.page.call("Network.setCacheDisabled", json!({"cacheDisabled": true})).await?;
        self.page.call("Network.setBypassServiceWorker", json!({"bypass": true})).await?;
        self.page.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true})).await?;
        let (width, height) = VIEWPORT;
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.page.call("Emulation.setDeviceMetricsOverride", size).await.map(drop)
    }

    pub fn is_alive(&self) -> bool {
        self.page.is_open()
    }

    /// Ends the browser and deletes its profile.
    pub async fn close(mut self) {
        drop(self.page.within(&Value::Null).send("Browser.close", json!({})));
        let deadline = Instant::now() + TIME_TO_EXIT;
        while self.process.status().is_none() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        drop(self.process);
        self.page.hang_up();
        // Its helpers may still be writing there.
        for _ in 0..20 {
            if fs::remove_dir_all(self.profile.path()).is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

fn command(program: &Path, project: &Project, profile: &Path) -> Command {
    let mut command = Command::new(program);
    let kept = VARIABLES.split_whitespace().filter_map(|name| Some((name, env::var_os(name)?)));
    command.env_clear().envs(kept).current_dir(profile);
    command.envs(["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"].map(|it| (it, profile)));
    command.args(SWITCHES).arg(format!("--user-data-dir={}", profile.join("data").display()));
    command.args((!project.settings.web.browser_headed).then_some("--headless=new"));
    command.args(is_unconfined(project).then_some("--no-sandbox"));
    command
}
