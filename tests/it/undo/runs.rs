//! Whole runs against a scripted model.

use super::*;
use crate::support::model::{Dialect, ModelServer, Turn};

fn scripted(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let model = ModelServer::start(Dialect::Chat, turns);
    (repository(&[("code.txt", "bad\n")]).with_env(model.env()), model)
}

fn fix() -> Turn {
    Turn::call("edit_file", json!({"path": "code.txt", "old_string": "bad", "new_string": "good"}))
}

#[test]
fn each_step_of_a_run_is_a_commit_and_one_revert_undoes_them_all() {
    let touch = Turn::call("run_command", json!({"command": "echo x > made"}));
    let (scratch, _model) = scripted(vec![fix(), touch, Turn::text("Done.")]);
    let test = "echo $$ > report.xml; grep -q good code.txt";
    scratch
        .run(&["fix code.txt", "--auto", "--git-commit", "--branch", "fix", "--test-command", test])
        .exits(0);
    assert_eq!(
        scratch.git(&["log", "--name-only", "--format=%s", "main..fix"]),
        "step: fix code.txt\n\nmade\nstep: fix code.txt\n\ncode.txt\n"
    );
    scratch.run(&["work", "status"]).exits(0);
    by_hand(&scratch, test);
    scratch.run(&["revert", "--auto"]).exits(0);
    assert_eq!(scratch.git(&["diff", "main"]), "");
    assert_eq!(scratch.git(&["rev-list", "--count", "main..fix"]), "3\n");
}

#[test]
fn a_bound_run_reads_its_item_and_records_progress_and_the_verdict() {
    let progress = Turn::call("work_state_update", json!({"changes": {"done": ["the fix"]}}));
    let (scratch, model) = scripted(vec![fix(), progress, Turn::text("Done.")]);
    let mandate = ["--objective", "Leave nothing bad", "--verify-command", "grep -q good code.txt"];
    scratch.run(&[&["work", "new", "job"][..], &mandate].concat()).exits(0);
    scratch
        .run(&["fix code.txt", "--preview"])
        .exits(0)
        .never_says("work_state")
        .never_says("nothing bad");
    scratch.run(&["fix code.txt", "--work", "other"]).exits(2).says("no work item");

    scratch
        .run(&["fix code.txt", "--auto", "--test-loop", "--git-commit", "--work", "job"])
        .exits(0);
    let first = model.requests()[0].to_string();
    assert!(first.contains("Leave nothing bad") && first.contains("work_state_update"), "{first}");
    scratch.run(&["work", "show", "job"]).says("completado: the fix").says("resultado=pasa");
    scratch.run(&["work", "status", "job"]).exits(0);
    assert_eq!(scratch.git(&["ls-files"]), "code.txt\n");
    scratch.run(&["revert"]).exits(0);
    scratch.run(&["work", "status", "job"]).exits(1).says("changed since the tests");
}

#[test]
fn what_a_background_command_destroys_between_steps_can_be_had_back() {
    let scratch = repository(&[(".gitignore", "*.db\n"), ("code.txt", "bad\n")]);
    scratch.write("app.db", "rows\n");
    let root = scratch.root.clone();
    let model = ModelServer::responding(Dialect::Chat, move |request| {
        let messages = request["messages"].as_array().unwrap();
        match messages.iter().filter(|it| it["role"] == "tool").count() {
            0 => {
                let line = "(until [ -e ../go ]; do sleep 0.02; done; rm app.db) >/dev/null 2>&1 &";
                Turn::call("run_command", json!({"command": line}))
            }
            1 => {
                fs::write(root.join("../go"), "").unwrap();
                crate::support::eventually(|| !root.join("app.db").exists());
                fix()
            }
            _ => Turn::text("Done."),
        }
    });
    scratch.run_on(&model, &["fix code.txt", "--auto"]).exits(0);
    scratch
        .run(&["revert", "--list"])
        .says("2  changed while a background command ran\n     D app.db\n");
    scratch.run(&["revert"]).exits(0).says("step 1");
    scratch.run(&["revert", "2"]).exits(0);
    assert_eq!(scratch.read("code.txt") + &scratch.read("app.db"), "bad\nrows\n");
}
