# @package _global_
# The exploration paper at Waring-Woodhull, with the population's demand.
defaults:
  - _exploration
  - _self_

study: exploration_woodhull
budget:
  episodes: 50
eval:
  every: 1
  episodes: 2

hydra:
  sweeper:
    params:
      env: woodhull
      env.box: 84
