//! Stacks the layers: flags, then the environment, then the project's file, then the user's.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::layers::{self, Layer};
use super::{Home, Setting, XpuSettings, credentials, parse_object, trust};
use crate::platform::problem::Problem;

macro_rules! sections {
    ($($field:ident: $section:ty,)*) => {
        /// The settings of SnapContext, as `config.json` holds them.
        #[derive(Clone, Default, schemars::JsonSchema)]
        pub struct Settings {
            $(#[schemars(flatten)] pub $field: $section,)*
        }

        fn of_every_section() -> Vec<Setting> {
            [$(<$section>::settings(),)*].into_iter().flatten().collect()
        }

        fn resolve(merged: &Value) -> Result<Settings, serde_json::Error> {
            Ok(Settings { $($field: <$section>::deserialize(merged)?,)* })
        }
    };
}

sections! {
    model: super::ModelSettings,
    run: super::RunSettings,
    context: super::ContextSettings,
    memory: super::MemorySettings,
    team: super::TeamSettings,
    policy: super::PolicySettings,
    plugins: super::PluginSettings,
    sandbox: super::SandboxSettings,
    git: super::GitSettings,
    undo: super::UndoSettings,
    editor: super::EditorSettings,
    lsp: super::LspSettings,
    database: super::DatabaseSettings,
    web: super::WebSettings,
    chat: super::ChatSettings,
}

/// Every setting, by topic.
pub fn declared() -> &'static [Setting] {
    static DECLARED: LazyLock<Vec<Setting>> = LazyLock::new(|| {
        let mut all = of_every_section();
        for mut part in XpuSettings::settings() {
            part.parent = Some("xpu");
            all.push(part);
        }
        all.sort_by_key(|setting| setting.topic);
        all
    });
    &DECLARED
}

pub(super) fn top_level() -> impl Iterator<Item = &'static Setting> {
    declared().iter().filter(|setting| setting.parent.is_none())
}

pub(super) fn find(key: &str) -> Option<&'static Setting> {
    top_level().find(|setting| setting.key == key)
}

/// A folder to work in, and the settings in force there.
#[derive(Clone)]
pub struct Project {
    pub root: PathBuf,
    pub home: Home,
    pub settings: Settings,
    /// Whether the user lets this project's settings configure programs to run. Its hooks,
    /// plugins and MCP servers need [`Self::trusts_extensions`].
    pub trusted: bool,
    /// The digest of the hooks, plugins and MCP servers that were trusted.
    trusted_extensions: Option<String>,
    /// The user's own folder, when `root` is a clone of another branch of it.
    original: Option<PathBuf>,
    /// Whether some of its settings or extensions were ignored for want of trust.
    pub awaits_trust: bool,
    /// What was ignored while loading, for the front end to show.
    pub warnings: Vec<String>,
    /// Projects inside or around this one, whose secrets and prohibitions hold here too.
    pub overlapping: Vec<(super::Overlap, Project)>,
    pub(super) front_end_secrets: Vec<String>,
    /// Lowest first.
    layers: Vec<(String, Layer)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    AsSaved,
    ForThisRun,
}

impl Project {
    pub fn load(root: PathBuf, home: Home, flags: Layer, trust: Trust) -> Result<Self, Problem> {
        let mut warnings = Vec::new();
        let mut stack = Vec::new();
        let user_file = home.config_file();
        let text = layers::read_text(&user_file)?.unwrap_or_default();
        let object = parse_object(&user_file, &text)?;
        let front_end_secrets = credentials::of_front_ends(&object);
        let layer = layers::from_file(&user_file, &text, object, &mut warnings)?;
        stack.push((user_file.display().to_string(), layer));
        let file = project_file(&root);
        let text = if file == user_file { None } else { layers::read_text(&file)? };
        let saved = trust::saved(&home, &root, text.as_deref());
        let trusted = trust == Trust::ForThisRun || saved.is_some();
        let trusted_extensions = match trust {
            Trust::ForThisRun => trust::extensions_digest(&root).ok(),
            Trust::AsSaved => saved.and_then(|record| record.extensions_sha256),
        };
        let mut awaits_trust = false;
        if let Some(text) = text {
            let object = parse_object(&file, &text)?;
            let mut layer = layers::from_file(&file, &text, object, &mut warnings)?;
            if !trusted {
                let ignored = keep_harmless(&mut layer);
                awaits_trust = ignored.is_some();
                warnings.extend(ignored);
            }
            super::paths::settle(&mut layer, Some(&root));
            stack.push((file.display().to_string(), layer));
        }
        let variables = layers::from_environment()?;
        stack.extend(variables.into_iter().map(|(name, layer)| (name.to_owned(), layer)));
        stack.iter_mut().for_each(|(_, layer)| super::paths::settle(layer, None));
        for (key, value) in &flags.0 {
            find(key).map_or(Ok(()), |setting| setting.check(value)).map_err(|cause| {
                Problem::usage(format!("the flag for \"{key}\" has a bad value: {cause}"))
            })?;
        }
        stack.push(("flag".to_owned(), flags));

        let settings = resolve(&Value::Object(merged(&stack).0)).map_err(|error| {
            Problem::usage(format!("the settings do not fit together: {error}"))
        })?;
        let layers = stack;
        let mut project = Self {
            root,
            home,
            settings,
            trusted,
            trusted_extensions,
            original: None,
            awaits_trust,
            warnings,
            overlapping: Vec::new(),
            front_end_secrets,
            layers,
        };
        project.awaits_trust |= !project.untrusted_extensions().is_empty();
        Ok(project)
    }

    /// Takes in what `init` has saved since. The project's own file is not read again.
    pub fn reread_model_settings(&mut self) -> Result<(), Problem> {
        let file = self.home.config_file();
        let text = layers::read_text(&file)?.unwrap_or_default();
        let object = parse_object(&file, &text)?;
        let mut layer = layers::from_file(&file, &text, object, &mut Vec::new())?;
        super::paths::settle(&mut layer, None);
        self.layers[0].1 = layer;
        let settings = resolve(&Value::Object(merged(&self.layers).0)).map_err(|error| {
            Problem::usage(format!("the settings do not fit together: {error}"))
        })?;
        self.settings.model = settings.model;
        Ok(())
    }

    /// This project's settings and rules, for work in a clone that anyone may have written. The
    /// clone's own settings are not read, and nothing in it is trusted.
    pub fn in_clone(mut self, clone: PathBuf) -> Self {
        self.original = Some(std::mem::replace(&mut self.root, clone));
        (self.trusted, self.trusted_extensions) = (false, None);
        (self.settings.git.branch, self.settings.git.work) = (None, None);
        self.settings.run.add_dirs.clear();
        self.settings.database = Default::default();
        // Even the user's own hook, such as `npm run lint`, would run the clone's code on the host.
        self.settings.plugins.run_hooks = false;
        self
    }

    pub fn is_a_clone(&self) -> bool {
        self.original.is_some()
    }

    /// The folder that the user's saved rules know this project by.
    pub fn root_of_rules(&self) -> &Path {
        self.original.as_ref().unwrap_or(&self.root)
    }

    /// Whether the project's own hooks, plugins and MCP servers may be loaded. They are read
    /// anew, since a step of this very run may have changed them.
    pub fn trusts_extensions(&self) -> bool {
        let is_unchanged =
            |digest: &String| trust::extensions_digest(&self.root).is_ok_and(|now| now == *digest);
        self.trusted_extensions.as_ref().is_some_and(is_unchanged)
    }

    /// The project's hook, plugin and MCP files that are ignored for want of trust.
    pub fn untrusted_extensions(&self) -> Vec<&'static str> {
        let mut found = trust::extensions(&self.root);
        // In the home folder, `.snapcontext` is the user's own.
        found.retain(|name| !self.root.join(name).starts_with(self.home.path()));
        if found.is_empty() || self.trusts_extensions() { Vec::new() } else { found }
    }

    /// The entries of a list in all layers, for a list that no layer may shorten.
    pub fn in_every_layer(&self, key: &str) -> impl Iterator<Item = &str> {
        let lists = self.layers.iter().filter_map(move |(_, layer)| layer.0.get(key)?.as_array());
        lists.flatten().filter_map(Value::as_str)
    }

    /// Whether anyone gave the key a value, as opposed to its default holding.
    pub fn is_set(&self, key: &str) -> bool {
        self.layers.iter().any(|(_, layer)| layer.has(key))
    }

    pub fn is_flag(&self, key: &str) -> bool {
        self.layers.last().is_some_and(|(_, flags)| flags.has(key))
    }

    /// Every key with its value and where that comes from.
    pub fn sources(&self) -> Vec<(String, Value, String)> {
        let defaults = top_level().map(|it| (it.key.to_owned(), it.default.clone()));
        let mut values = Layer(defaults.collect());
        values.cover_with(&merged(&self.layers));
        let with_source = |(key, value): (String, Value)| {
            let layer = self.layers.iter().rev().find(|(_, layer)| layer.0.contains_key(&key));
            (key, value, layer.map_or("default", |(source, _)| source).to_owned())
        };
        values.0.into_iter().map(with_source).collect()
    }
}

pub fn project_file(root: &Path) -> PathBuf {
    root.join(".snapcontext").join("config.json")
}

fn merged(stack: &[(String, Layer)]) -> Layer {
    let mut merged = Layer::default();
    for (_, layer) in stack {
        super::model::forget_model_of_replaced_provider(&mut merged, layer);
        merged.cover_with(layer);
    }
    merged
}

fn keep_harmless(layer: &mut Layer) -> Option<String> {
    let is_harmless = |key: &str| find(key).is_some_and(|setting| setting.is_harmless);
    let inert: Vec<String> = layer.0.keys().filter(|key| !is_harmless(key)).cloned().collect();
    layer.0.retain(|key, _| is_harmless(key));
    (!inert.is_empty()).then(|| {
        format!(
            "this project is not trusted, so its settings {} are ignored; \
             run `snapcontext trust`, or add --trust-project for this run only",
            inert.join(", ")
        )
    })
}
