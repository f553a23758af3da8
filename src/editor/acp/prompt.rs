//! Reads a prompt's blocks as one line of the chat and what is attached to it.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use url::Url;

use crate::chat::Attachment;
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::provider::Image;

pub(super) fn read(blocks: Vec<ContentBlock>) -> Result<(String, Vec<Attachment>), Problem> {
    let (mut line, mut attachments) = (String::new(), Vec::new());
    for block in blocks {
        let (words, attachment) = match block {
            ContentBlock::Text(text) => (text.text, None),
            ContentBlock::Image(given) => (String::new(), Some(image(&given.data)?)),
            ContentBlock::ResourceLink(link) => match file(&link.uri) {
                Some((path, lines)) => (mention(&link.uri), Some(Attachment::File { path, lines })),
                None => (format!("<{}>", link.uri), None),
            },
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(given) => {
                    let name = file(&given.uri).map_or_else(|| given.uri.clone(), |it| it.0);
                    (mention(&given.uri), Some(Attachment::Text { name, text: given.text }))
                }
                EmbeddedResourceResource::BlobResourceContents(given) => {
                    (mention(&given.uri), Some(image(&given.blob)?))
                }
                _ => return Err(unsupported()),
            },
            _ => return Err(unsupported()),
        };
        let touches = |a: Option<char>, b: Option<char>| {
            a.zip(b).is_some_and(|(a, b)| !a.is_whitespace() && !b.is_whitespace())
        };
        line.extend(touches(line.chars().last(), words.chars().next()).then_some(' '));
        line += &words;
        attachments.extend(attachment);
    }
    match (line.trim().is_empty(), attachments.is_empty()) {
        (true, true) => Err(Problem::usage("the prompt is empty")),
        (true, false) => Ok((prompt!(editor::only_an_image).into(), attachments)),
        (false, _) => Ok((line, attachments)),
    }
}

/// In backticks, so that no file's name can pass for a command.
fn mention(uri: &str) -> String {
    let path = file(uri).map_or_else(|| uri.to_owned(), |it| it.0);
    format!("`{}`", path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(uri))
}

/// Editors write a selection as `#L3:9` or `#L3-L9`.
fn file(uri: &str) -> Option<(String, Option<(u32, u32)>)> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    let lines = url.fragment().and_then(|fragment| {
        let number = |text: &str| text.trim_start_matches('L').parse::<u32>().ok();
        let (first, last) = fragment.split_once([':', '-']).unwrap_or((fragment, fragment));
        number(first).zip(number(last)).filter(|(first, last)| (1..=*last).contains(first))
    });
    Some((url.to_file_path().ok()?.to_string_lossy().into_owned(), lines))
}

fn image(data: &str) -> Result<Attachment, Problem> {
    let bytes = STANDARD.decode(data).map_err(|_| "it is not base64".to_owned());
    bytes.and_then(|bytes| Image::of(&bytes)).map(Attachment::Image).map_err(|cause| {
        Problem::usage(format!("nothing was sent, since an attachment cannot be used: {cause}"))
    })
}

fn unsupported() -> Problem {
    Problem::usage("nothing was sent, since a prompt can hold only text, files and images")
}
