//! What goes along with a message: `@` mentions, the files of `/add`, and images.

use std::path::Path;

use serde_json::json;

use super::{Chat, Shown};
use crate::agent::context::Opening;
use crate::index::{Definition, Index};
use crate::platform::expand_home;
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::provider::{Image, ToolCall};
use crate::session::Session;
use crate::tools::off_thread;
use crate::workspace::ContentHash;

const MOST_ADDED: usize = 30;
const MOST_NAMESAKES: usize = 3;
const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// A file, or the lines of one symbol in it.
pub(super) type Part = (String, Option<(u32, u32)>);

/// What follows each `@` that starts a word. A name with spaces is in double quotes.
fn mentions(text: &str) -> Vec<&str> {
    let starts_word =
        |at: usize| text[..at].chars().last().is_none_or(|c| c.is_whitespace() || c == '(');
    let mention = |(at, _): (usize, &str)| match text[at + 1..].strip_prefix('"') {
        Some(quoted) => quoted.split(['"', '\n']).next(),
        None => text[at + 1..]
            .split(char::is_whitespace)
            .next()
            .map(|word| word.trim_end_matches([',', '.', ';', ':', '?', '!', ')'])),
    };
    let marks = text.match_indices('@').filter(|(at, _)| starts_word(*at));
    let mut found: Vec<&str> = Vec::new();
    for name in marks.filter_map(mention).filter(|name| !name.is_empty()) {
        found.extend((!found.contains(&name) && found.len() < MOST_ADDED).then_some(name));
    }
    found
}

fn is_image(name: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    IMAGE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn names_an_image(text: &str) -> bool {
    mentions(text).into_iter().any(is_image)
}

/// The mention for a paste that is just an image's path, as when one is dropped on the terminal.
pub fn dropped_image(pasted: &str) -> Option<String> {
    let pasted = pasted.trim();
    let unquoted =
        shlex::split(pasted).filter(|words| words.len() == 1).map(|words| words.concat());
    let mut readings = unquoted.into_iter().chain([pasted.to_owned()]);
    let is_there = |path: &Path| path.is_absolute() && path.is_file();
    readings.find(|path| is_image(path) && is_there(path.as_ref())).map(|path| mention_of(&path))
}

pub(super) fn mention_of(name: &str) -> String {
    if name.contains(char::is_whitespace) { format!("@\"{name}\"") } else { format!("@{name}") }
}

impl Chat {
    /// A word after `@` that names nothing is ordinary text, such as a decorator.
    pub(super) async fn attach(&mut self, task: &str) -> Result<(), Problem> {
        let (images, names): (Vec<_>, Vec<_>) =
            mentions(task).into_iter().partition(|it| is_image(it));
        let images = images.into_iter().map(|name| self.load_image(name));
        let images = images.collect::<Result<Vec<_>, _>>()?;
        self.images.extend(images);

        let (session, names) =
            (self.session().clone(), Vec::from_iter(names.into_iter().map(String::from)));
        let mentioned = off_thread(move || Ok(resolve(&session, &names))).await?;
        let is_new =
            |path: &&String| !self.is_known(path) && !mentioned.contains(&((*path).clone(), None));
        let pinned: Vec<Part> =
            self.pinned.iter().filter(is_new).map(|it| (it.clone(), None)).collect();
        for (parts, reason) in [(pinned, "added by you"), (mentioned, "mentioned by you")] {
            for part in parts {
                self.read(part, reason).await;
            }
        }
        Ok(())
    }

    fn is_known(&self, path: &str) -> bool {
        self.session().workspace.locate(path).is_ok_and(|file| {
            file.read().is_ok_and(|bytes| {
                self.session().seen().knows(file.path(), ContentHash::of(&bytes))
            })
        })
    }

    pub(super) async fn read(&mut self, (path, lines): Part, reason: &str) {
        let is_folder = self.project().root.join(&path).is_dir();
        let mut arguments = json!({"path": path});
        if let Some((first, last)) = lines {
            (arguments["offset"], arguments["limit"]) = (first.into(), (last - first + 1).into());
        }
        let name = if is_folder { "list_files" } else { "read_file" }.into();
        let call = ToolCall { id: "attached".into(), name, arguments: arguments.to_string() };
        let output = self.runner.new_gate().call(&call).await;
        if !output.ok {
            return self.report.show(Shown::Warning(format!("not attached: {}", output.text)));
        }
        self.notes.push(prompt!(chat::attached_file, path, text = output.text));
        self.report.in_context(&path, &[reason.into()]);
    }

    fn load_image(&self, name: &str) -> Result<Image, Problem> {
        let path = self.project().root.join(expand_home(as_typed(self.session(), name)));
        let unusable = |cause: String| {
            Problem::failed(format!("nothing was sent, since {name} cannot be attached: {cause}"))
                .hint("Up brings the message back")
        };
        let image = Image::read(&path, &self.session().secrets).map_err(unusable)?;
        self.report.note(format!("Attached the image {name}."));
        Ok(image)
    }

    /// They go with the next message.
    pub fn show(&mut self, images: Vec<Image>) {
        self.images.extend(images);
    }

    pub(super) fn image(&mut self, path: &str) -> Result<(), Problem> {
        let image = self.load_image(path.trim_start_matches('@').trim_matches(['"', '\'']))?;
        self.images.push(image);
        Ok(())
    }

    /// Takes files, folders and globs.
    pub(super) async fn add(&mut self, names: &str) -> Result<(), Problem> {
        let session = self.session().clone();
        let known =
            off_thread(move || Ok(Vec::from_iter(session.open_index()?.paths().map(String::from))));
        let known = known.await?;
        let mut paths = Vec::new();
        for name in words(names) {
            let name = pattern_as_typed(self.session(), &known, name);
            let named = self.session().workspace.locate(&name).ok().filter(|file| {
                file.path().is_file() && !self.session().secrets.is_secret(file.path())
            });
            let found = named.map_or_else(|| matching(&known, &name), |it| vec![it.name().into()]);
            if found.is_empty() {
                return Err(Problem::failed(format!("{name} matches no file that may be shown"))
                    .hint("type @ to look through the project's files"));
            }
            paths.extend(found);
        }
        if paths.len() > MOST_ADDED {
            return Err(Problem::failed(format!(
                "that is {} files, and none was added",
                paths.len()
            ))
            .hint(format!("add at most {MOST_ADDED} at once; the model can read more itself")));
        }
        self.pin(paths, &[]);
        Ok(())
    }

    fn pin(&mut self, paths: Vec<String>, reasons: &[String]) {
        let reasons = [&["added by you".to_owned()], reasons].concat();
        paths.iter().for_each(|path| self.report.in_context(path, &reasons));
        self.report.note(format!("Added {}.", paths.join(", ")));
        self.pinned.extend(paths);
    }

    /// With no name, drops every added file.
    pub(super) fn drop_files(&mut self, names: &str) -> Result<(), Problem> {
        let listed: Vec<String> =
            self.report.status().files.into_iter().map(|it| it.path).collect();
        let dropped: Vec<String> = match names {
            "" => self.pinned.iter().cloned().collect(),
            _ => words(names)
                .into_iter()
                .flat_map(|it| matching(&listed, &pattern_as_typed(self.session(), &listed, it)))
                .collect(),
        };
        if dropped.is_empty() {
            return Err(Problem::failed("no such file is in context").hint("/context lists them"));
        }
        self.pinned.retain(|path| !dropped.contains(path));
        self.report.update(|status| status.files.retain(|file| !dropped.contains(&file.path)));
        let dropped = dropped.join(", ");
        self.report.note(format!("Dropped {dropped}. What was already sent goes with /compact."));
        Ok(())
    }

    /// Adds the files that rank best for a query.
    pub(super) async fn select(&mut self, query: &str) -> Result<(), Problem> {
        const SELECTED: usize = 3;
        let (session, query) = (self.session().clone(), query.to_owned());
        let ranking = off_thread(move || Ok(session.open_index()?.rank(&query, SELECTED))).await?;
        if ranking.files.is_empty() {
            return Err(Problem::failed("no file shares a word with that"));
        }
        ranking.files.into_iter().for_each(|file| self.pin(vec![file.path], &file.reasons));
        Ok(())
    }

    /// Shows which files a task would start from, and sends nothing.
    pub(super) async fn review(&self, task: &str) -> Result<(), Problem> {
        let attendance = self.report.attendance(self.attended);
        let gate = self.runner.by_hand(task, attendance)?;
        let opening = Opening::build(&gate.into(), None, task, "").await?;
        let lines =
            opening.files.iter().map(|it| format!("{}: {}\n", it.path, it.reasons.join("; ")));
        self.report.show(Shown::Text(lines.collect()));
        self.report
            .note(format!("About {} tokens; nothing was sent. /add adds files.", opening.tokens));
        Ok(())
    }
}

/// The folder that the chat was started in, from the root, unless it is the root.
pub(super) fn subfolder(session: &Session) -> Option<String> {
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).ok()?;
    let root = session.workspace.root();
    (here != root && here.starts_with(root)).then(|| session.workspace.name_of(&here))
}

/// A typed path means the file in the current folder, if there is one, and else starts at the root.
pub(super) fn as_typed(session: &Session, name: &str) -> String {
    let here = subfolder(session).map(|folder| Path::new(&folder).join(name));
    let here = if name.starts_with("~/") { Some(name.into()) } else { here };
    let file = here.and_then(|path| session.workspace.locate(path).ok());
    file.filter(|it| it.path().exists()).map_or_else(|| name.into(), |it| it.name().into())
}

/// The same for what may be a glob over `paths`.
fn pattern_as_typed(session: &Session, paths: &[String], name: String) -> String {
    let here = subfolder(session).map(|folder| format!("{folder}/{name}"));
    here.filter(|it| !matching(paths, it).is_empty()).unwrap_or_else(|| as_typed(session, &name))
}

fn words(names: &str) -> Vec<String> {
    let words = shlex::split(names).unwrap_or_else(|| vec![names.to_owned()]);
    words.iter().map(|word| word.trim_start_matches('@').trim_start_matches("./").into()).collect()
}

fn matching(paths: &[String], name: &str) -> Vec<String> {
    let glob = globset::Glob::new(name).ok().map(|glob| glob.compile_matcher());
    let matches = |path: &&String| {
        Path::new(path).starts_with(name) || glob.as_ref().is_some_and(|glob| glob.is_match(path))
    };
    paths.iter().filter(matches).cloned().collect()
}

/// Each name is `PATH`, `PATH::Symbol` or `Symbol`.
fn resolve(session: &Session, names: &[String]) -> Vec<Part> {
    let names: Vec<String> = names.iter().map(|name| as_typed(session, name)).collect();
    let exists = |name: &&String| session.workspace.locate(name).is_ok_and(|it| it.path().exists());
    let (files, symbols): (Vec<_>, Vec<_>) = names.iter().partition(exists);
    for name in
        symbols.iter().filter(|name| name.starts_with(['~', '/', '.']) && name.contains('/'))
    {
        if session.project.root.join(expand_home(name)).exists() {
            session.notify(format!(
                "{name} is not attached: it is outside the project; see --add-dir"
            ));
        }
    }
    let mut parts: Vec<Part> = files.into_iter().map(|path| (path.clone(), None)).collect();
    if let Some(Ok(index)) = (!symbols.is_empty()).then(|| session.open_index()) {
        parts.extend(symbols.into_iter().flat_map(|name| definitions(&index, name)));
    }
    parts
}

fn definitions(index: &Index, name: &str) -> Vec<Part> {
    let (files, symbol) = match name.split_once("::").filter(|it| index.text(it.0).is_some()) {
        Some((path, symbol)) => (vec![path], symbol),
        None => (index.files_defining(name.rsplit(['.', ':']).next().unwrap_or(name)), name),
    };
    let is_it = |it: &Definition| it.qualified_name == symbol || it.name == symbol;
    let found = files.into_iter().filter_map(|path| {
        let found = index.facts(path)?.definitions.into_iter().find(is_it)?;
        Some((path.to_owned(), Some((found.start_line, found.end_line))))
    });
    found.take(MOST_NAMESAKES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_starts_a_word_and_sheds_its_punctuation() {
        let text = "see @a.py, (@b/c.rs) @\"my file.md\" me@example.org @ @a.py @Cart.add?";
        assert_eq!(mentions(text), ["a.py", "b/c.rs", "my file.md", "Cart.add"]);
    }
}
