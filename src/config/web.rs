//! Settings of the HTTP tools, the browser and the server loop.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct WebSettings {
    /// Tell the model of the HTTP tools, whatever the task.
    pub http_tools: bool,
    /// Tell it of the browser's tools too.
    pub browser: bool,
    pub browser_headed: bool,
    pub browser_path: Option<PathBuf>,
    pub server_command: Option<String>,
    /// Seconds that the dev server may take to answer.
    pub server_timeout: NonZeroU16,
    pub max_attempts: NonZeroU32,
    pub device: Option<String>,
    /// The page of the project's own server.
    pub default_url: Option<String>,
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            http_tools: false,
            browser: false,
            browser_headed: false,
            browser_path: None,
            server_command: None,
            server_timeout: const { NonZeroU16::new(180).unwrap() },
            max_attempts: const { NonZeroU32::new(3).unwrap() },
            device: None,
            default_url: None,
        }
    }
}

impl Section for WebSettings {
    const VARIABLES: &[(&str, &str)] = &[
        ("SNAPCONTEXT_BROWSER_PATH", "browser_path"),
        ("SNAPCONTEXT_SERVER_COMMAND", "server_command"),
    ];
    // The server runs in the sandbox. `default_url` is not harmless: it opens a port of the host.
    const HARMLESS: &[&str] = &["server_command", "server_timeout", "max_attempts", "device"];
}
