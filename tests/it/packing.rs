//! What a first request holds, in a project too large to be sent whole.

use serde_json::json;

use crate::indexing::{index_folder, ranked};
use crate::support::cast::done;
use crate::support::model::{Dialect, ModelServer};
use crate::support::{Ran, Scratch};

fn filler(name: &str, count: usize) -> String {
    (0..count).map(|it| format!("def {name}_{it}(x):\n    return x + {it}\n\n\n")).collect()
}

fn project(files: &[(&str, &str)]) -> Scratch {
    let project = Scratch::repository(files);
    project.write("bulk.py", filler("bulk", 1000));
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "bulk"]);
    project.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
}

fn pack(project: &Scratch, task: &str) -> Ran {
    project.run(&["context", "--pack", task]).exits(0)
}

#[test]
fn what_a_named_wrapper_calls_is_shown_with_its_class() {
    let inner = format!(
        "class Reader:\n    size = 1\n\n{}    def decode(self, raw):\n        return raw[1:]\n",
        "    other = 2\n".repeat(200)
    );
    let project = project(&[
        ("api.py", "def load_span(text):\n    return forward(text)\n"),
        ("middle.py", "def forward(raw):\n    return READER.decode(raw)\n"),
        ("inner.py", &inner),
    ]);
    pack(&project, "load_span loses a letter").says("return raw[1:]").says("class Reader:");
}

#[test]
fn the_matching_part_of_a_long_function_comes_under_its_whole_signature() {
    let steps = |name: &str| -> String {
        (0..600).map(|it| format!("    {name}{it} = step({it})\n")).collect()
    };
    let source = format!(
        "def main(\n    first,\n    second,\n):\n{}    feed(walrus)\n{}",
        steps("a"),
        steps("b")
    );
    pack(&project(&[("zoo.py", &source)]), "the walrus is fed twice")
        .says("    feed(walrus)")
        .says("def main(\n    first,\n    second,\n):");
}

#[test]
fn the_functions_inside_a_long_javascript_function_are_ranked() {
    let source =
        format!("function zoo() {{\n{}  function feedWalrus() {{}}\n}}\n", "  go();\n".repeat(90));
    project(&[("zoo.js", &source)])
        .run(&["context", "feed the walrus"])
        .says("zoo.feedWalrus (92-92)");
}

#[test]
fn the_line_that_most_failures_pass_through_leads_and_one_of_a_kind_is_shown() {
    let class = |it| {
        format!(
            "class Kind{it}(Cache):\n    def popitem(self):\n        key = self.oldest()\n        return key, self.pop(key)\n\n{}",
            filler(&format!("pad{it}"), 20)
        )
    };
    let source = format!(
        "class Cache:\n    def __setitem__(self, key, value):\n        self.used -= 1\n\n{}",
        (0..8).map(class).collect::<String>()
    );
    let tests: String =
        (0..8).map(|it| format!("def test_popitem_{it}():\n    fill()\n")).collect();
    let project = project(&[("cache.py", &source), ("tests/test_kinds.py", &tests)]);
    let failure = |it| {
        format!(
            "FAILED test_popitem_{it}\ntests/test_kinds.py:{}: in test_popitem_{it}\ncache.py:3: in __setitem__\nKeyError: popitem\n",
            2 * it + 2
        )
    };
    let task = format!("fix the bug\n\n{}", (0..8).map(failure).collect::<String>());
    let ran = pack(&project, &task).says("self.used -= 1");
    assert!(ran.stdout.matches("self.oldest()").count() <= 2, "{}", ran.stdout);
}

#[test]
fn a_dependency_is_not_packed_even_when_an_error_names_it() {
    let project =
        project(&[(".venv/pyvenv.cfg", ""), (".venv/lib/runner.py", "inner_workings = 1\n")]);
    pack(&project, "it stops in .venv/lib/runner.py every time").never_says("inner_workings");
}

#[test]
fn old_failures_do_not_displace_what_the_task_names() {
    let project = project(&[
        ("table.py", "class Table:\n    def grid(self):\n        return 'lattice'\n"),
        ("syntax.py", "def highlight():\n    return 'rainbow'\n"),
        ("test_syntax.py", "def test_colours():\n    assert highlight()\n"),
    ]);
    project.configure(json!({"test_command": "echo 'test_syntax.py:2: AssertionError'; exit 1", "max_iterations": 1}));
    for (task, follows_the_failure) in [("Table.grid drops a column", false), ("fix the bug", true)]
    {
        let model = ModelServer::start(Dialect::Chat, vec![done(); 3]);
        project.run_on(&model, &[task, "--test-loop", "--auto", "--candidates=0"]);
        let sent = model.requests()[0].to_string();
        assert_eq!(sent.contains("rainbow"), follows_the_failure, "{sent}");
        assert!(follows_the_failure || sent.contains("lattice"));
    }
}

#[test]
fn the_nearest_test_comes_with_its_imports() {
    let tests = format!(
        "import pytest\nfrom zoo import Zoo\n\n\n{}def test_opens():\n    assert Zoo()\n",
        filler("helper", 50)
    );
    let project =
        project(&[("zoo.py", "def feed_walrus():\n    pass\n"), ("tests/test_zoo.py", &tests)]);
    pack(&project, "feed the walrus").says("import pytest\nfrom zoo").says("def test_opens():");
}

#[test]
fn the_titles_of_past_commits_count_but_not_those_of_later_ones() {
    let project = project(&[("a.py", "walrus = 0\n"), ("b.py", "walrus = 0\n")]);
    for (path, title) in [
        ("b.py", "Round the walrus weight"),
        ("a.py", "Tidy up"),
        ("a.py", "Weight rounding of the walrus"),
    ] {
        project.write(path, format!("walrus = {} # weight\n", title.len()));
        project.git(&["commit", "-qam", title]);
    }
    let explained = || project.run(&["context", "walrus weight rounding"]).exits(0).stdout;
    assert_eq!(explained().matches("similar title").count(), 2);
    project.git(&["checkout", "-q", "HEAD^"]);
    assert_eq!(explained().matches("similar title").count(), 1);
    assert_eq!(ranked(&project, "walrus weight rounding")[0], "b.py");
}

#[test]
fn a_follow_up_gets_code_only_for_something_new() {
    let project = project(&[
        ("time.py", "def parse_duration(text):\n    return 'seconds'\n"),
        ("files.py", "# rename a file to a timespan\nNAME = 'unrelated'\n"),
        ("users.py", "def reset_password():\n    return 'hunter'\n"),
    ]);
    let model = ModelServer::start(Dialect::Chat, vec![done(); 3]);
    let input =
        "what does parse_duration do?\nrename it to timespan\nhow do we reset a password?\n";
    project.with_env(model.env()).run_with_input(&["chat", "--auto"], input).exits(0);
    let last = |at: usize| {
        model.requests()[at]["messages"].as_array().unwrap().last().unwrap().to_string()
    };
    assert!(last(0).contains("seconds") && last(0).contains("Today is"));
    assert!(!last(1).contains("==>") && !last(1).contains("Today is"), "{}", last(1));
    assert!(last(2).contains("hunter"));
}

#[test]
fn a_follow_up_gets_an_unseen_function_of_a_file_that_was_shown_in_part() {
    let source = format!(
        "def parse_duration(text):\n    return 'seconds'\n\n\n{}def feed_walrus():\n    return 'herring'\n",
        filler("pad", 900)
    );
    let model = ModelServer::start(Dialect::Chat, vec![done(); 2]);
    let project = project(&[("time.py", &source)]).with_env(model.env());
    let input = "what does parse_duration do?\nand `feed_walrus`?\n";
    project.run_with_input(&["chat", "--auto", "--candidates=0"], input).exits(0);
    let holds = |at: usize| model.requests()[at].to_string().contains("herring");
    assert_eq!([holds(0), holds(1)], [false, true]);
}

#[test]
fn the_test_to_extend_is_the_files_own_and_comes_with_its_block() {
    let own = format!(
        "inPool('deep', function () {{\n  it('swims', function () {{\n{}  }})\n}})\n",
        "    paddle()\n".repeat(40)
    );
    let other = "it('feedWalrus refuses a herring', function () {\n  feedWalrus(herring)\n})\n";
    let project = project(&[
        ("walrus.js", "function feedWalrus(fish) {\n  if (fish) eat(fish)\n}\n"),
        ("walrus.test.js", &own),
        ("keeper.test.js", other),
    ]);
    let ran = project.run(&["--preview", "feedWalrus refuses a herring"]).exits(0);
    ran.says("it('swims'").says("inPool('deep'");
}

#[test]
fn a_go_package_called_doc_is_source() {
    let code = "package doc\n\nfunc Walrus() {\n\tfeed()\n}\n";
    let project = project(&[("doc/pages.go", code), ("zoo.go", "package zoo\n\n// A walrus.\n")]);
    assert_eq!(ranked(&project, "the walrus is not fed")[0], "doc/pages.go");
}

#[test]
fn the_model_is_told_where_it_is_and_what_commands_may_do() {
    let project = Scratch::repository(&[
        ("lib/a.py", "x = 1\n"),
        ("go.mod", "module m\n"),
        ("a_test.go", ""),
    ]);
    project.git(&["checkout", "-qb", "feeding"]);
    project.write("lib/a.py", "x = 2\n");
    project.write("server.pem", "");
    let preview = |flag: &str| {
        let mut command = project.command(&["--preview", "what is x?", flag]);
        String::from_utf8(command.current_dir(project.root.join("lib")).output().unwrap().stdout)
            .unwrap()
    };
    let shown = preview("--read-only");
    let (system, message) = shown.split_once("== First message ==").unwrap();
    for fact in [
        "Today is 2",
        "The user is in lib/",
        "Branch: feeding",
        "not committed: lib/a.py",
        "At the top: lib/ a_test.go go.mod\n",
        "go test",
        "run is read-only",
        "no network",
    ] {
        assert!(message.contains(fact) && !system.contains(fact), "{fact}: {shown}");
    }
    let unconfined = preview("--disposable-environment");
    assert!(unconfined.contains("this machine's network") && !unconfined.contains("no network"));
}

#[test]
fn the_model_is_told_of_what_was_granted_and_of_the_projects_python() {
    let python = if cfg!(windows) { ".venv/Scripts/python.exe" } else { ".venv/bin/python" };
    let project = Scratch::new(&[("a.py", "x = 1\n"), (python, "")]);
    project.run(&["sandbox", "grant", "network"]).exits(0);
    project.run(&["sandbox", "grant", "port", "5432"]).exits(0);
    let ran = project.run(&["--preview", "what is x?"]).exits(0).never_says("no network");
    ran.says("they have the network").says("port 5432").says(&format!("Python: `{python}`"));
    let ran = project.run(&["--preview", "--no-sandbox", "--auto", "what is x?"]);
    ran.exits(0).says("no sandbox, and nobody can be asked");
}

#[test]
#[ignore = "needs python3"]
fn frames_are_counted_over_all_failures_and_not_only_those_shown() {
    let source = format!(
        "{}def store(key):\n    return SHELF[key]\n\n\ndef run(key):\n    return globals()['sto' + 're'](key)\n",
        filler("pad", 300)
    );
    let case = |it| match it {
        0..8 => format!("    def test_{it:02}(self):\n        self.assertFalse(pad_{it}(1))\n"),
        _ => format!("    def test_{it:02}(self):\n        run({it})\n"),
    };
    let cases: String = (0..40).map(case).collect();
    let tests =
        format!("import unittest\nfrom cache import *\nclass T(unittest.TestCase):\n{cases}");
    let project = project(&[("cache.py", &source), ("test_cache.py", &tests)]);
    project.configure(json!({"test_command": "python3 -B -m unittest", "max_iterations": 1}));
    let model = ModelServer::start(Dialect::Chat, vec![done(); 3]);
    project.run_on(&model, &["fix the bug", "--test-loop", "--auto", "--candidates=0"]);
    let sent = model.requests()[0].to_string();
    assert!(sent.contains("cache.py:1202 (32 failures)"), "{sent}");
    assert!(sent.contains("def store(key):"), "{sent}");
}

#[test]
fn the_functions_of_components_and_of_wrappers_are_ranked() {
    let component =
        "<template><p>it's (</p></template>\n<script setup>\nfunction feedWalrus() {}\n</script>\n";
    let wrapped = "defineGetter(zoo, 'open', function countOtters() {\n  return 1;\n});\n";
    let project = project(&[("Zoo.vue", component), ("zoo.js", wrapped)]);
    project.run(&["context", "feed the walrus"]).says("feedWalrus (3-3)");
    project.run(&["context", "count the otters"]).says("countOtters (1-3)");
}

#[test]
fn bundles_stories_and_mocks_rank_below_their_source() {
    let code = "export function feedWalrus(walrus) {\n  if (walrus) feed(walrus);\n}\n";
    let mapped = format!("{code}//# sourceMappingURL=walrus.js.map\n");
    let project = Scratch::new(&[
        ("src/zoo.js", code),
        ("lib/walrus.js", &mapped),
        ("lib/walrus.umd.js", code),
        ("packages/a/dist/walrus.js", code),
        ("src/walrus.stories.js", code),
        ("src/__mocks__/walrus.js", code),
    ]);
    assert_eq!(ranked(&project, "feed the walrus")[0], "src/zoo.js");
}

#[test]
fn a_name_with_hyphens_leads_to_its_file() {
    let project = Scratch::new(&[
        ("rules/idle-no-walrus.js", "module.exports = rule(walrus);\n"),
        ("rules/no-idle-walrus.js", "module.exports = rule(walrus);\n"),
    ]);
    assert_eq!(ranked(&project, "no-idle-walrus crashes")[0], "rules/no-idle-walrus.js");
}

#[test]
fn a_first_run_in_a_large_project_needs_no_index_and_leaves_one() {
    let project = Scratch::new(&[
        ("zoo/feeding.py", "def feed_walrus():\n    return 'herring'\n"),
        (".env", "feed=walrus_key\n"),
    ]);
    (0..100).for_each(|it| {
        project.write(&format!("notes/{it}.txt"), "the gate is closed\n".repeat(600))
    });
    project.run(&["context", "--no-index", "feed the walrus"]).exits(0).says(" 1. zoo/feeding.py");
    assert!(!project.state().join("cache").exists());
    project
        .run(&["--preview", "feed the walrus"])
        .exits(0)
        .says("herring")
        .never_says("walrus_key");
    assert!(index_folder(&project).join("manifest").exists());
}

#[test]
fn a_name_that_many_files_share_does_not_crowd_a_first_run() {
    let project = Scratch::new(&[("feeding.py", "def feed_walrus():\n    pass\n")]);
    (0..80).for_each(|it| project.write(&format!("app{it}/models.py"), "x = 1\n"));
    let ran = project.run(&["context", "--no-index", "models.py cannot feed the walrus"]);
    ran.exits(0).says(" 1. feeding.py");
}

#[test]
fn a_repository_is_measured_on_its_own_fixes() {
    let source = |food: &str| format!("def feed_walrus(walrus):\n    return {food}\n");
    let project = project(&[("zoo.py", &source("'grass'")), ("test_zoo.py", "")]);
    project.run(&["bench", "context"]).exits(1).says("no commit here can serve");
    project.write("zoo.py", source("'herring'"));
    project.write("test_zoo.py", "assert True\n");
    project.git(&["commit", "-qam", "fix: feed the walrus what it likes (#12)"]);
    project.write("bulk.py", filler("bulk", 1000).replace("x + 777\n", "x\n"));
    project.write("test_zoo.py", "assert 1\n");
    project.git(&["commit", "-qam", "Fix something that nobody can name"]);
    let report = project.run(&["bench", "context", "--json"]).exits(0).json();
    assert_eq!([&report["tasks"], &report["some"], &report["all"]], [2, 1, 1]);
    assert_eq!(report["fixes"][1]["task"], "feed the walrus what it likes");
    assert_eq!(project.git(&["status", "--short"]), "");
    Scratch::new(&[]).run(&["bench", "context"]).exits(2).says("not in a git repository");
}
