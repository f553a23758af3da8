//! Every text that we write for a model, as Markdown.
//!
//! A text is a `## name` section of a file in this folder. `prompt!(plan::repair, fault)` is the
//! section `repair` of `plan.md`, with `{{fault}}` filled in. What stands above a file's first
//! section is for people, and is never sent.
//!
//! Invariant: the compiler finds each section and checks its placeholders. So a wrong name does not
//! build, and nothing is parsed at start-up. A value is put in as it is, and never read as a template.
//!
//! What belongs here is whatever we say unasked: system prompts, tasks, notes, corrections, and the
//! descriptions of tools. What a tool answers to a call stays beside the tool, and so does an error
//! that people read too, because both are built from that code's data. So does a label that only
//! frames data, such as `==> path <==`.

mod sections;
mod template;

pub use sections::find;
pub use template::{check_placeholders, fill};

/// `prompt!(file::section)` is a `&'static str`. With values, as `name` or `name = value`, it is a
/// `String`.
macro_rules! prompt {
    ($file:ident::$section:ident) => {
        $crate::prompts::prompt!(@checked $file $section)
    };
    ($file:ident::$section:ident, $($name:ident $(= $value:expr)?),+ $(,)?) => {
        $crate::prompts::fill(
            $crate::prompts::prompt!(@checked $file $section $($name)+),
            &[$((stringify!($name), &$crate::prompts::prompt!(@value $name $($value)?))),+],
        )
    };
    (@checked $file:ident $section:ident $($name:ident)*) => {{
        const TEXT: &str = $crate::prompts::check_placeholders(
            $crate::prompts::find($crate::prompts::$file::SECTIONS, stringify!($section)),
            &[$(stringify!($name)),*],
        );
        TEXT
    }};
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}
pub(crate) use prompt;

macro_rules! files {
    ($($file:ident)*) => {
        $(pub mod $file {
            use super::sections::{Section, count, split};

            const FILE: &str = include_str!(concat!(stringify!($file), ".md"));
            pub const SECTIONS: &[Section] = &split::<{ count(FILE) }>(FILE);
        })*

        #[cfg(test)]
        const FILES: &[(&str, &[sections::Section])] = &[$((stringify!($file), $file::SECTIONS)),*];
    };
}

files!(
    advisor agent brain brain_tools chat compaction context editor gateway hooks plan provider qa
    server_loop system test_loop tools
);

macro_rules! roles {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("roles/", $name, ".md")))),*] };
}

/// Each role's name and file. They are whole files, in the format of a user's own roles.
pub const ROLES: &[(&str, &str)] = roles!(
    "advisor" "architect" "debugger" "documenter" "frontender" "programmer" "qa_tester" "reviewer"
    "scout" "tester"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_section_is_used() {
        let files = ignore::Walk::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).flatten();
        let files = files.filter(|file| file.path().extension().is_some_and(|it| it == "rs"));
        let code: String = files.map(|it| std::fs::read_to_string(it.path()).unwrap()).collect();
        let code: String = code.split_whitespace().collect();
        for (file, sections) in FILES {
            for sections::Section { name, .. } in *sections {
                let uses = match *file {
                    "brain_tools" => [format!("tool(\"{name}\","), format!("built_in(\"{name}\",")],
                    _ => [")", ","].map(|end| format!("prompt!({file}::{name}{end}")),
                };
                assert!(uses.iter().any(|it| code.contains(it)), "{file}.md: {name} is not used");
            }
        }
    }
}
