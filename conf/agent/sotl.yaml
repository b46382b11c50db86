name: sotl
_target_: tlcrl.agents.rules.adaptive.Sotl
distance: 30 # metres from the stop line within which vehicles count
threshold: 120 # vehicle-seconds at red that earn a switch
platoon: 0 # a green is held for up to this many vehicles
platoon_distance: 40 # metres
