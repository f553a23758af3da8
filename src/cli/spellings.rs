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
    ("--graph-rag-lsp", "--lsp"),
    ("--iniciar-proyecto", "--new-project"),
    ("--max-archivos", "--max-files"),
    ("--max-intentos", "--max-attempts"),
    ("--max-iteraciones", "--max-iterations"),
    ("--model-prioridad-local", "--local-models"),
    ("--model-prioridad-nube", "--cloud-models"),
    ("--modelo", "--model"),
    ("--modelo-ligero", "--light-model"),
    ("--mostrar-diff", "--show-diff"),
    ("--mostrar-razonamiento", "--show-reasoning"),
    ("--no-confirmar", "--no-confirm"),
    ("--no-memoria", "--no-memory"),
    ("--no-project-check", "--new-project"),
    ("--no-prompt-caching-capas", "--no-cache-layers"),
    ("--no-validar", "--new-project"),
    ("--no-validar-proyecto", "--new-project"),
    ("--no-validar-sintaxis", "--no-syntax-check"),
    ("--paralelo", "--parallel"),
    ("--prompt-caching-capas", "--cache-layers"),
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
    ("--webhook-secret", "--secret"),
];

/// The Python original's actions: the command, the word after it, and ours.
const ACTIONS: &[(&str, &str, &str)] = &[
    ("discord", "estado", "status"),
    ("github", "estado", "status"),
    ("github", "webhook-registrar", "register-webhook"),
    ("memory", "curador", "curator"),
    ("memory curator", "activar", "enable"),
    ("memory curator", "desactivar", "disable"),
    ("memory curator", "ejecutar", "run"),
    ("memory curator", "estado", "status"),
    ("telegram", "estado", "status"),
    ("telegram", "webhook-registrar", "register-webhook"),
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
    ("--login", &["acp", "--login"]),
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
    ("server", &["run", "--server-loop"]),
];

/// Named together, the first of these commands gives way to the second.
const GIVES_WAY: &[(&str, &str)] =
    &[("chat", "tui"), ("doctor", "bench"), ("run", "chat"), ("run", "plan"), ("run", "tui")];

/// Commands that people know from other tools, and ours for each.
const OTHER_TOOLS: &[(&str, &str)] = &[
    ("undo", "revert"),
    ("status", "work status"),
    ("login", "init"),
    ("setup", "init"),
    ("upgrade", "update"),
    ("self-update", "update"),
    ("list-models", "models"),
    ("resume", "--continue"),
];

pub fn canonical(arguments: Vec<OsString>, cli: &clap::Command) -> Result<Vec<OsString>, Problem> {
    let mut subcommand: Vec<&str> = Vec::new();
    let mut rest: Vec<OsString> = Vec::new();
    let mut operands: Vec<String> = Vec::new();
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
        if name == "--worktree" || name == "-w" && starts_work(&subcommand) {
            // A sentence after it is the task.
            let is_a_name = |next: &OsString| {
                !next.as_encoded_bytes().starts_with(b"-")
                    && !next.to_string_lossy().contains(char::is_whitespace)
            };
            let next = || Some(words.next_if(is_a_name)?.to_string_lossy().into_owned());
            let given = value.map(String::from).or_else(next).map(|name| format!("={name}"));
            rest.push(format!("--worktree{}", given.unwrap_or_default()).into());
            continue;
        }
        if matches!(name, "-p" | "--print") && subcommand.is_empty() {
            subcommand.push("run");
        }
        let is_first_word = operands.is_empty() && matches!(subcommand[..], [] | ["--help"]);
        // `snapcontext update the readme` is a task.
        let begins_a_task =
            name == "update" && words.peek().is_some_and(|next| !looks_like_a_flag(next));
        if (is_flag || (is_first_word && !begins_a_task))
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
        } else if let Some(action) = action_for(name, &subcommand, &operands) {
            operands.push(action.to_owned());
            rest.push(action.into());
        } else if !is_flag {
            operands.push(text.into_owned());
            rest.push(word);
        } else if let Some(value) = value {
            rest.push(format!("{name}={value}").into());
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
    if subcommand == ["review"] && !operands.is_empty() {
        subcommand = vec!["run", "--preview", "--expert"];
    }
    if subcommand.is_empty() {
        subcommand.extend(implied_subcommand(&rest, &operands, cli)?);
    }
    let front = ["snapcontext"].into_iter().chain(subcommand).map(OsString::from);
    Ok(front.chain(rest).collect())
}

fn starts_work(subcommand: &[&str]) -> bool {
    matches!(subcommand, [] | ["run" | "chat" | "tui" | "plan", ..])
}

fn action_for(word: &str, subcommand: &[&str], operands: &[String]) -> Option<&'static str> {
    let before = subcommand.iter().copied().chain(operands.iter().map(String::as_str));
    let before = before.skip_while(|word| matches!(*word, "--help" | "gateway"));
    let is_it = |command: &str, old: &str| old == word && before.clone().eq(command.split(' '));
    ACTIONS.iter().find(|(command, old, _)| is_it(command, old)).map(|(.., ours)| *ours)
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
        && !has(["-c", "-r"])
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
        let is_long = argument.get_long().is_some_and(|long| Some(long) == flag.strip_prefix("--"));
        (is_long || argument.get_short().is_some_and(|short| flag == format!("-{short}")))
            && argument.get_action().takes_values()
            && argument.get_num_args().is_none_or(|count| count.min_values() > 0)
    };
    let below = || command.get_subcommands().find_map(|inner| with_value(flag, inner));
    command.get_arguments().find(is_it).or_else(below)
}
