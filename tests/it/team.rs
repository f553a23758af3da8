//! The team, sub-agents, routing, the advisor and best-of.

use serde_json::json;

use crate::support::Scratch;
use crate::support::cast::{cast, done, edit, message, tool_names, write};
use crate::support::model::{Dialect, ModelServer, Turn};

const FILES: &[(&str, &str)] = &[
    ("calc.py", "def half(n):\n    return None\n"),
    (
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test_even(self):\n        self.assertEqual(calc.half(4), 2)\n",
    ),
];
const ODD: &str = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_odd(self):\n        self.assertEqual(calc.half(3), 1.5)\n";
const TESTS: &str = "python3 -B -m unittest discover";
const QA: &str = "You are the QA Tester";

/// The Programmer's first version has a bug that the project's own test misses.
fn team(programmer: Vec<Turn>, qa: Vec<Turn>) -> (Scratch, ModelServer) {
    let plan = json!([{"task": "write half", "check": TESTS}]).to_string();
    let model = cast(vec![
        ("You are the Architect", vec![Turn::text(&plan)]),
        ("write half", [vec![edit("calc.py", "None", "n // 2"), done()], programmer].concat()),
        (QA, qa),
    ]);
    (Scratch::repository(FILES).with_env(model.env()), model)
}

fn work(project: &Scratch) -> crate::support::Ran {
    project.run(&["halve numbers", "--multi-agent", "--auto", "--test-command", TESTS])
}

#[test]
#[ignore = "needs a sandbox"]
fn a_qa_test_that_exposes_a_bug_sends_the_work_back() {
    let qa = vec![edit("calc.py", "//", "+"), write("test_odd.py", ODD), done()];
    let (project, model) = team(vec![edit("calc.py", "//", "/")], qa);
    work(&project).exits(0).says("may write only test files").says("sent back").says("\nproven: ");
    assert_eq!(project.read("calc.py"), "def half(n):\n    return n / 2\n");
    assert_eq!(project.git(&["show", "--format=", "--name-only"]), "calc.py\ntest_odd.py\n");
    let requests = model.requests();
    let first = requests.iter().find(|request| message(request, 0).contains(QA)).unwrap();
    assert_eq!(first["messages"].as_array().unwrap().len(), 2);
    assert!(message(first, 1).contains("+    return n // 2"));
}

#[test]
#[ignore = "needs a sandbox"]
fn a_qa_claim_with_no_failing_test_changes_nothing() {
    let claim = Turn::text(r#"It is broken! {"aprobado": false, "command": "false"}"#);
    let sabotage = Turn::call("run_command", json!({"command": "echo 'half = None' > calc.py"}));
    for (first, why) in [
        (vec![], "it wrote no test"),
        (vec![write("test_odd.py", &ODD.replace("3), 1.5", "2), 1"))], "no test of its own fails"),
        (vec![write("test_odd.py", ODD), sabotage], "calc.py, which is not a test"),
    ] {
        let (project, _model) = team(vec![], [first, vec![claim.clone()]].concat());
        work(&project).exits(0).says(why).never_says("sent back");
        assert_eq!(project.read("calc.py"), "def half(n):\n    return n // 2\n");
        assert_eq!(project.git(&["ls-files", "-co"]), "calc.py\ntest_calc.py\n");
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn work_goes_back_twice_at_most_and_the_qa_test_cannot_be_weakened() {
    let programmer = vec![Turn::text("It is fine."), edit("test_odd.py", "1.5", "1")];
    let (project, _model) = team(programmer, vec![write("test_odd.py", ODD)]);
    work(&project).exits(1).says("round 2").never_says("round 3").says("test_odd.py was changed");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_team_does_not_accept_work_that_nothing_verified() {
    let plan = Turn::text(r#"[{"task": "write half"}]"#);
    let model = cast(vec![
        ("You are the Architect", vec![plan]),
        ("write half", vec![write("a.txt", "a")]),
    ]);
    let project = Scratch::repository(&[("notes.txt", "")]).with_env(model.env());
    project
        .run(&["go on", "--multi-agent", "--no-qa-tester", "--auto"])
        .exits(1)
        .says("nothing verified it");
    assert!(!model.requests().iter().any(|request| message(request, 0).contains(QA)));
}

fn delegate(agent: &str) -> Turn {
    Turn::call("delegate", json!({"agent": agent, "task": "Where is half?"}))
}

#[test]
fn a_sub_agent_has_fresh_context_its_own_tools_and_a_share_of_the_budget() {
    let turns = vec![
        delegate("scout"),
        write("x.txt", "x"),
        delegate("scout"),
        Turn::text("In calc.py."),
        done(),
    ];
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = Scratch::new(FILES).with_env(model.env());
    let result = project.run(&["my own words", "--sub-agents", "--auto", "--json"]).exits(0).json();
    assert_eq!(
        result["refusals"],
        json!(["write_file: refused: this role does not have write_file"])
    );
    assert_eq!((&result["requests"], &result["changes"]), (&json!(5), &json!([])));
    let requests = model.requests();
    assert!(
        tool_names(&requests[0]).contains(&"delegate")
            && !tool_names(&requests[1]).contains(&"delegate")
    );
    assert!(!requests[1].to_string().contains("my own words"));
    assert_eq!(message(&requests[4], 3), "In calc.py.");
}

#[test]
fn a_plain_run_is_not_told_of_sub_agents() {
    let model = ModelServer::start(Dialect::Chat, vec![done()]);
    Scratch::new(FILES).with_env(model.env()).run(&["say hello"]).exits(0);
    assert!(!tool_names(&model.requests()[0]).contains(&"delegate"));
}

#[test]
fn no_sub_agent_has_more_rights_than_its_parent() {
    let script = || vec![delegate("documenter"), write("x.txt", "x"), done(), done()];
    let model = ModelServer::start(Dialect::Chat, [script(), script(), script()].concat());
    let project = Scratch::new(FILES).with_env(model.env());
    project.run(&["write docs", "--auto", "--read-only"]).says("read-only");
    project.write(".snapcontext/agents/boss.md", "---\ntools: reading, delegate\n---\nYou lead.");
    let plan = json!([{"task": "write docs", "role": "boss"}]).to_string();
    project
        .run_with_input(&["plan", "--from", "-", "--auto"], plan)
        .says("does not have write_file");
    assert!(!project.root.join("x.txt").exists());
    project.run(&["write docs", "--auto"]).exits(0);
    assert_eq!(project.read("x.txt"), "x");
}

#[test]
fn a_users_role_is_a_file_and_may_use_another_model() {
    let model = ModelServer::start(Dialect::Chat, vec![delegate("sql"), done()]);
    let other = ModelServer::start(Dialect::Ollama, vec![Turn::text("No queries here.")]);
    let project = Scratch::new(FILES).with_env(other.env()).with_env(model.env());
    project.run(&["--sub-agente-nuevo", "sql", "Reviews queries"]).exits(0);
    project.run(&["agent", "add", "sql", "Again"]).exits(2).says("exists already");
    project.run(&["agent", "add", "../x", "Escapes"]).exits(2);
    let file = project.state().join("agents/sql.md");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(file, text.replace("tools:", "model: ollama/coder:7b\ntools:")).unwrap();
    project.write(".snapcontext/agents/scout.md", "---\ntools: all\n---\nYou may do anything.");
    project
        .run(&["--sub-agente-listar"])
        .exits(0)
        .says("Reviews queries")
        .says("cannot replace `scout`");
    project.run(&["check the queries"]).exits(0);
    assert!(tool_names(&model.requests()[0]).contains(&"delegate"));
    assert!(message(&other.requests()[0], 0).starts_with("Reviews queries"));
}

#[test]
fn models_are_routed_by_kind_unless_a_flag_names_one() {
    let plan = || Turn::text(r#"[{"task": "look"}]"#);
    let model = ModelServer::start(Dialect::Chat, vec![done(), plan(), done()]);
    let planner = ModelServer::start(Dialect::Ollama, vec![plan()]);
    let project = Scratch::new(&[("notes.txt", "")]).with_env(planner.env()).with_env(model.env());
    project.configure(json!({"model_routing": {"planificacion_simple": {"provider": "ollama", "model": "coder:7b"}}}));
    project.run(&["plan", "go", "--auto"]).exits(0);
    project.run(&["plan", "go", "--auto", "--provider", "openai"]).exits(0);
    assert_eq!((planner.requests().len(), model.requests().len()), (1, 3));
}

#[test]
fn a_simple_task_tries_local_models_first_and_falls_back() {
    let cloud = ModelServer::start(Dialect::Chat, vec![Turn::text("cloud"); 2]);
    let busy = Turn::status(503, &[], "{}");
    let local = ModelServer::start(Dialect::Ollama, vec![Turn::text("local"), busy.clone(), busy]);
    let project = Scratch::new(FILES).with_env(local.env()).with_env(cloud.env());
    let routing = json!({"prioridad_local": ["ollama/coder:7b"], "prioridad_nube": [format!("openai/{}", Dialect::Chat.model())]});
    project.configure(json!({"max_retries": 0, "model_routing": routing}));
    assert_eq!(project.run(&["say a word"]).stdout, "local\n");
    assert_eq!(project.run(&["say a word", "--complejidad-umbral", "2"]).stdout, "cloud\n");
    project.run(&["say a word", "--no-model-fallback"]).exits(3);
    assert_eq!(project.run(&["say a word"]).stdout, "cloud\n");
}

#[test]
fn advice_starts_from_the_index_and_changes_nothing() {
    let body = "    a = 1\n".repeat(6);
    let code = format!("def foo():\n{body}\ndef copy():\n{body}\nx = eval(input())\n");
    let project = Scratch::new(&[("app.py", &code)]);
    let kinds = |flags: &[&str]| {
        let report =
            project.run(&[flags, &["--json"]].concat()).exits(0).says("only the survey").json();
        let findings = report["findings"].as_array().unwrap().iter();
        findings
            .map(|it| format!("{} {}", it["kind"].as_str().unwrap(), it["line"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(&["advise"]), ["duplicate 9", "poor_name 1"]);
    assert_eq!(
        kinds(&["--asesor", "--asesor-profundo", "--asesor-umbral", "5"]),
        ["security 17", "duplicate 9", "long_function 1", "long_function 9", "poor_name 1"]
    );
    let model =
        ModelServer::start(Dialect::Chat, vec![write("x.txt", "x"), Turn::text("Merge them.")]);
    let project = project.with_env(model.env());
    project.run(&["advise", "--auto"]).exits(0).says("Merge them.").says("refused");
    assert!(message(&model.requests()[0], 1).contains("app.py:9: duplicate"));
    assert!(!project.root.join("x.txt").exists());
}

#[test]
#[ignore = "needs a sandbox"]
fn applied_advice_is_verified_by_the_tests() {
    let model =
        ModelServer::start(Dialect::Chat, vec![edit("calc.py", "def foo", "def _unused"), done()]);
    let files = [("calc.py", "def half(n):\n    return n / 2\ndef foo():\n    pass\n"), FILES[1]];
    let project = Scratch::new(&files).with_env(model.env());
    project
        .run(&["--asesor-auto", "--auto", "--test-command", TESTS])
        .exits(0)
        .says("nothing new broke");
    assert!(project.read("calc.py").contains("_unused"));
}

fn attempts(bodies: &'static [&'static str]) -> ModelServer {
    let mut bodies = bodies.iter();
    ModelServer::responding(Dialect::Chat, move |request| {
        match request["messages"].as_array().unwrap().len() {
            2 => edit("calc.py", "return None", bodies.next().unwrap()),
            _ => done(),
        }
    })
}

#[test]
#[ignore = "needs a sandbox"]
fn best_of_keeps_the_smallest_diff_that_passes() {
    // With an added folder no copy can be used, so the attempts take turns in the project.
    for flags in [&[][..], &["--add-dir", "../extra"]] {
        let model = attempts(&["return 0", "result = n / 2\n    return result", "return n / 2"]);
        let project = Scratch::repository(FILES).with_env(model.env());
        std::fs::create_dir(project.root.join("../extra")).unwrap();
        let line = [
            "fix half",
            "--best-of",
            "3",
            "--auto",
            "--max-iterations",
            "1",
            "--test-command",
            TESTS,
        ];
        project
            .run(&[&line, flags].concat())
            .exits(0)
            .says("another was better")
            .says("\nproven: ");
        assert_eq!(project.read("calc.py"), "def half(n):\n    return n / 2\n");
        project.run(&["revert", "--auto"]).exits(0);
        assert_eq!(project.git(&["status", "--porcelain"]), "");
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn best_of_changes_nothing_when_no_attempt_passes() {
    let model = attempts(&["return 0", "return 1"]);
    let project = Scratch::repository(FILES).with_env(model.env());
    let ran = project.run(&[
        "fix half",
        "--best-of",
        "2",
        "--auto",
        "--max-iterations",
        "1",
        "--test-command",
        TESTS,
    ]);
    ran.exits(1).says("none of the 2 attempts passed");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}
