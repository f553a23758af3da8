//! The settings that are paths, made to mean the same from every folder.

use std::path::Path;

use serde_json::Value;

use super::Layer;
use crate::platform::expand_home;

const PATHS: [&str; 4] = ["add_dirs", "ca_file", "hooks_dir", "marketplace_index"];

/// Fills in `~`. A relative path starts at `base`, if there is one.
pub(super) fn settle(layer: &mut Layer, base: Option<&Path>) {
    for (key, value) in &mut layer.0 {
        match key.as_str() {
            "browser_path" => settle_program(value, base),
            "xpu" => value.get_mut("server").into_iter().for_each(|it| settle_program(it, base)),
            key if PATHS.contains(&key) => settle_path(value, base),
            _ => {}
        }
    }
}

/// A bare name is looked for on PATH.
fn settle_program(value: &mut Value, base: Option<&Path>) {
    if value.as_str().is_some_and(|text| text.contains(std::path::is_separator)) {
        settle_path(value, base);
    }
}

fn settle_path(value: &mut Value, base: Option<&Path>) {
    match value {
        Value::Array(paths) => paths.iter_mut().for_each(|path| settle_path(path, base)),
        Value::String(text) if !text.is_empty() && !text.contains("://") => {
            let path = base.unwrap_or(Path::new("")).join(expand_home(text.as_str()));
            *text = path.to_string_lossy().into_owned();
        }
        _ => {}
    }
}
