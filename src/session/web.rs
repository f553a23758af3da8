//! The browser of a conversation, and the sites that it has been let into.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use url::Url;

use crate::browser::Browser;
use crate::platform::locked::Locked;
use crate::policy::{Permissions, Site};
use crate::provider::{Meter, Model};
use crate::sandbox::Sandbox;

/// What the web tools keep for a whole run or chat.
#[derive(Default)]
pub struct Web {
    pub browser: tokio::sync::Mutex<Option<Browser>>,
    pub known: Arc<Mutex<KnownSites>>,
    pub has_server: AtomicBool,
}

#[derive(Default)]
pub struct KnownSites {
    /// The page that is open, as of the last call.
    pub page: Option<Url>,
    /// What the page's own requests are judged by, as of the last call.
    pub rules: Option<WebRules>,
    /// The sites that were opened with permission, and the addresses that it was given for.
    pub opened: HashMap<Site, Vec<SocketAddr>>,
    /// Ports of the host on which the project's server runs, where the sandbox shares them.
    pub own_ports: BTreeSet<u16>,
}

impl Web {
    pub fn has_server(&self) -> bool {
        self.has_server.load(Ordering::Relaxed)
    }

    pub async fn close(&self) {
        let browser = self.browser.lock().await.take();
        if let Some(browser) = browser {
            browser.close().await;
        }
        let mut known = self.known.locked();
        *known =
            KnownSites { own_ports: std::mem::take(&mut known.own_ports), ..KnownSites::default() };
    }
}

/// What decides which sites may be reached.
#[derive(Clone)]
pub struct WebRules {
    pub permissions: Permissions,
    pub sandbox: Arc<Sandbox>,
    pub own_ports: BTreeSet<u16>,
    pub is_local: bool,
}

/// The model whose provider may search the web, and who pays for that.
#[derive(Clone)]
pub struct Searcher {
    pub model: Arc<dyn Model>,
    pub meter: Arc<dyn Meter>,
}

pub fn has_link(text: &str) -> bool {
    text.contains("http://") || text.contains("https://")
}
