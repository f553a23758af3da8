//! A thread that confines itself once and then starts commands, which inherit its bounds. The
//! supervisor's main thread keeps the right to cover a secret that appears later.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{Commands, Running, calls, confine, hard_links, reply, send_output};
use crate::sandbox::enclosure::Launch;
use crate::sandbox::process::{self, Event};
use crate::sandbox::protocol::Reply;

enum Order {
    Launch(u64, Launch),
    /// Goes through the same queue, so that it cannot overtake the launch.
    Stop(u64),
}

pub(super) struct Launcher(mpsc::Sender<Order>);

impl Launcher {
    pub fn start(commands: Commands, writable: Vec<PathBuf>) -> Result<Self> {
        let (sender, orders) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut confined = None;
            let began = SystemTime::now();
            for order in orders {
                match order {
                    Order::Launch(id, launch) => {
                        let confined =
                            confined.get_or_insert_with(|| confine_and_watch(&writable, began));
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

fn confine_and_watch(writable: &[PathBuf], began: SystemTime) -> Result<()> {
    let (sender, listeners) = mpsc::channel::<calls::Listener>();
    // Started first, or its own calls would be held.
    thread::Builder::new().spawn(move || {
        listeners.iter().for_each(|it| it.serve(|call| hard_links::judge(call, began)));
    })?;
    confine::this_thread(writable)?;
    // It fails on an old kernel, and where another program already holds calls.
    if let Ok(listener) = calls::hold(hard_links::CALLS) {
        sender.send(listener).ok().context("its watcher has stopped")?;
    }
    Ok(())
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
