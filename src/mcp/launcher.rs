//! `npx` and its like run the packages of the folder that they start in, and obey its settings. A
//! user's own server starts for every repository, whose code would then run on the host.

use std::path::{Path, PathBuf};

use super::definition::Program;

const LAUNCHERS: [&str; 9] = ["npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun", "deno", "uv"];
const WRAPPERS: [&str; 5] = ["env", "cmd", "sh", "bash", "zsh"];

impl Program {
    /// Moves a launcher to the folder `apart`. What it names as `.` or `./x` stays the same file.
    pub(super) fn keep_launcher_apart(&mut self, apart: &Path) {
        let mut wrapped = self.args.iter().flat_map(|it| it.split_whitespace());
        let is_launcher = is_among(&self.command, &LAUNCHERS)
            || is_among(&self.command, &WRAPPERS) && wrapped.any(|it| is_among(it, &LAUNCHERS));
        if !is_launcher {
            return;
        }
        let project = std::mem::replace(&mut self.folder, apart.to_owned());
        self.makes_folder = true;
        for word in self.args.iter_mut().chain([&mut self.command]) {
            let start = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1);
            let path = Path::new(&word[start..]);
            if path.starts_with(".") || path.starts_with("..") {
                let whole: PathBuf = project.join(path).components().collect();
                word.replace_range(start.., &whole.to_string_lossy());
            }
        }
    }
}

fn is_among(program: &str, names: &[&str]) -> bool {
    let stem = Path::new(program).file_stem().unwrap_or_default();
    names.iter().any(|name| stem.eq_ignore_ascii_case(name))
}
