//! Real clients: the protocol's own Python library, Neovim, and VS Code as code-server.

use std::path::Path;

use serde_json::json;

use super::{FILES, RIGHT, WRONG, mend, scripted, uri};
use crate::support::model::Turn;
use crate::support::{Ran, Scratch, ci_tool, in_checkout};

const BINARY: &str = env!("CARGO_BIN_EXE_snapcontext");

#[test]
#[ignore = "needs the Python ACP client"]
fn the_official_python_client_completes_an_edit_with_a_permission_request() {
    let (project, _model) = scripted(vec![mend(), Turn::text("It adds now.")]);
    let mut client = project.program(ci_tool("acp/bin/python"));
    client.arg(in_checkout("tests/it/editors/acp_client.py")).args([BINARY, "make add add"]);
    let seen = Ran::from(client.output().unwrap()).exits(0).never_says("Traceback").json();
    assert_eq!(seen["stop_reason"], "end_turn");
    assert_eq!(seen["asked"], json!([{"on_disk": WRONG, "proposed": RIGHT}]));
    assert!(seen["said"].as_str().unwrap().starts_with("It adds now."), "{seen}");
    assert_eq!(project.read("calc.py"), RIGHT);
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_gets_a_definition() {
    let project = Scratch::repository(FILES).with_env([("SERVER", BINARY)]);
    let mut neovim = project.program("nvim");
    neovim.args(["--headless", "--clean", "main.py", "-S"]);
    neovim.arg(in_checkout("tests/it/editors/definition.lua"));
    let found = Ran::from(neovim.output().unwrap()).exits(0).json();
    assert_eq!(found, json!({"uri": uri(&project, "calc.py"), "line": 1, "word": "add"}));
}

fn pack(project: &Scratch) -> std::path::PathBuf {
    let mut packer = project.program("python3");
    packer.arg(in_checkout("editors/vscode/pack.py")).arg(&project.home);
    Ran::from(packer.output().unwrap()).exits(0).stdout.trim().into()
}

#[test]
#[ignore = "needs Python 3.11"]
fn the_packed_extension_has_the_crates_version_and_every_file_that_it_loads() {
    let project = Scratch::new(&[]);
    let mut archive = zip::ZipArchive::new(std::fs::File::open(pack(&project)).unwrap()).unwrap();
    let mut read = |name: &str| {
        let file = archive.by_name(&format!("extension/{}", name.trim_start_matches("./")));
        std::io::read_to_string(file.unwrap()).unwrap()
    };
    let manifest: serde_json::Value = serde_json::from_str(&read("package.json")).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
    let main = read(manifest["main"].as_str().unwrap());
    for required in main.split("require(\"./").skip(1) {
        assert!(read(required.split('"').next().unwrap()).contains("module.exports"));
    }
    for command in manifest["contributes"]["commands"].as_array().unwrap() {
        let name = command["command"].as_str().unwrap().trim_start_matches("snapcontext.");
        assert!(main.contains(&format!("    {name}: ")), "{name} is not registered");
    }
}

#[test]
#[ignore = "needs code-server and Chromium"]
fn slow_the_extension_edits_reviews_and_reverts_in_code_server() {
    let (project, model) = scripted(vec![mend(), Turn::text("It adds now.")]);
    let mut driver = project.program(ci_tool("code-server/driver/bin/python"));
    driver.arg(in_checkout("tests/it/editors/code_server.py"));
    driver.args([&ci_tool("code-server/bin"), &pack(&project), Path::new(BINARY)]);
    Ran::from(driver.output().unwrap()).exits(0).says("every step was seen");
    assert!(model.requests()[0].to_string().contains("The user attached main.py"));
}
