//! The copy in which a proof's own runs are made, under the real sandboxes.

use super::*;

const BACKENDS: [&str; 2] = ["native", "docker"];

fn listing(project: &Scratch) -> String {
    let find = project
        .program("find")
        .args([".", "-path", "./.git", "-prune", "-o", "-printf"])
        .arg("%p %T@ %s\n")
        .output();
    String::from_utf8(find.unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs Docker and the native sandbox"]
fn an_editable_install_imports_the_copy_and_the_project_is_not_touched() {
    let project = Scratch::repository(&[
        (".gitignore", ".venv\n__pycache__\n"),
        ("pyproject.toml", "[project]\nname = \"calc\"\n"),
        ("src/calc.py", CODE),
        ("tests/test_calc.py", &format!("{HEAD}{HALVE}")),
    ]);
    let venv = project.program("python3").args(["-m", "venv", "--without-pip", ".venv"]).status();
    assert!(venv.unwrap().success());
    let python =
        std::fs::read_dir(project.root.join(".venv/lib")).unwrap().next().unwrap().unwrap();
    let link = python.path().join("site-packages/calc.pth");
    std::fs::write(link, format!("{}\n", project.root.join("src").display())).unwrap();
    apply(
        &project,
        &[("src/calc.py", FIX.1, FIX.2), ("tests/test_calc.py", NEW_TEST.1, NEW_TEST.2)],
    );
    let before = listing(&project);
    let on_the_host = ["--disposable-environment"].as_slice();
    for flags in [&["--sandbox-backend", "native"], &["--sandbox-backend", "docker"], on_the_host] {
        let proof = project.run(&[&["prove", "--json"], flags].concat()).exits(0).json();
        names(&proof, "witnesses", &["test_add"]);
        assert_eq!(listing(&project), before, "{flags:?}");
    }
    let copies = project.program("find").arg(project.state()).args(["-name", "calc.py"]).output();
    assert_eq!(copies.unwrap().stdout, b"");
}

#[test]
#[ignore = "needs Docker, the native sandbox and Cargo"]
fn inline_rust_tests_are_run_on_the_old_code_over_the_projects_own_build() {
    let source = |operator: &str, tests: &str| {
        format!(
            "pub fn add(a: i32, b: i32) -> i32 {{\n    a {operator} b\n}}\n\n#[cfg(test)]\n\
             mod tests {{\n    #[test]\n    fn zero() {{\n        \
             assert_eq!(super::add(2, 0), 2);\n    }}\n{tests}}}\n"
        )
    };
    let manifest = "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\
        [lib]\ndoctest = false\n";
    let project = Scratch::repository(&[
        (".gitignore", "/target\nCargo.lock\n"),
        ("Cargo.toml", manifest),
        ("src/lib.rs", &source("-", "")),
    ]);
    let test = "    #[test]\n    fn sums() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n";
    project.write("src/lib.rs", source("+", test));
    assert!(project.program("cargo").args(["test", "-q"]).output().unwrap().status.success());
    let before = listing(&project);
    for backend in BACKENDS {
        let proof = project.run(&["prove", "--json", "--sandbox-backend", backend]).exits(0).json();
        names(&proof, "witnesses", &["sums"]);
        names(&proof, "weak_witnesses", &[]);
        assert_eq!(listing(&project), before, "{backend}");
    }
}

#[test]
#[ignore = "needs the native sandbox"]
fn an_old_test_that_the_sandbox_stops_does_not_stop_the_proof() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let online = format!(
        "    def test_online(self):\n        import socket\n        \
         socket.create_connection(('127.0.0.1', {port}))\n"
    );
    let tests = format!("{HEAD}{ADD}\n{online}");
    let project = Scratch::repository(&[("calc.py", CODE), ("test_calc.py", &tests)]);
    apply(&project, &[FIX]);
    let proof = project.run(&["prove", "--json", "--sandbox-backend", "native"]).exits(4).json();
    names(&proof, "preexisting", &["test_online"]);
}
