name: sotl
_target_: tlcrl.baselines.adaptive.Sotl
distance: 80 # metres from the stop line within which vehicles count
threshold: 60 # vehicle-seconds at red that earn a switch
platoon: 5 # a green is held for up to this many vehicles
platoon_distance: 25 # metres
