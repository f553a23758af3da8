use std::fs;

use serde_json::json;

use super::{DECOY, without_sandbox};
use crate::support::{Ran, Scratch};

fn write(project: &Scratch, path: &str) -> Ran {
    project.tool("write_file", json!({"path": path, "content": "new\n"}))
}

fn save(project: &Scratch, rule: &[&str]) -> Ran {
    project.run(&[&["permissions"], rule].concat())
}

fn put_in_state(project: &Scratch, name: &str, text: &str) {
    fs::create_dir_all(project.state()).unwrap();
    fs::write(project.state().join(name), text).unwrap();
}

#[test]
fn rules_are_saved_listed_and_removed() {
    let project = Scratch::new(&[]);
    save(&project, &["allow", "write_file"]).exits(0);
    save(&project, &["deny", "editar_archivo", "db/"]).exits(0);
    save(&project, &["ask", "edit_file", "*.lock"]).exits(0);
    save(&project, &["list"]).says("2  deny write_file \"db/\" (this project)");
    write(&project, "db/a.sql").exits(1).says("forbids");
    write(&project, "Cargo.lock").exits(1).says("asks first");
    write(&project, "a.txt").exits(0);

    save(&project, &["remove", "2"]).exits(0);
    save(&project, &["remove", "edit_file", "*.lock"]).exits(0);
    save(&project, &["remove", "7"]).exits(1);
    write(&project, "db/a.sql").exits(0);
    assert_eq!(save(&project, &["list", "--json"]).json()["rules"].as_array().unwrap().len(), 1);
}

#[test]
fn a_rule_that_could_never_match_is_not_saved() {
    let project = Scratch::new(&[]);
    save(&project, &["deny", "run_comand"]).exits(2).says("did you mean `run_command`");
    save(&project, &["deny", "edit_file", "a["]).exits(2);
    save(&project, &["allow", "run_command", "a && b"]).exits(2);
    save(&project, &["deny", "run_command", ""]).exits(2);
    save(&project, &["list"]).says("No rules");
}

#[test]
fn a_rule_stays_in_its_project_unless_global() {
    let project = Scratch::new(&[("other/a.txt", "")]);
    let list_other = || project.run(&["tool", "list_files", "--directory", "other"]);
    save(&project, &["deny", "list_files"]).exits(0);
    list_other().exits(0);
    save(&project, &["deny", "list_files", "--global"]).exits(0);
    list_other().exits(1);
}

#[test]
fn a_command_rule_allows_no_chain_and_denies_any_part() {
    let project = Scratch::new(&[]);
    without_sandbox(&project, "touch a").exits(1);
    save(&project, &["allow", "run_command", "touch"]).exits(0);
    without_sandbox(&project, "touch a").exits(0);
    without_sandbox(&project, "touch b && mkdir c").exits(1);
    save(&project, &["deny", "run_command", "wc"]).exits(0);
    without_sandbox(&project, "ls | wc -l").exits(1).says("forbids");
    assert_eq!(["a", "b", "c"].map(|name| project.root.join(name).exists()), [true, false, false]);
}

#[test]
fn a_path_that_may_not_be_read_is_closed_on_every_route() {
    let project = Scratch::new(&[("private/a.txt", DECOY)]);
    save(&project, &["deny", "read_file", "private/**"]).exits(0);
    project.tool("read_file", json!({"path": "private/a.txt"})).exits(1).never_says(DECOY);
    project.tool("search", json!({"pattern": "value"})).never_says(DECOY);
    without_sandbox(&project, "cat private/a.txt").exits(1).never_says(DECOY);
}

#[test]
fn a_read_only_run_outranks_every_allow_rule() {
    let project = Scratch::new(&[]);
    save(&project, &["allow", "*"]).exits(0);
    save(&project, &["allow", "run_command", "touch"]).exits(0);
    let call = |tool, arguments| {
        project.run(&["tool", tool, arguments, "--auto", "--read-only", "--no-sandbox"])
    };
    call("write_file", r#"{"path": "a", "content": ""}"#).exits(1).says("read-only");
    call("run_command", r#"{"command": "touch a"}"#).exits(1).says("read-only");
    call("run_command", r#"{"command": "ls"}"#).exits(0);
    assert!(!project.root.join("a").exists());
}

#[test]
fn the_originals_permisos_are_honoured() {
    let project = Scratch::new(&[]);
    let unattended = || project.run(&["tool", "write_file", r#"{"path": "a", "content": ""}"#]);
    unattended().exits(1).says("without a terminal");
    put_in_state(&project, "permisos.json", r#"{"editar": "siempre", "plugin": "nunca"}"#);
    unattended().exits(0);
    put_in_state(&project, "permisos.json", r#"{"editar": "nunca", "ejecutar": "nunca"}"#);
    write(&project, "b").exits(1).says("forbids");
    without_sandbox(&project, "ls").exits(1).says("forbids");
    save(&project, &["list"]).says("deny run_command (permisos.json)");
}

#[test]
fn a_store_that_cannot_be_understood_stops_the_run_and_is_kept() {
    for (name, text, cause) in [
        ("permissions.json", "{\"version\": 1,\n\"rules\": [", "line 2"),
        (
            "permissions.json",
            r#"{"version": 1, "rules": [{"action": "denny", "tool": "*"}]}"#,
            "denny",
        ),
        ("permissions.json", r#"{"version": 2, "rules": []}"#, "newer"),
        ("permisos.json", r#"{"editar": "nuca"}"#, "nuca"),
    ] {
        let project = Scratch::new(&[]);
        put_in_state(&project, name, text);
        write(&project, "a").exits(2).says(name).says(cause);
        save(&project, &["allow", "write_file"]);
        assert_eq!(fs::read_to_string(project.state().join(name)).unwrap(), text);
    }
}

#[test]
fn rules_saved_at_once_are_all_kept() {
    let project = &Scratch::new(&[]);
    std::thread::scope(|threads| {
        for number in 0..8 {
            threads.spawn(move || {
                save(project, &["deny", "edit_file", &format!("{number}.txt")]).exits(0)
            });
        }
    });
    assert_eq!(save(project, &["list"]).stdout.lines().count(), 8);
}
