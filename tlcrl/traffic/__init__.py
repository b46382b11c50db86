"""Traffic in SUMO: scenarios, signals, snapshots, abstractions and rewards. Imports no torch."""
