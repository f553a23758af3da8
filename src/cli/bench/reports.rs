//! What `bench` prints with `--json`.

use std::path::Path;

use serde::Serialize;

use crate::bench::Effort;
use crate::bench::deep::{Finding, Trial};
use crate::bench::phases::Phase;
use crate::bench::swe::Prediction;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BenchReport<'a> {
    Tasks(Vec<TaskEntry<'a>>),
    Phases(&'a [Phase]),
    #[serde(untagged)]
    Check {
        tasks: usize,
        sound: usize,
        unsound: &'a [&'a Finding],
    },
    #[serde(untagged)]
    Deep {
        version: &'a str,
        provider: &'a str,
        model: &'a str,
        light_model: bool,
        test_loop: bool,
        complete: bool,
        totals: &'a [Total],
        trials: &'a [&'a Trial],
        skipped: &'a [&'a Finding],
    },
    #[serde(untagged)]
    Swe {
        output: &'a Path,
        tasks: usize,
        written: usize,
        complete: bool,
        predictions: &'a [Prediction],
    },
}

#[derive(Serialize)]
pub struct TaskEntry<'a> {
    pub id: &'a str,
    pub language: &'a str,
    pub prompt: &'a str,
}

#[derive(Serialize)]
pub struct Total {
    pub auto_context: bool,
    pub tasks: usize,
    pub solved: usize,
    #[serde(flatten)]
    pub effort: Effort,
}
