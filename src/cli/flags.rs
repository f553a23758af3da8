//! Which settings each command takes as flags: those that it uses, and no others.

use std::marker::PhantomData;

use clap::{ArgMatches, Command};

use crate::config::{Layer, Setting, Topic, declared};

/// The flags of the settings that `S` selects, to flatten into a command's arguments.
#[derive(Clone, Default)]
pub struct Flags<S> {
    given: Layer,
    selection: PhantomData<S>,
}

pub trait Selection {
    fn takes(setting: &Setting) -> bool;
}

macro_rules! selections {
    ($($name:ident: $takes:expr,)*) => {$(
        #[derive(Clone, Default)]
        pub struct $name;

        impl Selection for $name {
            fn takes(setting: &Setting) -> bool {
                let takes: fn(&Setting) -> bool = $takes;
                takes(setting)
            }
        }
    )*};
}

selections! {
    ForEveryCommand: |it| it.topic == Topic::EveryCommand,
    ForConfig: |it| it.topic != Topic::EveryCommand,
    ForChat: |it| shapes_a_run(it) || it.is_among(&["show_reasoning", "plain", "bell", "notify_seconds", "vim"]),
    ForRun: |it| shapes_a_run(it) || it.is_among(&["show_reasoning"]),
    ForEditors: shapes_a_run,
    ForPlan: |it| shapes_a_task(it) || it.is_among(&["show_reasoning"]),
    ForQueue: shapes_a_task,
    ForOneAgent: shapes_one_agent,
    // Each task brings its own tests.
    ForBenchDeep: |it| shapes_one_agent(it) && !it.is_among(&["test_command", "lint_command"]),
    ForBenchPhases: |it| {
        matches!(it.topic, Topic::Model | Topic::Routing | Topic::Context | Topic::Budgets)
            || shapes_a_test_run(it)
    },
    ForBenchContext: |it| it.is_among(&["max_files", "max_context_tokens", "first_request_tokens"]),
    ForBenchCheck: shapes_a_command,
    ForVerify: shapes_a_test_run,
    ForProve: |it| {
        it.topic == Topic::Sandbox
            || it.topic == Topic::Tests && !it.is_among(&["max_iterations", "slow_suite_seconds"])
    },
    ForTool: |it| {
        shapes_a_command(it)
            || matches!(it.topic, Topic::Editing | Topic::LanguageServers)
            || matches!(it.topic, Topic::Database | Topic::Web)
            || it.is_among(&["show_diff"])
    },
    ForDoctor: |it| {
        matches!(it.topic, Topic::Model | Topic::Access | Topic::Sandbox | Topic::LanguageServers)
            || matches!(it.topic, Topic::Database | Topic::Web)
            || names_the_tests(it)
    },
    ForMemoryInit: |it| {
        matches!(it.topic, Topic::Model | Topic::Context | Topic::Access | Topic::Git)
            || matches!(it.topic, Topic::Editing | Topic::LanguageServers)
            || names_the_tests(it)
    },
    ForSandboxRun: |it| {
        it.is_among(&["add_dirs"])
            || it.topic == Topic::Sandbox && !it.is_among(&["sandbox", "disposable_environment"])
    },
    ForSandboxExplain: |it| it.is_among(&["add_dirs", "sandbox"]),
    ForContext: |it| it.is_among(&["folders", "max_files", "max_context_tokens"]),
    ForGraph: |it| it.topic == Topic::LanguageServers,
    ForInit: |it| it.is_among(&["provider", "model"]),
}

fn shapes_a_run(it: &Setting) -> bool {
    !matches!(it.topic, Topic::Display | Topic::EveryCommand)
}

/// Plans and queued tasks have no server loop.
fn shapes_a_task(it: &Setting) -> bool {
    shapes_a_run(it) && it.topic != Topic::ServerLoop
}

fn shapes_one_agent(it: &Setting) -> bool {
    shapes_a_task(it) && (it.topic != Topic::Team || it.is_among(&["sub_agents", "max_parallel"]))
}

fn shapes_a_command(it: &Setting) -> bool {
    matches!(it.topic, Topic::Access | Topic::Sandbox | Topic::Git)
}

fn shapes_a_test_run(it: &Setting) -> bool {
    shapes_a_command(it) || names_the_tests(it) || it.is_among(&["test_timeout"])
}

fn names_the_tests(it: &Setting) -> bool {
    it.is_among(&["test_command", "lint_command", "work"])
}

impl<S: Selection> Flags<S> {
    pub fn layer(&self) -> Layer {
        self.given.clone()
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.has(key)
    }

    fn settings() -> impl Iterator<Item = &'static Setting> {
        declared().iter().filter(|setting| !setting.flags.is_empty() && S::takes(setting))
    }
}

impl<S: Selection> clap::Args for Flags<S> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::settings().flat_map(|setting| &setting.flags).map(|flag| &flag.arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Selection> clap::FromArgMatches for Flags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { given: Layer::of_flags(Self::settings(), matches), selection: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.given.cover_with(&Layer::of_flags(Self::settings(), matches));
        Ok(())
    }
}
