//! Ends the greediest command when the sandbox is over a limit, and says why in its output.

use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::{WaitOptions, getpid, waitpid};

use super::{Commands, Running, send_output};
use crate::sandbox::Stream;
use crate::sandbox::enclosure::Limits;
use crate::sandbox::process::table::{self, Process};

const INTERVAL: Duration = Duration::from_millis(50);

pub(super) fn start(commands: Commands, limits: Limits) -> io::Result<()> {
    let watch = move || {
        loop {
            thread::sleep(INTERVAL);
            check(&commands, limits);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

fn check(commands: &Commands, limits: Limits) {
    let (processes, running) = {
        let mut commands = commands.lock();
        commands.retain(|_, command| command.tree.is_alive());
        if commands.is_empty() {
            return;
        }
        let processes = table::all();
        let is_keeper =
            |it: &Process| commands.values().any(|command| command.tree.keeper() == it.id);
        let ours = processes.iter().filter(|it| it.parent == getpid().as_raw_pid());
        for orphan in ours.filter(|it| it.is_zombie && !is_keeper(it)) {
            let _ = waitpid(Some(orphan.id), WaitOptions::NOHANG);
        }
        (processes, commands.clone())
    };
    let trees: Vec<_> = running
        .iter()
        .map(|(id, command)| (*id, command, table::descendants(&processes, command.tree.keeper())))
        .collect();
    let greediest = |limit: u64, measure: fn(&Process) -> u64| {
        let used = trees
            .iter()
            .map(|(id, command, tree)| (tree.iter().map(|it| measure(it)).sum(), *id, *command));
        let used: Vec<(u64, u64, &Running)> = used.collect();
        let is_over = used.iter().map(|(amount, ..)| amount).sum::<u64>() > limit;
        used.into_iter().max_by_key(|(amount, ..)| *amount).filter(|_| is_over)
    };
    let kilobytes = limits.memory_mb * 1024;
    if let Some((_, id, command)) = greediest(limits.processes, |process| process.threads) {
        end(
            id,
            command,
            &format!("{} processes and threads (sandbox_processes)", limits.processes),
        );
    } else if let Some((_, id, command)) =
        greediest(kilobytes, resident).and_then(|_| greediest(kilobytes, own_share))
    {
        end(id, command, &format!("{} MB of memory (sandbox_memory_mb)", limits.memory_mb));
    }
}

fn end(id: u64, command: &Running, limit: &str) {
    let _stopping = command.stopping.lock();
    command.tree.kill();
    let message = format!("\nsnapcontext: killed for passing the sandbox's limit of {limit}\n");
    send_output(id, Stream::Stderr, message.as_bytes());
}

/// Cheap, but it counts shared pages once for each process.
fn resident(process: &Process) -> u64 {
    // SAFETY: reads a constant of the system.
    process.resident_pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.unsigned_abs() / 1024
}

fn own_share(process: &Process) -> u64 {
    let Ok(facts) = fs::read_to_string(format!("/proc/{}/smaps_rollup", process.id.as_raw_pid()))
    else {
        return resident(process);
    };
    let amounts = facts
        .lines()
        .filter_map(|line| line.strip_prefix("Pss_Anon:").or(line.strip_prefix("Pss_Shmem:")));
    amounts.filter_map(|amount| amount.trim_end_matches("kB").trim().parse::<u64>().ok()).sum()
}
