//! Runs one hook, on the host and without the keys of model providers.

use std::io::{self, Seek, Write};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Fields;
use crate::hooks::{Event, Hook, Reply};
use crate::sandbox::{Capture, Status, Stream};
use crate::session::Session;

/// A reply may hold a whole file in each of its three spellings.
const LARGEST_REPLY: usize = 64 << 20;
/// What `session_end` gets after Ctrl-C.
const TIME_TO_PART: Duration = Duration::from_secs(2);

/// `Err` says how the hook failed.
pub(super) async fn run(
    session: &Session,
    hook: &Hook,
    event: Event,
    payload: &Fields,
) -> Result<Reply, String> {
    if hook.origin.is_the_projects && !session.extensions().project.trusts_extensions() {
        return Err("the project's hooks or plugins have changed since they were trusted; \
                    run `snapcontext trust` and start again"
            .into());
    }
    let (timeout, cancel) = match event == Event::SessionEnd && session.turn.cancel.is_cancelled() {
        true => (hook.timeout.min(TIME_TO_PART), CancellationToken::new()),
        false => (hook.timeout, session.turn.cancel.clone()),
    };
    let input = as_file(payload).map_err(|error| format!("its input cannot be stored: {error}"))?;
    let started =
        session.conversation.sandbox.start_fed(hook.command(&session.project.root), input);
    let (mut stdout, mut stderr) = (Vec::new(), Capture::default());
    let keep = |stream, bytes: &[u8]| match stream {
        Stream::Stdout if stdout.len() > LARGEST_REPLY => {}
        Stream::Stdout => stdout.extend_from_slice(bytes),
        Stream::Stderr => stderr.push(bytes),
    };
    let finished = started.map_err(|error| error.to_string())?.finish(timeout, &cancel, keep).await;
    let finished = finished.map_err(|error| error.to_string())?;
    if session.project.settings.run.debug {
        let (program, millis) = (&hook.program, finished.duration.as_millis());
        session.notify(format!("{event} hook `{program}`: {}, {millis} ms", finished.status));
    }
    match finished.status {
        Status::TimedOut => Err(format!("timed out after {} s", timeout.as_secs_f64())),
        _ if stdout.len() > LARGEST_REPLY => Err("it printed more than 64 MiB".into()),
        status => Reply::read(event, status, &String::from_utf8_lossy(&stdout), &stderr.finish().0),
    }
}

/// Unlike a pipe, a file needs no reader, whatever its size.
fn as_file(payload: &Fields) -> io::Result<std::fs::File> {
    let (mut file, mut line) = (tempfile::tempfile()?, serde_json::to_vec(payload)?);
    line.push(b'\n');
    file.write_all(&line)?;
    file.rewind().map(|()| file)
}
