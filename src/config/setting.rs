//! The one declaration of a setting. Its field, default, flags, variables, JSON Schema and row
//! in `docs/settings.md` all follow from it.

use std::marker::PhantomData;

use clap::{Arg, ArgAction};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::flag::{Flag, FlagValue};

/// Declares a struct with a field for each key, under the [`Topic`] that it is listed by.
///
/// ```text
/// Tests {
///     /// Time limit of one test run.
///     test_timeout: NonZeroU64 = nonzero!(1800), flag("SECONDS"), harmless();
/// }
/// ```
///
/// The comment is the help and the reference's text. What follows the default are methods of
/// [`Declaration`]. Fields after the struct, in `internal { .. }`, are not settings.
macro_rules! section {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $($topic:ident {
                $(
                    $(#[doc = $description:literal])+
                    $key:ident: $kind:ty $(= $default:expr)? $(, $method:ident $arguments:tt)*;
                )*
            })*
        }
        $(internal { $($(#[$remark:meta])* $field:ident: $field_kind:ty;)* })?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        pub struct $name {
            $($($(#[doc = $description])+ pub $key: $kind,)*)*
            $($($(#[$remark])* #[serde(skip)] pub $field: $field_kind,)*)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($($key: section!(@default $($default)?),)*)*
                    $($($field: Default::default(),)*)?
                }
            }
        }

        impl $name {
            pub(super) fn settings() -> Vec<super::Setting> {
                let defaults = Self::default();
                vec![$($(
                    super::setting::Declaration::new(
                        stringify!($key),
                        super::Topic::$topic,
                        concat!($($description),+),
                        &defaults.$key,
                    )
                    $(.$method $arguments)*
                    .finish(),
                )*)*]
            }
        }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

macro_rules! nonzero {
    ($number:literal) => {
        const { std::num::NonZero::new($number).unwrap() }
    };
}

pub(super) use nonzero;
pub(super) use section;

/// A heading of `--help` and of the reference, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Model,
    Tests,
    ServerLoop,
    Budgets,
    Context,
    Memory,
    Team,
    Routing,
    Access,
    Sandbox,
    Git,
    Editing,
    LanguageServers,
    Database,
    Web,
    Display,
    EveryCommand,
}

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Model => "Model",
            Self::Tests => "Tests",
            Self::ServerLoop => "Server loop",
            Self::Budgets => "Budgets",
            Self::Context => "Context",
            Self::Memory => "Memory",
            Self::Team => "Plans and the team",
            Self::Routing => "Model routing",
            Self::Access => "Access, hooks and plugins",
            Self::Sandbox => "Sandbox",
            Self::Git => "Git, undo and work items",
            Self::Editing => "Editing",
            Self::LanguageServers => "Language servers",
            Self::Database => "Database",
            Self::Web => "HTTP and browser",
            Self::Display => "Display",
            Self::EveryCommand => "Every command",
        }
    }
}

pub struct Setting {
    pub key: &'static str,
    pub topic: Topic,
    pub flags: Vec<Flag>,
    /// The key of the object that holds this one, unless it is at the top level.
    pub(super) parent: Option<&'static str>,
    pub(super) description: &'static str,
    pub(super) default: Value,
    /// What holds when the default is `null`.
    when_unset: Option<&'static str>,
    pub(super) variable: Option<&'static str>,
    pub(super) is_harmless: bool,
    pub(super) is_list: bool,
    check: fn(&Value) -> Result<(), serde_json::Error>,
}

impl Setting {
    /// Whether this is one of these top-level keys.
    pub fn is_among(&self, keys: &[&str]) -> bool {
        debug_assert!(keys.iter().all(|key| super::settings::find(key).is_some()), "{keys:?}");
        self.parent.is_none() && keys.contains(&self.key)
    }

    pub(super) fn check(&self, value: &Value) -> Result<(), String> {
        (self.check)(value).map_err(|error| error.to_string())
    }

    /// The default as a person would say it. `None` when it is off or empty.
    pub(super) fn default_in_words(&self) -> Option<String> {
        match &self.default {
            Value::Bool(true) => Some("true".into()),
            Value::Number(number) => Some(number.to_string()),
            Value::String(text) => Some(text.clone()),
            _ => self.when_unset.map(String::from),
        }
    }
}

/// A setting of type `T` that is being declared.
pub(super) struct Declaration<T>(Setting, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Declaration<T> {
    pub fn new(key: &'static str, topic: Topic, description: &'static str, default: &T) -> Self {
        let setting = Setting {
            key,
            topic,
            flags: Vec::new(),
            parent: None,
            description: description.trim(),
            default: serde_json::to_value(default).unwrap_or_default(),
            when_unset: None,
            variable: None,
            is_harmless: false,
            is_list: false,
            check: |value| T::deserialize(value).map(drop),
        };
        Self(setting, PhantomData)
    }

    pub fn variable(mut self, name: &'static str) -> Self {
        self.0.variable = Some(name);
        self
    }

    /// A project may set it before it is trusted: it cannot run code on the host, widen
    /// permissions or redirect keys.
    pub fn harmless(mut self) -> Self {
        self.0.is_harmless = true;
        self
    }

    /// Says what holds while the setting has no value.
    pub fn unset(mut self, meaning: &'static str) -> Self {
        self.0.when_unset = Some(meaning);
        self
    }

    /// Adds `--the-key VALUE`.
    pub fn flag(mut self, value_name: &'static str) -> Self
    where
        T: FlagValue,
    {
        self.0.is_list = T::IS_LIST;
        let action = if T::IS_LIST { ArgAction::Append } else { ArgAction::Set };
        self.add_flag("", None).arg(|it| {
            it.action(action).value_name(value_name).value_parser(T::parser()).value_hint(T::HINT)
        })
    }

    /// Adds `--the-key`, which turns it on.
    pub fn switch(self) -> Self {
        self.add_flag("", Some(true.into()))
    }

    /// Adds `--no-the-key`, which turns it off.
    pub fn off_switch(self, help: &'static str) -> Self {
        self.add_flag("no-", Some(false.into())).arg(|it| it.help(help))
    }

    /// Renames the last flag.
    pub fn named(self, name: &'static str) -> Self {
        self.arg(|it| it.id(name).long(name))
    }

    /// Makes the last switch give this value.
    pub fn gives(self, value: impl Into<Value>) -> Self {
        self.last_flag(|flag| Flag { gives: Some(value.into()), ..flag })
    }

    /// Makes the last flag set another key too, unless a flag of that key's own is given.
    pub fn implies(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.last_flag(|flag| Flag { implies: Some((key, value.into())), ..flag })
    }

    /// Adds the last switch's opposite, which `--help` leaves out. The one given last wins.
    pub fn opposite(self, name: &'static str) -> Self {
        let Some(last) = self.0.flags.last() else { return self };
        let other = last.arg.get_id().clone();
        let value = last.gives != Some(Value::Bool(true));
        self.add_flag("", Some(value.into()))
            .named(name)
            .arg(|it| it.hide(true).overrides_with(other))
    }

    /// Lets the last flag take a list at once: `--folders a b` or `--folders a,b`.
    pub fn several_at_once(self) -> Self {
        self.arg(|it| it.num_args(1..).value_delimiter(','))
    }

    /// Changes anything else about the last flag.
    pub fn arg(self, change: impl FnOnce(Arg) -> Arg) -> Self {
        self.last_flag(|flag| Flag { arg: change(flag.arg), ..flag })
    }

    pub fn finish(self) -> Setting {
        let mut setting = self.0;
        let description = setting.description.trim_end_matches('.');
        for flag in std::mem::take(&mut setting.flags) {
            let mut arg = flag.arg.help_heading(setting.topic.heading());
            if arg.get_help().is_none() {
                arg = match setting.default_in_words() {
                    Some(default) => arg.help(format!("{description} [default: {default}]")),
                    None => arg.help(description),
                };
            }
            let arg = arg.global(setting.topic == Topic::EveryCommand);
            setting.flags.push(Flag { arg, ..flag });
        }
        setting
    }

    fn add_flag(mut self, prefix: &str, gives: Option<Value>) -> Self {
        // Settings are declared once in a process, and clap wants names that last as long.
        let name: &'static str = format!("{prefix}{}", self.0.key.replace('_', "-")).leak();
        let arg = Arg::new(name).long(name).action(ArgAction::SetTrue);
        self.0.flags.push(Flag { arg, gives, implies: None });
        self
    }

    fn last_flag(mut self, change: impl FnOnce(Flag) -> Flag) -> Self {
        let changed = self.0.flags.pop().map(change);
        self.0.flags.extend(changed);
        self
    }
}
