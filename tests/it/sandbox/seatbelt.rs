//! The sandbox of macOS.

use super::*;

#[test]
#[ignore = "needs Seatbelt"]
fn git_secrets_and_the_home_folder_are_closed() {
    let project = project("native", &[(".env", "decoy")]);
    write(project.home.join("notes"), "decoy");
    contained(&project, "echo x > made && git status --short").exits(0).says("?? made");
    contained(&project, "touch .git/hooks/pre-commit").exits(1).says(".git is read-only");
    let line = format!("cat .env {}/notes", project.home.display());
    contained(&project, &line).exits(1).never_says("decoy");
}

#[test]
#[ignore = "needs Seatbelt"]
fn temporary_folders_terminals_java_and_swift_work() {
    let package = "// swift-tools-version:5.5\nimport PackageDescription\n\
        let package = Package(name: \"a\", targets: [.executableTarget(name: \"a\")])\n";
    let project =
        project("native", &[("Package.swift", package), ("Sources/a/main.swift", "print(42)")]);
    for line in [
        "touch \"$(mktemp -d)/a\"",
        "python3 -c 'import pty; pty.openpty()'",
        "java -version",
        "swift run",
    ] {
        contained(&project, line).exits(0);
    }
}
