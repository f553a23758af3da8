# 200 kills of runs and reverts, and the undo property with 488 more seeds.
ignored_tests undo::crashes::slow_ undo::property::slow_ undo::limits::slow_
