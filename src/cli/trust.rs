//! `snapcontext trust`, and the question that leads to the same record.

use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::common::Common;
use super::reports::TrustReport;
use crate::config::{
    DatabaseSettings, Home, Layer, Project, parse_object, project_file, read_text, trust,
};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Redactor;
use crate::terminal;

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
        format!("{shown}{} is trusted until its settings or extensions change.", root.display())
    };
    common.show(&TrustReport { project: &root, trusted: !args.revoke }, &text);
    Ok(Exit::Done)
}

/// Loads the project for work that its own settings would shape. If some of those await trust and
/// a person is there, they are asked.
pub fn project_for_work(common: &Common, flags: Layer) -> anyhow::Result<Project> {
    let project = common.project(flags.clone())?;
    if !project.awaits_trust {
        return Ok(project);
    }
    if common.auto || terminal::Terminal::open().is_none() {
        let ignored = project.untrusted_extensions().join(", ");
        if !ignored.is_empty() {
            terminal::warn(&format!(
                "ignored until they are trusted: {ignored}; \
                 run `snapcontext trust`, or add --trust-project for this run only"
            ));
        }
        return Ok(project);
    }
    let settings = read_text(&project_file(&project.root))?;
    terminal::progress(outline(&project.root, settings.as_deref())?.trim_end());
    if !terminal::Terminal::confirm("Trust this project's settings? [y]es, [n]o: ") {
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
        let value = match value.as_str() {
            _ if key.starts_with("api_key") => "(hidden)".into(),
            Some(url) if key == "db_url" => {
                json!(DatabaseSettings::without_password(url)).to_string()
            }
            _ => value.to_string(),
        };
        format!("  {}: {value}\n", json!(key))
    };
    let extensions = trust::extensions(root).into_iter().map(|name| extension(root, name));
    let lines: String = object.iter().map(line).chain(extensions).collect();
    Ok(Redactor::default().redact(&lines).into_owned())
}

/// A file's content, or a folder's names.
fn extension(root: &Path, name: &str) -> String {
    let path = root.join(name);
    let content = match std::fs::read_dir(&path) {
        Ok(entries) => {
            entries.flatten().map(|it| json!(it.file_name().to_string_lossy())).collect()
        }
        Err(_) => match read_text(&path) {
            Ok(text) => parse_object(&path, &text.unwrap_or_default())
                .map_or(json!("(not valid)"), serde_json::Value::Object),
            Err(problem) => json!(format!("({problem})")),
        },
    };
    format!("  {name}, which can run programs: {content}\n")
}
