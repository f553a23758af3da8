//! `--provider xpu`, with a made-up device tree and the real CPU build of llama.cpp's server.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use snapcontext::testing::config::ModelSettings;
use snapcontext::testing::provider;
use snapcontext::testing::provider::{Message, Request};

use super::*;
use crate::support::eventually;

const B580: &str = "0xe20b";
const CPU_BUILD: &str = "  BLAS: MKL (0 MiB, 0 MiB free)";
const GPU_BUILD: &str = "  Vulkan0: Intel(R) UHD Graphics 770 (ADL-S GT1) (9000 MiB, 9000 MiB free)
  Vulkan1: NVIDIA GeForce GTX 1650 (4096 MiB, 4000 MiB free)
  Vulkan2: Intel(R) Arc(TM) B580 Graphics (12118 MiB, 11316 MiB free)";

fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A machine with one graphics card, as sysfs shows it.
fn machine(vendor: &str, id: &str, driver: Option<&str>) -> Scratch {
    let project = Scratch::new(NOTES).with_env([("LLAMA_ARG_THREADS", "1")]);
    let root = project.home.join("system");
    let device = root.join("sys/bus/pci/devices/0000:03:00.0");
    for (name, value) in [("vendor", vendor), ("device", id), ("class", "0x030000")] {
        put(&device.join(name), format!("{value}\n"));
    }
    if let Some(driver) = driver {
        symlink(format!("../../drivers/{driver}"), device.join("driver")).unwrap();
        put(&root.join("sys/class/drm/card1/dev"), "226:1\n");
        symlink(&device, root.join("sys/class/drm/card1/device")).unwrap();
        put(&device.join("drm/renderD128/dev"), "226:128\n");
        put(&root.join("dev/dri/renderD128"), "");
    }
    put(&root.join("usr/share/vulkan/icd.d/intel_icd.x86_64.json"), "{}");
    project
}

/// A `llama-server` that lists these devices, notes each start, and then runs `rest`.
fn server_script(folder: &Path, devices: Option<&str>, rest: &str) -> PathBuf {
    let (program, log) = (folder.join("llama-server"), folder.join("starts"));
    let listing = devices.map(|lines| format!("echo 'Available devices:\n{lines}'; exit"));
    let script = format!(
        "#!/bin/sh\nif [ \"$1\" = --list-devices ]; then :; {}\nelse echo \"$$ $*\" >>{}; fi\n{rest}\n",
        listing.unwrap_or_default(),
        log.display()
    );
    put(&program, script);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    program
}

fn install(project: &Scratch, devices: Option<&str>, rest: &str) {
    project.configure(json!({"xpu": {"server": server_script(&project.home, devices, rest)}}));
}

fn real_server() -> String {
    format!("exec {} \"$@\"", env::var("SNAPCONTEXT_TEST_LLAMA_SERVER").unwrap())
}

fn tiny_model(folder: &Path) -> String {
    put(&folder.join("tiny.gguf"), tiny_model::bytes());
    folder.join("tiny.gguf").display().to_string()
}

/// The process and the arguments of each start.
fn starts(folder: &Path) -> Vec<(Pid, String)> {
    let log = fs::read_to_string(folder.join("starts")).unwrap_or_default();
    let lines = log.lines().filter_map(|line| line.split_once(' '));
    lines.map(|(id, rest)| (Pid::from_raw(id.parse().unwrap()).unwrap(), rest.into())).collect()
}

fn has_ended(process: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid()));
    !status.is_ok_and(|status| !status.contains(") Z "))
}

fn doctor(project: &Scratch) -> String {
    let report = project.run(&["doctor", "--json", "--sandbox-backend", "native"]).json();
    let check = report["checks"].as_array().unwrap().iter().find(|it| it["name"] == "intel gpu");
    check.map(Value::to_string).unwrap_or_default()
}

#[test]
fn doctor_names_the_card_and_the_command_for_each_missing_piece() {
    let project = machine("0x8086", B580, Some("xe"));
    let expect = |project: &Scratch, words: &[&str]| {
        let said = doctor(project);
        assert!(words.iter().all(|word| said.contains(word)), "{said}");
    };
    project.configure(json!({"xpu": {"server": project.home.join("absent")}}));
    expect(&project, &["Intel Arc B580 (B-series)", "--provider xpu", "conda install"]);
    install(&project, Some(GPU_BUILD), "");
    expect(&project, &["B580 Graphics is ready as Vulkan2", "--provider xpu"]);
    install(&project, Some(CPU_BUILD), "");
    expect(&project, &["not built for it", "conda install"]);
    let root = project.home.join("system");
    fs::remove_dir_all(root.join("usr")).unwrap();
    put(&root.join("etc/os-release"), "ID=rocky\nID_LIKE=\"rhel fedora\"\n");
    expect(&project, &["sudo dnf install mesa-vulkan-drivers"]);
    fs::remove_dir_all(root.join("dev")).unwrap();
    expect(&project, &["/dev/dri/renderD128 is missing"]);

    let too_new = machine("0x8086", "0xe212", None);
    install(&too_new, Some(CPU_BUILD), "");
    expect(&too_new, &["Intel Arc B-series", "Linux 6.12"]);
    too_new.run(&["doctor", "--provider", "xpu"]).says("xpu/Qwen/Qwen3-8B-GGUF:Q4_K_M");
    assert!(starts(&too_new.home).is_empty());

    assert_eq!(doctor(&machine("0x8086", "0x4680", Some("i915"))), "");
    assert_eq!(doctor(&machine("0x1002", B580, Some("amdgpu"))), "");
}

#[test]
fn a_repository_is_taken_at_four_bits_and_the_cpu_is_the_announced_last_resort() {
    let project = machine("0x8086", B580, Some("xe"));
    install(&project, Some(GPU_BUILD), "echo 'error: out of memory' >&2; exit 1");
    let ran = ask(&project, &["--provider", "xpu", "--xpu-model", "Qwen/Qwen3.5-35B-A3B"]);
    ran.exits(3).says("falling back to the CPU").says("out of memory").says("downloads it");
    let [(_, on_gpu), (_, on_cpu)] = &starts(&project.home)[..] else { panic!() };
    assert!(on_gpu.starts_with("--hf-repo Qwen/Qwen3.5-35B-A3B-GGUF:Q4_K_M "), "{on_gpu}");
    assert!(on_gpu.contains("--device Vulkan2") && on_gpu.contains("--host 127.0.0.1"));
    assert!(on_cpu.contains("--device none") && !on_cpu.contains("--offline"));

    let server = project.home.join("llama-server");
    let xpu =
        json!({"server": server, "model": "a/b-GGUF", "low_bit": "sym_int8", "device": "cpu"});
    project.configure(json!({"provider": "xpu", "xpu": xpu}));
    ask(&project, &["--local"]).exits(3).says("downloads nothing").never_says("falling back");
    let (_, last) = starts(&project.home).pop().unwrap();
    assert!(last.starts_with("--hf-repo a/b-GGUF:Q8_0 ") && last.ends_with("--offline"), "{last}");

    ask(&project, &["--xpu-model", "models/gone.gguf"]).exits(2).says("neither a file nor");
    ask(&project, &["--xpu-temperature", "9"]).exits(2).says("from 0 to 2");
    project.configure(json!({"xpu": {"server": server, "device": "Vulkan7"}}));
    ask(&project, &["--provider", "xpu"]).exits(2).says("choose one of Vulkan0, Vulkan1");
}

#[test]
fn a_running_server_is_attached_to() {
    let running = Server::start(Kind::LlamaCpp, &[Served::new("Qwen3-8B.gguf", 8.0)], &[]);
    let project = beside(&[&running]);
    install(&project, Some(GPU_BUILD), "exit 1");
    let flags = ["--provider", "xpu", "--xpu-max-tokens", "77", "--xpu-temperature", "0.25"];
    ask(&project, &flags).exits(0).says("using the server that is running");
    let request = &running.received("/chat")[0];
    assert_eq!((&request["max_tokens"], &request["temperature"]), (&json!(77), &json!(0.25)));
    ask(&project, &["--xpu-model", "Qwen/Qwen3-8B"]).exits(0);
    assert!(starts(&project.home).is_empty());
    ask(&project, &["--xpu-model", "another/model"]).exits(3);

    let address = format!("http://127.0.0.1:{}", running.port);
    ask(&Scratch::new(NOTES).with_env([("XPU_BASE_URL", address)]), &flags).exits(0);
}

#[test]
fn the_server_dies_with_us() {
    for signal in [Signal::INT, Signal::KILL] {
        let project = machine("0x8086", B580, Some("xe"));
        install(&project, Some(GPU_BUILD), "exec sleep 600");
        let mut command = project.command(&["say ok", "--provider", "xpu"]);
        let mut run = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        eventually(|| !starts(&project.home).is_empty());
        kill_process(Pid::from_child(&run), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), (signal == Signal::INT).then_some(130));
        eventually(|| has_ended(starts(&project.home)[0].0));
    }
}

#[test]
#[ignore = "needs llama.cpp"]
fn the_real_server_is_started_held_to_a_schema_and_stopped() {
    let project = machine("0x8086", B580, Some("xe"));
    install(&project, None, &real_server());
    let model = tiny_model(&project.home);
    let flags = ["--provider", "xpu", "--xpu-model", &model, "--xpu-temperature", "0"];
    let ran = ask(&project, &flags).exits(0).says("falling back to the CPU").says("B580");
    assert_eq!(ran.says("xpu/tiny").stdout, "ok\n");
    assert!(has_ended(starts(&project.home)[0].0));

    let cut_short = [&flags[..], &["--xpu-max-tokens", "5", "--max-steps", "1", "--json"]].concat();
    assert_eq!(ask(&project, &cut_short).exits(1).json()["usage"]["output"], 5);
    put(model.as_ref(), "not a model");
    ask(&project, &flags).exits(3).says("cannot serve tiny").says("invalid magic");
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn the_real_server_is_shared_guarded_and_restarted() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let rest = format!("export LLAMA_ARG_THREADS=1; {}", real_server());
    let xpu = json!({"server": server_script(folder, None, &rest), "model": tiny_model(folder),
        "device": "cpu", "max_tokens": 4});
    let settings: ModelSettings =
        serde_json::from_value(json!({"provider": "xpu", "xpu": xpu})).unwrap();
    assert_eq!(env::var("LLAMA_ARG_PORT").as_deref(), Ok("0"), "or it could find another server");
    let (first, second) = (provider::connect(&settings).await, provider::connect(&settings).await);
    let (first, second) = (first.unwrap(), second.unwrap());
    let [(_, arguments)] = &starts(folder)[..] else { panic!("{:?}", starts(folder)) };
    let port = arguments.split(' ').skip_while(|word| *word != "--port").nth(1).unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let keyless = client.post(format!("http://127.0.0.1:{port}/v1/chat/completions")).body("{}");
    assert_eq!(keyless.send().await.unwrap().status(), 401);

    let messages = [Message::User(vec!["hello".into()])];
    let request = Request { system: "", tools: &[], messages: &messages };
    drop(second);
    for deaths in 1..=4 {
        let (process, _) = starts(folder).pop().unwrap();
        kill_process(process, Signal::KILL).unwrap();
        eventually(|| has_ended(process));
        match first.reply(request, &|_| {}).await {
            Ok(_) => assert!(deaths < 4 && starts(folder).len() == deaths + 1),
            Err(error) => {
                assert!(deaths == 4 && error.to_string().contains("keeps stopping"), "{error}")
            }
        }
    }
}
