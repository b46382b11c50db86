name: actuated
_target_: tlcrl.agents.rules.programs.Actuated
max_green: 60 # seconds
max_gap: 2.5 # seconds between vehicles at which a green ends
detector_gap: 2 # seconds of travel from the detector to the stop line
all_greens: false # false skips greens that only protect turns which another permits
