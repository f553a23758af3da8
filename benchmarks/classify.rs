//! How long classifying takes: `cargo bench --bench classify`.
//!
//! Each labelled case is classified against this repository on the real disk.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use snapcontext::testing::policy::{Scope, Secrets, classify};

const REPEATS: usize = 101;

fn main() -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize()?;
    let scope = Scope::new(&root, Secrets::default());
    let time = |line: &str| {
        let started = Instant::now();
        black_box(classify(black_box(line), &scope));
        started.elapsed()
    };
    let median = |line: &str| {
        let mut times: Vec<Duration> = (0..REPEATS).map(|_| time(line)).collect();
        times.sort();
        times[REPEATS / 2]
    };
    println!("first call: {:?}", time("git log --oneline | head"));

    let mut cases = Vec::new();
    for case in include_str!("../tests/cases/command-cases.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(case)?;
        let line = case["command"].as_str().unwrap_or_default().to_owned();
        cases.push((median(&line), line));
    }
    cases.sort();
    println!("median of {} cases: {:?}", cases.len(), cases[cases.len() / 2].0);
    println!("slowest case: {:?}", cases[cases.len() - 1]);
    println!("`grep -r x src`, which lists that folder: {:?}", median("grep -r x src"));
    Ok(())
}
