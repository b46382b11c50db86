"""Planning sweeps and launching their jobs."""
