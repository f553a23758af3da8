//! Ranks installed models by how well they are likely to code. Pure.

use crate::provider::size;

const FOR_CODE: &[&str] = &["code", "devstral"];
const CANNOT_CHAT: &[&str] = &["embed", "rerank", "guard", "whisper"];
/// In billions of parameters.
const SIZE_WHEN_UNKNOWN: f64 = 3.0;

pub(super) struct Installed {
    pub name: String,
    /// Of parameters, as the server says.
    pub billions: Option<f64>,
    pub takes_tools: bool,
    pub is_loaded: bool,
}

impl Installed {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.name.strip_suffix(":latest") == Some(name)
    }

    /// Its size, weighted: a model for code is worth a general one of twice the size.
    pub fn merit(&self) -> f64 {
        let name = self.name.to_lowercase();
        if CANNOT_CHAT.iter().any(|word| name.contains(word)) {
            return 0.0;
        }
        let is_untuned = name.split(['-', ':', '_', '.']).any(|word| word == "base");
        let weights = [
            (FOR_CODE.iter().any(|word| name.contains(word)), 2.0),
            (!self.takes_tools, 0.25),
            (is_untuned, 0.01),
            (self.is_loaded, 1.25),
        ];
        let weight: f64 = weights.iter().filter(|it| it.0).map(|it| it.1).product();
        weight * self.billions.or(size::stated_in(&name)).unwrap_or(SIZE_WHEN_UNKNOWN)
    }
}

/// Of equals, the one that the server lists first.
pub(super) fn best(models: &[Installed]) -> Option<&Installed> {
    let usable = models.iter().rev().filter(|model| model.merit() > 0.0);
    usable.max_by(|a, b| a.merit().total_cmp(&b.merit()))
}
