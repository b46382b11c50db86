name: webster
_target_: tlcrl.baselines.webster.Webster
saturation_flow: 1400 # vehicles per hour of green, per lane
memory: 600 # seconds over which flows are averaged
max_cycle: 90 # seconds
all_greens: false # false skips greens that only protect turns which another permits
