//! `benchmarks/harbor_agent.py` under the real Harbor, in Docker, on a task made here.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use super::*;

const BINARY: &str = env!("CARGO_BIN_EXE_snapcontext");
/// An image of this machine's own programs, so that nothing is pulled.
const MAKE_IMAGE: &str = r#"
    set -e
    programs=$(for name in sh bash cat chmod chown find grep id ls mkdir rm sleep tail tar tee; do
        type -P "$name"; done)
    libraries=$(ldd $programs "$1" | grep -o '/[^ :]*\.so[^ :]*' | sort -u)
    mkdir -p image/{app,tmp,usr/bin} && ln -s usr/bin image/bin && chmod 1777 image/tmp
    cp -L $programs image/usr/bin && cp -L --parents $libraries image
    echo 'The sky is green.' > image/app/notes.txt
    mkdir image/etc && echo 'root:x:0:0::/tmp:/bin/bash' > image/etc/passwd
    tar -C image -c . | docker import --change 'WORKDIR /app' --change 'ENV PATH=/usr/bin' - "$2"
"#;

fn only_folder(parent: &Path) -> PathBuf {
    let mut paths = fs::read_dir(parent).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.is_dir()).unwrap()
}

#[test]
#[ignore = "needs Harbor and Docker: .ci/slow harbor"]
fn slow_harbor_runs_a_task_and_gets_its_trajectory_and_cost() {
    let image = format!("snapcontext-harbor-test:{}", std::process::id());
    let verifier = "#!/bin/bash\ngrep -c blue /app/notes.txt > /logs/verifier/reward.txt\n";
    let project = Scratch::new(&[
        ("sky/instruction.md", "Correct the sky's colour in notes.txt."),
        ("sky/task.toml", &format!("[environment]\ndocker_image = \"{image}\"\n")),
        // The model is on this machine's loopback.
        ("sky/environment/docker-compose.yaml", "services:\n  main:\n    network_mode: host\n"),
        ("sky/tests/test.sh", verifier),
    ]);
    let mut making = project.program("bash");
    Ran::from(making.args(["-c", MAKE_IMAGE, "-", BINARY, &image]).output().unwrap()).exits(0);

    let look = Turn::call("run_command", json!({"command": "cat notes.txt"}));
    let server = ModelServer::start(Dialect::Anthropic, vec![look, recolour(), done()]);
    let tools = PathBuf::from(env::var("SNAPCONTEXT_TEST_HARBOR").unwrap());
    let mut harbor = project.program(tools.join("bin/harbor"));
    harbor.envs(server.env()).env("DOCKER_CONFIG", tools.join("docker"));
    harbor.env("HARBOR_TELEMETRY", "off").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    harbor.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/benchmarks"));
    harbor.env("PYTHONDONTWRITEBYTECODE", "1");
    harbor.args(["run", "--path", "sky", "--agent", "harbor_agent:SnapContext"]);
    harbor.args(["--model", "anthropic/claude-sonnet-5-6", "--ak", &format!("binary={BINARY}")]);
    let ran = Ran::from(harbor.args(["--ak", "flags=--max-cost 1"]).output().unwrap());
    project.program("docker").args(["rmi", &image]).output().unwrap();
    ran.exits(0);

    let trial = only_folder(&only_folder(&project.root.join("jobs")));
    let read = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(trial.join(name)).unwrap()).unwrap()
    };
    let result = read("result.json");
    assert_eq!(result["verifier_result"]["rewards"]["reward"], 1.0, "{result:#}");
    assert_eq!(result["agent_result"]["n_input_tokens"], 3 * ModelServer::USAGE.0);
    assert!(result["agent_result"]["cost_usd"].as_f64() > Some(0.0));
    let steps = read("agent/trajectory.json")["steps"].clone();
    assert!(steps[1]["observation"].to_string().contains("The sky is green."), "{steps:#}");
    assert_eq!(steps[2]["tool_calls"][0]["function_name"], "edit_file");
    assert_eq!(steps[3]["message"], "All done.");
}
