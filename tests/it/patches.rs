//! `apply_patch`, notebooks, and what else the file tools do for a model.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::cast::done;
use crate::support::model::{Dialect, ModelServer, Turn};

const TWINS: &str = "def a():\n    return 1\n\n\ndef b():\n    return 1\n";

fn project(files: &[(&str, &str)]) -> Scratch {
    Scratch::new(files).with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
}

fn patch(body: &str) -> Value {
    json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")})
}

#[test]
fn a_hunk_goes_where_the_patch_says() {
    for (hunk, expected) in [
        (
            "@@ def b():\n-    return 1\n+    return 2",
            "def a():\n    return 1\n\n\ndef b():\n    return 2\n",
        ),
        (
            "@@\n def a():\n-    return 1\n+    return 2\n",
            "def a():\n    return 2\n\n\ndef b():\n    return 1\n",
        ),
        (
            "@@\n-    return 1\n+    pass\n*** End of File",
            "def a():\n    return 1\n\n\ndef b():\n    pass\n",
        ),
        ("@@ def b():\n+    x()", "def a():\n    return 1\n\n\ndef b():\n    x()\n    return 1\n"),
        ("@@\n+x()", "def a():\n    return 1\n\n\ndef b():\n    return 1\nx()\n"),
        ("@@\n-def b():", "def a():\n    return 1\n\n\n    return 1\n"),
    ] {
        for line_end in ["\n", "\r\n"] {
            let project = project(&[("a.py", &TWINS.replace('\n', line_end))]);
            project.tool("apply_patch", patch(&format!("*** Update File: a.py\n{hunk}"))).exits(0);
            assert_eq!(project.read("a.py"), expected.replace('\n', line_end), "{hunk}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_patch_adds_deletes_and_moves_files() {
    let project = project(&[("old.txt", "one\n"), ("it's.txt", "gone\n")]);
    let body = "*** Add File: new.txt\n+fresh\n*** Delete File: it's.txt\n\
                *** Update File: old.txt\n*** Move to: lib/moved.txt\n@@\n-one\n+two";
    project.tool("apply_patch", patch(body)).exits(0).says("Moved old.txt to lib/moved.txt");
    assert_eq!([project.read("new.txt"), project.read("lib/moved.txt")], ["fresh\n", "two\n"]);
    assert!(!project.root.join("old.txt").exists() && !project.root.join("it's.txt").exists());
}

#[test]
fn a_patch_rewrites_a_file_by_deleting_and_adding_it() {
    let project = project(&[("a.py", TWINS)]);
    project
        .tool("apply_patch", patch("*** Delete File: a.py\n*** Add File: a.py\n+x = 1"))
        .exits(0);
    assert_eq!(project.read("a.py"), "x = 1\n");
}

#[test]
fn a_hunk_with_other_blanks_keeps_its_anchor_and_the_files_indent() {
    let code = "func a() {\n\tgo()\n\tstop()\n}\nfunc b() {\n\tgo()\n\tstop()\n}\n";
    let project = project(&[("a.go", code)]);
    let hunks = "@@ func a() {\n-    stop()\n@@ func b() {\n     go()\n+    wait()";
    let new_file = "*** Add File: b.md\n+one\n\n+two\n\n";
    project
        .tool("apply_patch", patch(&format!("{new_file}*** Update File: a.go\n{hunks}")))
        .exits(0);
    let wanted = "func a() {\n\tgo()\n}\nfunc b() {\n\tgo()\n\twait()\n\tstop()\n}\n";
    assert_eq!(project.read("a.go"), wanted);
    assert_eq!(project.read("b.md"), "one\n\ntwo\n");
}

#[test]
fn a_hunk_changes_only_the_lines_that_it_means() {
    let change = "-    return 1\n+    return 9";
    for (before, hunk, after) in [
        (
            "def f():\n    if a:\n        return 1\ndef g():\n    return 1\n",
            format!("@@ def f():\n{change}"),
            "def f():\n    if a:\n        return 9\ndef g():\n    return 1\n",
        ),
        (
            "def get_all():\n    return 1\ndef get():\n    return 1\n",
            format!("@@ def get\n{change}"),
            "def get_all():\n    return 1\ndef get():\n    return 9\n",
        ),
        ("one  \nold\n", "@@\n one\n-old\n+new".into(), "one  \nnew\n"),
        ("only\n", "@@\n-only".into(), ""),
    ] {
        let project = project(&[("a.txt", before)]);
        project.tool("apply_patch", patch(&format!("*** Update File: a.txt\n{hunk}"))).exits(0);
        assert_eq!(project.read("a.txt"), after);
    }
}

#[test]
fn gits_diff_shows_a_change_in_a_long_line_and_no_plot() {
    let bundle = |token| format!("{0}token={token};{0}\n", "var a=1;".repeat(30_000));
    let project = Scratch::repository(&[("app.min.js", &bundle(5))]);
    project.write("app.min.js", bundle(6));
    project.write("a.ipynb", format!("{{\n\"image/png\": \"{}\"\n}}\n", "iVBOR".repeat(9000)));
    let ran = project.tool("git_diff", json!({})).exits(0).says("token=6").says("a.ipynb");
    assert!(ran.stdout.len() < 2000, "{}", ran.stdout.len());
}

#[test]
fn a_new_notebook_gets_the_fields_that_jupyter_requires() {
    let project = project(&[]);
    let content = json!({"cells": [{"cell_type": "code", "source": "x"}]}).to_string();
    project.tool("write_file", json!({"path": "a.ipynb", "content": content})).exits(0);
    let written: Value = serde_json::from_str(&project.read("a.ipynb")).unwrap();
    assert_eq!(json!([written["nbformat"], written["cells"][0]["outputs"]]), json!([4, []]));
}

#[test]
fn a_patch_that_does_not_fit_changes_nothing() {
    for (rest, complaint) in [
        ("*** Update File: a.py\n@@\n-    return 1\n+    return 2", "more than once"),
        ("*** Update File: a.py\n@@\n-    return 7\n+    return 2", "was not found"),
        ("*** Update File: a.py\n@@ def c():\n+    pass", "is not in the file"),
        ("*** Update File: a.py\n@@ def b():\n-def a():\n+def c():", "not found below"),
        ("*** Update File: a.py\n@@ def c():\n-def a():\n+def d():", "is not in the file"),
        ("*** Update File: a.py\n@@ -1,2 +1,3 @@\n+    pass", "give a line of context"),
        ("*** Update File: a.py\n@@\n-a():\n+c():", "was not found"),
        ("*** Add File: a.py\n+x", "a.py exists"),
        ("*** Delete File: ../b.py", "outside the project"),
        ("*** Delete File: .env", "holds secrets"),
        ("oops", "line 4 of the patch"),
    ] {
        let project = project(&[("a.py", TWINS), (".env", "A=1\n")]);
        project
            .tool("apply_patch", patch(&format!("*** Add File: b.py\n+x\n{rest}")))
            .says(complaint);
        assert!(!project.root.join("b.py").exists() && project.read("a.py") == TWINS, "{rest}");
    }
}

#[test]
fn the_rules_for_edits_hold_for_a_patch() {
    let project = project(&[("a.py", "one\n")]);
    project.run(&["permissions", "deny", "edit_file", "a.py"]).exits(0);
    project.tool("apply_patch", patch("*** Update File: a.py\n@@\n-one\n+two")).says("refused");
    assert_eq!(project.read("a.py"), "one\n");
}

#[test]
fn only_models_that_know_patches_are_offered_them() {
    for (name, expected) in [("gpt-5-codex", true), ("gpt-4.1", true), ("gpt-4o", false)] {
        let ran = project(&[("a.py", TWINS)]).run(&["--preview", "what is a?", "--model", name]);
        assert_eq!(ran.exits(0).stdout.contains("apply_patch"), expected, "{name}");
    }
}

#[test]
fn after_a_failed_edit_only_the_reads_of_that_reply_run() {
    let calls = Turn::calls([
        ("edit_file", json!({"path": "a.py", "old_string": "nope", "new_string": "x"})),
        ("write_file", json!({"path": "b.py", "content": "x"})),
        ("run_command", json!({"command": "touch c.py"})),
        ("search", json!({"pattern": "def b"})),
    ]);
    let model = ModelServer::start(Dialect::Chat, vec![calls, done(), done()]);
    let project = project(&[("a.py", TWINS)]);
    project.run_on(&model, &["--auto", "change a"]);
    let sent = model.requests()[1].to_string();
    assert_eq!(sent.matches("Not run, because an edit").count(), 2);
    assert!(sent.contains("a.py:5:def b():"));
    assert!(!project.root.join("b.py").exists() && !project.root.join("c.py").exists());
}

#[test]
fn a_search_gives_the_lines_around_its_matches() {
    let project = project(&[("a.txt", "1\nx\n3\nx\n5\n6\n7\n8\nx\n")]);
    let ran = project.tool("search", json!({"pattern": "x", "context": 1})).exits(0);
    assert_eq!(ran.stdout.trim_end(), "a.txt\n1-1\n2:x\n3-3\n4:x\n5-5\n--\n8-8\n9:x");
}

#[test]
fn a_definition_comes_with_its_body() {
    let long = format!("def c():\n{}", "    step()\n".repeat(300));
    let project = project(&[("a.py", TWINS), ("C.PY", &long)]);
    let ask = |name| project.tool("code_graph", json!({"operation": "definition", "target": name}));
    ask("b").exits(0).says("5\tdef b():\n6\t    return 1");
    ask("c").exits(0).says("it ends at line 301; read_file goes on from offset 201");
}

#[cfg(unix)]
#[test]
fn the_cut_in_a_long_output_says_how_to_read_the_rest() {
    let counting = Turn::call("run_command", json!({"command": "seq 100001 130000"}));
    let model = ModelServer::start(Dialect::Chat, vec![counting, done()]);
    let project = project(&[("a.py", TWINS)]);
    project.run_on(&model, &["--auto", "what does it count?"]).exits(0);
    let request = &model.requests()[1];
    let shown =
        request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
    let (head, note) = shown.split_once("\n[lines ").unwrap();
    let path = note.split('"').nth(1).unwrap();
    let offset: usize = note.split('-').next().unwrap().parse().unwrap();
    let next = head.lines().last().unwrap().parse::<u32>().unwrap() + 1;
    let rest = project.tool("read_file", json!({"path": path, "offset": offset, "limit": 1}));
    rest.exits(0).says(&format!("{offset}\t{next}\n"));
    project.tool("read_file", json!({"path": "output:00000000"})).exits(1).says("no longer kept");
}

#[test]
fn an_edit_of_a_minified_file_shows_only_what_changed() {
    let filler = "var a=1;".repeat(50_000);
    let project = project(&[("app.js", &format!("{filler}\nstart();{filler}old();{filler}\n"))]);
    let edit = json!({"path": "app.js", "old_string": "old()", "new_string": "young()"});
    let ran = project.run(&["tool", "edit_file", &edit.to_string(), "--json", "--auto"]).exits(0);
    assert!(ran.says("old();").says("young();").says("(+1 -1)").all().len() < 3000);
}

fn notebook() -> String {
    let plot = json!({"data": {"image/png": "iVBOR".repeat(400_000)}, "metadata": {}, "output_type": "display_data"});
    let code = |id: &str, source: Value| json!({"cell_type": "code", "execution_count": 1, "id": id, "metadata": {}, "outputs": [plot], "source": source});
    let cells = [
        json!({"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["It's a (zoo"]}),
        code("b", json!(["def weigh_walrus():\n", "    return 900"])),
        code("c", json!("plot()\n")),
    ];
    let whole =
        json!({"cells": cells, "metadata": {"x": "TINY"}, "nbformat": 4, "nbformat_minor": 5});
    format!("{whole:#}\n").replace("\"TINY\"", "1e-05")
}

#[test]
fn a_notebook_is_found_and_read_as_its_cells() {
    let project = project(&[("zoo.ipynb", &notebook())]);
    project.run(&["context", "weigh the walrus"]).exits(0).says("weigh_walrus (");
    for ran in [
        project.run(&["context", "--pack", "weigh the walrus"]),
        project.tool("read_file", json!({"path": "zoo.ipynb"})),
    ] {
        ran.exits(0).says("# %% [code cell]").says("    return 900").never_says("iVBOR");
    }
    let definition = json!({"operation": "definition", "target": "weigh_walrus"});
    project.tool("code_graph", definition).exits(0).says("5\t    return 900");
    project.tool("search", json!({"pattern": "900"})).exits(0).says("zoo.ipynb:5:    return 900");
}

#[test]
fn an_edit_of_a_notebook_keeps_it_valid_and_the_other_cells_as_they_were() {
    let project = project(&[("zoo.ipynb", &notebook())]);
    let edit = |old: &str, new: &str| {
        project
            .tool("edit_file", json!({"path": "zoo.ipynb", "old_string": old, "new_string": new}))
    };
    edit("(zoo", "(park").exits(0);
    assert!(project.read("zoo.ipynb") == notebook().replace("(zoo", "(park"));

    edit("return 900", "return \"9\"\n# %% [markdown cell]\nHeavy").exits(0);
    let after: Value = serde_json::from_str(&project.read("zoo.ipynb")).unwrap();
    let [_, changed, added, kept] = &after["cells"].as_array().unwrap()[..] else { panic!() };
    let source = ["def weigh_walrus():\n", "    return \"9\""];
    assert_eq!(
        *changed,
        json!({"cell_type": "code", "execution_count": null, "id": "b", "metadata": {}, "outputs": [], "source": source})
    );
    assert!(added["id"].is_string() && added["source"] == json!(["Heavy"]));
    assert!(*kept == serde_json::from_str::<Value>(&notebook()).unwrap()["cells"][2]);
    edit("# %% [markdown cell]\nIt's", "It's").exits(1).says("must start with");

    let new = json!({"path": "new.ipynb", "content": "# %% [code cell]\nx = 1\n"});
    project.tool("write_file", new).exits(0);
    let new: Value = serde_json::from_str(&project.read("new.ipynb")).unwrap();
    assert_eq!([&new["nbformat"], &new["cells"][0]["source"]], [&json!(4), &json!(["x = 1"])]);
}
