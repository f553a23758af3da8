//! Settings of the HTTP tools, the browser and the server loop.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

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
