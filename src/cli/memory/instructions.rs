//! `snapcontext memory init` and `memory inject-rules`: the two that write an instruction file.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::Context;
use super::reports::MemoryReport;
use crate::agent::primer;
use crate::cli::common::{block_on, supervise};
use crate::platform::problem::Problem;
use crate::policy::Redactor;
use crate::prompts::prompt;
use crate::provider::{self, ToolCall};
use crate::session::Attendance;
use crate::terminal;
use crate::workspace::{INSTRUCTION_FILES, Workspace, diff, hand_written};

const NEW_FILE: &str = "CLAUDE.md";

pub(super) struct Proposal {
    path: &'static str,
    before: String,
    after: String,
}

impl Proposal {
    pub fn diff(&self) -> String {
        diff::unified(self.path, &self.before, &self.after)
    }
}

pub(super) fn proposal(context: &Context) -> Result<Option<Proposal>> {
    let root = &context.project.root;
    let mut names = [NEW_FILE].into_iter().chain(INSTRUCTION_FILES.iter().copied());
    let (path, before) = match names.find(|name| root.join(name).exists()) {
        None => (NEW_FILE, String::new()),
        Some(path) => {
            let bytes = Workspace::open(root, &[])?.locate_writable(path).and_then(|it| it.read());
            let bytes = bytes.map_err(|error| Problem::failed(format!("{path} {error}")))?;
            let text = hand_written::decode(&bytes);
            (path, text.map_err(|error| Problem::usage(format!("{path}: {error}")))?)
        }
    };
    let before = before.replace("\r\n", "\n");
    Ok(context.store.with_rules(&before)?.map(|after| Proposal { path, before, after }))
}

pub(super) fn inject_rules(context: &Context) -> Result<()> {
    let proposal = proposal(context)?;
    proposal.iter().try_for_each(|it| write(context, it.path, &it.after))?;
    let diff = proposal.map(|proposal| proposal.diff());
    context.common.show(
        &MemoryReport::Diff(diff.as_deref()),
        diff.as_deref().unwrap_or("there is no rule to add"),
    );
    Ok(())
}

pub(super) fn init(context: &Context, may_use_model: bool) -> Result<()> {
    let (project, index) = (&context.project, context.index()?);
    let redactor = Redactor::new(project.secret_values());
    let mut text = redactor.redact(&primer::draft(project, &index)).into_owned();
    if may_use_model {
        let readme = redactor.redact(&primer::readme(&index)).into_owned();
        let material = prompt!(context::polish_material, draft = text, readme);
        let polishing = async {
            let model = provider::connect(&project.settings.model).await?;
            primer::polish(&*model, material, terminal::notice).await
        };
        match block_on(polishing)? {
            Ok(polished) => text = polished.unwrap_or(text),
            Err(error) => terminal::notice(&format!("drafted from the index alone: {error}")),
        }
    }
    let exists = project.root.join(NEW_FILE).symlink_metadata().is_ok();
    let report = MemoryReport::Instructions { path: NEW_FILE, written: !exists, draft: &text };
    if exists {
        terminal::notice(&format!(
            "{NEW_FILE} exists and is left as it is; here is a draft to take from"
        ));
        context.common.show(&report, &text);
    } else {
        write(context, NEW_FILE, &text)?;
        context.common.show(&report, &format!("wrote {NEW_FILE}"));
    }
    Ok(())
}

/// Through the gate, so that the file keeps its encoding and `revert` can undo the write.
fn write(context: &Context, path: &str, content: &str) -> Result<()> {
    let (project, notice) =
        (context.project.clone(), Arc::new(|text: String| terminal::notice(&text)));
    let gate =
        crate::run::open_by_hand(project, &format!("write {path}"), Attendance::Auto, notice)?;
    let session = gate.session().clone();
    let arguments = json!({"path": path, "content": content}).to_string();
    let call = ToolCall { id: "by-hand".into(), name: "write_file".into(), arguments };
    let output = block_on(supervise(&session, gate.call(&call)))?;
    if output.ok { Ok(()) } else { Err(Problem::failed(output.text).into()) }
}
