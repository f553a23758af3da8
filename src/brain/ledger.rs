//! What agents share besides memories: versioned JSON in the memory store, changed atomically.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::memory::Store;

const VERSION: u64 = 1;
/// Each change rewrites the whole of it.
const LARGEST: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    content: T,
}

pub fn read<T: DeserializeOwned + Default>(store: &Store, name: &str) -> Result<T> {
    decode(store.state(&key(name))?)
}

/// With no other writer in between. An error leaves the ledger as it was.
pub fn change<T: Serialize + DeserializeOwned + Default>(
    store: &Store,
    name: &str,
    change: &dyn Fn(&mut T) -> Result<Value>,
) -> Result<Value> {
    store.change_state(&key(name), |stored| {
        let mut content = decode(stored.take())?;
        let outcome = change(&mut content)?;
        *stored = serde_json::to_value(Versioned { version: VERSION, content })?;
        ensure!(
            stored.to_string().len() <= LARGEST,
            "nothing was stored: this record would pass {} MB; delete what is finished",
            LARGEST >> 20
        );
        Ok(outcome)
    })
}

fn key(name: &str) -> String {
    format!("brain.{name}")
}

fn decode<T: DeserializeOwned + Default>(stored: Value) -> Result<T> {
    if stored.is_null() {
        return Ok(T::default());
    }
    let record = Versioned::<Value>::deserialize(stored).ok().filter(|it| it.version == VERSION);
    let record = record
        .context("a newer version wrote this record, and it was not touched; update snapcontext")?;
    Ok(serde_json::from_value(record.content)?)
}
