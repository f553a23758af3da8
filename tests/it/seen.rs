//! What the model may overwrite, given what it has read.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, time};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use snapcontext::testing::config::{Home, Layer, Project, Trust};
use snapcontext::testing::provider::ToolCall;
use snapcontext::testing::session::{Answer, Attendance, Caller, Person, Question, Session};
use snapcontext::testing::tools::{Gate, Output};

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Scratch, symlink};

fn edit(old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": "a.txt", "old_string": old, "new_string": new}))
}

fn read(offset: usize, limit: usize) -> (&'static str, Value) {
    ("read_file", json!({"path": "a.txt", "offset": offset, "limit": limit}))
}

/// Runs a model that makes `calls` in one reply, and returns each result.
fn results(calls: Vec<(&str, Value)>) -> (Scratch, Vec<String>) {
    results_of(vec![Turn::calls(calls)])
}

fn results_of(mut turns: Vec<Turn>) -> (Scratch, Vec<String>) {
    turns.push(Turn::text("Done."));
    let model = ModelServer::start(Dialect::Chat, turns);
    // Ignored, so that it is not in the first request either.
    let files = [("a.txt", "one\ntwo\n"), (".snapcontextignore", "a.txt\n")];
    let scratch = Scratch::new(&files).with_env(model.env());
    let events = scratch.run(&["change the file", "--auto", "--json"]).events();
    let outputs = events.iter().filter(|event| event["type"] == "tool_result");
    (scratch, outputs.map(|event| event["output"].as_str().unwrap().to_owned()).collect())
}

#[test]
fn two_edits_in_one_reply_both_land() {
    let (scratch, _) = results(vec![read(1, 9), edit("one", "1"), edit("1\ntwo", "1\n2")]);
    assert_eq!(scratch.read("a.txt"), "1\n2\n");
}

#[test]
fn only_a_file_read_in_full_is_overwritten() {
    let write = || ("write_file", json!({"path": "a.txt", "content": "new\n"}));
    let replies = [vec![write(), read(1, 1)], vec![write(), read(2, 1)], vec![write()]];
    let (scratch, said) = results_of(replies.map(Turn::calls).into());
    assert!(said[0].contains("you have not read it") && said[2].contains("only part"), "{said:?}");
    assert_eq!(scratch.read("a.txt"), "new\n");
}

/// The gate in this process, so that a test can act between two calls or during a question.
fn gate(scratch: &Scratch, attendance: Attendance) -> Gate {
    let home = Home::at(scratch.state());
    let project =
        Project::load(scratch.root.clone(), home, Layer::default(), Trust::AsSaved).unwrap();
    Gate::new(Session::open(project, "test", Caller::Model, attendance, Arc::new(drop)).unwrap())
}

async fn call(gate: &Gate, (name, arguments): (&str, Value)) -> Output {
    gate.call(&ToolCall { id: "1".into(), name: name.into(), arguments: arguments.to_string() })
        .await
}

#[tokio::test]
async fn a_change_since_the_read_blocks_an_edit_and_a_touch_does_not() {
    let scratch = Scratch::new(&[("a.txt", "one\ntwo\n")]);
    let gate = gate(&scratch, Attendance::Auto);
    let touch = || {
        let file = fs::File::options().write(true).open(scratch.root.join("a.txt")).unwrap();
        file.set_modified(time::UNIX_EPOCH).unwrap();
    };
    call(&gate, read(1, 9)).await;
    touch();
    assert!(call(&gate, edit("one", "1")).await.ok);

    touch();
    call(&gate, read(1, 9)).await;
    scratch.write("a.txt", "9\ntwo\n");
    touch();
    assert!(call(&gate, edit("two", "2")).await.text.contains("changed since you read it"));
    call(&gate, read(1, 9)).await;
    assert!(call(&gate, edit("two", "2")).await.ok);
    assert_eq!(scratch.read("a.txt"), "9\n2\n");
}

/// Does something to the project while the question is open, and then says yes.
struct Meddler(PathBuf, fn(&PathBuf));

impl Person for Meddler {
    fn ask(&self, _: Question) -> BoxFuture<'_, Answer> {
        self.1(&self.0);
        Box::pin(async { Answer::Once })
    }
}

#[tokio::test]
async fn what_happens_during_approval_is_not_overwritten() {
    let save: fn(&PathBuf) = |root| fs::write(root.join("d/a.txt"), "theirs").unwrap();
    let swap: fn(&PathBuf) = |root| {
        fs::rename(root.join("d"), root.join("../home/d")).unwrap();
        symlink("../home/d", root.join("d")).unwrap();
    };
    for (existing, meddle, left) in
        [("d/a.txt", save, "theirs"), ("d/b.txt", save, "theirs"), ("d/a.txt", swap, "")]
    {
        let scratch = Scratch::new(&[(existing, "")]);
        let gate =
            gate(&scratch, Attendance::Person(Box::new(Meddler(scratch.root.clone(), meddle))));
        assert!(
            !call(&gate, ("write_file", json!({"path": "d/a.txt", "content": "ours"}))).await.ok
        );
        assert_eq!(scratch.read("d/a.txt"), left);
    }
}
