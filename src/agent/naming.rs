//! The names that people give to conversations. Each is a small file beside its conversation, which
//! is then neither rewritten nor read whole to be listed.

use std::fs;
use std::path::PathBuf;

use super::Conversations;
use crate::platform::atomic::write_private;
use crate::platform::problem::Problem;
use crate::undo::one_line;

const EXTENSION: &str = "name";
const LONGEST: usize = 60;

impl Conversations {
    pub fn name_of(&self, id: &str) -> Option<String> {
        let text = fs::read_to_string(self.name_file(id)).ok()?;
        Some(one_line(&text)).filter(|name| !name.is_empty())
    }

    /// The conversation need not have begun. Returns the name as it is stored.
    pub fn give_name(&self, id: &str, name: &str) -> Result<String, Problem> {
        let name = self.free_name(name, id)?;
        write_private(&self.name_file(id), name.as_bytes())
            .map_err(|error| Problem::failed(format!("cannot store the name: {error}")))?;
        Ok(name)
    }

    /// Fails unless the conversation `id` could take this name.
    pub fn free_name(&self, name: &str, id: &str) -> Result<String, Problem> {
        let name = one_line(name);
        if name.is_empty() || name.starts_with('-') || name.chars().count() > LONGEST {
            return Err(Problem::usage(format!(
                "a conversation's name has 1 to {LONGEST} characters, and starts with no `-`"
            )));
        }
        let is_an_id = self.ids().any(|known| known == name);
        if is_an_id || self.id_named(&name).is_some_and(|other| other != id) {
            return Err(Problem::usage(format!("there is a conversation `{name}` already"))
                .hint("choose another name, or resume that one"));
        }
        Ok(name)
    }

    pub(super) fn id_named(&self, name: &str) -> Option<String> {
        let wanted = one_line(name).to_lowercase();
        self.ids().find(|id| self.name_of(id).is_some_and(|it| it.to_lowercase() == wanted))
    }

    /// Deletes the names whose conversations are gone, or never began.
    pub(super) fn clear_names(&self) -> std::io::Result<()> {
        let ids: Vec<String> = self.ids().collect();
        let is_left = |path: &PathBuf| ids.iter().all(|id| self.name_file(id) != *path);
        self.files_ending(EXTENSION).filter(is_left).try_for_each(fs::remove_file)
    }

    fn name_file(&self, id: &str) -> PathBuf {
        self.folder.join(id).with_extension(EXTENSION)
    }
}
