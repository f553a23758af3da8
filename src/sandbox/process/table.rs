//! The processes that `/proc` shows.

use std::collections::HashMap;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::platform::log::LogError;

pub struct Process {
    pub id: Pid,
    pub parent: i32,
    pub is_zombie: bool,
    pub threads: u64,
    /// In clock ticks since boot. With the id, it names a process for good.
    pub started: u64,
    pub resident_pages: u64,
}

pub fn find(id: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The program's name comes first, in brackets, and may hold anything.
    let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
    let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
    let threads = number(17)?;
    Some(Process {
        id: Pid::from_raw(id)?,
        parent: fields.get(1)?.parse().ok()?,
        is_zombie: matches!(*fields.first()?, "Z" | "X") && threads <= 1,
        threads,
        started: number(19)?,
        resident_pages: number(21)?,
    })
}

pub fn all() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| find(entry.file_name().to_str()?.parse().ok()?)).collect()
}

pub fn descendants(table: &[Process], ancestor: Pid) -> Vec<&Process> {
    let mut children: HashMap<i32, Vec<&Process>> = HashMap::new();
    table.iter().for_each(|process| children.entry(process.parent).or_default().push(process));
    let mut found = children.remove(&ancestor.as_raw_pid()).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.id.as_raw_pid()).unwrap_or_default());
        next += 1;
    }
    found
}

/// Kills until none is left, because a process may fork between the listing and the signal.
pub fn kill_descendants(keeper: Pid) {
    kill_process_group(keeper, Signal::STOP).log_error();
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(2) {
        let table = all();
        let living = descendants(&table, keeper).into_iter().filter(|process| !process.is_zombie);
        if living.filter(|process| kill_process(process.id, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
