//! The wording that suits each provider's models, and the user's `prompt_profiles` over it.

use super::light::ToolSet;
use crate::config::{ModelSettings, PromptProfile};
use crate::prompts::prompt;

pub struct Profile {
    pub system: String,
    template: String,
}

impl Profile {
    pub fn of(provider: &str, tools: ToolSet, settings: &ModelSettings) -> Self {
        let built_in: &[&str] = match provider {
            _ if tools == ToolSet::Light => &[prompt!(system::light)],
            _ if tools == ToolSet::WithPatches => &[
                prompt!(system::usual),
                prompt!(system::keep_going),
                prompt!(system::edit_with_patches),
            ],
            "anthropic" => &[prompt!(system::usual), prompt!(system::no_extras)],
            "openai" | "groq" => &[
                prompt!(system::usual),
                prompt!(system::keep_going),
                prompt!(system::edit_with_tools),
            ],
            "gemini" => &[prompt!(system::usual), prompt!(system::copy_exactly)],
            "deepseek" => &[prompt!(system::usual), prompt!(system::edit_with_tools)],
            _ => &[prompt!(system::usual)],
        };
        let PromptProfile { system_prompt, user_prompt_template, .. } =
            settings.prompt_profile(provider).cloned().unwrap_or_default();
        let system = system_prompt.as_deref().unwrap_or("{default}");
        let template = user_prompt_template.unwrap_or_default();
        let mut template =
            template.replace("{consulta}", "{query}").replace("{contexto}", "{context}");
        // A template that leaves out the task or the code must not lose them.
        if !template.contains("{query}") {
            template = format!("{template}\n\n{{query}}");
        }
        if !template.contains("{context}") {
            template.insert_str(0, "{context}");
        }
        Self { system: system.replace("{default}", &built_in.join("\n")), template }
    }

    /// The user's words before and after the code, which stays a block and a cache layer of its own.
    pub fn around_code(&self, task: &str) -> [String; 2] {
        let (before, after) = self.template.split_once("{context}").unwrap_or_default();
        [before, after].map(|words| words.trim().replace("{context}", "").replace("{query}", task))
    }
}
