//! `snapcontext work ...`

use std::sync::Arc;

use anyhow::Result;

use super::common::{self, Common};
use super::flags::{Flags, ForVerify};
use super::reports::WorkReport;
use crate::config::{Layer, Project};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;
use crate::verify::work::{Item, Mandate, WorkError};
use crate::verify::{TestCommand, Tests, Validity, Verdict};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Has exactly this code passed its tests? Exit 0 if so, else 1
    Status {
        /// Judge the verdict in this work item instead of the project's last
        id: Option<String>,
        #[arg(long, hide = true, conflicts_with = "id")]
        work: Option<String>,
    },
    /// Run the tests, unless exactly this code has passed them
    Verify {
        /// Run them even so
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        flags: Flags<ForVerify>,
    },
    /// Start a work item in .work/ID/
    New(New),
    /// List the work items
    List,
    /// Show a work item's state, decisions and notes
    Show { id: String },
    /// Close a work item
    Close {
        id: String,
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Close it as given up rather than done
        #[arg(long)]
        abandon: bool,
    },
    /// Add a decision of yours to a work item
    Decide {
        id: String,
        decision: String,
        #[arg(long, value_name = "TEXT", default_value = "")]
        reason: String,
    },
    /// Add an observation to a work item
    Note {
        id: String,
        observation: String,
        #[arg(long, value_name = "TEXT", default_value = "")]
        evidence: String,
    },
    /// List a work item's verdict as obsolete, if the code has changed since
    Obsolete { id: String },
}

#[derive(clap::Args)]
struct New {
    id: String,
    /// [default: the id]
    #[arg(value_name = "TITLE")]
    words: Option<String>,
    #[arg(long, hide = true, conflicts_with = "words")]
    title: Option<String>,
    /// What the job is to achieve
    #[arg(long, value_name = "TEXT")]
    objective: Option<String>,
    /// An acceptance criterion; may be repeated, like the next three
    #[arg(long, value_name = "TEXT")]
    criterion: Vec<String>,
    #[arg(long, value_name = "TEXT")]
    in_scope: Vec<String>,
    #[arg(long, value_name = "TEXT")]
    out_of_scope: Vec<String>,
    #[arg(long, value_name = "TEXT")]
    constraint: Vec<String>,
    /// The test command of runs bound to this item
    #[arg(long, value_name = "CMD")]
    verify_command: Option<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let layer = if let Action::Verify { flags, .. } = &args.action {
        flags.layer()
    } else {
        Layer::default()
    };
    let project = common.project(layer)?;
    let done = match args.action {
        Action::Verify { force, .. } => return verify(project, force, common),
        Action::Status { id, work } => return status(&project, id.or(work), common),
        Action::New(new) => create(&project, new),
        Action::List => Ok(list(&project)),
        Action::Show { id } => Item::at(&project.root, &id).and_then(|item| show(&item)),
        Action::Close { id, reason, abandon } => Item::at(&project.root, &id).and_then(|item| {
            item.close(if abandon { "abandonado" } else { "completado" }, reason.as_deref())?;
            Ok((WorkReport::State(item.state()?), format!("Closed {id}.")))
        }),
        Action::Decide { id, decision, reason } => Item::at(&project.root, &id)
            .and_then(|item| item.decide(&decision, &reason, &user()))
            .map(added),
        Action::Note { id, observation, evidence } => Item::at(&project.root, &id)
            .and_then(|item| item.observe(&observation, &evidence, &user()))
            .map(added),
        Action::Obsolete { id } => {
            Item::at(&project.root, &id).and_then(|item| mark_obsolete(&item, &project))
        }
    };
    let (json, text) = done.map_err(Problem::from)?;
    common.show(&json, &text);
    Ok(Exit::Done)
}

/// A report as JSON and as text.
type Report = (WorkReport<'static>, String);

fn status(project: &Project, id: Option<String>, common: &Common) -> Result<Exit> {
    let data = project.home.project_data(&project.root);
    if let Some(id) = id {
        let recorded = Item::at(&project.root, &id).and_then(|item| item.verdict(&data));
        if let Some(recorded) = recorded.map_err(Problem::from)? {
            let validity = recorded.validity;
            let state = match validity {
                Validity::Valid if recorded.passed => "tests passing",
                Validity::Valid => "tests failing",
                Validity::Obsolete => "changed since the tests",
                Validity::Undetermined => "tests not tied to this code",
            };
            common.show(&recorded, &format!("{state}, as recorded in .work/{id}/state.md"));
            return Ok(exit(recorded.passed && validity == Validity::Valid));
        }
    } else if let Some(verdict) = Verdict::last(&project.root, &data)? {
        common.show(&verdict, &describe(&verdict));
        return Ok(exit(verdict.is_valid_pass()));
    }
    let reason = "no test run has been recorded";
    common.show(
        &WorkReport::NoVerdict {
            validity: Validity::Undetermined,
            reason,
            passed: false,
            tree_sha: None,
        },
        &format!("not tested: {reason}; `snapcontext work verify` makes one"),
    );
    Ok(Exit::NotDone)
}

fn verify(project: Project, force: bool, common: &Common) -> Result<Exit> {
    let notice = Arc::new(|text: String| terminal::notice(&text));
    let gate = crate::run::open_by_hand(project, "work verify", common.attendance(), notice)?;
    let session = gate.session().clone();
    crate::run::enter(&session.project)?;
    let project = &session.project;
    let gate = Arc::new(gate);
    let mut tests = Tests::new(TestCommand::find(project, "")?, session.clone(), gate);
    tests.cover_the_tree();
    let last = if force { None } else { tests.valid_pass()? };
    let ran = last.is_none();
    let verdict = match last {
        Some(verdict) => {
            Item::bound(project)?
                .map(|item| item.record(&verdict))
                .transpose()
                .map_err(Problem::from)?;
            verdict
        }
        None => {
            terminal::progress(&session.redactor.redact(&format!("Running {}", tests.command())));
            let (outcome, verdict) =
                common::block_on(common::supervise(&session, tests.verify()))??;
            if !outcome.passed {
                terminal::progress(&session.redactor.redact(&outcome.output));
            }
            if let Some(obstacle) = outcome.obstacle(true) {
                terminal::report(&obstacle, terminal::Format::Plain);
            }
            verdict
        }
    };
    common.show(&WorkReport::Verified { verdict: &verdict, ran }, &describe(&verdict));
    Ok(exit(verdict.is_valid_pass()))
}

fn describe(verdict: &Verdict) -> String {
    let Verdict { reason, command, time, .. } = verdict;
    let counts = verdict
        .counts
        .map(|it| format!(" ({} passed, {} failed, {} skipped)", it.passed, it.failed, it.skipped));
    let (result, counts) = (word(verdict.passed), counts.unwrap_or_default());
    let seconds = verdict.duration_ms as f64 / 1000.0;
    let tree = verdict.tree_sha.as_deref().unwrap_or("unknown");
    let run = format!("`{command}` {result}{counts} in {seconds:.1} s at {time}");
    let receipt = verdict.proof.iter().map(|proof| format!("\n{}", proof.receipt()));
    format!("{}: {reason}\n{run}\ntree {tree}{}", verdict.words(), receipt.collect::<String>())
}

fn word(passed: bool) -> &'static str {
    if passed { "passed" } else { "failed" }
}

fn exit(is_valid_pass: bool) -> Exit {
    if is_valid_pass { Exit::Done } else { Exit::NotDone }
}

fn create(project: &Project, new: New) -> Result<Report, WorkError> {
    let item = Item::at(&project.root, &new.id)?;
    item.create(&Mandate {
        title: new.words.or(new.title).unwrap_or(new.id),
        objective: new.objective.unwrap_or_default(),
        criteria: new.criterion,
        in_scope: new.in_scope,
        out_of_scope: new.out_of_scope,
        constraints: new.constraint,
        verify_command: new.verify_command,
    })?;
    let text = format!(
        "Made {}. Work on it with: snapcontext --work {} \"TASK\"",
        item.state_file(),
        item.id()
    );
    Ok((WorkReport::State(item.state()?), text))
}

fn list(project: &Project) -> Report {
    let mut states = Vec::new();
    let mut lines = Vec::new();
    for item in Item::all(&project.root) {
        match item.state() {
            Ok(state) => {
                let columns = ["work_id", "ciclo_de_vida", "titulo"].map(|key| state[key].as_str());
                lines.push(columns.into_iter().flatten().collect::<Vec<_>>().join("  "));
                states.push(WorkReport::State(state));
            }
            Err(error) => {
                lines.push(format!("{}  {error}", item.id()));
                states.push(WorkReport::Unreadable {
                    work_id: item.id().into(),
                    error: error.to_string(),
                });
            }
        }
    }
    lines.extend(
        lines.is_empty().then(|| "No work items; `snapcontext work new ID` starts one.".into()),
    );
    (WorkReport::Items(states), lines.join("\n"))
}

fn show(item: &Item) -> Result<Report, WorkError> {
    let texts: Vec<_> = item.texts()?.into_iter().map(|(_, text)| text).collect();
    Ok((WorkReport::State(item.state()?), texts.join("\n")))
}

fn added(id: String) -> Report {
    let text = format!("Added {id}.");
    (WorkReport::Id(id), text)
}

fn user() -> String {
    ["USER", "USERNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_else(|| "user".into())
}

fn mark_obsolete(item: &Item, project: &Project) -> Result<Report, WorkError> {
    let verdict = item.verdict(&project.home.project_data(&project.root))?;
    let appended =
        verdict.as_ref().map(|verdict| item.mark_obsolete(verdict)).transpose()?.unwrap_or(false);
    let (result, text) = match verdict.map(|verdict| verdict.validity) {
        None => ("sin_verificacion", "There is no verdict to mark."),
        Some(Validity::Valid) => ("vigente", "The verdict is still valid."),
        Some(Validity::Obsolete) if appended => ("obsoleto", "Marked the verdict as obsolete."),
        Some(Validity::Obsolete) => ("obsoleto", "The verdict was already marked as obsolete."),
        Some(Validity::Undetermined) => {
            let fault =
                "git was unreadable, now or when the tests ran, so it cannot be judged".into();
            return Err(WorkError::Document {
                file: format!("the verdict in {}", item.state_file()),
                fault,
            });
        }
    };
    Ok((WorkReport::Obsolete { result, appended }, text.into()))
}
