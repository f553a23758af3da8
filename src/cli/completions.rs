//! `snapcontext completions SHELL`

use clap::CommandFactory;

use super::Cli;
use crate::platform::stop::Exit;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let cli = Cli::command();
    // `run` may be left out, so its flags complete at the top level too.
    let of_run = cli.find_subcommand("run").into_iter().flat_map(clap::Command::get_arguments);
    let flags: Vec<_> = of_run.filter(|argument| !argument.is_positional()).cloned().collect();
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli.args(flags), "snapcontext", &mut script);
    terminal::print(&String::from_utf8_lossy(&script));
    Ok(Exit::Done)
}
