# @package _global_
# The exploration paper at Eastchester-Waring, with the population's demand.
defaults:
  - _exploration
  - _self_

study: exploration_eastchester
budget:
  episodes: 50
eval:
  every: 1
  episodes: 2

hydra:
  sweeper:
    params:
      env: eastchester
      env.box: 50
