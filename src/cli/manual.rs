//! `snapcontext manual`

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use clap::CommandFactory;
use clap_mangen::Man;

use super::Cli;
use super::common::Common;
use super::reports::ManualReport;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;

const DESCRIPTION: &str = "\
With a task and no command, snapcontext does the task as `snapcontext run` would, and takes the \
same options. With neither, it opens a chat. Start with `snapcontext demo`, which needs no key, \
then `snapcontext init`.";

const REFERENCE: &str = "\
Exit status: 0 done; 1 not done, refused or tests still failing; 2 usage or configuration; \
3 provider failure; 130 interrupted.

Settings, history and memory are kept in ~/.snapcontext, or in $SNAPCONTEXT_HOME. A project's own \
settings are in .snapcontext/config.json. `snapcontext config` shows each setting in force.";

#[derive(clap::Args)]
pub struct Args {
    /// The command whose page to print, such as `memory add`
    command: Vec<String>,
    /// Write every page into this folder instead
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Exit> {
    let mut cli = Cli::command()
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .long_about(DESCRIPTION)
        .after_long_help(REFERENCE);
    cli.build();
    if let Some(folder) = &args.out {
        let mut pages = Vec::new();
        fs::create_dir_all(folder)
            .and_then(|()| write_all(&cli, folder, &mut pages))
            .with_context(|| format!("cannot write the pages to {}", folder.display()))?;
        let text = format!("Wrote {} pages to {}.", pages.len(), folder.display());
        common.show(&ManualReport::Pages(&pages), &text);
        return Ok(Exit::Done);
    }
    let command = args.command.iter().try_fold(&cli, |outer, name| outer.find_subcommand(name));
    let command = command.ok_or_else(|| {
        Problem::usage(format!("there is no command `{}`", args.command.join(" ")))
            .hint("`snapcontext --help` lists them")
    })?;
    let mut roff = Vec::new();
    page(command).render(&mut roff)?;
    let roff = String::from_utf8_lossy(&roff);
    common.show(&ManualReport::Roff(&roff), &roff);
    Ok(Exit::Done)
}

fn page(command: &clap::Command) -> Man {
    let source = concat!("snapcontext ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).manual("SnapContext Manual")
}

fn write_all(command: &clap::Command, folder: &Path, pages: &mut Vec<PathBuf>) -> io::Result<()> {
    pages.push(page(command).generate_to(folder)?);
    let mut shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    shown.try_for_each(|inner| write_all(inner, folder, pages))
}
