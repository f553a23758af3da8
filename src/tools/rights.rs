//! What a gate lets through at most. Rights can only ever be narrowed.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::policy::{Effect, Reach};
use crate::workspace::test_files::is_test_file;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rights {
    /// `None` is every tool.
    pub tools: Option<BTreeSet<String>>,
    pub writes: Writes,
}

/// From the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Writes {
    Nothing,
    /// Test files, and whatever contained commands do, which the caller must inspect.
    Tests,
    #[default]
    Anything,
}

impl Rights {
    pub(super) fn within(&self, outer: &Self) -> Self {
        let tools = match (&self.tools, &outer.tools) {
            (Some(inner), Some(outer)) => Some(inner & outer),
            (inner, outer) => inner.clone().or(outer.clone()),
        };
        Self { tools, writes: self.writes.min(outer.writes) }
    }

    pub(super) fn has(&self, tool: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.contains(tool))
    }

    /// Why the effect is beyond these rights, if it is.
    pub(super) fn objection(&self, effect: &Effect) -> Option<&'static str> {
        match (self.writes, effect) {
            _ if effect.is_read_only() => None,
            (Writes::Anything, _) => None,
            (Writes::Nothing, _) => Some("this role is read-only"),
            (Writes::Tests, Effect::Edit { path, .. })
                if path.is_relative() && is_test_file(path) =>
            {
                None
            }
            (Writes::Tests, Effect::Command { reach: Reach::Contained, .. }) => None,
            (Writes::Tests, _) => Some("this role may write only test files"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_never_adds_a_right() {
        let rights = |tools: Option<&[&str]>, writes| Rights {
            tools: tools.map(|names| names.iter().map(|name| name.to_string()).collect()),
            writes,
        };
        let parent = rights(Some(&["read_file", "search"]), Writes::Tests);
        assert_eq!(Rights::default().within(&parent), parent);
        assert_eq!(
            rights(Some(&["search", "write_file"]), Writes::Anything).within(&parent),
            rights(Some(&["search"]), Writes::Tests)
        );
    }
}
