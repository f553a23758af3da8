//! `read_file`, `search` and `list_files`, by hand.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, symlink};

#[track_caller]
fn check(scratch: &Scratch, tool: &str, arguments: Value, expected: &str) {
    assert_eq!(scratch.tool(tool, arguments).exits(0).stdout.trim_end(), expected);
}

fn read(scratch: &Scratch, path: &str) -> Ran {
    scratch.tool("read_file", json!({"path": path}))
}

#[test]
fn a_read_says_what_it_met() {
    let scratch = Scratch::new(&[("d/a.txt", "\u{feff}one\r\ntwo\r\nthree"), ("empty", "")]);
    Ran::from(scratch.program("mkfifo").arg("pipe").output().unwrap()).exits(0);
    fs::File::create(scratch.root.join("huge")).unwrap().set_len(100 << 20).unwrap();
    check(&scratch, "read_file", json!({"path": "d/a.txt"}), "1\tone\n2\ttwo\n3\tthree");
    let range = json!({"ruta": "d/a.txt", "linea_inicio": 2, "linea_fin": 2});
    check(&scratch, "leer_archivo", range, "2\ttwo\n[lines 2-2 of 3; go on with offset 3]");
    scratch.tool("read_file", json!({"path": "d/a.txt", "offset": 9})).exits(1).says("has 3 lines");
    read(&scratch, "empty").exits(0).says("is empty");
    read(&scratch, "d").exits(1).says("is a folder");
    read(&scratch, "pipe").exits(1).says("FIFO");
    read(&scratch, "huge").exits(1).says("100 MB, over the limit");
    let device = ["tool", "read_file", r#"{"path": "/dev/zero"}"#, "--add-dir", "/dev"];
    scratch.run(&device).exits(1).says("a device");
    scratch.tool("search", json!({"pattern": "two"})).exits(0).says("d/a.txt:2:two");
}

#[test]
fn enormous_results_are_capped_and_say_how_to_go_on() {
    let bundle = format!("{}needle{}", "é".repeat(200_000), "b".repeat(400_000));
    let long = format!("{}\n", "word ".repeat(40)).repeat(5000);
    let scratch = Scratch::new(&[("bundle.js", &bundle), ("long.txt", &long)]);
    for (ran, expected) in [
        (read(&scratch, "bundle.js"), "more bytes"),
        (read(&scratch, "long.txt"), "of 5000; go on with offset"),
        (scratch.tool("search", json!({"pattern": "needle"})), "éneedleb"),
        (scratch.tool("search", json!({"pattern": "word", "limit": 9999})), "more matches follow"),
    ] {
        assert!(ran.exits(0).says(expected).never_says("omitted").stdout.len() <= 40_000);
    }
}

#[test]
fn dependencies_can_be_read_and_the_rest_of_the_home_cannot() {
    let scratch = Scratch::new(&[]);
    let sources = scratch.home.join(".cargo/registry/src/a");
    fs::create_dir_all(&sources).unwrap();
    fs::write(sources.join("lib.rs"), "fn a() {}\n").unwrap();
    fs::write(scratch.home.join(".cargo/config.toml"), "private").unwrap();
    symlink("../../../config.toml", sources.join("escape")).unwrap();

    let path = "~/.cargo/registry/src/a/lib.rs";
    read(&scratch, path).exits(0).says("fn a()");
    scratch
        .tool("search", json!({"pattern": "fn|private", "path": sources}))
        .says("lib.rs:1:")
        .never_says("private");
    scratch.tool("write_file", json!({"path": path, "content": ""})).exits(1).says("dependency");
    read(&scratch, "~/.cargo/config.toml").exits(1).says("outside the project");
    read(&scratch, "~/.cargo/registry/src/a/escape").exits(1).says("outside the project");
}

#[test]
fn secrets_are_not_read_searched_or_listed() {
    let scratch = Scratch::new(&[(".env", "TOKEN=hunter\n"), ("a.txt", "TOKEN\n")]);
    symlink(".env", scratch.root.join("alias")).unwrap();
    for path in [".env", "alias"] {
        read(&scratch, path).exits(1).says("holds secrets");
        scratch
            .tool("search", json!({"pattern": "T", "path": path}))
            .exits(1)
            .says("holds secrets");
    }
    check(
        &scratch,
        "search",
        json!({"pattern": "TOKEN"}),
        "a.txt:1:TOKEN\n[secret files left out: 1]",
    );
    scratch.tool("list_files", json!({})).exits(0).never_says(".env");
}

#[test]
fn an_empty_search_says_why() {
    let scratch =
        Scratch::repository(&[(".github/ci.yml", "needle\n"), (".tracked/a", "needle\n")]);
    scratch.write(".gitignore", "build/*\n.tracked\n");
    scratch.write("build/out.txt", "needle hidden\n");
    scratch.write("data.bin", "needle\0");
    let search = |arguments| scratch.tool("search", arguments);
    check(
        &scratch,
        "search",
        json!({"pattern": "needle"}),
        ".github/ci.yml:1:needle\n.tracked/a:1:needle",
    );
    check(&scratch, "search", json!({"pattern": "absent"}), "No matches in 4 files.");
    search(json!({"pattern": "hidden"}))
        .exits(0)
        .says("Ignored files do match")
        .says("build/out.txt");
    for path in ["build", "build/out.txt"] {
        check(
            &scratch,
            "search",
            json!({"pattern": "hidden", "path": path}),
            "build/out.txt:1:needle hidden",
        );
    }
    search(json!({"pattern": "f("})).exits(1).says("bad pattern").says("unclosed group");
    search(json!({"pattern": "a", "glob": "[a"})).exits(1).says("bad glob");
    search(json!({"pattern": "a", "glob": "*.zig"})).exits(0).says("No files to search");
    search(json!({"pattern": "a", "path": "nowhere"})).exits(1).says("does not exist");
    search(json!({"pattern": "needle", "path": "data.bin"})).exits(1).says("binary");
}

#[test]
fn search_takes_paths_literally_and_reads_every_encoding() {
    let scratch = Scratch::new(&[("app/[id] $é/a.ts", "café\r\n"), ("app/i/a.ts", "café\n")]);
    scratch.write("latin.txt", b"un caf\xE9\n");
    scratch.write("wide.txt", b"\xFF\xFEc\0a\0f\0\xE9\0\n\0");
    let literal = json!({"patron": "café$", "directorio": "app/[id] $é", "max_resultados": 5});
    check(&scratch, "buscar_codigo", literal, "app/[id] $é/a.ts:1:café");
    for pattern in ["café", "caf"] {
        let expected = "latin.txt:1:un café\nwide.txt:1:café";
        check(&scratch, "grep", json!({"pattern": pattern, "glob": "!*.ts"}), expected);
    }
}

#[test]
fn a_large_tree_is_summed_up_by_folder() {
    let scratch = Scratch::new(&[("a.py", ""), ("src/b.rs", ""), ("src/c.md", "")]);
    check(&scratch, "list_files", json!({"extensiones": [".py", "rs"]}), "a.py\nsrc/b.rs");
    (0..300).for_each(|n| scratch.write(&format!("src/many/{n}.txt"), ""));
    let summary = "a.py\nsrc/b.rs\nsrc/c.md\nsrc/many/ (300 files)\n[303 files in all; narrow `path` or `glob` for more]";
    check(&scratch, "list_files", json!({}), summary);
    scratch
        .tool("list_files", json!({"directorio": "src/many", "max_archivos": 5}))
        .says("295 entries not shown");
}
