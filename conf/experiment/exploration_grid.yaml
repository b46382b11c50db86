# @package _global_
# The exploration paper on the single crossing.
defaults:
  - _exploration
  - _self_

study: exploration_grid
budget:
  episodes: 100
eval:
  every: 5
  episodes: 3

hydra:
  sweeper:
    params:
      env: grid
      env.box: 50
      env.speed: 70
      env.car_pr: 0.4
      env.car_tm: 200
      env.max_steps: 1000
