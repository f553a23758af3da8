//! What a front end hands over beside a line's text, as an editor does.

use std::path::Path;

use super::{Chat, Shown};
use crate::platform::text::head_and_tail;
use crate::prompts::prompt;
use crate::provider::Image;

pub enum Attachment {
    /// Read through the gate; `lines` are the first and the last.
    File {
        path: String,
        lines: Option<(u32, u32)>,
    },
    /// Text that the front end holds, such as an unsaved file or a selection.
    Text {
        name: String,
        text: String,
    },
    Image(Image),
}

impl Chat {
    /// Adds them to what goes with the next message.
    pub(super) async fn take_attachments(&mut self) {
        for attachment in self.handle.take_attachments() {
            match attachment {
                Attachment::File { path, lines } => {
                    self.read((self.name_of(&path), lines), "attached by you").await;
                }
                Attachment::Text { name, text } => self.notes.extend(self.quoted(&name, &text)),
                Attachment::Image(image) => self.images.push(image),
            }
        }
    }

    /// The task of agents that do not see the conversation, and can read files themselves.
    pub(super) fn with_attachments(&self, task: &str) -> String {
        let describe = |attachment| match attachment {
            Attachment::File { path, .. } => Some(format!("See {}.", self.name_of(&path))),
            Attachment::Text { name, text } => self.quoted(&name, &text),
            Attachment::Image(_) => self.leave_out("a plan takes no image"),
        };
        let attached = self.handle.take_attachments().into_iter().filter_map(describe);
        [task.to_owned()].into_iter().chain(attached).collect::<Vec<_>>().join("\n\n")
    }

    fn quoted(&self, name: &str, text: &str) -> Option<String> {
        let shown = self.name_of(name);
        if [name, &shown].iter().any(|it| self.session().secrets.is_secret(Path::new(it))) {
            return self.leave_out(&format!("{shown} is a secret file"));
        }
        let text = head_and_tail(
            &self.session().redactor.redact(text),
            self.session().turn.output_limit(),
        );
        Some(prompt!(chat::attached_text, shown, text))
    }

    fn leave_out(&self, why: &str) -> Option<String> {
        self.report.show(Shown::Warning(format!("not attached: {why}")));
        None
    }

    /// From the project's root, where it is a path inside it.
    fn name_of(&self, given: &str) -> String {
        let file = Path::new(given).exists().then(|| self.session().workspace.locate(given).ok());
        file.flatten().map_or(given.to_owned(), |file| file.name().to_owned())
    }
}
