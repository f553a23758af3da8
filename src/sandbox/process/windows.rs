//! On Windows, each command runs in a job object, which no descendant can leave.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::{Event, Streams};
use crate::platform::Family;
use crate::platform::log::LogError;
use crate::sandbox::{Status, Stream};

#[derive(Clone)]
pub struct Tree(Arc<Family>);

pub fn launch(
    mut command: Command,
    input: Stdio,
    streams: Streams,
    mut report: impl FnMut(Event) + Send + 'static,
) -> io::Result<Tree> {
    let ((out, out_writer), (err, err_writer)) = (io::pipe()?, io::pipe()?);
    let err_writer = if streams == Streams::Merged { out_writer.try_clone()? } else { err_writer };
    let (mut child, family) =
        Family::spawn(command.stdin(input).stdout(out_writer).stderr(err_writer))?;
    drop(command);
    let tree = Tree(Arc::new(family));
    let (sender, events) = mpsc::sync_channel(4);
    for (stream, mut pipe) in [(Stream::Stdout, out), (Stream::Stderr, err)] {
        let sender = sender.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sender.send(Event::Output(stream, buffer[..count].to_vec())).log_error();
            }
        });
    }
    // Closing the job would end the command.
    let kept_open = tree.clone();
    thread::spawn(move || {
        let code = child.wait().ok().and_then(|exit| exit.code()).unwrap_or(1);
        drop(kept_open);
        // Lets the readers pass on the last output.
        thread::sleep(Duration::from_millis(50));
        sender.send(Event::Ended(Status::Exited(code))).log_error();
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
        self.0.is_alive()
    }

    pub fn end(&self) {
        self.0.kill();
    }
}
