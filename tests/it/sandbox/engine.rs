//! What only Docker has: an engine that can stop, containers that can die, and images.

use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::*;

#[track_caller]
fn docker(arguments: &[&str]) -> String {
    Ran::from(Command::new("docker").args(arguments).output().unwrap()).exits(0).stdout
}

pub(super) fn containers_of(root: &Path) -> Vec<String> {
    let mounting = format!("volume={}", root.display());
    docker(&["ps", "--all", "--quiet", "--filter", &mounting]).lines().map(String::from).collect()
}

/// Stands between us and the engine, so that the engine can be "stopped" for this test alone.
#[derive(Clone)]
struct Proxy {
    socket: PathBuf,
    /// `None` once it has stopped.
    connections: Arc<Mutex<Option<Vec<UnixStream>>>>,
}

impl Proxy {
    fn start(socket: PathBuf) -> Self {
        let listener = UnixListener::bind(&socket).unwrap();
        let proxy = Self { socket, connections: Arc::new(Mutex::new(Some(Vec::new()))) };
        let connections = proxy.connections.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let Some(open) = &mut *connections.lock().unwrap() else { return };
                let engine = UnixStream::connect("/var/run/docker.sock").unwrap();
                for (from, to) in [(&caller, &engine), (&engine, &caller)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || {
                        let _ = std::io::copy(&mut from, &mut to);
                        to.shutdown(Shutdown::Write)
                    });
                }
                open.extend([caller, engine]);
            }
        });
        proxy
    }

    fn stop(&self) {
        fs::remove_file(&self.socket).unwrap();
        let open = self.connections.lock().unwrap().take().unwrap();
        open.iter().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }
}

#[test]
#[ignore = "needs Docker and user namespaces"]
fn with_the_engine_stopped_mid_run_nothing_runs_on_the_host() {
    for (backend, second) in [("docker", "no sandbox is available"), ("auto", "in-namespaces")] {
        let project = project(backend, &[]);
        let proxy = Proxy::start(project.root.with_file_name("proxy.sock"));
        let project =
            project.with_env([("DOCKER_HOST", format!("unix://{}", proxy.socket.display()))]);
        let turns = vec![
            call("test -e /.snapcontext-supervisor && echo in-docker"),
            call("touch ../escaped; test -e /.snapcontext-supervisor || echo in-namespaces"),
        ];
        let results = agent_with(&project, &[], turns, move |call| {
            if call == 1 {
                proxy.stop();
            }
        });
        assert_all_say(&results, &["in-docker", second]);
        assert!(!project.root.with_file_name("escaped").exists());
        eventually(|| containers_of(&project.root).is_empty());
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_container_that_dies_is_recreated() {
    let project = project("docker", &[]);
    let root = project.root.clone();
    let kill = move |call| {
        if call == 1 {
            docker(&["rm", "--force", &containers_of(&root)[0]]);
        }
    };
    let results = agent_with(&project, &[], vec![call("touch a"), call("touch b")], kill);
    assert_all_say(&results, &["[exit code 0]", "[exit code 0]"]);

    let mut run = started(&project, &[], "echo ready; sleep 60");
    eventually(|| containers_of(&project.root).len() == 1);
    docker(&["rm", "--force", &containers_of(&project.root)[0]]);
    assert_eq!(run.wait().unwrap().code(), Some(1));
}

#[test]
#[ignore = "needs Docker"]
fn only_containers_whose_owner_is_dead_are_collected() {
    let project = project("docker", &[]);
    let mut run = started(&project, &[], "echo ready; sleep 60");
    let living = containers_of(&project.root).remove(0);
    let facts = docker(&[
        "inspect",
        "--format",
        "{{.Image}}\n{{index .Config.Labels \"snapcontext.owner\"}}",
        &living,
    ]);
    let (image, owner) = facts.trim().split_once('\n').unwrap();
    let create =
        |label: &str| docker(&["create", "--label", label, image, "/none"]).trim().to_owned();
    // The same process number with another time of birth.
    let (stray, foreign) = (create(&format!("snapcontext.owner={owner}1")), create("other=1"));
    contained(&project, "true").exits(0);
    let exists =
        |id: &str| !docker(&["ps", "--all", "--quiet", "--filter", &format!("id={id}")]).is_empty();
    eventually(|| !exists(&stray));
    project.run(&["sandbox", "clean"]).exits(0);
    assert!(exists(&living) && exists(&foreign));
    docker(&["rm", &foreign]);
    signal(run.id().try_into().unwrap(), libc::SIGINT);
    run.wait().unwrap();

    project.run(&["sandbox", "run", "--sandbox-session", "--", "true"]).exits(0);
    contained(&project, "true").exits(0);
    eventually(|| containers_of(&project.root).len() == 1);
    fs::remove_dir_all(project.state().join("cache")).unwrap();
    contained(&project, "true").exits(0);
    eventually(|| containers_of(&project.root).is_empty());
}

#[test]
#[ignore = "needs Docker and busybox"]
fn a_configured_image_wins_and_is_as_closed() {
    let project = project("auto", &[(".env", "decoy")]).with_env([("OPENAI_API_KEY", "decoy")]);
    let (tree, image) = (project.root.with_file_name("image"), "snapcontext-test-busybox");
    fs::create_dir_all(tree.join("bin")).unwrap();
    fs::copy(installed("busybox/bin/busybox"), tree.join("bin/busybox")).unwrap();
    let import = format!(
        "for name in $(bin/busybox --list); do ln -s busybox bin/$name 2>/dev/null; done; tar c . | docker import - {image}"
    );
    Ran::from(project.program("sh").args(["-c", &import]).current_dir(tree).output().unwrap())
        .exits(0);

    let stored = project.home.join("stored");
    write(&stored, "shared");
    for package in ["node_modules/.pnpm/a", ".venv/lib/python3.12/site-packages/a"] {
        project.write(".venv/pyvenv.cfg", "");
        fs::create_dir_all(project.root.join(package)).unwrap();
        fs::hard_link(&stored, project.root.join(package).join("a")).unwrap();
        let line = format!("touch node_modules/cache && echo own > {package}/a");
        let ran = project.run(&["sandbox", "run", "--sandbox-image", image, "--", &line]);
        ran.exits(1).says("linked to a shared store").says("grant path --write");
    }
    assert_eq!(fs::read_to_string(stored).unwrap(), "shared");

    let (port, sleep) = (listener(), long_sleep());
    let flags = ["--sandbox-imagen", image, "--sandbox-setup", "ls /sys/class/net > /during-setup"];
    let turns = vec![
        call("ls -d /usr || echo no-host-toolchain; exit 4"),
        call("echo $(cat /during-setup) / $(ls /sys/class/net)."),
        call("cat .env; env; touch .git/hooks/x"),
        call(&format!("{sleep} & nc 127.0.0.1 {port}")),
    ];
    let results = agent(&project, &flags, turns);
    assert_all_say(
        &results,
        &["no-host-toolchain\n[exit code 4]", " lo / lo.", "Read-only", "refused"],
    );
    assert!(results[1].starts_with("eth") && !results[2].contains("decoy"));
    assert!(!results[0].contains("denied"), "what an image lacks is no denial");
    commands::check_timeout(&project, &flags[..2]);

    let project = project.with_env([("SNAPCONTEXT_SANDBOX_IMAGE", image)]);
    project.run(&["sandbox", "grant", "port", &port.to_string()]).exits(0);
    let session = |line: &str| project.run(&["sandbox", "run", "--sandbox-session", "--", line]);
    session(&format!("nc 127.0.0.1 {port} > /kept")).exits(0);
    session("cat /kept").says("greeting");
    project.run(&["sandbox", "clean"]).exits(0);
    eventually(|| containers_of(&project.root).is_empty() && processes_running(&sleep).is_empty());
    docker(&["rmi", image]);
}

/// A registry on loopback with one image, whose only layer takes `delay` to arrive.
fn registry(layer: Vec<u8>, delay: Duration) -> u16 {
    const TYPES: &str = "application/vnd.docker";
    let digest = |bytes: &[u8]| format!("sha256:{}", snapcontext::testing::platform::sha256(bytes));
    let describe = |kind: &str, bytes: &[u8]| json!({"mediaType": format!("{TYPES}.{kind}"), "size": bytes.len(), "digest": digest(bytes)});
    let files = json!({"type": "layers", "diff_ids": [digest(&layer)]});
    let config = json!({"os": "linux", "config": {}, "rootfs": files}).to_string().into_bytes();
    let manifest_type = format!("{TYPES}.distribution.manifest.v2+json");
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": manifest_type,
        "config": describe("container.image.v1+json", &config),
        "layers": [describe("image.rootfs.diff.tar.gzip", &layer)],
    });
    let manifest = manifest.to_string().into_bytes();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let length = std::io::Read::read(&mut caller, &mut request).unwrap_or(0);
            let request = String::from_utf8_lossy(&request[..length]);
            let blob = [&layer, &config].into_iter().find(|blob| request.contains(&digest(blob)));
            let body = blob.unwrap_or(&manifest);
            let head = format!(
                "HTTP/1.0 200 OK\r\nContent-Type: {manifest_type}\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = caller.write_all(head.as_bytes());
            for part in body.chunks(body.len().div_ceil(10)) {
                let _ = caller.write_all(part);
                thread::sleep(if *body == layer { delay / 10 } else { Duration::ZERO });
            }
        }
    });
    port
}

#[test]
#[ignore = "needs Docker and busybox"]
fn a_pull_shows_progress_outside_the_timeout() {
    let project = project("docker", &[]);
    let tree = project.root.with_file_name("image");
    write(tree.join("unique"), &fastrand::u64(..).to_string());
    fs::create_dir(tree.join("bin")).unwrap();
    fs::copy(installed("busybox/bin/busybox"), tree.join("bin/sh")).unwrap();
    let layer = project.program("tar").args(["c", "."]).current_dir(tree).output().unwrap().stdout;
    let image = format!("127.0.0.1:{}/snapcontext-test", registry(layer, Duration::from_secs(8)));
    let ran = project.run(&[
        "sandbox",
        "run",
        "--sandbox-image",
        &image,
        "--timeout",
        "5",
        "--",
        "echo inside",
    ]);
    ran.exits(0).says("pulling the image").says(" MB").says("inside");
    eventually(|| containers_of(&project.root).is_empty());
    docker(&["rmi", &image]);
}
