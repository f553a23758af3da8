//! Resolves `.`, `..` and symlinks as the system does, also in a path that does not exist.
//!
//! `link/..` is the folder above the link's target, not the one that holds the link. So links
//! are followed name by name, before the `..` after them is applied.

use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// What a name on the way turns out to be.
pub enum Found {
    /// Anything but a link, or nothing at all.
    Plain,
    Link(PathBuf),
    /// A link whose target cannot be known.
    Unknowable,
}

/// Where `path` leads from `start`. One of the two is absolute, and `start` holds no link or dot.
/// `None` for a loop of links, or a way through an unknowable one.
pub fn resolve(start: &Path, path: &Path, look_at: impl Fn(&Path) -> Found) -> Option<PathBuf> {
    let mut real = start.to_owned();
    let mut rest = path.to_owned();
    'links: for _ in 0..=MOST_LINKS {
        let mut parts = rest.components();
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                Component::Prefix(_) | Component::RootDir => real.push(part),
                Component::Normal(name) => {
                    real.push(name);
                    match look_at(&real) {
                        Found::Plain => {}
                        Found::Unknowable => return None,
                        Found::Link(target) => {
                            real.pop();
                            rest = target.join(parts.as_path());
                            continue 'links;
                        }
                    }
                }
            }
        }
        return Some(real);
    }
    None
}

/// An absolute path with its dots applied as written. No link is followed.
pub fn without_dots(path: &Path) -> PathBuf {
    resolve(Path::new(""), path, |_| Found::Plain).unwrap_or_default()
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAMES: &[&str] = &["a", "b", "x", "y", ".", "..", "missing"];
    const LINKS: [&str; 4] = ["x", "y", "a/x", "a/b/y"];

    fn on_disk(path: &Path) -> Found {
        fs::read_link(path).map_or(Found::Plain, Found::Link)
    }

    fn paths(most_names: usize) -> impl Strategy<Value = PathBuf> {
        vec(select(NAMES), 1..=most_names).prop_map(PathBuf::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..<_>::default()
        })]

        #[test]
        fn a_path_leads_where_the_system_takes_it(
            targets in vec((paths(3), any::<bool>()), LINKS.len()),
            tried in vec(paths(5), 20),
        ) {
            let top = tempfile::tempdir().unwrap();
            // Deep enough for the dots to stay inside the temporary folder.
            let root = top.path().canonicalize().unwrap().join(["deep"; 16].join("/"));
            fs::create_dir_all(root.join("a/b")).unwrap();
            for (link, (target, is_absolute)) in LINKS.iter().zip(targets) {
                let target = if is_absolute { root.join(target) } else { target };
                symlink(target, root.join(link)).unwrap();
            }
            for path in tried {
                let whole = root.join(&path);
                let resolved = resolve(&root, &path, on_disk);
                prop_assert_eq!(&resolved, &resolve(Path::new(""), &whole, on_disk));
                match whole.canonicalize() {
                    Ok(real) => prop_assert_eq!(&resolved, &Some(real)),
                    Err(error) if error.raw_os_error() == Some(libc::ELOOP) => {
                        prop_assert_eq!(&resolved, &None);
                    }
                    Err(_) => {}
                }
                // Also where the path does not exist, nothing is left that could lead elsewhere.
                if let Some(resolved) = resolved {
                    prop_assert!(resolved.iter().all(|name| name != ".."));
                    prop_assert!(!resolved.ancestors().any(Path::is_symlink));
                }
            }
        }
    }

    #[test]
    fn dots_never_climb_above_the_root() {
        assert_eq!(without_dots(Path::new("/a/./b/../../../c")), Path::new("/c"));
    }

    #[test]
    fn a_way_through_an_unknowable_link_leads_nowhere() {
        let look_at =
            |path: &Path| if path.ends_with("x") { Found::Unknowable } else { Found::Plain };
        assert_eq!(resolve(Path::new("/a"), Path::new("x/../b"), look_at), None);
    }
}
