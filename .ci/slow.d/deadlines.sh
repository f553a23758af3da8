# An interrupt takes under a second, and an exit under two. Run it on an idle machine.
RUST_TEST_THREADS=1 ignored_tests slow_deadline_
