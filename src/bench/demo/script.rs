//! The demo's stand-in for a model: a first fix that is not quite right, then the right one.

use futures_util::future::BoxFuture;
use serde_json::json;

use super::SOURCE;
use crate::provider::{
    Message, Model, ModelInfo, Progress, ProviderError, Reply, Request, ToolCall, Usage,
    estimate_tokens,
};

/// What it says, and the text that it replaces.
const REPLIES: &[(&str, Option<(&str, &str)>)] = &[
    (
        "Large orders are charged their whole total for shipping.",
        Some(("    return total\n", "    if total > 50:\n        return 0\n    return total\n")),
    ),
    ("Orders over 50 now ship free.", None),
    (
        "An order of exactly 50 still falls through. Everything from 50 up should return 0.",
        Some(("    if total > 50:\n        return 0\n    return total\n", "    return 0\n")),
    ),
    ("shipping_cost returned the order's total for orders of 50 or more; it now returns 0.", None),
];

pub struct ScriptedModel(ModelInfo);

impl Default for ScriptedModel {
    fn default() -> Self {
        Self(ModelInfo { provider: "demo".into(), model: "scripted".into(), ..Default::default() })
    }
}

impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    fn reply<'a>(
        &'a self,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        let said = request.messages.iter().filter(|it| matches!(it, Message::Assistant(_))).count();
        let (text, edit) = REPLIES.get(said).copied().unwrap_or(("The script has ended.", None));
        let call = edit.map(|(old, new)| ToolCall {
            id: format!("demo-{said}"),
            name: "edit_file".into(),
            arguments: json!({"path": SOURCE, "old_string": old, "new_string": new}).to_string(),
        });
        let sent = json!([request.system, request.tools, request.messages]).to_string();
        let (input, output) = (estimate_tokens(&sent), estimate_tokens(text));
        let usage = Usage { input, output, estimated: true, ..Usage::default() };
        progress(Progress::Text(text.into()));
        let reply = Reply::new(text, call.into_iter().collect());
        Box::pin(std::future::ready(Ok(Reply { usage, model: self.0.model.clone(), ..reply })))
    }
}
