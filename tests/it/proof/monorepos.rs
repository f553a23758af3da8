//! The suites of nested packages, and of the packages that use them.

use super::*;

#[test]
fn a_change_is_judged_by_the_packages_that_use_it() {
    let user = format!("import sys\nsys.path.append('../calc')\n{HEAD}{HALVE}");
    let project = on_the_host(&[
        (".gitignore", "__pycache__\n"),
        ("calc/pyproject.toml", "[project]\nname = \"calc\"\n"),
        ("calc/calc.py", CODE),
        ("calc/test_calc.py", &format!("{HEAD}{ADD}")),
        ("shop/pyproject.toml", "[project]\nname = \"shop\"\ndependencies = [\"calc>=1\"]\n"),
        ("shop/test_shop.py", &user),
        ("other/pyproject.toml", "[project]\nname = \"other\"\ndependencies = [\"calc-two\"]\n"),
        (
            "other/test_other.py",
            &format!("import unittest\nclass A(unittest.TestCase):\n{OLD_FAILURE}"),
        ),
    ]);
    apply(&project, &[("calc/calc.py", FIX.1, FIX.2), ("calc/calc.py", BREAK.1, BREAK.2)]);
    let proof = judged(&project, "refuted", 1);
    names(&proof, "regressions", &["shop: test_shop.Calc.test_halve"]);
    names(&proof, "preexisting", &[]);
}

#[test]
fn a_verdict_takes_in_a_changed_package_and_keeps_it_after_a_commit() {
    let tests = format!("{HEAD}{HALVE}");
    let project = on_the_host(&[
        (".gitignore", "__pycache__\n"),
        ("calc.py", CODE),
        ("test_calc.py", &tests),
        ("tool/pyproject.toml", "[project]\nname = \"tool\"\n"),
        ("tool/calc.py", CODE),
        ("tool/test_calc.py", &tests),
    ]);
    project.run(&["work", "verify"]).exits(0);
    apply(&project, &[("tool/calc.py", BREAK.1, BREAK.2)]);
    project.run(&["work", "verify"]).exits(1).says("cd tool");
    project.git(&["commit", "-qam", "Break the tool"]);
    for _ in 0..2 {
        project.run(&["work", "verify"]).exits(1).says("cd tool");
    }
    apply(&project, &[("tool/calc.py", BREAK.2, BREAK.1)]);
    project.run(&["work", "verify"]).exits(0);
    assert_eq!(project.run(&["work", "verify", "--json"]).exits(0).json()["ran"], false);
}
