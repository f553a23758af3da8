//! The tools that reach the web: plain requests, and a browser.

mod access;
mod browser_calls;
mod browsing;
mod check;
mod exchange;
mod links;
mod markdown;
mod request;
mod search;

use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::{Tool, ToolError};
use crate::platform::text::Cut;
use crate::policy::Site;
use crate::session::Session;
pub use check::PageCheck;

const LONGEST_TIMEOUT: u64 = 120;
/// The original's argument names, each with ours.
const RENAMED: [(&str, &str); 4] = [
    ("metodo", "method"),
    ("texto", "text"),
    ("imagen_base64", "image_base64"),
    ("pregunta", "question"),
];

pub(super) fn all() -> impl Iterator<Item = Box<dyn Tool>> {
    let requests = request::ALL.map(|tool| Box::new(tool) as Box<dyn Tool>);
    let browsing = browsing::ALL.map(|tool| Box::new(tool) as Box<dyn Tool>);
    requests.into_iter().chain(browsing).chain([Box::new(search::WebSearch) as Box<dyn Tool>])
}

/// The names of the tools that a model with a browser is told of.
pub fn browser_names() -> impl Iterator<Item = String> {
    browsing::ALL.into_iter().filter(|tool| tool.is_listed()).map(|tool| tool.spec().name)
}

/// An address as people write it: `localhost:3000` and `example.com/docs` have no scheme.
pub fn parse_url(text: &str) -> Result<(Url, Site), ToolError> {
    let text = text.trim();
    let bad = |why: &dyn std::fmt::Display| {
        let shown = text.first_chars(200);
        ToolError::Failed(format!("`{shown}` is not a web address: {why}"))
    };
    let first = text.split(['/', '?', '#']).next().unwrap_or_default();
    let has_scheme = first.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let whole = match Url::parse(&format!("http://{text}")) {
        _ if has_scheme || first.is_empty() => text.to_owned(),
        Ok(url) if url.port().is_none() && url.domain().is_some_and(|it| it != "localhost") => {
            format!("https://{text}")
        }
        _ => format!("http://{text}"),
    };
    let url = Url::parse(&whole).map_err(|error| bad(&error))?;
    let site = Site::of(&url).filter(|_| ["http", "https"].contains(&url.scheme()));
    Ok((url, site.ok_or_else(|| bad(&"only http and https can be opened"))?))
}

/// The URL without a login.
fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

fn patience(timeout: Option<u64>, usual: u64) -> Result<Duration, ToolError> {
    match timeout.unwrap_or(usual) {
        seconds @ 1..=LONGEST_TIMEOUT => Ok(Duration::from_secs(seconds)),
        _ => {
            Err(ToolError::Failed(format!("`timeout` is in seconds, from 1 to {LONGEST_TIMEOUT}")))
        }
    }
}

fn rename(arguments: &mut Map<String, Value>) {
    for (old, ours) in RENAMED {
        if let Some(value) = arguments.remove(old) {
            arguments.insert(ours.into(), value);
        }
    }
}

/// The gate lets a change run to its end, so the work has to watch for an interrupt itself.
async fn until_interrupted<T>(
    session: &Session,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    let finished = session.turn.cancel.run_until_cancelled(Box::pin(work)).await;
    finished.unwrap_or_else(|| Err(ToolError::Failed("the run was interrupted".into())))
}
