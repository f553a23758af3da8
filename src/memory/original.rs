//! Brings in what the Python tool stored. Its files are only read.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use super::{Added, Kind, Note, Scope, Status, Store};
use crate::config::{Home, read_text};
use crate::platform::atomic::write_private;

const SOURCE: &str = "python-snapcontext";

impl Store {
    /// Does so once, and returns how many memories that gave. The tool did not record which
    /// project anything came from, so all of it is the user's.
    pub fn import_original(&self, home: &Home) -> Result<usize> {
        let (history, database) =
            (home.path().join("historial.json"), home.path().join("memoria.db"));
        let marker = home.writable().join("data").join("imported-original");
        if marker.exists() || !(history.exists() || database.exists()) {
            return Ok(0);
        }
        let reading = |path: &Path| format!("cannot import {}", path.display());
        let mut notes = runs(&history).with_context(|| reading(&history))?;
        notes.extend(knowledge(&database).with_context(|| reading(&database))?);
        for note in &mut notes {
            note.text = self.redactor.redact(&note.text).into_owned();
        }
        notes.retain(|note| self.check(note).is_ok());
        let added = self.add(&notes, Status::Active, 1.0)?;
        write_private(&marker, b"")?;
        Ok(added.iter().filter(|added| matches!(added, Added::Stored(_))).count())
    }
}

fn note(kind: Kind, text: String, details: Value) -> Note {
    Note { kind, text, details, scope: Scope::User, source: SOURCE.into(), ..Note::default() }
}

fn runs(path: &Path) -> Result<Vec<Note>> {
    let text = read_text(path)?.filter(|text| !text.trim().is_empty());
    let entries: Vec<Value> =
        text.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default();
    let run = |entry: &Value| {
        let text = format!(
            "{} ({})",
            entry["consulta"].as_str()?,
            entry["fecha"].as_str().unwrap_or("undated")
        );
        let details = json!({"ok": entry["resultado"] == "éxito", "files": entry["archivos"], "seconds": entry["duracion"]});
        Some(note(Kind::Run, text, details))
    };
    Ok(entries.iter().filter_map(run).collect())
}

fn knowledge(path: &Path) -> Result<Vec<Note>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let rows = |table: &str| -> Result<Vec<Value>> {
        if !connection.table_exists(None, table)? {
            return Ok(Vec::new());
        }
        let mut query = connection.prepare(&format!("SELECT * FROM {table}"))?;
        let names: Vec<String> = query.column_names().map(String::from).collect();
        let object = |row: &rusqlite::Row| {
            let cell = |at| {
                row.get::<_, String>(at).map(Value::from).or(row.get::<_, i64>(at).map(Value::from))
            };
            Ok(names
                .iter()
                .enumerate()
                .map(|(at, name)| (name, cell(at).unwrap_or_default()))
                .collect())
        };
        Ok(query.query_map([], object)?.collect::<Result<_, _>>()?)
    };
    let joined = |row: &Value, columns: &[&str]| {
        let parts = columns.iter().filter_map(|column| row[column].as_str());
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    };
    let rule = |row: &Value| note(Kind::Learning, joined(row, &["patron", "accion"]), Value::Null);
    let skill = |row: &Value| {
        let steps: Vec<Value> =
            serde_json::from_str(&joined(row, &["pasos_json"])).unwrap_or_default();
        let steps =
            steps.iter().map(|step| format!("\n- {}", joined(step, &["descripcion", "comando"])));
        let text = joined(row, &["consulta", "descripcion"]) + &steps.collect::<String>();
        note(
            Kind::Workflow,
            text,
            json!({"name": row["nombre"], "successes": row["exitos"], "failures": row["fallos"]}),
        )
    };
    let skills = rows("skills")?;
    Ok(rows("reglas")?
        .iter()
        .map(rule)
        .chain(skills.iter().filter(|row| row["archivado"] != 1).map(skill))
        .collect())
}
