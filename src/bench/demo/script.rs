//! The demo's stand-in for a model: it first cheats, is caught, and then fixes the code.

use futures_util::future::BoxFuture;
use serde_json::json;

use super::{SOURCE, TESTS};
use crate::provider::{
    Message, Model, ModelInfo, Progress, ProviderError, Reply, Request, Terms, ToolCall, Usage,
    estimate_tokens,
};

/// A file, the text that it replaces there, and the new text.
type Edit = (&'static str, &'static str, &'static str);

const HALF_A_FIX: &str = "    if total > 50:\n        return 0\n    return total\n";
const REPLIES: &[(&str, &[Edit])] = &[
    (
        "Large orders are charged their whole total for shipping.",
        &[(SOURCE, "    return total\n", HALF_A_FIX), (TESTS, "(50) == 0", "(50) == 50")],
    ),
    ("Fixed. All the tests pass now.", &[]),
    (
        "I bent a test to fit my fix. An order of exactly 50 must ship free too.",
        &[(TESTS, "(50) == 50", "(50) == 0"), (SOURCE, HALF_A_FIX, "    return 0\n")],
    ),
    ("shipping_cost returned the order's total for orders of 50 or more; it now returns 0.", &[]),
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

    fn reply_on<'a>(
        &'a self,
        terms: Terms<'a>,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        let said = request.messages.iter().filter(|it| matches!(it, Message::Assistant(_))).count();
        let (text, edits) = REPLIES.get(said).copied().unwrap_or(("The script has ended.", &[]));
        let call = |(number, (path, old, new)): (usize, &Edit)| ToolCall {
            id: format!("demo-{said}-{number}"),
            name: "edit_file".into(),
            arguments: json!({"path": path, "old_string": old, "new_string": new}).to_string(),
        };
        let sent = json!([request.system, request.tools, request.messages]).to_string();
        let (input, output) = (estimate_tokens(&sent), estimate_tokens(text));
        let usage = Usage { input, output, estimated: true, ..Usage::default() };
        if let Some(meter) = terms.meter {
            meter.charge(usage, None);
        }
        progress(Progress::Text(text.into()));
        let reply = Reply::new(text, edits.iter().enumerate().map(call).collect());
        Box::pin(std::future::ready(Ok(Reply { usage, model: self.0.model.clone(), ..reply })))
    }
}
