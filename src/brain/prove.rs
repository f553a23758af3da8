//! The tool `prove`: the judgement of `snapcontext prove`, for another agent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::{Entry, Work, built_in};
use super::fields::{self, Detail, text};
use crate::policy::Effect;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Gate, Tool, ToolError, typed};
use crate::verify::feedback;
use crate::verify::proof::{Judged, Proof, prove_working_tree};

/// It runs the project's code, which a reader may not.
pub const ENTRY: Entry =
    Entry { work: Work::Prove, ..built_in("prove", &[text("base")]).writing() };

/// The tests pass this gate.
pub struct Prove(pub Gate);

#[derive(Deserialize)]
struct Arguments {
    base: Option<String>,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    proof: Proof,
    receipt: String,
    /// The errors of the tests that did not fail before.
    failures: String,
}

impl Tool for Prove {
    fn spec(&self) -> ToolSpec {
        let schema = fields::schema(ENTRY.fields, Detail::Brief);
        ToolSpec { name: ENTRY.name(), description: ENTRY.about.into(), schema }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { base } = typed(arguments)?;
        let base = base.filter(|base| !base.is_empty());
        let runner = Arc::new(self.0.clone());
        Ok(Action::new(Effect::Read { path: None }, async move {
            let Judged { proof, after, .. } =
                prove_working_tree(&session, runner, base, &drop).await?;
            let failures = after.map(|it| feedback::new_failures(&it, &proof)).unwrap_or_default();
            Ok(json!(Answer { receipt: proof.receipt(), failures, proof }).to_string().into())
        }))
    }
}
