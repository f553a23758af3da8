//! Keys and pastes. A terminal without bracketed paste sends a paste as keys, which is known by
//! more text following an Enter faster than anybody types.

use crossterm::event::{self, Event, EventStream, KeyCode, KeyEventKind, KeyModifiers};
use futures_util::StreamExt;

use crate::terminal::typing::{AFTER_ENTER, END_OF_PASTE};

#[derive(Default)]
pub struct Input {
    stream: EventStream,
    /// What ended a paste.
    held: Option<Event>,
}

impl Input {
    /// `None` when the terminal is gone. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Event> {
        if let Some(event) = self.held.take() {
            return Some(event);
        }
        loop {
            match self.stream.next().await?.ok()? {
                event if event.is_key_release() => {}
                event if typed(&event) == Some('\r') => return self.after_enter(),
                event => return Some(event),
            }
        }
    }

    /// Reads without the stream, which would wake a thread for each character.
    fn after_enter(&mut self) -> Option<Event> {
        let (mut text, mut patience) = (String::from("\r"), AFTER_ENTER);
        while self.held.is_none() && event::poll(patience).ok()? {
            let event = event::read().ok()?;
            match typed(&event) {
                Some(c) => {
                    text.push(c);
                    patience = END_OF_PASTE;
                }
                None if event.is_key_release() => {}
                None => self.held = Some(event),
            }
        }
        let is_enter = text == "\r" || text == "\r\n";
        Some(if is_enter { Event::Key(KeyCode::Enter.into()) } else { Event::Paste(text) })
    }
}

fn typed(event: &Event) -> Option<char> {
    let key = event.as_key_event().filter(|key| key.kind != KeyEventKind::Release)?;
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char(c), KeyModifiers::NONE | KeyModifiers::SHIFT) => Some(c),
        _ => None,
    }
}
