//! Plans: planning, execution, working copies and resuming.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::cast::{cast, done, edit, message, openings, write};
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch, Tmux};

const FILES: &[(&str, &str)] = &[("list.txt", "items: none\n"), ("notes.txt", "one\n")];
const ARCHITECT: &str = "You are the Architect";

fn project(model: &ModelServer) -> Scratch {
    Scratch::repository(FILES).with_env(model.env())
}

/// The task is "make ID", and it is done when ID.txt says "good".
fn step(id: &str, needs: &[&str]) -> Value {
    let check = format!("grep -q good {id}.txt");
    json!({"id": id, "task": format!("make {id}"), "depends_on": needs, "check": check})
}

fn good(id: &str) -> Vec<Turn> {
    vec![write(&format!("{id}.txt"), "good\n"), Turn::text(&format!("{id} is ready."))]
}

fn bad(id: &str) -> Vec<Turn> {
    vec![write(&format!("{id}.txt"), "bad\n"), write("debris/scrap.txt", "x\n"), done()]
}

fn saved(project: &Scratch, steps: Value) -> String {
    let file = project.home.join("plan.json");
    std::fs::write(&file, json!({"steps": steps}).to_string()).unwrap();
    file.to_str().unwrap().to_owned()
}

fn run(project: &Scratch, steps: Value, flags: &[&str]) -> Ran {
    let file = saved(project, steps);
    project.run(&[&["plan", "--from", &file, "--auto"], flags].concat())
}

fn subjects(project: &Scratch) -> Vec<String> {
    project.git(&["log", "--reverse", "--format=%s"]).lines().skip(1).map(String::from).collect()
}

fn states(result: &Value) -> Vec<&str> {
    result["steps"].as_array().unwrap().iter().map(|it| it["state"].as_str().unwrap()).collect()
}

fn holds(folder: &Path, name: &str) -> bool {
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name() == name || holds(&entry.path(), name))
}

#[test]
#[ignore = "needs a sandbox"]
fn a_diamond_with_a_step_that_fails_twice_ends_green_and_one_step_can_be_reverted() {
    for parallel in ["1", "3"] {
        let model = cast(vec![
            ("make a", good("a")),
            ("make b", good("b")),
            ("make c", [bad("c"), bad("c"), good("c")].concat()),
            ("make d", good("d")),
            ("make e", good("e")),
            ("make f", good("f")),
        ]);
        let project = project(&model);
        let steps = json!([
            step("a", &[]),
            step("b", &["a"]),
            step("c", &["a"]),
            step("d", &["b"]),
            step("e", &["c"]),
            step("f", &["d", "e"]),
        ]);
        let flags = ["--parallel", parallel, "--json", "--test-command", "cat [a-f].txt"];
        let result = run(&project, steps, &flags).exits(0).json();
        assert_eq!(
            (states(&result), &result["steps"][2]["attempts"]),
            (vec!["done"; 6], &json!(3))
        );
        assert_eq!(result["tests"]["verdict"]["validity"], "VALID");
        assert_eq!(result["tests"]["verdict"]["working_tree_clean"], true);
        assert_eq!(
            subjects(&project),
            ["a", "b", "c", "d", "e", "f"].map(|id| format!("step {id}: make {id}"))
        );
        assert_eq!(project.git(&["status", "--porcelain"]), "");
        assert!(!project.root.join("debris").exists());

        let retried = &openings(&model, "make c")[1];
        assert!(retried.contains("rolled back") && retried.contains("+bad"), "{retried}");
        let last = &openings(&model, "make f")[0];
        assert!(last.contains("d is ready.") && !last.contains("a is ready."), "{last}");

        project.run(&["revert", &result["steps"][2]["revert"].to_string(), "--auto"]).exits(0);
        assert_eq!(project.git(&["ls-files", "?.txt"]), "a.txt\nb.txt\nd.txt\ne.txt\nf.txt\n");
        project.run(&["revert", "--auto"]).exits(0);
        assert_eq!(project.git(&["ls-files", "-co"]), "list.txt\nnotes.txt\n");
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn a_step_that_never_passes_leaves_no_debris_and_the_summary_says_why() {
    for parallel in ["1", "2"] {
        let model =
            cast(vec![("make a", [bad("a"), bad("a"), bad("a")].concat()), ("make c", good("c"))]);
        let project = project(&model);
        let page = project.home.join("summary.md");
        std::fs::write(&page, "earlier\n").unwrap();
        let project = project.with_env([("GITHUB_STEP_SUMMARY", page.to_str().unwrap())]);
        let mut never = step("a", &[]);
        never["check"] = json!("touch left.txt; echo '<b>so wrong</b>' | cat; false");
        let steps = json!([never, step("b", &["a"]), step("c", &[])]);
        let result = run(&project, steps, &["--json", "--parallel", parallel]).exits(1).json();
        assert_eq!(states(&result), ["failed", "skipped", "done"]);
        assert_eq!(project.git(&["ls-files", "-co"]), "c.txt\nlist.txt\nnotes.txt\n");
        let page = std::fs::read_to_string(page).unwrap();
        for part in [
            "earlier\n## ",
            "after 3 attempt",
            r"\</b\>' \| cat",
            "    <b>so wrong",
            "depends on a",
            "**Cost:**",
        ] {
            assert!(page.contains(part), "{part} in {page}");
        }
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn parallel_steps_on_the_same_lines_lose_neither_change() {
    let model = cast(vec![
        // The first to start merges first, though it ends last.
        ("add pears", vec![edit("list.txt", "items:", "items: pears").after_keep_alives(5)]),
        (
            "add plums",
            vec![edit("list.txt", "none", "plums"), done(), edit("list.txt", "none", "plums")],
        ),
    ]);
    let project = project(&model);
    let steps =
        json!([{"task": "add pears"}, {"task": "add plums", "check": "grep plums list.txt"}]);
    run(&project, steps, &["--parallel", "2"])
        .exits(0)
        .says("redone on the merged tree")
        .says("only the steps' checks were run");
    assert_eq!(project.read("list.txt"), "items: pears plums\n");
    assert_eq!(subjects(&project), ["step 1: add pears", "step 2: add plums"]);
}

#[test]
#[ignore = "needs a sandbox"]
fn a_copy_has_uncommitted_work_dependencies_and_the_projects_path_but_no_secret() {
    let absolute = |project: &Scratch, name: &str| format!("{}/{name}", project.root.display());
    let project = Scratch::repository(&[
        (".gitignore", "node_modules/\n.env\n"),
        FILES[1],
        ("id_rsa", "hush\n"),
    ]);
    let model = cast(vec![
        ("make a", vec![write(&absolute(&project, "a.txt"), "good")]),
        ("make b", good("b")),
    ]);
    let project = project.with_env(model.env());
    for path in ["notes.txt", "new.txt", "node_modules/x/index.js"] {
        project.write(path, "mine\n");
    }
    project.write(".env", "TOKEN=hush\n");
    let check = |own: &str, other: &str| {
        format!(
            "set -e; test $PWD = {}; test -e {own}.txt; test ! -e {other}.txt; git status -s | grep 'M notes'; \
             for f in notes.txt new.txt node_modules/x/index.js; do grep mine $f; done; \
             if touch .git/x; then exit 1; fi; ! cat .env id_rsa | grep hush",
            project.root.display()
        )
    };
    let steps = json!([{"task": "make a", "check": check("a", "b")}, {"task": "make b", "check": check("b", "a")}]);
    run(&project, steps, &["--parallel", "2", "--debug"]).exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), " M notes.txt\n?? new.txt\n");
    assert!(!holds(&project.state(), "copies"));
}

#[test]
#[ignore = "needs a sandbox"]
fn a_rule_against_reading_holds_for_direct_commands_in_a_copy() {
    let look = Turn::call("run_command", json!({"command": "cat payroll.txt"}));
    let script = std::iter::once(look).chain(good("a")).collect();
    let model = cast(vec![("make a", script), ("make b", good("b"))]);
    let project = project(&model);
    project.write("payroll.txt", "decoy-4711\n");
    project.run(&["permissions", "deny", "read_file", "payroll.txt"]).exits(0);
    run(&project, json!([step("a", &[]), step("b", &[])]), &["--parallel", "2"]).exits(0);
    let sent = json!(model.requests()).to_string();
    assert!(sent.contains("cat payroll.txt") && !sent.contains("decoy-4711"), "{sent}");
}

/// Each step changes its own value, and its check wants that change and no other.
fn each_check_sees_only_its_step(project: Scratch, files: [&str; 2], values: &str) {
    let model = cast(vec![
        ("make a", vec![edit(files[0], "0", "1")]),
        ("make b", vec![edit(files[1], "0", "2")]),
    ]);
    let project = project.with_env(model.env());
    let check = |expected: &str| format!("{values} | grep -x '{expected}'");
    let steps = json!([
        {"task": "make a", "check": check("1 0")},
        {"task": "make b", "check": check("0 2")},
        {"task": "look", "depends_on": [1, 2], "check": check("1 2")},
        {"task": "look again", "depends_on": [1, 2], "check": check("1 2")},
    ]);
    let flags =
        ["--parallel", "2", "--max-iterations", "1", "--debug", "--test-command", &check("1 2")];
    run(&project, steps, &flags).exits(0).never_says("one piece at a time");
    assert_eq!(subjects(&project).len(), 2);
}

#[test]
#[ignore = "needs a sandbox, and pip with an index"]
fn with_an_editable_install_a_check_sees_only_its_own_step() {
    let project = Scratch::repository(&[
        ("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n"),
        ("src/shop/__init__.py", ""),
        ("src/shop/a.py", "A = 0\n"),
        ("src/shop/b.py", "B = 0\n"),
        (".gitignore", ".venv/\n*.egg-info/\n"),
    ]);
    let install = "python3 -m venv .venv && .venv/bin/pip install --quiet -e .";
    let mut shell = std::process::Command::new("sh");
    Ran::from(shell.args(["-c", install]).current_dir(&project.root).output().unwrap()).exits(0);
    let values = "cd /tmp && $OLDPWD/.venv/bin/python -c 'from shop import a, b; print(a.A, b.B)'";
    each_check_sees_only_its_step(project, ["src/shop/a.py", "src/shop/b.py"], values);
}

#[test]
#[ignore = "needs a sandbox and Cargo"]
fn with_cargo_a_check_sees_only_its_own_step() {
    let project = Scratch::repository(&[
        ("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("src/main.rs", "mod a;\nmod b;\nfn main() { println!(\"{} {}\", a::A, b::B) }\n"),
        ("src/a.rs", "pub const A: u8 = 0;\n"),
        ("src/b.rs", "pub const B: u8 = 0;\n"),
        (".gitignore", "/target\n"),
    ]);
    Ran::from(project.program("cargo").args(["build", "-q"]).output().unwrap()).exits(0);
    each_check_sees_only_its_step(project, ["src/a.rs", "src/b.rs"], "cargo run -q");
}

#[test]
#[ignore = "needs a sandbox"]
fn after_kill_9_or_ctrl_c_a_plan_resumes_to_the_same_tree() {
    for (signal, parallel) in [("-KILL", "1"), ("-KILL", "2"), ("-INT", "1"), ("-INT", "2")] {
        let halfway = vec![write("half.txt", "x\n"), Turn::text("Thinking on and on").stall()];
        let model = cast(vec![
            ("make a", good("a")),
            ("make b", [halfway, good("b")].concat()),
            ("make c", good("c")),
        ]);
        let project = project(&model);
        let file = saved(&project, json!([step("a", &[]), step("b", &[]), step("c", &["a", "b"])]));
        let mut command =
            project.command(&["plan", "--from", &file, "--auto", "--json", "--parallel", parallel]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let ended = lines.find(|line| {
            line.contains(r#""state":"done""#) || line.contains(r#""state":"failed""#)
        });
        assert!(ended.as_ref().is_some_and(|line| line.contains(r#""state":"done""#)), "{ended:?}");
        while model.requests().iter().filter(|it| message(it, 1).ends_with("make b")).count() < 2 {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        project.run(&["plan", "--resume", "--auto"]).exits(1).says("another plan is running");
        project.program("kill").args([signal, &child.id().to_string()]).status().unwrap();
        lines.for_each(drop);
        assert_eq!(child.wait().unwrap().code(), (signal == "-INT").then_some(130));
        assert_eq!(project.root.join("half.txt").exists(), (signal, parallel) == ("-KILL", "1"));

        project.run(&["plan", "--resume", "--auto"]).exits(0);
        assert_eq!(subjects(&project), ["step a: make a", "step b: make b", "step c: make c"]);
        assert_eq!(project.git(&["ls-files", "-co"]), "a.txt\nb.txt\nc.txt\nlist.txt\nnotes.txt\n");
        assert_eq!(openings(&model, "make a").len(), 1);
        assert!(!holds(&project.state(), "copies"));
        let kept = std::fs::read_dir(project.state().join("data")).unwrap().flatten();
        assert_eq!(kept.filter(|entry| entry.path().is_dir()).count(), 1, "only the project's");
    }
}

#[test]
#[ignore = "needs a sandbox; slow"]
fn slow_a_plan_killed_at_any_moment_resumes_to_the_same_tree() {
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..40 {
        let model = ModelServer::responding(Dialect::Chat, |request| {
            let id = message(request, 1).pop().unwrap();
            let is_first = request["messages"].as_array().unwrap().len() == 2;
            if is_first { write(&format!("{id}.txt"), "good\n") } else { done() }
        });
        let project = project(&model);
        let steps =
            json!([{"task": "make a"}, {"task": "make b"}, {"task": "make c"}, {"task": "make d"}]);
        let file = saved(&project, steps);
        let parallel = (1 + round % 2).to_string();
        let mut command = project.command(&[
            "plan",
            "--from",
            &file,
            "--auto",
            "--json",
            "--parallel",
            &parallel,
        ]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        lines.by_ref().filter(|line| line.contains(r#""type":"reply""#)).nth(random.usize(0..8));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(0..40_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        project.run(&["plan", "--resume", "--auto"]).exits(0);
        assert_eq!((subjects(&project).len(), project.git(&["status", "-s"])), (4, String::new()));
    }
}

#[test]
fn an_outage_exits_3_and_the_budget_spans_the_resumed_plan() {
    let outage = vec![write("half.txt", "x\n"), Turn::status(401, &[], "{}")];
    let model = cast(vec![("make a", good("a")), ("make b", [outage, good("b")].concat())]);
    let project = project(&model);
    let steps = json!([{"task": "make a"}, {"task": "make b"}]);
    run(&project, steps, &["--max-steps", "4"]).exits(3).says("plan --resume");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.run(&["plan", "--resume", "--auto"]).exits(1).says("step limit of 4");
    project.run(&["plan", "--resume", "--auto", "--max-steps", "9"]).exits(0).says("2 of 2");
    assert_eq!(openings(&model, "make a").len(), 1);
}

#[test]
#[ignore = "needs a sandbox"]
fn a_rate_limit_holds_back_every_worker() {
    let times = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let (noted, mut waiting) = (times.clone(), 0);
    let model = ModelServer::responding(Dialect::Chat, move |request| {
        noted.lock().unwrap().push(std::time::Instant::now());
        waiting += 1;
        match waiting {
            1 => Turn::call("read_file", json!({"path": "notes.txt"})).after_keep_alives(20),
            2 if request["messages"].as_array().unwrap().len() == 2 => {
                Turn::status(429, &[("retry-after", "4")], "{}")
            }
            _ => done(),
        }
    });
    run(&project(&model), json!([{"task": "a"}, {"task": "b"}]), &["--parallel", "2"]).exits(0);
    let times = times.lock().unwrap();
    assert!(times[2..].iter().all(|time| (*time - times[1]).as_secs() >= 4), "{times:?}");
}

#[test]
fn the_planner_is_read_only_a_bad_plan_is_repaired_and_ci_needs_no_git_identity() {
    let plan = |needs: &[&str]| {
        let steps = json!({"steps": [{"id": "a", "task": "make a", "depends_on": needs}]});
        Turn::text(&format!("Here it is:\n```json\n{steps}\n```"))
    };
    let model = cast(vec![
        (ARCHITECT, vec![write("x.txt", "x"), plan(&["a"]), plan(&[])]),
        ("make a", good("a")),
    ]);
    let origin = Scratch::repository(FILES);
    origin.git(&["commit", "--allow-empty", "-m", "Second"]);
    let project = Scratch::new(&[]).with_env(model.env());
    project.git(&["clone", "--depth", "1", &format!("file://{}", origin.root.display()), "."]);
    project.git(&["checkout", "--detach"]);
    let ran = project.run(&["--plan", "build it", "--local", "--no-confirmar", "--auto"]).exits(0);
    ran.says("this role does not have write_file").says("cycle: a -> a").says("└─ a: make a");
    assert_eq!(subjects(&project), ["step a: make a"]);
    assert!(!project.root.join("x.txt").exists());
    assert!(!model.requests()[0]["tools"].to_string().contains("edit_file"));
    assert!(openings(&model, "make a")[0].contains("build it"));
}

#[test]
fn local_with_no_model_says_so() {
    let ran =
        Scratch::new(FILES).run(&["--plan", "build it", "--local", "--no-confirmar", "--auto"]);
    ran.exits(2).says("ollama serve");
}

#[test]
fn a_plan_is_saved_for_review_and_never_runs_unapproved() {
    let plan = Turn::text(r#"{"steps": [{"task": "make a"}]}"#);
    let model = cast(vec![(ARCHITECT, vec![plan; 2]), ("make a", good("a"))]);
    let project = project(&model);
    project.run(&["plan", "build it"]).exits(1).says("needs approval").says("--resume --auto");
    project.run(&["plan", "build it", "--save", "../plan.json"]).exits(0);
    project.run(&["plan", "--from", "../plan.json", "--preview"]).exits(0).says("1: make a");
    assert_eq!(model.requests().len(), 2);
    project.run(&["plan", "--from", "../plan.json", "--auto", "--no-git-commit"]).exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? a.txt\n");
    project.run(&["plan", "--from", "notes.txt"]).exits(2).says("not valid JSON");
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_a_plan_can_be_revised_edited_and_accepted() {
    let plan = |task: &str| Turn::text(&json!([{"task": task}]).to_string());
    let model =
        cast(vec![(ARCHITECT, vec![plan("make a"), plan("make b")]), ("make c", good("c"))]);
    let project = project(&model).with_env([("EDITOR", "sed -i s/make.b/make\\ c/")]);
    let terminal = Tmux::shell(&project, (200, 80));
    terminal.say("snapcontext plan build --no-confirm; echo ended $?");
    terminal.sees("1: make a").say("use b instead").sees("1: make b").say("e");
    terminal.sees("1: make c").say("y").sees("ended 0");
    assert_eq!(subjects(&project), ["step 1: make c"]);
}

#[test]
#[ignore = "needs a sandbox"]
fn the_originals_steps_conditions_and_variables_work() {
    let model = cast(vec![("make a", good("a"))]);
    let project = project(&model);
    let steps = json!([
        {"descripcion": "read", "accion": "mcp", "herramienta": "read_file", "args": {"path": "notes.txt"}, "variable": "n"},
        {"descripcion": "copy", "accion": "ejecutar", "comando": "echo {{n}} > copy.txt", "dependencias": [1]},
        {"descripcion": "make a", "accion": "editar", "archivos": ["a.txt"], "comando": "", "condicion": "archivo_contiene('copy.txt', 'one')"},
        {"descripcion": "never", "accion": "editar", "condicion": "pasos[2].resultado == 'fallo'"},
        {"descripcion": "ask", "accion": "consultar", "condicion": "comando_exito(test -e a.txt)"},
    ]);
    let result = run(&project, steps, &["--json"]).exits(0).json();
    assert_eq!(states(&result), ["done", "done", "done", "skipped", "done"]);
    assert_eq!(subjects(&project), ["step 2: copy", "step 3: make a"]);
}

#[test]
#[ignore = "needs a sandbox"]
fn saved_permissions_and_commit_hooks_are_obeyed() {
    for parallel in ["1", "2"] {
        let model = cast(vec![("make a", good("a")), ("make b", [bad("b"), good("b")].concat())]);
        let project = project(&model);
        project.write(".git/hooks/pre-commit", "#!/bin/sh\n! grep bad b.txt\n");
        project.program("chmod").args(["+x", ".git/hooks/pre-commit"]).status().unwrap();
        project.run(&["permissions", "deny", "write_file", "a.txt"]).exits(0);
        let steps = json!([{"task": "make a"}, {"task": "make b"}]);
        run(&project, steps, &["--parallel", parallel])
            .exits(1)
            .says("changes were refused")
            .says("hook refused");
        assert_eq!(project.git(&["ls-files", "-co"]), "b.txt\nlist.txt\nnotes.txt\n");
        assert_eq!(subjects(&project), ["step 2: make b"]);
    }
}

#[test]
fn without_a_sandbox_to_mount_copies_the_steps_run_serially() {
    let model = cast(vec![("make a", good("a")), ("make b", good("b"))]);
    let project = Scratch::new(FILES).with_env(model.env());
    let steps = json!([{"task": "make a"}, {"task": "make b"}]);
    run(&project, steps, &["--paralelo", "2", "--no-sandbox"]).exits(0).says("one piece at a time");
    assert_eq!(project.read("a.txt") + &project.read("b.txt"), "good\ngood\n");
}
