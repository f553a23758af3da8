//! The proof of a change that somebody else made. Every run is in the copy.

use std::sync::Arc;

use super::sides::Tree;
use super::{Baseline, Change, Proof, Prover, Rules};
use crate::platform::off_thread;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::session::Session;
use crate::verify::results::{Selection, TestResult, TestStatus};
use crate::verify::{Anchor, CommandRunner, Outcome, TestCommand, TestEvent, Tests, Verdict};
use crate::{git, undo};

pub struct Judged {
    pub proof: Proof,
    pub stop: Stop,
    /// The run on the final code. There is none of an empty change.
    pub after: Option<Outcome>,
}

/// Judges what differs from HEAD or, with `base`, from the merge base with that.
pub async fn prove_working_tree(
    session: &Arc<Session>,
    runner: Arc<dyn CommandRunner>,
    base: Option<String>,
    report: &(dyn Fn(TestEvent) + Send + Sync),
) -> Result<Judged, Problem> {
    let project = &session.project;
    let rules = Rules::new(None, &project.settings.run)?;
    let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
    let (changes, anchor) = off_thread(move || {
        let anchor = Anchor::take(&root, &data);
        let is_by_product = undo::by_products_of(&root, &data);
        anyhow::Ok((git::changes_since(&root, base.as_deref(), &is_by_product)?, anchor))
    })
    .await??;
    let paths: Vec<String> = changes.files.iter().map(|file| file.path.to_string()).collect();
    if paths.is_empty() && changes.left_out.is_empty() {
        let proof = Proof::default().judged();
        return Ok(Judged { stop: rules.stop(&proof), proof, after: None });
    }
    let command = TestCommand::find(project, &paths.join(" "))?;
    let change = Change::new(changes.files, &command.line());
    refuse_a_changed_command(session, &change)?;
    let mut tests = Tests::new(command, session.clone(), runner);
    tests.cover(&paths);
    let mut prover = Prover::new(&tests, &change, &rules, report);
    let judged = judge(&mut prover).await;
    prover.close().await;
    let (mut proof, after) = judged?;
    proof.changed_files += changes.left_out.len();
    proof.not_covered.extend(changes.left_out);
    let proof = proof.judged();
    let (tested, stored) = (after.for_verdict(), proof.clone());
    let data = project.home.project_data(&project.root);
    off_thread(move || Verdict::conclude(anchor, tested)?.store_proof(stored, &data)).await??;
    Ok(Judged { stop: rules.stop(&proof), proof, after: Some(after) })
}

async fn judge(prover: &mut Prover<'_>) -> Result<(Proof, Outcome), Problem> {
    let mut after = prover.run(Tree::End, Selection::Everything).await?;
    if let Some(obstacle) = after.obstacle_to_a_proof(true) {
        return Err(obstacle);
    }
    let mut baseline = Baseline::default();
    prover.complete(&mut baseline).await?;
    let suspects = baseline.suspects(&after.results);
    let mut flaky = Vec::new();
    if !suspects.is_empty() {
        let again = prover.run(Tree::End, Selection::Tests(&suspects)).await?.results;
        if suspects.iter().all(|test| again.status_of(test) == Some(TestStatus::Passed)) {
            flaky = suspects.into_iter().cloned().collect::<Vec<TestResult>>();
            after = prover.run(Tree::End, Selection::Everything).await?;
        }
    }
    let mut proof = prover.prove(&mut baseline, &after).await?;
    proof.note_flaky(&flaky, &after.results);
    Ok((proof, after))
}

/// A change must not choose the command by which it is judged.
fn refuse_a_changed_command(session: &Session, change: &Change) -> Result<(), Problem> {
    let Some(file) = change.files.iter().find(|it| it.path() == ".snapcontext/config.json") else {
        return Ok(());
    };
    let [before, after] = [Tree::Start, Tree::End].map(|tree| {
        let text = file.in_tree(tree).map(|it| String::from_utf8_lossy(&it.bytes).into_owned());
        let lines = text.iter().flat_map(|text| text.lines());
        let naming = lines.filter(|line| line.contains("test_command"));
        naming.map(|line| line.trim().trim_end_matches(',')).collect::<String>()
    });
    if before == after || session.project.is_flag("test_command") {
        return Ok(());
    }
    Err(Problem::usage("this change sets the test command in .snapcontext/config.json")
        .hint("name the command that is to judge it with --test-command CMD"))
}
