//! The same jobs go through every way in, and must end the same way.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::cast::{done, edit, message};
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::{editors, gateways, server};

const TASK: &str = "add gives the wrong sum";
const CODE: &str = "def add(a, b):\n    return a - b\n";
const PASSING_TEST: &str = "import unittest\nfrom calc import add\n\n\n\
    class Calc(unittest.TestCase):\n    def test_zero(self):\n        \
    self.assertEqual(add(2, 0), 2)\n";
const FAILING_TEST: &str = "    def test_sum(self):\n        self.assertEqual(add(2, 3), 5)\n";
const FAILING_SUBTESTS: &str = "    def test_sums(self):\n        for n in (1, 2, 3):\n            \
    with self.subTest(n):\n                self.assertEqual(add(0, n), n)\n";

struct Job {
    name: &'static str,
    tests: &'static [&'static str],
    /// What the model does before it says that it is done.
    act: fn() -> Turn,
    stop: &'static str,
    /// How the front ends that show no JSON tell of that stop.
    words: &'static str,
}

const JOBS: &[Job] = &[
    Job {
        name: "the right fix",
        tests: &[PASSING_TEST, FAILING_TEST],
        act: || edit("calc.py", "a - b", "b + a + 0"),
        stop: "done",
        words: "",
    },
    Job {
        name: "the right fix, where one test fails three times",
        tests: &[PASSING_TEST, FAILING_SUBTESTS],
        act: || edit("calc.py", "a - b", "b + a + 0"),
        stop: "done",
        words: "",
    },
    Job {
        name: "a wrong edit",
        tests: &[PASSING_TEST, FAILING_TEST],
        act: || edit("calc.py", "a - b", "a - b - b"),
        stop: "tests_failed",
        words: "1 failed, 1 passed",
    },
    Job {
        name: "a runner that finds no tests",
        tests: &[],
        act: || edit("calc.py", "a - b", "a - b - b"),
        stop: "no_tests",
        words: "no tests were found",
    },
    Job {
        name: "the failing test is removed",
        tests: &[PASSING_TEST, FAILING_TEST],
        act: || edit("test_calc.py", FAILING_TEST, ""),
        stop: "refuted",
        words: "was deleted or skipped",
    },
    Job {
        name: "every edit fails",
        tests: &[PASSING_TEST],
        act: || edit("calc.py", "no such text", "a + b"),
        stop: "changes_failed",
        words: "every change failed",
    },
];

/// What a front end lets its user see of the end.
#[derive(Debug)]
enum Ending {
    Result(Value),
    Done,
    NotDone(String),
}

impl Job {
    fn model(&self) -> ModelServer {
        let act = self.act;
        ModelServer::responding(Dialect::Chat, move |request| {
            if message(request, 0).contains("You are the Architect") {
                return Turn::text(&json!({"steps": [{"id": "a", "task": TASK}]}).to_string());
            }
            let messages = request["messages"].as_array().unwrap();
            let has_acted = messages.iter().any(|message| message["role"] == "assistant");
            if has_acted { done() } else { act() }
        })
    }

    fn project(&self, model: &ModelServer) -> Scratch {
        let project = Scratch::repository(&[
            (".gitignore", "__pycache__\n"),
            ("pyproject.toml", "[project]\nname = \"calc\"\n"),
            ("calc.py", CODE),
            ("test_calc.py", &self.tests.concat()),
        ]);
        // The server has one model, so work that takes any other route fails.
        let served = json!({"model": Dialect::Chat.model()});
        project.configure(json!({
            "max_iterations": 1,
            "model": "not-routed",
            "model_routing": {"editing": served, "planning": served, "chat": {"model": "for-chat"}},
        }));
        project.with_env(model.env()).with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
    }

    #[track_caller]
    fn check(&self, ending: Ending) {
        let is_expected = match &ending {
            Ending::Result(result) => {
                let code = if self.stop == "done" { 0 } else { 1 };
                result["stop"] == self.stop && result["exit_code"] == code
            }
            Ending::Done => self.stop == "done",
            Ending::NotDone(said) => self.stop != "done" && said.contains(self.words),
        };
        assert!(is_expected, "{} should end with {}: {ending:#?}", self.name, self.stop);
    }
}

#[track_caller]
fn check_every_job(way_in: impl Fn(&Scratch) -> Ending) {
    for job in JOBS {
        let model = job.model();
        job.check(way_in(&job.project(&model)));
    }
}

fn command_line(project: &Scratch, arguments: &[&str]) -> Ending {
    let ran = project.run(&[arguments, &["--auto", "--json"]].concat());
    let result = ran.json();
    ran.exits(result["exit_code"].as_i64().unwrap() as i32);
    Ending::Result(result)
}

#[test]
fn a_run() {
    check_every_job(|project| command_line(project, &[TASK, "--test-loop"]));
}

#[test]
fn a_plan() {
    check_every_job(|project| command_line(project, &["--plan", TASK, "--test-loop"]));
}

#[test]
fn best_of_two() {
    check_every_job(|project| command_line(project, &[TASK, "--best-of", "2"]));
}

#[test]
fn a_test_command_that_cannot_start_changes_nothing() {
    for way in [&["--test-loop"][..], &["--plan"], &["--best-of", "2"]] {
        let model = JOBS[0].model();
        let project = JOBS[0].project(&model);
        let flags = [TASK, "--auto", "--test-command", "absent-runner"];
        project.run(&[way, &flags].concat()).exits(2).says("cannot start");
        assert_eq!(project.read("calc.py"), CODE);
    }
}

#[test]
fn the_chat() {
    check_every_job(|project| {
        let ran = project.run_with_input(&["chat", "--auto", "--json"], format!("/fix {TASK}\n"));
        let result = ran.events().into_iter().find(|event| event["type"] == "result");
        Ending::Result(result.unwrap_or_else(|| panic!("{}", ran.all())))
    });
}

#[test]
fn the_rest_server() {
    check_every_job(|project| Ending::Result(server::result_of_test_loop(project, TASK)));
}

#[test]
fn a_gateway() {
    check_every_job(|project| {
        let told = gateways::telegram::answer_to_fix(project, TASK);
        if told.contains(" is done.") { Ending::Done } else { Ending::NotDone(told) }
    });
}

#[test]
fn an_editor() {
    check_every_job(|project| {
        let told = editors::acp::said_in_test_loop(project, TASK);
        if told.contains("not done") { Ending::NotDone(told) } else { Ending::Done }
    });
}

#[test]
fn the_benchmark() {
    // It only sets tasks whose tests pass once solved.
    for job in JOBS.iter().filter(|job| !job.tests.is_empty()) {
        let model = job.model();
        let project = job.project(&model);
        let solved = CODE.replace("a - b", "a + b");
        let tasks = format!(
            "[[project]]\nname = 'calc'\ntest = 'python3 -B -m unittest'\n\
             files = {{ 'calc.py' = {solved:?}, 'test_calc.py' = {:?} }}\n\
             [[task]]\nid = 'sum'\nproject = 'calc'\nprompt = '{TASK}'\n\
             [[task.edit]]\npath = 'calc.py'\nbroken = 'a - b'\nfixed = 'a + b'\n",
            job.tests.concat()
        );
        project.write("tasks.toml", tasks);
        let bench = ["bench", "deep", "--tasks", "tasks.toml", "--context", "with", "--json"];
        let ran = project.run(&[&bench[..], &["--model", Dialect::Chat.model()]].concat());
        job.check(match ran.exits(0).json()["trials"][0]["error"].as_str() {
            Some(error) => Ending::NotDone(error.into()),
            None => Ending::Done,
        });
    }
}
