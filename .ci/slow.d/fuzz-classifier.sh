# Four minutes of mutated command lines, classified and never run.
nice cargo test --lib slow_fuzzing_the_classifier -- --ignored --nocapture
