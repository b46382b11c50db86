"""Looking at scenarios and runs: the `scenario` and `replay` commands."""
