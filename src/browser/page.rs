//! Loads the page, and reads what it shows.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use url::Url;

use super::tree::Tree;
use super::{Browser, BrowserError, Entry, Kind, VIEWPORT};
use crate::platform::locked::Locked;
use crate::provider::Image;

pub(super) const POLL: Duration = Duration::from_millis(50);
/// A page has settled once it has made no request for this long.
const QUIET: Duration = Duration::from_millis(400);
/// Some pages never stop making requests.
const LONGEST_SETTLING: Duration = Duration::from_secs(5);
/// In pixels. Providers refuse an image that is much longer.
const LONGEST_SIDE: f64 = 6000.0;

pub enum Area {
    Viewport,
    WholePage,
    Element(String),
}

impl Browser {
    /// Loads the page anew, even if it is the one that is open.
    pub async fn open(&mut self, url: &Url, patience: Duration) -> Result<(), BrowserError> {
        let began = Instant::now();
        self.journal.locked().start_over();
        self.outline.clear();
        let going = self.page.call("Page.navigate", json!({"url": url.as_str()}));
        let Ok(gone) = timeout(patience, going).await else {
            // Either the server is silent, or the old page's script holds the tab.
            self.page.hang_up();
            let seconds = patience.as_secs();
            return Err(BrowserError::Failed(format!("{url} did not load within {seconds} s")));
        };
        let gone = gone?;
        if gone["loaderId"].is_null() {
            self.page.call("Page.reload", json!({})).await?;
        }
        self.settle(patience.saturating_sub(began.elapsed())).await;
        let Some(fault) = gone["errorText"].as_str().filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        let failure = self.entries().into_iter().find(|it| it.kind != Kind::Log);
        Err(BrowserError::Failed(match failure {
            Some(entry) => entry.text,
            None if gone["isDownload"] == true => format!("{url} is a download, and not a page"),
            None => format!("{url} did not load: {fault}"),
        }))
    }

    /// Waits for a load under way, and then briefly for the requests of the page's scripts.
    pub(super) async fn settle(&self, patience: Duration) {
        let began = Instant::now();
        sleep(QUIET).await;
        while self.journal.locked().is_loading && self.is_alive() && began.elapsed() < patience {
            sleep(POLL).await;
        }
        let loaded = Instant::now();
        while !self.journal.locked().is_quiet_for(QUIET) && loaded.elapsed() < LONGEST_SETTLING {
            sleep(POLL).await;
        }
    }

    pub fn url(&self) -> Option<Url> {
        Url::parse(&self.journal.locked().url).ok()
    }

    /// All that the page has logged since it was opened.
    pub fn entries(&self) -> Vec<Entry> {
        self.journal.locked().all()
    }

    pub(super) async fn tree(&self) -> Result<Tree, BrowserError> {
        let mut answer = self.page.call("Accessibility.getFullAXTree", json!({})).await?;
        Ok(Tree(answer["nodes"].as_array_mut().map(std::mem::take).unwrap_or_default()))
    }

    pub async fn snapshot(&mut self) -> Result<String, BrowserError> {
        self.outline.clear();
        self.report().await
    }

    /// Where the page is, what it has logged since the last report, and its outline if changed.
    pub async fn report(&mut self) -> Result<String, BrowserError> {
        let tree = self.tree().await?;
        let mut journal = self.journal.locked();
        let status = journal.status.map(|it| format!(" (status {it})")).unwrap_or_default();
        let mut lines = vec![format!("{}{status} {}", journal.url, Value::from(tree.title()))];
        lines.extend(journal.is_loading.then(|| "The page is still loading.".into()));
        lines.extend(journal.news().iter().map(Entry::to_string));
        let outline = tree.outline();
        lines.push(match outline.trim_end() {
            "" => "The page shows nothing.".into(),
            _ if outline == self.outline => "The page did not change.".into(),
            shown => format!("\n{shown}"),
        });
        self.outline = outline;
        Ok(lines.join("\n"))
    }

    /// The image, and whether it had to be cut short.
    pub async fn screenshot(&self, area: &Area) -> Result<(Image, bool), BrowserError> {
        let bounds = match area {
            Area::Viewport => None,
            Area::WholePage => Some(
                self.page.call("Page.getLayoutMetrics", json!({})).await?["cssContentSize"].take(),
            ),
            Area::Element(selector) => Some(self.bounds(selector).await?),
        };
        let (mut options, mut is_cut) = (json!({"format": "png"}), false);
        if let Some(mut clip) = bounds {
            for side in ["width", "height"] {
                let length = clip[side].as_f64().unwrap_or(VIEWPORT.0.into());
                is_cut |= length > LONGEST_SIDE;
                clip[side] = length.clamp(1.0, LONGEST_SIDE).into();
            }
            clip["scale"] = 1.into();
            (options["clip"], options["captureBeyondViewport"]) = (clip, true.into());
        }
        let mut image = self.capture(options.clone()).await?;
        // Photographs make a PNG too large.
        if image.is_err() {
            (options["format"], options["quality"]) = ("jpeg".into(), 60.into());
            image = self.capture(options).await?;
        }
        let unusable = |why| BrowserError::Failed(format!("the screenshot is of no use: {why}"));
        Ok((image.map_err(unusable)?, is_cut))
    }

    async fn capture(&self, options: Value) -> Result<Result<Image, String>, BrowserError> {
        let taken = self.page.call("Page.captureScreenshot", options).await?;
        Ok(Image::from_base64(taken["data"].as_str().unwrap_or_default()))
    }
}
