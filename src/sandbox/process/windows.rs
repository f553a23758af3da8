//! On Windows, `taskkill /T` ends the tree. It misses a process whose parent has exited.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::windows::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::{Event, Streams};
use crate::sandbox::{Status, Stream};

#[derive(Clone)]
pub struct Tree {
    id: u32,
    alive: Arc<AtomicBool>,
}

pub fn launch_with_input(
    mut command: Command,
    input: Stdio,
    streams: Streams,
    mut report: impl FnMut(Event) + Send + 'static,
) -> io::Result<Tree> {
    let ((out, out_writer), (err, err_writer)) = (io::pipe()?, io::pipe()?);
    let err_writer = if streams == Streams::Merged { out_writer.try_clone()? } else { err_writer };
    let mut child = command.stdin(input).stdout(out_writer).stderr(err_writer).spawn()?;
    drop(command);
    let tree = Tree { id: child.id(), alive: Arc::new(AtomicBool::new(true)) };
    let (sender, events) = mpsc::sync_channel(4);
    for (stream, mut pipe) in [(Stream::Stdout, out), (Stream::Stderr, err)] {
        let sender = sender.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                let _ = sender.send(Event::Output(stream, buffer[..count].to_vec()));
            }
        });
    }
    let alive = tree.alive.clone();
    thread::spawn(move || {
        let code = child.wait().ok().and_then(|exit| exit.code()).unwrap_or(1);
        alive.store(false, Ordering::Relaxed);
        // Lets the readers pass on the last output.
        thread::sleep(Duration::from_millis(50));
        let _ = sender.send(Event::Ended(Status::Exited(code)));
    });
    thread::spawn(move || {
        for event in events {
            let is_last = matches!(event, Event::Ended(_));
            report(event);
            if is_last {
                break;
            }
        }
    });
    Ok(tree)
}

impl Tree {
    pub fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Relaxed)
    }

    pub fn end(&self) {
        if self.is_alive() {
            let id = self.id.to_string();
            let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &id]).output();
        }
    }
}

/// Like an inode number, this survives a rename and changes when the file is replaced.
pub fn inode(found: &Metadata) -> u64 {
    found.creation_time()
}

/// Docker Desktop maps the container's root to the Windows user.
pub fn user_and_group() -> (u32, u32) {
    (0, 0)
}

pub fn other_groups() -> Vec<String> {
    Vec::new()
}
