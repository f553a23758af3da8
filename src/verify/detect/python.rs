//! Python has several manifests, runners and ways to find the interpreter.

use std::fs;
use std::path::Path;

use super::manifest::Folder;
use super::{Ecosystem, Suite};

const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "tox.ini",
    "tox.toml",
    "Pipfile",
    "manage.py",
];
const ENVIRONMENTS: &[&str] = &[".venv", "venv", "env"];
const INTERPRETER: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
const MANAGERS: &[(&str, &str)] = &[
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("pdm.lock", "pdm"),
    ("Pipfile.lock", "pipenv"),
];

pub(super) fn by_manifest(folder: &Folder) -> Option<String> {
    let is_package = |name: &&str| match *name {
        // `docs/` and `tests/` often keep one, and are no packages.
        "requirements.txt" => {
            !["docs", "doc", "tests"].iter().any(|n| folder.relative.ends_with(n))
        }
        _ => true,
    };
    MANIFESTS
        .iter()
        .copied()
        .filter(is_package)
        .any(|name| folder.has(name))
        .then(|| command(folder))
}

/// A few scripts and their tests, with nothing declared.
pub(super) fn suite_without_manifest(root: &Path) -> Option<Suite> {
    let folder = Folder { root, relative: Path::new("") };
    let suite = || Suite {
        folder: Default::default(),
        kind: "Python",
        ecosystem: Some(Ecosystem::Python),
        command: command(&folder),
    };
    (!python_tests(&folder).is_empty()).then(suite)
}

/// The interpreter of a virtual environment at the top of the project.
pub fn own_python(root: &Path) -> Option<String> {
    let mut paths = ENVIRONMENTS.iter().map(|name| format!("{name}/{INTERPRETER}"));
    paths.find(|path| root.join(path).exists())
}

/// The command without the host's virtual environment, whose interpreter an image lacks.
pub fn for_an_image(command: &str) -> String {
    let is_of_the_host = |word: &str| {
        ENVIRONMENTS.iter().any(|name| word.ends_with(&format!("{name}/{INTERPRETER}")))
    };
    let words = command.split(' ').map(|word| if is_of_the_host(word) { "python3" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

fn command(folder: &Folder) -> String {
    let in_environment = |name| folder.find_upwards(&format!("{name}/{INTERPRETER}"));
    let manager = MANAGERS.iter().find(|(lock, _)| folder.find_upwards(lock).is_some());
    // The environment's own interpreter needs no network, as a manager's check of it might.
    let own = ENVIRONMENTS.iter().find_map(in_environment);
    let own = own.or_else(|| manager.map(|(_, program)| format!("{program} run python")));
    let system = if which::which("python3").is_ok() { "python3" } else { "python" };
    let python = own.as_deref().unwrap_or(system);

    let declares_pytest =
        ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| folder.has(name))
            || MANIFESTS
                .iter()
                .chain(&["requirements-dev.txt"])
                .any(|m| folder.text(m).contains("pytest"));
    let tests = python_tests(folder);
    let has_plain_functions = |name: &String| {
        let text = folder.text(name);
        text.starts_with("def test")
            || text.contains("\ndef test")
            || text.contains("import pytest")
    };
    let only_requirements = tests.is_empty() && folder.has("requirements.txt");
    if own.is_none() && needs_tox(folder) {
        "tox -e py".into()
    } else if !declares_pytest && folder.has("manage.py") {
        format!("{python} manage.py test")
    } else if declares_pytest || only_requirements || tests.iter().any(has_plain_functions) {
        // As a module, so that the project's own folder is importable.
        let stands_alone = own.is_none() && pytest_has_its_own_interpreter(system);
        if stands_alone { "pytest".into() } else { format!("{python} -m pytest") }
    } else {
        // Discovery enters only packages.
        let bare = |name: &&str| folder.has(name) && !folder.has(&format!("{name}/__init__.py"));
        let start = ["tests", "test"].into_iter().find(bare).map(|name| format!(" -s {name}"));
        format!("{python} -m unittest discover{}", start.unwrap_or_default())
    }
}

/// tox builds an environment first, which needs the network. So it is used only where it alone
/// knows the command, or has the runner.
fn needs_tox(folder: &Folder) -> bool {
    let settings = folder.text("tox.ini") + &folder.text("tox.toml");
    let has_commands = settings.lines().any(|line| line.starts_with("commands"));
    let is_installed = |program| which::which(program).is_ok();
    let runs_directly = settings.contains("unittest")
        || ["pytest", "py.test"].iter().any(|name| settings.contains(name))
            && (is_installed("pytest") || !is_installed("tox"));
    has_commands && !runs_directly
}

/// True for a pytest from pipx or uv, which the system's Python cannot import.
fn pytest_has_its_own_interpreter(python: &str) -> bool {
    let folder_of = |program| Some(which::which(program).ok()?.parent()?.to_owned());
    folder_of("pytest").is_some_and(|folder| Some(folder) != folder_of(python))
}

/// A sample of the Python tests in the usual places, relative to the folder.
fn python_tests(folder: &Folder) -> Vec<String> {
    let in_place = |place: &'static str| {
        let entries = fs::read_dir(folder.root.join(folder.relative).join(place));
        let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let names = names.filter_map(|name| name.into_string().ok());
        let is_test = |name: &String| name.starts_with("test") || name.ends_with("_test.py");
        names
            .filter(|name| name.ends_with(".py"))
            .filter(is_test)
            .map(move |n| format!("{place}{n}"))
    };
    ["", "tests/", "test/", "tests/unit/"].into_iter().flat_map(in_place).take(20).collect()
}
