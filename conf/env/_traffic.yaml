# What all traffic scenarios share, with safe signal timing. Not a scenario itself.
signals: null # ids of the signals to control; null is all
decision_interval: 5 # seconds
yellow: null # seconds; null takes each signal's own
all_red: null # seconds; null takes each signal's own
min_green: 7
max_red: 120 # the longest anyone waits at a red light; null lifts the limit
max_steps: null # truncate episodes after this many decisions
warmup: 0 # seconds under the network's own plan before the first decision
teleport: null # seconds of standstill after which SUMO teleports a vehicle; null is never
box: 50 # side of the observed square, in cells
cell: 4 # metres
sight: 200 # metres from the stop line within which vehicles count as approaching
backend: libsumo # or traci, which is slower
