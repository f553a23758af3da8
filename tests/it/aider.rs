//! `--editor aider` and `--editor-fallback`.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use serde_json::json;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

const FILES: &[(&str, &str)] = &[("a.txt", "\u{feff}one\r\ntwo\r\n")];

/// With an `aider` that turns "two" into "2" and its first argument, in the file that it is given.
fn with_stand_in() -> Scratch {
    let scratch = Scratch::new(FILES);
    let script = "#!/bin/sh\nfor file; do :; done\ntext=$(sed \"s|two|2 $1|\" \"$file\")\necho \"$text\" > \"$file\"\n";
    let program = scratch.home.join("aider");
    fs::write(&program, script).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", scratch.home.display(), env::var("PATH").unwrap());
    scratch.with_env([("PATH", path)])
}

fn edit(scratch: &Scratch, old: &str, flags: &[&str]) -> Ran {
    let call = json!({"path": "a.txt", "old_string": old, "new_string": "2"}).to_string();
    scratch.run(&[&["tool", "edit_file", &call], flags].concat())
}

#[test]
fn aiders_result_needs_approval_and_keeps_the_files_format() {
    let scratch = with_stand_in();
    edit(&scratch, "two", &["--editor", "aider"]).exits(1).says("needs approval");
    edit(&scratch, "two", &["--editor", "aider", "--auto", "--local"]).exits(1).says("not started");
    assert_eq!(scratch.read("a.txt"), FILES[0].1);
    let flags = ["--editor", "aider", "--auto", "--aider-opciones", "--yes '--model x'"];
    edit(&scratch, "two", &flags).exits(0).says("with aider");
    assert_eq!(scratch.read("a.txt"), "\u{feff}one\r\n2 --model x\r\n");
}

#[test]
fn the_fallback_takes_only_edits_that_are_not_found() {
    let scratch = with_stand_in();
    let flags = ["--editor-fallback", "--auto"];
    edit(&scratch, "one", &flags).exits(0).never_says("aider");
    edit(&scratch, "Two", &flags).exits(0).says("with aider");
    edit(&scratch, "Two", &flags).exits(1).says("not found").says("aider changed nothing");
    let without = Scratch::new(FILES).with_env([("PATH", "/nowhere")]);
    edit(&without, "Two", &flags).exits(1).says("pipx install aider-chat");
}

#[test]
#[ignore = "needs aider"]
fn slow_real_aider_edits_its_copy_and_nothing_else() {
    for settings in ["", "yes-always: true\n"] {
        let scratch = Scratch::new(FILES);
        fs::write(scratch.home.join(".aider.conf.yml"), format!("dark-mode: false\n{settings}"))
            .unwrap();
        // A fresh list of prices, so that aider fetches none.
        let cache = scratch.home.join(".aider/caches");
        fs::create_dir_all(&cache).unwrap();
        fs::write(cache.join("model_prices_and_context_window.json"), r#"{"none": {}}"#).unwrap();
        let block = |path: &str, old: &str| {
            format!("{path}\n```\n<<<<<<< SEARCH\n{old}=======\n2\n>>>>>>> REPLACE\n```\n")
        };
        let stray = scratch.root.join("stray.txt");
        let reply = block("a.txt", "two\n") + &block(stray.to_str().unwrap(), "");
        let model = ModelServer::start(Dialect::Chat, vec![Turn::text(&reply)]);
        let scratch =
            scratch.with_env(model.env()).with_env([("LITELLM_LOCAL_MODEL_COST_MAP", "True")]);
        let options = &format!("--model openai/{} --edit-format diff", Dialect::Chat.model());
        edit(&scratch, "two", &["--editor", "aider", "--auto", "--aider-options", options])
            .exits(0);
        assert_eq!(scratch.read("a.txt"), "\u{feff}one\r\n2\r\n");
        assert_eq!(scratch.root.read_dir().unwrap().count(), 1);
    }
}
