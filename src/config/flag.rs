//! Turns the flags of settings into their values.

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::builder::{
    EnumValueParser, PathBufValueParser, StringValueParser, TypedValueParser, ValueParser,
};
use clap::{Arg, ArgMatches, ValueHint};
use serde_json::{Value, json};

use super::{
    BackendChoice, Driver, Editor, Effort, Layer, SearchService, Setting, Severity, ToolCalls,
};

pub struct Flag {
    pub arg: Arg,
    /// The value that a switch stands for. `None` for a flag that is followed by its value.
    pub(super) gives: Option<Value>,
    pub(super) implies: Option<(&'static str, Value)>,
}

impl Flag {
    fn value_in(&self, matches: &ArgMatches, is_list: bool) -> Option<Value> {
        let id = self.arg.get_id().as_str();
        match &self.gives {
            Some(value) => matches.get_flag(id).then(|| value.clone()),
            None if is_list => Some(matches.get_many::<Value>(id)?.cloned().collect()),
            None => matches.get_one::<Value>(id).cloned(),
        }
    }
}

impl Layer {
    /// What a command line gave for these settings, whose flags its parser had.
    pub fn of_flags<'a>(settings: impl Iterator<Item = &'a Setting>, matches: &ArgMatches) -> Self {
        let mut given = Self::default();
        let mut implied = Self::default();
        for setting in settings {
            for flag in &setting.flags {
                let Some(value) = flag.value_in(matches, setting.is_list) else { continue };
                match setting.parent {
                    Some(parent) => {
                        given.0.entry(parent).or_insert(Value::Null)[setting.key] = value;
                    }
                    None => given.set(setting.key, Some(value)),
                }
                if let Some((key, value)) = &flag.implies {
                    implied.set(key, Some(value));
                }
            }
        }
        implied.cover_with(&given);
        implied
    }
}

/// A setting's type, when a flag can give it.
pub(super) trait FlagValue {
    const IS_LIST: bool = false;
    const HINT: ValueHint = ValueHint::Unknown;

    /// Parses one value, or one entry of a list, into a [`Value`].
    fn parser() -> ValueParser;
}

impl<T: FlagValue> FlagValue for Option<T> {
    const IS_LIST: bool = T::IS_LIST;
    const HINT: ValueHint = T::HINT;

    fn parser() -> ValueParser {
        T::parser()
    }
}

impl<T: FlagValue> FlagValue for Vec<T> {
    const IS_LIST: bool = true;
    const HINT: ValueHint = T::HINT;

    fn parser() -> ValueParser {
        T::parser()
    }
}

impl FlagValue for String {
    fn parser() -> ValueParser {
        StringValueParser::new().map(Value::String).into()
    }
}

impl FlagValue for PathBuf {
    const HINT: ValueHint = ValueHint::AnyPath;

    /// From the current folder, which need not be the project's root.
    fn parser() -> ValueParser {
        let whole = |path: Self| {
            let path = crate::platform::expand_home(path);
            serde_json::to_value(std::path::absolute(&path).unwrap_or(path))
        };
        PathBufValueParser::new().try_map(whole).into()
    }
}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl FlagValue for $kind {
            fn parser() -> ValueParser {
                ValueParser::new(|text: &str| text.parse::<Self>().map(|number| json!(number)))
            }
        }
    )*};
}

numbers!(u32, u64, usize, f64, NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize);

macro_rules! choices {
    ($($kind:ty),*) => {$(
        impl FlagValue for $kind {
            fn parser() -> ValueParser {
                EnumValueParser::<Self>::new().map(|choice| json!(choice)).into()
            }
        }
    )*};
}

choices!(BackendChoice, Driver, Editor, Effort, SearchService, Severity, ToolCalls);
