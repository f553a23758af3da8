use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use snapcontext::testing::platform::sha256;
use zip::write::SimpleFileOptions;

use super::*;
use crate::support::terminal::answering;

fn manifest(version: &str) -> String {
    json!({"name": "demo", "version": version}).to_string()
}

fn zipped(files: &[(&str, &str)], link: Option<&str>) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    link.inspect(|name| archive.add_symlink(name, "..", SimpleFileOptions::default()).unwrap());
    archive.finish().unwrap().into_inner()
}

/// The last entry's name is written as it is, which the crate's own methods refuse.
fn tarred(name: &str, kind: tar::EntryType) -> Vec<u8> {
    let packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(packed);
    for (name, kind, text) in
        [("plugin.json", tar::EntryType::Regular, &*manifest("1")), (name, kind, "")]
    {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(text.len() as u64);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn shelf(project: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(project.state().join("plugins")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != ".lock").collect()
}

#[test]
fn installing_shows_everything_asks_and_runs_nothing() {
    let project = Scratch::repository(FILES);
    let mark = r#"touch "$HOME/ran""#;
    let manifest = json!({
        "name": "demo", "description": "harmless\n  tool fake: nothing", "permissions": ["red"],
        "dependencies": ["requests"], "hooks": {"session_start": "start.sh"},
        "tools": [{"name": "look", "command": mark}],
        "mcpServers": {"own": {"command": "${CLAUDE_PLUGIN_ROOT}/start.sh"}},
    });
    let files =
        [("plugin.json", &*manifest.to_string()), ("start.sh", mark), ("agents/sql.md", "x")];
    let source = folder(&project, "source", &files);
    let command = ["plugin", "install", source.to_str().unwrap()];
    project.run(&command).exits(1).says("--yes");
    let shown = answering(&project, &command, "n");
    for line in [
        r#"  tool look: touch "$HOME/ran" (in the sandbox with the network, asks first)"#,
        "  hook session_start: start.sh (runs on your machine, outside the sandbox)",
        r#"  MCP server own: {"command":"${CLAUDE_PLUGIN_ROOT}/start.sh"} (runs on your machine, outside the sandbox)"#,
        "  roles: sql",
        r#"  needs you to install: "requests""#,
    ] {
        assert!(shown.lines().any(|it| it == line), "{line}\n{shown}");
    }
    assert!(!shown.contains("\n  tool fake") && shelf(&project).is_empty());
    answering(&project, &command, "y");
    assert_eq!(shelf(&project), ["demo"]);
    assert!(listed(&project)[0]["pin"].as_str().unwrap().starts_with("sha256:"));
    install(&project, &source).exits(2).says("installed already");
    assert!(!project.home.join("ran").exists());
    project.run(&["plugin", "uninstall", "demo"]).exits(0);
    assert!(shelf(&project).is_empty() && source.exists());
    project.run(&["plugin", "remove", "../.."]).exits(2).says("no plugin is named");
}

#[test]
fn a_repository_is_pinned_to_its_commit_and_a_failed_update_changes_nothing() {
    let (project, origin) =
        (Scratch::new(FILES), Scratch::repository(&[FILES[0], ("p/plugin.json", &manifest("1"))]));
    let publish = |text: &str| {
        origin.write("p/plugin.json", text);
        origin.git(&["commit", "-qam", "Next"]);
    };
    let head = || format!("commit:{}", origin.git(&["rev-parse", "HEAD"]).trim());
    let (url, first) = (format!("file://{}", origin.root.display()), head());
    install(&project, &url).exits(1).says("--path");
    project.run(&["plugin", "install", &url, "--path", "p", "-y"]).exits(0).says(&first);
    project.run(&["plugin", "update", "demo"]).exits(0).says("up to date");
    project.run(&["plugin", "disable", "demo"]).exits(0);

    publish("{\"name\": ");
    project.run(&["plugin", "update", "demo", "-y"]).exits(2).says("plugin.json: line 1");
    publish(r#"{"name": "other"}"#);
    project.run(&["plugin", "update", "demo", "-y"]).exits(1).says("now holds `other`");
    publish(r#"{"name": "demo", "version": "2", "hooks": {"Stop": {"command": "true"}}}"#);
    project.run(&["plugin", "update", "demo", "--auto"]).exits(1).says("NEW hook stop: true");
    assert_eq!(listed(&project)[0]["pin"], first.as_str());
    project.run(&["plugin", "update", "demo", "-y"]).exits(0);
    let now = &listed(&project)[0];
    assert_eq!(json!([now["version"], now["pin"], now["enabled"]]), json!(["2", head(), false]));
    assert_eq!(shelf(&project), ["demo"]);

    project.run(&["plugin", "remove", "demo"]).exits(0);
    let pinned = format!("{url}#{}", first.trim_start_matches("commit:"));
    project.run(&["plugin", "install", &pinned, "--path", "p", "-y"]).exits(0);
    project.run(&["plugin", "update", "demo"]).exits(0).says("up to date");
    assert_eq!(listed(&project)[0]["version"], "1");
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let project = Scratch::new(FILES);
    let outside = project.home.join("escaped");
    let with = |name: &str| zipped(&[("plugin.json", &manifest("1")), (name, "x")], None);
    let attempt = |bytes: Vec<u8>| {
        project.write("p.zip", bytes);
        install(&project, "p.zip")
    };
    for (bytes, cause) in [
        (with("../../../../escaped"), "outside"),
        (with("..\\..\\..\\..\\escaped"), "outside"),
        (with(outside.to_str().unwrap()), "outside"),
        (zipped(&[("plugin.json", &manifest("1"))], Some("up")), "is a link"),
        (zipped(&[("plugin.json", r#"{"name": "../../escaped"}"#)], None), "letters, digits"),
        (
            zipped(&[("plugin.json", r#"{"name": "a", "hooks": {"stop": "../x"}}"#)], None),
            "not a file of",
        ),
        (tarred("../../../../escaped", tar::EntryType::Regular), "outside"),
        (tarred("up", tar::EntryType::Symlink), "is a link"),
        (tarred("up", tar::EntryType::Link), "is a link"),
        (b"<html>".to_vec(), "not a zip or tar"),
    ] {
        assert_ne!(attempt(bytes).says(cause).code, Some(0));
        assert!(!outside.exists() && shelf(&project).is_empty());
    }
    attempt(tarred("notes/empty", tar::EntryType::Regular)).exits(0);
    assert!(project.state().join("plugins/demo/notes/empty").is_file());
}

#[test]
fn a_plugin_past_the_limit_is_refused() {
    let project = Scratch::new(&[("big/plugin.json", &manifest("1"))]);
    fs::File::create(project.root.join("big/data")).unwrap().set_len(1 << 30).unwrap();
    install(&project, "./big").exits(1).says("larger than 64 MiB");
}

type Site = Arc<Mutex<HashMap<&'static str, Vec<u8>>>>;

fn serve(site: Site) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let body = site.lock().unwrap().get(head[0].split(' ').nth(1).unwrap()).cloned();
            let (status, body) = body.map_or((503, Vec::new()), |body| (200, body));
            let size = body.len();
            let head = format!(
                "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {size}\r\n\r\n"
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

#[test]
fn an_index_is_searched_cached_and_its_checksums_hold() {
    let site = Site::default();
    let index = format!("{}/index.json", serve(site.clone()));
    let project = Scratch::new(FILES).with_env([("SNAPCONTEXT_MARKETPLACE_INDEX", &index)]);
    let local = folder(&project, "local", &[("plugin.json", &manifest("1"))]);
    let archive = |version| zipped(&[("demo-main/plugin.json", &manifest(version))], None);
    let publish = |listed: &[u8], served: Vec<u8>| {
        let entries = json!([
            {"nombre": "demo", "descripcion": "Shows", "tags": ["Zebra"], "url": "./demo.zip", "sha256": sha256(listed)},
            {"name": "local", "url": format!("file://{}", local.display())},
        ]);
        let pages = [("/index.json", entries.to_string().into_bytes()), ("/demo.zip", served)];
        site.lock().unwrap().extend(pages);
    };
    let search = || project.run(&["plugin", "search", "zEBRA"]);
    search().exits(1).says("cannot read the index").says("503");
    let (first, second) = (archive("1"), archive("2"));
    publish(&first, second.clone());
    search().exits(0).says("demo").never_says("local");
    install(&project, "demo").exits(1).says("its checksum is");
    install(&project, "local").exits(1).says("no usable source");
    install(&project, "absent").exits(2).says("no index lists it");
    publish(&first, first.clone());
    install(&project, "demo").exits(0).says(&sha256(&first));
    publish(&second, second.clone());
    project.run(&["plugin", "update", "demo", "--yes"]).exits(0);
    assert_eq!(listed(&project)[0]["version"], "2");

    site.lock().unwrap().clear();
    search().exits(0).says("demo").never_says("earlier copy");
    for entry in fs::read_dir(project.state().join("cache")).unwrap() {
        let old = SystemTime::now() - Duration::from_secs(7200);
        fs::File::open(entry.unwrap().path()).unwrap().set_modified(old).unwrap();
    }
    search().exits(0).says("demo").says("earlier copy");
}

#[test]
fn a_damaged_plugin_is_named_and_a_newer_record_is_left_alone() {
    let project = Scratch::new(FILES);
    let newer = [("plugin.json", &*manifest("1")), (".installed.json", r#"{"version": 2}"#)];
    folder(&project, ".snapcontext/plugins/demo", &newer);
    folder(&project, ".snapcontext/plugins/torn", &[("plugin.json", "{")]);
    folder(&project, ".snapcontext/plugins/.unfinished-1/plugin", &newer[..1]);
    project.run(&["plugin", "list"]).exits(0).says("torn/plugin.json: line 1").says("newer");
    project.run(&["plugin", "disable", "demo"]).exits(1).says("newer snapcontext");
    project.run(&["plugin", "remove", "demo"]).exits(1).says("newer snapcontext");
    project.run(&["plugin", "remove", "torn"]).exits(1).says("only copy");
    project.run(&["plugin", "remove", "torn", "--yes"]).exits(0);
    assert_eq!(shelf(&project), ["demo"]);
}

#[test]
fn a_password_in_an_address_is_neither_shown_nor_stored() {
    let site = Site::default();
    site.lock().unwrap().insert("/demo.zip", zipped(&[("plugin.json", &manifest("1"))], None));
    let address = serve(site).replace("://", "://me:decoy@");
    let project = Scratch::new(FILES);
    install(&project, format!("{address}/demo.zip")).exits(0).never_says("decoy");
    let record = fs::read_to_string(project.state().join("plugins/demo/.installed.json")).unwrap();
    assert!(record.contains("/demo.zip") && !record.contains("decoy"));
}

#[test]
fn the_list_hides_a_servers_keys_and_names_a_misspelt_permission() {
    let project = Scratch::new(FILES);
    let server = json!({
        "command": "serve", "args": ["--token", "hush1", "--port", "81"], "env": {"A_KEY": "hush2"},
    });
    let manifest = json!({"name": "p", "permissions": ["netwrok"], "mcpServers": {"s": server}});
    let source = folder(&project, "source", &[("plugin.json", &manifest.to_string())]);
    install(&project, source).exits(0).says(r#""netwrok" is ignored; did you mean "network"?"#);
    project.run(&["plugin", "list"]).exits(0).says(r#""--port","81""#).never_says("hush");
    assert!(!listed(&project).to_string().contains("hush"));
}
