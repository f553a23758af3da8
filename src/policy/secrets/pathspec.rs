//! The list of secrets as git pathspecs, which also reach files that exist only in old commits.

use std::collections::BTreeSet;
use std::path::Path;

use super::{DATA_ENDINGS, DATA_STEMS, FOLDERS, IN_FOLDER, NAMES, PATTERNS, Secrets};

impl Secrets {
    /// Pathspecs that leave out every secret, and none of the readable files among `tracked`,
    /// whose paths start from `top`.
    pub fn git_exclusions(&self, top: &Path, tracked: &[&str]) -> Vec<String> {
        let (secret, readable): (Vec<&str>, Vec<&str>) =
            tracked.iter().partition(|file| self.is_secret(&top.join(file)));
        let readable: BTreeSet<String> = readable
            .iter()
            .filter_map(|file| Some(file.rsplit('/').next()?.to_ascii_lowercase()))
            .filter(|name| {
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
            })
            .collect();
        let data = DATA_STEMS
            .iter()
            .flat_map(|stem| DATA_ENDINGS.iter().map(move |end| format!("{stem}{end}")));
        let mut names: Vec<String> =
            NAMES.iter().map(|&name| name.to_owned()).chain(data).collect();
        names.retain(|name| !readable.contains(name));
        for (start, end) in PATTERNS {
            let spared =
                readable.iter().filter_map(|name| name.strip_prefix(start)?.strip_suffix(end));
            names.extend(
                all_but(&spared.collect()).iter().map(|middle| format!("{start}{middle}{end}")),
            );
        }
        names.extend(FOLDERS.iter().map(|folder| format!("{folder}/**")));
        names.extend(IN_FOLDER.iter().map(|(folder, file)| format!("{folder}/{file}")));
        let below_top = self.root.strip_prefix(top).unwrap_or(Path::new(""));
        let extra = self.extra.iter().filter(|glob| !glob.starts_with('/'));
        let globs = names.iter().map(|name| format!("**/{name}"));
        globs
            .chain(extra.map(|glob| below_top.join(glob).to_string_lossy().into_owned()))
            .map(|glob| format!(":(top,exclude,icase,glob){glob}"))
            .chain(secret.iter().map(|file| format!(":(top,exclude,literal){file}")))
            .collect()
    }
}

/// Globs that together match any text but the `spared` ones. A pathspec cannot take a file back
/// in, so `.env.*` has to be spelled around `.env.example`.
fn all_but(spared: &BTreeSet<&str>) -> Vec<String> {
    let beginnings: BTreeSet<&str> =
        spared.iter().flat_map(|text| (0..=text.len()).map(|end| &text[..end])).collect();
    if beginnings.is_empty() {
        return vec!["*".into()];
    }
    let mut globs = Vec::new();
    for beginning in beginnings {
        let next: BTreeSet<char> =
            spared.iter().filter_map(|text| text.strip_prefix(beginning)?.chars().next()).collect();
        // Sorted, a hyphen comes first, where it is no range.
        let next: String = next.into_iter().collect();
        let other = if next.is_empty() { "?".into() } else { format!("[!{next}]") };
        globs.push(format!("{beginning}{other}*"));
        if !spared.contains(beginning) {
            globs.push(beginning.to_owned());
        }
    }
    globs
}
