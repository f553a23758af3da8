//! The Python tool's command lines and variables, and flags that a command lacks.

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
    assert!(ran.stderr.lines().all(|line| line.starts_with("note: the log is")), "{}", ran.stderr);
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
fn only_a_task_takes_the_flags_that_waive_the_folder_check() {
    let project = Scratch::new(&[]);
    for flag in ["--no-validar-proyecto", "--no-project-check", "--iniciar-proyecto"] {
        run(&project, &format!("{flag} --vista-previa start")).exits(0);
        run(&project, &format!("{flag} --historial")).exits(2).says("unexpected argument");
    }
}

#[test]
fn an_old_action_is_translated_only_after_its_command() {
    let project = Scratch::new(CALC);
    for line in ["curador estado", "memory curador desactivar", "memory curator activar"] {
        run(&project, line).exits(0);
    }
    run(&project, "gateway github webhook-registrar --help").exits(0).says("register-webhook");
    run(&project, "run github estado --preview").exits(0).says("github estado");
}

#[test]
fn a_flag_with_no_job_is_a_usage_error() {
    let project = Scratch::new(CALC);
    for flag in ["--modo-edicion", "--graph-rag", "--memoria", "--setup-path", "--webhook-url"] {
        run(&project, &format!("add --preview {flag}")).exits(2).says(&format!("'{flag}'"));
    }
    run(&project, "config --github-token=decoy").exits(2).never_says("decoy");
}

#[test]
fn a_command_takes_only_the_flags_that_it_uses() {
    let project = Scratch::new(CALC);
    for (command, used, unused) in [
        ("run", "--device linux", "--show-diff"),
        ("plan", "--parallel 2", "--device linux"),
        ("serve", "--multi-agent", "--server-command x"),
        ("advise", "--test-command make", "--multi-agent"),
        ("doctor", "--test-command make", "--max-steps 2"),
        ("tool", "--show-diff", "--model m"),
        ("bench deep", "--max-steps 2", "--test-command make"),
        ("memory init", "--lint-command x", "--sandbox"),
        ("sandbox run", "--sandbox-session", "--read-only"),
        ("sandbox explain", "--sandbox", "--browser"),
        ("work verify", "--test-timeout 5", "--max-iterations 2"),
    ] {
        run(&project, &format!("{command} {used} --help")).exits(0);
        run(&project, &format!("{command} {unused} --help")).exits(2).says("unexpected argument");
    }
    run(&project, "demo --directory .").exits(2).says("leave out --directory");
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
