//! Whose project it is.

use super::*;
use crate::support::model::{Dialect, ModelServer, Turn};

fn with_state(scratch: Scratch) -> Scratch {
    scratch.run(&["permissions", "deny", "edit_file", "locked"]).exits(0);
    scratch.run(&["sandbox", "grant", "port", "5432"]).exits(0);
    scratch.run(&["memory", "add", "Prices are in cents"]).exits(0);
    edit(&scratch, "a", "old", "new");
    scratch
}

#[track_caller]
fn assert_has_state(scratch: &Scratch, expected: bool) {
    let shows =
        |arguments: &[&str], text: &str| scratch.run(arguments).exits(0).stdout.contains(text);
    let found = [
        shows(&["permissions", "list"], "locked"),
        shows(&["sandbox", "grants"], "5432"),
        shows(&["memory"], "in cents"),
        shows(&["revert", "--list"], "edit_file a"),
    ];
    assert_eq!(found, [expected; 4]);
}

#[test]
fn state_follows_a_move_and_is_not_left_to_the_next_project_there() {
    for visits in [["shop", "project"], ["project", "shop"]] {
        let mut scratch = with_state(repository(&[("a", "old\n")]));
        by_hand(&scratch, "cd ..; mv project shop; git init -q project");
        for name in visits {
            scratch.root.set_file_name(name);
            assert_has_state(&scratch, name == "shop");
        }
        scratch.root.set_file_name("shop");
        scratch
            .tool("write_file", json!({"path": "locked", "content": ""}))
            .exits(1)
            .says("forbids");
        scratch.run(&["revert"]).exits(0);
        assert_eq!(scratch.read("a"), "old\n");
    }
}

#[test]
fn a_folder_without_git_keeps_its_state_through_a_move_and_git_init() {
    let mut scratch = with_state(on_host(Scratch::new(&[("a", "old\n")])));
    by_hand(&scratch, "cd ..; mv project shop; git init -q shop");
    scratch.root.set_file_name("shop");
    assert_has_state(&scratch, true);
}

#[test]
fn a_copy_gets_nothing_until_the_original_is_gone_as_after_a_move_to_another_disk() {
    let mut scratch = with_state(repository(&[("a", "old\n")]));
    by_hand(&scratch, "cd ..; cp -a project copy; cp -a project moved; git clone -q project clone");
    scratch.root.set_file_name("copy");
    assert_has_state(&scratch, false);
    by_hand(&scratch, "rm -rf ../project");
    for name in ["clone", "moved"] {
        scratch.root.set_file_name(name);
        assert_has_state(&scratch, name == "moved");
    }
}

#[test]
fn a_new_clone_in_the_same_place_keeps_the_state() {
    let scratch = with_state(repository(&[("a", "old\n")]));
    by_hand(&scratch, "cd ..; git clone -q project new; rm -rf project; mv new project");
    assert_has_state(&scratch, true);
}

#[test]
fn a_repository_of_dotfiles_makes_no_project_of_the_home_folder() {
    let mut scratch = Scratch::new(&[]);
    scratch.root.clone_from(&scratch.home);
    scratch.write("Documents/diary.txt", "the price of my private sorrow\n");
    scratch.write("code/shop/price.py", "def price():\n    return 1\n");
    scratch.git(&["init", "-q"]);
    scratch.git(&["add", "Documents"]);
    scratch.git(&["commit", "-qm", "Private sorrow"]);
    scratch.root.push("code/shop");
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("It is 1.")]);
    scratch.run_on(&model, &["what is the price?", "--auto"]);
    let request = model.requests()[0].to_string();
    assert!(request.contains("price.py"), "{request}");
    assert!(!request.contains("diary") && !request.contains("sorrow"), "{request}");
    scratch.run(&["sandbox", "explain", "--", "git log -p"]).says("contained");
}

#[test]
fn copies_of_a_secret_file_stay_out_of_the_first_request() {
    let copies = [".env~", "#.env#", ".env copy", "secrets.yml.bak", "id_rsa_old"];
    let scratch = repository(&[("price.py", "PRICE = 1\n")]);
    copies.iter().for_each(|name| scratch.write(name, "PRICE=decoy\n"));
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("It is 1.")]);
    scratch.run_on(&model, &["what is PRICE?", "--auto"]);
    let request = model.requests()[0].to_string();
    assert!(request.contains("PRICE = 1") && !request.contains("decoy"), "{request}");
    for name in copies {
        scratch.tool("read_file", json!({"path": name})).exits(1).never_says("decoy");
    }
}

#[test]
fn a_project_keeps_its_rules_when_a_clone_of_it_takes_its_place() {
    for (place, keeps_all) in [("old", true), ("attic/old", false)] {
        let mut scratch = with_state(repository(&[("a", "old\n")]));
        by_hand(
            &scratch,
            &format!("cd ..; mkdir attic; mv project {place}; git clone -q {place} project"),
        );
        assert_has_state(&scratch, !keeps_all);
        scratch.root.set_file_name(place);
        scratch.run(&["permissions", "list"]).says("locked");
        assert_eq!(scratch.run(&["memory"]).stdout.contains("in cents"), keeps_all);
    }
}

#[test]
fn what_the_dotfiles_ignore_is_not_hidden_in_a_project_beneath_them() {
    let mut scratch = Scratch::new(&[]);
    scratch.root.clone_from(&scratch.home);
    scratch.write(".gitignore", "*\n");
    scratch.write("code/shop/.gitignore", "made.py\n");
    for file in ["price.py", "made.py"] {
        scratch.write(&format!("code/shop/src/{file}"), "def price():\n    return 1234\n");
    }
    scratch.git(&["init", "-q"]);
    scratch.root.push("code/shop");
    for path in [".", "src"] {
        let found = scratch.tool("search", json!({"pattern": "1234", "path": path}));
        found.exits(0).says("price.py").never_says("made.py");
    }
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("It is 1234.")]);
    scratch.run_on(&model, &["what is the price?", "--auto"]);
    assert!(model.requests()[0].to_string().contains("return 1234"));
}
