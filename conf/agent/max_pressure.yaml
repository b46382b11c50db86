name: max_pressure
_target_: tlcrl.agents.rules.adaptive.MaxPressure
distance: 120 # metres from the stop line within which vehicles count
permissive: 0.7 # what a permissive green is worth beside a protected one
patience: 1 # the share by which another green must beat the current one
hysteresis: 1 # and the vehicles on top of that
downstream: 0.5 # the weight of the queue on a movement's exits
