//! Finds the flags that were typed and can have no effect, so that none is ignored in silence.
//!
//! A table's entry is a flag, or the `--help` heading of a whole group.

use clap::ArgMatches;
use clap::parser::ValueSource;

use crate::config::{Editor, Project, provider_name};
use crate::plan::team::Roles;

const SERVER: &[&str] = &["Server loop"];
const QA: &[&str] = &["--qa-tester", "--no-qa-tester", "--qa-iterations", "--qa-severity"];
const TEAM: &[&str] = &["--parallel", "--multi-agent"];
const LOOP: &[&str] = &["Budgets", "Memory", "Plans and the team", "--max-iterations"];
const OTHER_TOOLS: &[&str] = &["Editing", "Language servers", "Database", "HTTP and browser"];
const COMMITS: &[&str] = &["--git-commit", "--no-git-commit", "--commit-message"];
const GIT: &[&str] = &["Git and work items"];

/// Commands share groups of flags. These are the ones that a command takes and never uses.
const UNUSED: &[(&str, &[&[&str]])] = &[
    ("advise", &[SERVER, TEAM, QA]),
    ("bench deep", &[SERVER, TEAM, QA]),
    ("bench phases", &[SERVER, OTHER_TOOLS, QA, TEAM, &["Memory", "--max-iterations"]]),
    ("bench swe", &[SERVER, TEAM, QA]),
    ("demo", &[&["--directory", "--trust-project"]]),
    ("doctor", &[SERVER, LOOP, COMMITS, &["Context", "Editing", "--branch", "--test-timeout"]]),
    ("gateway", &[SERVER]),
    ("memory init", &[SERVER, LOOP, &["Tests", "Sandbox", "Database", "HTTP and browser"]]),
    ("plan", &[SERVER]),
    ("sandbox explain", &[OTHER_TOOLS, GIT]),
    ("sandbox run", &[OTHER_TOOLS, GIT, &["--no-sandbox", "--disposable-environment"]]),
    ("serve", &[SERVER]),
    ("work verify", &[OTHER_TOOLS, &["--max-iterations"]]),
];

/// Flags, the words for when they do nothing, and the test of that.
type Condition = (&'static [&'static str], &'static str, fn(&Typed, &Project) -> bool);

const CONDITIONS: &[Condition] = &[
    (&["--max-iterations", "--test-timeout"], "without --test-loop or --plan", |typed, project| {
        typed.is_single_run(project)
            && !typed.has(&["--test-loop", "--test-command", "--lint-command"])
    }),
    (&["Tests"], "without --apply", |typed, _| {
        typed.command == "advise" && !typed.has(&["--apply"])
    }),
    (SERVER, "without --server-loop or --manual-loop", |typed, _| {
        typed.command == "run"
            && !typed.has(&["--server-loop", "--manual-loop", "--server-command"])
    }),
    (&["--parallel"], "without --plan, --multi-agent or --best-of", Typed::is_single_run),
    (&["--multi-agent"], "with --continue, --resume or --server-command", |typed, _| {
        typed.command == "run" && typed.has(&["--continue", "--resume", "--server-command"])
    }),
    (QA, "without --multi-agent", |typed, project| !typed.may_have_a_team(project)),
    (&["--qa-iterations", "--qa-severity"], "with no QA Tester", |_, project| {
        !project.settings.team.qa_tester
    }),
    (&["--max-parallel"], "without --multi-agent, --sub-agents or --best-of", |typed, project| {
        !(typed.may_have_a_team(project)
            || typed.has(&["--best-of"])
            || project.settings.team.sub_agents
            || Roles::has_own(project))
    }),
    (
        &["--local-models", "--cloud-models", "--complexity-threshold", "--model-routing"],
        "with --provider, --model or --no-model-routing",
        |_, project| {
            !project.settings.team.route_models
                || project.is_flag("provider")
                || project.is_flag("model")
        },
    ),
    (&["--complexity-threshold"], "without --cloud-models", |_, project| {
        let team = &project.settings.team;
        team.cloud_models.as_ref().unwrap_or(&team.model_routing.cloud_models).is_empty()
    }),
    (
        &["--cloud-models", "--complexity-threshold", "--candidates"],
        "with --local",
        |_, project| project.settings.model.local,
    ),
    (
        &["--xpu-model", "--xpu-max-tokens", "--xpu-temperature"],
        "with another provider",
        |_, project| {
            let provider = project.settings.model.provider.as_deref();
            provider.is_some_and(|name| provider_name(name) != "xpu")
        },
    ),
    (&["--max-files", "--candidates", "--expert"], "with --no-auto-context", |typed, project| {
        typed.command != "context" && !project.settings.context.auto_context
    }),
    (
        &[
            "--sandbox",
            "--sandbox-session",
            "--sandbox-backend",
            "--sandbox-image",
            "--sandbox-setup",
            "--sandbox-forward",
        ],
        "while the sandbox is off",
        |_, project| {
            let sandbox = &project.settings.sandbox;
            sandbox.sandbox == Some(false) || sandbox.disposable_environment
        },
    ),
    (&["--commit-message"], "with --no-git-commit", |typed, _| typed.has(&["--no-git-commit"])),
    (&["--aider-options"], "without --editor aider or --editor-fallback", |_, project| {
        let editor = &project.settings.editor;
        editor.editor != Editor::Aider && !editor.editor_fallback
    }),
    (&["--show-diff"], "in a run, which always shows its diffs", |typed, _| {
        typed.command != "tool"
    }),
    (&["--db-driver"], "without --db-url", |_, project| project.settings.database.db_url.is_none()),
];

/// A command, such as `memory init`, and the flags that were typed with it.
#[derive(Clone, Default)]
pub struct Typed {
    command: String,
    flags: Vec<Flag>,
}

#[derive(Clone)]
struct Flag {
    name: String,
    heading: String,
}

impl Flag {
    fn is_among(&self, entries: &[&str]) -> bool {
        entries.iter().any(|entry| *entry == self.name || *entry == self.heading)
    }
}

impl Typed {
    pub fn of(cli: &clap::Command, matches: &ArgMatches) -> Self {
        let (mut names, mut command, mut matches) = (Vec::new(), cli, matches);
        while let Some((name, inner)) = matches.subcommand()
            && let Some(found) = command.find_subcommand(name)
        {
            names.push(name);
            (command, matches) = (found, inner);
        }
        let flag = |id: &clap::Id| {
            matches.value_source(id.as_str()).filter(|it| *it == ValueSource::CommandLine)?;
            let argument = command.get_arguments().find(|argument| argument.get_id() == id)?;
            let heading = argument.get_help_heading().unwrap_or_default().to_owned();
            Some(Flag { name: format!("--{}", argument.get_long()?), heading })
        };
        Self { command: names.join(" "), flags: matches.ids().filter_map(flag).collect() }
    }

    /// A remark on each flag that this command never uses.
    pub fn unused(&self) -> impl Iterator<Item = String> {
        let unused = self.flags.iter().filter(|flag| self.never_uses(flag));
        unused.map(|flag| format!("{} has no effect on `{}`", flag.name, self.command))
    }

    /// A remark on each other flag that does nothing under these settings.
    pub fn idle(&self, project: &Project) -> impl Iterator<Item = String> {
        // `config` is there to show what any flag would set.
        let is_open = |flag: &&Flag| self.command != "config" && !self.never_uses(flag);
        self.flags.iter().filter(is_open).filter_map(move |flag| {
            let (_, when, _) = CONDITIONS
                .iter()
                .find(|(entries, _, holds)| flag.is_among(entries) && holds(self, project))?;
            Some(format!("{} has no effect {when}", flag.name))
        })
    }

    fn never_uses(&self, flag: &Flag) -> bool {
        let own = UNUSED.iter().filter(|(command, _)| *command == self.command);
        own.flat_map(|(_, lists)| *lists).any(|entries| flag.is_among(entries))
    }

    fn has(&self, entries: &[&str]) -> bool {
        self.flags.iter().any(|flag| flag.is_among(entries))
    }

    fn is_single_run(&self, project: &Project) -> bool {
        self.command == "run" && !project.settings.team.multi_agent && !self.has(&["--best-of"])
    }

    /// A resumed plan remembers its own flags.
    fn may_have_a_team(&self, project: &Project) -> bool {
        project.settings.team.multi_agent || self.command == "plan" && self.has(&["--resume"])
    }
}
