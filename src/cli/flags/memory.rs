//! Flags of memory and skills.

use crate::config::Layer;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Memory")]
pub struct MemoryFlags {
    /// Record nothing in memory, and propose nothing
    #[arg(long)]
    no_learning: bool,
    /// Put no memories in the prompt
    #[arg(long)]
    no_memory: bool,
    /// Offer the model no skills
    #[arg(long, overrides_with = "dynamic_skills")]
    no_dynamic_skills: bool,
    #[arg(long, hide = true)]
    dynamic_skills: bool,
}

impl MemoryFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.switch("learning", false, self.no_learning);
        layer.switch("skills", self.dynamic_skills, self.no_dynamic_skills);
        layer.set("memory_tokens", self.no_memory.then_some(0));
    }
}
