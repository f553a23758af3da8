//! GitHub: signed deliveries with ten seconds to answer, 65,536 characters, a second between
//! changes, and a bare repository that real git serves to whoever has the token.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use snapcontext::testing::platform::hex;

use super::{Call, Record, Rules, Shown, outside_github_code, post, reply, require, text};

pub const TOKEN: &str = "decoy_token_of_the_github_account";
pub const SECRET: &str = "decoy secret of the webhook";

#[derive(Default)]
pub struct GitHub {
    /// Holds `acme/calc.git`.
    pub folder: PathBuf,
    pub pulls: Vec<Value>,
    pub reviews: Vec<Value>,
    pub hooks: Vec<Value>,
}

impl Rules for GitHub {
    fn answer(&mut self, call: &Call, record: &mut Record) -> Result<Response, String> {
        let Some(path) = call.uri.path().strip_prefix("/api/v3/repos/acme/calc/") else {
            return self.serve_git(call);
        };
        require(call.header("authorization") == format!("Bearer {TOKEN}"), "bad credentials")?;
        require(!call.header("user-agent").is_empty(), "no user agent")?;
        if call.method != "GET" && record.is_limited("changes", Duration::from_secs(1)) {
            let mut response = reply(403, json!({"message": "a secondary rate limit was passed"}));
            response.headers_mut().insert("retry-after", 1.into());
            return Ok(response);
        }
        let body = call.body();
        let said = text(&body["body"]);
        require(said.chars().count() <= 65_536, "the body is too long")?;
        let mut show = |conversation: &str, edited| {
            let (conversation, live) = (conversation.to_owned(), outside_github_code(&said));
            let shown = Shown { conversation, live, text: said.clone(), ..Shown::default() };
            json!({"id": record.put(edited, shown)})
        };
        let answer = match (call.method.as_str(), &path.split('/').collect::<Vec<_>>()[..]) {
            ("POST", ["issues", number, "comments"]) => show(number, None),
            ("PATCH", ["issues", "comments", id]) => show("edited", id.parse().ok()),
            ("GET", ["pulls"]) => {
                let asked = call.uri.query().unwrap_or_default();
                let is_it = |pull: &&Value| asked.ends_with(&text(&pull["head"]));
                self.pulls.iter().filter(is_it).cloned().collect()
            }
            ("GET", ["pulls", "5"]) => {
                json!({"title": "Halve", "body": null, "base": {"ref": "main"}})
            }
            ("POST", ["pulls"]) => {
                require((1..=256).contains(&text(&body["title"]).chars().count()), "bad title")?;
                let range = format!("{}..{}", text(&body["base"]), text(&body["head"]));
                require(!self.git(&["rev-list", &range]).is_empty(), "no commits between them")?;
                show("pull", None);
                let mut pull = body.clone();
                pull["number"] = json!(100 + self.pulls.len());
                self.pulls.push(pull.clone());
                pull
            }
            ("POST", ["pulls", number, "reviews"]) => {
                let head = self.git(&["rev-parse", &format!("refs/pull/{number}/head")]);
                require(body["commit_id"] == head, "that commit is not the pull request's")?;
                self.reviews.push(body.clone());
                show(number, None)
            }
            ("GET", ["hooks"]) => json!(self.hooks),
            ("POST", ["hooks"]) | ("PATCH", ["hooks", "1"]) => {
                require((call.method == "POST") == self.hooks.is_empty(), "the hook exists")?;
                self.hooks =
                    vec![json!({"id": 1, "config": body["config"], "events": body["events"]})];
                json!({"id": 1})
            }
            _ => return Err("no such route".into()),
        };
        Ok(reply(200, answer))
    }
}

impl GitHub {
    /// Git's output in the bare repository.
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        let output = git.arg("--git-dir").arg(self.folder.join("acme/calc.git")).args(arguments);
        String::from_utf8(output.output().unwrap().stdout).unwrap().trim().to_owned()
    }

    fn serve_git(&self, call: &Call) -> Result<Response, String> {
        let login =
            base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{TOKEN}"));
        require(call.header("authorization") == format!("Basic {login}"), "git has no token")?;
        let mut git = Command::new("git");
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.folder).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "gateway"),
            ("REQUEST_METHOD", call.method.as_str()),
            ("PATH_INFO", call.uri.path()),
            ("QUERY_STRING", call.uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", call.header("content-type")),
            ("HTTP_CONTENT_ENCODING", call.header("content-encoding")),
            ("HTTP_GIT_PROTOCOL", call.header("git-protocol")),
        ]);
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&call.bytes).unwrap();
        let output = git.wait_with_output().unwrap().stdout;
        let end = output.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
        let heading = String::from_utf8_lossy(&output[..end]);
        let kind = heading.lines().find_map(|line| line.strip_prefix("Content-Type: "));
        Ok(([("content-type", kind.unwrap_or_default())], output[end + 4..].to_vec())
            .into_response())
    }
}

pub fn signature(secret: &str, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    format!("sha256={}", hex(&mac.chain_update(body).finalize().into_bytes()))
}

/// Number 5 is a pull request, and any other an issue.
pub fn comment(login: &str, number: u64, said: &str) -> Value {
    static LAST: AtomicU64 = AtomicU64::new(1);
    json!({
        "action": "created",
        "sender": {"login": login},
        "repository": {"full_name": "acme/calc", "default_branch": "main"},
        "comment": {"id": LAST.fetch_add(1, Ordering::Relaxed), "user": {"login": login}, "body": said},
        "issue": {
            "number": number,
            "title": "Sums are wrong, @acme/everyone",
            "body": "add(2, 3) gives -1",
            "user": {"login": "passer-by"},
            "pull_request": (number == 5).then(|| json!({})),
        },
    })
}

pub fn deliver(url: &str, event: &str, payload: &Value) -> Value {
    let body = payload.to_string();
    let headers =
        [("x-github-event", event.into()), ("x-hub-signature-256", signature(SECRET, &body))];
    let (status, answer) = post(&format!("{url}/webhook/github"), &headers, &body, 10);
    assert_eq!(status, 200, "{answer}");
    answer
}
