//! A thread that confines itself once and then starts commands, which inherit its bounds. The
//! supervisor's main thread keeps the right to cover a secret that appears later.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::confine::Network;
use super::fence::Fence;
use super::{Commands, Running, calls, confine, hard_links, reply, send_output, steward, written};
use crate::sandbox::enclosure::Launch;
use crate::sandbox::process::{self, Event};
use crate::sandbox::protocol::Reply;

enum Order {
    Launch(u64, Launch),
    /// Goes through the same queue, so that it cannot overtake the launch.
    Stop(u64),
}

#[derive(Clone)]
pub(super) enum Bounds {
    /// Among mounts, with the places that may be written.
    Mounted(Vec<PathBuf>),
    Fenced(Arc<Fence>, Network),
}

pub(super) struct Launcher(mpsc::Sender<Order>);

impl Launcher {
    pub fn start(commands: Commands, bounds: Bounds) -> Result<Self> {
        let (sender, orders) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut confined = None;
            // Files are stamped by a coarser clock.
            let began = SystemTime::now() - Duration::from_millis(10);
            for order in orders {
                match order {
                    Order::Launch(id, launch) => {
                        let confined =
                            confined.get_or_insert_with(|| confine_and_watch(&bounds, began));
                        let started = match confined {
                            Ok(()) => start(id, launch, &commands).map_err(|it| it.to_string()),
                            Err(error) => Err(format!("{error:#}")),
                        };
                        if let Err(error) = started {
                            reply(id, &Reply::Done(Err(error)), &[]);
                        }
                    }
                    Order::Stop(id) => stop(id, &commands),
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub fn launch(&self, id: u64, launch: Launch) -> Result<()> {
        self.0.send(Order::Launch(id, launch)).ok().context("its launcher has stopped")
    }

    pub fn stop(&self, id: u64) {
        let _ = self.0.send(Order::Stop(id));
    }
}

fn confine_and_watch(bounds: &Bounds, began: SystemTime) -> Result<()> {
    let (sender, listeners) = mpsc::channel::<calls::Listener>();
    let watched = bounds.clone();
    let judge = move |call: &calls::Call| {
        written::note(call);
        match &watched {
            Bounds::Mounted(_) => hard_links::judge(call, began),
            Bounds::Fenced(fence, _) => steward::judge(fence, call, began),
        }
    };
    // Started first, or its own calls would be held.
    thread::Builder::new().spawn(move || listeners.iter().for_each(|it| it.serve(&judge)))?;
    let listener = match bounds {
        Bounds::Mounted(writable) => {
            confine::this_thread(writable)?;
            // It fails on an old kernel, and where another program already holds calls.
            let Ok(listener) = calls::hold(&[hard_links::CALLS, written::CALLS].concat()) else {
                return Ok(());
            };
            listener
        }
        Bounds::Fenced(fence, network) => {
            confine::this_thread_within(fence, *network)?;
            calls::hold(&[hard_links::CALLS, written::CALLS, steward::CALLS].concat())?
        }
    };
    sender.send(listener).ok().context("its watcher has stopped")
}

fn start(id: u64, launch: Launch, commands: &Commands) -> std::io::Result<()> {
    let mut command = process::shell_command(&launch.line);
    command.current_dir(launch.cwd).env_clear().envs(launch.variables);
    let stopping = Arc::new(Mutex::new(()));
    let stopped = stopping.clone();
    // Locked first, or the watchdog could take the new keeper for an orphan.
    let mut commands = commands.lock();
    // Held so that no output overtakes the answer: the host reads none until it has that.
    let _host = std::io::stdout().lock();
    let tree =
        process::launch(command, std::process::Stdio::null(), launch.streams, move |event| {
            match event {
                Event::Output(stream, bytes) => send_output(id, stream, &bytes),
                Event::Ended(status) => {
                    drop(stopped.lock());
                    reply(id, &Reply::Ended(status), &[]);
                }
            }
        })?;
    commands.insert(id, Running { tree, stopping });
    reply(id, &Reply::Done(Ok(Vec::new())), &[]);
    Ok(())
}

fn stop(id: u64, commands: &Commands) {
    let command = commands.lock().get(&id).cloned();
    if let Some(Running { tree, stopping }) = command {
        let _stopping = stopping.lock();
        tree.end();
    }
}
