//! `snapcontext sandbox explain -- "COMMAND"`

use super::common::Common;
use super::flags::{Flags, ForSandboxExplain};
use crate::platform::stop::Exit;
use crate::policy::{Decision, Scope, classify};

#[derive(clap::Args)]
pub struct Args {
    /// The command line, quoted as one argument
    #[arg(required = true, value_name = "COMMAND")]
    words: Vec<String>,
    #[command(flatten)]
    flags: Flags<ForSandboxExplain>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = common.project(args.flags.layer())?;
    let mut found = classify(&args.words.join(" "), &Scope::of(&project)?);
    if found.is_direct() && project.settings.sandbox.sandbox == Some(true) {
        found.decision = Decision::Contained;
        found.reason = "--sandbox contains every command".into();
    }
    let decision = if found.is_direct() { "direct" } else { "contained" };
    let warning = found.warning.as_ref().map(|warning| format!("\nwarning: {warning}"));
    common.show(&found, &format!("{decision}: {}{}", found.reason, warning.unwrap_or_default()));
    Ok(Exit::Done)
}
