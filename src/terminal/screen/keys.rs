//! What each key, paste and click does.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::app::{App, Errand, View};
use super::cell::{Cell, Fold};
use super::dialog::{Picker, Pressed, Purpose, Stage};
use super::pane::Pager;
use crate::chat::{Choice, dropped_image};
use crate::platform::text::Cut;

const LEAVE: &str = "Press Ctrl-C again to leave";

impl App {
    pub fn input(&mut self, event: Event, width: usize) {
        match (event, &mut self.pager) {
            (Event::Key(key), _) => self.press(key, width),
            (Event::Paste(text), None) => self.paste(&text),
            (Event::Mouse(mouse), Some(pager)) => pager.wheel(mouse),
            (Event::Mouse(mouse), None) => self.panes.point(mouse, &mut self.feed),
            _ => {}
        }
    }

    fn paste(&mut self, text: &str) {
        match (self.approvals.front_mut(), &mut self.picker) {
            (Some(approval), _) => match &mut approval.stage {
                Stage::Reason(draft) => return draft.insert(text),
                _ => approval.hold(Some(Instant::now())),
            },
            (None, Some(picker)) => return picker.paste(text),
            (None, None) => {}
        }
        self.typed = Some(Instant::now());
        self.composer.paste(&dropped_image(text).map_or(text.to_owned(), |mention| mention + " "));
    }

    fn press(&mut self, key: KeyEvent, width: usize) {
        let flash = self.flash.take();
        let control = key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL);
        if control == Some('z') {
            return self.errands.push(Errand::Suspend);
        }
        if let Some(pager) = &mut self.pager {
            if !pager.press(key) {
                self.pager = None;
            }
            return;
        }
        match (key.code, control) {
            (_, Some('c')) => self.cancel(flash == Some(LEAVE)),
            (_, Some('o')) => self.expand(width),
            (_, Some('l')) => self.errands.push(Errand::Redraw),
            (_, Some('t')) if self.view == View::Inline => self.view = View::FullScreen,
            (_, Some('t')) => self.view = View::Inline,
            (KeyCode::BackTab, _) => self.chat.cycle_mode(),
            _ if self.view == View::FullScreen && self.steer_panes(key) => {}
            _ if self.answer(key) => {}
            _ if self.picker.is_some() => self.pick(key),
            (KeyCode::Esc, _)
                if self.composer.menu.take().is_some_and(|it| it.chosen().is_some()) => {}
            (KeyCode::Esc, _) => self.chat.interrupt(),
            (_, Some('d')) if self.composer.is_empty() => self.chat.close(),
            (_, Some('g')) => self.errands.push(Errand::EditDraft),
            (_, Some('r')) => {
                let prompts = self.composer.prompts.all().iter().rev();
                let label = |text: &str| text.first_chars(300).replace('\n', " ");
                let choices = prompts.map(|text| Choice::new(label(text), "", text)).collect();
                self.picker = Some(Picker::new("Earlier messages".into(), choices, Purpose::Draft));
            }
            _ => self.compose(key),
        }
    }

    fn steer_panes(&mut self, key: KeyEvent) -> bool {
        let is_for_the_draft = !self.composer.is_empty() && key.code == KeyCode::Tab;
        !is_for_the_draft && self.panes.press(key, &mut self.feed)
    }

    /// Ctrl-C backs out of one thing at a time.
    fn cancel(&mut self, is_second: bool) {
        if self.picker.take().is_some() {
            return;
        }
        if self.work.is_some() {
            self.chat.interrupt();
        } else if !self.composer.is_empty() {
            self.composer.set("");
            return;
        }
        if is_second { self.chat.close() } else { self.flash = Some(LEAVE) }
    }

    fn expand(&mut self, width: usize) {
        let rows = match self.approvals.front() {
            Some(approval) => approval.hunk().unwrap_or_else(|| {
                Cell::Proposal(approval.question.clone()).rows(width, Fold::Expanded)
            }),
            None => self.feed.last_turn(width),
        };
        self.pager = Some(Pager::new(rows));
    }

    /// Whether a question took the key.
    fn answer(&mut self, key: KeyEvent) -> bool {
        let Some(approval) = self.approvals.front_mut() else { return false };
        match approval.press(key) {
            Pressed::Answered(answer) => {
                self.approvals.pop_front().into_iter().for_each(|it| it.answer(answer.clone()));
                self.propose();
                true
            }
            Pressed::Taken => true,
            Pressed::ForTheDraft => false,
        }
    }

    fn pick(&mut self, key: KeyEvent) {
        let Some(mut picker) = self.picker.take() else { return };
        match (key.code, picker.menu.chosen(), picker.purpose) {
            (KeyCode::Esc, ..) => {}
            (KeyCode::Enter, Some(chosen), Purpose::Send) => self.chat.send(chosen.value.clone()),
            (KeyCode::Enter, Some(chosen), Purpose::Draft) => self.composer.set(&chosen.value),
            _ => {
                picker.press(key);
                self.picker = Some(picker);
            }
        }
    }

    fn compose(&mut self, key: KeyEvent) {
        let wanted_names = self.composer.wants_names();
        self.typed = Some(Instant::now());
        if let Some(line) = self.composer.press(key) {
            self.typed = None;
            self.panes.follow();
            self.chat.send(line);
        } else if self.composer.wants_names() && !wanted_names {
            self.chat.want_names();
        }
    }
}
