//! Keys, Host and Origin, and the workspace root.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use snapcontext::testing::server;
use snapcontext::testing::server::page;

use super::*;
use crate::support::cast::{cast, done, write};
use crate::support::model::Turn;

#[tokio::test]
async fn every_route_but_health_refuses_a_missing_or_wrong_key() {
    let project = Scratch::new(FILES);
    let served = Served::start(&project, &[]);
    let mode = fs::metadata(project.state().join("server.key")).unwrap().permissions().mode();
    assert_eq!((mode & 0o777, served.key.len()), (0o600, 64));
    let documented = served.get("/openapi.json").await.is(200);
    let documented = documented["paths"].as_object().unwrap();
    let names: BTreeSet<_> = documented.keys().map(String::as_str).collect();
    assert_eq!(names, BTreeSet::from_iter(server::paths()));

    let mut routes: Vec<_> = page::paths().map(|path| (Method::GET, path)).collect();
    routes.push((Method::GET, "/no/such/route".into()));
    for (path, methods) in documented {
        let methods = methods.as_object().unwrap().keys();
        let route =
            |name: &String| (name.to_uppercase().parse().unwrap(), path.replace("{id}", "1"));
        routes.extend(methods.map(route));
    }
    let mut wrong = 0;
    for (method, path) in routes {
        let bare = || served.bare(method.clone(), &path);
        if path.ends_with("/health") {
            assert_eq!(answer(bare()).await.is(200)["estado"], "ok");
            continue;
        }
        answer(bare()).await.is(401);
        wrong += 1;
        answer(bare().bearer_auth(&served.key[1..])).await.is(if wrong > 20 { 429 } else { 401 });
        let status = answer(bare().header("X-API-Key", &served.key)).await.status;
        assert!(![401, 405, 429].contains(&status) && status < 500, "{method} {path}: {status}");
    }
    answer(served.bare(Method::GET, &format!("tasks?api_key={}", served.key))).await.is(200);
}

#[tokio::test]
async fn the_pages_cookie_opens_its_files_and_nothing_of_the_api() {
    let project = Scratch::new(FILES);
    let served = Served::start(&project, &[]);
    let signed = served.request(Method::POST, "session").send().await.unwrap();
    let cookie = signed.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    assert!(!cookie.contains(&served.key));
    let with = |path, cookie| served.bare(Method::GET, path).header("cookie", cookie);
    let page = with("/", cookie).send().await.unwrap().error_for_status().unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && !policy.contains("unsafe"));
    answer(with("tasks", cookie)).await.is(401);
    answer(with("/page/main.js", "snapcontext_page=")).await.is(401);
}

#[tokio::test]
async fn another_host_or_origin_is_refused_even_with_the_key() {
    let project = Scratch::new(FILES);
    let served = Served::start(&project, &["--api", "--allow-host", "agent.test"]);
    let with = |name, value: &str| answer(served.request(Method::GET, "tasks").header(name, value));
    with("host", "other.test").await.refuses(403, "Host");
    with("origin", "http://other.test").await.refuses(403, "another site");
    with("origin", "null").await.refuses(403, "another site");
    with("host", "agent.test").await.is(200);
    with("origin", &served.url).await.is(200);
    served.get("/").await.refuses(404, "Not Found");
    let private = |address: &str| server::is_private(address.parse().unwrap());
    assert!(
        ["::1", "10.1.2.3", "100.64.0.1", "::ffff:192.168.1.9", "fd00::1"].into_iter().all(private)
    );
    assert!(!["203.0.113.9", "::ffff:203.0.113.9", "2001:db8::1"].into_iter().any(private));
}

#[test]
fn a_server_that_would_be_unsafe_does_not_start() {
    let project = Scratch::new(FILES);
    let (root, home) = (project.root.to_str().unwrap(), project.home.to_str().unwrap());
    let refused =
        |flags: &[&str]| project.run(&[&["--api-puerto", "0", "--api"], flags].concat()).exits(2);
    refused(&["--api-host", "0.0.0.0"]).says("--workspace-root");
    refused(&["--host", "0.0.0.0", "--workspace-root", root, "--api-token", "short"])
        .says("shorter");
    refused(&["--host", "0.0.0.0", "--workspace-root", root, "--trust-project"]).says("hook");
    for wide in ["/", home] {
        refused(&["--workspace-root", wide]).says("home folder");
    }
    refused(&["--workspace-root", "absent"]).says("no such folder");
    refused(&["--workspace-root", root, "--add-dir", home]).says("outside the workspace root");
}

#[tokio::test]
async fn no_path_leaves_the_root_or_reaches_a_secret() {
    let model = cast(vec![]);
    let project = project(&model);
    project.write(".env", "PASSWORD=decoy\n");
    fs::write(project.home.join("decoy.txt"), "decoy").unwrap();
    symlink(&project.home, project.root.join("out")).unwrap();
    symlink(".env", project.root.join("harmless.txt")).unwrap();
    let served = Served::start(&project, &[]);
    let absolute = project.home.join("decoy.txt");
    let outside = ["../home/decoy.txt", "out/decoy.txt", absolute.to_str().unwrap()];
    for path in outside.into_iter().chain([
        ".env",
        "harmless.txt",
        ".git/config",
        ".snapcontext/config.json",
    ]) {
        answer(served.request(Method::GET, "file").query(&[("path", path)])).await.is(403);
        let edit = json!({"path": path, "content": "x"});
        answer(served.request(Method::PUT, "file").json(&edit)).await.is(403);
    }
    for directory in ["..", "out", ".git", project.home.to_str().unwrap()] {
        served.post("query", json!({"consulta": "look", "directorio": directory})).await.is(403);
    }
    assert_eq!(served.get("files").await.is(200)["files"], json!(["notes.txt", "src/app.py"]));
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_workspace_root_holds_projects_and_a_subfolder_keeps_its_projects_rules() {
    let model = cast(vec![]);
    let project = Scratch::new(&[("shop/src/a.py", ""), ("blog/b.py", "")]).with_env(model.env());
    project.git(&["init", "-q", "shop"]);
    project.run(&["permissions", "deny", "*", "--directory", "shop"]).exits(0);
    let served = Served::start(&project, &["--workspace-root", project.root.to_str().unwrap()]);
    let task =
        served.ended(&served.submit(json!({"task": "look", "directory": "blog"})).await).await;
    assert_eq!(task["directory"], project.root.join("blog").to_str().unwrap());
    let inner = json!({"task": "look", "directory": "shop/src"});
    served.post("query", inner).await.refuses(403, "forbids");
}

#[tokio::test]
async fn a_file_keeps_its_projects_rules_and_secrets_from_above_and_from_below() {
    let attempts = vec![
        Turn::call("search", json!({"pattern": "decoy"})),
        Turn::call("run_command", json!({"command": "wc -c blog/src/open.txt"})),
        write("shop/db/new.sql", "x\n"),
        write("db/new.sql", "x\n"),
    ];
    let from_below = vec![Turn::call("read_file", json!({"path": "draft.txt"}))];
    let model = cast(vec![("above", attempts), ("below", from_below)]);
    let project = Scratch::new(&[
        ("shop/.snapcontext/config.json", r#"{"secret_files": ["conf/live.yml", "ids.txt"]}"#),
        ("shop/ids.txt", "decoy-4711\n"),
        ("shop/conf/live.yml", "decoy-4711\n"),
        ("blog/src/draft.txt", "decoy-4711\n"),
        ("blog/src/open.txt", "decoy, but open\n"),
        ("conf/live.yml", "open\n"),
    ])
    .with_env(model.env());
    project.git(&["init", "-q", "shop"]);
    for (folder, tool, pattern) in [
        ("shop", "write_file", "./db"),
        ("shop", "run_command", "wc"),
        ("blog", "read_file", "src/draft.txt"),
    ] {
        project.run(&["permissions", "deny", tool, pattern, "--directory", folder]).exits(0);
    }
    let served = Served::start(&project, &["--workspace-root", project.root.to_str().unwrap()]);
    let listed = served.get("files").await.is(200);
    assert_eq!(listed["files"], json!(["blog/src/open.txt", "conf/live.yml"]));
    for path in ["shop/conf/live.yml", "blog/src/draft.txt"] {
        served.get(&format!("file?path={path}")).await.refuses(403, "holds secrets");
    }
    let edit = json!({"path": "shop/db/new.sql", "content": "x"});
    answer(served.request(Method::PUT, "file").json(&edit)).await.refuses(403, "forbids");

    served.ended(&served.submit(json!({"task": "above"})).await).await;
    served.ended(&served.submit(json!({"task": "below", "directory": "blog/src"})).await).await;
    served.ended(&served.submit(json!({"task": "inside", "directory": "shop"})).await).await;
    let sent = json!(model.requests()).to_string();
    assert!(sent.contains("but open") && sent.contains("deny run_command"), "{sent}");
    assert!(!sent.contains("decoy-4711"), "{sent}");
    assert!(project.root.join("db/new.sql").exists() && !project.root.join("shop/db").exists());
}

#[tokio::test]
#[ignore = "needs a sandbox"]
async fn git_shows_nothing_outside_a_root_that_is_a_subfolder_of_its_repository() {
    let files = [("app/a.txt", "one\n"), ("payroll.txt", "decoy-4711\n")];
    for (root, is_shown) in [("app", false), (".", true)] {
        let project = Scratch::repository(&files);
        let blob = project.git(&["rev-parse", "HEAD:payroll.txt"]);
        let run = |line: &str| Turn::call("run_command", json!({"command": line}));
        let direct = run(&format!("git show {}", blob.trim()));
        let contained = run("git --git-dir=../.git show HEAD:payroll.txt");
        let model = cast(vec![("look", vec![direct, contained])]);
        let project = project.with_env(model.env());
        let served = Served::start(&project, &["--workspace-root", root, "--directory", "app"]);
        served.ended(&served.submit(json!({"task": "look"})).await).await;
        let sent = model.requests().last().unwrap().to_string();
        assert_eq!(sent.matches("decoy-4711").count(), if is_shown { 2 } else { 0 }, "{sent}");
    }
}

#[tokio::test]
async fn a_folder_of_secrets_cannot_be_made_a_project() {
    let model = cast(vec![]);
    let files = [".ssh/deploy", ".kube/config", "vault/inner/a.txt", "blog/.env"];
    let project = Scratch::new(&files.map(|name| (name, "decoy"))).with_env(model.env());
    project.configure(json!({"secret_files": ["vault/"]}));
    let served = Served::start(&project, &["--workspace-root", project.root.to_str().unwrap()]);
    for directory in [".ssh", ".kube", "vault", "vault/inner"] {
        let task = json!({"task": "look", "directory": directory});
        served.post("query", task).await.refuses(403, "holds secrets");
    }
    served.submit(json!({"task": "look", "directory": "blog"})).await;
}

#[tokio::test]
async fn a_file_too_large_to_be_read_back_is_not_saved() {
    let model = cast(vec![]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    let edit = json!({"path": "large.txt", "content": "x".repeat((2 << 20) + 1)});
    answer(served.request(Method::PUT, "file").json(&edit)).await.refuses(413, "2 MiB");
    assert!(!project.root.join("large.txt").exists());
}

#[tokio::test]
async fn a_caller_cannot_have_a_model_server_started_on_a_file() {
    let model = cast(vec![]);
    let project = project(&model);
    let weights = project.root.join("notes.txt");
    let served = Served::start(&project, &[]);
    let chat = json!({"message": "hello", "provider": "xpu", "model": weights});
    served.post("chat", chat).await.refuses(403, "xpu");
    assert_eq!(served.get("tasks").await.is(200)["tasks"], json!([]));
}

#[tokio::test]
async fn a_new_key_shuts_out_the_old_one_and_cancels_its_tasks() {
    let model = cast(vec![("wait", vec![done().stall()])]);
    let project = project(&model);
    let old = "k".repeat(40);
    project.configure(json!({"api_key": old, "max_steps": 7}));
    let mut served = Served::start(&project, &[]);
    assert_eq!(served.key, old);
    let task = served.submit(json!({"task": "wait"})).await;
    let stream = served.request(Method::GET, &format!("{task}/events")).send().await.unwrap();
    let new = project.run(&["--api-generate-key"]).exits(0).stdout.trim().to_owned();
    stream.text().await.unwrap();
    served.get("tasks").await.is(401);
    served.key.clone_from(&new);
    assert_eq!(served.ended(&task).await["status"], "cancelled");
    let kept = fs::read_to_string(project.state().join("config.json")).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&kept).unwrap(),
        json!({"api_key": new, "max_steps": 7})
    );
}
