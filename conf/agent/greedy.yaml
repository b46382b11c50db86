name: greedy
_target_: tlcrl.agents.rules.adaptive.Greedy
distance: 120 # metres from the stop line within which vehicles count
permissive: 0.9 # what a permissive green is worth beside a protected one
patience: 0 # the share by which another green must beat the current one
hysteresis: 1 # and the vehicles on top of that
