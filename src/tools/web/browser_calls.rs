//! The browser's tools, and the arguments that each takes.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::tools::{ToolError, typed};

/// Its rules also decide what a page may load.
pub const OPEN: &str = "browser_open";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Browse {
    Open,
    Snapshot,
    Click,
    Type,
    GetText,
    Console,
    Screenshot,
    AnalyzeImage,
    Close,
}

pub enum Call {
    Open(Open),
    Snapshot,
    Click(Click),
    Type(Typing),
    GetText(GetText),
    Console,
    Screenshot(Screenshot),
    AnalyzeImage(AnalyzeImage),
    Close,
}

#[derive(JsonSchema)]
struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
pub struct Open {
    pub url: String,
    pub wait_for: Option<String>,
    pub timeout: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Click {
    pub selector: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Typing {
    pub selector: String,
    pub text: String,
    #[serde(default)]
    pub submit: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct GetText {
    #[serde(default)]
    pub selector: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Screenshot {
    pub url: String,
    pub full_page: bool,
    pub selector: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AnalyzeImage {
    pub image_base64: Option<String>,
    pub question: String,
}

impl Browse {
    /// A model has no use for the others: it sees screenshots, and the run closes the browser.
    pub fn is_listed(self) -> bool {
        !matches!(self, Self::AnalyzeImage | Self::Close)
    }

    pub(super) fn describe(self) -> ToolSpec {
        match self {
            Self::Open => ToolSpec::of::<Open>(OPEN, prompt!(tools::browser_open)),
            Self::Snapshot => {
                ToolSpec::of::<NoArguments>("browser_snapshot", prompt!(tools::browser_snapshot))
            }
            Self::Click => ToolSpec::of::<Click>("browser_click", prompt!(tools::browser_click)),
            Self::Type => ToolSpec::of::<Typing>("browser_type", prompt!(tools::browser_type)),
            Self::GetText => {
                ToolSpec::of::<GetText>("browser_get_text", prompt!(tools::browser_get_text))
            }
            Self::Console => {
                ToolSpec::of::<NoArguments>("browser_console", prompt!(tools::browser_console))
            }
            Self::Screenshot => {
                ToolSpec::of::<Screenshot>("browser_screenshot", prompt!(tools::browser_screenshot))
            }
            Self::AnalyzeImage => ToolSpec::of::<AnalyzeImage>(
                "browser_analyze_image",
                prompt!(tools::browser_analyze_image),
            ),
            Self::Close => {
                ToolSpec::of::<NoArguments>("browser_close", prompt!(tools::browser_close))
            }
        }
    }

    pub(super) fn read(self, arguments: Value) -> Result<Call, ToolError> {
        Ok(match self {
            Self::Open => Call::Open(typed(arguments)?),
            Self::Snapshot => Call::Snapshot,
            Self::Click => Call::Click(typed(arguments)?),
            Self::Type => Call::Type(typed(arguments)?),
            Self::GetText => Call::GetText(typed(arguments)?),
            Self::Console => Call::Console,
            Self::Screenshot => Call::Screenshot(typed(arguments)?),
            Self::AnalyzeImage => Call::AnalyzeImage(typed(arguments)?),
            Self::Close => Call::Close,
        })
    }
}

impl Call {
    /// The page to load first, and the seconds that it may take.
    pub fn destination(&self) -> Option<(&str, Option<u64>)> {
        match self {
            Self::Open(Open { url, timeout, .. }) => Some((url, *timeout)),
            Self::Screenshot(Screenshot { url, .. }) if !url.is_empty() => Some((url, None)),
            _ => None,
        }
    }

    /// What it would do to the page, for the person who is asked.
    pub fn input(&self) -> Option<String> {
        match self {
            Self::Click(Click { selector }) => Some(format!("click {selector}")),
            Self::Type(Typing { selector, text, .. }) => {
                Some(format!("type {text:?} into {selector}"))
            }
            _ => None,
        }
    }
}
