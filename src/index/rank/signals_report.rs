//! The signals behind a ranking, from which `benchmarks/fit.py` fits the weights.

use serde_json::{Value, json};

use super::evidence::Signals;
use super::task::Task;
use super::weights::TABLE;
use super::{SHORTLIST, Scorer};
use crate::index::Index;
use crate::index::activity::Activity;

const FILES_WITH_CHUNKS: usize = 12;

impl Index {
    pub fn signals(&self, task: &str) -> Value {
        let task = Task::read(task);
        let mut scorer = Scorer::new(self, &task);
        let scored = scorer.narrow(&task, &Activity::read(self), SHORTLIST);
        let files = scored.iter().enumerate().map(|(position, &(file, _))| {
            let chunks = (position < FILES_WITH_CHUNKS).then(|| scorer.chunk_signals(file));
            let chunks = chunks.into_iter().flatten().map(|(_, chunk, signals)| {
                let lines = [chunk.start_line, chunk.end_line];
                json!({"name": chunk.name, "lines": lines, "signals": by_name(signals)})
            });
            json!({
                "path": self.path(file),
                "share": scorer.share(file),
                "signals": by_name(scorer.signals(file).unwrap_or_default()),
                "chunks": chunks.collect::<Value>(),
            })
        });
        json!({"length": scorer.weights.length, "files": files.collect::<Value>()})
    }
}

fn by_name(signals: Signals) -> Value {
    let present = TABLE.iter().map(|row| row.0).filter(|&signal| signals[signal] != 0.0);
    present.map(|signal| (format!("{signal:?}"), signals[signal])).collect()
}
