//! Finds the command in a delivery to the webhook.

use std::sync::Arc;

use serde_json::Value;

use crate::gateway::command::{Command, Work};
use crate::gateway::dispatch::Incoming;
use crate::gateway::message::Place;
use crate::gateway::settings::as_text;
use crate::gateway::{Gateway, Service};
use crate::platform::digest;
use crate::queue::Kind;

pub const EVENTS: [&str; 2] = ["issues", "issue_comment"];

/// Where a command was given. Anyone may have written its title and body.
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub is_pull_request: bool,
    pub default_branch: String,
}

impl Gateway {
    /// The id of the task that it led to. The error says why it was passed over.
    pub(crate) async fn hear_github(
        self: &Arc<Self>,
        event: &str,
        payload: &Value,
    ) -> Result<Option<String>, &'static str> {
        let github = self.github().map_err(|_| "GitHub is not set up")?;
        let (issue, repository) = (&payload["issue"], &payload["repository"]);
        let post = match (event, payload["action"].as_str()) {
            ("issue_comment", Some("created")) => &payload["comment"],
            ("issues", Some("opened" | "reopened")) => issue,
            _ => return Err("this kind of event starts nothing"),
        };
        if !as_text(&repository["full_name"]).eq_ignore_ascii_case(&github.repository) {
            return Err("this gateway serves another repository");
        }
        let plans_unasked =
            event == "issues" && github.account.get("plan_new_issues") == Some("true");
        let command = Command::parse(&as_text(&post["body"])).filter(|it| *it != Command::Unknown);
        let plan = || plans_unasked.then(|| Command::Work(Work::Task(Kind::Plan, String::new())));
        let command = command.or_else(plan).ok_or("it starts with no command")?;
        // Reopening a stranger's issue must not lend their words authority.
        let people = [&payload["sender"], &post["user"]].map(|it| as_text(&it["login"]));
        if !people.iter().all(|login| self.admits(Service::Github, login)) {
            return Err("the user is not listed");
        }
        let number = issue["number"].as_u64().ok_or("it names no issue")?;
        // The delivery's own id is in a header, which the signature does not cover.
        let key = match payload["comment"]["id"].as_u64() {
            Some(comment) => format!("github:comment:{comment}"),
            None => format!("github:issue:{}", digest::short(payload.to_string())),
        };
        let issue = Issue {
            number,
            title: as_text(&issue["title"]),
            body: as_text(&issue["body"]),
            is_pull_request: !issue["pull_request"].is_null(),
            default_branch: as_text(&repository["default_branch"]),
        };
        let place = Place::new(Service::Github, number.to_string());
        Ok(self.hear(Incoming { key, place, command, issue: Some(issue) }).await)
    }
}
