//! What `snapcontext context` makes of a task, and what it packs.

use serde_json::json;

use crate::indexing::ranked;
use crate::support::Scratch;

const PRICING: &str = "\
class Basket:
    def add(self, item):
        self.items.append(item)

    def apply_discount(self, percent):
        if percent > 100:
            raise ValueError(\"a rebate cannot exceed the whole amount\")
        return self.total() * percent
";

fn shop() -> Scratch {
    Scratch::new(&[
        ("shop/pricing.py", PRICING),
        ("shop/accounts.py", "def reset_password(user):\n    user.password = None\n"),
        ("shop/maths.py", "def halve(n):\n    return n // 3\n"),
        ("shop/shipping.py", "def ship(basket):\n    return len(basket.items)\n"),
        ("tests/test_pricing.py", "def test_discount():\n    assert Basket().apply_discount(5)\n"),
        ("tests/test_misc.py", "def test_numbers():\n    assert halve(4) == 2\n"),
        ("docs/pricing.md", "# Prices\n\n## Discount\n\nA basket may get a discount.\n"),
    ])
}

#[track_caller]
fn check_first(project: &Scratch, task: &str, expected: &str) {
    assert_eq!(ranked(project, task).first().map(String::as_str), Some(expected), "{task}");
}

#[test]
fn the_answer_follows_the_contract() {
    let answer = shop()
        .run(&["context", "--json", "--limit", "1", "Basket.apply_discount is wrong"])
        .exits(0)
        .json();
    let [file] = &answer["files"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!(file["path"], "shop/pricing.py");
    assert!(file["score"].as_f64().unwrap() > 0.0);
    assert!(file["reasons"][0].as_str().unwrap().starts_with("defines"));
    assert_eq!(
        file["symbols"][0],
        json!({"name": "Basket.apply_discount", "start_line": 5, "end_line": 8})
    );
}

#[test]
fn each_kind_of_clue_leads_to_its_file() {
    let project = shop();
    check_first(&project, "discounts are applied wrongly", "shop/pricing.py");
    check_first(&project, "I get: a rebate cannot exceed the whole amount", "shop/pricing.py");
    check_first(&project, "tidy up shop.shipping", "shop/shipping.py");
    check_first(&project, "add a test for the discount", "tests/test_pricing.py");
    check_first(&project, "update the docs about the discount", "docs/pricing.md");
    check_first(&project, "no se puede restablecer la contraseña del usuario", "shop/accounts.py");
}

#[test]
fn a_failing_test_leads_to_the_code_under_test() {
    let project = shop();
    for output in [
        "tests/test_misc.py:2: AssertionError",
        "FAIL: test_numbers (unittest.loader)",
        "  File \"/ci/tests/test_misc.py\", line 2, in test_numbers\nAssertionError",
    ] {
        let mut leaders = ranked(&project, &format!("fix the bug\n\n{output}"));
        leaders.truncate(2);
        leaders.sort();
        assert_eq!(leaders, ["shop/maths.py", "tests/test_misc.py"], "{output}");
    }
}

#[test]
fn failing_inline_tests_are_packed_with_the_code_that_they_test() {
    let test = |n| {
        format!("#[test]\nfn halve_case_{n}() {{\n    assert_eq!(halve({}), {n});\n}}\n", 2 * n)
    };
    let tests: String = (1000..1003).map(test).collect();
    let table = format!("pub const TIMES: &[u32] = &[\n{}];\n", "    1,\n".repeat(6000));
    let halve = "pub fn halve(n: u32) -> u32 {\n    n / 3\n}\n";
    let code = format!("#[cfg(test)]\nmod tests {{\n{tests}}}\n{table}{halve}");
    let task = "fix the bug\n\nFAILED tests::halve_case_1000\n  right: 1000 of 2000\n\
                FAILED tests::halve_case_1001\nFAILED tests::halve_case_1002";
    let ran = Scratch::new(&[("src/lib.rs", &code)]).run(&["context", "--pack", task]);
    ran.exits(0).says("halve(2000)").says("n / 3");
}

#[test]
fn frames_and_compiler_errors_of_every_language_are_read() {
    let outputs = [
        ("py", "  File \"/srv/app/b/unit.py\", line 2, in <module>"),
        ("js", "    at Object.<anonymous> (/srv/app/b/unit.js:2:7)"),
        ("ts", "b/unit.ts(2,7): error TS2322: no"),
        ("rs", " --> b/unit.rs:2:7"),
        ("go", "\t/srv/app/b/unit.go:2 +0x1d"),
        ("java", "\tat b.unit.run(unit.java:2)"),
        ("kt", "e: file:///srv/app/b/unit.kt:2:7 Unresolved"),
        ("c", "b/unit.c:2:7: error: no"),
        ("cpp", "C:\\app\\b\\unit.cpp(2): error C2065"),
        ("cs", "   at App.Run() in /srv/app/b/unit.cs:line 2"),
        ("rb", "b/unit.rb:2:in `run'"),
        ("php", "PHP Fatal error: oops in /srv/app/b/unit.php on line 2"),
        ("swift", "/srv/app/b/unit.swift:2:7: error: no"),
        ("dart", "#0      main (package:app/b/unit.dart:2:7)"),
        ("sh", "./b/unit.sh: line 2: oops"),
    ];
    let project = Scratch::new(&[]);
    for (extension, _) in outputs {
        ["a", "b"]
            .iter()
            .for_each(|folder| project.write(&format!("{folder}/unit.{extension}"), "x\ny\n"));
    }
    for (extension, output) in outputs {
        let ran = project.run(&["context", "--json", &format!("it breaks\n{output}")]).exits(0);
        let first = &ran.json()["files"][0];
        assert_eq!(first["path"], format!("b/unit.{extension}"));
        assert_eq!(first["reasons"][0], "in the error output at line 2", "{output}");
    }
}

#[test]
fn the_repository_breaks_ties() {
    let project =
        Scratch::repository(&["a.py", "b.py", "c.py", "form.html"].map(|it| (it, "walrus = 0\n")));
    for number in 1..3 {
        project.write("b.py", format!("walrus = {number}\n"));
        project.write("form.html", format!("<b>{number}</b>\n"));
        project.git(&["commit", "-qam", "both"]);
    }
    check_first(&project, "walrus", "b.py");
    project.run(&["context", "walrus"]).exits(0).says("form.html: often changes with b.py");
    project.write("c.py", "walrus = 3\n");
    project.run(&["context", "walrus"]).exits(0).says(" 1. c.py: ").says("has uncommitted changes");
}

#[test]
fn a_named_file_is_packed_even_if_ignored_but_never_a_secret() {
    let project = shop();
    project.write(".gitignore", "out/\n");
    project.write("out/my notes.txt", "remember the otter\n");
    project.write("conf/.env", "MOTTO=walrus\n");
    let task = "fix the discount as `out/my notes.txt` and conf/.env and maths.py say";
    let ran = project.run(&["context", "--pack", "--max-files", "1", task]).exits(0);
    ran.says("remember the otter").says("n // 3").never_says("walrus");
}

#[test]
fn folders_narrow_the_choice() {
    let project = shop();
    project
        .run(&["context", "discount", "--carpetas", "docs", "./tests/"])
        .exits(0)
        .says("docs/pricing.md")
        .never_says("shop/");
    project.run(&["context", "discount", "--folders", "nope"]).exits(2).says("not a folder");
}

#[test]
fn a_small_project_is_packed_whole() {
    shop().run(&["context", "--pack", "zzz"]).exits(0).says(PRICING).says("def halve");
}

#[test]
fn a_pack_is_verbatim_and_within_any_budget() {
    let filler = |name: &str| -> String {
        (0..150)
            .map(|it| format!("    def {name}_{it}(self):\n        return 'é{it}'\n\n"))
            .collect()
    };
    let source = format!(
        "class Zoo:\n{}    def feed_walrus(self):\n        weigh(self)\n\n{}",
        filler("a"),
        filler("b")
    );
    let project =
        Scratch::new(&[("zoo.py", &source), ("scale.py", "def weigh(animal):\n    pass\n")]);
    let lines: Vec<&str> = source.lines().collect();
    for budget in [1, 30, 200, 1000] {
        let ran = project.run(&["context", "--tokens", &budget.to_string(), "feed the walrus"]);
        let pack = ran.exits(0).stdout;
        assert!(snapcontext::testing::provider::estimate_tokens(pack.trim_end()) <= budget);
        assert_eq!(pack.contains("weigh(self)"), budget > 1, "{pack}");
        for block in pack.split("==> scale.py").next().unwrap().split("lines ").skip(1) {
            let numbers: Vec<usize> =
                block.split(['-', ' ']).take(2).map(|it| it.parse().unwrap()).collect();
            assert!(
                block
                    .split_once('\n')
                    .unwrap()
                    .1
                    .starts_with(&lines[numbers[0] - 1..numbers[1]].join("\n"))
            );
        }
        if budget == 1000 {
            assert!(pack.contains("class Zoo:") && pack.contains("def weigh(animal):"), "{pack}");
        }
    }
    let capped =
        project.run(&["context", "--pack", "--max-context-tokens", "40", "zoo.py feed_walrus"]);
    assert!(capped.exits(0).says("weigh(self)").stdout.len() < 300);
}

#[test]
fn semantic_search_is_the_same_ranker() {
    let project = shop();
    let ran = project
        .tool("semantic_search", json!({"consulta": "reset a password", "max_resultados": 1}));
    ran.exits(0).says(" 1. shop/accounts.py").says("user.password = None").never_says("halve");
    project
        .tool("semantic_search", json!({"query": "discount", "path": "docs"}))
        .exits(0)
        .never_says("shop/");
    project.tool("semantic_search", json!({"query": "zzz"})).exits(0).says("No indexed file");
    project.tool("semantic_search", json!({"query": " "})).exits(1).says("empty");
}
