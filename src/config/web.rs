//! Settings of the HTTP tools, web search, the browser and the server loop.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setting::{nonzero, section};

section! {
    #[derive(Debug)]
    pub struct WebSettings {
        // The server is harmless because it runs in the sandbox.
        ServerLoop {
            /// The command that starts the dev server.
            server_command: Option<String>, unset("detected"), flag("CMD"), harmless(),
                variable("SNAPCONTEXT_SERVER_COMMAND");
            /// Seconds for the server to answer.
            server_timeout: NonZeroU16 = nonzero!(180), flag("SECONDS"), harmless();
            /// Attempts before the server loop gives up.
            max_attempts: NonZeroU32 = nonzero!(3), flag("N"), harmless();
            /// The device for `flutter run`.
            device: Option<String>, unset("web-server"), flag("ID"), harmless();
        }
        Web {
            /// Offer the model the HTTP tools.
            http_tools: bool, switch();
            /// Offer the model web search, and the reading of pages.
            web_search: bool, switch();
            /// Who searches; the flag implies `--web-search`.
            search_service: SearchService, flag("NAME"), implies("web_search", true);
            /// The search service's address.
            search_url: Option<String>, unset("the service's own"), flag("URL");
            /// Offer the model a browser, and the HTTP tools.
            browser: bool, switch();
            /// Show the browser's window; the flag implies `--browser`.
            browser_headed: bool, switch(), implies("browser", true);
            /// The Chrome or Chromium program.
            browser_path: Option<PathBuf>, unset("detected"), variable("SNAPCONTEXT_BROWSER_PATH");
            // Not harmless: it opens a port of the host.
            /// This project's own page, which needs no permission.
            default_url: Option<String>, flag("URL");
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
pub enum SearchService {
    /// The model's own provider, if that is Anthropic or OpenAI
    #[default]
    Provider,
    Brave,
    Tavily,
    Searxng,
}

impl SearchService {
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Brave => Some("BRAVE_API_KEY"),
            Self::Tavily => Some("TAVILY_API_KEY"),
            Self::Provider | Self::Searxng => None,
        }
    }

    pub fn key(self) -> Option<String> {
        let key = std::env::var(self.key_variable()?).ok()?;
        Some(key.trim().to_owned()).filter(|key| !key.is_empty())
    }
}
