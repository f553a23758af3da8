//! `edit_file` and `write_file`, by hand.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, symlink};

fn edit(scratch: &Scratch, path: &str, old: &str, new: &str) -> Ran {
    scratch.tool("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn write(scratch: &Scratch, path: &str, content: &str) -> Ran {
    scratch.tool("write_file", json!({"path": path, "content": content}))
}

fn bytes(scratch: &Scratch, path: &str) -> Vec<u8> {
    fs::read(scratch.root.join(path)).unwrap()
}

#[test]
fn every_recorded_case_holds() {
    for line in include_str!("../cases/edit-cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| case[key].as_str().unwrap();
        let content = |key| BASE64_STANDARD.decode(text(key)).unwrap();
        let scratch = Scratch::new(&[]);
        scratch.write(text("path"), content("before_b64"));
        let modified = || scratch.root.join(text("path")).metadata().unwrap().modified().unwrap();
        let written_at = modified();

        let keys = ["path", "old_string", "new_string", "replace_all"];
        let ran =
            scratch.tool("edit_file", keys.iter().map(|key| (*key, case[key].clone())).collect());
        let refused = text("expect") == "refused";
        assert_eq!(ran.code, Some(refused.into()), "{}: {}", text("id"), ran.all());
        assert_eq!(bytes(&scratch, text("path")), content("after_b64"), "{}", text("id"));
        assert!(!refused || modified() == written_at, "{}", text("id"));
    }
}

#[test]
fn each_refusal_has_its_own_reason() {
    let scratch = Scratch::new(&[("a.txt", "x = 1\nlimit = 30\nx = 1\n"), ("data.txt", "a\0b")]);
    edit(&scratch, "a.txt", "x = 1", "y").exits(1).says("lines 1, 3");
    edit(&scratch, "a.txt", "limit = 60", "y").exits(1).says("2\tlimit = 30");
    edit(&scratch, "a.txt", "", "y").exits(1).says("old_string is empty");
    edit(&scratch, "a.txt", "limit", "limit").exits(1).says("are the same");
    edit(&scratch, "data.txt", "a", "b").exits(1).says("binary");
    edit(&scratch, "b.txt", "a", "b").exits(1).says("does not exist; did you mean a.txt?");
    let all = json!({"path": "a.txt", "old_string": "x", "new_string": "xx", "replace_all": true});
    scratch.tool("edit_file", all).exits(0).says("2 replacements");
}

#[cfg(unix)]
#[test]
fn mode_owner_and_links_survive() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let scratch =
        Scratch::new(&[("run.sh", "a\n"), ("private", "a\n"), ("linked", "a long line\n")]);
    for (name, mode) in [("run.sh", 0o755), ("private", 0o600)] {
        let path = scratch.root.join(name);
        // Only the superuser can give a file away; anyone else keeps their own.
        let _ = std::os::unix::fs::chown(&path, Some(1234), Some(1234));
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        let identity = || path.metadata().map(|it| (it.mode(), it.uid(), it.gid())).unwrap();
        let before = identity();
        edit(&scratch, name, "a", "b").exits(0);
        assert_eq!((identity(), scratch.read(name)), (before, "b\n".into()));
    }
    fs::hard_link(scratch.root.join("linked"), scratch.root.join("twin")).unwrap();
    edit(&scratch, "linked", "a long line", "short").exits(0);
    assert_eq!(scratch.read("twin"), "short\n");
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("twin"), "a long line\n");
    assert_eq!(scratch.root.read_dir().unwrap().count(), 4);
}

#[test]
fn a_write_that_fails_leaves_the_old_content() {
    let scratch = Scratch::new(&[("plain", "old\n"), ("linked", "old\n")]);
    fs::hard_link(scratch.root.join("linked"), scratch.root.join("twin")).unwrap();
    for name in ["plain", "linked"] {
        let call = json!({"path": name, "content": "x".repeat(2_000_000)});
        fs::write(scratch.home.join("call"), call.to_string()).unwrap();
        // A limit on file size fails a write partway, as a full disk does.
        let script = r#"trap '' XFSZ; ulimit -f 1024; exec "$0" tool write_file - --auto <~/call"#;
        let mut shell = scratch.program("bash");
        let ran = shell.args(["-c", script, env!("CARGO_BIN_EXE_snapcontext")]).output().unwrap();
        Ran::from(ran).exits(1).says("is as it was");
        assert_eq!(scratch.read(name), "old\n");
    }
    assert_eq!(scratch.root.read_dir().unwrap().count(), 3);
}

#[test]
fn links_are_written_through_but_never_out_of_the_project() {
    let scratch = Scratch::new(&[("real/a.txt", "a\n")]);
    let (root, outside) = (&scratch.root, scratch.home.join("outside.txt"));
    fs::write(&outside, "a\n").unwrap();
    symlink(root.join("real/a.txt"), root.join("link")).unwrap();
    symlink(&outside, root.join("out")).unwrap();
    symlink(&scratch.home, root.join("away")).unwrap();
    symlink("../home/absent", root.join("dangling")).unwrap();
    symlink("loop", root.join("loop")).unwrap();

    edit(&scratch, "link", "a", "b").exits(0);
    edit(&scratch, root.join("real/a.txt").to_str().unwrap(), "b", "c").exits(0);
    assert!(root.join("link").is_symlink() && scratch.read("link") == "c\n");
    for path in ["out", "away/outside.txt", "away/new/x", "dangling", "no/../../home/x", "~/x"] {
        write(&scratch, path, "b\n").exits(1).says("outside the project");
    }
    write(&scratch, "loop", "b\n").exits(1).says("loop of symbolic links");
    assert_eq!(fs::read_to_string(&outside).unwrap(), "a\n");

    let call = json!({"path": outside, "content": "b\n"}).to_string();
    scratch.run(&["tool", "write_file", &call, "--auto", "--add-dir", "../home"]).exits(0);
    assert_eq!(fs::read_to_string(&outside).unwrap(), "b\n");
}

#[test]
fn a_placeholder_is_refused_and_an_empty_file_is_not() {
    let scratch = Scratch::new(&[("a.py", "def a(): pass\ndef b(): pass\n")]);
    write(&scratch, "a.py", "def a(): return 1\n# ... rest unchanged\n").exits(1).says("edit_file");
    write(&scratch, "a.py", "").exits(0);
    assert_eq!(scratch.read("a.py"), "");
}

#[test]
fn rewrites_keep_the_format_and_new_files_follow_the_project() {
    let scratch = Scratch::repository(&[
        (".gitattributes", "*.bat eol=crlf\n"),
        (
            ".editorconfig",
            "[*.cs]\ncharset = utf-8-bom\nend_of_line = crlf\n[*.bat]\nend_of_line = lf\n",
        ),
        ("marked.txt", "\u{feff}a\r\n"),
    ]);
    scratch.write("latin.txt", b"d\xE9j\xE0 vu\n");
    scratch.write("wide.txt", b"\xFF\xFEa\0\r\0\n\0");
    for (path, expected) in [
        ("marked.txt", &b"\xEF\xBB\xBF\xC3\xA9\r\nb\r\n"[..]),
        ("latin.txt", b"\xE9\nb\n"),
        ("wide.txt", b"\xFF\xFE\xE9\0\r\0\n\0b\0\r\0\n\0"),
        ("new/deep/run.bat", b"\xC3\xA9\r\nb\r\n"),
        ("New.cs", b"\xEF\xBB\xBF\xC3\xA9\r\nb\r\n"),
        ("new.txt", b"\xC3\xA9\nb\n"),
    ] {
        write(&scratch, path, "é\nb\n").exits(0);
        assert_eq!(bytes(&scratch, path), expected, "{path}");
    }
}

#[test]
fn a_one_line_edit_gives_a_one_line_diff() {
    let scratch = Scratch::new(&[("rustfmt.toml", ""), ("a.rs", "fn  a( ){}\nfn  b( ){}\n")]);
    let call = json!({"path": "a.rs", "old_string": "b(", "new_string": "c("}).to_string();
    let diff = "--- a/a.rs\n+++ b/a.rs\n@@ -1,2 +1,2 @@\n fn  a( ){}\n-fn  b( ){}\n+fn  c( ){}\n";
    assert_eq!(scratch.run(&["tool", "edit_file", &call, "--auto", "--json"]).json()["diff"], diff);
    let call = json!({"path": "a.rs", "old_string": "c(", "new_string": "d("}).to_string();
    scratch.run(&["tool", "edit_file", &call, "--auto", "--mostrar-diff"]).says("+fn  d( ){}");
}

#[test]
fn several_edits_land_together_or_not_at_all() {
    let scratch = Scratch::new(&[("a.txt", "one\ntwo\n")]);
    let both = |second: &str| {
        let edits = json!([
            {"old_string": "one", "new_string": "1"}, {"old_string": second, "new_string": "2"},
        ]);
        scratch.tool("edit_file", json!({"path": "a.txt", "edits": edits}))
    };
    both("three").exits(1).says("edit 2: old_string was not found");
    assert_eq!(scratch.read("a.txt"), "one\ntwo\n");
    both("two").exits(0);

    let mut permissions = scratch.root.join("a.txt").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(scratch.root.join("a.txt"), permissions).unwrap();
    edit(&scratch, "a.txt", "1", "x").exits(1).says("is read-only");
    assert_eq!(scratch.read("a.txt"), "1\n2\n");
}

#[test]
fn git_and_our_settings_are_not_edited_unasked() {
    let scratch = Scratch::repository(&[]);
    symlink(".git", scratch.root.join("innocent")).unwrap();
    for path in
        [".git/hooks/pre-commit", "innocent/hooks/x", ".snapcontext/config.json", "a/.GIT/config"]
    {
        write(&scratch, path, "{}").exits(1).says("refused");
        assert!(!scratch.root.join(path).exists());
    }
    write(&scratch, ".github/a.yml", "a").exits(0);
}

#[test]
fn secrets_are_neither_edited_nor_overwritten_by_their_marker() {
    let scratch = Scratch::new(&[(".env", "A=1\n"), ("a.txt", "key\n")]);
    symlink(".env", scratch.root.join("alias")).unwrap();
    edit(&scratch, ".env", "B", "C").exits(1).says("holds secrets").never_says("A=1");
    write(&scratch, "alias", "x").exits(1).says("holds secrets");
    edit(&scratch, "a.txt", "key", snapcontext::testing::policy::REDACTION_MARKER)
        .exits(1)
        .says("hidden secret");
    assert_eq!(scratch.read(".env") + &scratch.read("a.txt"), "A=1\nkey\n");
}

#[test]
fn only_a_new_syntax_error_is_reported() {
    let scratch = Scratch::new(&[("a.py", "x = 1\ny = 2\n\n\nz = 3\n")]);
    edit(&scratch, "a.py", "x = 1", "x = 5").exits(0).never_says("syntax");
    edit(&scratch, "a.py", "y = 2", "y = = 2").exits(0).says("syntax error at line 2");
    edit(&scratch, "a.py", "z = 3", "z = 4").exits(0).never_says("syntax");
    let call = json!({"ruta": "b.py", "contenido": "def f(:\n"}).to_string();
    let unchecked = ["tool", "editar_archivo", &call, "--auto", "--no-validar-sintaxis"];
    scratch.run(&unchecked).exits(0).never_says("syntax");
    write(&scratch, "d.py", "def f():\nreturn 1\n").says("line 2: expected an indented block");
    write(&scratch, "e.json", "[1]").exits(0);
    edit(&scratch, "e.json", "1", "1,").says("syntax error at line 1");
    write(&scratch, "c.py", "def f(:\n").exits(0).says("syntax error at line 1");
}
