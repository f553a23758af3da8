//! Finds the toolchains that PATH leads to, and the package caches.
//!
//! Only the user's environment and files outside the project are believed: a link that a command
//! planted in the project must not open a folder to the next command.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use super::{Access, Sources, View, entries, small_text};
use crate::workspace::resolve::without_dots;

/// Version managers and the like: a variable, and the usual place under the home folder.
const INSTALLS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("FNM_DIR", ".local/share/fnm"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("RBENV_ROOT", ".rbenv"),
    ("SDKMAN_DIR", ".sdkman"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("WORKON_HOME", ".local/share/virtualenvs"),
    ("GOENV_ROOT", ".goenv"),
    ("NODENV_ROOT", ".nodenv"),
    ("JENV_ROOT", ".jenv"),
    ("", ".jdks"),
    ("", ".rvm"),
    ("", ".ghcup"),
    ("", ".opam"),
    ("", ".cache/ms-playwright"),
    ("", ".cache/puppeteer"),
    ("", "Library/Caches/ms-playwright"),
];
/// Variables that list folders or files which tools need to read.
const SEARCH_PATHS: &str = "JAVA_HOME GOROOT DOTNET_ROOT ANDROID_HOME ANDROID_SDK_ROOT GEM_PATH \
    CONDA_PREFIX VIRTUAL_ENV PYTHONPATH NODE_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH PIP_FIND_LINKS \
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT \
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO";
const CACHES: &[(&str, &str)] = &[
    ("CARGO_HOME", ".cargo"),
    ("CARGO_TARGET_DIR", ""),
    ("npm_config_cache", ".npm"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("PRE_COMMIT_HOME", ".cache/pre-commit"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("COREPACK_HOME", ".cache/node/corepack"),
    ("PNPM_HOME", ".local/share/pnpm"),
    ("GOCACHE", ".cache/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("PUB_CACHE", ".pub-cache"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("GEM_HOME", ".gem"),
    ("", ".local/share/gem"),
    ("", ".local/lib"),
    ("", ".m2/repository"),
    ("", ".m2/wrapper"),
    ("", ".nuget/packages"),
    ("", ".yarn/berry"),
    ("", ".bun/install/cache"),
    ("DENO_DIR", ".cache/deno"),
    ("COURSIER_CACHE", ".cache/coursier"),
    ("", ".ivy2/cache"),
    ("", ".sbt/boot"),
    ("", ".konan"),
    ("", ".mix/archives"),
    ("", ".hex/packages"),
    ("", ".cabal/store"),
    ("", ".cabal/packages"),
    ("", ".cache/zig"),
    ("", ".cache/ccache"),
    ("", ".cache/pnpm"),
    ("", ".cache/node-gyp"),
    ("", ".local/share/hatch"),
    ("", ".cache/composer"),
    ("MISE_STATE_DIR", ".local/state/mise"),
    ("MISE_CACHE_DIR", ".cache/mise"),
    ("", "Library/Caches/pypoetry"),
    ("", "Library/Caches/pip"),
    ("", "Library/Caches/go-build"),
    ("", "Library/Caches/Yarn"),
    ("", "Library/Caches/composer"),
    ("", "Library/Caches/deno"),
    ("", "Library/Caches/mise"),
    ("", "Library/Caches/org.swift.swiftpm"),
    ("", "Library/pnpm"),
];
/// Besides the usual secret names, at the top of a toolchain or cache.
const CREDENTIALS: &str = "gradle.properties settings.xml settings-security.xml auth.json \
    auth.toml pub-tokens.json pub-credentials.json .condarc";
/// Logs that may quote a key. Tools cannot start unless they can write there.
const LOGS: [&str; 2] = ["daemon", "_logs"];
/// What stands beside the `bin` folder of something installed.
const SIGNS_OF_AN_INSTALL: &str = "lib lib64 libexec versions installs packages conda-meta";

pub(super) fn add(view: &mut View, from: &Sources) {
    let homes = [from.home.to_owned()].into_iter().chain(from.home.canonicalize());
    let in_homes =
        homes.flat_map(|home| [".local/share", ".config", ".cache"].map(|it| home.join(it)));
    let too_broad = in_homes
        .chain(["/tmp", "/var/tmp", "/run", "/var/run", "/mnt"].map(PathBuf::from))
        .collect();
    let mut finder = Finder { view, from, too_broad };
    for (variable, usual) in CACHES {
        finder.add_cache(variable, usual);
    }
    let workspace = finder.listed("GOPATH").into_iter().next();
    workspace.inspect(|folder| finder.copy_on_write(&folder.join("pkg"), &folder.join("pkg")));
    for (variable, usual) in INSTALLS {
        let folder = finder.listed(variable).pop().unwrap_or_else(|| from.home.join(usual));
        finder.show(&folder);
    }
    for folder in finder.listed("PATH") {
        finder.add_programs(&folder);
    }
    for path in SEARCH_PATHS.split(' ').flat_map(|name| finder.listed(name)).collect::<Vec<_>>() {
        finder.show(&path);
    }
    for environment in entries(&from.roots[0]) {
        if environment.file_type().is_ok_and(|kind| kind.is_dir()) {
            finder.add_interpreter_of(&environment.path());
        }
    }
}

pub fn names_a_cache(variable: &str) -> bool {
    CACHES.iter().any(|(name, _)| *name == variable)
}

struct Finder<'a> {
    view: &'a mut View,
    from: &'a Sources<'a>,
    /// Neither these folders nor those above them are shown whole.
    too_broad: Vec<PathBuf>,
}

impl Finder<'_> {
    fn listed(&self, variable: &str) -> Vec<PathBuf> {
        let list = self.from.variables.get(variable).into_iter().flat_map(env::split_paths);
        list.filter(|path| path.is_absolute()).collect()
    }

    fn add_cache(&mut self, variable: &str, usual: &str) {
        if let Some(named) = self.listed(variable).pop() {
            return self.copy_on_write(&named, &named);
        }
        let target = self.from.home.join(usual);
        let moved = usual.strip_prefix(".cache/").zip(self.listed("XDG_CACHE_HOME").pop());
        let source = moved.map_or_else(|| target.clone(), |(name, caches)| caches.join(name));
        self.copy_on_write(&target, &source);
    }

    fn copy_on_write(&mut self, target: &Path, source: &Path) {
        let Some(real) = self.believable(source).filter(|real| real.is_dir()) else { return };
        if !self.view.can_write(target) {
            self.view.put(target, &real, Access::CopyOnWrite(self.from.scratch.layer(target)));
            self.hide_credentials(&real);
        }
    }

    /// The real path, unless it is too broad to show or a command could have bent it.
    fn believable(&self, path: &Path) -> Option<PathBuf> {
        // One call settles the common case, that there is no such path.
        let real = path.exists().then(|| path.canonicalize().ok())??;
        let is_too_broad = |path: &Path| {
            self.too_broad.iter().any(|folder| folder.starts_with(path))
                || ["/proc", "/dev", "/sys"].iter().any(|kernel| path.starts_with(kernel))
        };
        let is_plain = !path.components().any(|part| part == Component::ParentDir);
        let is_planted = self.view.can_write(path) || self.view.can_write(&real);
        (is_plain && !is_planted && !is_too_broad(&real) && !is_too_broad(path)).then_some(real)
    }

    /// Shows `path` read-only, both where it is written and where it really is.
    fn show(&mut self, path: &Path) {
        if self.view.shows(path) && !is_flutter(path) && !path.is_symlink() {
            return;
        }
        let Some(real) = self.believable(path) else { return };
        if is_flutter(&real) {
            self.copy_on_write(&real, &real);
        }
        for target in [&real, path] {
            if !self.view.shows(target) {
                self.view.put(target, &real, Access::ReadOnly);
                self.hide_credentials(&real);
            }
        }
    }

    fn hide_credentials(&mut self, folder: &Path) {
        for entry in entries(folder) {
            let name = entry.file_name();
            let is_credential = CREDENTIALS.split(' ').any(|known| name == known)
                || self.from.secrets.is_secret(name.as_ref()) && !entry.path().is_dir();
            if is_credential {
                self.view.hide(&entry.path(), self.from.scratch);
            } else if LOGS.iter().any(|known| name == *known) {
                self.view.replace_folder(&entry.path(), self.from.scratch);
            }
        }
    }

    fn add_programs(&mut self, folder: &Path) {
        let Some(real) = self.believable(folder) else { return };
        let is_the_systems =
            ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|it| real == Path::new(it));
        if is_the_systems {
            return self.show(folder);
        }
        let holds_strays = self.add_install(folder).is_none() || real.starts_with("/usr/local");
        // A folder such as ~/.local/bin holds links and shims to programs installed elsewhere.
        for program in entries(&real).filter(|_| holds_strays).take(500) {
            let path = program.path();
            if program.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.follow(&path);
            } else if !real.starts_with("/usr") {
                self.programs_named_in(&path).iter().for_each(|named| self.follow(named));
            }
        }
    }

    /// Shows a folder of programs. Returns the whole installation, where it belongs to one.
    fn add_install(&mut self, programs: &Path) -> Option<PathBuf> {
        let is_install = |top: &&Path| {
            (SIGNS_OF_AN_INSTALL.split(' ').any(|sign| top.join(sign).is_dir()) || is_flutter(top))
                && !self.from.roots.iter().any(|root| root.starts_with(top))
                && self.believable(top).is_some()
        };
        let is_named_bin =
            ["bin", "sbin", "shims", "condabin"].iter().any(|it| programs.ends_with(it));
        let top = programs.parent().filter(|_| is_named_bin).filter(is_install);
        self.show(top.unwrap_or(programs));
        self.show(programs);
        // A link in a shown folder, as in /opt/current, may lead out of what is shown.
        programs.canonicalize().iter().for_each(|real| self.show(real));
        self.add_interpreter_of(top?);
        top.map(Path::to_owned)
    }

    /// Shows each step of a chain of links to a program.
    fn follow(&mut self, program: &Path) {
        let mut step = program.to_owned();
        for _ in 0..8 {
            let Some(folder) = step.parent().map(Path::to_owned) else { return };
            if self.view.can_write(&folder) || !step.is_file() {
                return;
            }
            if !self.view.shows(&folder) || step.ends_with("flutter") {
                let package = folder.ancestors().find(|it| it.ends_with("node_modules"));
                package.inspect(|packages| self.show(packages));
                self.add_install(&folder);
            }
            let Ok(target) = fs::read_link(&step) else { return };
            step = without_dots(&folder.canonicalize().unwrap_or(folder).join(target));
        }
    }

    /// The programs that a short script names by their full path.
    fn programs_named_in(&self, script: &Path) -> Vec<PathBuf> {
        let is_short = fs::metadata(script).is_ok_and(|found| found.len() < 4096);
        let text = is_short.then(|| small_text(script)).flatten().unwrap_or_default();
        let Some(text) = text.strip_prefix("#!") else { return Vec::new() };
        let home = format!("{}/", self.from.home.display());
        let text = text.replace("$HOME/", &home).replace("${HOME}/", &home).replace("~/", &home);
        let words = text.split([' ', '\t', '\n', '"', '\'', '=']).filter(|it| it.starts_with('/'));
        words.filter(|word| which::which_global(word).is_ok()).map(PathBuf::from).collect()
    }

    /// A virtual environment runs on a Python that is installed elsewhere. Since a command can
    /// write `pyvenv.cfg`, only a folder that holds Python's standard library is believed.
    fn add_interpreter_of(&mut self, environment: &Path) {
        let settings = small_text(&environment.join("pyvenv.cfg")).unwrap_or_default();
        let named = settings.lines().find_map(|line| line.strip_prefix("home = "));
        let Some(programs) = named.map(Path::new).filter(|it| it.is_absolute()) else { return };
        let real = environment.join("bin/python").canonicalize().ok();
        for programs in
            [Some(programs), real.as_deref().and_then(Path::parent)].into_iter().flatten()
        {
            let Some(top) = programs.parent() else { continue };
            if !self.view.shows(top)
                && entries(&top.join("lib")).any(|it| it.path().join("os.py").is_file())
            {
                self.show(top);
            }
        }
    }
}

/// Flutter writes inside its own SDK, so that counts as a cache.
fn is_flutter(folder: &Path) -> bool {
    folder.join("bin/flutter").is_file() && folder.join("bin/internal").is_dir()
}
