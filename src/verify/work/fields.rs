//! The fields of `state.md`, and who may change which.

use serde_json::{Map, Value};

use super::error::WorkError;
use super::{document, record};

pub const IDENTITY: &str = "Identidad";
pub const MANDATE: &str = "Mandato (ratificado)";
pub const OPERATION: &str = "Estado operativo";
pub const GIT: &str = "Referencias Git";
pub const CLOSURE: &str = "Cierre";

const MAX_VALUE_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub english: &'static str,
    pub section: &'static str,
    pub label: &'static str,
    pub shape: Shape,
    access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Free,
    Person,
    Never,
}

macro_rules! fields {
    ($($section:ident $access:ident $shape:ident $name:literal $english:literal $label:literal;)*) => {
        pub const FIELDS: &[Field] = &[$(Field {
            name: $name,
            english: $english,
            section: $section,
            label: $label,
            shape: Shape::$shape,
            access: Access::$access,
        }),*];
    };
}

fields! {
    IDENTITY  Free   Text "titulo" "title" "Título";
    MANDATE   Never  Text "objetivo" "objective" "Objetivo";
    MANDATE   Never  List "criterios" "criteria" "Criterios de aceptación";
    MANDATE   Never  List "alcance_incluido" "in_scope" "Alcance incluido";
    MANDATE   Never  List "alcance_excluido" "out_of_scope" "Alcance excluido";
    MANDATE   Never  List "restricciones" "constraints" "Restricciones";
    MANDATE   Never  List "dependencias_entorno" "environment" "Dependencias de entorno declaradas";
    OPERATION Person Text "ciclo_de_vida" "lifecycle" "Ciclo de vida";
    OPERATION Free   List "trabajo_completado" "done" "Trabajo completado";
    OPERATION Free   List "trabajo_pendiente" "pending" "Trabajo pendiente";
    OPERATION Free   List "bloqueos" "blockers" "Bloqueos";
    OPERATION Free   Text "siguiente_paso" "next_step" "Siguiente paso";
    OPERATION Free   Text "comando_verificacion" "verify_command" "Comando de verificación";
    OPERATION Free   Text "ultimo_veredicto" "last_verdict" "Último veredicto de verificación";
    OPERATION Never  Text "veredictos_obsoletos" "obsolete_verdicts" "Veredictos obsoletos";
    GIT       Free   Text "git_base" "git_base" "Base";
    GIT       Free   Text "git_actual" "git_current" "Actual";
    GIT       Free   Text "git_rama" "git_branch" "Rama";
    GIT       Free   Text "git_pr_issue" "git_pr_issue" "PR/issue";
    CLOSURE   Person Text "cierre_estado" "closure" "Estado";
    CLOSURE   Free   Text "cierre_motivo" "closure_reason" "Motivo";
}

fn find(name: &str) -> Option<&'static Field> {
    FIELDS.iter().find(|field| field.name == name || field.english == name)
}

/// For names written in this crate.
pub fn field(name: &'static str) -> &'static Field {
    find(name).expect("a listed field")
}

/// Changes that passed every check but a person's consent.
#[derive(Debug)]
pub struct Update(pub(super) Vec<(&'static Field, String)>);

impl Update {
    /// Decides on the whole update: one bad field refuses all.
    pub fn check(changes: &Map<String, Value>) -> Result<Self, WorkError> {
        let fields = || changes.keys().filter_map(|name| find(name));
        let protected: Vec<_> =
            fields().filter(|it| it.access == Access::Never).map(|it| it.name).collect();
        if !protected.is_empty() {
            return Err(WorkError::Protected(protected));
        }
        let unknown: Vec<_> = changes.keys().filter(|name| find(name).is_none()).cloned().collect();
        if !unknown.is_empty() {
            return Err(WorkError::Unknown(unknown));
        }
        if changes.is_empty() {
            return Err(WorkError::Input("there is nothing to change".into()));
        }
        let checked =
            fields().zip(changes.values()).map(|(field, value)| match text_of(field, value) {
                Ok(text) => Ok((field, text)),
                Err(fault) => Err(WorkError::Input(format!("`{}` {fault}", field.name))),
            });
        checked.collect::<Result<_, _>>().map(Self)
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(field, _)| field.name).collect()
    }

    /// The fields that only a person's authority can change.
    pub fn needing_a_person(&self) -> Vec<&'static str> {
        self.0.iter().filter(|(it, _)| it.access == Access::Person).map(|(it, _)| it.name).collect()
    }

    pub fn describe(&self) -> String {
        let line = |(field, text): &(&Field, String)| {
            format!("{}: {}", field.name, document::flatten(text))
        };
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn text_of(field: &Field, value: &Value) -> Result<String, &'static str> {
    let text = match (field.shape, value) {
        (_, Value::String(text)) => text.clone(),
        (Shape::Text, Value::Number(number)) => number.to_string(),
        (Shape::Text, _) => return Err("must be text"),
        (Shape::List, _) => {
            let items =
                value.as_array().and_then(|items| items.iter().map(Value::as_str).collect());
            let items: Vec<&str> = items.ok_or("must be a list of texts")?;
            if items.iter().all(|item| item.trim().is_empty()) {
                return Err("must not be an empty list");
            }
            document::join(&items)
        }
    };
    if text.len() > MAX_VALUE_BYTES {
        return Err("is longer than 16 KiB");
    }
    if field.name == "ultimo_veredicto"
        && record::Recorded::parse(&document::flatten(&text)).is_some()
    {
        return Err("takes a verdict only from a real test run");
    }
    Ok(text)
}
