//! The browser's tools. All work on one page, which stays open between calls.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::access::{Access, Visit};
use super::browser_calls::{
    AnalyzeImage, Browse, Call, Click, GetText, OPEN, Open, Screenshot, Typing,
};
use super::{parse_url, patience, rename, shown, until_interrupted};
use crate::browser::{self, Area, Browser, BrowserError, Entry, Obstacle, Warden};
use crate::platform::locked::Locked;
use crate::policy::{Effect, Ruling, Site};
use crate::provider::{Image, ToolSpec};
use crate::session::{KnownSites, Session};
use crate::tools::{Action, Output, Tool, ToolError};

const USUAL_TIMEOUT: u64 = 30;

pub const ALL: [Browse; 9] = {
    use Browse::*;
    [Open, Snapshot, Click, Type, GetText, Console, Screenshot, AnalyzeImage, Close]
};

impl Call {
    /// `page` is the site that permission to click or type was given for.
    async fn act(self, session: &Session, page: Option<Site>) -> Result<Output, ToolError> {
        let mut held = session.conversation.web.browser.lock().await;
        let browser = held.as_mut().ok_or_else(no_page)?;
        lock_in_rules(session);
        let now = browser.url();
        session.conversation.web.known.locked().page.clone_from(&now);
        if page.is_some() && page != now.as_ref().and_then(Site::of) {
            let fault = "the page has gone to another site; look at it with browser_snapshot";
            return Err(ToolError::Failed(fault.into()));
        }
        let output = match self {
            Self::GetText(GetText { selector }) => {
                browser.text(if selector.is_empty() { "body" } else { &selector }).await?.into()
            }
            Self::Console => match &browser.entries()[..] {
                [] => "No messages and no failed requests.".to_owned().into(),
                entries => Vec::from_iter(entries.iter().map(Entry::to_string)).join("\n").into(),
            },
            Self::Screenshot(Screenshot { full_page, selector, .. }) => {
                let area = match full_page {
                    _ if !selector.is_empty() => Area::Element(selector),
                    true => Area::WholePage,
                    false => Area::Viewport,
                };
                screenshot(browser, &area, "").await?
            }
            Self::AnalyzeImage(AnalyzeImage { question, .. }) => {
                screenshot(browser, &Area::Viewport, &question).await?
            }
            Self::Click(Click { selector }) => {
                browser.click(&selector).await?;
                browser.report().await?.into()
            }
            Self::Type(Typing { selector, text, submit }) => {
                browser.fill(&selector, &text, submit).await?;
                browser.report().await?.into()
            }
            Self::Snapshot | Self::Close => browser.snapshot().await?.into(),
            Self::Open(Open { wait_for, timeout, .. }) => {
                let missing = match wait_for.filter(|it| !it.is_empty()) {
                    Some(it) => {
                        browser.wait_for(&it, patience(timeout, USUAL_TIMEOUT)?).await.err()
                    }
                    None => None,
                };
                let report = browser.snapshot().await?;
                match missing {
                    Some(error) => Output::failed(format!("{error}\n{report}")),
                    None => report.into(),
                }
            }
        };
        session.conversation.web.known.locked().page = browser.url();
        Ok(output)
    }
}

async fn screenshot(
    browser: &mut Browser,
    area: &Area,
    question: &str,
) -> Result<Output, ToolError> {
    let url = browser.url().as_ref().map(shown).unwrap_or_default();
    let (image, is_cut) = browser.screenshot(area).await?;
    let cut = if is_cut { ", cut short; a `selector` shows the rest" } else { "" };
    let text = format!("A screenshot of {url}{cut}. {question}");
    Ok(Output { images: vec![image], ..text.trim_end().to_owned().into() })
}

impl Tool for Browse {
    fn spec(&self) -> ToolSpec {
        self.describe()
    }

    fn aliases(&self) -> &'static [&'static str] {
        match self {
            Self::Open => &["browser_abrir"],
            Self::AnalyzeImage => &["browser_analizar_imagen"],
            Self::Close => &["browser_cerrar"],
            _ => &[],
        }
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        rename(arguments);
    }

    fn is_on_request(&self) -> bool {
        true
    }

    fn is_offered(&self, session: &Session) -> bool {
        self.is_listed()
            && (session.project.settings.web.browser || session.conversation.web.has_server())
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let call = self.read(arguments)?;
        let looks = Effect::Read { path: None };
        if let Call::AnalyzeImage(AnalyzeImage { image_base64: Some(data), question }) = &call {
            let image = Image::from_base64(data.rsplit(',').next().unwrap_or_default());
            let image = image.map_err(|why| ToolError::Failed(format!("bad image: {why}")))?;
            let text = format!("The image follows. {question}");
            return Ok(Action::new(looks, async {
                Ok(Output { images: vec![image], ..text.into() })
            }));
        }
        if let Call::Close = call {
            return Ok(Action::new(looks, async move {
                session.conversation.web.close().await;
                Ok("The browser is closed.".to_owned().into())
            }));
        }
        browser::find(&session.project)?;
        let access = Access::of(&session);
        let (mut destination, mut page) = (None, None);
        let effect = match (call.destination(), call.input()) {
            (Some((url, timeout)), _) => {
                let time = patience(timeout, USUAL_TIMEOUT)?;
                let (url, site) = parse_url(url)?;
                let visit = access.visit_now(site)?;
                let effect = visit.effect(format!("open {}", shown(&url)), false);
                // Another tool that loads a page is no way round a ban.
                if let Ruling::Refuse(why) = access.ruling(OPEN, &effect) {
                    return Err(ToolError::Refused(why));
                }
                destination = Some((url, visit, time));
                effect
            }
            (None, Some(input)) => {
                let url =
                    session.conversation.web.known.locked().page.clone().ok_or_else(no_page)?;
                let site = page.insert(Site::of(&url).ok_or_else(no_page)?).clone();
                let request = format!("{input} in {}", shown(&url));
                access.visit_now(site)?.effect(session.redactor.redact(&request).into(), true)
            }
            (None, None) => looks,
        };
        Ok(Action::new(effect, async move {
            let work = async {
                if let Some((url, visit, time)) = destination {
                    load(&session, &url, &visit, time).await?;
                }
                call.act(&session, page).await
            };
            until_interrupted(&session, work).await
        }))
    }
}

fn no_page() -> ToolError {
    ToolError::Failed(format!("no page is open; use {OPEN} first"))
}

fn lock_in_rules(session: &Session) {
    let Access(rules) = Access::of(session);
    session.conversation.web.known.locked().rules = Some(rules);
}

/// Opens a page that the gate has permitted, and first the browser if none is running.
pub async fn load(
    session: &Session,
    url: &Url,
    visit: &Visit,
    patience: Duration,
) -> Result<(), ToolError> {
    let (project, web) = (&session.project, &session.conversation.web);
    if visit.own.is_none() {
        let addresses = Access::of(session).addresses(Some(session), OPEN, visit).await?;
        web.known.locked().opened.insert(visit.site.clone(), addresses);
    }
    lock_in_rules(session);
    let mut held = web.browser.lock().await;
    if let Some(dead) = held.take_if(|browser| !browser.is_alive()) {
        dead.close().await;
    }
    let browser = match held.take() {
        Some(browser) => browser,
        None => {
            let program = browser::find(project)?;
            if browser::is_unconfined(project) && !project.settings.sandbox.disposable_environment {
                session.notify("as root, the browser runs without its own sandbox".into());
            }
            Browser::start(&program, project, warden(web.known.clone())).await?
        }
    };
    let browser = held.insert(browser);
    let opened = browser.open(url, patience).await;
    web.known.locked().page = browser.url();
    Ok(opened?)
}

fn warden(known: Arc<Mutex<KnownSites>>) -> Warden {
    Arc::new(move |site| {
        let known = known.locked();
        let (access, opened) = (known.rules.clone().map(Access), known.opened.get(&site).cloned());
        Box::pin(async move {
            let closed = || Obstacle::Refused("the browser is closing".into());
            admit(access.ok_or_else(closed)?, site, opened).await.map_err(|error| match error {
                ToolError::Refused(why) => Obstacle::Refused(why),
                ToolError::Failed(why) => Obstacle::Failed(why),
            })
        })
    })
}

/// A page may ask for many sites at once, so nobody is asked: what is not allowed is reported.
async fn admit(
    access: Access,
    site: Site,
    opened: Option<Vec<SocketAddr>>,
) -> Result<Vec<SocketAddr>, ToolError> {
    let visit = access.visit(site).await?;
    let effect = visit.effect(String::new(), false);
    match (access.ruling(OPEN, &effect), visit.own.clone().or(opened)) {
        (Ruling::Allow | Ruling::Ask { .. }, Some(addresses)) => Ok(addresses),
        _ => {
            access.require(None, OPEN, &effect).await?;
            access.addresses(None, OPEN, &visit).await
        }
    }
}

impl From<BrowserError> for ToolError {
    fn from(error: BrowserError) -> Self {
        Self::Failed(error.to_string())
    }
}
