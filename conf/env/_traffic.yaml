# What all traffic scenarios share, with safe signal timing. Not a scenario itself.
signals: null # ids of the signals to control; null is all
decision_interval: 5 # seconds
eval_decision_interval: null # the same outside training; null keeps it
# Each of the next ten takes one value, or a mapping by signal id such as {J1: 10, default: 7}.
program: null # the id of the program to read the stages from; null is the one that SUMO runs
yellow: null # seconds; null takes the plan's own
all_red: null # seconds; null takes the plan's own
min_green: 7 # a stage lasts longer where its minDur or its walkers need that
max_green: null # the longest a stage lasts
max_red: 120 # the longest anyone waits at a red light; null lifts the limit
catch_up: 30 # a green that max_red has forced stays while its queue stands, for at most this long
max_hold: 15 # the longest that a green is held back while its foes stand in the junction
interlock: true # withhold stages with which two close junctions could lock each other
order: free # or cyclic, which keeps the plan's order of stages
priority: null # what a class counts as in the reward and the observation, such as {bus: 10, pedestrian: 2}; others 1
step_length: null # seconds of one step of SUMO; null takes the scenario's own
max_steps: null # truncate episodes after this many decisions
warmup: 0 # seconds under the network's own plan before the first decision
teleport: null # seconds of standstill after which SUMO teleports a vehicle; null is never
box: 50 # side of the observed square, in cells
cell: 4 # metres
sight: 200 # metres from the stop line within which vehicles count as approaching
backend: libsumo # or traci, which is slower
