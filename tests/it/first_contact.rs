//! What a newcomer tries first: help, the demo, a preview, doctor, and the old spellings.

use serde_json::{Value, json};

use crate::support::Scratch;

const CALC: &[(&str, &str)] = &[("calc.py", "def add(a, b):\n    return a - b\n")];

#[test]
fn help_fits_on_a_screen_even_with_broken_settings() {
    let project = Scratch::new(&[]);
    project.configure("{");
    let help = project.run(&["--help"]).exits(0).says("--test-loop").stdout;
    assert!(help.lines().count() <= 24, "{help}");
    assert!(help.lines().all(|line| line.chars().count() <= 80), "{help}");
    project.run(&["--version"]).exits(0).says(env!("CARGO_PKG_VERSION"));
    project.run(&["run", "--help"]).exits(0).says("--max-iterations");
}

#[test]
fn the_demo_needs_no_key_and_no_program_and_leaves_nothing() {
    let project = Scratch::new(&[]).with_env([("PATH", "/nonexistent")]);
    project.run(&["--demo"]).exits(0).says("scripted").says("refuted: ").says("\nproven: ");
    let events = project.run(&["demo", "--json"]).exits(0).events();
    let of_type = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let failed: Vec<&Value> = of_type("tests").map(|run| &run["counts"]["failed"]).collect();
    assert_eq!(failed, [2, 0, 0]);
    assert!(
        of_type("context").any(|event| event["files"].to_string().contains("shop/shipping.py"))
    );
    for folder in [&project.root, &project.home] {
        assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0);
    }
}

#[test]
fn a_preview_needs_no_model_and_changes_nothing() {
    let project = Scratch::repository(CALC);
    project.run(&["add gives wrong sums", "--vista-previa"]).exits(0).says("return a - b");
    let flags = ["--preview", "--json", "--test-command", "touch ran"];
    let preview = project.run(&[&["add gives wrong sums"], &flags[..]].concat()).exits(0).json();
    assert_eq!(preview["files"][0]["path"], "calc.py");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_first_request_keeps_to_its_budget() {
    let project = Scratch::new(&[]);
    let body = "    total += cart.price * cart.quantity + cart.tax\n".repeat(30);
    let function = |n| format!("def price_{n}(cart):\n{body}    return total\n\n");
    for file in 0..40 {
        project.write(&format!("shop/price_{file}.py"), (0..10).map(function).collect::<String>());
    }
    let tokens = |flags: &[&str]| {
        let ran =
            project.run(&[&["the cart price is wrong", "--preview", "--json"], flags].concat());
        ran.exits(0).json()["tokens"].as_u64().unwrap()
    };
    assert!((3000..=6000).contains(&tokens(&[])));
    assert!(tokens(&["--first-request-tokens", "12000"]) > 6000);
}

#[test]
fn what_cannot_start_says_why_and_exits_2() {
    Scratch::new(CALC).run(&[""]).exits(2).says("the task is empty");
    Scratch::new(CALC).run(&["--test-loop"]).exits(2).says("the task is empty");
    Scratch::new(&[]).run(&["fix the bug"]).exits(2).says("is empty").says("--new-project");
    Scratch::new(&[]).run(&["write a game", "--iniciar-proyecto", "--preview"]).exits(0);
    Scratch::new(CALC).run(&["fix", "the bug"]).exits(2).says("--test-command");
    Scratch::new(CALC).run(&["x", "--directorio", "absent"]).exits(2).says("absent");
    Scratch::new(CALC).run(&["x", "--max-iterations", "0"]).exits(2).says("--max-iterations");
    Scratch::new(CALC).run(&["x", "--test-lop"]).exits(2).says("--test-loop");
    Scratch::new(CALC).run(&["doctr"]).exits(2).says("did you mean `doctor`?");
    Scratch::new(CALC).run(&["undo"]).exits(2).says("did you mean `revert`?");
    Scratch::new(CALC).run(&["work"]).exits(2).says("the command is incomplete");
    Scratch::new(CALC).run(&["--continue", "continue"]).exits(2).says("conversation");
}

#[test]
fn a_value_that_looks_like_a_command_stays_a_value() {
    let ran = Scratch::new(CALC).run(&["--model", "doctor", "--json", "config"]);
    assert_eq!(ran.exits(0).json()["model"], json!({"value": "doctor", "source": "flag"}));
}

#[test]
fn completions_cover_commands_and_run_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Scratch::new(&[]).run(&["completions", shell]).exits(0).says("doctor").says("test-loop");
    }
}

#[test]
#[cfg(unix)]
fn doctor_notices_an_environment_without_pytest() {
    let project = Scratch::new(&[("pytest.ini", ""), (".venv/bin/activate", "")]);
    let install = |name: &str| {
        crate::support::symlink("/bin/sh", project.root.join(".venv/bin").join(name)).unwrap();
    };
    install("python");
    project.run(&["doctor"]).says("needs .venv/bin/pytest, which was not found");
    install("pytest");
    project.run(&["doctor"]).says("ok   test command");
}

#[test]
fn doctor_gives_a_fix_with_everything_that_is_amiss() {
    let report = Scratch::new(CALC).run(&["--diagnostico", "--json"]).exits(1).json();
    let checks = report["checks"].as_array().unwrap();
    for name in ["git", "test command"] {
        assert!(checks.iter().any(|it| it["name"] == name && it["health"] != "ok"), "{report}");
    }
    assert!(checks.iter().all(|it| it["health"] == "ok" || it["fix"].is_string()), "{report}");
}
