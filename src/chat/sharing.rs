//! What leaves a chat or enters it by the clipboard, and `/export`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use tempfile::TempPath;

use super::attach::{mention_of, subfolder};
use super::{Chat, Update};
use crate::agent::{Conversations, Record};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::{creating_with, desktop, expand_home};
use crate::provider::{Image, Message};

impl Chat {
    /// The last reply, or with `code` its last block of code.
    pub(super) async fn copy(&mut self, what: &str) -> Result<(), Problem> {
        let stored = self.stored.as_ref().map(|stored| &stored.conversation);
        let records = stored.unwrap_or(self.runner.conversation.records()).records();
        let reply = records.iter().rev().find_map(|record| match record {
            Record::Message(Message::Assistant(it)) if !it.text.trim().is_empty() => Some(&it.text),
            _ => None,
        });
        let reply = reply.ok_or(Problem::failed("there is no reply to copy yet"))?;
        let text = match what {
            "" => reply.trim().to_owned(),
            "code" => last_code(reply).ok_or(Problem::failed("the last reply holds no code"))?,
            _ => return Err(Problem::usage("/copy takes `code` or nothing")),
        };
        // What is copied is often pasted into a shell, where an escape could end the paste early.
        let text = text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
        let lines = text.lines().count();
        if desktop::copy(&text, &self.project().root).await {
            self.report.note(format!("Copied {lines} line(s)."));
        } else {
            self.report.send(Update::Copy(text));
        }
        Ok(())
    }

    pub(super) fn export(&self, file: &str) -> Result<(), Problem> {
        let id = self.conversation_id();
        let id =
            id.ok_or(Problem::failed("there is nothing to export before the first message"))?;
        let text = Conversations::of(self.project()).open_whole(&id)?.as_markdown();
        let here = self.project().root.join(subfolder(self.session()).unwrap_or_default());
        let mut path: PathBuf = here.join(expand_home(file));
        if path.is_dir() {
            path.push(format!("conversation-{id}.md"));
        }
        let created = creating_with(0o600).write(true).create_new(true).open(&path);
        created.and_then(|mut file| writeln!(file, "{text}")).map_err(|error| {
            Problem::failed(format!("cannot write {}: {error}", path.display()))
                .hint("name a new file, in a folder that exists")
        })?;
        self.report.note(format!("Wrote {}.", path.display()));
        Ok(())
    }

    /// The clipboard's image goes with the next message.
    pub(super) async fn attach_clipboard(&mut self) -> Result<(), Problem> {
        let (image, _) = clipboard_image(&self.project().root).await?;
        self.images.push(image);
        self.report.note("Attached the clipboard's image.");
        Ok(())
    }
}

/// The files that pasted images are kept in, so that a draft can mention them.
#[derive(Default)]
pub(super) struct PastedImages(Mutex<Vec<TempPath>>);

impl PastedImages {
    /// Returns the mention of the clipboard's image.
    pub async fn paste(&self, root: &Path) -> Result<String, Problem> {
        let (_, bytes) = clipboard_image(root).await?;
        let save = || -> io::Result<TempPath> {
            let mut file = tempfile::Builder::new().prefix("pasted-").suffix(".png").tempfile()?;
            file.write_all(&bytes)?;
            Ok(file.into_temp_path())
        };
        let path = save().map_err(|it| Problem::failed(format!("cannot keep the image: {it}")))?;
        let mention = mention_of(&path.to_string_lossy());
        self.0.locked().push(path);
        Ok(mention)
    }

    pub fn delete(&self) {
        self.0.locked().clear();
    }
}

async fn clipboard_image(root: &Path) -> Result<(Image, Vec<u8>), Problem> {
    let bytes = desktop::pasted_image(root).await?;
    let image = Image::of(&bytes).map_err(|cause| {
        Problem::failed(format!("the clipboard's image cannot be attached: {cause}"))
    })?;
    Ok((image, bytes))
}

fn last_code(reply: &str) -> Option<String> {
    let mut last: Option<String> = None;
    let mut is_inside = false;
    for event in Parser::new(reply) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => {
                last = Some(String::new());
                is_inside = true;
            }
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            Event::Text(text) if is_inside => last.get_or_insert_default().push_str(&text),
            _ => {}
        }
    }
    last.map(|code| code.trim_end().to_owned())
}
