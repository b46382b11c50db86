name: greedy
_target_: tlcrl.baselines.adaptive.Greedy
distance: 50 # metres from the stop line within which vehicles count
permissive: 0.7 # what a permissive green is worth beside a protected one
patience: 1 # the share by which another green must beat the current one
hysteresis: 1 # and the vehicles on top of that
