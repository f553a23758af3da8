//! A stored conversation as Markdown.

use super::{Record, Stored};
use crate::platform::time;
use crate::provider::Message;

impl Stored {
    pub fn as_markdown(&self) -> String {
        let heading = &self.heading;
        let started = time::local_of(&heading.time);
        let mut parts = vec![
            format!("# {}", heading.label()),
            format!("Conversation {}, started {started}.", heading.id),
        ];
        for record in self.conversation.records() {
            match record {
                Record::Turn(text) | Record::Steered(text) => {
                    parts.extend(["## You".into(), text.clone(), "## SnapContext".into()]);
                }
                Record::Message(Message::Assistant(reply)) => {
                    parts.extend(Some(reply.text.clone()).filter(|text| !text.is_empty()));
                    let calls = reply.calls.iter();
                    parts.extend(calls.map(|it| block(&format!("> {} {}", it.name, it.arguments))));
                }
                Record::Message(Message::ToolResults(results)) => {
                    parts.extend(results.iter().map(|result| block(&result.content)));
                }
                Record::Changed(paths) => parts.push(format!("Changed: {}", paths.join(", "))),
                _ => {}
            }
        }
        parts.join("\n\n")
    }
}

/// Indented rather than fenced, so that nothing in the text can end the block.
fn block(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}
