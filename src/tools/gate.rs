//! The one path of every call: validate, hooks, permission, saved_output, snapshot, run, redact, bound.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::attempted_changes::AttemptedChanges;
use super::files::patch;
use super::hooks::{HookOutcome, HookRunner, Hooked, Objection};
use super::snapshot::Recorded;
use super::{
    Action, Output, Rights, Tool, ToolError, arguments, bound, command_edits, off_thread, outside,
    permission, saved_output, snapshot,
};
use crate::config::nearest;
use crate::hooks::Event;
use crate::platform::locked::Locked;
use crate::policy::Effect;
use crate::provider::{ToolCall, ToolSpec};
use crate::session::Session;

#[derive(Clone)]
pub struct Gate {
    session: Arc<Session>,
    /// Sorted by name, so that every request lists them alike.
    tools: Vec<(ToolSpec, Arc<dyn Tool>)>,
    rights: Rights,
    /// Whether `--git-commit` commits after each call.
    commits: bool,
    /// Shared with every gate that is derived from this one.
    refusals: Arc<Mutex<Vec<String>>>,
    /// A narrowed gate keeps its own account.
    changes: Arc<AttemptedChanges>,
}

impl Gate {
    pub fn new(session: Arc<Session>) -> Self {
        let mut tools: Vec<(ToolSpec, Arc<dyn Tool>)> =
            super::built_in().into_iter().map(|tool| (tool.spec(), tool.into())).collect();
        tools.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        Self {
            session,
            tools,
            rights: Rights::default(),
            commits: true,
            refusals: Arc::default(),
            changes: Arc::default(),
        }
    }

    /// A gate that lets through only what both this one and `rights` allow.
    pub fn narrowed(&self, rights: &Rights) -> Self {
        Self { rights: rights.within(&self.rights), changes: Arc::default(), ..self.clone() }
    }

    pub fn with_tool(&self, tool: Arc<dyn Tool>) -> Self {
        let mut gate = self.clone();
        gate.tools.push((tool.spec(), tool));
        gate.tools.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        gate
    }

    /// For a caller that commits whole pieces of work itself.
    pub fn without_commits(&self) -> Self {
        Self { commits: false, ..self.clone() }
    }

    /// For one attempt among several, whose changes are judged apart.
    pub fn for_attempt(&self) -> Self {
        Self { changes: Arc::default(), ..self.clone() }
    }

    pub fn for_session(&self, session: Arc<Session>) -> Self {
        Self { session, ..self.clone() }
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub fn offered(&self) -> Vec<ToolSpec> {
        let offered = self.tools.iter().filter(|(spec, tool)| {
            let is_requested = tool.is_on_request() && self.rights.tools.is_some();
            self.rights.has(&spec.name) && (is_requested || tool.is_offered(&self.session))
        });
        let outside = outside::offered(&self.session, &self.rights);
        offered.map(|(spec, _)| spec.clone()).chain(outside).collect()
    }

    /// As opposed to a tool that is found at run time.
    pub fn is_built_in(&self, name: &str) -> bool {
        name == patch::NAME || self.built_in(name).is_some()
    }

    /// Found by any of its names, and whether or not the model is told of it.
    pub fn built_in_spec(&self, name: &str) -> Option<ToolSpec> {
        let spec = self.built_in(name).map(|(spec, _)| spec.clone());
        spec.or_else(|| (name == patch::NAME).then(patch::spec))
    }

    pub fn is_read_only(&self, call: &ToolCall) -> bool {
        self.built_in(&call.name).is_some_and(|(_, tool)| tool.is_read_only())
    }

    pub fn edits_files(&self, tool: &str) -> bool {
        tool == patch::NAME || self.built_in(tool).is_some_and(|(_, tool)| tool.edits_files())
    }

    /// What was refused so far, each with its tool.
    pub fn refusals(&self) -> Vec<String> {
        self.refusals.locked().clone()
    }

    /// Keeps or takes back what background commands have edited. Returns what the model must know.
    pub async fn review_background(&self) -> Option<String> {
        let remark = command_edits::review_background(&self.session).await?;
        self.refusals.locked().push(self.redact(&remark));
        Some(remark)
    }

    /// The same at the end of a turn, where no later call would commit what is kept.
    pub async fn settle_background(&self) {
        let may_have_edited = self.session.conversation.meanwhile.locked().is_some();
        self.review_background().await;
        if self.commits && may_have_edited {
            super::commit::after_change(&self.session).await;
        }
    }

    pub fn attempted_changes(&self) -> &AttemptedChanges {
        &self.changes
    }

    /// Every call gets exactly one result, whatever goes wrong.
    pub async fn call(&self, call: &ToolCall) -> Output {
        if call.name == patch::NAME {
            return self.apply_patch(call).await;
        }
        self.conclude(call, self.attempt(call).await)
    }

    /// A patch is made as ordinary calls, so that every hook, rule and right holds for it.
    async fn apply_patch(&self, call: &ToolCall) -> Output {
        let planning = (self.session.clone(), call.clone());
        let parts = if self.rights.has("edit_file") {
            self.interruptible(off_thread(move || patch::calls(&planning.0, &planning.1))).await
        } else {
            Err(ToolError::Refused("this role does not have edit_file".into()))
        };
        let parts = match parts {
            Ok(parts) => parts,
            Err(error) => return self.conclude(call, Err(error)),
        };
        let mut whole = Output::from(String::new());
        for (done, (part, summary)) in (1..).zip(&parts) {
            let output = self.conclude(part, self.attempt(part).await);
            whole.text += summary.as_ref().filter(|_| output.ok).unwrap_or(&output.text);
            whole.text += "\n";
            if let Some(diff) = output.diff {
                whole.diff.get_or_insert_default().push_str(&diff);
            }
            whole.ok = output.ok;
            if !output.ok {
                whole.text.extend((done < parts.len()).then_some("The rest was not applied."));
                break;
            }
        }
        Output {
            text: saved_output::cut(&self.session, &self.redact(whole.text.trim_end())),
            ..whole
        }
    }

    fn conclude(&self, call: &ToolCall, result: Result<Output, ToolError>) -> Output {
        if self.edits_files(&call.name) {
            match &result {
                Ok(Output { ok: true, .. }) => self.changes.note_success(),
                Ok(_) | Err(ToolError::Failed(_)) => self.changes.note_failure(),
                Err(ToolError::Refused(_)) => self.changes.note_refusal(),
            }
        }
        let mut output = result.unwrap_or_else(|error| {
            let text = error.to_string();
            if let ToolError::Refused(_) = error {
                let name = outside::unwrapped(call).map_or(call.name.clone(), |it| it.name);
                let refusal = self.redact(&format!("{name}: {text}"));
                self.refusals.locked().push(refusal);
            }
            Output::failed(text)
        });
        bound::few_images(&mut output);
        Output {
            text: saved_output::cut(&self.session, &self.redact(&output.text)),
            diff: output.diff.map(|diff| self.redact(&diff)),
            ..output
        }
    }

    async fn attempt(&self, call: &ToolCall) -> Result<Output, ToolError> {
        let call = &outside::unwrapped(call)?;
        let (spec, tool) = &self.find(&call.name).await?;
        if !self.rights.has(&spec.name) {
            return Err(ToolError::Refused(format!("this role does not have {}", spec.name)));
        }
        HookRunner::of(&self.session).allow_work()?;
        let mut arguments = self.validate(call, spec, &**tool)?;
        let mut hooked = Hooked::of(&self.session, &spec.name, &call.id, &arguments);
        if let Some(hooked) = &mut hooked {
            let changed = self.consult(hooked, spec, &**tool).await.inspect_err(|_| {
                if !tool.is_read_only() && hooked.may_be_a_change() {
                    self.changes.note_refusal();
                }
            });
            arguments = changed?.unwrap_or(arguments);
        }
        let (tool, session) = (tool.clone(), self.session.clone());
        let action = self.interruptible(off_thread(move || tool.prepare(arguments, session)));
        let action = match (action.await, &mut hooked) {
            (Ok(action), Some(hooked)) => Action { doubt: hooked.outcome.doubt.take(), ..action },
            (Err(error), Some(hooked)) => return hooked.after(Err(error)).await,
            (action, None) => action?,
        };
        if let Some(objection) = self.rights.objection(&action.effect) {
            return Err(ToolError::Refused(objection.into()));
        }
        let committed = super::committed_secrets::redactor(&self.session, &action.effect);
        let may_change_files = !action.effect.is_read_only();
        let effect = action.effect.clone();
        let earlier = if may_change_files { self.review_background().await } else { None };
        let began = std::time::Instant::now();
        let recorded = self.perform_as_step(&spec.name, action).await;
        let Recorded { result: mut output, steps } =
            recorded.unwrap_or_else(|error| Recorded::without_step(Err(error)));
        if let (Effect::Command { .. }, Ok(output)) = (&effect, &mut output) {
            let fixtures = super::committed_secrets::fixture_redactor(&self.session);
            for redactor in committed.iter().chain(&fixtures) {
                output.text = redactor.redact(&output.text).into_owned();
            }
        }
        if let Some(remark) =
            command_edits::review(&self.session, &effect, &steps, began.elapsed()).await
        {
            self.changes.note_take_back();
            self.refusals.locked().push(self.redact(&format!("{}: {remark}", spec.name)));
            let said = output.map_or_else(|error| error.to_string(), |output| output.text);
            output = Ok(Output::failed(format!("{said}\nThe command ran, but {remark}.")));
        }
        let later =
            if spec.name == "command_status" { self.review_background().await } else { None };
        if let (Some(remark), Ok(output)) = (earlier.or(later), &mut output) {
            output.text.extend(["\n", &remark]);
        }
        // Before the commit, which then holds what a formatter did.
        let mut output = match &mut hooked {
            Some(hooked) => hooked.after(output).await?,
            None => output?,
        };
        if may_change_files
            && self.commits
            && let Some(fault) = super::commit::after_change(&self.session).await
        {
            output.text += &format!("\n{fault}");
        }
        Ok(output)
    }

    fn validate(
        &self,
        call: &ToolCall,
        spec: &ToolSpec,
        tool: &dyn Tool,
    ) -> Result<Value, ToolError> {
        let arguments = if self.is_built_in(&spec.name) {
            arguments::parse(&call.arguments).and_then(|mut given| {
                tool.translate(&call.name, &mut given);
                arguments::check(given, &spec.schema)
            })
        } else {
            arguments::for_outside(&call.arguments, &spec.schema)
        };
        arguments.map_err(|fault| {
            let takes = arguments::signature(&spec.schema);
            ToolError::Failed(format!("{fault}. {} takes {takes}", spec.name))
        })
    }

    /// The arguments that the hooks put in place of the call's own, validated as those were.
    async fn consult(
        &self,
        hooked: &mut Hooked<'_>,
        spec: &ToolSpec,
        tool: &dyn Tool,
    ) -> Result<Option<Value>, Objection> {
        let Some(changed) = hooked.before().await? else { return Ok(None) };
        let arguments = Value::Object(changed).to_string();
        let call = ToolCall { name: spec.name.clone(), arguments, ..ToolCall::default() };
        let checked = self.validate(&call, spec, tool).map(Some);
        checked.map_err(|why| Objection::Fault(format!("it changed the arguments, and now {why}")))
    }

    /// What the hooks of `event` say of a call, which is not made.
    pub async fn try_hooks(&self, event: Event, call: &ToolCall) -> Result<HookOutcome, ToolError> {
        let (spec, tool) = &self.find(&call.name).await?;
        let arguments = self.validate(call, spec, &**tool)?;
        let Some(mut hooked) = Hooked::of(&self.session, &spec.name, &call.id, &arguments) else {
            return Ok(HookOutcome::default());
        };
        if event == Event::BeforeTool {
            hooked.outcome.objection = self.consult(&mut hooked, spec, &**tool).await.err();
        } else {
            let output = Output { ok: event != Event::ToolFailed, ..String::new().into() };
            hooked.after(Ok(output)).await?;
        }
        Ok(hooked.outcome)
    }

    /// Permission, snapshot, run. The caller redacts what it passes on.
    pub(super) async fn perform<T>(&self, tool: &str, action: Action<T>) -> Result<T, ToolError> {
        self.review_background().await;
        self.perform_as_step(tool, action).await?.result
    }

    async fn perform_as_step<T>(
        &self,
        tool: &str,
        action: Action<T>,
    ) -> Result<Recorded<T>, ToolError> {
        let Action { effect, work, hunks, doubt } = action;
        let permitted = permission::obtain_despite(&self.session, tool, &effect, doubt);
        let permitted = self.interruptible(permitted).await;
        if permitted.is_err() && !effect.is_read_only() {
            self.changes.note_refusal();
        }
        if let permission::Permit::Hunks(kept) = permitted? {
            let whole_only = || ToolError::Refused("the user declined part of this".into());
            hunks.ok_or_else(whole_only)?.get_or_init(|| kept);
        }
        // Only a read is dropped halfway: a write finishes, and a command watches the token.
        match effect {
            Effect::Read { .. } => Ok(Recorded::without_step(self.interruptible(work).await)),
            _ if effect.is_read_only() => Ok(Recorded::without_step(work.await)),
            _ => {
                let recorded = snapshot::around(&self.session, tool, &effect, work).await;
                recorded.inspect_err(|_| self.changes.note_failure())
            }
        }
    }

    async fn interruptible<T>(
        &self,
        work: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, ToolError> {
        tokio::select! {
            biased;
            () = self.session.turn.cancel.cancelled() => {
                Err(ToolError::Failed("not run: the run was interrupted".into()))
            }
            result = work => result,
        }
    }

    fn built_in(&self, name: &str) -> Option<&(ToolSpec, Arc<dyn Tool>)> {
        self.tools.iter().find(|(spec, tool)| spec.name == name || tool.aliases().contains(&name))
    }

    /// Ours come first, so that no outside tool can pose as one.
    async fn find(&self, name: &str) -> Result<(ToolSpec, Arc<dyn Tool>), ToolError> {
        if let Some(found) = self.built_in(name) {
            return Ok(found.clone());
        }
        if let Some(tool) = self.interruptible(outside::find(&self.session, name)).await? {
            return Ok((tool.spec(), tool));
        }
        let offered = self.offered();
        let names: Vec<_> = offered.iter().map(|spec| spec.name.as_str()).collect();
        let others = crate::tools::outside_tools(&self.session);
        let guess = nearest(name, names.iter().copied().chain(others.iter().map(|it| &*it.name)));
        let guess = guess.map(|meant| format!("did you mean `{meant}`? "));
        let (guess, names) = (guess.unwrap_or_default(), names.join(", "));
        Err(ToolError::Failed(format!("unknown tool `{name}`; {guess}the tools are: {names}")))
    }

    pub(super) fn redact(&self, text: &str) -> String {
        self.session.redactor.redact(text).into_owned()
    }
}
