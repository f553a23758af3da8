//! Connects the model for a session, and offers to fetch one when Ollama has none.

use std::sync::Arc;

use crate::agent;
use crate::config::ModelSettings;
use crate::platform::problem::Problem;
use crate::provider::{self, Model, SUGGESTED_DOWNLOAD, SUGGESTED_MODEL};
use crate::session::{Answer, Detail, Question, Session};

pub async fn connect(
    session: &Session,
    settings: &ModelSettings,
) -> Result<Arc<dyn Model>, Problem> {
    let tell = &*session.notice;
    let connecting = async {
        match provider::connect_telling(settings, tell).await {
            Err(error) if error.lacks_a_model() && agrees_to_pull(session).await => {
                provider::pull(settings, SUGGESTED_MODEL, tell).await?;
                provider::connect_telling(settings, tell).await
            }
            other => other,
        }
    };
    let connected = session.cancel.run_until_cancelled(connecting).await;
    Ok(connected.ok_or_else(agent::interrupted)??.into())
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
