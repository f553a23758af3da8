//! `snapcontext agent`

use std::fs;
use std::io::Write;

use anyhow::Context;

use super::common::Common;
use super::reports::AgentReport;
use crate::config::Layer;
use crate::plan::team::{Role, Roles};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;
use crate::workspace::text::single_spaced;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the roles (the default)
    List,
    /// Write the file of a new read-only role, for you to refine
    Add {
        name: String,
        #[arg(required = true)]
        description: Vec<String>,
        /// Keep it in the project, not in your own folder
        #[arg(long)]
        project: bool,
    },
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let loaded = common.project(Layer::default())?;
    let Some(Action::Add { name, description, project }) = args.action else {
        let roles = Roles::load(&loaded);
        roles.faults.iter().for_each(|fault| terminal::warn(fault));
        let line = |role: &Role| {
            let model = role.model.as_ref().map(|model| format!(" [{model}]")).unwrap_or_default();
            let file =
                role.file.as_ref().map(|it| format!(" ({})", it.display())).unwrap_or_default();
            format!("{:<12} {}{model}{file}\n", role.name, role.description)
        };
        let all: Vec<&Role> = roles.all().collect();
        common.show(&AgentReport::Agents(all), &roles.all().map(line).collect::<String>());
        return Ok(Exit::Done);
    };
    let description = description.join(" ");
    let summary = single_spaced(&description);
    let text =
        format!("---\ndescription: {summary}\ntools: reading\n---\n{}\n", description.trim());
    Role::parse(&name, &text).map_err(|fault| {
        Problem::usage(format!("that role cannot be added: {fault}"))
            .hint("as in: snapcontext agent add sql \"Reviews queries and migrations\"")
    })?;
    let folder = &Roles::folders(&loaded)[usize::from(project)];
    let file = folder.join(format!("{name}.md"));
    if file.exists() {
        Err(Problem::usage(format!("{} exists already", file.display())).hint("edit that file"))?;
    }
    fs::create_dir_all(folder)
        .and_then(|()| fs::File::create_new(&file)?.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", file.display()))?;
    let said = format!("Wrote {}. Edit it to change the prompt, tools or model.", file.display());
    common.show(&AgentReport::Added { name: &name, file: &file }, &said);
    Ok(Exit::Done)
}
