//! The prompt: a draft with history, completion and folded pastes.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::draft::Draft;
use super::menu::Menu;
use super::vim::Vim;
use crate::chat::{Choice, Prompts};
use crate::config::ChatSettings;

const LONGEST_OPEN_PASTE: usize = 2_000;
const MOST_OPEN_LINES: usize = 10;

#[derive(Default)]
pub struct Composer {
    pub draft: Draft,
    pub menu: Option<Menu>,
    pub prompts: Prompts,
    pub vim: Option<Vim>,
    commands: Vec<Choice>,
    names: Arc<Vec<Choice>>,
    /// Each placeholder with the text that it stands for.
    pastes: Vec<(String, String)>,
    pastes_made: usize,
    /// The earlier prompt on show, and the draft that it displaced.
    recalled: Option<(usize, String)>,
}

impl Composer {
    pub fn new(prompts: Prompts, settings: &ChatSettings) -> Self {
        Self { prompts, vim: settings.vim.then(Vim::default), ..Self::default() }
    }

    /// Returns what to tell the user.
    pub fn toggle_vim(&mut self) -> &'static str {
        if self.vim.take().is_some() {
            return "The usual keys are back.";
        }
        self.vim = Some(Vim::default());
        "Vi's keys are on. `\"vim\": true` in config.json keeps them."
    }

    pub fn is_in_normal_mode(&self) -> bool {
        self.vim.as_ref().is_some_and(|vim| vim.is_normal)
    }

    pub fn offer_commands(&mut self, commands: Vec<Choice>) {
        self.commands = commands;
        self.complete();
    }

    pub fn offer_names(&mut self, names: Arc<Vec<Choice>>) {
        self.names = names;
        self.complete();
    }

    pub fn wants_names(&self) -> bool {
        self.word().starts_with('@')
    }

    pub fn is_empty(&self) -> bool {
        self.draft.text().is_empty()
    }

    /// The draft with its pastes unfolded.
    pub fn text(&self) -> String {
        let mut rest = self.draft.text();
        let mut text = String::new();
        let next = |rest: &str| {
            self.pastes.iter().filter_map(|paste| Some((rest.find(&paste.0)?, paste))).min()
        };
        while let Some((at, (placeholder, pasted))) = next(rest) {
            text.extend([&rest[..at], pasted]);
            rest = &rest[at + placeholder.len()..];
        }
        text + rest
    }

    pub fn set(&mut self, text: &str) {
        self.draft.set("");
        self.paste(text);
        self.menu = None;
    }

    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.lines().count();
        if lines <= MOST_OPEN_LINES && text.len() <= LONGEST_OPEN_PASTE {
            return self.draft.insert(&text);
        }
        self.pastes_made += 1;
        let size = match lines {
            1 => format!("{} characters", text.chars().count()),
            _ => format!("{lines} lines"),
        };
        let placeholder = format!("[paste {}: {size}]", self.pastes_made);
        self.draft.insert(&placeholder);
        self.pastes.push((placeholder, text));
    }

    /// The text to send, when the key sends it.
    pub fn press(&mut self, key: KeyEvent) -> Option<String> {
        let Some(vim) = &mut self.vim else { return self.press_usual(key) };
        let sent = vim.press(key, &mut self.draft).and_then(|key| self.press_usual(key));
        if let Some(vim) = self.vim.as_mut().filter(|vim| vim.is_normal) {
            vim.settle(&mut self.draft);
            vim.is_normal = sent.is_none();
            self.menu = None;
        }
        sent
    }

    fn press_usual(&mut self, key: KeyEvent) -> Option<String> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        if let Some(menu) = &mut self.menu
            && let Some(chosen) = menu.chosen().cloned()
        {
            if menu.press(key) {
                return None;
            }
            let is_enter = key.code == KeyCode::Enter && key.modifiers.is_empty();
            if key.code == KeyCode::Tab || (is_enter && self.word() != chosen.value) {
                let end = self.draft.before_cursor().len();
                self.draft.replace(end - self.word().len()..end, &format!("{} ", chosen.value));
                self.menu = None;
                return None;
            }
        }
        let before = self.draft.before_cursor();
        match key.code {
            KeyCode::Enter if !key.modifiers.is_empty() => self.draft.insert("\n"),
            KeyCode::Char('j') if control => self.draft.insert("\n"),
            KeyCode::Enter if before.ends_with('\\') => {
                self.draft.replace(before.len() - 1..before.len(), "\n");
            }
            KeyCode::Enter => return self.take(),
            KeyCode::Tab if self.menu.is_none() => self.draft.insert("\t"),
            KeyCode::Backspace
                if let Some((mark, _)) = self.pastes.iter().find(|it| before.ends_with(&it.0)) =>
            {
                self.draft.replace(before.len() - mark.len()..before.len(), "");
            }
            _ if self.draft.press(key) => {}
            KeyCode::Up | KeyCode::Char('p') => return self.recall(-1),
            KeyCode::Down | KeyCode::Char('n') => return self.recall(1),
            _ => {}
        }
        self.complete();
        None
    }

    fn take(&mut self) -> Option<String> {
        let text = self.text().trim_end().trim_start_matches('\n').to_owned();
        (self.draft, self.menu, self.recalled) = Default::default();
        self.pastes.clear();
        (!text.is_empty()).then(|| {
            self.prompts.add(&text);
            text
        })
    }

    fn recall(&mut self, step: isize) -> Option<String> {
        let count = self.prompts.all().len();
        let (at, own) = self.recalled.clone().unwrap_or_else(|| (count, self.text()));
        let at = at.checked_add_signed(step).filter(|at| *at <= count)?;
        let text = self.prompts.all().get(at).unwrap_or(&own).clone();
        self.set(&text);
        self.recalled = (at < count).then_some((at, own));
        None
    }

    /// The word that ends at the cursor.
    fn word(&self) -> &str {
        self.draft.before_cursor().rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    fn complete(&mut self) {
        let word = self.word();
        self.menu = match word.strip_prefix('@') {
            Some(query) => Some(Menu::of(self.names.iter(), query)),
            None if word.starts_with('/') && word == self.draft.text() => {
                let starts_so = |command: &&Choice| command.label.starts_with(word);
                let query = if word == "/" { "" } else { word };
                Some(Menu::of(self.commands.iter().filter(starts_so), query))
            }
            None => None,
        };
    }
}
