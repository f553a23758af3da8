//! The Python tool's command lines and variables, and flags that can have no effect.

use serde_json::json;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

const CALC: &[(&str, &str)] = &[("calc.py", "def add(a, b):\n    return a - b\n")];

fn run(project: &Scratch, line: &str) -> Ran {
    project.run(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn each_old_flag_sets_its_key() {
    let cases = [
        ("--aider-opciones -v", "aider_options", json!("-v")),
        ("--candidatos 5", "candidates", json!(5)),
        ("--carpetas lib server", "folders", json!(["lib", "server"])),
        ("--comando-test make", "test_command", json!("make")),
        ("--complejidad-umbral 7", "complexity_threshold", json!(7)),
        ("--depurar", "debug", json!(true)),
        ("--dispositivo linux", "device", json!("linux")),
        ("--editor propio", "editor", json!("builtin")),
        ("--experto", "expert", json!(true)),
        ("--git-mensaje done", "commit_message", json!("done")),
        ("--graph-rag-lsp", "lsp", json!(true)),
        ("--max-archivos 2", "max_files", json!(2)),
        ("--max-intentos 4", "max_attempts", json!(4)),
        ("--max-iteraciones 5", "max_iterations", json!(5)),
        ("--model-prioridad-local a/b c/d", "local_models", json!(["a/b", "c/d"])),
        ("--model-prioridad-nube e/f", "cloud_models", json!(["e/f"])),
        ("--modelo small", "model", json!("small")),
        ("--modelo-ligero", "light_model", json!(true)),
        ("--mostrar-diff", "show_diff", json!(true)),
        ("--no-confirmar", "confirm", json!(false)),
        ("--no-memoria", "memory_tokens", json!(0)),
        ("--no-prompt-caching-capas", "cache_layers", json!(false)),
        ("--no-validar-sintaxis", "syntax_check", json!(false)),
        ("--paralelo 0", "parallel", json!(0)),
        ("--qa-iteraciones 1", "qa_iterations", json!(1)),
        ("--qa-severidad alta", "qa_severity", json!("high")),
        ("--react-max-iter 9", "max_steps", json!(9)),
        ("--sandbox-comando true", "sandbox_setup", json!("true")),
        ("--sandbox-imagen mine", "sandbox_image", json!("mine")),
        ("--sin-aprendizaje", "learning", json!(false)),
        ("--sin-skills-dinamicos", "skills", json!(false)),
        ("--url-defecto http://localhost:0", "default_url", json!("http://localhost:0")),
    ];
    let flags: Vec<&str> = cases.iter().map(|(flags, ..)| *flags).collect();
    let ran = run(&Scratch::new(CALC), &format!("config --json {}", flags.join(" "))).exits(0);
    assert_eq!(ran.stderr, "");
    let settings = ran.json();
    for (flags, key, value) in cases {
        assert_eq!(settings[key], json!({"value": value, "source": "flag"}), "{flags}");
    }
}

#[test]
fn a_mode_flag_joins_the_command_that_it_comes_with() {
    let project = Scratch::new(CALC);
    for (line, command) in [
        ("--asesor --sugerir --asesor-profundo", "advise"),
        ("--chat --tui", "tui"),
        ("--diagnostico --benchmark", "bench phases"),
        ("--diagnostico --reparar", "doctor"),
        ("--plan --react", "plan"),
        ("--react --plan", "plan"),
        ("--tui --chat", "tui"),
        ("doctor --benchmark", "bench phases"),
        ("fix add --plan", "plan"),
        ("fix add --react", "run"),
        ("help revert", "revert"),
        ("history --historial-limpiar", "history clear"),
        ("memory --skills", "memory skills"),
        ("run add --plan", "plan"),
    ] {
        let help = run(&project, &format!("{line} --help")).exits(0);
        help.says(&format!("Usage: snapcontext {command} "));
    }
    run(&project, "--plan add --web").exits(2).says("--web");
}

#[test]
fn a_flag_of_every_command_may_come_first() {
    let project = Scratch::new(CALC);
    assert_eq!(run(&project, "--json history list").exits(0).json()["conversations"], json!([]));
    run(&project, "--directorio . history clear").exits(0).says("deleted 0");
    run(&project, "history --clear list").exits(2).says("--clear");
}

#[test]
fn a_folder_named_like_a_command_stays_a_folder() {
    let project = Scratch::new(&[("lib/a.py", "x = 1\n"), ("server/invoice.py", "invoice = 1\n")]);
    let preview =
        run(&project, "--carpetas lib server --vista-previa --json invoice").exits(0).json();
    assert_eq!(preview["files"][0]["path"], "server/invoice.py");
}

#[test]
fn the_folder_check_can_be_waived_with_any_command() {
    let project = Scratch::new(&[]);
    run(&project, "--no-validar-proyecto --vista-previa start").exits(0).never_says("not needed");
    run(&project, "--no-validar-proyecto --historial").exits(0).says("not needed here");
    run(&project, "--chat --iniciar-proyecto --help").exits(0).says("not needed here");
}

#[test]
fn a_retired_flag_is_named_as_typed_and_takes_no_flag_for_its_value() {
    let ran = run(&Scratch::new(CALC), "add --modo-edicion --vista-previa").exits(0);
    ran.says("--modo-edicion is no longer needed").says("nothing was sent");
}

#[test]
fn a_retired_command_starts_nothing_else() {
    let project = Scratch::new(CALC);
    assert_eq!(run(&project, "--setup-path").exits(0).says("no longer needed").stdout, "");
    run(&project, "--list-sessions").exits(0).says("no conversations");
}

#[test]
fn a_flag_that_can_have_no_effect_says_so() {
    let project = Scratch::new(CALC);
    for (flags, remark) in [
        ("--max-iteraciones 5", "--max-iterations has no effect without --test-loop"),
        ("--dispositivo linux", "--device has no effect without --server-loop"),
        ("--paralelo 2", "--parallel has no effect without --plan"),
        ("--qa-severidad alta", "--qa-severity has no effect without --multi-agent"),
        ("--max-parallel 2", "--max-parallel has no effect without --multi-agent"),
        ("--local-models a/b --model c", "--local-models has no effect with --provider"),
        ("--complejidad-umbral 5", "--complexity-threshold has no effect without --cloud-models"),
        ("--candidatos 5 --local", "--candidates has no effect with --local"),
        ("--xpu-model a --provider groq", "--xpu-model has no effect with another provider"),
        ("--max-archivos 2 --no-auto-context", "--max-files has no effect with --no-auto-context"),
        ("--sandbox-imagen a --no-sandbox", "--sandbox-image has no effect while the sandbox"),
        ("--git-mensaje a --no-git-commit", "--commit-message has no effect with --no-git-commit"),
        ("--aider-opciones -v", "--aider-options has no effect without --editor aider"),
        ("--mostrar-diff", "--show-diff has no effect in a run"),
        ("--db-driver sqlite", "--db-driver has no effect without --db-url"),
    ] {
        let ran = run(&project, &format!("add --preview {flags}")).exits(0).says(remark);
        assert_eq!(ran.stderr.matches("has no effect").count(), 1, "{}", ran.stderr);
    }
    let advice = run(&project, "advise --no-model --device linux --test-command make").exits(0);
    advice
        .says("--device has no effect on `advise`")
        .says("--test-command has no effect without --apply");
    run(&project, "sandbox explain --browser ls").exits(0).says("--browser has no effect on");
}

#[test]
fn a_flag_whose_condition_is_met_passes_without_a_word() {
    let project = Scratch::new(CALC);
    project.configure(json!({"multi_agent": true, "editor_fallback": true}));
    let flags = "--paralelo 2 --qa-severidad alta --max-iteraciones 5 --aider-opciones -v";
    run(&project, &format!("add --preview {flags}")).exits(0).never_says("no effect");
}

#[test]
fn no_model_fallback_holds_without_routing_too() {
    let busy = ModelServer::start(Dialect::Anthropic, vec![Turn::status(529, &[], "{}")]);
    let spare = ModelServer::start(Dialect::Ollama, Vec::new());
    let project =
        Scratch::new(CALC).with_env(busy.env()).with_env([("OLLAMA_HOST", spare.base_url())]);
    project.configure(json!({"fallback_models": ["ollama/coder:7b"], "max_retries": 0}));
    run(&project, "add --auto --no-model-fallback").exits(3).never_says("falling back");
    assert!(spare.received().is_empty());
}
