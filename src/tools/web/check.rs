//! The product's own look at the page of the project's server.

use std::sync::atomic::Ordering;
use std::time::Duration;

use url::Url;

use super::access::{Access, on_loopback};
use super::browser_calls::OPEN;
use super::exchange::Request;
use super::{browsing, parse_url, until_interrupted};
use crate::browser::{self, Entry, Kind};
use crate::platform::locked::Locked;
use crate::sandbox::Loopback;
use crate::tools::{Action, Gate, ToolError};

const LARGEST_ERROR_PAGE: usize = 2000;

#[derive(Default)]
pub struct PageCheck {
    pub errors: Vec<String>,
    /// The page's requests that had no permission.
    pub blocked: Vec<String>,
}

impl Gate {
    pub fn offer_browser(&self) {
        self.session().conversation.web.has_server.store(true, Ordering::Relaxed);
    }

    /// Where commands share the host's ports, takes one for the project's server if it answers.
    /// That opens nothing new, since those commands can reach every port already.
    pub async fn adopt_port(&self, port: u16) -> bool {
        let session = self.session();
        let answers = matches!(session.conversation.sandbox.loopback().await, Loopback::Shared)
            && tokio::net::TcpStream::connect(&on_loopback(port)[..]).await.is_ok();
        session.conversation.web.known.locked().own_ports.extend(answers.then_some(port));
        answers
    }

    /// Loads the page in the browser, or with a plain request where there is none.
    pub async fn check_page(&self, url: &Url, patience: Duration) -> Result<PageCheck, ToolError> {
        let (session, (url, site)) = (self.session().clone(), parse_url(url.as_str())?);
        let visit = Access::of(&session).visit(site).await?;
        let effect = visit.effect(format!("open {url}"), false);
        let work = async move {
            let checking = async {
                let request = Request::get(url.clone(), patience, LARGEST_ERROR_PAGE);
                let failure = match request.send(&session, OPEN, visit.clone()).await {
                    Ok(answer) if answer.status.as_u16() < 400 => None,
                    Ok(answer) => {
                        let body = answer.text().unwrap_or_default();
                        Some(format!("GET {url} failed: status {}\n{body}", answer.status))
                    }
                    Err(ToolError::Failed(fault)) => Some(fault),
                    Err(refused) => return Err(refused),
                };
                if failure.is_some() || browser::find(&session.project).is_err() {
                    return Ok(PageCheck {
                        errors: failure.into_iter().collect(),
                        blocked: vec![],
                    });
                }
                let loaded = browsing::load(&session, &url, &visit, patience).await;
                let entries =
                    session.conversation.web.browser.lock().await.as_ref().map(|it| it.entries());
                // A browser that does not start is no fault of the project.
                let Some(entries) = entries else { return loaded.map(|()| PageCheck::default()) };
                let of = |kind| {
                    let text = |it: &Entry| (it.kind == kind).then(|| it.text.clone());
                    entries.iter().filter_map(text).collect::<Vec<_>>()
                };
                let mut errors = of(Kind::Error);
                errors.extend(
                    loaded.err().map(|it| it.to_string()).filter(|it| !errors.contains(it)),
                );
                Ok(PageCheck { errors, blocked: of(Kind::Blocked) })
            };
            until_interrupted(&session, checking).await
        };
        let PageCheck { errors, blocked } = self.perform(OPEN, Action::new(effect, work)).await?;
        let clean = |lines: Vec<String>| lines.iter().map(|line| self.redact(line)).collect();
        Ok(PageCheck { errors: clean(errors), blocked: clean(blocked) })
    }
}
