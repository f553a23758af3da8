use crate::cli::common::Common;
use crate::problem::Exit;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command, _common: &Common) -> anyhow::Result<Exit> {
    match command {}
}
