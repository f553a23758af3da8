//! Gets a result for each test out of the runners that can give one.
//!
//! Invariant: the project is not edited. A runner is asked for a report through flags or
//! variables, and writes it to a temporary folder. `docs/test-runners.md` lists the ways.

mod bun;
mod cargo;
mod ctest;
mod deno;
mod dotnet;
mod go;
mod junit;
mod jvm;
mod line;
mod node;
mod phpunit;
mod pytest;
mod reading;
mod rspec;
mod script;
mod unittest;
mod xml;

use line::Line;
pub use reading::Reading;
use reading::Run;
pub use script::Script;
use script::Setup;

use super::detect::Ecosystem;
use crate::session::Transcript;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runner {
    #[default]
    Unknown,
    Bun,
    Cargo,
    Ctest,
    Deno,
    Dotnet,
    Go,
    Gradle,
    Maven,
    Nextest,
    /// Jest, Vitest, Mocha and Node's own.
    Node,
    Phpunit,
    Pytest,
    Rspec,
    Unittest,
}

impl Runner {
    pub fn ecosystem(self) -> Option<Ecosystem> {
        Some(match self {
            Self::Unknown => return None,
            Self::Bun | Self::Deno | Self::Node => Ecosystem::JavaScript,
            Self::Cargo | Self::Nextest => Ecosystem::Rust,
            Self::Ctest => Ecosystem::C,
            Self::Dotnet => Ecosystem::Dotnet,
            Self::Go => Ecosystem::Go,
            Self::Gradle | Self::Maven => Ecosystem::Jvm,
            Self::Phpunit => Ecosystem::Php,
            Self::Pytest | Self::Unittest => Ecosystem::Python,
            Self::Rspec => Ecosystem::Ruby,
        })
    }
}

/// Asks each runner that the line may start for its report.
fn prepare(setup: &mut Setup) {
    match setup.line.runner {
        Runner::Bun => bun::add_flags(setup),
        Runner::Cargo => cargo::add_flags(setup),
        Runner::Ctest => ctest::add_flags(setup),
        Runner::Deno => deno::add_flags(setup),
        Runner::Dotnet => dotnet::add_flags(setup),
        Runner::Go => go::add_flags(setup),
        Runner::Gradle => jvm::add_gradle_flags(setup),
        Runner::Maven => jvm::add_maven_flags(setup),
        Runner::Nextest => cargo::add_nextest_flags(setup),
        Runner::Phpunit => phpunit::add_flags(setup),
        Runner::Pytest => pytest::add_flags(setup),
        Runner::Rspec => rspec::add_flags(setup),
        Runner::Unittest => unittest::add_flags(setup),
        Runner::Node | Runner::Unknown => {}
    }
    jvm::collect_reports(setup);
    if setup.line.may_hide_a_runner() {
        node::set_variables(setup);
        pytest::set_variables(setup);
        rspec::set_variables(setup);
        setup.intercept("bun", bun::FLAGS);
        setup.intercept("cargo", cargo::FLAGS);
        setup.intercept("deno", deno::FLAGS);
        setup.intercept("go", go::FLAGS);
    }
}

/// What the runners said in one run of `line`, from the project at `root`.
pub fn read(line: &str, root: &std::path::Path, transcript: &Transcript) -> Reading {
    let run = Run { line: Line::parse(line), root, transcript };
    let mut reading = Reading::default();
    if transcript.is_cut {
        return reading;
    }
    let readers = [
        bun::read,
        cargo::read,
        cargo::read_nextest,
        ctest::read,
        deno::read,
        dotnet::read,
        go::read,
        jvm::read,
        node::read,
        phpunit::read,
        pytest::read,
        rspec::read,
        unittest::read,
    ];
    for read in readers {
        read(&run, &mut reading);
    }
    reading.finish(&run)
}

/// What the runners would have printed, had they not been asked for more.
fn as_usually_printed(printed: &str) -> String {
    let is_ours = |line: &str| {
        line.contains(script::FOLDER_PREFIX)
            || pytest::is_listed_pass(line)
            || unittest::is_listed_pass(line)
    };
    go::without_events(printed).split_inclusive('\n').filter(|it| !is_ours(it.trim_end())).collect()
}

fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a fixed pattern is valid")
}

#[cfg(test)]
mod tests;
