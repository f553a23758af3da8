//! Turns any accepted command line into the one form that the parser knows:
//! `snapcontext SUBCOMMAND ...`, in English.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::iter;

use crate::config::nearest;
use crate::platform::problem::Problem;

/// The Python original's flags, each with ours.
const RENAMED: &[(&str, &str)] = &[
    ("--aider-opciones", "--aider-options"),
    ("--api-generate-key", "--generate-key"),
    ("--api-host", "--host"),
    ("--api-puerto", "--port"),
    ("--api-server", "--api"),
    ("--api-token", "--token"),
    ("--asesor-umbral", "--threshold"),
    ("--candidatos", "--candidates"),
    ("--carpetas", "--folders"),
    ("--comando-test", "--test-command"),
    ("--complejidad-umbral", "--complexity-threshold"),
    ("--confirmar", "--confirm"),
    ("--daemon-intervalo", "--interval"),
    ("--depurar", "--debug"),
    ("--directorio", "--directory"),
    ("--dispositivo", "--device"),
    ("--experto", "--expert"),
    ("--git-mensaje", "--commit-message"),
    ("--iniciar-proyecto", "--new-project"),
    ("--lsp-profundidad", "--lsp-depth"),
    ("--lsp-simbolos-max", "--lsp-max-symbols"),
    ("--max-archivos", "--max-files"),
    ("--max-intentos", "--max-attempts"),
    ("--max-intentos-validacion", "--max-syntax-retries"),
    ("--max-iteraciones", "--max-iterations"),
    ("--model-prioridad-local", "--local-models"),
    ("--model-prioridad-nube", "--cloud-models"),
    ("--modelo", "--model"),
    ("--modelo-ligero", "--light-model"),
    ("--modo-edicion", "--edit-mode"),
    ("--mostrar-diff", "--show-diff"),
    ("--mostrar-razonamiento", "--show-reasoning"),
    ("--no-confirmar", "--no-confirm"),
    ("--no-memoria", "--no-memory"),
    ("--no-prompt-caching-capas", "--no-cache-layers"),
    ("--no-validar", "--new-project"),
    ("--no-validar-proyecto", "--no-project-check"),
    ("--no-validar-sintaxis", "--no-syntax-check"),
    ("--paralelo", "--parallel"),
    ("--prompt-caching-capas", "--cache-layers"),
    ("--prune-umbral", "--prune-threshold"),
    ("--qa-iteraciones", "--qa-iterations"),
    ("--qa-severidad", "--qa-severity"),
    ("--react-max-iter", "--max-steps"),
    ("--sandbox-comando", "--sandbox-setup"),
    ("--sandbox-imagen", "--sandbox-image"),
    ("--sin-aprendizaje", "--no-learning"),
    ("--sin-skills-dinamicos", "--no-dynamic-skills"),
    ("--skills-dinamicos", "--dynamic-skills"),
    ("--url-defecto", "--default-url"),
    ("--validar", "--syntax-check"),
    ("--vista-previa", "--preview"),
    ("--web-interactive", "--web"),
    ("--web-puerto", "--port"),
];

/// Flags and first words that stand for a subcommand.
const MODES: &[(&str, &[&str])] = &[
    ("--api", &["serve", "--api"]),
    ("--asesor", &["advise"]),
    ("--asesor-auto", &["advise", "--apply"]),
    ("--asesor-profundo", &["advise", "--deep"]),
    ("--benchmark", &["bench", "phases"]),
    ("--bienvenida", &["demo"]),
    ("--chat", &["chat"]),
    ("--curador", &["memory", "curator", "run"]),
    ("--daemon", &["memory", "daemon"]),
    ("--demo", &["demo"]),
    ("--diagnostico", &["doctor"]),
    ("--generate-key", &["serve", "--generate-key"]),
    ("--git-revert", &["revert"]),
    ("--historial", &["history"]),
    ("--historial-limpiar", &["history", "clear"]),
    ("--hook-list", &["hook", "list"]),
    ("--init", &["init"]),
    ("--init-claude", &["memory", "init"]),
    ("--inyectar-reglas", &["memory", "inject-rules"]),
    ("--list-sessions", &["history"]),
    ("--memoria-ver", &["memory", "list"]),
    ("--plan", &["plan"]),
    ("--react", &["run"]),
    ("--reparar", &["doctor", "--repair"]),
    ("--sandbox-session-clean", &["sandbox", "clean"]),
    ("--skills", &["memory", "skills"]),
    ("--sub-agente-listar", &["agent", "list"]),
    ("--sub-agente-nuevo", &["agent", "add"]),
    ("--sugerir", &["advise"]),
    ("--tui", &["tui"]),
    ("--web", &["serve", "--web"]),
    ("auto", &["plan", "--auto"]),
    ("curador", &["memory", "curator"]),
    ("fix", &["run", "--test-loop"]),
    ("help", &["--help"]),
    ("interactive", &["serve", "--web"]),
    ("hooks", &["hook"]),
    ("plugins", &["plugin"]),
    ("review", &["run", "--preview", "--expert"]),
    ("server", &["run", "--server-loop"]),
];

/// Named together, the first of these commands gives way to the second.
const GIVES_WAY: &[(&str, &str)] =
    &[("chat", "tui"), ("doctor", "bench"), ("run", "chat"), ("run", "plan"), ("run", "tui")];

/// The original checked the folder in every mode, so these came with any command.
const FOLDER_CHECKS: [&str; 2] = ["--new-project", "--no-project-check"];

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    /// It was a command, so no chat opens in its place.
    TheLine,
}

const EDITS: &str = "edits are always exact replacements";
const GATEWAYS: &str = "it never had an effect here; `snapcontext github setup` stores it";
const NO_EFFECT: &str = "it had no effect in the Python tool either";
const PRUNING: &str = "long tool output is always cut to its head and tail";

/// Flags with no job left: accepted, with one line that says why.
const RETIRED: &[(&str, Takes, &str)] = &[
    ("--attach", Takes::Value, "--resume goes on with a conversation"),
    ("--autocorregir", Takes::Nothing, NO_EFFECT),
    ("--edit-mode", Takes::Value, EDITS),
    ("--github-token", Takes::Value, GATEWAYS),
    ("--github-webhook-secreto", Takes::Value, GATEWAYS),
    ("--graph-rag", Takes::Nothing, "the first request always holds the code's neighbours"),
    ("--lsp-depth", Takes::Value, "each question to the graph names its own depth"),
    ("--lsp-max-symbols", Takes::Value, "the first request is sized by --first-request-tokens"),
    ("--max-ciclos", Takes::Value, NO_EFFECT),
    ("--max-syntax-retries", Takes::Value, "the model is told of a syntax error at once"),
    ("--memoria", Takes::Nothing, "memory is on unless --no-memory is given"),
    ("--memoria-limite", Takes::Value, "`memory_tokens` bounds memory in the prompt"),
    ("--new-session", Takes::Nothing, NO_EFFECT),
    ("--no-autocorregir", Takes::Nothing, NO_EFFECT),
    ("--no-persist", Takes::Nothing, "only `init` saves a provider"),
    ("--no-prune-context", Takes::Nothing, PRUNING),
    ("--no-tui-grafo", Takes::Nothing, NO_EFFECT),
    ("--no-tui-plan-editor", Takes::Nothing, NO_EFFECT),
    ("--prune-context", Takes::Nothing, PRUNING),
    ("--prune-threshold", Takes::Value, PRUNING),
    ("--session-timeout", Takes::Value, NO_EFFECT),
    ("--setup-path", Takes::TheLine, "install.ps1 adds the program's folder to PATH"),
    ("--webhook-url", Takes::Value, GATEWAYS),
    ("--tui-grafo", Takes::Nothing, NO_EFFECT),
    ("--tui-plan-editor", Takes::Nothing, NO_EFFECT),
];

/// Commands that people know from other tools, and ours for each.
const OTHER_TOOLS: &[(&str, &str)] = &[
    ("undo", "revert"),
    ("status", "work status"),
    ("login", "init"),
    ("setup", "init"),
    ("resume", "--continue"),
];

pub struct Canonical {
    /// `None` when there is nothing to do but make the remarks.
    pub words: Option<Vec<OsString>>,
    pub remarks: Vec<String>,
}

pub fn canonical(arguments: Vec<OsString>, cli: &clap::Command) -> Result<Canonical, Problem> {
    let mut subcommand: Vec<&str> = Vec::new();
    let mut rest: Vec<OsString> = Vec::new();
    let mut operands: Vec<String> = Vec::new();
    let (mut remarks, mut folder_checks, mut was_a_command) = (Vec::new(), Vec::new(), false);
    let mut words = arguments.into_iter().skip(1).peekable();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if text == "--" {
            operands.push(text.into_owned());
            rest.push(word);
            rest.extend(words);
            break;
        }
        let is_flag = looks_like_a_flag(&word);
        // What follows a server's program is its own, even `--directory`.
        let is_program = matches!(&operands[..], [verb, _] if verb == "add") && !is_flag;
        if subcommand == ["mcp"] && is_program && !text.contains("://") {
            rest.extend(["--".into(), word]);
            rest.extend(words);
            break;
        }
        let (typed, value) = match text.split_once('=') {
            Some((name, value)) if is_flag => (name, Some(value)),
            _ => (&*text, None),
        };
        let name = RENAMED.iter().find(|(old, _)| *old == typed).map_or(typed, |(_, new)| new);
        let is_first_word = operands.is_empty() && matches!(subcommand[..], [] | ["--help"]);
        if (is_flag || is_first_word)
            && let Some(words) = subcommand_for(name, cli).and_then(|it| combined(&subcommand, &it))
        {
            subcommand = words;
            rest.extend(value.map(OsString::from));
            continue;
        }
        let chosen = subcommand.first().and_then(|name| cli.find_subcommand(name));
        if name == "help"
            && operands.is_empty()
            && chosen.is_some_and(clap::Command::has_subcommands)
        {
            rest.push("--help".into());
        } else if let Some((_, takes, why)) = RETIRED.iter().find(|(flag, ..)| *flag == name)
            && chosen.and_then(|it| with_value(name, it)).is_none()
        {
            remarks.push(format!("{typed} is no longer needed: {why}"));
            was_a_command |= *takes == Takes::TheLine;
            if *takes == Takes::Value && value.is_none() {
                words.next_if(|next| !next.as_encoded_bytes().starts_with(b"--"));
            }
        } else if !is_flag {
            operands.push(text.into_owned());
            rest.push(word);
        } else if let Some(value) = value {
            rest.push(format!("{name}={value}").into());
        } else if FOLDER_CHECKS.contains(&name) {
            folder_checks.push(typed.to_owned());
        } else {
            rest.push(name.into());
            let Some(argument) = with_value(name, cli) else { continue };
            rest.extend(words.next());
            // In `--folders src server`, the second folder is no command.
            if argument.get_num_args().is_some_and(|count| count.max_values() > 1) {
                rest.extend(iter::from_fn(|| words.next_if(|next| !looks_like_a_flag(next))));
            }
        }
    }
    if subcommand.is_empty() {
        if was_a_command && operands.is_empty() {
            return Ok(Canonical { words: None, remarks });
        }
        subcommand.extend(implied_subcommand(&rest, &operands, cli)?);
    }
    for typed in folder_checks {
        match subcommand[..] {
            ["run" | "plan", ..] => subcommand.push("--new-project"),
            _ => remarks.push(format!("{typed} is not needed here: only a task checks the folder")),
        }
    }
    let front = ["snapcontext"].into_iter().chain(subcommand).map(OsString::from);
    Ok(Canonical { words: Some(front.chain(rest).collect()), remarks })
}

fn looks_like_a_flag(word: &OsStr) -> bool {
    matches!(word.as_encoded_bytes(), [b'-', _, ..])
}

fn subcommand_for<'a>(word: &str, cli: &'a clap::Command) -> Option<Vec<&'a str>> {
    let mode = MODES.iter().find(|(mode, _)| *mode == word).map(|(_, words)| words.to_vec());
    mode.or_else(|| Some(vec![cli.find_subcommand(word)?.get_name()]))
}

/// The one command that two stand for, with the flags of both: `fix --plan`, `doctor --reparar`.
fn combined<'a>(earlier: &[&'a str], later: &[&'a str]) -> Option<Vec<&'a str>> {
    let split = |words: &[&'a str]| -> (Vec<&'a str>, Vec<&'a str>) {
        words.iter().copied().partition(|word| !word.starts_with('-'))
    };
    let ((earlier, earlier_flags), (later, later_flags)) = (split(earlier), split(later));
    let covers = |strong: &[&str], weak: &[&str]| {
        let is_listed = |(a, b): &(&str, &str)| weak == [*a] && strong.starts_with(&[*b]);
        strong.starts_with(weak) || GIVES_WAY.iter().any(is_listed)
    };
    let command = if covers(&earlier, &later) {
        earlier
    } else {
        covers(&later, &earlier).then_some(later)?
    };
    Some([command, earlier_flags, later_flags].concat())
}

fn implied_subcommand(
    words: &[OsString],
    operands: &[String],
    cli: &clap::Command,
) -> Result<Option<&'static str>, Problem> {
    let has = |flags: [&str; 2]| words.iter().any(|word| flags.iter().any(|flag| word == flag));
    let names = || cli.get_subcommands().map(clap::Command::get_name);
    let elsewhere = |word| OTHER_TOOLS.iter().find(|it| it.0 == word).map(|it| it.1);
    // A mistyped subcommand must not start a paid run.
    if let [word] = operands
        && !word.contains(char::is_whitespace)
        && !has(["--continue", "--resume"])
        && let Some(meant) = elsewhere(word).or_else(|| nearest(word, names()))
    {
        return Err(Problem::usage(format!("unknown command `{word}`; did you mean `{meant}`?"))
            .hint(format!("to give it as a task, use `snapcontext run {word}`")));
    }
    Ok(if has(["--version", "-V"]) {
        Some("--version")
    } else if has(["--help", "-h"]) {
        Some("--help")
    } else if operands.is_empty()
        && !has(["--test-loop", "--preview"])
        && !has(["--server-loop", "--manual-loop"])
        && std::io::stdin().is_terminal()
    {
        Some("chat")
    } else if words.is_empty() {
        Some("--help")
    } else {
        Some("run")
    })
}

/// The flag's definition, in this command or one below it, if it needs a value.
fn with_value<'a>(flag: &str, command: &'a clap::Command) -> Option<&'a clap::Arg> {
    let is_it = |argument: &&clap::Arg| {
        argument.get_long().is_some_and(|long| Some(long) == flag.strip_prefix("--"))
            && argument.get_action().takes_values()
            && argument.get_num_args().is_none_or(|count| count.min_values() > 0)
    };
    let below = || command.get_subcommands().find_map(|inner| with_value(flag, inner));
    command.get_arguments().find(is_it).or_else(below)
}
