# An interrupt takes under a second, and an exit under two. Run it on an idle machine.
cargo test --locked --test it -- --ignored --test-threads 1 slow_deadline_
