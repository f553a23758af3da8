//! Which backends to try, in order, on each system.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::view::small_text;
use crate::config::{BackendChoice, SandboxSettings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Candidate {
    /// An empty image with the host's toolchain mounted into it.
    DockerWithToolchain,
    Image(String),
    Namespaces,
    Landlock,
    Seatbelt,
}

/// The image for a project that has this file at its top.
const DEFAULT_IMAGES: &[(&str, &str)] = &[
    ("Cargo.toml", "rust:1"),
    ("go.mod", "golang:1"),
    ("pubspec.yaml", "dart:stable"),
    ("pyproject.toml", "python:3"),
    ("requirements.txt", "python:3"),
    ("setup.py", "python:3"),
    ("composer.json", "composer:2"),
    ("Gemfile", "ruby:3"),
    ("pom.xml", "maven:3"),
    ("build.gradle", "gradle:latest"),
    ("build.gradle.kts", "gradle:latest"),
    ("package.json", "node:lts"),
];

/// `system` is as in `std::env::consts::OS`. An error says why there is nothing to try.
pub fn candidates(
    system: &str,
    settings: &SandboxSettings,
    root: &Path,
) -> Result<Vec<Candidate>, String> {
    use BackendChoice::{Auto, Docker, Landlock, Native};

    let image = settings.sandbox_image.as_deref().map(str::trim).filter(|name| !name.is_empty());
    Ok(match (system, settings.sandbox_backend, image) {
        (_, Auto | Docker, Some(image)) => vec![Candidate::Image(image.into())],
        ("linux", Auto, None) => {
            vec![Candidate::DockerWithToolchain, Candidate::Namespaces, Candidate::Landlock]
        }
        ("linux", Docker, None) => vec![Candidate::DockerWithToolchain],
        ("linux", Native, _) => vec![Candidate::Namespaces, Candidate::Landlock],
        ("linux", Landlock, _) => vec![Candidate::Landlock],
        (_, Landlock, _) => return Err("Landlock needs Linux".into()),
        ("macos", Auto | Native, _) => vec![Candidate::Seatbelt],
        (_, Native, _) => return Err(format!("there is no OS sandbox for {system}")),
        (_, Auto | Docker, None) => vec![Candidate::Image(image_for(root))],
    })
}

/// Whether commands run in an image, where the host's interpreters are not.
pub fn uses_an_image(settings: &SandboxSettings, root: &Path) -> bool {
    let first =
        candidates(std::env::consts::OS, settings, root).ok().and_then(|it| it.into_iter().next());
    let is_contained = !settings.disposable_environment && settings.sandbox != Some(false);
    is_contained && matches!(first, Some(Candidate::Image(_)))
}

fn image_for(root: &Path) -> String {
    // A devcontainer's file may have comments, so it is not read as JSON.
    static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[^/\n]*"image"\s*:\s*"([^"]+)""#).expect("the pattern is valid")
    });
    let named = [".devcontainer/devcontainer.json", ".devcontainer.json"]
        .iter()
        .find_map(|file| Some(IMAGE.captures(&small_text(&root.join(file))?)?[1].to_owned()));
    named.unwrap_or_else(|| {
        let usual = DEFAULT_IMAGES.iter().find(|(file, _)| root.join(file).exists());
        usual.map_or("buildpack-deps:stable", |(_, image)| image).to_owned()
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::Candidate::*;
    use super::*;

    #[test]
    fn each_system_has_its_default_and_a_configured_image_wins() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let mut settings = SandboxSettings::default();
        let image = |name: &str| Ok(vec![Image(name.into())]);
        assert_eq!(
            candidates("linux", &settings, root),
            Ok(vec![DockerWithToolchain, Namespaces, Landlock])
        );
        assert_eq!(candidates("macos", &settings, root), Ok(vec![Seatbelt]));
        assert_eq!(candidates("windows", &settings, root), image("buildpack-deps:stable"));
        fs::write(root.join("Cargo.toml"), "").unwrap();
        assert_eq!(candidates("windows", &settings, root), image("rust:1"));
        let devcontainer = "{\n  // \"image\": \"old\",\n  \"image\": \"team/dev:2\",\n}";
        fs::write(root.join(".devcontainer.json"), devcontainer).unwrap();
        assert_eq!(candidates("windows", &settings, root), image("team/dev:2"));

        settings.sandbox_image = Some("mine".into());
        for system in ["linux", "macos", "windows"] {
            assert_eq!(candidates(system, &settings, root), image("mine"));
        }
        settings.sandbox_backend = BackendChoice::Native;
        assert!(candidates("windows", &settings, root).is_err());
    }
}
