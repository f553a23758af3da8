//! How a run chooses its first code: the wait for the index, the model's help, and `--expert`.

use std::fs::File;

use serde_json::json;

use crate::indexing::{index_folder, ranked};
use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

const VAGUE: &str = "Das Walross hungert";

/// Too large to be sent whole.
fn zoo(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = Scratch::new(&[("feeding.py", "def feed_walrus():\n    return 'herring'\n")]);
    for number in 0..8 {
        project.write(&format!("pen{number}.py"), "gate = 'closed'\n".repeat(300));
    }
    (project.with_env(model.env()), model)
}

#[test]
fn a_sure_ranking_asks_no_model() {
    let (project, model) = zoo(vec![Turn::text("Done.")]);
    project.run(&["--auto", "feed the walrus"]).exits(0);
    let [request] = &model.requests()[..] else { panic!("more than one request") };
    assert!(request.to_string().contains("herring"));
}

#[test]
fn an_unsure_ranking_is_helped_by_a_request_without_tools() {
    for choice in [json!({"files": ["feeding.py", "../outside"]}), json!({"words": ["walrus"]})] {
        let (project, model) =
            zoo(vec![Turn::text(&format!("```json\n{choice}\n```")), Turn::text("Done.")]);
        let events = project.run(&["--auto", "--json", VAGUE]).exits(0).events();
        let requests = model.requests();
        assert!(
            requests[0].get("tools").is_none() && requests[0].to_string().contains("feeding.py")
        );
        assert!(
            !requests[0].to_string().contains("herring")
                && requests[1].to_string().contains("herring")
        );
        assert_eq!(events.last().unwrap()["requests"], 2);
    }
}

#[test]
fn a_fallback_during_the_help_is_announced() {
    let (project, _busy) = zoo(vec![Turn::status(503, &[], "{}")]);
    let spare = ModelServer::start(Dialect::Ollama, vec![Turn::text("{}"), Turn::text("Done.")]);
    let project = project.with_env([("OLLAMA_HOST", spare.base_url())]);
    project.configure(json!({"fallback_models": ["ollama/coder:7b"], "max_retries": 0}));
    project.run(&["--auto", VAGUE]).exits(0).says("falling back to ollama/coder:7b");
}

#[test]
fn the_first_request_shrinks_with_the_window() {
    let (project, model) = zoo(vec![Turn::text("Done."); 2]);
    for window in ["200000", "5000"] {
        project
            .run(&["is each gate closed?", "--candidates=0", "--context-window", window])
            .exits(0);
    }
    let sizes: Vec<usize> = model.requests().iter().map(|it| it.to_string().len() / 4).collect();
    assert!(sizes[0] <= 6000 && sizes[1] <= 2500 && sizes[1] < sizes[0], "{sizes:?}");
}

#[test]
fn useless_help_is_harmless() {
    let (project, _model) = zoo(vec![Turn::text("} no idea {"), Turn::text("Done.")]);
    project.run(&["--auto", VAGUE]).exits(0).says("Done.");
}

#[test]
fn help_is_not_asked_for_when_it_is_ruled_out() {
    for (flag, requests) in [("--local", 1), ("--candidatos=0", 1), ("--preview", 0)] {
        let (project, model) = zoo(vec![Turn::text("Done.")]);
        project.run(&["--auto", flag, VAGUE]).exits(0);
        assert_eq!(model.requests().len(), requests, "{flag}");
    }
}

#[test]
fn a_run_goes_on_with_plain_matching_while_the_index_is_busy() {
    let (project, model) = zoo(vec![Turn::text("Done.")]);
    ranked(&project, "gate");
    let lock = File::open(index_folder(&project).join("lock")).unwrap();
    lock.lock().unwrap();
    project.write("feeding.py", "def feed_walrus():\n    return 'mackerel'\n");
    project.run(&["--auto", "feed the walrus"]).exits(0).says("plain matching");
    assert!(model.requests()[0].to_string().contains("mackerel"));
}

#[test]
fn expert_says_when_there_is_nobody_to_ask() {
    let (project, _model) = zoo(Vec::new());
    project.run(&["review", "feed the walrus"]).exits(0).says("nobody to ask").says("herring");
}

#[cfg(unix)]
#[test]
fn expert_edits_the_selection_on_a_terminal() {
    let project = Scratch::new(&[("a.py", "walrus = 'herring'\n"), ("b.py", "otter = 'clam'\n")]);
    let mut terminal =
        crate::support::terminal::Terminal::run(project.command(&["review", "walrus"]));
    terminal.sees("[n]o").write("n -1 +b.py +nope.py\n").sees("[n]o").write("y\n");
    let shown = terminal.finish();
    assert!(shown.contains("nope.py is not a text file") && shown.contains("clam"), "{shown}");
    assert!(!shown.contains("herring"), "{shown}");
}
