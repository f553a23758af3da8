//! `snapcontext serve`: the REST API, its queue and the web page.

mod access;
mod outside;
mod project;
mod queue;
mod tasks;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::model::ModelServer;

const FILES: &[(&str, &str)] = &[("notes.txt", "one\n"), ("src/app.py", "x = 1\n")];

fn project(model: &ModelServer) -> Scratch {
    Scratch::repository(FILES).with_env(model.env())
}

#[tokio::main(flavor = "current_thread")]
pub async fn result_of_test_loop(project: &Scratch, task: &str) -> Value {
    let served = Served::start(project, &[]);
    let task = served.submit(json!({"task": task, "kind": "test_loop"})).await;
    served.ended(&task).await["result"].take()
}

/// A server on a free port. Dropping it is a `kill -9`.
struct Served {
    child: Child,
    url: String,
    key: String,
    client: Client,
}

struct Answered {
    status: u16,
    body: Value,
}

impl Served {
    fn start(project: &Scratch, flags: &[&str]) -> Self {
        let key = project.run(&["serve", "--show-key"]).exits(0).stdout.trim().to_owned();
        let mut command = project.command(&[&["serve", "--port", "0", "--json"], flags].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        let url = said["url"].as_str().expect(&line).trim_end_matches('/').to_owned();
        let client =
            Client::builder().no_proxy().timeout(Duration::from_secs(180)).build().unwrap();
        Self { child, url, key, client }
    }

    /// With no key.
    fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        let under = if path.starts_with('/') { "" } else { "/api/v1/" };
        self.client.request(method, format!("{}{under}{path}", self.url))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path).bearer_auth(&self.key)
    }

    async fn get(&self, path: &str) -> Answered {
        answer(self.request(Method::GET, path)).await
    }

    async fn post(&self, path: &str, body: Value) -> Answered {
        answer(self.request(Method::POST, path).json(&body)).await
    }

    /// The task's own path.
    async fn submit(&self, body: Value) -> String {
        self.post("query", body).await.is(202)["url"].as_str().unwrap().to_owned()
    }

    async fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            let now = self.get(path).await.is(200);
            if holds(&now) {
                return now;
            }
            assert!(started.elapsed() < Duration::from_secs(180), "{now:#}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn ended(&self, task: &str) -> Value {
        self.until(task, |task| !task["result"].is_null()).await
    }

    async fn question(&self, task: &str) -> Value {
        let is_asking = |task: &Value| task["awaits_answer"] == true || !task["result"].is_null();
        let task = self.until(task, is_asking).await;
        assert_eq!(task["awaits_answer"], true, "{task:#}");
        task["questions"][0].clone()
    }

    async fn reply(&self, task: &str, question: &Value, mut answer: Value) -> Answered {
        answer["question"] = question["id"].clone();
        self.post(&format!("{task}/approve"), answer).await
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

async fn answer(request: RequestBuilder) -> Answered {
    let response = request.send().await.unwrap();
    let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
    Answered { status, body: serde_json::from_str(&text).unwrap_or(json!(text)) }
}

impl Answered {
    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:#}", self.body);
        self.body
    }

    #[track_caller]
    fn refuses(self, status: u16, because: &str) {
        let body = self.is(status);
        assert!(body["detail"].as_str().unwrap().contains(because), "{body:#}");
    }
}

async fn until_asked(model: &ModelServer, times: usize) {
    let started = Instant::now();
    while model.requests().len() < times {
        assert!(started.elapsed() < Duration::from_secs(180));
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
