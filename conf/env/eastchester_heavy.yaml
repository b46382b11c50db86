defaults:
  - eastchester
  - _self_

name: eastchester_heavy
_target_: tlcrl.traffic.scenarios.bronx.RandomTrips
period: 1.5 # seconds between trips
