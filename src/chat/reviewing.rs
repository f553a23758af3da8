//! `/review`

use clap::{Args, FromArgMatches};

use super::Chat;
use crate::plan::team::ReviewOrder;
use crate::platform::problem::Problem;
use crate::run::RunRequest;

impl Chat {
    /// The reviewer works apart from the conversation, which is given the findings as a turn.
    pub(super) async fn review_change(&mut self, flags: &str) -> Result<(), Problem> {
        let parser = ReviewOrder::augment_args(clap::Command::new("review").no_binary_name(true));
        let matches = parser.try_get_matches_from(flags.split_whitespace());
        let order = matches.and_then(|it| ReviewOrder::from_arg_matches(&it));
        let order =
            order.map_err(|_| Problem::usage("/review takes --base REV, --no-proof, or a task"))?;
        let spent = self.report.status().spent;
        spent.allow_more(&self.project().settings.run)?;
        self.take_up_conversation().await?;
        let request = RunRequest::review(order);
        let task = request.task.clone();
        let summary = self.runner.run(request).await?;
        if !summary.answer.is_empty() {
            let receipt = summary.proof.as_ref().map(|it| it.receipt()).unwrap_or_default();
            let outcome = format!("{}\n\n{receipt}", summary.answer);
            let session = self.session().clone();
            self.runner.conversation.add_finished_turn(&task, outcome.trim(), &session);
        }
        self.conclude(spent, summary).await;
        Ok(())
    }
}
