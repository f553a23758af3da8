//! Measures a history and cuts it down. No cut ever parts a call from its result.

use serde_json::Value;

use crate::platform::text::head_and_tail;
use crate::prompts::prompt;
use crate::provider::{Image, Message, ToolResult, estimate_tokens};

/// For the ids, roles and punctuation around each part.
const FRAME_TOKENS: u64 = 32;
/// Shorter text costs little more than the note that would replace it.
const WORTH_DROPPING: usize = 200;
/// Images go before text is cut shorter than this.
const SMALLEST_BESIDE_IMAGES: usize = 2_000;
/// Providers limit a request's images by number and by bytes, whatever the window holds.
const MOST_IMAGES: usize = 16;
const MOST_IMAGE_BYTES: usize = 16_000_000;

pub fn size(messages: &[Message]) -> u64 {
    let of = |text: &str| {
        let escapes = text.bytes().filter(|byte| b"\n\t\"\\".contains(byte)).count() as u64;
        estimate_tokens(text) + escapes / 3 + FRAME_TOKENS
    };
    let of_message = |message: &Message| match message {
        Message::User(blocks) => blocks.iter().map(|block| of(block)).sum(),
        Message::Image(_) => Image::TOKENS,
        Message::ToolResults(results) => {
            results.iter().map(|it| of(&it.content) + it.images.len() as u64 * Image::TOKENS).sum()
        }
        Message::Assistant(reply) => {
            let calls: u64 = reply.calls.iter().map(|call| of(&call.arguments)).sum();
            calls + of(&reply.text) + estimate_tokens(&reply.reasoning)
        }
    };
    messages.iter().map(of_message).sum()
}

/// Where the recent part starts: the last step at least, and as many more as `room` holds.
pub fn recent_start(messages: &[Message], room: u64) -> usize {
    let (mut start, mut used) = (messages.len(), 0);
    for (at, message) in messages.iter().enumerate().rev() {
        used += size(std::slice::from_ref(message));
        if used > room && start < messages.len() {
            break;
        }
        if !matches!(message, Message::ToolResults(_)) {
            start = at;
        }
    }
    start
}

pub fn drop_output(messages: &mut [Message]) {
    for message in messages {
        if let Message::ToolResults(results) = message {
            let long = results.iter_mut().filter(|result| result.content.len() > WORTH_DROPPING);
            long.for_each(|result| result.content = prompt!(compaction::output_dropped).into());
            results.iter_mut().for_each(drop_images);
        }
    }
}

fn drop_images(result: &mut ToolResult) {
    if !std::mem::take(&mut result.images).is_empty() {
        result.content += &format!("\n{}", prompt!(compaction::image_dropped));
    }
}

/// The history without the tools' older images, once it holds too many. Most of them go at once,
/// so that the cached prefix is seldom lost.
pub fn with_fewer_images(messages: &[Message]) -> Option<Vec<Message>> {
    let sizes =
        Vec::from_iter(messages.iter().flat_map(Message::images).map(|it| it.base64().len()));
    if sizes.len() <= MOST_IMAGES && sizes.iter().sum::<usize>() <= MOST_IMAGE_BYTES {
        return None;
    }
    let mut fewer = messages.to_vec();
    let (mut count, mut bytes) = (0, 0);
    for message in fewer.iter_mut().rev() {
        let Message::ToolResults(results) = message else { continue };
        for result in results.iter_mut().rev() {
            count += result.images.len();
            bytes += result.images.iter().map(|it| it.base64().len()).sum::<usize>();
            if count > MOST_IMAGES / 4 || bytes > MOST_IMAGE_BYTES / 2 {
                drop_images(result);
            }
        }
    }
    (fewer != messages).then_some(fewer)
}

/// The last resort: cuts the middle out of the longest parts until the messages fit.
pub fn squeeze(messages: &mut [Message], room: u64) {
    let whole = messages.to_vec();
    let mut longest = usize::try_from(room * 3).unwrap_or(usize::MAX);
    while size(messages) > room && longest >= WORTH_DROPPING {
        messages.clone_from_slice(&whole);
        shorten(messages, longest);
        // A task with no step taken yet is better refused than done by half.
        if let ([Message::User(cut)], [Message::User(original)]) = (&mut *messages, &whole[..]) {
            cut.pop();
            cut.extend(original.last().cloned());
        }
        longest = longest * 2 / 3;
    }
}

fn shorten(messages: &mut [Message], longest: usize) {
    let cut = |text: &mut String| *text = head_and_tail(text, longest);
    for message in messages {
        match message {
            Message::User(blocks) => blocks.iter_mut().for_each(cut),
            Message::Image(_) if longest < SMALLEST_BESIDE_IMAGES => {
                *message = Message::User(vec![prompt!(compaction::image_dropped).into()])
            }
            Message::Image(_) => {}
            Message::ToolResults(results) => {
                results.iter_mut().for_each(|it| cut(&mut it.content));
                if longest < SMALLEST_BESIDE_IMAGES {
                    results.iter_mut().for_each(drop_images);
                }
            }
            Message::Assistant(reply) => {
                cut(&mut reply.text);
                for call in reply.calls.iter_mut().filter(|call| call.arguments.len() > longest) {
                    let mut arguments: Value =
                        serde_json::from_str(&call.arguments).unwrap_or_default();
                    for value in
                        arguments.as_object_mut().into_iter().flat_map(|it| it.values_mut())
                    {
                        if let Value::String(text) = value {
                            cut(text);
                        }
                    }
                    call.arguments = arguments.to_string();
                }
                reply.reasoning.clear();
                reply.native = None;
            }
        }
    }
}

/// The messages as plain text of at most about `room` bytes, for a model to summarise.
pub fn digest(messages: &[Message], room: usize) -> String {
    let part = (room / messages.len().max(1)).clamp(300, 3000);
    let mut lines = Vec::new();
    for message in messages {
        match message {
            Message::Image(_) => lines.push("User: (an image)".into()),
            // The last block is the task or an earlier summary; those before it are files.
            Message::User(blocks) => {
                lines.extend(
                    blocks.last().map(|text| format!("User: {}", head_and_tail(text, room / 4))),
                );
            }
            Message::Assistant(reply) => {
                let said = Some(reply.text.trim()).filter(|text| !text.is_empty());
                lines.extend(said.map(|text| format!("Agent: {}", head_and_tail(text, part * 2))));
                let calls = reply.calls.iter();
                lines.extend(
                    calls.map(|it| {
                        format!("Call: {} {}", it.name, head_and_tail(&it.arguments, part))
                    }),
                );
            }
            Message::ToolResults(results) => {
                lines.extend(
                    results
                        .iter()
                        .map(|it| format!("Result: {}", head_and_tail(&it.content, part))),
                );
            }
        }
    }
    head_and_tail(&lines.join("\n"), room)
}
