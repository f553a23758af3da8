//! `snapcontext trust`, and the question that leads to the same record.

use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::common::Common;
use crate::config::{Home, Layer, Project, parse_object, project_file, read_text, trust};
use crate::policy::Redactor;
use crate::problem::{Exit, Problem};
use crate::ui;

#[derive(clap::Args)]
pub struct Args {
    /// Stop trusting this project
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let (root, home) = (common.root()?, Home::locate()?);
    let text = if args.revoke {
        trust::revoke(&home, &root).context("cannot remove the record of trust")?;
        format!("{} is not trusted.", root.display())
    } else {
        let settings = read_text(&project_file(&root))?;
        let shown = outline(&root, settings.as_deref())?;
        trust::grant(&home, &root, settings.as_deref()).context("cannot record the trust")?;
        format!("{shown}{} is trusted until its settings change.", root.display())
    };
    common.show(&json!({"project": root, "trusted": !args.revoke}), &text);
    Ok(Exit::Done)
}

/// Loads the project for work that its own settings would shape. If some of those await trust and
/// a person is there, they are asked.
pub fn project_for_work(common: &Common, flags: Layer) -> anyhow::Result<Project> {
    let project = common.project(flags.clone())?;
    if !project.awaits_trust || common.auto || ui::Terminal::open().is_none() {
        return Ok(project);
    }
    let settings = read_text(&project_file(&project.root))?;
    ui::progress(outline(&project.root, settings.as_deref())?.trim_end());
    let answer = ui::Terminal::ask_line("Trust this project's settings? [y]es, [n]o: ");
    if !matches!(answer.unwrap_or_default().to_lowercase().as_str(), "y" | "yes" | "s") {
        return Ok(project);
    }
    trust::grant(&project.home, &project.root, settings.as_deref())
        .context("cannot record the trust")?;
    Ok(common.project(flags)?)
}

/// One line for each setting. As JSON, a value cannot pose as further lines.
fn outline(root: &Path, settings: Option<&str>) -> Result<String, Problem> {
    let object = parse_object(&project_file(root), settings.unwrap_or_default())?;
    let line = |(key, value): (&String, &serde_json::Value)| {
        let value = if key.starts_with("api_key") { "(hidden)".into() } else { value.to_string() };
        format!("  {}: {value}\n", json!(key))
    };
    Ok(Redactor::default().redact(&object.iter().map(line).collect::<String>()).into_owned())
}
