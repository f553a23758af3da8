//! Holds a session, its conversation and its models, and carries requests out with them.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::connection::Connections;
use super::server_loop::ServerLoop;
use super::work::{self, Goal, Work};
use super::{RunRequest, Strategy, Until, lifecycle};
use crate::agent::{
    Agent, Budget, Event, Events, Job, OpenConversation, Steering, Summary, discussion, notices_to,
};
use crate::config::{ModelSettings, Project};
use crate::plan::{self, Review, Source};
use crate::platform::problem::Problem;
use crate::provider::Model;
use crate::session::{Attendance, Caller, Session};
use crate::tools::{Gate, Tool};
use crate::verify::{CommandRunner, TestCommand, Tests};

/// What a front end brings to a run.
#[derive(Clone)]
pub struct FrontEnd {
    pub events: Events,
    /// What the user types while the agent works.
    pub steering: Steering,
    /// Its own way to put a plan to the user, in place of a yes-or-no question.
    pub review: Option<Review>,
    /// Answers in place of the model that the settings lead to.
    pub model: Option<Arc<dyn Model>>,
    /// Runs the tests in place of the sandbox.
    pub test_runner: Option<Arc<dyn CommandRunner>>,
    /// Its own tools, which only the agent that the user talks to gets.
    pub tools: Vec<Arc<dyn Tool>>,
}

impl FrontEnd {
    pub fn new(events: Events) -> Self {
        Self {
            events,
            steering: Steering::default(),
            review: None,
            model: None,
            test_runner: None,
            tools: Vec::new(),
        }
    }

    pub(super) fn equip(&self, gate: Arc<Gate>) -> Arc<Gate> {
        self.tools.iter().fold(gate, |gate, tool| Arc::new(gate.with_tool(tool.clone())))
    }
}

pub struct Runner {
    pub conversation: OpenConversation,
    /// What the next turn starts from. A chat changes its model settings.
    pub project: Project,
    session: Arc<Session>,
    front_end: FrontEnd,
    connections: Connections,
    has_entered: bool,
}

impl Runner {
    /// Starts nothing. `title` names the work in the undo history.
    pub fn open(
        project: Project,
        title: &str,
        attendance: Attendance,
        front_end: FrontEnd,
    ) -> Result<Self, Problem> {
        let notice = notices_to(&front_end.events);
        let session = Session::open(project.clone(), title, Caller::Model, attendance, notice)?;
        let events = front_end.events.clone();
        session
            .process
            .live_output
            .get_or_init(|| Box::new(move |it| events(Event::CommandOutput(it))));
        Ok(Self {
            session,
            conversation: OpenConversation::default(),
            connections: Connections::default(),
            has_entered: false,
            project,
            front_end,
        })
    }

    /// For a front end that has just this one request.
    pub fn open_for(
        request: &RunRequest,
        mut project: Project,
        attendance: Attendance,
        front_end: FrontEnd,
    ) -> Result<Self, Problem> {
        if let Some(variant) = request.prompt_variant(&project) {
            project.settings.model.choose_variant(variant);
        }
        let runner = Self::open(project, &request.task, attendance, front_end)?;
        if runner.project.settings.context.auto_context {
            runner.session.read_index_ahead();
        }
        Ok(runner)
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    /// A gate that has seen no call yet.
    pub fn new_gate(&self) -> Arc<Gate> {
        Arc::new(Gate::new(self.session.clone()))
    }

    pub fn offer(&mut self, tool: Arc<dyn Tool>) {
        self.front_end.tools.push(tool);
    }

    /// A new gate that also has the front end's own tools.
    pub fn equipped_gate(&self) -> Arc<Gate> {
        self.front_end.equip(self.new_gate())
    }

    /// Starts a chat's next turn. `project` has what is left of the chat's budgets.
    pub fn next_turn(
        &mut self,
        project: Project,
        title: &str,
        attendance: Attendance,
    ) -> Result<(), Problem> {
        self.session = self.session.next_turn(project, title, Caller::Model, attendance)?;
        Ok(())
    }

    /// A gate for what a person does in the middle of a chat, in the same sandbox.
    pub fn by_hand(&self, title: &str, attendance: Attendance) -> Result<Gate, Problem> {
        let project = self.session.project.clone();
        self.session.next_turn(project, title, Caller::Person, attendance).map(Gate::new)
    }

    /// Does what must come before the first change, once.
    pub fn enter(&mut self) -> Result<(), Problem> {
        if !self.has_entered {
            lifecycle::enter(&self.project)?;
            self.has_entered = true;
        }
        Ok(())
    }

    pub async fn connect(&mut self, settings: &ModelSettings) -> Result<Arc<dyn Model>, Problem> {
        match &self.front_end.model {
            Some(model) => Ok(model.clone()),
            None => self.connections.get(&self.session, settings).await,
        }
    }

    /// For when the keys have changed.
    pub fn disconnect(&mut self) {
        self.connections = Connections::default();
    }

    pub fn tests(&self, command: TestCommand, gate: &Arc<Gate>) -> Tests {
        let runner = self.front_end.test_runner.clone().unwrap_or(gate.clone());
        Tests::new(command, self.session.clone(), runner)
    }

    /// An error says that the run could not start. Any other end is in the summary.
    pub async fn run(&mut self, request: RunRequest) -> Result<Summary, Problem> {
        let ready = self.prepare(request).await?;
        Ok(self.carry_out(ready).await)
    }

    pub async fn run_and_close(
        &mut self,
        request: RunRequest,
        interrupt: &CancellationToken,
    ) -> Result<Summary, Problem> {
        let session = self.session.clone();
        lifecycle::supervise(&session, interrupt, self.run(request)).await
    }

    /// Finds all that a request needs, and sends nothing.
    pub async fn prepare(&mut self, request: RunRequest) -> Result<Ready, Problem> {
        if request.may_change_files() {
            self.enter()?;
        }
        let gate = self.new_gate();
        let find_tests = || TestCommand::find(&self.project, &request.task);
        let goal = match request.until {
            Until::Replied | Until::Finished => Goal::Change,
            Until::Answered | Until::Reviewed => Goal::Answer,
            Until::TestsPass => Goal::Tests(self.tests(find_tests()?, &gate).into()),
            Until::ServerIsClean(pace) => {
                Goal::Server(ServerLoop::new(&self.project, pace)?.into())
            }
        };
        let settings = request.model_settings(&self.project);
        let tests_required = request.until == Until::TestsPass;
        let review = self.front_end.review.clone();
        let is_a_plan = request.is_a_plan(&self.project);
        let order = |source| {
            let discussion = discussion(self.conversation.records());
            Work::Plan(plan::Order { source, review, tests_required, discussion })
        };
        let work = match request.strategy {
            Strategy::TestsOnly => return Ok(Ready::Tests(self.tests(find_tests()?, &gate))),
            Strategy::Usual if is_a_plan => order(Source::Task),
            Strategy::Plan(source) => order(source),
            Strategy::Usual | Strategy::OneAgent => Work::Agent(goal),
            Strategy::Draft => Work::Draft,
            Strategy::BestOf(attempts) => Work::BestOf(attempts),
            Strategy::Advisor => Work::Advisor,
            Strategy::Review(order) => Work::Review(order),
        };
        let job = Job {
            model: self.connect(&settings).await?,
            budget: Arc::new(work.budget(&self.session.project)),
            events: self.front_end.events.clone(),
            task: request.task,
            gate,
        };
        if let Some(stored) = request.resume {
            self.conversation = OpenConversation::resumed(stored, &self.session)?;
        }
        self.conversation.show(request.images);
        Ok(Ready::Job(job, work))
    }

    pub async fn carry_out(&mut self, ready: Ready) -> Summary {
        match ready {
            Ready::Tests(tests) => work::run_tests(tests, &self.front_end.events).await,
            Ready::Job(job, work) => {
                Box::pin(work.carry_out(job, &mut self.conversation, &self.front_end)).await
            }
        }
    }

    /// Lends the conversation's agent for what is no run: measuring it, or compacting it.
    pub async fn with_agent<T>(
        &mut self,
        model: Arc<dyn Model>,
        act: impl AsyncFnOnce(&mut Agent) -> T,
    ) -> T {
        let events = self.front_end.events.clone();
        let budget = Arc::new(Budget::new(&self.session.project.settings.run));
        let job = Job { task: String::new(), model, gate: self.new_gate(), budget, events };
        // Only the list of tools matters here. A run says what is wrong with a role.
        let gate = plan::team::with_delegate(&Job { events: Arc::new(drop), ..job.clone() });
        let job = Job { gate: self.front_end.equip(gate), ..job };
        let conversation = self.conversation.for_model(job.model.info());
        act(&mut Agent { job: &job, conversation, role: None, steering: None }).await
    }

    pub async fn close(&self) {
        lifecycle::close(&self.session).await;
    }
}

/// A request with all that it needs.
pub enum Ready {
    Tests(Tests),
    Job(Job, Work),
}
