//! What each key, paste and click does.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::app::{App, Errand, View};
use super::cell::{Cell, Fold};
use super::dialog::{Picker, Pressed, Purpose, Stage};
use super::pane::Pager;
use crate::chat::{Choice, dropped_image};
use crate::platform::text::Cut;
use crate::policy::Mode;
use crate::session::Answer;

const LEAVE: &str = "Press Ctrl-C again to leave";
const REWIND: &str = "Press Esc again to go back to an earlier turn";

impl App {
    pub fn input(&mut self, event: Event, width: usize) {
        if matches!(event, Event::Key(_) | Event::Paste(_) | Event::Mouse(_)) {
            self.notifier.saw_the_user();
        }
        match (event, &mut self.pager) {
            (Event::Key(key), _) => self.press(key, width),
            (Event::Paste(text), None) => self.paste(&text),
            (Event::Mouse(mouse), Some(pager)) => pager.wheel(mouse),
            (Event::Mouse(mouse), None) => self.panes.point(mouse, &mut self.feed),
            _ => {}
        }
    }

    fn paste(&mut self, text: &str) {
        if let Some(choosing) = self.choosing.as_mut().filter(|it| it.held_until.is_none()) {
            return choosing.words.insert(text);
        }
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
            (_, Some('b')) if self.chat.jobs().is_awaited() => self.chat.jobs().release(),
            (_, Some('l')) => self.errands.push(Errand::Redraw),
            (_, Some('t')) if self.view == View::Inline => self.view = View::FullScreen,
            (_, Some('t')) => self.view = View::Inline,
            (KeyCode::BackTab, _) => self.chat.cycle_mode(),
            _ if self.view == View::FullScreen && self.steer_panes(key) => {}
            _ if self.answer(key) => {}
            _ if self.choose(key) => {}
            _ if self.picker.is_some() => self.pick(key),
            (KeyCode::Esc, _)
                if self.composer.menu.take().is_some_and(|it| it.chosen().is_some()) => {}
            (KeyCode::Esc, _) => self.escape(key, flash == Some(REWIND)),
            // On Windows the terminal keeps Ctrl-V for itself.
            (KeyCode::Char('v'), _) if control.is_some() || key.modifiers == KeyModifiers::ALT => {
                self.chat.paste_image();
            }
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

    fn escape(&mut self, key: KeyEvent, is_second: bool) {
        let is_busy = self.work.is_some();
        let is_for_vim = self.composer.vim.as_ref().is_some_and(|vim| vim.wants_escape());
        if is_for_vim && self.approvals.is_empty() && !(is_busy && self.composer.is_empty()) {
            return self.compose(key);
        }
        self.chat.interrupt();
        if is_busy || !self.composer.is_empty() {
            return;
        }
        if is_second { self.chat.send("/rewind".into()) } else { self.flash = Some(REWIND) }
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
        let answer = match approval.press(key) {
            Pressed::Answered(answer) => answer,
            Pressed::AcceptedAllEdits => {
                self.chat.set_mode(Mode::AcceptEdits);
                Answer::Once
            }
            Pressed::Taken => return true,
            Pressed::ForTheDraft => return false,
        };
        if let Some(approval) = self.approvals.pop_front() {
            approval.answer(answer);
        }
        self.propose();
        true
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
