//! `snapcontext permissions`: saves, lists and removes rules.

use std::collections::BTreeSet;

use super::common::Common;
use super::doctor::Check;
use super::reports::PermissionsReport;
use crate::brain::Profile;
use crate::config::{Home, Layer, Project, nearest};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::plugins::Plugins;
use crate::policy::{Rule, RuleStore, Scope, Stance, allowlist_warning};
use crate::{brain, terminal, tools};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Let matching calls go ahead unasked
    Allow(Target),
    /// Ask before matching calls
    Ask(Target),
    /// Refuse matching calls, whatever else allows them
    Deny(Target),
    /// Show the rules in force in this project
    List,
    /// Remove a rule, by its number in the list or by its tool and pattern
    Remove {
        #[arg(value_name = "NUMBER|TOOL")]
        which: String,
        pattern: Option<String>,
    },
}

#[derive(clap::Args)]
struct Target {
    /// A tool such as edit_file or run_command, or '*' for all
    tool: String,
    /// A path pattern; for run_command, the command's first words as one argument; for the HTTP
    /// and browser tools, a host
    pattern: Option<String>,
    /// Apply the rule in every project
    #[arg(long)]
    global: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let store = RuleStore::of(&Home::locate()?);
    match args.action.unwrap_or(Action::List) {
        Action::Allow(target) => save(Stance::Allow, &target, &store, common)?,
        Action::Ask(target) => save(Stance::Ask, &target, &store, common)?,
        Action::Deny(target) => save(Stance::Deny, &target, &store, common)?,
        Action::List => list(&store, common)?,
        Action::Remove { which, pattern } => remove(&which, pattern.as_deref(), &store, common)?,
    }
    Ok(Exit::Done)
}

fn save(
    action: Stance,
    target: &Target,
    store: &RuleStore,
    common: &Common,
) -> Result<(), Problem> {
    let root = common.root()?;
    let project = (!target.global).then_some(root.as_path());
    let rule =
        Rule::new(action, &tool_name(&target.tool, common)?, target.pattern.as_deref(), project);
    store.add(std::slice::from_ref(&rule))?;
    if action == Stance::Allow && rule.pattern.is_none() && rule.names_tool("run_command") {
        terminal::notice(
            "leaving the sandbox still asks; to allow that, name the command's first words",
        );
    }
    common.show(&PermissionsReport::Saved(&rule), &format!("Saved: {}", rule.with_scope()));
    Ok(())
}

/// A misspelt tool would make a deny rule that denies nothing.
fn tool_name(given: &str, common: &Common) -> Result<String, Problem> {
    let mut known = tools::names();
    // Rules can be saved even while the settings are broken.
    if let Ok(project) = common.project(Layer::default()) {
        let (added, _) = tools::usable_tools(&project, &Plugins::load(&project));
        known.extend(added.into_iter().map(|tool| (tool.name, &[][..])));
    }
    let probe = Rule::new(Stance::Deny, given, None, None);
    let is_served = || brain::listing(Profile::Full).iter().any(|tool| tool["name"] == given);
    if tools::is_outside_name(given)
        || is_served()
        || known.iter().any(|(name, _)| probe.names_tool(name))
    {
        return Ok(given.to_owned());
    }
    if let Some((name, _)) = known.iter().find(|(_, aliases)| aliases.contains(&given)) {
        return Ok(name.clone());
    }
    let names: Vec<&str> = known.iter().map(|(name, _)| name.as_str()).collect();
    let guess =
        nearest(given, names.iter().copied()).map(|meant| format!("; did you mean `{meant}`?"));
    Err(Problem::usage(format!("unknown tool `{given}`{}", guess.unwrap_or_default()))
        .hint(format!("the tools are: {}", names.join(", "))))
}

fn list(store: &RuleStore, common: &Common) -> Result<(), Problem> {
    let root = common.root()?;
    let saved = store.saved_for(&root)?;
    let inherited = store.inherited()?;
    // A rule typed into the file has passed no check of its tool.
    for tool in saved.iter().map(|rule| &rule.tool).collect::<BTreeSet<_>>() {
        let fault = match tool_name(tool, common) {
            Ok(name) if name == *tool => continue,
            Ok(name) => format!("write it as `{name}`"),
            Err(problem) => problem.message,
        };
        terminal::warn(&format!("the rules for `{tool}` do nothing here: {fault}"));
    }
    let numbered =
        saved.iter().zip(1..).map(|(rule, number)| format!("{number:>2}  {}", rule.with_scope()));
    let unnumbered = inherited.iter().map(|rule| format!("    {rule} (permisos.json)"));
    let lines: Vec<String> = numbered.chain(unnumbered).collect();
    let text = if lines.is_empty() { "No rules are saved.".into() } else { lines.join("\n") };
    common.show(&PermissionsReport::List { rules: &saved, inherited: &inherited }, &text);
    Ok(())
}

fn remove(
    which: &str,
    pattern: Option<&str>,
    store: &RuleStore,
    common: &Common,
) -> Result<(), Problem> {
    let root = common.root()?;
    let number = which.parse::<usize>().ok();
    let named = Rule::new(
        Stance::Deny,
        &tool_name(which, common).unwrap_or_else(|_| which.into()),
        pattern,
        None,
    );
    let in_force = store.saved_for(&root)?;
    let mut listed = 0;
    let removed = store.remove(|rule| {
        listed += usize::from(in_force.contains(rule));
        let is_named = rule.tool == named.tool && rule.pattern == named.pattern;
        in_force.contains(rule) && (number == Some(listed) || is_named)
    })?;
    if removed.is_empty() {
        return Err(Problem::failed("no saved rule matches")
            .hint("`snapcontext permissions list` shows them; permisos.json is edited by hand"));
    }
    let lines: Vec<String> =
        removed.iter().map(|rule| format!("Removed: {}", rule.with_scope())).collect();
    common.show(&PermissionsReport::Removed(&removed), &lines.join("\n"));
    Ok(())
}

/// What `doctor` says of the rules and the allow-list.
pub fn checks(project: &Project) -> Vec<Check> {
    let rules = match Scope::of(project) {
        Ok(_) => Check::ok("permissions", "the rules and the list of secret files load"),
        Err(problem) => {
            Check::failed("permissions", problem.message, problem.hint.unwrap_or_default())
        }
    };
    let warnings = project.settings.policy.sandbox_allowlist.iter().filter_map(|program| {
        let detail = format!("`{program}` {}", allowlist_warning(program)?);
        Some(Check::warning("allow-list", detail, "take it out of sandbox_allowlist"))
    });
    [rules].into_iter().chain(warnings).collect()
}
