use super::*;

#[test]
fn predictions_are_patches_against_the_base_commit_and_a_run_can_go_on() {
    let upstream = Scratch::repository(&[("calc.py", "def add(a, b):\r\n    return a - b\r\n")]);
    let base = upstream.git(&["rev-parse", "HEAD"]).trim().to_owned();
    upstream.write("later.txt", "the answer");
    upstream.git(&["add", "."]);
    upstream.git(&["commit", "-qm", "The later fix"]);
    let turns = vec![
        Turn::call("run_command", json!({"command": "git log --all --oneline"})),
        edit("calc.py", "a - b", "a + b"),
        Turn::call("write_file", json!({"path": "docs/año 1.txt", "content": "new"})),
        Turn::text("Fixed."),
        Turn::text("I cannot."),
    ];
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = Scratch::new(&[]).with_env(model.env());
    project.git(&["clone", "-q", upstream.root.to_str().unwrap(), "repos/acme__calc"]);
    let task = |id: &str, repo: &str| {
        json!({"instance_id": id, "repo": repo, "base_commit": base, "patch": "GOLD",
            "problem_statement": "add in calc.py subtracts", "hints_text": "GOLD"})
    };
    let tasks = [task("one", "acme/calc"), task("lost", "acme/absent"), task("two", "acme/calc")];
    project.write("tasks.jsonl", tasks.each_ref().map(|task| format!("{task}\n")).concat());
    project.write("tasks.json", format!("{:#}", json!(tasks)));

    let swe =
        |flags: &[&str]| project.run(&[&["bench", "swe", "--repos", "repos"], flags].concat());
    swe(&["tasks.jsonl", "--task", "one"]).exits(0).says("one: 2 files changed");
    swe(&["tasks.json"]).exits(1).says("lost: cannot check out acme/absent");
    let written = project.read("predictions.jsonl");
    let lines: Vec<Value> = written.lines().map(|line| line.parse().unwrap()).collect();
    let name = "snapcontext-gpt-6.2-sol";
    assert_eq!(
        lines[1..],
        [json!({"instance_id": "two", "model_name_or_path": name, "model_patch": ""})]
    );
    let sent = json!(model.requests()).to_string();
    assert!(sent.contains(" Start") && !sent.contains("later") && !sent.contains("GOLD"));

    upstream.git(&["checkout", "-q", &base]);
    upstream.write("fix.patch", lines[0]["model_patch"].as_str().unwrap());
    upstream.git(&["apply", "fix.patch"]);
    assert_eq!(upstream.read("calc.py"), "def add(a, b):\r\n    return a + b\r\n");
    assert_eq!(upstream.read("docs/año 1.txt"), "new");

    swe(&["tasks.json", "--output", "tasks.jsonl"]).exits(2).says("holds something else");
    project.write("bad.jsonl", task("x", "../escape").to_string());
    swe(&["bad.jsonl"]).exits(2).says("task 1: `repo` is not owner/name");
    let elsewhere = ["bench", "swe", "tasks.json", "--local", "--repos", "http://127.0.0.1:0"];
    project.run(&elsewhere).exits(2).says("--local rules out fetching");
}
