//! Stored conversations, going on with them, and compaction.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

const NOTES: &[(&str, &str)] = &[("notes.txt", "colour: red\n")];
const WINDOW: usize = 16_000;

fn read_notes() -> Turn {
    Turn::call("read_file", json!({"path": "notes.txt"})).thinking("A private thought.")
}

fn converse(project: &Scratch, task: &str, answer: &str) -> String {
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text(answer)]);
    let result = project.run_on(&model, &[task, "--json"]).exits(0).json();
    result["conversation"].as_str().unwrap().to_owned()
}

fn only_transcript(project: &Scratch) -> PathBuf {
    let entries = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let own = entries(project.state().join("data")).find(|path| path.is_dir()).unwrap();
    entries(own.join("conversations")).next().unwrap()
}

#[test]
fn continue_replays_the_last_conversation_with_its_reasoning() {
    for dialect in [Dialect::Anthropic, Dialect::Responses, Dialect::DeepSeek] {
        let project = Scratch::new(NOTES);
        converse(&project, "an older question", "Older.");
        let turns = vec![read_notes(), Turn::text("It is red."), Turn::text("Rojo.")];
        let model = ModelServer::start(dialect, turns);
        project.run_on(&model, &["which colour?"]).exits(0);
        assert_eq!(
            project.run_on(&model, &["--continue", "in Spanish"]).exits(0).stdout,
            "Rojo.\n"
        );
        let sent = model.requests()[2].to_string();
        for kept in ["which colour?", "A private thought.", "It is red.", "in Spanish"] {
            assert!(sent.contains(kept), "{dialect:?} lost {kept}: {sent}");
        }
        assert!(!sent.contains("an older question"));
    }
}

#[cfg(unix)]
#[test]
fn after_a_kill_mid_tool_every_provider_accepts_the_conversation() {
    let project = Scratch::new(NOTES).with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    let waiting = Turn::call("run_command", json!({"command": "sleep 3; exit 9"}));
    let first = ModelServer::start(Dialect::Anthropic, vec![read_notes(), waiting]);
    let mut command = project.command(&["wait a while", "--auto", "--json"]);
    let mut child = command.envs(first.env()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains("sleep 3")).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    for dialect in Dialect::ALL {
        let model = ModelServer::start(dialect, vec![read_notes(), Turn::text("Going on.")]);
        project.run_on(&model, &["--continue", "go on"]).exits(0);
        assert!(model.requests()[0].to_string().contains("may or may not have taken effect"));
    }
}

#[test]
fn a_torn_record_is_skipped_and_a_newer_file_is_refused_untouched() {
    let project = Scratch::new(NOTES);
    let id = converse(&project, "which colour?", "It is red.");
    let (path, model) =
        (only_transcript(&project), ModelServer::start(Dialect::Chat, vec![Turn::text("Yes.")]));
    fs::write(&path, fs::read_to_string(&path).unwrap() + r#"{"message":{"assis"#).unwrap();
    project.run_on(&model, &["--resume", &id[..5], "sure?"]).exits(0).says("1 torn record");
    project.run(&["history", "export"]).exits(0).says("It is red.").says("sure?").says("Yes.");

    let newer = fs::read_to_string(&path).unwrap().replacen("\"version\":1", "\"version\":2", 1);
    fs::write(&path, &newer).unwrap();
    project.run_on(&model, &["--continue", "again"]).exits(1).says("a newer version wrote it");
    assert_eq!(fs::read_to_string(&path).unwrap(), newer);
}

#[test]
fn an_unknown_conversation_is_a_usage_error() {
    let project = Scratch::new(NOTES);
    project.run(&["--continue", "go on"]).exits(2).says("no conversation yet");
    let result = project.run(&["--resume", "../x", "go on", "--json"]).exits(2).json();
    assert!(result["error"].as_str().unwrap().contains("`../x`"));
}

#[test]
fn history_lists_searches_and_clears() {
    let project = Scratch::new(NOTES);
    converse(&project, "which colour?", "Crimson, really.");
    converse(&project, "¿cuántas líneas?", "Una.");
    let titles = |arguments: &[&str]| -> Vec<Value> {
        let listed = project.run(&[arguments, &["--json"]].concat()).exits(0).json();
        listed["conversations"].as_array().unwrap().iter().map(|it| it["title"].clone()).collect()
    };
    assert_eq!(titles(&["--historial"]), ["¿cuántas líneas?", "which colour?"]);
    assert_eq!(titles(&["history", "search", "CRIMSON"]), ["which colour?"]);
    project.run(&["--historial-limpiar"]).exits(0).says("deleted 2");
    assert!(titles(&["history"]).is_empty());
}

#[test]
fn a_key_is_never_stored() {
    let project = Scratch::new(NOTES);
    converse(&project, &format!("is {} my key?", ModelServer::KEY), ModelServer::KEY);
    assert!(!fs::read_to_string(only_transcript(&project)).unwrap().contains(ModelServer::KEY));
}

fn long_project() -> Scratch {
    let line = |n| format!("line {n} of a long log, with \"quotes\" and enough words to weigh\n");
    Scratch::new(&[NOTES[0], ("long.log", &(0..2000).map(line).collect::<String>())])
}

fn page(step: usize) -> Turn {
    Turn::call("read_file", json!({"path": "long.log", "offset": step + 1, "limit": 5 + step % 60}))
}

fn is_summary(request: &Value) -> bool {
    request["tools"].is_null()
}

#[test]
fn five_hundred_steps_fit_a_small_window_and_keep_the_first_instruction() {
    let mut step = 0;
    let model = ModelServer::responding(Dialect::Anthropic, move |request| {
        if is_summary(request) {
            return Turn::text("Read part of the log.");
        }
        step += 1;
        match step {
            1 => Turn::call("write_file", json!({"path": "tally.txt", "content": "0\n"})),
            500 => Turn::text("Finished."),
            _ => page(step).thinking("Next page."),
        }
    });
    let (project, window) = (long_project(), WINDOW.to_string());
    let task = "Read the whole log. Never mention turnips.";
    project
        .run_on(&model, &[task, "--auto", "--max-steps", "500", "--context-window", &window])
        .exits(0);

    let (summaries, steps): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(is_summary);
    assert_eq!(steps.len(), 500);
    assert!((1..50).contains(&summaries.len()), "{} summaries", summaries.len());
    // Three bytes a token is denser than any tokenizer makes of such text.
    assert!(steps.iter().chain(&summaries).all(|request| request.to_string().len() / 3 <= WINDOW));
    let last = steps[499].to_string();
    assert!(last.contains(task) && last.contains("Files changed so far: tally.txt"), "{last}");
    project.run(&["history", "export"]).exits(0).says("line 3 of a long log");
}

fn overflow() -> Turn {
    let error =
        json!({"code": "context_length_exceeded", "message": "too many tokens in the input"});
    Turn::status(400, &[], json!({"error": error}))
}

#[test]
fn an_overflow_error_drops_old_output_and_retries() {
    let mut turns: Vec<Turn> = (50..58).map(page).collect();
    turns.extend([overflow(), Turn::text("Done.")]);
    let model = ModelServer::start(Dialect::Chat, turns);
    long_project().run_on(&model, &["read it"]).exits(0).says("compacted");
    let sizes: Vec<usize> =
        model.requests().iter().map(|request| request.to_string().len()).collect();
    assert!(sizes[9] < sizes[8] * 3 / 4, "{sizes:?}");
}

#[test]
fn an_overflow_that_compaction_cannot_mend_ends_the_run() {
    let model = ModelServer::responding(Dialect::Chat, |_| overflow());
    long_project().run_on(&model, &["read it"]).exits(3);
    assert!(model.requests().len() <= 2);
}

#[test]
fn a_failed_summary_leaves_the_history_as_it_was() {
    let mut step = 0;
    let failing = ModelServer::responding(Dialect::Chat, move |request| {
        step += 1;
        match is_summary(request) {
            true => Turn::status(400, &[], json!({"error": {"message": "not today"}})),
            false => page(step).saying(&format!("Remark {step}. {}", "word ".repeat(300))),
        }
    });
    let project = long_project();
    project.run_on(&failing, &["read it", "--context-window", "8000"]).exits(3).says("not today");
    let roomy = ModelServer::start(Dialect::Chat, vec![Turn::text("Done.")]);
    project.run_on(&roomy, &["--continue", "go on"]).exits(0);
    assert!(roomy.requests()[0].to_string().contains("Remark 1. word"));
}

#[test]
fn the_model_is_told_of_a_revert() {
    let edit = json!({"path": "notes.txt", "old_string": "red", "new_string": "blue"});
    let turns = vec![Turn::call("edit_file", edit), Turn::text("Blue."), Turn::text("I see.")];
    let (project, model) = (Scratch::new(NOTES), ModelServer::start(Dialect::Chat, turns));
    project.run_on(&model, &["recolour", "--auto"]).exits(0);
    project.run(&["revert"]).exits(0);
    project.run_on(&model, &["--continue", "and now?"]).exits(0);
    assert!(model.requests()[2].to_string().contains("since reverted changes to notes.txt"));
}

/// Pages through the log with long remarks, so that only a summary makes room.
fn wordy(
    first: Turn,
    steps: usize,
    mut summary: impl FnMut() -> Turn + Send + 'static,
) -> ModelServer {
    let mut step = 0;
    ModelServer::responding(Dialect::Chat, move |request| {
        if is_summary(request) {
            return summary();
        }
        step += 1;
        match step {
            1 => first.clone(),
            _ if step < steps => page(step).saying(&"word ".repeat(600)),
            _ => Turn::text("Finished."),
        }
    })
}

fn gist() -> Turn {
    Turn::text("Read part of the log.")
}

fn in_window(model: &ModelServer, project: &Scratch, window: &str) -> Ran {
    project.run_on(model, &["read it", "--auto", "--candidates=0", "--context-window", window])
}

#[test]
fn instructions_met_on_the_way_load_once_and_outlast_compaction() {
    let project = long_project();
    project.write(".snapcontextignore", "paint\n");
    project.write("AGENTS.md", "Indent with tabs.");
    project.write("paint/AGENTS.md", "Colours are lower case.");
    project.write("node_modules/lib/AGENTS.md", "A stranger's rule.");
    let files = ["paint/deep/a.txt", "node_modules/lib/a.txt"];
    files.iter().for_each(|file| project.write(file, "a\n"));
    let reads = Turn::calls(files.map(|path| ("read_file", json!({"path": path}))));
    let model = wordy(reads, 14, gist);
    in_window(&model, &project, "8000").exits(0).says("instructions: paint/AGENTS.md");
    project.run_on(&model, &["--continue", "go on", "--candidates=0"]).exits(0);

    let (summaries, steps): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(is_summary);
    assert!(!summaries.is_empty() && !steps[0].to_string().contains("lower case"));
    for sent in steps[1..].iter().map(Value::to_string) {
        let counts = ["Indent with tabs.", "Colours are lower case.", "A stranger's rule."]
            .map(|rule| sent.matches(&format!("\\n\\n{rule}")).count());
        assert_eq!(counts, [1, 1, 0], "{sent}");
    }
}

#[test]
fn a_later_turn_adds_only_the_instructions_that_are_new() {
    let project = Scratch::new(&[("AGENTS.md", "Indent with tabs."), NOTES[0]]);
    converse(&project, "which colour?", "Red.");
    project.write("paint/AGENTS.md", "Colours are lower case.");
    project.write("paint/colour.py", "def colour():\n    return 'red'\n");
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Red."); 2]);
    for _ in 0..2 {
        project.run_on(&model, &["--continue", "and in paint/colour.py?"]).exits(0);
    }
    let sent = model.requests()[1].to_string();
    let counts = ["from AGENTS.md", "from paint/AGENTS.md"].map(|it| sent.matches(it).count());
    assert_eq!(counts, [1, 1], "{sent}");
}

#[test]
fn long_instructions_are_cut_with_a_warning_and_never_overflow_the_window() {
    let project = long_project();
    project.write("AGENTS.md", "Keep every line of the log in order.\n".repeat(1000));
    let model = wordy(page(0), 8, gist);
    let ran = in_window(&model, &project, "8000").exits(0);
    ran.says("AGENTS.md is long").says("instructions were shortened");
    assert!(model.requests().iter().all(|request| request.to_string().len() / 3 <= 8000));
}

#[test]
fn compactions_that_never_make_room_end_the_run() {
    let model = wordy(page(0), 30, gist);
    in_window(&model, &long_project(), "900").exits(1).says("cannot fit").says("--context-window");
    assert!(model.requests().len() < 8);
}

#[test]
fn the_retry_of_a_summary_is_shown() {
    let mut busy = Some(Turn::status(503, &[("retry-after-ms", "1")], "{}"));
    let model = wordy(page(0), 14, move || busy.take().unwrap_or_else(gist));
    in_window(&model, &long_project(), "8000")
        .exits(0)
        .says("HTTP 503")
        .never_says("part of the log");
}

#[cfg(unix)]
#[test]
fn an_interrupt_ends_the_wait_for_a_summary_and_keeps_the_history() {
    let waiting = wordy(read_notes(), 30, || Turn::status(429, &[("retry-after", "200")], "{}"));
    let project = long_project().with_env(waiting.env());
    let task = ["read it", "--json", "--candidates=0", "--context-window", "8000"];
    crate::agent_loop::signal_at(&project, &task, "retry", "INT");
    let roomy = ModelServer::start(Dialect::Chat, vec![Turn::text("Done.")]);
    project.run_on(&roomy, &["--continue", "go on", "--candidates=0"]).exits(0);
    let before = waiting.requests().into_iter().rfind(|request| !is_summary(request)).unwrap();
    let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
    assert!(messages(&roomy.requests()[0]).starts_with(&messages(&before)));
}

#[test]
fn a_smaller_model_gets_a_request_that_fits_and_the_meter_shows_it() {
    let (project, model) = (long_project(), wordy(page(0), 14, gist));
    in_window(&model, &project, "200000").exits(0).never_says("compacted");
    let smaller = ["--continue", "go on", "--json", "--candidates=0", "--context-window", "8000"];
    let events = project.run_on(&model, &smaller).exits(0).events();
    let meter = events.iter().rfind(|event| event["type"] == "context_use").unwrap();
    let shown: u64 = ["system", "tools", "history"].iter().flat_map(|it| meter[it].as_u64()).sum();
    let sent = model.requests().pop().unwrap().to_string().len() as u64;
    assert!(shown <= 6000 && (sent / 4..sent / 2).contains(&shown), "{shown} for {sent} bytes");
}

#[test]
#[cfg(unix)]
fn clearing_takes_a_yes_in_any_spelling() {
    for (typed, said) in [("Y", "deleted 1"), ("sí", "deleted 1"), ("yes but", "nothing was")] {
        let project = Scratch::new(NOTES);
        converse(&project, "a question", "An answer.");
        let command = project.command(&["history", "clear"]);
        let mut terminal = crate::support::terminal::Terminal::run(command);
        terminal.sees("[y/N]").write(&format!("{typed}\n")).sees(said);
        terminal.finish();
    }
}

#[test]
fn a_piped_chat_starts_no_editor() {
    let model = ModelServer::start(Dialect::Chat, Vec::new());
    let project = Scratch::new(NOTES).with_env(model.env()).with_env([("EDITOR", "touch opened")]);
    project.run_with_input(&["chat"], "/edit notes.txt\n").exits(2).says("needs a terminal");
    assert!(!project.root.join("opened").exists());
}

#[test]
fn instructions_that_are_not_text_are_reported_once() {
    let project = Scratch::new(NOTES);
    project.write("AGENTS.md", b"B\0e\0 \0b\0r\0i\0e\0f\0");
    let model = ModelServer::start(Dialect::Chat, vec![read_notes(), Turn::text("Red.")]);
    let said = project.run_on(&model, &["which colour?"]).exits(0).stderr;
    assert_eq!(said.matches("AGENTS.md is not used: line 1 is not text").count(), 1, "{said}");
}
