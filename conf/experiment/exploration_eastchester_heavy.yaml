# @package _global_
# The exploration paper at Eastchester-Waring, with heavy random trips.
defaults:
  - _exploration
  - _self_

study: exploration_eastchester_heavy
budget:
  episodes: 30
eval:
  every: 2
  episodes: 2

hydra:
  sweeper:
    params:
      env: eastchester_heavy
      env.box: 50
