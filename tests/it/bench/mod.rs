//! `snapcontext bench`

#[cfg(target_os = "linux")]
mod deep;
mod swe;

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

const TASKS: &str = r#"
[[project]]
name = "adder"
test = "sh tests/run.sh"
[project.files]
"add.sh" = '''
add() {
    echo $(($1 + $2))
}
'''
"tests/run.sh" = '''
. ./add.sh
[ "$(add 2 3)" = 5 ]
'''

[[task]]
id = "sum"
project = "adder"
prompt = "add gives the wrong sum"
[[task.edit]]
path = "add.sh"
broken = "$1 - $2"
fixed = "$1 + $2"
"#;

fn edit(path: &str, old: &str, new: &str) -> Turn {
    Turn::call("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

#[test]
fn there_are_fifty_tasks_in_five_languages() {
    let project = Scratch::new(&[]);
    let listed = project.run(&["bench", "list", "--json"]).exits(0).json();
    let tasks = listed["tasks"].as_array().unwrap();
    let languages: std::collections::HashSet<_> = tasks.iter().map(|it| &it["language"]).collect();
    assert_eq!((tasks.len(), languages.len()), (50, 5));
    let some = project.run(&["bench", "list", "--task", "go,py-free-shipping"]).exits(0);
    assert_eq!(some.stdout.lines().count(), 11);
    project.run(&["bench", "--task", "py-free-shiping"]).exits(2).says("`py-free-shipping`?");
}

#[test]
fn the_editor_never_applies_a_flawed_edit_wrongly() {
    let report = Scratch::new(&[]).run(&["bench", "--json"]).exits(0).json();
    assert_eq!(report["wrong"], json!([]));
    let flaws = report["flaws"].as_array().unwrap();
    let row = |name: &str| flaws.iter().find(|row| row["flaw"] == name).unwrap();
    for (flaw, outcome) in [
        ("CRLF in the file", "applied_rightly"),
        ("trailing blanks", "applied_rightly"),
        ("stale", "refused"),
        ("ambiguous", "refused"),
    ] {
        assert!(
            row(flaw)["cases"].as_u64() >= Some(50) && row(flaw)[outcome] == row(flaw)["cases"]
        );
    }
}

#[test]
fn a_bad_file_of_tasks_is_explained() {
    let project =
        Scratch::new(&[("good.toml", &format!("\u{feff}{}", TASKS.replace('\n', "\r\n")))]);
    let report = project.run(&["bench", "light", "--tasks", "good.toml", "--json"]).exits(0).json();
    assert_eq!(report["tasks"], 1);
    for (old, new, complaint) in [
        ("fixed = \"$1 + $2\"", "fixed = \"$\"", "occurs once in add.sh"),
        ("\"tests/run.sh\" =", "\"../run.sh\" =", "a file outside it"),
        ("project = \"adder\"", "project = \"other\"", "names no known project"),
        ("prompt = ", "prompt ", "line 19"),
        (TASKS, "", "has no [[task]]"),
    ] {
        project.write("bad.toml", TASKS.replace(old, new));
        project.run(&["bench", "--tasks", "bad.toml"]).exits(2).says("bad.toml: ").says(complaint);
    }
}

#[test]
fn the_phases_are_timed_without_a_key_and_change_nothing() {
    let project = Scratch::repository(&[("shop.py", "def price():\n    return 1\n")]);
    let flags = ["--benchmark", "fix the price", "--json", "--sandbox-backend", "native"];
    let report = project.run(&flags).exits(0).json();
    let phases = report["phases"].as_array().unwrap();
    let timed = phases.iter().filter(|phase| phase["milliseconds"].as_f64() > Some(0.0));
    assert!(phases.len() == 10 && timed.count() >= 8, "{report}");
    assert_eq!(
        (&phases[0]["detail"], &phases[4]["detail"]),
        (&json!("1 file(s)"), &json!("shop.py, in memory"))
    );
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
}
