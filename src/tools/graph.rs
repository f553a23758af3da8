//! `code_graph`, which also answers to the names `outline` and `lsp_*`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::semantic::STILL_BUILDING;
use super::{Action, Tool, ToolError, typed};
use crate::index::Options;
use crate::index::graph::{Direction, EdgeKind, Graph, Operation, Question, render};
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::{Caller, Session};

/// The original's tools, each with the operation that does its job.
const FORMER_TOOLS: &[(&str, &str)] = &[
    ("outline", "outline"),
    ("ast", "outline"),
    ("lsp_defin", "definition"),
    ("lsp_referenc", "references"),
    ("lsp_hover", "card"),
    ("lsp_tipo", "card"),
    ("lsp_restart", "restart_lsp"),
];

pub struct CodeGraph;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    operation: Offered,
    #[serde(default)]
    target: String,
    depth: Option<usize>,
    direction: Option<Direction>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    kinds: Vec<EdgeKind>,
    limit: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Offered {
    Definition,
    References,
    Callers,
    Callees,
    Imports,
    Neighbors,
    Card,
    Impact,
    Outline,
    RestartLsp,
}

impl Offered {
    fn on_the_graph(self) -> Option<Operation> {
        match self {
            Self::Definition => Some(Operation::Definition),
            Self::References => Some(Operation::References),
            Self::Callers => Some(Operation::Callers),
            Self::Callees => Some(Operation::Callees),
            Self::Imports => Some(Operation::Imports),
            Self::Neighbors => Some(Operation::Neighbors),
            Self::Card => Some(Operation::Card),
            Self::Impact => Some(Operation::Impact),
            Self::Outline => Some(Operation::Outline),
            Self::RestartLsp => None,
        }
    }
}

impl Tool for CodeGraph {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("code_graph", prompt!(tools::code_graph))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &[
            "outline",
            "ast",
            "ast_avanzado",
            "lsp_definition",
            "lsp_definicion",
            "lsp_references",
            "lsp_referencias",
            "lsp_hover",
            "lsp_tipo",
            "lsp_restart",
        ]
    }

    fn translate(&self, called: &str, arguments: &mut Map<String, Value>) {
        if let Some((_, operation)) = FORMER_TOOLS.iter().find(|(name, _)| called.starts_with(name))
        {
            arguments.insert("operation".into(), (*operation).into());
        } else if arguments.get("operation").is_some_and(|given| given == "neighbours") {
            arguments.insert("operation".into(), "neighbors".into());
        }
        let names = ["path", "file", "symbol", "line", "linea", "column", "columna"];
        let parts =
            names.iter().filter_map(|name| arguments.remove(*name)).filter(|part| !part.is_null());
        let parts: Vec<_> =
            parts.map(|part| part.as_str().map_or_else(|| part.to_string(), Into::into)).collect();
        if !parts.is_empty() {
            arguments.entry("target").or_insert(parts.join(":").into());
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let effect = Effect::Read { path: None };
        let Arguments { operation, target, depth, direction, kinds, limit } = typed(arguments)?;
        let Some(operation) = operation.on_the_graph() else {
            return Ok(Action::blocking(effect, move || {
                let off =
                    || ToolError::Failed("language servers are off; the user can add --lsp".into());
                session.language_servers().ok_or_else(off)?.stop();
                Ok("Language servers will start afresh when next needed.".to_owned().into())
            }));
        };
        let targets = [target].into_iter().filter(|target| !target.is_empty()).collect();
        let question = Question { operation, targets, depth, direction, kinds, limit };
        Ok(Action::blocking(effect, move || {
            let index = match session.turn.caller {
                Caller::Model => session.index(Options::default(), &question.targets.join(" "))?,
                Caller::Person => session.open_index()?,
            };
            let caveat = if index.is_partial() { STILL_BUILDING } else { "" };
            match Graph::new(&index).answer(&question, session.language_servers()) {
                Ok(answer) => {
                    let bodies =
                        (operation == Operation::Definition).then(|| render::bodies(&answer));
                    let text = render::text(&answer) + &bodies.unwrap_or_default();
                    Ok(format!("{caveat}{text}").into())
                }
                Err(error) => Err(ToolError::Failed(format!("{caveat}{}", ToolError::from(error)))),
            }
        }))
    }
}
