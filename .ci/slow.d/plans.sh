# Plans killed at 40 random moments, each resumed to the same tree.
ignored_tests plans::slow_
