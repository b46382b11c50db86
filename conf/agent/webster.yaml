name: webster
_target_: tlcrl.agents.rules.webster.Webster
saturation_flow: 900 # vehicles per hour of green, per lane
memory: 300 # seconds over which flows are averaged
max_cycle: 45 # seconds
all_greens: false # false skips greens that only protect turns which another permits
