defaults:
  - grid
  - _long_episodes
  - _self_

name: grid_heavy
car_pr: 0.8
car_tm: 1000
max_steps: 5000
