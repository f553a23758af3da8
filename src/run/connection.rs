//! Connects the models of a runner, and offers to fetch one when Ollama has none.

use std::sync::Arc;

use crate::config::{Effort, ModelSettings};
use crate::platform::problem::Problem;
use crate::provider::{self, Model, SUGGESTED_DOWNLOAD, SUGGESTED_MODEL};
use crate::session::{Answer, Detail, Question, Session};

/// A chat goes back and forth between its models, and connects each of them once.
#[derive(Default)]
pub(super) struct Connections(Vec<(Choice, Arc<dyn Model>)>);

/// All that differs between the model settings of one runner.
#[derive(PartialEq)]
struct Choice {
    provider: Option<String>,
    model: Option<String>,
    effort: Option<Effort>,
}

impl Connections {
    pub async fn get(
        &mut self,
        session: &Session,
        settings: &ModelSettings,
    ) -> Result<Arc<dyn Model>, Problem> {
        let choice = Choice {
            provider: settings.provider.clone(),
            model: settings.model.clone(),
            effort: settings.effort,
        };
        if let Some((_, model)) = self.0.iter().find(|(known, _)| *known == choice) {
            return Ok(model.clone());
        }
        let model = connect(session, settings).await?;
        self.0.push((choice, model.clone()));
        Ok(model)
    }
}

async fn connect(session: &Session, settings: &ModelSettings) -> Result<Arc<dyn Model>, Problem> {
    let tell = &*session.conversation.notice;
    let connecting = async {
        match provider::connect_telling(settings, tell).await {
            Err(error) if error.lacks_a_model() && agrees_to_pull(session).await => {
                provider::pull(settings, SUGGESTED_MODEL, tell).await?;
                provider::connect_telling(settings, tell).await
            }
            other => other,
        }
    };
    let connected = session.turn.cancel.run_until_cancelled(connecting).await;
    Ok(connected.ok_or_else(Problem::interrupted)??.into())
}

async fn agrees_to_pull(session: &Session) -> bool {
    let question = Question {
        title: format!("Ollama has no model yet. Fetch {SUGGESTED_MODEL}?"),
        detail: Detail::Text(format!("ollama pull {SUGGESTED_MODEL}")),
        notes: vec![format!("It downloads {SUGGESTED_DOWNLOAD}. Nothing of your project is sent.")],
        always: None,
    };
    matches!(session.ask(question).await, Some(Answer::Once | Answer::Always))
}
