//! `snapcontext mcp`: the servers that the agent uses, and the one that it offers.

mod brain;
mod client;
mod reports;
pub mod snipara;

pub(super) use client::server_checks;

use super::common::Common;
use crate::platform::stop::Exit;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Client(client::Command),
    #[command(flatten)]
    Brain(brain::Command),
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    match args.command {
        Command::Client(command) => client::run(command, common),
        Command::Brain(command) => brain::run(command, common),
    }
}
