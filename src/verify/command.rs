//! The command that runs a project's tests.

use super::detect::{self, Suite};
use super::work::Item;
use crate::config::Project;
use crate::platform::problem::Problem;

#[derive(Clone)]
pub enum TestCommand {
    Given(String),
    Detected(Vec<Suite>),
}

impl TestCommand {
    pub fn find(project: &Project, task: &str) -> Result<Self, Problem> {
        let of_work_item = Item::bound(project)?.map(|item| item.verify_command()).transpose()?;
        match &project.settings.run.test_command.clone().or(of_work_item.flatten()) {
            Some(line) if line.trim().is_empty() => {
                Err(Problem::usage("the test command is empty")
                    .hint("give --test-command a command"))
            }
            Some(line) => Ok(Self::Given(line.clone())),
            None => {
                let here = std::env::current_dir().and_then(|here| here.canonicalize());
                let mut suites = detect::suites_for(&project.root, &here.unwrap_or_default(), task);
                let sandbox = &project.settings.sandbox;
                let makes_its_own =
                    sandbox.sandbox_setup.as_ref().is_some_and(|it| it.contains("venv"));
                if crate::sandbox::uses_an_image(sandbox, &project.root) && !makes_its_own {
                    suites.iter_mut().for_each(|it| it.command = detect::for_an_image(&it.command));
                }
                (!suites.is_empty()).then_some(Self::Detected(suites)).ok_or_else(|| {
                    Problem::usage(format!(
                        "no test command was found for {}",
                        project.root.display()
                    ))
                    .hint("name it with --test-command CMD")
                })
            }
        }
    }

    /// One shell line for all the suites.
    pub fn line(&self) -> String {
        detect::joined(&self.lines())
    }

    /// A shell line for each suite.
    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Given(line) => vec![line.clone()],
            Self::Detected(suites) => suites.iter().map(Suite::line).collect(),
        }
    }
}
