# @package _global_
# The exploration paper at Waring-Woodhull, with heavy random trips.
defaults:
  - _exploration
  - _self_

study: exploration_woodhull_heavy
budget:
  episodes: 30
eval:
  every: 2
  episodes: 2

hydra:
  sweeper:
    params:
      env: woodhull_heavy
      env.box: 84
