//! `snapcontext memory review`

use anyhow::Result;

use super::reports::MemoryReport;
use super::{Context, describe};
use crate::memory::{Memory, Review, ReviewItem, review_hash};
use crate::terminal;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, alias = "approve", value_name = "ID", num_args = 1..)]
    accept: Vec<i64>,
    #[arg(long, value_name = "ID", num_args = 1..)]
    reject: Vec<i64>,
    /// Show the record of past reviews
    #[arg(long, conflicts_with_all = ["accept", "reject"])]
    audit: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Result<()> {
    let Context { store, common, .. } = context;
    if args.audit {
        let records = store.audit()?;
        let lines: Vec<String> = records.iter().map(ToString::to_string).collect();
        common.show(&MemoryReport::Audit(&records), &lines.join("\n"));
        return Ok(());
    }
    let named =
        args.accept.iter().map(|id| (id, true)).chain(args.reject.iter().map(|id| (id, false)));
    let mut decided =
        named.map(|(id, approve)| Ok((store.get(*id)?, approve))).collect::<Result<Vec<_>>>()?;
    if decided.is_empty() {
        let pending = store.inbox(usize::MAX)?;
        if pending.is_empty() || common.auto || common.json || Terminal::open().is_none() {
            context.show(&pending);
            return Ok(());
        }
        decided = ask(pending);
    }
    let items: Vec<_> =
        decided.iter().map(|(it, approve)| ReviewItem { id: it.id, approve: *approve }).collect();
    let hash = review_hash(decided.iter().map(|(memory, approve)| (memory, *approve)));
    let record =
        store.review(&Review { items: &items, hash: &hash, reviewer: "cli", reason: "" })?;
    let accepted = items.iter().filter(|item| item.approve).count();
    common.show(&record, &format!("accepted {accepted}, rejected {}", items.len() - accepted));
    Ok(())
}

fn ask(pending: Vec<Memory>) -> Vec<(Memory, bool)> {
    let mut decided = Vec::new();
    for memory in pending {
        terminal::progress(&describe(&memory));
        match Terminal::ask_line("Accept? [y]es, [n]o, Enter for later, [q]uit: ").as_deref() {
            Some(line) if terminal::is_yes(line) => decided.push((memory, true)),
            Some(line) if terminal::is_no(line) => decided.push((memory, false)),
            Some("q" | "Q") | None => break,
            Some(_) => {}
        }
    }
    decided
}
