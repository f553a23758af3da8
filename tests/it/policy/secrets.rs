use std::fs;

use serde_json::json;

use super::{DECOY, without_sandbox};
use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

/// Secret files that are committed and then changed, beside ordinary ones.
fn with_committed_secrets() -> Scratch {
    let secret = format!("SETTING={DECOY}\n");
    let files = [".env", ".env.gone", "certs/Server.KEY", "config/secrets.yml", "vault/a.txt"];
    let ordinary = [".env.example", "credentials/code.go", "certs/ca.pem"];
    let project = Scratch::repository(
        &files
            .map(|file| (file, secret.as_str()))
            .into_iter()
            .chain(ordinary.map(|file| (file, "SETTING=plain\n")))
            .collect::<Vec<_>>(),
    );
    project.configure(json!({"secret_files": ["vault/"]}));
    project.git(&["rm", "-q", ".env.gone"]);
    project.git(&["commit", "-qm", "Remove one"]);
    for file in files.iter().chain(&ordinary).filter(|file| **file != ".env.gone") {
        project.write(file, project.read(file) + "# more\n");
    }
    project
}

#[test]
fn no_tool_shows_a_secret_file() {
    let project = with_committed_secrets();
    for path in [".env", "certs/Server.KEY", "vault/a.txt"] {
        project.tool("read_file", json!({"path": path})).exits(1).never_says(DECOY);
        project.tool("search", json!({"pattern": "SETTING", "path": path})).never_says(DECOY);
    }
    project.tool("search", json!({"pattern": "SETTING"})).says("code.go").never_says(DECOY);
    project.tool("git_diff", json!({})).says("code.go").never_says(DECOY);
    project
        .run(&["context", "--json", "SETTING"])
        .exits(0)
        .never_says("vault/")
        .never_says("secrets.yml");
}

#[test]
fn git_leaves_secret_files_out_and_keeps_the_rest() {
    let project = with_committed_secrets();
    for line in [
        "git diff",
        "git diff HEAD~1",
        "git show HEAD~1",
        "git log -p",
        "git log -p -- .",
        "git grep SETTING",
        "git grep SETTING HEAD~1",
    ] {
        assert!(project.git(&line.split(' ').skip(1).collect::<Vec<_>>()).contains(DECOY));
        let ran = without_sandbox(&project, line).exits(0).never_says(DECOY);
        ran.says(".env.example").says("credentials/code.go").says("certs/ca.pem");
    }
    without_sandbox(&project, "cd certs && git diff -- .").says("ca.pem").never_says(DECOY);
    without_sandbox(&project, "git show").says("Remove one").never_says(DECOY);
    for line in ["git show HEAD:.env", "grep -r SETTING .", "cat vault/*"] {
        without_sandbox(&project, line).exits(1).says("refused");
    }
}

#[test]
fn a_committed_secret_is_redacted_however_git_names_it() {
    let project = with_committed_secrets();
    project.run(&["permissions", "allow", "run_command", "git cat-file"]).exits(0);
    let ran = without_sandbox(&project, "git cat-file -p HEAD:.env");
    ran.exits(0).says("[REDACTED-SECRET]").never_says(DECOY);
    let by_hash = format!("git show {}", project.git(&["rev-parse", "HEAD:.env"]));
    without_sandbox(&project, &by_hash).exits(0).says("[REDACTED-SECRET]").never_says(DECOY);
}

#[test]
#[ignore = "needs ripgrep"]
fn ripgrep_leaves_secret_files_out_and_keeps_the_rest() {
    let project = with_committed_secrets();
    project.write(".ignore", "!.env\n");
    for line in [
        "rg SETTING",
        "rg -g '*' SETTING",
        "cd certs && rg SETTING .. ../vault/..",
        "ls | rg SETTING .",
    ] {
        without_sandbox(&project, line)
            .exits(0)
            .says("credentials/code.go")
            .says("ca.pem")
            .never_says(DECOY);
    }
}

#[test]
fn the_user_opts_a_path_out_and_a_project_can_only_add() {
    let settings = r#"{"readable_files": [".env"], "secret_files": ["b.txt"]}"#;
    let files = [
        (".env", DECOY),
        ("test/.env", "open"),
        ("a.txt", DECOY),
        ("b.txt", DECOY),
        (".snapcontext/config.json", settings),
    ];
    let project = Scratch::new(&files);
    project.configure(json!({"readable_files": ["test/.env"], "secret_files": ["a.txt"]}));
    project.tool("read_file", json!({"path": "test/.env"})).exits(0).says("open");
    without_sandbox(&project, "cat test/.env").exits(0).says("open");
    for path in [".env", "a.txt", "b.txt"] {
        project.tool("read_file", json!({"path": path})).exits(1).never_says(DECOY);
    }
}

#[test]
fn a_planted_key_reaches_no_request_and_no_file_of_ours() {
    let (configured, shaped) = ("configured-key-4711", format!("ghp_{}", "a1B2".repeat(9)));
    let turns = vec![
        Turn::call("read_file", json!({"path": "notes.txt"})),
        Turn::call("search", json!({"pattern": "token"})),
        Turn::call("run_command", json!({"command": "cat notes.txt"})),
        Turn::call(
            "write_file",
            json!({"path": "notes.txt", "content": "token [REDACTED-SECRET] [REDACTED-SECRET]"}),
        ),
        Turn::text("Done."),
    ];
    let model = ModelServer::start(Dialect::Chat, turns);
    let notes = format!("token {configured}\ntoken {shaped}\n");
    let project =
        Scratch::new(&[("notes.txt", &notes), ("AGENTS.md", &notes)]).with_env(model.env());
    project.configure(json!({"api_keys": {"anthropic": configured}}));
    let ran = project.run(&["--auto", "--json", "--debug", "look at the token in notes.txt"]);
    assert_eq!(project.read("notes.txt"), notes);

    let requests = json!(model.requests()).to_string();
    assert!(requests.contains("token [REDACTED-SECRET]"));
    let mut texts =
        vec![("the requests".to_owned(), requests), ("the output".to_owned(), ran.all())];
    let entries =
        ignore::WalkBuilder::new(project.state()).standard_filters(false).build().flatten();
    for file in entries.filter(|entry| entry.path().is_file() && entry.file_name() != "config.json")
    {
        let text = String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
        texts.push((file.path().display().to_string(), text));
    }
    for (place, text) in texts {
        assert!(!text.contains(configured) && !text.contains(&shaped), "a key is in {place}");
    }
}
