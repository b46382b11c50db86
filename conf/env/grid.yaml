defaults:
  - _paper_timing
  - _self_

name: grid
_target_: tlcrl.traffic.scenarios.grid.Grid
car_pr: 0.4 # chance of a new car in each of the first car_tm seconds
car_tm: 200
cars: null # a set number of cars over car_tm seconds, in place of car_pr
speed: 13.89 # m/s
max_steps: 1000
