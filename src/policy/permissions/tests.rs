use super::*;

fn rules(rules: &[(Stance, &str, &str)]) -> Permissions {
    let rule = |&(action, tool, pattern)| Rule::new(action, tool, Some(pattern), None);
    Permissions::new(Path::new("/p"), rules.iter().map(rule).collect())
}

fn command(line: &str, reach: Reach) -> Effect {
    Effect::Command { line: line.into(), reach, reason: None, warning: None }
}

fn edit(path: &str, protected: bool) -> Effect {
    Effect::Edit { path: path.into(), diff: String::new(), protected }
}

fn outcome(permissions: &Permissions, effect: &Effect, mode: Mode) -> &'static str {
    let tool = if matches!(effect, Effect::Edit { .. }) { "write_file" } else { "run_command" };
    match permissions.decide(tool, effect, mode) {
        Ruling::Allow => "allow",
        Ruling::Ask { .. } => "ask",
        Ruling::Refuse(_) => "refuse",
    }
}

#[track_caller]
fn check(permissions: &Permissions, reach: Reach, expected: &str, lines: &[&str]) {
    for line in lines {
        assert_eq!(
            outcome(permissions, &command(line, reach), Mode::AcceptEdits),
            expected,
            "{line}"
        );
    }
}

fn offer(tool: &str, effect: &Effect) -> Vec<Rule> {
    match rules(&[]).decide(tool, effect, Mode::ConfirmEdits) {
        Ruling::Ask { always, .. } => always,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_mode_has_its_defaults() {
    for (effect, expected) in [
        (command("ls", Reach::Direct), ["allow", "allow", "allow"]),
        (command("make", Reach::Contained), ["refuse", "allow", "allow"]),
        (command("make", Reach::Network), ["refuse", "ask", "ask"]),
        (command("make", Reach::Host), ["refuse", "ask", "ask"]),
        (edit("a", false), ["refuse", "ask", "allow"]),
        (edit(".git/config", true), ["refuse", "ask", "ask"]),
        (Effect::Other { summary: String::new() }, ["refuse", "ask", "ask"]),
    ] {
        let modes = [Mode::ReadOnly, Mode::ConfirmEdits, Mode::AcceptEdits];
        assert_eq!(modes.map(|mode| outcome(&rules(&[]), &effect, mode)), expected, "{effect:?}");
    }
}

#[test]
fn an_allow_rule_covers_no_chained_command() {
    let allowed = rules(&[(Stance::Allow, "run_command", "git push")]);
    check(
        &allowed,
        Reach::Host,
        "allow",
        &["git push", "git 'push' origin main 2>&1", "git push; git push"],
    );
    check(
        &allowed,
        Reach::Host,
        "ask",
        &[
            "git push && x",
            "git push; x",
            "git push\nx",
            "git push | x",
            "git push & x",
            "git push $(x)",
            "git push > a",
            "git pushy",
            "git -c a=b push",
            "A=1 git push",
            "./git push",
            "git push --receive-pack=x",
            "git",
        ],
    );
}

#[test]
fn a_blanket_rule_lets_nothing_out() {
    let allowed = rules(&[(Stance::Allow, "*", "*")]);
    check(&allowed, Reach::Host, "ask", &["make"]);
    check(&allowed, Reach::Network, "ask", &["make"]);
    assert_eq!(outcome(&allowed, &edit(".git/hooks/a", true), Mode::AcceptEdits), "ask");
}

#[test]
fn deny_wins_and_catches_any_part_of_a_line() {
    let denied =
        rules(&[(Stance::Allow, "run_command", "git"), (Stance::Deny, "run_command", "git push")]);
    check(
        &denied,
        Reach::Contained,
        "refuse",
        &[
            "git push",
            "ls && git push -f",
            "echo $(git push)",
            "(git push)",
            "A=1 /usr/bin/git \"push\"",
            "git -C . push",
            "timeout 5 git push",
            "bash -lc 'ls; git push'",
            "git pu\\\nsh",
            "if x; then git push; fi",
            "git push; (",
        ],
    );
    check(
        &denied,
        Reach::Contained,
        "allow",
        &["git stash push", "echo git push", "git commit -m 'git push'"],
    );
}

#[test]
fn a_rule_on_a_path_holds_for_every_tool_that_edits() {
    let permissions =
        rules(&[(Stance::Deny, "edit_file", "db/"), (Stance::Ask, "edit_file", "*.lock")]);
    let judge = |path| outcome(&permissions, &edit(path, false), Mode::AcceptEdits);
    assert_eq!(["db/a/b.sql", "x/Cargo.lock", "dbx/a"].map(judge), ["refuse", "ask", "allow"]);
}

#[test]
fn always_saves_a_narrow_rule() {
    let saved = |line, reach| {
        Permissions::new(Path::new("/p"), offer("run_command", &command(line, reach)))
    };
    let install = saved("pip install rich", Reach::Network);
    check(&install, Reach::Network, "allow", &["pip install httpx"]);
    check(&install, Reach::Network, "ask", &["pip uninstall rich"]);
    check(&install, Reach::Host, "ask", &["pip install rich"]);
    for start in [
        ".venv/bin/pip install",
        "/usr/bin/pip3.12 install",
        ".venv/bin/python -m pip install",
        "uv pip install",
        "npm i",
    ] {
        let install = saved(format!("{start} rich").leak(), Reach::Network);
        check(&install, Reach::Network, "allow", &[&format!("{start} httpx 'a>=2'")]);
        check(&install, Reach::Network, "ask", &["other/pip install rich", ".venv/bin/python x"]);
    }
    let script = saved("python3 'a b.py' && git push", Reach::Host);
    check(&script, Reach::Host, "allow", &["python3 \"a b.py\"", "git push origin"]);
    check(&script, Reach::Host, "ask", &["python3 other.py", "python3 'a b.py' --more"]);
    assert_eq!(offer("run_command", &command("make $(x)", Reach::Host)), []);

    let for_file = offer("write_file", &edit("[id].ts", false));
    let judge = |root: &str, path| {
        outcome(
            &Permissions::new(Path::new(root), for_file.clone()),
            &edit(path, false),
            Mode::ConfirmEdits,
        )
    };
    assert_eq!(
        [judge("/p", "[id].ts"), judge("/p", "a/[id].ts"), judge("/q", "[id].ts")],
        ["allow", "ask", "ask"]
    );
}
