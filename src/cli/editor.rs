//! `snapcontext acp` and `snapcontext lsp`

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::common::{self, Common};
use super::flags::{Flags, ForEditors};
use crate::chat::Attended;
use crate::editor::Projects;
use crate::platform::stop::Exit;
use crate::{editor, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Many editors add this; there is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    flags: Flags<ForEditors>,
}

#[derive(clap::Args)]
pub struct AcpArgs {
    /// Do as `init` does instead; an editor adds this to set a key up
    #[arg(long)]
    login: bool,
    #[command(flatten)]
    server: Args,
}

pub fn acp(args: &AcpArgs, common: &Common) -> anyhow::Result<Exit> {
    if args.login {
        return super::init::run(super::init::Args::default(), common);
    }
    let (projects, attended) = set_up(&args.server, common);
    common::block_on(async { editor::acp::serve(projects, attended, stop_on_signal()).await })??;
    Ok(Exit::Done)
}

pub fn lsp(args: &Args, common: &Common) -> anyhow::Result<Exit> {
    let (projects, attended) = set_up(args, common);
    common::block_on(async { editor::lsp::serve(projects, attended, stop_on_signal()).await })?;
    Ok(Exit::Done)
}

fn set_up(args: &Args, common: &Common) -> (Projects, Attended) {
    let attended = if common.auto { Attended::Auto } else { Attended::ByAPerson };
    let (common, flags) = (common.clone(), args.flags.layer());
    (Arc::new(move |folder| common.started_in(folder).project(flags.clone())), attended)
}

fn stop_on_signal() -> CancellationToken {
    let stop = CancellationToken::new();
    terminal::cancel_on_signal(stop.clone());
    stop
}
