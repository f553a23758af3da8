//! What a released version stored opens whole.
//!
//! `tests/fixtures/stored-0.1.0` is a project and a state folder as that version left them. It ran
//! one step of a two-step plan, then a task with an edit and a command, and then verified a work
//! item. The files are never edited: a change of format needs a migration that reads them.

use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::cast::{cast, done, edit, message, write};
use crate::support::{Scratch, in_checkout};

const RECORDED_AT: &str = "/tmp/stored/project";

/// The fixture in a scratch folder. State is found by the project's path, so that is put right.
fn restored() -> Scratch {
    let scratch = Scratch::new(&[]);
    let fixture = in_checkout("tests/fixtures/stored-0.1.0");
    copy(&fixture.join("project"), &scratch.root);
    copy(&fixture.join("state"), &scratch.state());
    fs::rename(scratch.root.join("dot-git"), scratch.root.join(".git")).unwrap();

    let root = scratch.root.to_str().unwrap();
    let digest: String = Sha256::digest(root)[..8].iter().map(|it| format!("{it:02x}")).collect();
    let data = scratch.state().join("data");
    fs::rename(data.join("project"), data.join(format!("project-{digest}"))).unwrap();
    let rules = scratch.state().join("permissions.json");
    fs::write(&rules, fs::read_to_string(&rules).unwrap().replace(RECORDED_AT, root)).unwrap();
    let memory = rusqlite::Connection::open(data.join("memory.db")).unwrap();
    let moving = "UPDATE owners SET project = ? WHERE project = ?";
    assert_eq!(memory.execute(moving, [root, RECORDED_AT]).unwrap(), 1);
    scratch
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

#[test]
fn a_conversation_is_exported_and_goes_on() {
    let scratch = restored();
    let export = scratch.run(&["history", "export"]).exits(0);
    export.says("raise the tax to 21").says("The tax is 21 now.");

    let model = cast(vec![]);
    scratch.run_on(&model, &["--continue", "and before?", "--auto"]).exits(0).never_says("torn");
    let request = &model.requests()[0];
    let messages = request["messages"].as_array().unwrap();
    let roles: Vec<_> = messages.iter().map(|it| it["role"].as_str().unwrap()).collect();
    let step = ["assistant", "tool"];
    assert_eq!(roles[1..], [&["user"][..], &step, &step, &step, &["assistant", "user"]].concat());
    assert_eq!(message(request, 8), "The tax is 21 now.");
}

#[test]
fn a_conversation_is_named_forked_and_rewound() {
    let model = cast(vec![]);
    let scratch = restored().with_env(model.env());
    let lines = "/rename old\n/rewind 1 files\n/fork new\n";
    scratch
        .run_with_input(&["chat", "--continue"], lines)
        .exits(0)
        .says("Restored")
        .never_says("torn");
    assert!(!scratch.root.join("made.txt").exists());
    scratch
        .run(&["history", "export", "new"])
        .says("raise the tax to 21")
        .says("The tax is 21 now.");
}

#[test]
fn the_steps_of_an_edit_a_command_and_a_plan_are_undone() {
    let scratch = restored();
    scratch.run(&["revert", "--list"]).exits(0).says("3  run_command echo built > made.txt");
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("price.txt"), "tax: 19\n");
    assert!(!scratch.root.join("made.txt").exists());
    scratch.run(&["revert", "1"]).exits(0);
    assert!(!scratch.root.join("a.txt").exists());
}

#[test]
fn memories_are_listed_and_recalled() {
    let scratch = restored();
    scratch.run(&["memory"]).exits(0).says("Answer briefly").says("a whole percent");
    scratch.run(&["memory", "search", "tax"]).exits(0).says("a whole percent");
    scratch.run(&["memory", "list", "--kind", "run"]).exits(0).says("raise the tax to 21");
}

#[test]
fn rules_are_listed_and_obeyed() {
    let scratch = restored();
    scratch.run(&["permissions", "list"]).exits(0).says("make lint");
    let model = cast(vec![("count", vec![edit("notes.txt", "one", "two"), done()])]);
    scratch.run_on(&model, &["run", "count", "--auto"]).exits(1).says("refused");
    assert_eq!(scratch.read("notes.txt"), "one\n");
}

#[test]
fn a_plan_goes_on_from_its_second_step_under_the_stored_settings() {
    let scratch = restored();
    let model = cast(vec![("make b", vec![write("b.txt", "good\n"), done()])]);
    scratch.run_on(&model, &["plan", "--resume", "--auto"]).exits(0).says("2 of 2");
    assert!(message(&model.requests()[0], 1).contains("a is ready."));
    assert_eq!(scratch.git(&["log", "--format=%s"]), "One step\nOne step\nStart\n");
}

#[test]
fn a_work_item_is_whole_and_its_verdict_still_holds() {
    let scratch = restored();
    let item = scratch.run(&["work", "show", "tax", "--json"]).exits(0).json();
    assert_eq!(item["criterios"], json!(["price.txt says so"]));
    assert_eq!(item["comando_verificacion"], "grep -q 21 price.txt");
    scratch.run(&["work", "show", "tax"]).says("Keep whole percents").says("Invoices are next");
    scratch.run(&["work", "status"]).exits(0).says("tests passing");
    scratch.write("price.txt", "tax: 0\n");
    scratch.run(&["work", "status"]).exits(1);
}
