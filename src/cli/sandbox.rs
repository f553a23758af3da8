//! `snapcontext sandbox`

use super::common::Common;
use super::explain;
use crate::problem::Exit;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say whether a command would run directly or contained, and run nothing
    Explain(explain::Args),
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    match args.action {
        Action::Explain(args) => explain::run(args, common),
    }
}
