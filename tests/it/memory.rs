//! Memory, its inbox, skills and the curator.

use std::fs;
use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

const TAX: &str =
    "def round_tax(amount):\n    return int(amount)\n\n\ndef tax_rate():\n    return 21\n";
const SHOP: &[(&str, &str)] =
    &[("shop/tax.py", TAX), ("shop/banner.py", "def banner():\n    return 'Welcome'\n")];
const DECISION: &str = "round_tax truncates on purpose, as the ministry demands";
const SKILL: (&str, &str) = (
    ".claude/skills/release/SKILL.md",
    "\u{feff}---\r\nname: release\r\ndescription: Use when: cutting a release\r\n---\r\nBump the version.\r\n",
);

fn memory(project: &Scratch, arguments: &[&str]) -> Value {
    project.run(&[&["memory"], arguments, &["--json"]].concat()).exits(0).json()
}

fn texts(report: &Value) -> Vec<&str> {
    report["memories"].as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap()).collect()
}

fn prompt(project: &Scratch, task: &str) -> String {
    project.run(&[task, "--preview"]).exits(0).stdout
}

/// A test loop that changes nothing is not done.
fn a_change(project: &Scratch) -> Turn {
    let path = format!("note{}.md", project.root.read_dir().unwrap().count());
    Turn::call("write_file", json!({"path": path, "content": "Done.\n"}))
}

fn play(project: &Scratch, turns: Vec<Turn>, flags: &[&str]) -> Ran {
    let model = ModelServer::start(Dialect::Chat, turns);
    let mut command = project.command(&[&["do the chore", "--auto"], flags].concat());
    command
        .envs(model.env())
        .env("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")
        .output()
        .unwrap()
        .into()
}

#[test]
fn a_proposal_counts_once_accepted_and_only_where_it_applies_until_its_code_is_gone() {
    let project = Scratch::new(SHOP);
    let turns = vec![Turn::call("remember", json!({"text": DECISION})), Turn::text("Noted.")];
    play(&project, turns, &[]).exits(0).says("awaits your review");
    assert!(!prompt(&project, "tax amounts are off by one").contains("ministry"));

    let id = memory(&project, &["review"])["memories"][0]["id"].to_string();
    memory(&project, &["review", "--accept", &id]);
    assert_eq!(memory(&project, &["review", "--audit"])["audit"][0]["reviewer"], "cli");
    project.run(&["memory", "review", "--reject", &id]).exits(1).says("nothing was applied");
    assert!(prompt(&project, "tax amounts are off by one").contains(&format!("{DECISION}\n")));
    assert!(!prompt(&project, "change the welcome banner").contains("ministry"));

    project.write("shop/tax.py", TAX.replace("21", "19"));
    assert!(memory(&project, &["list"])["memories"][0]["stale"].is_null());
    project.write("shop/tax.py", TAX.replace("int(", "round("));
    project.run(&["memory"]).says("STALE: round_tax in shop/tax.py has changed");
    memory(&project, &["edit", &id]);
    project.run(&["memory"]).never_says("STALE");
    project.write("shop/tax.py", "def tax_rate():\n    return 21\n");
    assert!(prompt(&project, "the tax rate is wrong").contains("round_tax in shop/tax.py is gone"));
    assert_eq!(memory(&project, &["curator", "run"])["retired"][0][0].to_string(), id);
    assert!(!prompt(&project, "the tax rate is wrong").contains("ministry"));
}

#[test]
fn memory_is_per_project_bounded_and_can_be_deleted() {
    let project = Scratch::new(SHOP);
    let id = memory(&project, &["add", "Deploys go through the canary first"])["id"].to_string();
    memory(&project, &["add", "Answer briefly", "--kind", "preference", "--scope", "user"]);
    assert_eq!(texts(&memory(&project, &["list", "--directory", "shop"])), ["Answer briefly"]);
    assert_eq!(texts(&memory(&project, &["search", "deploying"])).len(), 1);
    assert!(prompt(&project, "anything").contains("Answer briefly"));
    project.run(&["anything", "--preview", "--no-memory"]).never_says("Answer briefly");
    project.run(&["memory", "forget", &id, "999"]).exits(1).says("no memory 999");
    memory(&project, &["forget", &id]);
    assert!(texts(&memory(&project, &["search", "canary"])).is_empty());

    let many: String = (0..200)
        .map(|n| format!("## preference\nStanding rule {n} {}\n", "word ".repeat(40)))
        .collect();
    project.run_with_input(&["memory", "import", "-"], many).exits(0).says("imported 200");
    assert!((1..15).contains(&prompt(&project, "anything").matches("Standing rule").count()));
}

#[test]
fn duplicates_and_secrets_are_not_stored() {
    let project = Scratch::new(SHOP).with_env([("OPENAI_API_KEY", ModelServer::KEY)]);
    memory(&project, &["add", "We use tabs in the Makefiles."]);
    assert_eq!(memory(&project, &["add", "use tabs in makefiles"])["stored"], false);
    let secret = format!("the key is {}", ModelServer::KEY);
    project
        .run(&["memory", "add", &secret])
        .exits(1)
        .says("holds a key")
        .never_says(ModelServer::KEY);
    project.run(&["memory", "add", "x", "--about", "absent.py"]).exits(2).says("absent.py");
    assert_eq!(texts(&memory(&project, &["list", "--all"])).len(), 1);
}

#[test]
fn spanish_and_japanese_are_found() {
    let project = Scratch::new(SHOP);
    let notes = ["La facturación se cierra cada viernes", "ユーザー認証はトークンで行う"];
    notes.iter().for_each(|text| drop(memory(&project, &["add", text])));
    assert_eq!(texts(&memory(&project, &["search", "facturacion"])), notes[..1]);
    assert_eq!(texts(&memory(&project, &["search", "認証の方法"])), notes[1..]);
}

#[test]
fn an_export_carries_memories_and_their_anchors_to_another_machine() {
    let (ours, theirs) = (Scratch::new(SHOP), Scratch::new(SHOP));
    memory(&ours, &["add", &format!("{DECISION}\n## not a heading"), "--kind", "decision"]);
    let exported = ours.run(&["memory", "export"]).exits(0).stdout;
    theirs.write("team.md", exported.replace('\n', "\r\n"));
    assert_eq!(memory(&theirs, &["import", "team.md"])["imported"], 1);
    assert_eq!(memory(&theirs, &["import", "team.md"])["duplicates"], 1);
    assert_eq!(theirs.run(&["memory", "export"]).stdout, exported);
    theirs.write("bad.md", "## fact\nFine.\n\n## decison\nTypo.\n");
    theirs.run(&["memory", "import", "bad.md"]).exits(2).says("line 4").says("decision");
    assert_eq!(texts(&memory(&theirs, &["list"])).len(), 1);
}

#[test]
fn the_python_tools_history_and_memory_are_imported_once() {
    let project = Scratch::new(SHOP);
    project.configure("{}");
    let history =
        json!([{"fecha": "2026-01-02", "consulta": "arregla el login", "resultado": "éxito"}]);
    fs::write(project.state().join("historial.json"), history.to_string()).unwrap();
    let rules =
        "CREATE TABLE reglas (patron, accion); INSERT INTO reglas VALUES ('new model', 'migrate')";
    rusqlite::Connection::open(project.state().join("memoria.db"))
        .unwrap()
        .execute_batch(rules)
        .unwrap();
    let listed = memory(&project, &["list"]);
    assert_eq!(texts(&listed), ["new model: migrate"]);
    assert_eq!(
        texts(&memory(&project, &["list", "--kind", "run"])),
        ["arregla el login (2026-01-02)"]
    );
    memory(&project, &["forget", &listed["memories"][0]["id"].to_string()]);
    assert!(texts(&memory(&project, &["list"])).is_empty());
}

#[test]
fn a_damaged_store_is_set_aside_and_a_newer_one_is_left_alone() {
    let project = Scratch::new(SHOP);
    memory(&project, &["add", "first"]);
    let (folder, junk) = (project.state().join("data"), "not a database ".repeat(100));
    let path = folder.join("memory.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let newer = fs::read(&path).unwrap();
    project.run(&["memory", "add", "second"]).exits(1).says("newer version");
    project.run(&["a task", "--preview"]).exits(0).says("going on without memory");
    assert_eq!(fs::read(&path).unwrap(), newer);

    fs::write(&path, &junk).unwrap();
    project.run(&["memory", "add", "third"]).exits(0).says("set aside");
    let mut kept =
        fs::read_dir(folder).unwrap().map(|entry| fs::read_to_string(entry.unwrap().path()));
    assert!(kept.any(|content| content.is_ok_and(|content| content == junk)));
}

#[test]
fn repair_sets_a_damaged_store_aside_and_keeps_a_sound_one() {
    let project = Scratch::new(SHOP);
    project.run(&["memory", "add", "prices are in cents"]).exits(0);
    project.run(&["--reparar"]).says("was checked").never_says("set aside");
    project.run(&["memory", "list"]).says("prices are in cents");

    fs::write(project.state().join("data/memory.db"), "not a database ".repeat(500)).unwrap();
    project.run(&["doctor", "--repair"]).says("set aside");
}

#[test]
fn eight_writers_with_kills_among_them_lose_no_acknowledged_write() {
    let project = Scratch::new(SHOP);
    let writer = |writer: u64| {
        let mut random = fastrand::Rng::with_seed(writer);
        let attempt = |round| {
            let text = format!("writer {writer} round {round}");
            let mut command = project.command(&["memory", "add", &text, "--scope", "user"]);
            let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
            if round % 2 == 1 {
                std::thread::sleep(Duration::from_millis(random.u64(..60)));
                child.kill().unwrap();
            }
            let mut said = String::new();
            child.stdout.take().unwrap().read_to_string(&mut said).unwrap();
            assert!(child.wait().unwrap().success() || round % 2 == 1);
            said.contains("stored").then_some(text)
        };
        (0..8).filter_map(attempt).collect::<Vec<_>>()
    };
    let acknowledged: Vec<String> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|number| scope.spawn(move || writer(number))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let listed = memory(&project, &["list", "--limit", "100"]);
    assert!(
        acknowledged.len() >= 32
            && acknowledged.iter().all(|it| texts(&listed).contains(&it.as_str()))
    );
}

#[test]
fn a_skill_is_listed_loaded_on_demand_and_retired_when_it_keeps_failing() {
    let project = Scratch::new(&[SKILL, (".env", "decoy=1")]);
    let listed = prompt(&project, "do the chore");
    assert!(listed.contains("- release: Use when: cutting a release\n"), "{listed}");
    project.tool("load_skill", json!({"name": "release"})).exits(0).says("Bump the version.");
    project
        .tool("load_skill", json!({"name": "release", "file": "../../../.env"}))
        .exits(1)
        .never_says("decoy");
    for command in ["true", "false", "false"] {
        let load = Turn::call("load_skill", json!({"name": "release"}));
        let turns = vec![load, a_change(&project), Turn::text("Done.")];
        play(&project, turns, &["--test-command", command, "--max-iterations", "1"]);
    }
    project.run(&["--skills"]).exits(0).says("1 passed, 2 failed");
    assert_eq!(memory(&project, &["curator", "ejecutar"])["retired_skills"], json!(["release"]));
    assert!(!prompt(&project, "do the chore").contains("- release:"));
}

#[test]
fn only_a_verified_run_can_propose_a_skill() {
    let project = Scratch::new(SHOP);
    for (command, pending) in [("false", 0), ("true", 1)] {
        let skill = json!({"skill": "add-tax", "text": "When adding a tax\n1. Edit shop/tax.py"});
        let turns = vec![Turn::call("remember", skill), a_change(&project), Turn::text("Done.")];
        play(&project, turns, &["--test-command", command, "--max-iterations", "1"]);
        assert_eq!(texts(&memory(&project, &["review"])).len(), pending);
    }
    let id = memory(&project, &["review"])["memories"][0]["id"].to_string();
    memory(&project, &["review", "--accept", &id]);
    assert!(prompt(&project, "a new tax").contains("- add-tax: When adding a tax\n"));
    assert_eq!(texts(&memory(&project, &["list", "--kind", "run"])).len(), 2);
}

#[test]
fn the_curator_merges_twins_and_only_proposes_changes_to_instructions() {
    let own = "# Shop\r\n\r\nBe kind.\r\n";
    let project = Scratch::new(&[("AGENTS.md", own)]);
    let rule = "Keep prices in cents";
    let ids = [rule, "placeholder"]
        .map(|text| memory(&project, &["add", text, "--kind", "decision"])["id"].clone());
    memory(&project, &["edit", &ids[1].to_string(), rule]);
    let report = memory(&project, &["curator", "run"]);
    assert_eq!(report["merged"], json!([ids]));
    assert!(report["proposal"].as_str().unwrap().contains("+- Keep prices in cents"));
    assert_eq!(project.read("AGENTS.md"), own);
    project.run(&["--inyectar-reglas"]).exits(0);
    assert_eq!(project.read("AGENTS.md"), format!("{own}\r\n## Learned rules\r\n\r\n- {rule}\r\n"));
    project.run(&["memory", "inject-rules"]).exits(0).says("no rule to add");
    assert_eq!(project.run(&["curador", "desactivar", "--json"]).json()["enabled"], false);
}

#[test]
fn the_daemon_tidies_each_round_unless_the_curator_is_disabled() {
    let project = Scratch::new(SHOP);
    project.run(&["memory", "daemon", "--interval", "0"]).exits(2).says("positive");
    memory(&project, &["add", DECISION]);
    memory(&project, &["curator", "disable"]);
    project.write("shop/tax.py", "");
    let mut daemon = project.command(&["--daemon", "--daemon-intervalo", "0.00002"]);
    let mut daemon = daemon.stdout(Stdio::null()).spawn().unwrap();
    std::thread::sleep(Duration::from_millis(500));
    let while_disabled = texts(&memory(&project, &["list"])).len();
    memory(&project, &["curator", "enable"]);
    let is_tidied = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        texts(&memory(&project, &["list"])).is_empty()
    });
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    assert_eq!((while_disabled, is_tidied), (1, true));
}

#[test]
fn init_claude_drafts_with_or_without_a_model_and_never_overwrites() {
    let project =
        Scratch::new(&[SHOP[0], ("setup.py", ""), ("README.md", "# Shop\n\nSells hats.\n")]);
    project.run(&["--init-claude"]).exits(0).says("from the index alone");
    let draft = project.read("CLAUDE.md");
    assert!(
        ["Sells hats.", "`round_tax`", "unittest"].iter().all(|part| draft.contains(part)),
        "{draft}"
    );

    let busy =
        Turn::status(429, &[("retry-after", "0")], json!({"error": {"message": "too busy"}}));
    let model = ModelServer::start(Dialect::Chat, vec![busy, Turn::text("```md\n# Polished\n```")]);
    let project = project.with_env(model.env());
    project
        .run(&["init", "--memory"])
        .exits(0)
        .says("too busy")
        .says("# Polished\n")
        .never_says("```");
    assert_eq!(project.read("CLAUDE.md"), draft);
}
