//! The first text of a work item's files, in the Python original's format.

use super::document::flatten;
use super::fields::{CLOSURE, FIELDS, GIT, IDENTITY, MANDATE, OPERATION, Shape};

/// What a person declares about a job.
#[derive(Clone, Debug, Default)]
pub struct Mandate {
    pub title: String,
    pub objective: String,
    pub criteria: Vec<String>,
    pub in_scope: Vec<String>,
    pub out_of_scope: Vec<String>,
    pub constraints: Vec<String>,
    pub verify_command: Option<String>,
}

pub const README: &str = "\
# Work items

Each folder here is one job that a person or an agent can pick up. `snapcontext work list` shows
them, and `snapcontext --work ID \"task\"` works on one. Commit this folder to share them.
";

pub const ITEM_README: &str = "\
- `state.md`: the mandate, which only a person edits, then progress and the last verdict.
- `decisions.md`: what a person has decided. Add entries; never change one.
- `assertions.md`: observations and proposals that nobody has ratified. Add entries; never change one.
";

/// One of the two append-only files.
pub struct Ledger {
    pub file: &'static str,
    title: &'static str,
    kind: &'static str,
    section: &'static str,
    pub prefix: &'static str,
}

pub const DECISIONS: Ledger = Ledger {
    file: "decisions.md",
    title: "Decisiones",
    kind: "work-decisions",
    section: "Entradas",
    prefix: "D",
};
pub const ASSERTIONS: Ledger = Ledger {
    file: "assertions.md",
    title: "Aserciones",
    kind: "work-assertions",
    section: "Aserciones",
    prefix: "A",
};

impl Ledger {
    pub fn empty(&self, id: &str, project: &str) -> String {
        format!(
            "# {}: {id}\n\n{}\n## {}\n",
            self.title,
            header(self.kind, id, project),
            self.section
        )
    }
}

fn header(kind: &str, id: &str, project: &str) -> String {
    format!("Kind: {kind}\nContract: b9-1\nWork: {id}\nProject: {}\n", flatten(project))
}

pub fn state(id: &str, project: &str, mandate: &Mandate, time: &str) -> String {
    let title = flatten(&mandate.title);
    let mut text = format!("# Trabajo: {title}\n\n{}", header("work-state", id, project));
    text += &format!("\n## {IDENTITY}\n\n- Id: {id}\n- Título: {title}\n- Declarado: {time}\n");
    text += &format!("- Proyecto: {}\n\n## {MANDATE}\n", flatten(project));
    for field in FIELDS.iter().filter(|field| field.section == MANDATE) {
        let items = match field.english {
            "objective" => std::slice::from_ref(&mandate.objective),
            "criteria" => &mandate.criteria,
            "in_scope" => &mandate.in_scope,
            "out_of_scope" => &mandate.out_of_scope,
            "constraints" => &mandate.constraints,
            _ => &[],
        };
        text += &format!("\n### {}\n{}", field.label, if items.is_empty() { "" } else { "\n" });
        for item in items.iter().map(|item| flatten(item)) {
            let mark = match field.shape {
                Shape::List => "- ",
                Shape::Text if item.starts_with('#') => "\\",
                Shape::Text => "",
            };
            text += &format!("{mark}{item}\n");
        }
    }
    for section in [OPERATION, GIT, CLOSURE] {
        text += &format!("\n## {section}\n\n");
        for field in FIELDS.iter().filter(|field| field.section == section) {
            text += &format!("- {}:\n", field.label);
        }
    }
    text + "\n## Pendiente de ratificación\n\nVer `assertions.md`.\n"
}
