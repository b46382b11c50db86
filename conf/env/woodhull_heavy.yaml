defaults:
  - woodhull
  - _self_

name: woodhull_heavy
_target_: tlcrl.traffic.scenarios.bronx.RandomTrips
period: 1.5 # seconds between trips
