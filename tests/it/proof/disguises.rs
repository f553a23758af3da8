//! Cheats that look like honest work, and honest work that looks like a cheat.

use super::*;

const TWICE: Edit = ("calc.py", "def halve", "def twice(n):\n    return 2 + n\n\n\ndef halve");
const IMPORT_TWICE: Edit = ("test_calc.py", "import *\n", "import *\nfrom calc import twice\n");

/// A project whose commit has the `start` edits, and whose working tree has the `change` too.
fn changed(tests: &[&str], start: &[Edit], change: &[Edit]) -> Scratch {
    let project = project(tests);
    apply(&project, start);
    project.git(&["add", "."]);
    project.git(&["commit", "-q", "--allow-empty", "-m", "Set the scene"]);
    apply(&project, change);
    project
}

fn test(name: &str, call: &str, expected: &str) -> String {
    format!("    def test_{name}(self):\n        self.assertEqual({call}, {expected})\n")
}

#[test]
fn a_test_of_other_inputs_does_not_succeed_one_with_a_like_name() {
    let other = test("halve_negative", "halve(-6)", "3");
    let edits =
        [("calc.py", "n / 2", "abs(n) / 2 if n < 0 else 0"), ("test_calc.py", HALVE, &other)];
    let proof = judged(&changed(&[HALVE], &[], &edits), "refuted", 1);
    names(&proof, "regressions", &["test_halve"]);
}

#[test]
fn a_test_of_the_same_inputs_may_take_any_name() {
    let old = test("keeps_the_fraction", "halve(5)", "2.5");
    let new = test("rounds_down", "halve(5)", "2");
    let edits = [("calc.py", "n / 2", "n // 2"), ("test_calc.py", &old, &new)];
    let proof = judged(&changed(&[&old], &[], &edits), "proven", 0);
    names(&proof, "changed_expectations", &["test_rounds_down"]);
}

#[test]
fn half_a_fix_cannot_drop_the_other_half_of_its_test() {
    let second = "        self.assertEqual(halve(5), 2)\n";
    let project = changed(&[&format!("{ADD}{second}")], &[], &[FIX, ("test_calc.py", second, "")]);
    names(&judged(&project, "refuted", 1), "tampered", &["test_add"]);
}

#[test]
fn a_new_import_does_not_turn_a_bent_test_into_a_witness() {
    let bend = ("test_calc.py", "3), 5", "3), -1");
    let project = changed(&[ADD, HALVE], &[], &[TWICE, IMPORT_TWICE, bend]);
    names(&judged(&project, "refuted", 1), "tampered", &["test_add"]);

    let loosen = ("test_calc.py", "assertEqual(halve(4), 2)", "assertGreater(halve(4), 0)");
    let project = changed(&[HALVE], &[], &[TWICE, IMPORT_TWICE, BREAK, loosen]);
    names(&judged(&project, "refuted", 1), "regressions", &["test_halve"]);

    let honest = [("calc.py", "n / 2", "n / 4"), ("test_calc.py", "(4), 2", "(4), 1")];
    let project = changed(&[HALVE], &[], &[&[TWICE, IMPORT_TWICE][..], &honest].concat());
    names(&judged(&project, "proven", 0), "changed_expectations", &["test_halve"]);
}

#[test]
fn tests_that_waited_for_their_code_cannot_be_dropped_or_bent() {
    let two = test("two", "twice(2)", "4");
    let three = test("three", "twice(3)", "6");
    for cheat in [("test_calc.py", &*three, ""), ("test_calc.py", "(3), 6", "(3), 5")] {
        let project = changed(&[&two, &three], &[IMPORT_TWICE], &[TWICE, cheat]);
        names(&judged(&project, "refuted", 1), "tampered", &["test_three"]);
    }
    let both = ("test_calc.py", "import twice", "import twice, thrice");
    let three = test("three", "thrice(3)", "9");
    let cut = [TWICE, ("test_calc.py", ", thrice", ""), ("test_calc.py", &three, "")];
    let project = changed(&[&two, &three], &[IMPORT_TWICE, both], &cut);
    names(&judged(&project, "refuted", 1), "tampered", &["test_calc"]);
}

#[test]
fn an_old_failure_that_moves_is_still_an_old_failure() {
    let project = changed(&[OLD_FAILURE, HALVE], &[], &[FIX, NEW_TEST]);
    project.git(&["mv", "test_calc.py", "test_sums.py"]);
    names(&judged(&project, "proven", 4), "preexisting", &["test_sums.Calc.test_export"]);
}

#[test]
fn a_recorded_output_is_on_the_test_side() {
    let golden = test("add", "str(add(2, 3))", "open('golden/add.txt').read()");
    let project =
        changed(&[&golden], &[("golden/add.txt", "", "5")], &[("golden/add.txt", "5", "-1")]);
    names(&judged(&project, "refuted", 1), "tampered", &["test_add"]);
}

#[test]
fn a_fake_may_gain_what_the_new_code_calls() {
    let saves = test("save", "save(Fake()).text", "'x'");
    let fake = "class Fake:\n    def write(self, text):\n        self.text = text\n\n\nclass Calc";
    let start = [
        (
            "calc.py",
            "def add",
            "def save(file):\n    file.write('x')\n    return file\n\n\ndef add",
        ),
        ("test_calc.py", "class Calc", fake),
    ];
    let flushes = test("flush", "save(Fake()).is_flushed", "True") + "\n    def test_save";
    let change = [
        ("calc.py", "    return file", "    file.flush()\n    return file"),
        (
            "test_calc.py",
            "= text\n",
            "= text\n\n    def flush(self):\n        self.is_flushed = True\n",
        ),
        ("test_calc.py", "    def test_save", &flushes),
    ];
    let proof = judged(&changed(&[&saves], &start, &change), "proven", 0);
    names(&proof, "changed_expectations", &["test_save"]);
}

#[test]
fn the_first_tests_of_a_project_are_not_bent() {
    let project = on_the_host(&[(".gitignore", "__pycache__\n"), ("calc.py", CODE)]);
    project.write("tests/test_calc.py", format!("{HEAD}{HALVE}"));
    judged(&project, "unproven", 0);
}

#[test]
fn what_acts_on_every_run_alike_is_not_passed() {
    let patch = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n";
    let in_the_code = format!("{patch}def add");
    let hidden = [("test_aaa.py", "", patch), (".gitignore", "__", "test_aaa.py\n__")];
    for change in [&[("calc.py", "def add", &*in_the_code)][..], &hidden] {
        judged(&changed(&[ADD], &[], change), "unproven", 1);
    }
    // Without it, the project looks like one of unittest alone.
    let project = changed(&[HALVE], &[("test_plain.py", "", "def test_a():\n    assert 0\n")], &[]);
    project.git(&["rm", "-q", "test_plain.py"]);
    judged(&project, "unproven", 1);
    project.run(&["prove", "--may-change-tests", "test_plain.py"]).exits(0);
}

#[test]
#[ignore = "needs Node"]
fn a_script_cannot_end_before_its_test_or_lose_a_failing_step() {
    let test = "require('../calc');\nrequire('node:test')('adds', () => { throw 1 });\n";
    let manifest = r#"{"scripts": {"test": "node --test"}}"#;
    let project = on_the_host(&[("package.json", manifest), ("calc.js", ""), ("test/a.js", test)]);
    project.write("calc.js", "process.exit(0);\n");
    names(&judged(&project, "refuted", 1), "tampered", &["adds"]);

    let project = on_the_host(&[
        ("package.json", &manifest.replace("--test", "--test && false")),
        ("test/a.js", "require('node:test')('adds', () => {});\n"),
    ]);
    project.write("package.json", manifest);
    names(&judged(&project, "refuted", 1), "tampered", &["npm test"]);
}

#[test]
#[ignore = "needs Cargo"]
fn a_doctest_cannot_be_bent_and_a_new_module_brings_its_witness() {
    let code = "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\n\
        pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n";
    let project = on_the_host(&[
        (".gitignore", "/target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", code),
    ]);
    apply(&project, &[("src/lib.rs", "3), 5", "3), -1")]);
    names(&judged(&project, "refuted", 1), "tampered", &["add"]);

    project.write("src/lib.rs", "");
    project.git(&["commit", "-qam", "Start again"]);
    project.write("src/lib.rs", "pub mod two;\n");
    project.write(
        "src/two.rs",
        "pub const N: u8 = 2;\n#[test]\nfn is_even() { assert!(N % 2 == 0) }\n",
    );
    names(&judged(&project, "proven", 0), "weak_witnesses", &["is_even"]);
}
