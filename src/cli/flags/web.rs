//! Flags of the HTTP tools, the browser and the server loop.

use std::num::{NonZeroU16, NonZeroU32};

use crate::config::Layer;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "HTTP and browser")]
pub struct WebFlags {
    /// Offer the model the HTTP tools
    #[arg(long)]
    http_tools: bool,
    /// Offer the model a browser, and the HTTP tools
    #[arg(long)]
    browser: bool,
    /// The same, in a visible window
    #[arg(long)]
    browser_headed: bool,
    /// The page of this project's own server, which needs no permission
    #[arg(long, value_name = "URL")]
    default_url: Option<String>,
}

impl WebFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.switch("http_tools", self.http_tools, false);
        layer.switch("browser", self.browser || self.browser_headed, false);
        layer.switch("browser_headed", self.browser_headed, false);
        layer.set("default_url", self.default_url.as_ref());
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Server loop")]
pub struct ServerFlags {
    /// The command that starts the dev server [default: detected]
    #[arg(long, value_name = "CMD")]
    server_command: Option<String>,
    /// How long the server may take to answer [default: 180]
    #[arg(long, value_name = "SECONDS")]
    server_timeout: Option<NonZeroU16>,
    /// Attempts before the server loop gives up [default: 3]
    #[arg(long, value_name = "N")]
    max_attempts: Option<NonZeroU32>,
    /// The device for `flutter run` [default: web-server]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
}

impl ServerFlags {
    /// Naming a command on the command line asks for the server loop.
    pub fn names_a_command(&self) -> bool {
        self.server_command.is_some()
    }

    pub fn apply(&self, layer: &mut Layer) {
        layer.set("server_command", self.server_command.as_ref());
        layer.set("server_timeout", self.server_timeout);
        layer.set("max_attempts", self.max_attempts);
        layer.set("device", self.device.as_ref());
    }
}
