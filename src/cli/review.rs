//! `snapcontext review`

use super::common::Common;
use super::flags::{Flags, ForOneAgent};
use super::run::{finish, run_until_signal};
use crate::plan::team::ReviewOrder;
use crate::platform::stop::Exit;
use crate::run::{FrontEnd, RunRequest, Runner};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    order: ReviewOrder,
    #[command(flatten)]
    flags: Flags<ForOneAgent>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = super::trust::project_for_work(common, args.flags.layer())?;
    let events = terminal::renderer(common.format(), &project.settings.run);
    let request = RunRequest::review(args.order);
    let front_end = FrontEnd::new(events.clone());
    let mut runner = Runner::open_for(&request, project, common.attendance(), front_end)?;
    Ok(finish(run_until_signal(&mut runner, request)?, &events))
}
