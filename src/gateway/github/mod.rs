//! GitHub's REST API, for one repository.

mod events;

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use reqwest::Method;
use serde_json::{Value, json};

pub(super) use events::{EVENTS, Issue};

use super::api::{Api, Refusal};
use super::checkout::Remote;
use super::message::{Message, Place, Slot};
use super::settings::as_text;
use super::{Account, Service, text};
use crate::config::ModelSettings;
use crate::git;
use crate::platform::problem::Problem;

const USUAL_API: &str = "https://api.github.com";
/// GitHub takes 65,536 characters. The rest is room for the headline.
const LONGEST_BLOCK: usize = 60_000;
/// GitHub asks for one call at a time, and for this pause after each that changes something.
const PAUSE: Duration = Duration::from_secs(1);

pub struct GitHub {
    pub(super) account: Account,
    /// OWNER/NAME
    pub repository: String,
    token: String,
    api: Api,
}

pub(super) struct PullRequest<'a> {
    pub title: &'a str,
    pub branch: &'a str,
    pub base: &'a str,
    pub description: Message,
    pub is_draft: bool,
}

impl GitHub {
    /// Without a `repository`, it is the one that the project's `origin` names.
    pub fn new(account: Account, root: &Path, settings: &ModelSettings) -> Result<Self, Problem> {
        let named = account.get("repository").map(str::to_owned);
        let repository = named.or_else(|| origin_of(root)).ok_or_else(|| {
            Problem::usage("it is not known which GitHub repository this project is")
                .hint("run `snapcontext github setup --repo OWNER/NAME`")
        })?;
        let token = account.need("token")?.to_owned();
        let api = Api::new(&account, USUAL_API, "snapcontext", settings)?;
        Ok(Self { account, repository, token, api })
    }

    /// Adds the webhook, or brings the one with that address up to date. Returns the address.
    pub async fn register_webhook(&self) -> Result<String, Problem> {
        let (url, secret) = (self.account.endpoint()?, self.account.need("webhook_secret")?);
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let hook = json!({"active": true, "events": EVENTS, "config": config});
        let hooks = self.get("hooks?per_page=100").await?;
        match hooks.as_array().into_iter().flatten().find(|it| it["config"]["url"] == *url) {
            Some(known) => {
                self.change(Method::PATCH, &format!("hooks/{}", known["id"]), hook).await
            }
            None => self.change(Method::POST, "hooks", hook).await,
        }?;
        Ok(url)
    }

    /// The address comes from the settings, never from a delivery.
    pub(super) fn remote(&self) -> Remote {
        let site = self.account.get("git_url").unwrap_or(match self.api.base.as_str() {
            USUAL_API => "https://github.com",
            enterprise => enterprise.trim_end_matches("/api/v3"),
        });
        let login = format!("x-access-token:{}", self.token);
        let login = base64::engine::general_purpose::STANDARD.encode(login);
        Remote {
            url: format!("{site}/{}.git", self.repository),
            header: Some(format!("Authorization: Basic {login}")),
        }
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, Refusal> {
        self.api.call(self.request(Method::GET, path), "", Duration::ZERO).await
    }

    async fn change(&self, method: Method, path: &str, body: Value) -> Result<Value, Refusal> {
        self.api.call(self.request(method, path).json(&body), "", PAUSE).await
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.api.request(method, &format!("/repos/{}/{path}", self.repository));
        request.bearer_auth(&self.token).header("accept", "application/vnd.github+json")
    }

    /// No comment of ours starts with a slash, so none comes back as a command.
    pub(super) async fn send(
        &self,
        place: &Place,
        slot: Slot<'_>,
        message: &Message,
    ) -> Result<String, Problem> {
        let number = &place.conversation;
        let mut pieces = text::split(&message.body, LONGEST_BLOCK);
        pieces.resize(pieces.len().max(1), "");
        let mut id = String::new();
        for (index, piece) in pieces.iter().enumerate() {
            let headline = match pieces.len() {
                1 => message.headline.clone(),
                count => format!("{} (Part {} of {count}.)", message.headline, index + 1),
            };
            let mut payload = json!({"body": text::with_block(&headline, piece)});
            let buttons = message.buttons();
            if let [(_, yes), (_, no)] = &buttons[..]
                && index + 1 == pieces.len()
            {
                let body = as_text(&payload["body"]);
                payload["body"] = format!("{body}\nComment `{yes}`, or `{no} REASON`.").into();
            }
            let (method, path) = match slot {
                Slot::Edit(id) if index == 0 => (Method::PATCH, format!("issues/comments/{id}")),
                Slot::Review(commit) if index == 0 => {
                    (payload["event"], payload["commit_id"]) = ("COMMENT".into(), commit.into());
                    (Method::POST, format!("pulls/{number}/reviews"))
                }
                _ => (Method::POST, format!("issues/{number}/comments")),
            };
            id = as_text(&self.change(method, &path, payload).await?["id"]);
        }
        Ok(id)
    }

    /// Returns its number, also when an earlier attempt has opened it.
    pub(super) async fn open(&self, wanted: PullRequest<'_>) -> Result<u64, Problem> {
        let owner = self.repository.split('/').next().unwrap_or_default();
        let known = self.get(&format!("pulls?state=all&head={owner}:{}", wanted.branch)).await?;
        if let Some(number) = known[0]["number"].as_u64() {
            return Ok(number);
        }
        let Message { headline, body, .. } = &wanted.description;
        let payload = json!({
            "title": wanted.title,
            "head": wanted.branch,
            "base": wanted.base,
            "draft": wanted.is_draft,
            "body": text::with_block(headline, text::head(body, LONGEST_BLOCK)),
        });
        let opened = self.change(Method::POST, "pulls", payload).await?;
        opened["number"].as_u64().ok_or_else(|| Problem::failed("GitHub named no pull request"))
    }
}

fn origin_of(root: &Path) -> Option<String> {
    let repository = git::open_repository(git::find_top(root)?).ok()?;
    let url = repository.config().ok()?.get_string("remote.origin.url").ok()?;
    let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    Service::Github.check("repository", &format!("{owner}/{name}")).ok()
}
